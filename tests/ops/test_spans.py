"""The ways in which models make position ids, and the limit that each puts on a sequence."""

import pytest

from tests.ops.models import graph
from tests.ops.side_by_side import sweep

INPUTS = "float[batch,seq] x, float[past] cache, float[8,2] table"
CONSTANTS = f"""int64 zero = {{0}}, int64 one = {{1}}, int64 two = {{2}}, int64 four = {{4}},
    int64[1] first = {{0}}, int64[1] second = {{1}},
    int64[1,100] buffer = {{{", ".join(map(str, range(100)))}}}"""
SIZES = "shape = Shape(x) n = Gather(shape, one) p = Size(cache) end = Add(p, n)"
ONES = "ones = ConstantOfShape<value=int64[1] {1}>"
WAYS = {
    "range": "ids = Range(zero, n, one)",
    "range after the past": "ids = Range(p, end, one)",
    "shifted range": "r = Range(zero, n, one) ids = Add(r, p)",
    "scaled range": "r = Range(zero, n, one) ids = Mul(r, two)",
    "halved range": "r = Range(zero, end, one) ids = Div(r, two)",
    "negated range": "r = Range(zero, n, one) ids = Neg(r)",
    "clipped range": "r = Range(zero, n, one) ids = Clip(r, two, p)",
    "short range": "e = Add(p, four) ids = Range(p, e, one)",
    "narrowed range": "r = Range(p, end, one) ids = Cast<to=6>(r)",
    "expanded range": "r = Range(p, end, one) u = Unsqueeze(r, first) ids = Expand(u, shape)",
    "row of a range": "r = Range(p, end, one) u = Unsqueeze(r, first) ids = Gather(u, zero)",
    "sum of ones": f"{ONES}(shape) c = CumSum(ones, one) ids = Add(c, p)",
    "exclusive sum of ones": f"{ONES}(shape) ids = CumSum<exclusive=1, reverse=1>(ones, one)",
    "places of ones": f"s = Shape<start=1>(x) {ONES}(s) ids = NonZero(ones)",
    "gathered buffer": "r = Range(p, end, one) ids = Gather<axis=1>(buffer, r)",
    "shifted buffer": "r = Range(zero, n, one) b = Gather<axis=1>(buffer, r) ids = Add(b, two)",
    "sliced buffer": """a = Unsqueeze(p, first) b = Unsqueeze(end, first)
        ids = Slice(buffer, a, b, second)""",
    "sum of expanded ones": "ones = Expand(one, shape) ids = CumSum(ones, one)",
    "expanded short range": """e = Add(p, four) r = Range(p, e, one)
        s = Concat<axis=0>(shape, second) ids = Expand(r, s)""",
}


@pytest.mark.parametrize("way", WAYS)
def test_a_position_table_limits_the_sequence(way):
    proto = graph(INPUTS, f"{SIZES} {WAYS[way]} y = Gather(table, ids)", CONSTANTS)
    sweep(proto, batch=[2], past=[0, 4, 5, 8], seq=[1, 3, 4, 5, 7, 8, 9, 13])


def test_a_range_too_long_to_follow_each_element_limits_its_start():
    body = f"{SIZES} e = Add(p, hundred) ids = Range(p, e, one) y = Gather(wide, ids)"
    proto = graph(f"{INPUTS}, float[104] wide", body, f"{CONSTANTS}, int64 hundred = {{100}}")
    sweep(proto, batch=[1], seq=[1], past=[1, 4, 5])


def test_a_narrow_integer_may_wrap_and_so_limits_nothing():
    body = f"""{SIZES} r = Range(zero, n, one) low = Cast<to=2>(r) ids = Cast<to=7>(low)
        y = Gather(wide, ids)"""
    sweep(graph(f"{INPUTS}, float[256] wide", body, CONSTANTS), batch=[1], past=[1], seq=[5, 300])


def test_the_ends_of_a_range_become_sizes():
    body = f"""{SIZES} r = Range(p, end, one) {ONES}(shape)
        high = ReduceMax(r) low = ReduceMin(r) count = ReduceSum(ones, second)
        most = ReduceMax<keepdims=0>(count) all = Unsqueeze(most, first)
        s = Concat<axis=0>(low, high, all) y = ConstantOfShape(s)"""
    result = sweep(graph(INPUTS, body, CONSTANTS), batch=[2], past=[0, 2], seq=[1, 3])
    assert [dim.evaluate({"past": 2, "seq": 7}) for dim in result["y"].shape] == [2, 8, 7]
