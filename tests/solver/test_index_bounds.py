"""Indices that are computed from sizes give exactly the sizes at which onnxruntime runs."""

import numpy as np
import pytest

import shapeinfer
from tests.ops.models import graph
from tests.oracle import feeds_at, run_all

STORED = """int64 zero = {0}, int64 one = {1}, int64 two = {2}, int64 three = {3},
    int64[1] front = {0}, int64[1] back = {-1}, int64[1] flat = {-1}, int64[1] table = {300},
    int64[2] grid = {300, 40}, float half = {0.5}"""
COMMON = """dims = Shape(x) n = Gather(dims, zero) r = Range(zero, n, one)
    rows = ConstantOfShape(table) cells = ConstantOfShape(grid) """
SIZES = (1, 2, 9, 39, 40, 41, 99, 100, 101, 149, 150, 151, 152, 298, 299, 300, 301, 302, 600, 601)

INDICES = {
    "a range": "y = Gather(rows, r)",
    "a multiple": "i = Mul(r, three) y = Gather(rows, i)",
    "from the end": "i = Neg(r) y = Gather(rows, i)",
    "a sum of two ranges": """down = Unsqueeze(r, back) i = Add(down, r) y = Gather(rows, i)""",
    "a difference of two ranges": """down = Unsqueeze(r, back) d = Sub(down, r)
        i = Mul(d, two) y = Gather(rows, i)""",
    "joined ranges": """far = Add(r, n) i = Concat<axis=0>(r, far) y = Gather(rows, i)""",
    "through floats": """f = Cast<to=1>(r) h = Mul(f, half) i = Cast<to=7>(h)
        y = Gather(rows, i)""",
    "a running sum": """ones = Expand(one, dims) i = CumSum(ones, zero) y = Gather(rows, i)""",
    "the places of a full mask": """ones = Expand(one, dims) places = NonZero(ones)
        i = Reshape(places, flat) y = Gather(rows, i)""",
    "elements": "y = GatherElements(rows, r)",
    "two columns": """down = Unsqueeze(r, back) wide = Mul(down, two)
        i = Concat<axis=1>(wide, down) y = GatherND(cells, i)""",
    "scaled by a ratio of equal sizes": """m = Sub(n, two) rest = Range(zero, m, one)
        last = Gather(rest, zero) a = Cast<to=1>(m) ratio = Div(a, a) f = Cast<to=1>(rest)
        h = Mul(f, ratio) i = Cast<to=7>(h) y = Gather(rows, i)""",
    "written over a slice": """far = Mul(r, three) rest = Range(one, n, one)
        down = Unsqueeze(rest, back) i = ScatterND(far, down, rest) y = Gather(rows, i)""",
    "written over the last but one": """m = Sub(n, one) rest = Range(zero, m, one)
        down = Unsqueeze(rest, back) far = Mul(r, three) i = ScatterND(far, down, rest)
        y = Gather(rows, i)""",
    "a sum of two columns": """down = Unsqueeze(r, back) wide = Mul(down, two)
        both = Concat<axis=1>(wide, down) i = ReduceSum(both, back) y = Gather(rows, i)""",
    "rows and columns of a flat grid": """m = Add(n, one) all = Mul(n, m) k = Range(zero, all, one)
        row = Div(k, m) column = Mod(k, m) wide = Mul(row, two) i = Add(wide, column)
        y = Gather(rows, i)""",
    "a scatter": "down = Unsqueeze(r, back) y = ScatterND(rows, down, x)",
    "scattered elements": "i = Add(r, two) y = ScatterElements(rows, i, x)",
}


def runs(proto, result, size):
    try:
        run_all(proto, feeds_at(result, {"n": size}))
    except Exception:
        return False
    return True


@pytest.mark.parametrize("name", INDICES)
def test_the_requirements_are_the_sizes_that_run(name):
    proto = graph("float[n] x", COMMON + INDICES[name], STORED)
    result = shapeinfer.infer_shapes(proto)
    admitted = [all(r.test.evaluate({"n": n}) for r in result.requires) for n in SIZES]
    assert admitted == [runs(proto, result, n) for n in SIZES]
    assert any(admitted) and not all(admitted)
    assert not result.risks


@pytest.mark.parametrize(("size", "is_conflict"), [(150, False), (151, True), (5_000, True)])
def test_a_fixed_size_is_checked_however_large(size, is_conflict):
    proto = graph(f"float[{size}] x", COMMON + INDICES["a sum of two ranges"], STORED)
    assert bool(shapeinfer.infer_shapes(proto).conflicts) == is_conflict


def test_a_bound_that_is_not_attained_requires_nothing():
    body = "best = ArgMax<keepdims=0>(x) y = Gather(rows, best)"
    result = shapeinfer.infer_shapes(graph("float[n] x", COMMON + body, STORED))
    assert not result.requires
    assert [(risk.kind, risk.safe_if) for risk in result.risks] == [("values", "n <= 300")]


def test_a_bound_that_is_not_attained_can_clear_a_risk():
    body = "best = ArgMax<keepdims=0>(x) y = Gather(x, best)"
    result = shapeinfer.infer_shapes(graph("float[n] x", COMMON + body, STORED))
    assert not result.requires and not result.risks


def test_the_row_of_a_flat_index_lies_in_the_grid():
    body = """dims = Shape(x) w = Gather(dims, one) cells = Reshape(x, flat)
        best = ArgMax<keepdims=0>(cells) row = Div(best, w) y = Gather(x, row)"""
    result = shapeinfer.infer_shapes(graph("float[h, k] x", body, STORED))
    assert not result.requires and not result.risks


def test_the_greatest_of_a_few_unknown_integers_is_searched_at_run_time():
    body = "twice = Mul(ids, two) best = ArgMax<keepdims=0>(twice) y = Gather(ids, best)"
    result = shapeinfer.infer_shapes(graph("int64[12] ids", body, STORED))
    assert not result.risks and not result.notes


def test_a_few_run_time_indices_are_bounded_like_many():
    body = """best, at = TopK(x, twenty) row = Div(at, five) y = Gather(rows, row)"""
    stored = "int64[1] twenty = {20}, int64 five = {5}, float[4] rows = {1, 2, 3, 4}"
    assert not shapeinfer.infer_shapes(graph("float[20] x", body, stored)).risks


def test_the_sum_of_a_mask_is_the_number_of_its_places():
    body = """places = NonZero(mask) at = Transpose(places) cells = Reshape(mask, flat)
        ones = Cast<to=7>(cells) count = ReduceSum(ones) fill = Expand(half, count)
        y = ScatterND(x, at, fill)"""
    proto = graph("float[h, k] x, bool[h, k] mask", body, STORED)
    result = shapeinfer.infer_shapes(proto)
    assert not result.risks and result["fill"].shape[0] is result["at"].shape[0]
    ran = run_all(proto, {"x": np.ones((3, 4), np.float32), "mask": np.eye(3, 4, dtype=bool)})
    assert len(ran["fill"]) == len(ran["at"]) == 3


def test_the_sum_of_other_integers_is_not():
    body = "places = NonZero(ids) count = ReduceSum(ids) y = Expand(half, count)"
    result = shapeinfer.infer_shapes(graph("int64[n] ids", body, STORED))
    assert result["y"].shape[0] is not result["places"].shape[1]


def test_the_greatest_of_a_row_is_not_that_of_the_whole_grid():
    body = """down = Unsqueeze(r, back) sums = Add(down, r) deep = Unsqueeze(sums, back)
        pair = Concat<axis=2>(deep, deep) merged = Reshape(pair, pairs)
        most = ReduceMax<keepdims=0>(merged, back) top = Mul(n, two) i = Sub(top, most)
        y = Gather(rows, i)"""
    proto = graph("float[n] x", COMMON + body, STORED + ", int64[2] pairs = {-1, 2}")
    result = shapeinfer.infer_shapes(proto)
    for n in (149, 150):
        is_admitted = all(entry.test.evaluate({"n": n}) for entry in result.requires)
        assert is_admitted == runs(proto, result, n) == (n == 149)


def test_padding_to_whole_windows_of_a_clamped_size_requires_nothing():
    body = """window = Min(n, three) over = Mod(n, window) lacking = Sub(window, over)
        extra = Mod(lacking, window) after = Unsqueeze(extra, front)
        pads = Concat<axis=0>(front, after) whole = Pad(x, pads) width = Unsqueeze(window, front)
        target = Concat<axis=0>(flat, width) y = Reshape(whole, target)"""
    proto = graph("float[n] x", COMMON + body, STORED)
    result = shapeinfer.infer_shapes(proto)
    assert not result.requires and not result.risks
    for n in range(1, 8):
        ran = run_all(proto, feeds_at(result, {"n": n}))
        assert result["y"].evaluate({"n": n}) == ran["y"].shape


def test_a_root_that_is_rounded_up_has_a_formula_from_0():
    body = """m = Sub(n, one) f = Cast<to=1>(m) root = Sqrt(f) up = Ceil(root) side = Cast<to=7>(up)
        y = Range(zero, side, one)"""
    proto = graph("float[n] x", COMMON + body, STORED)
    result = shapeinfer.infer_shapes(proto)
    for n in (1, 2, 3, 5, 6, 10, 11):
        ran = run_all(proto, feeds_at(result, {"n": n}))
        assert result["y"].evaluate({"n": n}) == ran["y"].shape
