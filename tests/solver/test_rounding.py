"""Sizes that floats decide: formulas where one is exact, and else bounds."""

import numpy as np
import onnxruntime
import pytest

import shapeinfer
from shapeinfer.dims import evaluate
from tests.ops.models import graph
from tests.oracle import check, shape

SMALL = list(range(1, 600))
POWERS = [2**k + d for k in range(10, 23) for d in (-1, 0, 1)]
SQUARES = [k * k + d for k in range(30, 2048, 37) for d in (-1, 0, 1)]
SIZES = np.array([*SMALL, *POWERS, *SQUARES, *range(999_000, 1_000_000)])


def constants(dtype, **numbers):
    return ", ".join(f"{dtype} {name} = {{{number}}}" for name, number in numbers.items())


def sized_by(steps, stored="", to=1):
    """The result in which `steps` lead from `f = n` and `g = m` to the length `r` of `y`.

    Also onnxruntime's lengths, as a function of arrays of n and m.
    """
    body = f"f = Cast<to={to}>(a) g = Cast<to={to}>(b) {steps} k = Cast<to=7>(r)"
    whole = f"a = Shape<end=1>(x) b = Shape<start=1>(x) {body} y = ConstantOfShape(k)"
    result = shapeinfer.infer_shapes(graph("bool[n, m] x", whole, stored))
    alone = graph("int64[t] a, int64[t] b", body, stored)
    session = onnxruntime.InferenceSession(alone.SerializeToString())
    return result, lambda n, m: session.run(["k"], {"a": n, "b": m})[0]


def at(formula, result, n, m):
    symbols = result.solution.input_symbols
    return evaluate(formula, {symbols["n"]: n, symbols["m"]: m}) + 0 * n


def covered(result, n, m):
    tests = [at(entry.test, result, n, m) for entry in result.assumptions]
    return np.all(tests, axis=0)


LN2 = constants("float", ln2=0.6931471805599453, two=2)


@pytest.mark.parametrize(
    ("steps", "stored", "dim", "formula"),
    [
        ("r = Mul(f, c)", "float c = {0.35}", "7 * n // 20", None),
        ("p = Mul(f, c) r = Ceil(p)", "float c = {0.7}", "(7 * n + 9) // 10", None),
        ("p = Mul(f, c) r = Round(p)", "float c = {0.4}", "(2 * n + 2) // 5", None),
        ("r = Div(f, c)", "float c = {0.8}", "5 * n // 4", None),
        ("p = Mul(f, c) r = Max(p, d)", "float c = {0.1}, float d = {4}", "max(n // 10, 4)", None),
        ("r = Mul(f, c)", "float c = {1920}", "1920 * n", None),
        ("r = Sqrt(f)", "", "r0", "isqrt(n)"),
        ("p = Log(f) r = Div(p, ln2)", LN2, "r0", "ilog2(n)"),
        ("r = Pow(f, c)", "float c = {0.5}", "r0", "isqrt(n)"),
        ("p = Sqrt(f) r = Ceil(p)", "", "r0 + 1", "isqrt(n - 1)"),
        ("p = Sqrt(f) r = Round(p)", "", "(r0 + 1) // 2", "isqrt(4 * n)"),
        ("p = Mul(f, g) r = Sqrt(p)", "", "r0", "isqrt(m * n)"),
        ("p = Log(f) q = Div(p, ln2) r = Ceil(q)", LN2, "r0", "ilog2(2 * n - 1)"),
        (
            "p = Log(f) q = Div(p, ln2) e = Ceil(q) r = Pow(two, e)",
            LN2,
            "r0",
            "2 ** ilog2(2 * n - 1)",
        ),
    ],
)
def test_a_formula_is_exact_up_to_its_listed_bound(steps, stored, dim, formula):
    result, run = sized_by(steps, stored)
    assert shape(result, "y") == [dim]
    assert (result.symbols["r0"].formula if formula else None) == formula
    ones = np.ones_like(SIZES)
    inside = covered(result, SIZES, ones)
    assert inside[SIZES < 2**13].all()
    ours = at(result["y"].shape[0], result, SIZES, ones)
    np.testing.assert_array_equal(ours[inside], run(SIZES, ones)[inside])


@pytest.mark.parametrize(
    ("steps", "stored", "to"),
    [
        ("r = Mul(f, c)", "double c = {0.7}", 11),
        ("p = Mul(f, c) r = Ceil(p)", "float c = {0.6}", 1),
        ("p = Div(c, f) r = Mul(p, f)", "float c = {224}", 1),
        (
            """a1 = Min(f, g) a2 = Max(f, g) s1 = Div(c, a1) s2 = Div(d, a2) s = Min(s1, s2)
            r = Mul(f, s)""",
            "float c = {800}, float d = {1333}",
            1,
        ),
        ("p = Reciprocal(g) s = Mul(p, c) t = Mul(f, s) r = Round(t)", "float c = {96}", 1),
        (
            "p = Mul(f, g) q = Div(p, c) s = Sqrt(q) t = Max(s, d) r = Div(f, t)",
            "float c = {4096}, float d = {1}",
            1,
        ),
    ],
)
def test_bounds_hold_and_are_at_most_one_apart(steps, stored, to):
    result, run = sized_by(steps, stored, to)
    n, m = (grid.ravel() for grid in np.meshgrid(np.arange(1, 700), np.arange(1, 700, 13)))
    assert covered(result, n, m).all()
    (dim,), truth = result["y"].shape, run(n, m)
    entry = result.symbols.get(str(dim))
    low, high = (at(bound, result, n, m) for bound in (entry.min, entry.max))
    assert entry.kind == "rounded" and entry.formula is None
    assert (low <= truth).all() and (truth <= high).all() and (high - low <= 1).all()


def test_a_size_without_formula_or_bounds_says_that_floats_decide_it():
    result, _ = sized_by("r = Log(f)")
    assert "no exact formula was found" in result.symbols["n0"].reason


def test_float16_is_exact_while_it_holds_the_size():
    result, run = sized_by("p = Div(f, two) r = Floor(p)", "float16 two = {16384}", to=10)
    assert shape(result, "y") == ["n // 2"]
    n = np.arange(1, 5000)
    inside = covered(result, n, n)
    assert inside[:2047].all() and (run(n, n) == n // 2)[inside].all()


def test_a_steep_formula_of_a_slow_size_is_exact():
    body = """n = Shape(x) q = Div(n, hop) whole = Mul(q, hop) more = Add(whole, one)
        f = Cast<to=1>(more) k = Cast<to=7>(f) y = ConstantOfShape(k)"""
    proto = graph("bool[n] x", body, "int64 hop = {1921}, int64 one = {1}")
    assert shape(check(proto, {"n": 5}, {"n": 70_000}), "y") == ["1921 * (n // 1921) + 1"]


def test_a_root_is_one_symbol_and_a_number_once_its_square_is():
    body = """n = Shape(x) f = Cast<to=1>(n) r = Sqrt(f) a = Cast<to=7>(r) b = Cast<to=7>(r)
        sides = Concat<axis=0>(a, b) y = Reshape(x, sides)"""
    result = check(graph("float[n] x", body), {"n": 49})
    assert shape(result, "y") == ["r0", "r0"]
    assert result["y"].shape[0].evaluate({"n": 49}) == 7
    tied = graph("float[n] x, float[2, 49] w", f"{body} z = MatMul(w, x)")
    assert shape(check(tied, {"n": 49}), "y") == [7, 7]
    assert shapeinfer.infer_shapes(
        graph("float[n] x, float[2, 50] w", f"{body} z = MatMul(w, x)")
    ).conflicts


def test_the_last_float_of_a_joined_range_has_a_formula():
    steps = """
        counted = Range(zero, f, one) joined = Concat<axis=0>(first, counted)
        end = Gather(joined, last) r = Add(end, three)"""
    stored = "float zero = {0}, float one = {1}, float three = {3}, float[1] first = {-1}"
    body = f"a = Shape(x) s = Squeeze(a) f = Cast<to=1>(s) {steps} k = Cast<to=7>(r)"
    model = graph("float[n] x", f"{body} y = ConstantOfShape(k)", stored + ", int64[1] last = {-1}")
    assert shape(check(model, {"n": 1}, {"n": 7}), "y") == ["n + 2"]
