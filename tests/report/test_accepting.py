"""`--accepts`: a proof for a whole range, or a size at which the model fails."""

import functools
import json

import onnx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shapeinfer import limits
from shapeinfer.dims import Closed, Kind, SymbolTable, all_of, evaluate
from shapeinfer.errors import FormulaError, OptionError, UnknownNameError
from shapeinfer.solution import accepting
from shapeinfer.solution.derived import definitions
from tests.oracle import model
from tests.report.models import DECODER, PYRAMID, SQUARE, infer, runs

solved = functools.cache(infer)


@functools.cache
def pyramid_runs(h):
    return runs(PYRAMID, x=(1, 1, h))


@settings(max_examples=40)
@given(st.integers(1, 90), st.integers(0, 70), st.sampled_from([1, 3, 16, 32]))
def test_the_verdict_is_that_of_running_every_size(low, length, step):
    sizes = range(low, low + length + 1, step)
    verdict = solved(PYRAMID).accepts(f"{low} <= h <= {low + length}", f"(h - {low}) % {step} == 0")
    failing = [h for h in sizes if not pyramid_runs(h)]
    assert verdict.accepted == (not failing)
    assert verdict.counterexample == ({"h": failing[0]} if failing else None)


def test_a_counterexample_names_what_it_breaks():
    verdict = solved(PYRAMID).accepts("h in (32, 48, 64)")
    assert (verdict.counterexample, verdict.broken[0].nodes) == ({"h": 48}, ["join"])
    assert solved(PYRAMID).accepts("h in [32, 48, 64] and h not in {48}")


def test_a_requirement_on_a_rounded_size():
    assert solved(SQUARE).accepts("h == w and 4 <= h <= 512")
    sizes = solved(SQUARE).accepts("4 <= h <= 512 and 4 <= w <= 512").counterexample
    assert not runs(SQUARE, x=(1, 1, sizes["h"], sizes["w"]))


@pytest.mark.parametrize("function", ["isqrt", "ilog2", "pow2"])
def test_a_rounded_sizes_definition_rules_out_no_input_size(function):
    table = SymbolTable()
    n, rounded = table.symbol("n"), table.symbol("r", Kind.ROUNDED)
    rounded.formula = Closed(function, n.dim - 5)
    definition = all_of(*definitions([rounded.dim]))
    for size in (0, 4, 5, 6, 21, 70, 1000):
        value = rounded.formula.evaluate({n: size})
        allowed = [evaluate(definition, {n: size, rounded: value + by}) for by in (0, 1)]
        assert allowed == [True, False]


def test_what_z3_cannot_tell_is_not_accepted(monkeypatch):
    result = solved(PYRAMID)
    monkeypatch.setattr(limits, "Z3_QUERY", 1)
    monkeypatch.setattr(accepting, "boxes", lambda *_: None)
    verdict = result.accepts("h % 16 == 0")
    assert (verdict.accepted, verdict.counterexample) == (False, None)
    assert str(verdict).startswith("undecided")


def test_a_range_beyond_exact_arithmetic_is_undecided():
    assert "exact only while" in solved(PYRAMID).accepts("h % 32 == 0 and h <= 4000000000").reason
    open_ended = solved(PYRAMID).accepts("h % 32 == 0")
    assert open_ended and open_ended.within[0].startswith("h <= ")


def test_a_near_bound_of_arithmetic_counts_without_an_end_too():
    result = infer("""g (float[n] x) => (y) {
        s = Shape (x) half = Cast <to = 10> (s) back = Cast <to = 7> (half)
        y = ConstantOfShape (back) }""")
    assert result.accepts("n <= 2000")
    assert "exact only while n <= 204" in result.accepts("n >= 1").reason


def test_the_risks_that_a_range_leaves_are_listed():
    assert solved(DECODER).accepts("past <= 3").risks == []
    assert [risk.nodes for risk in solved(DECODER).accepts("past <= 4").risks] == [["position"]]
    assert infer(DECODER, values={"use_cache": True}).accepts("past <= 9").counterexample == {
        "past": 4
    }


def test_a_model_with_a_conflict_accepts_nothing():
    assert infer(PYRAMID, sizes={"h": 48}).accepts("h >= 1").counterexample == {"h": 48}


@pytest.mark.parametrize(
    ("text", "error", "words"),
    [
        ("h < 0", OptionError, "no size meets"),
        ("hh <= 4", UnknownNameError, "no symbol named"),
        ("h", FormulaError, "is no condition"),
        ("h >= 32, h <= 64", FormulaError, "join conditions with 'and'"),
        ("h >= 32 && h <= 64", FormulaError, "write 'and'"),
        ("h ≥ 32", FormulaError, "write <=, >="),
        (" ", FormulaError, "it is empty"),
        ("h = 32", FormulaError, "equality is '=='"),
        ("print(h) == 1", FormulaError, "only integers"),
        ("h == 32) or (h == 48", FormulaError, "no Python expression"),
        (32, OptionError, "must be a string"),
    ],
)
def test_a_condition_that_makes_no_sense(text, error, words):
    with pytest.raises(error, match=words):
        solved(PYRAMID).accepts(text, "h <= 99")


@pytest.mark.parametrize(
    ("condition", "status", "sizes"), [("h % 32 == 0", 0, None), ("h % 16 == 0", 1, {"h": 16})]
)
def test_the_command_is_a_gate(command, tmp_path, condition, status, sizes):
    onnx.save(model(PYRAMID), path := tmp_path / "m.onnx")
    out = tmp_path / "out.onnx"
    found, printed, _ = command(path, "--accepts", condition, "--json", "-o", out)
    assert (found, json.loads(printed)["counterexample"]) == (status, sizes)
    assert out.exists() == (status == 0)
    assert "counterexample" not in json.loads(command(path, "--json")[1])
