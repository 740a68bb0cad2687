import numpy as np
import pytest

import shapeinfer
from shapeinfer.ops.reductions import Reduce
from tests.comparing import assert_same
from tests.ops.models import graph, unranked
from tests.ops.side_by_side import is_rejected, sweep
from tests.oracle import shape

KINDS = ["L1", "L2", "LogSum", "LogSumExp", "Max", "Mean", "Min", "Prod", "Sum", "SumSquare"]


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_in_every_form(kind):
    op = f"Reduce{kind}"
    body = f"""p = Abs(x) all = {op}(p) kept = {op}(p, axes) gone = {op}<keepdims=0>(p, axes)
        same = {op}<noop_with_empty_axes=1>(p) scalar = {op}<keepdims=0>(p, none)"""
    constants = "int64[2] axes = {-1, 0}, int64[0] none = {}"
    sweep(graph("float[a,b,3] x", body, constants), a=[1, 2], b=[4])
    by_attribute = f"p = Abs(x) y = {op}<axes=[1], keepdims=0>(p)"
    sweep(graph("float[a,b] x", by_attribute, opset=11), a=[0, 2], b=[3])


@pytest.mark.parametrize("kind", ["Sum", "Prod", "Max", "Min"])
def test_an_empty_axis_gives_the_neutral_element(kind):
    proto = graph("float[a,2] x", f"y = Reduce{kind}(x, axes)", "int64[1] axes = {0}")
    sweep(proto, a=[0, 1])


@pytest.mark.parametrize("kind", ["Sum", "Prod", "Max", "Min"])
def test_a_reduced_shape_is_a_formula(kind):
    body = f"s = Shape(x) n = Reduce{kind}(s) y = ConstantOfShape(n)"
    result = sweep(graph("float[a,b,3] x", body), a=[1, 4], b=[2, 5])
    assert {symbol.name for symbol in result["y"].shape[0].symbols} == {"a", "b"}


def test_a_shape_reduced_as_floats():
    body = """s = Shape(x) f = Cast<to=1>(s) p = ReduceProd(f) n = Cast<to=7>(p)
        y = ConstantOfShape(n)"""
    assert shape(sweep(graph("float[2,3,a] x", body), a=[1, 4]), "y") == ["6 * a"]


def test_one_axis_of_a_matrix_of_sizes():
    body = """s = Shape(x) m = Reshape(s, square) n = ReduceSum<keepdims=0>(m, axes)
        y = ConstantOfShape(n)"""
    proto = graph("float[a,b,3,1] x", body, "int64[2] square = {2, 2}, int64[1] axes = {0}")
    assert shape(sweep(proto, a=[2], b=[5]), "y") == ["a + 3", "b + 1"]


def test_reduced_conditions_steer_a_shape():
    body = """s = Shape(x) big = Greater(s, two) any = ReduceMax(big) all = ReduceMin(big)
        both = Concat<axis=0>(any, all) t = Cast<to=7>(both) y = ConstantOfShape(t)"""
    result = sweep(graph("float[a,b] x", body, "int64 two = {2}"), a=[1, 3], b=[1, 3])
    assert [dim.evaluate({"a": 1, "b": 3}) for dim in result["y"].shape] == [1, 0]


@pytest.mark.parametrize(("kind", "expected"), [("all", [False, True]), ("any", [True, True])])
def test_all_and_any(kind, expected):
    x = np.array([[True, False], [True, True]])
    assert_same(Reduce(kind, keep_dims=False).eval(x, np.array(1)), np.array(expected))


@pytest.mark.parametrize("keep", [0, 1])
@pytest.mark.parametrize("axis", [0, 1, -1])
def test_an_axis_that_only_a_run_tells(keep, axis):
    proto = graph("float[a,4,5] x, int64[1] axes", f"y = ReduceSum<keepdims={keep}>(x, axes)")
    sweep(proto, {"axes": np.array([axis])}, a=[3])


def test_an_axis_may_be_named_twice():
    body = "y = ReduceSum<keepdims=0>(x, axes)"
    sweep(graph("float[a,4] x", body, "int64[2] axes = {1, -1}"), a=[3])


def test_a_reduction_runs_backwards():
    proto = graph("float[1] x", "y = ReduceSum<keepdims=0>(x, axes)", "int64[1] axes = {1}")
    result = shapeinfer.infer_shapes(unranked(proto, "x"), outputs={"y": [5, 6]})
    assert shape(result, "x")[::2] == [5, 6]


@pytest.mark.parametrize("op", ["ArgMax", "ArgMin"])
@pytest.mark.parametrize("options", ["axis=0", "axis=-1, keepdims=0, select_last_index=1"])
def test_arg_reductions_break_ties_as_told(op, options):
    sweep(graph("float[a,b] x", f"r = Sign(x) y = {op}<{options}>(r)"), a=[1, 5], b=[1, 6])


def test_an_empty_axis_has_no_greatest_element():
    sweep(graph("float[a,3] x", "y = ArgMax(x)"), a=[0, 1])


@pytest.mark.parametrize("op", ["CumSum", "CumProd"])
@pytest.mark.parametrize("exclusive", [0, 1])
@pytest.mark.parametrize("reverse", [0, 1])
def test_running_totals(op, exclusive, reverse):
    node = f"{op}<exclusive={exclusive}, reverse={reverse}>"
    body = f"y = {node}(x, axis) s = Shape(x) t = {node}(s, axis) z = ConstantOfShape(t)"
    result = sweep(graph("float[a,b] x", body, "int64 axis = {-1}", 26), a=[2], b=[0, 3])
    assert result["t"].value is not None


def test_log_cum_sum_exp():
    x = np.array([[0, 1, 1000]], np.float32)
    proto = graph("float[a,3] x", "y = LogCumSumExp<axis=1>(x)", opset=29)
    assert shape(shapeinfer.infer_shapes(proto), "y") == ["a", 3]
    expected = np.array([[0, np.log(1 + np.e), 1000]], np.float32)
    assert_same(shapeinfer.run(proto, {"x": x})["y"], expected)


@pytest.mark.parametrize(
    "body", ["y = ReduceSum(x, i)", "y = CumSum(x, i)", "y = ArgMax<axis=2>(x)"]
)
def test_an_axis_out_of_range(body):
    assert is_rejected(graph("float[2,3] x", body, "int64[1] i = {2}"))
