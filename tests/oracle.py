"""Check inferred facts against what onnxruntime really computes."""

import ml_dtypes
import numpy as np
import onnx
import onnxruntime

import shapeinfer
from shapeinfer.dims import Dim, bare_symbol, is_determined

onnxruntime.set_default_logger_severity(4)


def model(text, opset=21, **domains):
    """A model from a graph in ONNX text. `com_microsoft=1` imports another domain."""
    imports = {"": opset} | {name.replace("_", "."): v for name, v in domains.items()}
    listed = ", ".join(f'"{name}" : {version}' for name, version in imports.items())
    return onnx.parser.parse_model(f"<ir_version: 10, opset_import: [{listed}]>\n{text}")


def shape(result, name):
    """A tensor's dims as the JSON report has them."""
    return result.to_dict()["tensors"][name]["shape"]


def run_all(proto, feeds):
    """Every top-level tensor of one run. Raises where onnxruntime refuses."""
    copy = onnx.ModelProto.FromString(proto.SerializeToString())
    del copy.graph.output[:], copy.graph.value_info[:]
    names = [name for node in copy.graph.node for name in node.output if name]
    copy.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(copy.SerializeToString(), options)
    return dict(zip(names, session.run(names, feeds)))


def feeds_at(result, sizes, given=None):
    """Seeded inputs of the inferred input shapes. Integers are 0, which is a valid index."""
    random, feeds = np.random.default_rng(0), dict(given or {})
    for name in result.graph.inputs:
        if name not in feeds and name not in result.graph.defaults:
            fact = result[name]
            dims = [d.evaluate(sizes) if isinstance(d, Dim) else d for d in fact.shape]
            is_float = fact.dtype.kind in "fb" or fact.dtype == ml_dtypes.bfloat16
            values = random.normal(size=dims) if is_float else np.zeros(dims)
            feeds[name] = np.asarray(values > 0 if fact.dtype == bool else values, fact.dtype)
    return feeds


def assert_facts_hold(result, sizes, tensors, resolved=True):
    """Data symbols take the size at which they first stand alone."""
    sizes = dict(sizes)
    for name, fact in result.tensors.items():
        seen = tensors.get(name)
        if not isinstance(seen, np.ndarray):
            continue
        where = f"{name}: {fact} against {seen.dtype}{list(seen.shape)} at {sizes}"
        assert fact.resolved or not resolved, where
        assert fact.dtype is None or fact.dtype == seen.dtype, where
        if fact.shape is None:
            continue
        assert len(fact.shape) == seen.ndim, where
        for dim, size in zip(fact.shape, seen.shape):
            if (symbol := bare_symbol(dim)) and not symbol.formula:
                sizes.setdefault(symbol.name, size)
        for dim, size in zip(fact.shape, seen.shape):
            if isinstance(dim, Dim) and is_determined(dim, lambda s: s.name in sizes):
                dim = dim.evaluate(sizes)
            assert not isinstance(dim, int) or dim == size, where


def check(proto, *size_sets, feeds=None, resolved=True, **options):
    """Infer once, and compare every tensor with onnxruntime at each set of sizes.

    `feeds` is a dict of inputs, or a function from the sizes to one.
    """
    result = shapeinfer.infer_shapes(proto, **options)
    assert not result.conflicts, result.conflicts
    for sizes in size_sets or [{}]:
        inputs = feeds_at(result, sizes, feeds(sizes) if callable(feeds) else feeds)
        assert_facts_hold(result, sizes, run_all(proto, inputs), resolved)
    return result
