"""Faults that the long mode found, reduced."""

import numpy as np
import pytest
from onnx import helper

import shapeinfer
from tests.fuzz.cases import Case
from tests.fuzz.judge import judge
from tests.fuzz.stepwise import Invalid, run_node
from tests.oracle import model

CASES = {
    "a float range that is exact only at the least size": (
        """g (float[a] x) => (y) <int64 one = {1}, float start = {0}, float step = {0.3}> {
            size = Size(x)
            rest = Sub(size, one)
            sign = Sign(rest)
            stop = Cast<to = 1>(sign)
            y = Range(start, stop, step)
        }""",
        [{"a": 1}, {"a": 6}],
    ),
    "a slice to the end whose step is a negative formula": (
        """g (float[a] x) => (y) <int64[1] one = {1}, int64[1] end = {9223372036854775807}> {
            size = Shape(x)
            step = Neg(size)
            y = Slice(x, one, end, "", step)
        }""",
        [{"a": 1}, {"a": 2}, {"a": 5}],
    ),
    "reflecting an axis that was cropped away, in an empty tensor": (
        """g (float[a, 4, b] x) => (y) <int64[6] pads = {0, -1, 2, 0, 0, -2}> {
            y = Pad<mode = "reflect">(x, pads)
        }""",
        [{"a": 0, "b": 2}, {"a": 1, "b": 5}],
    ),
    "onnxruntime does not keep the aspect ratio on an axis counted from the end": (
        """g (float[a, b] x) => (y) <int64[1] size = {1}> {
            y = Resize<axes = [-2], keep_aspect_ratio_policy = "not_smaller">(x, "", "", size)
        }""",
        [{"a": 4, "b": 3}],
    ),
    "the largest integer divided by a formula": (
        """g (float[a, 2] x) => (y) <int64[1] start = {6}, int64[1] end = {9223372036854775807},
            int64[1] axis = {1}, int64[1] two = {2}> {
            size = Shape<end = 1>(x)
            step = Sub(two, size)
            y = Slice(x, start, end, axis, step)
        }""",
        [{"a": 1}, {"a": 3}],
    ),
    "a backward slice whose end is the largest integer at some sizes": (
        """g (float[a] x) => (y) <int64[1] back = {-1}, int64[1] end = {9223372036854775807},
            int64[1] two = {2}> {
            size = Shape(x)
            long = Greater(size, two)
            stop = Where(long, end, two)
            y = Slice(x, back, stop, "", back)
        }""",
        [{"a": 2}, {"a": 5}],
    ),
    "an unknown shape that comes from a sequence inside a branch": (
        """g (float[a, 2] x) => (y) <int64 first = {0}, int64[1] two = {2}> {
            size = Shape<end = 1>(x)
            long = Greater(size, two)
            y = If(long) <else_branch = e () => (float[] same) { same = Identity(x) },
                then_branch = t () => (float[] item) {
                    rows = SplitToSequence<keepdims = 0>(x)
                    mixed = SequenceInsert(rows, x)
                    some = SequenceAt(mixed, first)
                    dims = Shape(some)
                    item = ConstantOfShape(dims)
                }>
        }""",
        [{"a": 2}, {"a": 5}],
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_it_stays_fixed(name):
    text, runs = CASES[name]
    verdict = judge(Case(model(text), runs))
    assert (verdict.fault, verdict.runs) == (None, len(runs))


def test_a_pad_that_names_an_axis_twice_is_no_successful_run():
    node = helper.make_node("Pad", ["x", "pads", "", "axes"], ["y"])
    values = {"pads": np.zeros(4, np.int64), "axes": np.array([0, -1])}
    assert run_node(node, values | {"x": np.ones((2, 3), np.float32)}, 18)[0].shape == (2, 3)
    with pytest.raises(Invalid):
        run_node(node, values | {"x": np.ones(3, np.float32)}, 18)


STORED = """<float none = {0}, int64[1] zero = {0}, int64[4] cut = {-1, 2, 0, 0},
    int64[1] one = {1}, bool go = {1}>"""
UNFORESEEN = {
    "a pad that cuts a whole axis": (
        "float[a, 2] x",
        'y = Pad<mode = "edge">(x, cut)',
        ({"a": 3}, {"a": 1}),
    ),
    "a dilated pool that onnxruntime pads too little": (
        "float[1, 1, a] x",
        'y = MaxPool<auto_pad = "SAME_LOWER", dilations = [2], kernel_shape = [4]>(x)',
        ({"a": 6}, {"a": 1}),
    ),
    "stacked results whose rank changes": (
        "float[a] x",
        """n = Size(x)
        last, y = Loop(n, go, x) <body = b (int64 i, bool c, float[] old)
            => (bool d, float[] new, float[] row) {
            d = Identity(c) new = Unsqueeze(old, zero) row = Identity(old) }>""",
        ({"a": 1}, {"a": 2}),
    ),
    "a divisor that its own check had made a constant": (
        "float[a] x",
        """above = Greater(x, none) kept = Compress(x, above) count = Shape(kept)
        some = Min(count, one) size = Shape(x) y = Mod(size, some)""",
        ({"a": 5}, None),
    ),
    "a loop that data keeps going past the end of a table": (
        "float[4] x",
        """y = Loop("", go, x) <body = b (int64 i, bool c, float[] old) => (bool d, float[] new) {
            at = Unsqueeze(i, zero) item = Gather(x, at) new = Concat<axis = 0>(old, item)
            sum = ReduceSum<keepdims = 0>(item) d = Greater(sum, none) }>""",
        ({}, None),
    ),
    "a split by a count that the axis need not have": (
        "float[a] x, float[b] z",
        """above = Greater(x, none) flags = Cast<to = 7>(above) count = ReduceSum(flags)
        size = Shape(z) rest = Sub(size, count) parts = Concat<axis = 0>(count, rest)
        y, others = Split(z, parts)""",
        ({"a": 5, "b": 5}, {"a": 30, "b": 1}),
    ),
    "a pool over no channels": (
        "float[1, a, 3] x",
        "size = Shape<start = 1, end = 2>(x) rest = Slice(x, one, size, one)\n"
        "y = MaxPool<kernel_shape = [2]>(rest)",
        ({"a": 2}, {"a": 1}),
    ),
    "a count that two selections share": (
        "float[a] x",
        """above = Greater(x, none) kept = Compress(x, above) first = Gather(kept, zero)
        again = Compress(x, above) y = ArgMax(again)""",
        ({"a": 5}, None),
    ),
    "a divisor behind indices that were checked last": (
        "float[a] x, float[4] z",
        """above = Greater(x, none) kept = Compress(x, above) n = Size(kept)
        start = Squeeze(zero) step = Squeeze(one) all = Range(start, n, step)
        rows = Gather(z, all) count = Size(rows) y = Div(step, count)""",
        ({"a": 3}, None),
    ),
    "a branch that only another node's risk had decided": (
        "float[a] x",
        """above = Greater(x, none) kept = Compress(x, above) count = Shape(kept)
        some = Greater(count, zero)
        chosen = If(some) <then_branch = t () => (float[] p) { p = Identity(x) },
            else_branch = e () => (float[] q) { q = Identity(kept) }>
        first = Gather(kept, zero)
        y = ArgMax(chosen)""",
        ({"a": 5}, None),
    ),
    "a least size that only a product with a count had shown": (
        "float[a] x",
        """above = Greater(x, none) marks = Cast<to = 7>(above) count = ReduceSum(marks)
        two = Add(one, one) four = Add(two, two) rest = Neg(one)
        n = Shape(x) half = Div(n, two) rows = Sub(half, one) fewer = Max(rows, zero)
        dims = Concat<axis = 0>(fewer, count) grid = ConstantOfShape(dims)
        flat = Reshape(grid, rest) first = Gather(flat, zero)
        left = Sub(n, four) sizes = Concat<axis = 0>(four, left) y, other = Split(x, sizes)""",
        ({"a": 6}, {"a": 3}),
    ),
}


@pytest.mark.parametrize("name", UNFORESEEN)
def test_the_failure_is_foreseen(name):
    inputs, body, (good, bad) = UNFORESEEN[name]
    proto = model(f"g ({inputs}) => (y) {STORED} {{ {body} }}")
    verdict = judge(Case(proto, [good], failed=(bad,) if bad else ()))
    assert (verdict.fault, verdict.runs) == (None, 1)
    assert verdict.failures or shapeinfer.infer_shapes(proto).requires


def test_a_branch_that_is_solved_twice_keeps_its_risk():
    proto = model(f"""g (float[2, 3, a] x, float[2, 1, a] late) => (y) {STORED} {{
        sum = ReduceL1<keepdims = 0>(x) any = Less(none, sum)
        chosen = If(any) <then_branch = t () => (float[] p) {{
                pads = Concat<axis = 0>(zero, zero, one, zero, zero, zero)
                wide = Pad<mode = "reflect">(x, pads) p = Concat<axis = 1>(late, late) }},
            else_branch = e () => (float[] q) {{ q = Identity(x) }}>
        taps = Constant<value = float[1, 1, 1] {{1}}>()
        y = ConvTranspose(late, taps) }}""")
    verdict = judge(Case(proto, [{"a": 3}], blind=("late",), failed=({"a": 1},)))
    assert (verdict.fault, verdict.runs, verdict.failures) == (None, 1, 1)
