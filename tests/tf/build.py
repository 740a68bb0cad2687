"""Write small GraphDefs without TensorFlow."""

import numpy as np
import pytest

graph_pb2 = pytest.importorskip("tensorboard.compat.proto.graph_pb2")

FLOAT, INT32, STRING, INT64, BOOL, HALF, RESOURCE = 1, 3, 7, 9, 10, 19, 20
_CODES = {"float32": FLOAT, "int32": INT32, "int64": INT64, "bool": BOOL}


class Nodes:
    """Adds nodes to a graph or to a function. Each method returns the new node's name."""

    def __init__(self, proto=None):
        self.proto = graph_pb2.GraphDef() if proto is None else proto
        if proto is None:
            self.proto.versions.producer = 1000
        self.nodes = self.proto.node if proto is None else proto.node_def

    def __getitem__(self, name):
        return next(node for node in self.nodes if node.name == name)

    def add(self, name, op, *inputs, **attrs):
        node = self.nodes.add(name=name, op=op, input=inputs)
        for key, value in attrs.items():
            _set(node.attr[key], key, value)
        return name

    def input(self, name, shape, dtype=FLOAT):
        return self.add(name, "Placeholder", dtype=dtype, shape=shape)

    def const(self, name, value, *controls, dtype="int32"):
        return self.add(name, "Const", *controls, value=np.array(value, dtype))

    def function(self, name, parameters, results):
        """`results` are references, in the `node:output:index` form of functions."""
        function = self.proto.library.function.add()
        function.signature.name = name
        for parameter in parameters:
            function.signature.input_arg.add(name=parameter)
        for number, result in enumerate(results):
            function.signature.output_arg.add(name=f"result{number}")
            function.ret[f"result{number}"] = result
        return Nodes(function)


def _set(attr, key, value):
    if key == "shape":
        _set_shape(attr.shape, value)
    elif key == "_output_shapes":
        for dims in value:
            _set_shape(attr.list.shape.add(), dims)
    elif key in ("dtype", "T", "Tidx", "element_dtype"):
        attr.type = value
    elif key in ("f", "cond", "body", "then_branch", "else_branch"):
        attr.func.name = value
    elif isinstance(value, np.ndarray):
        attr.tensor.dtype = _CODES[value.dtype.name]
        attr.tensor.tensor_content = value.tobytes()
        _set_shape(attr.tensor.tensor_shape, value.shape)
    elif isinstance(value, list):
        attr.list.i.extend(value)
    elif isinstance(value, str):
        attr.s = value.encode()
    else:
        setattr(attr, "b" if isinstance(value, bool) else "i", value)


def _set_shape(shape, dims):
    shape.unknown_rank = dims is None
    for size in dims or ():
        shape.dim.add(size=-1 if size is None else size)
