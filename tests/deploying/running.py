"""Run written models as a user would: with all of onnxruntime's optimisations and buffer reuse."""

import numpy as np
import onnx
import onnxruntime

from shapeinfer.formats.onnx import protos
from tests.comparing import assert_same


def outputs_of(model, feeds):
    """`model` is a proto or a path."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else str(model)
    session = onnxruntime.InferenceSession(source, options)
    return dict(zip((port.name for port in session.get_outputs()), session.run(None, feeds)))


def assert_same_outputs(found, expected, tolerance=1e-5):
    assert list(found) == list(expected)
    assert_same(found, expected, tolerance)


def assert_same_model(written, original, *feed_sets):
    onnx.checker.check_model(written)
    for feeds in feed_sets:
        assert_same_outputs(outputs_of(written, feeds), outputs_of(original, feeds))


def floats(*dims):
    return np.random.default_rng(0).normal(size=dims).astype(np.float32)


def dims_in(graph):
    """The stored dims of a GraphProto's tensors; None for an open dim or rank."""
    found = {}
    for entry in (*graph.input, *graph.value_info, *graph.output):
        tensor = entry.type.tensor_type
        dims = [getattr(d, d.WhichOneof("value") or "", None) for d in tensor.shape.dim]
        found[entry.name] = dims if tensor.HasField("shape") else None
    return found


def op_types(model):
    return [node.op_type for body in protos.bodies(model) for node in body.node]
