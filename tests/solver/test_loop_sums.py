"""Sizes that a loop builds up, against onnxruntime."""

import numpy as np
import pytest

import shapeinfer
from shapeinfer.dims import Kind, is_determined
from tests.ops.models import graph
from tests.oracle import check, run_all, shape

STORED = """int64 zero = {0}, int64 one = {1}, int64 two = {2}, int64 hop = {3}, int64 five = {5},
    int64 seven = {7}, int64[1] axis = {0}, int64[1] keep = {-7},
    int64[1] end = {9223372036854775807},
    bool go = {1}"""
START = """n = Size(x) k = Size(like) padded = Add(n, two) trips = Div(padded, hop)
    nothing = Slice(x, axis, axis) none = SequenceEmpty()"""
SIZES = [{"n": n, "k": k} for n, k in zip([*range(1, 13), 40], [1, 2, 5, 3] * 4)]


def looped(cut, step, first, kind="float[?]", after="", trips="trips"):
    """`cut` gives the `low` and `high` end of `part`; `step` makes `new` of `old`."""
    body = f"""{START} r = Loop({trips}, go, {first})
        <body = b(int64 i, bool c, {kind} old) => (bool d, {kind} new) {{
            d = Identity(c) {cut} lows = Unsqueeze(low, axis) highs = Unsqueeze(high, axis)
            part = Slice(x, lows, highs) {step}
        }}> {after}"""
    return graph("float[n] x, float[k] like", body, STORED)


def has_formulas(result, name="r"):
    return is_determined(result[name].shape[0], lambda symbol: symbol.kind is Kind.INPUT)


CHUNKS = "low = Mul(i, hop) high = Add(low, hop)"
CUTS = [
    CHUNKS,
    "low = Mul(i, hop) high = Add(low, five)",
    "low = Mul(i, hop) high = Add(low, seven)",
    "low = Identity(zero) high = Identity(i)",
    "at = Mul(i, hop) early = Sub(at, one) low = Max(early, zero) high = Add(at, hop)",
]


@pytest.mark.parametrize("cut", CUTS)
def test_parts_that_are_appended_to_a_tensor(cut):
    result = check(looped(cut, "new = Concat<axis=0>(old, part)", "nothing"), *SIZES)
    assert has_formulas(result)
    assert cut != CHUNKS or shape(result, "r") == ["n"]


@pytest.mark.parametrize("cut", CUTS[:2])
def test_parts_that_are_listed_and_then_joined(cut):
    join = "y = ConcatFromSequence<axis=0>(r)"
    proto = looped(cut, "new = SequenceInsert(old, part)", "none", "seq(float)", join)
    result = check(proto, *SIZES)
    assert has_formulas(result, "y")
    assert cut != CHUNKS or shape(result, "y") == ["n"]


@pytest.mark.parametrize("first", ["nothing", "like"])
def test_a_cache_that_keeps_its_newest_entries(first):
    step = "both = Concat<axis=0>(old, part) new = Slice(both, keep, end)"
    assert has_formulas(check(looped(CHUNKS, step, first), *SIZES, {"n": 4, "k": 9}))


def test_a_size_that_doubles_is_a_power_of_two():
    result = check(looped(CHUNKS, "new = Concat<axis=0>(old, old)", "like"), *SIZES)
    assert [result["r"].shape[0].evaluate({"n": n, "k": 5}) for n in (1, 4, 9)] == [10, 20, 40]


@pytest.mark.parametrize(
    ("step", "test", "first"),
    [
        ("m = Shape(old) h = Div(m, two) new = Slice(old, axis, h)", "Greater(size, five)", "x"),
        ("new = Concat<axis=0>(old, old)", "Less(size, n)", "like"),
        ("new = Concat<axis=0>(old, old, old, old)", "Less(size, n)", "like"),
    ],
)
def test_halving_or_doubling_until_a_mark_is_crossed(step, test, first):
    body = f"""n = Size(x) r = Loop("", go, {first})
        <body = b(int64 i, bool c, float[?] old) => (bool d, float[?] new) {{
            {step} size = Size(new) d = {test}
        }}>"""
    sizes = [{"n": n, "k": k} for n in (*range(1, 27), 95, 96, 97) for k in (1, 3)]
    result = check(graph("float[n] x, float[k] like", body, STORED), *sizes)
    assert has_formulas(result)


def test_stacked_parts_must_be_alike():
    body = f"""{START} y = Loop(trips, go)<body = b(int64 i, bool c) => (bool d, float[?] part) {{
        d = Identity(c) {CHUNKS} lows = Unsqueeze(low, axis) highs = Unsqueeze(high, axis)
        part = Slice(x, lows, highs) }}>"""
    result = check(graph("float[n] x, float[k] like", body, STORED), {"n": 2, "k": 1})
    runs = [n for n in range(1, 13) if all(r.test.evaluate({"n": n}) for r in result.requires)]
    assert runs == [1, 2, 3, 6, 9, 12]


def test_a_loop_that_reorders_chunks_forgets_which_is_the_short_one():
    body = """parts = SplitToSequence(x, hop)
        turned = Loop(two, go, parts)<body = b(int64 i, bool c, seq(float) old)
            => (bool d, seq(float) new) {
            d = Identity(c) last = SequenceErase(old) minus = Neg(one) item = SequenceAt(old, minus)
            new = SequenceInsert(last, item, zero)
        }>
        y = SequenceAt(turned, zero)"""
    proto = graph("float[n] x", body, STORED)
    check(proto, {"n": 4}, {"n": 5})
    assert shapeinfer.infer_shapes(proto).symbols["n0"].kind == "data"


@pytest.mark.parametrize(("step", "is_even"), [("three", True), ("part", False)])
def test_a_loop_that_uses_up_its_input(step, is_even):
    body = f"""size = Size(x) begins = Greater(size, eight)
        y, heads = Loop("", begins, x) <body = b (int64 i, bool on, float[?] old)
            => (bool more, float[?] new, float[?] head) {{
            had = Shape(old) quarter = Div(had, four) part = Max(quarter, three)
            head = Slice(old, front, three) new = Slice(old, {step}, had)
            left = Size(new) more = Greater(left, eight) }}>"""
    stored = "int64 eight = {8}, int64[1] three = {3}, int64[1] four = {4}, int64[1] front = {0}"
    proto = graph("float[n] x", body, stored)
    result = shapeinfer.infer_shapes(proto)
    assert not result.requires
    assert is_even == (result["y"].shape[0].symbols == result["x"].shape[0].symbols)
    for n in (1, 8, 9, 11, 12, 13, 40) if is_even else ():
        ran = run_all(proto, {"x": np.ones(n, np.float32)})
        assert result["y"].evaluate({"n": n}) == ran["y"].shape
        assert shapeinfer.infer_shapes(proto, sizes={"n": n})["y"].shape == ran["y"].shape
        assert result["heads"].shape[0].evaluate({"n": n}) == len(ran["heads"])
