"""Compare facts, requirements and kernels with onnxruntime over a grid of input sizes."""

from contextlib import suppress
from itertools import product

import numpy as np
import onnx
from onnxruntime.capi import onnxruntime_pybind11_state as errors

import shapeinfer
from shapeinfer.dims import Cond, Dim
from tests.oracle import assert_facts_hold, feeds_at, model, run_all

_REFUSALS = (errors.Fail, errors.InvalidArgument, errors.RuntimeException)


def graph(inputs, body, constants="", opset=21):
    """A model in which every computed tensor is an output."""
    proto = model(f"g ({inputs}) => () <{constants}> {{ {body} }}".replace("<>", ""), opset)
    names = [name for node in proto.graph.node for name in node.output if name]
    proto.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    return proto


def dims(result, name):
    return [dim if dim is None or isinstance(dim, int) else str(dim) for dim in result[name].shape]


def unranked(proto, name):
    """The same model, saying nothing of this input's shape."""
    (declared,) = (info for info in proto.graph.input if info.name == name)
    declared.type.tensor_type.ClearField("shape")
    return proto


def accepts(result, sizes):
    """Whether the requirements on input sizes hold. Those on data count as met."""
    for requirement in result.requires:
        with suppress(NameError):
            if not eval(requirement.condition, dict(sizes)):
                return False
    return True


def _at(formula, sizes):
    if not isinstance(formula, Dim | Cond):
        return formula
    return formula.evaluate(sizes) if all(s.name in sizes for s in formula.symbols) else None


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
    for values in product(*ranges.values()):
        sizes = dict(zip(ranges, values))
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
            assert_equal(computed[name], array)
    assert ran
    return result


def _assert_elements_hold(fact, array, sizes):
    if fact.value is not None and array.dtype.kind in "iub":
        for element, seen in zip(fact.value.flat, array.flat, strict=True):
            assert _at(element, sizes) in (None, seen), f"{element} at {sizes}"
    if fact.span is not None and array.size:
        assert [_at(end, sizes) for end in fact.span] == [array.min(), array.max()], sizes


def assert_equal(computed, expected):
    assert (computed.dtype, computed.shape) == (expected.dtype, expected.shape)
    if expected.dtype.kind == "f":
        np.testing.assert_allclose(computed, expected, rtol=1e-4, atol=1e-5)
    else:
        np.testing.assert_array_equal(computed, expected)


def is_rejected(proto):
    """Whether a rule found a conflict."""
    return bool(shapeinfer.infer_shapes(proto).conflicts)
