"""Run nodes on onnxruntime one at a time, and refuse what it only tolerates.

This decides which runs count as successful, and shares no code with shapeinfer.
"""

import functools
import math

import numpy as np
import onnx
import onnxruntime
from onnx import helper

MOST_ELEMENTS = 4096
MOST_ITEMS = 64
MOST_TRIPS = 16
LARGEST_FLOAT = 1e6

onnxruntime.set_default_logger_severity(4)


class Invalid(Exception):
    """The node does not run on these values, is not valid by the spec, or is too large."""


class Fails(Invalid):
    """It is one of the first two, and so the report must have foreseen it."""


def session(model):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.enable_cpu_mem_arena = False
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


def model_of(graph, opset):
    return helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", opset)])


def run_node(node, values, opset):
    """The node's outputs, given all tensors in scope."""
    inputs = [values[name] if name else None for name in node.input]
    attributes = {a.name: helper.get_attribute_value(a) for a in node.attribute}
    if node.op_type == "If":
        branch = attributes["then_branch" if inputs[0].item() else "else_branch"]
        return _run_graph(branch, [], values, opset)
    if node.op_type == "Loop":
        return _run_loop(attributes["body"], inputs, values, opset)
    if node.op_type in _VALID and not _VALID[node.op_type](attributes, *inputs):
        picks_nothing = node.op_type.startswith("Arg") and inputs[0].shape.count(0) == 1
        raise Fails if node.op_type in _FORESEEN or picks_nothing else Invalid
    types = tuple(None if x is None else _type_of(x) for x in inputs)
    spelled = tuple(a.SerializeToString() for a in node.attribute)
    feeds = {f"x{i}": x for i, x in enumerate(inputs) if x is not None}
    try:
        outputs = _one_node(node.op_type, spelled, types, len(node.output), opset).run(None, feeds)
    except Exception as error:
        raise (Invalid if any(w in str(error) for w in _NOT_THE_MODELS) else Fails) from error
    if not all(map(_is_modest, outputs)):
        raise Invalid
    return outputs


def failing(graph, values, opset, holders=()):
    """The nodes that fail though all that they read is there, each with the Ifs around it.

    A runtime may start with any of them.
    """
    values = values | {t.name: onnx.numpy_helper.to_array(t) for t in graph.initializer}
    made = {name for node in graph.node for name in node.output}
    for node in graph.node:
        if any(name in made and name not in values for name in reads(node)):
            continue
        try:
            if node.op_type == "If" and values[node.input[0]].size != 1:
                yield node, holders
                continue
            if node.op_type == "If":
                taken = "then_branch" if values[node.input[0]].item() else "else_branch"
                branch = next(a.g for a in node.attribute if a.name == taken)
                yield from failing(branch, values, opset, (*holders, node.output[0]))
            values |= zip(node.output, run_node(node, values, opset))
        except Fails:
            if node.op_type != "If":
                yield node, holders
        except (Invalid, KeyError):
            continue


def reads(node):
    yield from node.input
    for attribute in node.attribute:
        for inner in attribute.g.node:
            yield from reads(inner)


def _type_of(x):
    if isinstance(x, list):
        return helper.make_tensor_sequence_value_info, onnx.TensorProto.FLOAT
    return helper.make_tensor_value_info, helper.np_dtype_to_tensor_dtype(x.dtype)


def _is_modest(y):
    if isinstance(y, list):
        return len(y) <= MOST_ITEMS
    is_small = math.prod(dim or 1 for dim in y.shape) <= MOST_ELEMENTS
    return is_small and (y.dtype.kind != "f" or np.abs(y).max(initial=0) <= LARGEST_FLOAT)


@functools.lru_cache(maxsize=4096)
def _one_node(op_type, attributes, types, outputs, opset):
    names = ["" if kind is None else f"x{i}" for i, kind in enumerate(types)]
    node = helper.make_node(op_type, names, [f"y{i}" for i in range(outputs)])
    node.attribute.extend(map(onnx.AttributeProto.FromString, attributes))
    ports = [kind[0](name, kind[1], None) for name, kind in zip(names, types) if name]
    results = [onnx.ValueInfoProto(name=name) for name in node.output]
    return session(model_of(helper.make_graph([node], "g", ports, results), opset))


def port(name, dtype, shape=None):
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(dtype), shape)


def _run_graph(graph, inputs, outer, opset):
    values = outer | {t.name: onnx.numpy_helper.to_array(t) for t in graph.initializer}
    values |= {info.name: value for info, value in zip(graph.input, inputs)}
    for node in graph.node:
        values |= zip(node.output, run_node(node, values, opset))
    return [values[info.name] for info in graph.output]


def _run_loop(body, inputs, outer, opset):
    trips, go, *state = inputs
    go, rows = np.array(True) if go is None else go, []
    while go.item() and (trips is None or len(rows) < trips.item()):
        if len(rows) == MOST_TRIPS:
            raise Invalid
        go, *results = _run_graph(body, [np.array(len(rows), np.int64), go, *state], outer, opset)
        state, scanned = results[: len(state)], results[len(state) :]
        rows.append(scanned)
    scans = list(zip(*rows))
    # The spec gives no shape to a scan output of no iterations.
    lacks_shape = not rows and len(body.output) > 1 + len(state)
    if lacks_shape or any(len({row.shape for row in scan}) > 1 for scan in scans):
        raise Invalid if lacks_shape else Fails
    return [*state, *map(np.stack, scans)]


def _concat_agrees(attributes, *parts):
    axis = attributes["axis"]
    return len({(x.ndim, *np.delete(x.shape, axis % max(x.ndim, 1))) for x in parts if x.ndim}) == 1


def _items_agree(attributes, items):
    if attributes["new_axis"]:
        return len({x.shape for x in items}) == 1
    return _concat_agrees(attributes, *items) and len({x.ndim for x in items}) == 1


def _window_fits(attributes, x, weights=None, *_):
    kernel = attributes.get("kernel_shape") or weights.shape[2:]
    if x.ndim != len(kernel) + 2 or 0 in x.shape[2:]:
        return False
    if attributes.get("auto_pad", b"").startswith(b"SAME"):
        return True
    pads = np.reshape(attributes.get("pads", [0] * 2 * len(kernel)), (2, -1)).sum(0)
    reach = np.multiply(attributes.get("dilations", 1), np.subtract(kernel, 1)) + 1
    return bool(np.all(x.shape[2:] + pads >= reach))


def _indices_in_range(attributes, x, indices):
    axis = attributes.get("axis", 0)
    size = x.shape[axis] if -x.ndim <= axis < x.ndim else 0
    return bool(np.all((-size <= indices) & (indices < size)))


def _tuples_in_range(attributes, x, indices, *_):
    sizes = np.array(x.shape[attributes.get("batch_dims", 0) :][: indices.shape[-1]])
    return len(sizes) == indices.shape[-1] and bool(np.all((-sizes <= indices) & (indices < sizes)))


def _divisor_is_not_zero(_, a, b):
    return b.dtype.kind == "f" or bool(b.all())


def _quotient_fits(_, a, b):
    """Else onnxruntime's process dies."""
    if a.dtype.kind != "i" or a.itemsize < 4:
        return True
    return not ((a == np.iinfo(a.dtype).min).any() and (b == -1).any())


def _axis_has_elements(attributes, x):
    return x.ndim > 0 and x.shape[attributes.get("axis", 0) % x.ndim] > 0


def _names_an_axis_twice(x, axes):
    return len({axis + x.ndim if axis < 0 else axis for axis in axes}) < len(axes)


def _pads_fit(_, x, pads, value=None, axes=None):
    sizes = x.shape if axes is None else [x.shape[a] for a in axes if -x.ndim <= a < x.ndim]
    if len(pads) != 2 * len(sizes) or (axes is not None and _names_an_axis_twice(x, axes)):
        return False
    return bool(np.all(-np.minimum(pads, 0).reshape(2, -1).sum(0) <= sizes))


def _axes_exist(attributes, x, axes=()):
    return all(-x.ndim <= axis < x.ndim for axis in attributes.get("axes", axes))


def _has_elements(_, x, *others):
    return x.size > 0


def _sizes_are_sizes(attributes, x, roi=None, scales=None, sizes=None):
    if len(scales if sizes is None else sizes) != len(attributes.get("axes", x.shape)):
        return False
    if "keep_aspect_ratio_policy" in attributes and not x.size:
        return False
    return bool(np.all(sizes >= 0 if sizes is not None else (scales > 0) & (scales < 50)))


def _remainder_is_defined(attributes, x, shape):
    return not (attributes.get("allowzero") and 0 in shape and -1 in shape)


# Where `_VALID` states what the spec demands, and does more than keep a run tame.
_FORESEEN = {"Concat", "Div", "Gather", "GatherElements", "GatherND", "Mod"}
_NOT_THE_MODELS = ("NOT_IMPLEMENTED", "allocate", "bad_alloc", "overflow", "Unexpected mode")
_VALID = {
    "ArgMax": _axis_has_elements,
    "ArgMin": _axis_has_elements,
    "AveragePool": _window_fits,
    "Concat": _concat_agrees,
    "ConcatFromSequence": _items_agree,
    "Conv": _window_fits,
    "Div": lambda *given: _divisor_is_not_zero(*given) and _quotient_fits(*given),
    "Gather": _indices_in_range,
    "GatherElements": _indices_in_range,
    "GatherND": _tuples_in_range,
    "Gemm": lambda _, a, b: a.ndim == b.ndim == 2,
    "GlobalAveragePool": _has_elements,
    "GlobalMaxPool": _has_elements,
    "LpPool": _window_fits,
    "MaxPool": _window_fits,
    "Mod": _divisor_is_not_zero,
    "Pad": _pads_fit,
    **dict.fromkeys(("ReduceL1", "ReduceMax", "ReduceMin", "ReduceSum"), _axes_exist),
    "ReduceMean": lambda *given: _axes_exist(*given) and _has_elements(*given),
    "Reshape": _remainder_is_defined,
    "SplitToSequence": lambda _, x, length=1: length >= 1,
    "Resize": _sizes_are_sizes,
    # These crash onnxruntime.
    "ConvTranspose": lambda _, x, weights: 0 not in x.shape[2:],
    "Unique": lambda attributes, x: x.size > 0 or "axis" not in attributes,
}
