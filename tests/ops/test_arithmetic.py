"""Formulas through the arithmetic in which exporters compute shapes."""

import pytest

import shapeinfer
from shapeinfer.dims import Kind, symbols_of
from tests.ops.models import graph
from tests.ops.side_by_side import sweep
from tests.oracle import shape

CONSTANTS = """int64[1] zero = {0}, int64[1] one = {1}, int64[1] two = {2}, int64[1] five = {5},
    int64[1] minus3 = {-3}, float half = {0.5}, float fourteen = {14}, float three = {3}"""
# `d` takes either sign.
SIZES = "n = Shape<end=1>(x) m = Shape<start=1>(x) d = Sub(n, five) f = Cast<to=1>(n)"


def formula_of(body, **ranges):
    """Check `y` against onnxruntime, and that input sizes alone spell it."""
    proto = graph("float[a,b] x", f"{SIZES} {body}", CONSTANTS)
    result = sweep(proto, **({"a": [1, 2, 5, 7, 14, 15], "b": [1, 3]} | ranges))
    (element,) = result["y"].value.flat
    assert all(symbol.kind is Kind.INPUT for symbol in symbols_of(element))


@pytest.mark.parametrize(
    "node",
    [
        "Add(n, m)",
        "Mul(d, m)",
        "Div(d, two)",
        "Div(d, minus3)",
        "Div(d, m)",
        "Mod(d, two)",
        "Mod(d, minus3)",
        "Mod<fmod=1>(d, minus3)",
        "Pow(d, two)",
        "Min(d, m, two)",
        "Max(d, zero)",
        "Clip(d, low, high)",
        "Abs(d)",
        "Neg(d)",
        "Sign(d)",
        "Equal(n, m)",
        "LessOrEqual(d, m)",
    ],
)
def test_integers(node):
    formula_of(f"low = Squeeze(zero) high = Squeeze(m) y = {node}")


@pytest.mark.parametrize("op", ["And", "Or", "Xor", "Equal"])
def test_conditions_choose_between_sizes(op):
    formula_of(
        f"p = Greater(n, five) q = Less(m, two) r = Not(q) t = {op}(p, r) y = Where(t, n, m)"
    )


@pytest.mark.parametrize(
    "body",
    [
        "r = Mul(f, half)",
        "q = Div(f, fourteen) r = Floor(q)",
        "q = Div(f, fourteen) r = Ceil(q)",
        "q = Mul(f, half) r = Round(q)",
        "g = Sub(f, fourteen) r = Div(g, three)",
        "g = Sub(f, fourteen) q = Mul(g, half) r = Floor(q)",
        "g = Cast<to=1>(m) q = Div(f, g) r = Ceil(q)",
        "q = Mul(f, half) r = Max(q, three)",
        "q = Sub(f, three) r = Relu(q)",
        "r = Sum(f, f, half)",
    ],
)
def test_floats(body):
    formula_of(f"{body} y = Cast<to=7>(r)")


def test_an_unsigned_difference_may_wrap():
    body = "n = Shape(x) u = Cast<to=12>(n) d = Sub(u, five) y = Cast<to=7>(d)"
    result = sweep(graph("float[a] x", body, "uint32[1] five = {5}"), a=[2, 7])
    assert str(result["y"].value) != "[a - 5]"


def test_a_divisor_cannot_be_zero():
    proto = graph("float[a,b] x", f"{SIZES} y = Div(m, d)", CONSTANTS)
    assert shapeinfer.infer_shapes(proto, assume=["a == 5"]).conflicts


def test_minus_one_in_an_expanded_shape():
    body = """n = Shape(x) s = Concat<axis=0>(n, keep) rank = Shape(s)
        ones = ConstantOfShape<value=int64[1] {1}>(rank) marks = Mul(ones, keep)
        kept = Equal(s, marks) target = Where(kept, ones, s) y = Expand(row, target)"""
    proto = graph("float[a] x, float[1,4] row", body, "int64[1] keep = {-1}")
    assert shape(sweep(proto, a=[0, 1, 3]), "y") == ["a", 4]


@pytest.mark.parametrize("op", ["Add", "Max", "Less", "Mean"])
def test_two_symbols_broadcast(op):
    sweep(graph("float[a] x, float[b] w", f"y = {op}(x, w)"), a=[0, 1, 2, 3], b=[0, 1, 3])
