"""Run a model on our kernels and on onnxruntime, and hold both the facts and the values to it."""

import itertools
from contextlib import suppress

import numpy as np
import onnx
from onnxruntime.capi import onnxruntime_pybind11_state as runtime

import shapeinfer
from shapeinfer.dims import Cond, Dim
from shapeinfer.formats.onnx.reader import read_model
from shapeinfer.graph.execute import execute
from tests.comparing import assert_same
from tests.oracle import assert_facts_hold, feeds_at, run_all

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


def agree_lowered(proto, *size_sets, feeds=None, **options):
    """As `agree`, and the typed graph computes the same."""
    result = agree(proto, *size_sets, feeds=feeds, **options)
    typed = result.lower()
    assert not typed.unconfirmed
    for sizes in size_sets or [{}]:
        inputs = inputs_at(proto, sizes, feeds)
        expected = run_all(proto, inputs)
        for name, value in typed.run(inputs).items():
            assert_same(value, expected[name], name=name)
    return result


def _grid(ranges):
    return (dict(zip(ranges, values)) for values in itertools.product(*ranges.values()))


def refuses_alike(proto, **ranges):
    """Over a grid of sizes, there is a conflict just where onnxruntime refuses to run."""
    verdicts = set()
    for sizes in _grid(ranges):
        try:
            runs = bool(run_all(proto, inputs_at(proto, sizes)))
        except _REFUSALS:
            runs = False
        assert runs != bool(shapeinfer.infer_shapes(proto, sizes=sizes).conflicts), sizes
        verdicts.add(runs)
    assert verdicts == {True, False}


def accepts(result, sizes):
    """Whether the reported conditions on input sizes hold. Those on data count as met."""
    report = result.to_dict()
    for entry in (*report["requires"], *report["assumptions"]):
        with suppress(NameError):
            if not eval(entry["condition"], dict(sizes)):
                return False
    return not result.conflicts


def sweep(proto, feeds=None, **ranges):
    """At each size, the requirements hold just if onnxruntime runs; then all else must agree."""
    empty = [name for name, values in ranges.items() if 0 in values]
    result = shapeinfer.infer_shapes(proto, allow_empty=empty)
    assert not result.conflicts
    # The same inputs with no node to settle their dims, so that bad sizes get fed too.
    bare = onnx.ModelProto.FromString(proto.SerializeToString())
    del bare.graph.node[:], bare.graph.output[:]
    declared = shapeinfer.infer_shapes(bare)
    ran = False
    for sizes in _grid(ranges):
        inputs = feeds_at(declared, sizes, feeds(sizes) if callable(feeds) else feeds)
        try:
            expected = run_all(proto, inputs)
        except _REFUSALS:
            assert not accepts(result, sizes), f"{sizes} do not run"
            continue
        ran = True
        assert accepts(result, sizes), f"{sizes} run"
        assert_facts_hold(result, sizes, expected)
        computed = shapeinfer.run(proto, inputs)
        for name, array in expected.items():
            _assert_elements_hold(result[name], array, sizes)
            assert_same(computed[name], array, name=name)
    assert ran
    return result


def _assert_elements_hold(fact, array, sizes):
    if fact.value is not None and array.dtype.kind in "iub":
        for element, seen in zip(fact.value.flat, array.flat, strict=True):
            assert _at(element, sizes) in (None, seen), f"{element} at {sizes}"
    if fact.span is not None and array.size:
        assert [_at(end, sizes) for end in fact.span] == [array.min(), array.max()], sizes


def _at(formula, sizes):
    if not isinstance(formula, Dim | Cond):
        return formula
    return formula.evaluate(sizes) if all(s.name in sizes for s in formula.symbols) else None


def is_rejected(proto):
    """Whether a rule found a conflict."""
    return bool(shapeinfer.infer_shapes(proto).conflicts)
