"""Small models, written shortly."""

import numpy as np
from onnx import ValueInfoProto, helper, numpy_helper

from tests.oracle import model


def graph(inputs, body, constants="", opset=21):
    """A model in which every computed tensor is an output."""
    proto = model(f"g ({inputs}) => () <{constants}> {{ {body} }}".replace("<>", ""), opset)
    names = [name for node in proto.graph.node for name in node.output if name]
    proto.graph.output.extend(ValueInfoProto(name=name) for name in names)
    return proto


def one_node(node, inputs, opset, outputs="y", **constants):
    """Each constant is a list of int64, or its type and text."""
    stored = [
        f"int64[{len(value)}] {name} = {{{', '.join(map(str, value))}}}"
        if isinstance(value, list)
        else f"{value[0]} {name} = {{{value[1]}}}"
        for name, value in constants.items()
    ]
    return graph(inputs, f"{outputs} = {node}", ", ".join(stored), opset)


def node_model(op_type, inputs, outputs, attributes, opset, domain=""):
    """One node on x0, x1 and so on: each an array for a constant, `(dtype, dims)`, or None.

    `outputs` has a flag for each of y0, y1 and so on.
    """
    names = ["" if x is None else f"x{k}" for k, x in enumerate(inputs)]
    results = [f"y{k}" if wanted else "" for k, wanted in enumerate(outputs)]
    node = helper.make_node(op_type, names, results, domain=domain, **attributes)
    body = helper.make_graph([node], op_type, [], [ValueInfoProto(name=y) for y in results if y])
    for name, x in zip(names, inputs):
        if isinstance(x, tuple):
            code = helper.np_dtype_to_tensor_dtype(np.dtype(x[0]))
            body.input.append(helper.make_tensor_value_info(name, code, x[1]))
        elif x is not None:
            body.initializer.append(numpy_helper.from_array(np.asarray(x), name))
    opsets = [helper.make_opsetid(*pair) for pair in ({domain: 1} | {"": opset}).items()]
    return helper.make_model(body, opset_imports=opsets, ir_version=10)


def unranked(proto, name):
    """The same model, saying nothing of this input's shape."""
    (declared,) = (info for info in proto.graph.input if info.name == name)
    declared.type.tensor_type.ClearField("shape")
    return proto
