"""Integers wrap around in every width, and floats are alike only bit for bit."""

import numpy as np
import pytest
from onnx import helper

import shapeinfer
from shapeinfer.dims import Dim, bare_symbol, maximum, minimum
from tests.ops.models import graph
from tests.oracle import check, run_all, shape

WIDTHS = ["int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"]


def code(dtype):
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


def assert_values_hold(proto, sizes, feeds):
    """Returns how many elements were claimed."""
    result = shapeinfer.infer_shapes(proto)
    if not all(a.test is True or a.test.evaluate(sizes) for a in result.assumptions):
        return 0
    claims = 0
    for name, seen in run_all(proto, feeds).items():
        value = result[name].value
        for ours, theirs in zip(() if value is None else value.flat, seen.ravel().tolist()):
            assert (ours.evaluate(sizes) if hasattr(ours, "symbols") else ours) == theirs, name
            claims += 1
    return claims


@pytest.mark.parametrize("dtype", WIDTHS)
@pytest.mark.parametrize("share", [1, 3, 1000, 10**9])
def test_a_multiple_of_a_size(dtype, share):
    factor = max(np.iinfo(dtype).max // share, 1)
    body = f"""s = Shape(x) t = Cast<to={code(dtype)}>(s) u = Mul(t, k) v = Sub(u, three)
        w = Mod(v, three) y = Less(v, three)"""
    proto = graph("bool[n] x", body, f"{dtype} k = {{{factor}}}, {dtype} three = {{3}}")
    runs = [({"n": n}, {"x": np.zeros(n, bool)}) for n in (1, 2, 7, 128, 300, 1001, 70_000)]
    assert sum(assert_values_hold(proto, *run) for run in runs)


@pytest.mark.parametrize("dtype", WIDTHS)
@pytest.mark.parametrize(
    "body",
    [
        "t = Add(x, k) y = Greater(t, x)",
        "t = Mul(x, k) y = Mod(t, k)",
        "t = Mul(x, k) u = Div(t, k) y = Equal(u, x)",
        "t = Add(x, k) u = Cast<to=7>(t) v = Cast<to=7>(x) y = Sub(u, v)",
        "t = Sub(x, k) u = Abs(t) v = Sub(k, k) y = Less(u, v)",
    ],
)
def test_input_values_at_the_ends_of_their_type(dtype, body):
    ends = np.iinfo(dtype)
    x = np.array([ends.max, ends.min, ends.min + 3, 2], dtype)
    assert_values_hold(graph(f"{dtype}[4] x", body, f"{dtype} k = {{3}}"), {}, {"x": x})


def test_a_size_that_is_cast_to_32_bits_has_its_bound_listed():
    result = shapeinfer.infer_shapes(graph("float[n] x", "s = Shape(x) i = Cast<to=6>(s)"))
    assert f"n <= {np.iinfo(np.int32).max}" in [entry.condition for entry in result.assumptions]


def test_a_size_in_a_narrow_type_is_a_remainder():
    body = "s = Shape(x) t = Cast<to=2>(s) u = Cast<to=7>(t) y = ConstantOfShape(u)"
    assert shape(check(graph("bool[n] x", body), {"n": 9}, {"n": 700}), "y") == ["n % 256"]


def test_sizes_from_one_input_value_stay_related():
    body = "a = ConstantOfShape(k) more = Add(k, one) b = ConstantOfShape(more)"
    result = check(graph("int64[1] k", body, "int64[1] one = {1}"), feeds={"k": np.array([4])})
    assert result["b"].shape[0] - result["a"].shape[0] == 1


@pytest.mark.parametrize(("other", "is_known"), [("-0.0", False), ("0.0", True)])
def test_branches_agree_on_a_float_only_bit_for_bit(other, is_known):
    body = f"""y = If(c)<then_branch = t() => (a) {{ a = Constant<value=float[2] {{0.0, nan}}>() }},
        else_branch = e() => (b) {{ b = Constant<value=float[2] {{{other}, nan}}>() }}>"""
    assert (shapeinfer.infer_shapes(graph("bool c", body))["y"].value is not None) == is_known


def test_a_loop_that_flips_the_sign_of_zero():
    body = """y = Loop(two, , zero)<body = b(int64 i, bool c, float v) => (bool d, float w)
        { d = Identity(c) w = Neg(v) }>""".replace(", ,", ', "",')
    proto = graph("", body, "int64 two = {2}, float zero = {0}")
    value = shapeinfer.infer_shapes(proto)["y"].value
    assert value is None or value.tobytes() == run_all(proto, {})["y"].tobytes()


def test_the_dims_of_two_results_cancel_by_name():
    proto = graph("float[n, m] x", "y = Concat<axis=0>(x, x)")
    a, m = shapeinfer.infer_shapes(proto)["y"].shape
    b, _ = shapeinfer.infer_shapes(proto, allow_empty=["n"])["y"].shape
    assert (a == b) is True and (a == b + 1) is False and (a >= b) is True
    assert [str(d) for d in (a - b, a + b, a * b, a // b, a % b)] == [
        "0",
        "4 * n",
        "4 * n * n",
        "1",
        "0",
    ]
    assert str(minimum(a, b + 1)) == "2 * n"
    assert bare_symbol(b + m - a).name == "m"
    sum_ = a + b
    assert isinstance(sum_, Dim) and maximum(sum_, 1).evaluate({"n": 0}) == 1
