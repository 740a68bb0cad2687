"""Inputs whose values are given, and the tensors of branches, loops and functions."""

import numpy as np
import onnx
import pytest

import shapeinfer
from shapeinfer.errors import OptionError
from tests.oracle import model, run_all
from tests.report.models import DECODER, infer, runs


@pytest.fixture
def decoder(tmp_path):
    onnx.save(model(DECODER), path := tmp_path / "decoder.onnx")
    return path


@pytest.mark.parametrize("typed", ["true", "True", "TRUE", " 1 ", "[true]", True, np.True_])
def test_a_flag_as_people_type_it(typed):
    result = infer(DECODER, values={"use_cache": typed})
    assert ([str(r) for r in result.requires], result.risks) == (["past <= 3"], [])
    assert result.to_dict()["inputs"] == ["cache", "x"]
    assert [runs(DECODER, use_cache=True, cache=(n,), x=(1,)) for n in (3, 4)] == [True, False]


@pytest.mark.parametrize("typed", ["[2, 3]", "2,3", "(2, 3)", [2, 3], np.array([2, 3])])
def test_a_list_decides_a_shape(typed):
    result = infer("g (int64[2] s) => (y) { y = ConstantOfShape (s) }", values={"s": typed})
    assert result["y"].shape == (2, 3)
    assert "s is [2, 3]" in str(result)


def test_a_float_is_told_with_all_its_digits():
    result = infer("g (float[1] x) => (y) { y = Neg (x) }", values={"x": "16000.125"})
    assert "x is 16000.125" in str(result)


@pytest.mark.parametrize(
    ("typed", "words"),
    [("2", "dtype bool"), ("yes", "must be true, false"), ("[1, 0]", "shape"), ("f()", "must be")],
)
def test_a_value_that_does_not_fit(typed, words):
    with pytest.raises(OptionError, match=words):
        infer(DECODER, values={"use_cache": typed})


@pytest.mark.parametrize(
    ("arguments", "shown"),
    [
        ((), "past <= 3  (position)"),
        (("why", "row"), "row: float32[1]"),
        (("validate",), "outside past <= 3: refused"),
        (("lower",), "Gather"),
        (("cost",), "16 B"),
        (("view", "-o", "out.html"), "4 in branches"),
        (("specialize", "-o", "out.onnx"), "no longer inputs: use_cache"),
        (("dynamic", "--input", "x=n", "-o", "out.onnx"), "requires past <= 3"),
    ],
)
def test_every_command_takes_a_value(command, decoder, monkeypatch, arguments, shown):
    monkeypatch.chdir(decoder.parent)
    status, out, _ = command(*arguments[:1], decoder, *arguments[1:], "--value", "use_cache=true")
    assert status == 0
    assert shown in out


def test_a_written_model_holds_the_value(command, decoder):
    out = decoder.with_name("out.onnx")
    assert "no longer inputs: use_cache" in command(decoder, "--value", "use_cache=0", "-o", out)[1]
    feeds = {"cache": np.ones(9, np.float32), "x": np.ones(1, np.float32)}
    assert run_all(onnx.load(out), feeds)["y"].tolist() == [-1]


def test_sizes_that_leave_one_branch_are_told():
    (risk,) = infer(DECODER, sizes={"past": 4}).risks
    assert (risk.kind, risk.nodes) == ("branch", ["position"])
    assert risk.message.startswith("with use_cache, it cannot run")


def test_a_size_that_a_flag_decides_points_to_the_option():
    result = infer("""g (bool first, float[n] x, float[m] z) => (y) { y = If (first) <
        then_branch = a () => (p) { p = Neg (x) }, else_branch = b () => (q) { q = Neg (z) }> }""")
    assert "first decides it; --value fixes that" in str(result)


def test_the_tensors_of_branches_are_listed_and_counted(command, decoder):
    result = infer(DECODER)
    assert list(result.to_dict()["inner_tensors"]) == ["table", "at", "row", "placed", "negated"]
    assert result["row"].shape == (1,)
    assert "9 of 9 tensors resolved (5 in branches" in str(result)
    assert "  negated  float32[1]" in command(decoder, "--all")[1]


def test_a_loops_tensors_have_its_counter():
    result = infer("""g (float[n] x, int64 trips) => (y) {
        [grow] y = Loop (trips, "", x) <body = b (int64 i, bool c, acc) => (go, longer) {
            go = Identity (c) longer = Concat <axis = 0> (acc, x) }> }""")
    (counter,) = (name for name, entry in result.symbols.items() if entry.kind == "iteration")
    assert result["longer"].shape[0].evaluate({"n": 3, counter: 1}) == 9


def test_each_call_of_a_function_has_tensors_of_its_own():
    proto = model(
        """g (float[n] x) => (z) { [one] y = local.Twice (x) [two] z = local.Twice (y) }
        <domain: "local", opset_import: ["" : 21]>
        Twice (a) => (b) { joined = Concat <axis = 0> (a, a) b = Neg (joined) }""",
        local=1,
    )
    inner = shapeinfer.infer_shapes(proto).to_dict()["inner_tensors"]
    assert [inner[f"{call}/joined"]["shape"] for call in ("one", "two")] == [["2 * n"], ["4 * n"]]
