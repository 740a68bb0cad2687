"""Run a model on our kernels and on onnxruntime, and hold both the facts and the values to it."""

import itertools

import numpy as np
import onnx
from onnxruntime.capi import onnxruntime_pybind11_state as runtime

import shapeinfer
from shapeinfer.formats.onnx.reader import read_model
from shapeinfer.graph.execute import execute
from tests.oracle import assert_facts_hold, run_all

_REFUSALS = (runtime.Fail, runtime.InvalidArgument, runtime.RuntimeException)


def inputs_at(proto, sizes, given=None):
    """Seeded inputs of the declared shapes, where `given` has none."""
    random, feeds = np.random.default_rng(1), dict(given or {})
    for info in proto.graph.input:
        if info.name not in feeds:
            declared = info.type.tensor_type
            dims = [sizes[d.dim_param] if d.dim_param else d.dim_value for d in declared.shape.dim]
            dtype = onnx.helper.tensor_dtype_to_np_dtype(declared.elem_type)
            if dtype.kind == "O":
                values = random.choice(["a", "b", "The", "a b  c", "", "x,y,"], dims)
            else:
                values = (
                    random.uniform(0, 9, dims) if dtype.kind in "iu" else random.normal(size=dims)
                )
            feeds[info.name] = np.asarray(values).astype(dtype)
    return feeds


def run_kernels(proto, feeds):
    graph, seen = read_model(proto), {}
    inputs = [feeds[name] for name in graph.inputs]
    execute(graph, inputs, lambda node, results: seen.update(zip(node.outputs, results)))
    return seen


def assert_same(ours, theirs, tolerance, name):
    if isinstance(theirs, list | dict):
        assert len(ours) == len(theirs), name
        for key in theirs if isinstance(theirs, dict) else range(len(theirs)):
            assert_same(ours[key], theirs[key], tolerance, name)
    elif theirs is None or isinstance(theirs, float):
        assert ours is theirs or np.isclose(ours, theirs), name
    else:
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape), name
        if theirs.dtype.kind == "O":
            assert ours.tolist() == theirs.tolist(), name
        else:
            wide = ours.astype(float), theirs.astype(float)
            np.testing.assert_allclose(*wide, rtol=1e-4, atol=tolerance, err_msg=name)


def agree(proto, *size_sets, feeds=None, tolerance=1e-4, **options):
    """Every tensor is resolved, and facts and kernels match onnxruntime at each set of sizes."""
    result = shapeinfer.infer_shapes(proto, **options)
    assert not result.conflicts, result.conflicts
    for sizes in size_sets or [{}]:
        inputs = inputs_at(proto, sizes, feeds)
        theirs, ours = run_all(proto, inputs), run_kernels(proto, inputs)
        assert_facts_hold(result, sizes, theirs)
        for name, value in theirs.items():
            assert_same(ours[name], value, tolerance, name)
    return result


def refuses_alike(proto, **ranges):
    """Over a grid of sizes, there is a conflict just where onnxruntime refuses to run."""
    verdicts = set()
    for values in itertools.product(*ranges.values()):
        sizes = dict(zip(ranges, values))
        try:
            runs = bool(run_all(proto, inputs_at(proto, sizes)))
        except _REFUSALS:
            runs = False
        assert runs != bool(shapeinfer.infer_shapes(proto, sizes=sizes).conflicts), sizes
        verdicts.add(runs)
    assert verdicts == {True, False}
