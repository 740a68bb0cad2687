"""A specialized model stops where its original does, or the command says where it may not."""

import numpy as np
import onnx
import pytest

import shapeinfer
from shapeinfer.cli import main
from tests.deploying.running import assert_same_model, floats, op_types, outputs_of
from tests.oracle import model


@pytest.fixture
def said(tmp_path, capsys):
    def lines(text, *options):
        onnx.save(model(text), path := tmp_path / "m.onnx")
        assert main(["specialize", str(path), *options, "-o", str(tmp_path / "out.onnx")]) == 0
        return capsys.readouterr().out.splitlines()

    return lines


GUARDED = {
    "a target that later nodes fix": (
        """g (float[A, B] x, int64[2] to) => (float[?, 1] y) <float[2, 1] w = {1, 2}> {
            rows = Reshape(x, to)  y = MatMul(rows, w) }""",
        {"x": floats(2, 3), "to": np.array([3, 2])},
        {"to": np.array([2, 3])},
    ),
    "a target that can only keep the shape": (
        "g (float[N] x, int64[1] to) => (float[?] y) { same = Reshape(x, to)  y = Neg(same) }",
        {"x": floats(3), "to": np.array([3])},
        {"to": np.array([4])},
    ),
    "a divisor that must not be 0": (
        """g (float[N] x) => (int64[1] y) <int64[1] one = {1}> {
            at = NonZero(x)  n = Shape<start=1>(at)  any = Sign(n)  y = Mod(one, any) }""",
        {"x": np.float32([1, 0])},
        {"x": np.float32([0, 0])},
    ),
    "a branch whose result has the wrong rank": (
        """g (float[N, 2] x) => (int64[?, ?] y) <float zero = {0}, int64[1] flat = {-1}> {
            sum = ReduceSum<keepdims=0>(x)  up = Greater(sum, zero)
            h = If(up)<then_branch = t() => (float[?, ?] p) { p = Neg(x) },
                       else_branch = e() => (float[?] q) { q = Reshape(x, flat) }>
            y = ArgMax<axis=1>(h) }""",
        {"x": np.float32([[1, 2]])},
        {"x": np.float32([[-1, -2]])},
    ),
    "a count that a Reshape fixes": (
        """g (float[N] x) => (int64[1, 3] y, int64[2] count) <int64[2] to = {1, 3}> {
            at = NonZero(x)  three = Reshape(at, to)  y = Neg(three)  count = Shape(at) }""",
        {"x": np.float32([1, 1, 0, 1])},
        {"x": np.float32([1, 0, 0, 0])},
    ),
}


@pytest.mark.parametrize(("text", "good", "bad"), GUARDED.values(), ids=GUARDED)
def test_no_rewrite_rests_on_a_risk(text, good, bad):
    special = shapeinfer.infer_shapes(model(text)).specialization()
    assert_same_model(special.model, model(text), good)
    assert not special.unchecked
    for each in (model(text), special.model):
        with pytest.raises(Exception, match="ONNXRuntimeError"):
            outputs_of(each, good | bad)


def test_a_risk_that_goes_with_its_unread_node_is_named(said):
    text = "g (float[4] x, int64[1] at) => (int64[1] y) { one = Gather(x, at)  y = Shape(one) }"
    assert op_types(shapeinfer.infer_shapes(model(text)).specialize()) == ["Identity"]
    assert "no longer enforced: at must lie in -4..3" in said(text)


@pytest.mark.parametrize(("node", "is_lost"), [("Reshape(x, to)", True), ("Add(x, w)", False)])
def test_the_risk_of_a_branch_is_named_only_where_it_is_lost(said, node, is_lost):
    text = f"""g (float[N] x, bool flag) => (float[?] y)
        <int64[1] to = {{3}}, float[3] w = {{1, 2, 3}}> {{
        y = If(flag)<then_branch = t() => (float[?] p) {{ h = {node}  p = Abs(h) }},
                     else_branch = e() => (float[?] q) {{ q = Neg(x) }}> }}"""
    assert any("enforced" in line and "flag" in line for line in said(text)) == is_lost


PAIR = """g (float[N] x, float[N] other) => (int64[1] y) {
    n = Shape(other)  rough = Cast<to=1>(n)  up = Ceil(rough)  y = Cast<to=7>(up) }"""


def test_the_command_lists_the_assumptions_that_the_inputs_do_not_enforce(said):
    def assumed(*options):
        return [line for line in said(PAIR, *options) if line.startswith("assumes")]

    assert assumed() == [
        "assumes: N >= 1 (--allow-empty admits 0)",
        "assumes: input axes with one label have one size: N",
        f"assumes: N <= {2**24 - 1}",
    ]
    assert assumed("--allow-empty", "N", "--assume", "N <= 9")[1:] == ["assumes: N <= 9"]
    assert not assumed("--set", "N=5")


def test_an_input_with_a_given_value_is_folded_away(said, tmp_path):
    text = """g (float[N] x, bool flag, int64[1] times) => (float[?] y) {
        y = If(flag)<then_branch = t() => (float[?] p) { p = Tile(x, times) },
                     else_branch = e() => (float[?] q) { q = Neg(x) }> }"""
    assert "no longer inputs: flag, times" in said(
        text, "--value", "flag=true", "--value", "times=2"
    )
    written = onnx.load(tmp_path / "out.onnx")
    assert op_types(written) == ["Tile"]
    assert np.array_equal(outputs_of(written, {"x": floats(3)})["y"], np.tile(floats(3), 2))


@pytest.mark.parametrize(("last", "is_lost"), [("Neg(h)", False), ("Shape(x)", True)])
def test_an_unproven_risk_is_lost_only_with_its_nodes(last, is_lost):
    kind = "int64" if is_lost else "float"
    text = f"g (float[N] x) => ({kind}[?] y) {{ h = custom.Op(x)  y = {last} }}"
    special = shapeinfer.infer_shapes(model(text, custom=1)).specialization()
    assert [risk.kind for risk in special.unchecked] == ["unproven"] * is_lost
