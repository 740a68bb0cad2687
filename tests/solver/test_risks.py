"""A risk names the node at which onnxruntime fails on some values, and runs on others."""

import numpy as np
import pytest

import shapeinfer
from benchmarks import graphs
from tests.ops.models import graph
from tests.oracle import run_all

STORED = """int64 zero = {0}, int64 one = {1}, int64[1] single = {1}, int64[1] three = {3},
    int64[1] table = {10}, int64[1] front = {0}, int64[2] pairs = {-1, 2}, float none = {0}"""
SELECTED = "above = Greater(x, none) [pick] kept = Compress(x, above) "


def floats(*values):
    return np.array(values, np.float32)


def ints(*values):
    return np.array(values, np.int64)


CASES = {
    "an index from an input": (
        "int64[n] ids",
        "rows = ConstantOfShape(table) [it] y = Gather(rows, ids)",
        ("values", "ids must lie in -10..9", ""),
        {"ids": ints(-10, 9)},
        {"ids": ints(10)},
    ),
    "a divisor from an input": (
        "int64[n] a, int64[n] b",
        "[it] y = Mod(a, b)",
        ("values", "b must hold no 0", ""),
        {"a": ints(3), "b": ints(-2)},
        {"a": ints(3), "b": ints(0)},
    ),
    "an index that floats decide": (
        "float[n] x",
        "at = Cast<to=7>(x) [it] y = Gather(x, at)",
        ("values", "x must lie in -n..(n - 1)", ""),
        {"x": floats(0, 1)},
        {"x": floats(0, 2)},
    ),
    "positions that count a padded mask": (
        "bool[n] mask",
        """pads = Concat<axis=0>(front, three) wide = Pad(mask, pads) ones = Cast<to=7>(wide)
        at = CumSum(ones, zero) rows = ConstantOfShape(table) [it] y = Gather(rows, at)""",
        ("values", "with no padding, needs n <= 9", "n <= 9"),
        {"mask": np.ones(9, bool)},
        {"mask": np.ones(10, bool)},
    ),
    "a count that may be too small": (
        "bool[n] mask",
        """ones = Cast<to=7>(mask) count = ReduceSum(ones) at = Sub(count, three)
        [it] y = Gather(mask, at)""",
        ("values", "with nothing but padding, needs n >= 3", "n >= 3"),
        {"mask": np.zeros(3, bool)},
        {"mask": np.zeros(2, bool)},
    ),
    "a table that a decoding loop outgrows": (
        "float[n] x",
        """rows = ConstantOfShape(table) most = Size(x) begins = Less(zero, one)
        y = Loop(most, begins, three) <body = step (int64 i, bool on, int64[?] old)
            => (bool more, int64[?] new) {
                [it] row = Gather(rows, i) new = Concat<axis=0>(old, single)
                score = Gather(x, i) more = Greater(score, none) }>""",
        ("branch", "in the body of y, needs n <= 10", "n <= 10"),
        {"x": floats(*[1] * 9, 0, 1)},
        {"x": floats(*[1] * 11)},
    ),
    "an empty selection": (
        "float[n] x",
        SELECTED + "[it] y = Gather(kept, zero)",
        ("values", "fails if nothing is selected at pick", ""),
        {"x": floats(1, -1)},
        {"x": floats(-1, -1)},
    ),
    "a later count that the selection bounds": (
        "float[n] x",
        SELECTED + '[it] y = Resize(kept, "", "", single) other = Unique(kept)',
        ("values", "fails if nothing is selected at pick", ""),
        {"x": floats(1, -1)},
        {"x": floats(-1, -1)},
    ),
    "positions that count a mask": (
        "int64[n] mask",
        "rows = ConstantOfShape(table) at = CumSum(mask, zero) [it] y = Gather(rows, at)",
        ("values", "with no padding, needs n <= 9", "n <= 9"),
        {"mask": ints(*[1] * 9, 0, 0)},
        {"mask": ints(*[1] * 10)},
    ),
    "one branch": (
        "float[n] x, bool paired",
        """y = If(paired)<then_branch = t() => (a) { [it] a = Reshape(x, pairs) },
            else_branch = e() => (b) { b = Unsqueeze(x, front) }>""",
        ("branch", "with paired, needs n % 2 == 0", "n % 2 == 0"),
        {"x": floats(1, 2, 3), "paired": np.array(False)},
        {"x": floats(1, 2, 3), "paired": np.array(True)},
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_the_risk_says_what_stops_the_run(name):
    inputs, body, expected, good, bad = CASES[name]
    proto = graph(inputs, body, STORED)
    run_all(proto, good)
    with pytest.raises(Exception, match="Name:'it'"):
        run_all(proto, bad)
    result = shapeinfer.infer_shapes(proto)
    (risk,) = result.risks
    assert (risk.kind, risk.message, risk.safe_if) == expected
    assert [node.rpartition("/")[2] for node in risk.nodes] == ["it"]
    assert not result.requires


def test_a_node_that_need_not_wait_for_the_first_failure_is_listed_too():
    body = SELECTED + "[a] first = Gather(kept, zero) [b] again = Gather(kept, front)"
    (risk,) = shapeinfer.infer_shapes(graph("float[n] x", body, STORED)).risks
    assert sorted(risk.nodes) == ["a", "b"]


def test_a_size_that_an_earlier_node_has_checked_is_no_second_risk():
    body = SELECTED + "[a] top, at = TopK(kept, three) [b] y = Gather(top, one)"
    (risk,) = shapeinfer.infer_shapes(graph("float[n] x", body, STORED)).risks
    assert risk.nodes == ["a"]


def test_what_only_onnxruntime_refuses_is_a_risk_and_no_requirement():
    body = 'y = MaxPool<auto_pad="SAME_UPPER", kernel_shape=[2], strides=[3]>(x)'
    proto = graph("float[1, 1, n] x", body)
    result = shapeinfer.infer_shapes(proto)
    assert not result.requires
    assert [result.risks[0].safe_test.evaluate({"n": n}) for n in (4, 5, 6)] == [True, True, False]
    run_all(proto, {"x": np.ones((1, 1, 5), np.float32)})


def test_an_op_without_a_rule_is_unproven():
    proto = graph("float[n] x", "[it] y = example.Mystery(x)")
    proto.opset_import.add(domain="example", version=1)
    (risk,) = shapeinfer.infer_shapes(proto).risks
    assert (risk.kind, risk.nodes) == ("unproven", ["it"])


@pytest.mark.parametrize("build", [graphs.unet, graphs.convolutions])
def test_an_ordinary_model_has_none(build):
    assert not shapeinfer.infer_shapes(build(3)).risks


def test_a_split_into_parts_of_one_size_is_proven():
    body = """dims = Shape(x) sizes = Expand(one, dims) parts = SplitToSequence(x, sizes)
        y = SequenceAt(parts, zero)"""
    proto = graph("float[n] x", body, STORED)
    result = shapeinfer.infer_shapes(proto)
    assert not result.risks and not result.requires
    assert result["y"].shape == run_all(proto, {"x": floats(1, 2, 3)})["y"].shape


def test_a_float_element_does_not_turn_an_equal_bound_into_a_float():
    body = """n = Shape(other) f = Cast<to=1>(n) both = Concat<axis=0>(pair, f)
        above = Greater(x, none) kept = Compress(x, above)"""
    proto = graph("float[2] x, float[k] other", body, STORED + ", float[2] pair = {1, 2}")
    assert repr(shapeinfer.infer_shapes(proto).to_dict()["symbols"]["n0"]["max"]) == "2"


MINUS = STORED + ", int64 minus = {-1}, int64 less = {-2}, int64[2] mixed = {2, -2}"
QUOTIENTS = {
    "[it] y = Div(a, minus)": True,
    "[it] y = Div(a, pairs)": True,
    "below = Min(a, minus) [it] y = Div(a, below)": True,
    "n = Size(a) by = Neg(n) [it] y = Div(a, by)": True,
    "y = Div(a, less)": False,
    "y = Div(a, mixed)": False,
    "n = Size(a) y = Div(a, n)": False,
    "above = Max(a, one) y = Div(a, above)": False,
    "below = Min(a, less) y = Div(a, below)": False,
    "above = Max(a, zero) y = Div(above, minus)": False,
    "n = Size(a) y = Div(n, minus)": False,
}


@pytest.mark.parametrize(("body", "traps"), QUOTIENTS.items())
def test_the_lowest_integer_divided_by_minus_one_is_a_risk(body, traps):
    proto = graph("int64[n] a", body, MINUS)
    result = shapeinfer.infer_shapes(proto)
    lowest = np.iinfo(np.int64).min
    expected = [(["it"], f"a must be at least {lowest + 1}")] if traps else []
    assert [
        (risk.nodes, risk.message.replace("values made from ", "")) for risk in result.risks
    ] == expected
    run_all(proto, {"a": ints(lowest + traps)})
