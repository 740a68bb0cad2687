"""`validate` tells rules that are wrong on purpose from their right twins."""

from dataclasses import dataclass

import numpy as np
import pytest

import shapeinfer
from shapeinfer.backend import covering
from shapeinfer.backend.validation import BACKENDS
from shapeinfer.dims import any_of, choose, maximum, minimum
from shapeinfer.errors import OptionError
from shapeinfer.graph import Declared
from shapeinfer.ops.calls import Call
from tests.oracle import model


@dataclass(frozen=True)
class Claim(shapeinfer.Op):
    """From x[a, b] to a vector, whose length the rule and the kernel each compute."""

    length: object
    real_length: object
    demand: object = lambda a, b: True
    real_demand: object = lambda a, b: True

    def rules(self, s, x, y):
        a, b = s.shape(x, 2)
        s.require(self.demand(a, b), "the sizes must fit")
        s.equals(y.dtype, x.dtype)
        s.equals(y.shape, [self.length(a, b)])

    def eval(self, x):
        if not self.real_demand(*x.shape):
            raise ValueError("the sizes do not fit")
        return np.zeros(self.real_length(*x.shape), x.dtype)


def graph_of(op):
    graph = shapeinfer.Graph(outputs=["y"])
    graph.add(op, [graph.input("x", "float32", ["a", "b"])], "y", name="culprit")
    return graph


def faults(report):
    return {(m.kind, m.node) for run in report.runs for m in run.mismatches}


LENGTHS = {  # a wrong formula, and the right one
    "no min": (lambda a, b: b, lambda a, b: minimum(b, 24)),
    "needless min": (lambda a, b: minimum(b, 1000), lambda a, b: b),
    "min off by one": (lambda a, b: minimum(b, 300), lambda a, b: minimum(b, 301)),
    "needless max": (lambda a, b: maximum(a, b), lambda a, b: b),
    "no max": (lambda a, b: b, lambda a, b: maximum(a, b)),
    "far max": (lambda a, b: maximum(a, b - 500), lambda a, b: a),
    "rounds up": (lambda a, b: (b + 1) // 2, lambda a, b: b // 2 + 1),
    "offset": (lambda a, b: (b + 3) // 64, lambda a, b: (b + 4) // 64),
    "offset down": (lambda a, b: (b + 4) // 700, lambda a, b: (b + 3) // 700),
    "by a size": (lambda a, b: b // a + 1, lambda a, b: (b + a - 1) // a),
    "nested": (lambda a, b: minimum(b // 5, 3 * a), lambda a, b: b // 5),
    "one size": (lambda a, b: choose(b == 77, 1, b), lambda a, b: b),
}


@pytest.mark.parametrize("name", LENGTHS)
def test_a_wrong_formula_is_found(name):
    wrong, right = LENGTHS[name]
    assert faults(shapeinfer.validate(graph_of(Claim(wrong, right)))) == {("shape", "culprit")}
    assert shapeinfer.validate(graph_of(Claim(right, right))).ok


DEMANDS = {  # a weaker requirement, and a stronger one
    "bound": (lambda a, b: b <= 513, lambda a, b: b <= 512),
    "least": (lambda a, b: b >= 6, lambda a, b: b >= 7),
    "period": (lambda a, b: b % 16 == 0, lambda a, b: b % 32 == 0),
    "odd": (lambda a, b: True, lambda a, b: b % 2 == 1),
    "order": (lambda a, b: True, lambda a, b: a <= b),
    "tie": (lambda a, b: a + 40 <= b, lambda a, b: a + 40 < b),
    "broadcast": (lambda a, b: any_of(a == b, b == 1), lambda a, b: a == b),
    "number": (lambda a, b: b >= 3, lambda a, b: b == 3),
}


@pytest.mark.parametrize("name", DEMANDS)
def test_a_requirement_is_tried_from_both_sides(name):
    def report(demand, real_demand):
        return shapeinfer.validate(graph_of(Claim(minimum, min, demand, real_demand)))

    weak, strong = DEMANDS[name]
    assert faults(report(weak, strong)) == {("refused", "culprit")}
    assert faults(report(strong, weak)) == {("accepted", "culprit")}
    right = report(strong, strong)
    assert right.ok and right.refusals
    assert not any(strong(**refusal.sizes) for refusal in right.refusals)


def test_runs_outside_keep_to_the_assumptions_and_the_feeds():
    graph = graph_of(Claim(minimum, min, lambda a, b: a <= b, lambda a, b: a <= b))
    refusals = shapeinfer.validate(graph, assume=["a % 5 == 0"], sizes={"b": 12}).refusals
    assert [refusal.sizes for refusal in refusals] == [{"a": 15, "b": 12}]
    fed = shapeinfer.validate(graph, feeds={"x": np.ones((2, 3), np.float32)})
    assert fed.ok and not fed.refusals


def test_what_an_output_option_demands_is_not_held_against_the_rules():
    report = shapeinfer.validate(graph_of(Claim(minimum, min)), outputs={"y": [4]})
    assert report.ok and report.runs


def test_what_onnxruntime_tolerates_is_a_note():
    proto = model("g (float[1, 1, n] x) => (y) { y = MaxPool<kernel_shape = [5]>(x) }")
    report = shapeinfer.validate(proto, backend="onnxruntime")
    assert report.ok and report.notes == ["onnxruntime tolerates n=4, which breaks n >= 5"]


def test_what_a_built_in_kernel_tolerates_is_a_note():
    proto = model("""g (float[n] x) => (y) <int64[2] pads = {3, 3}> {
        y = Pad<mode = "reflect">(x, pads)
    }""")
    report = shapeinfer.validate(proto)
    assert report.ok and report.notes == ["numpy tolerates n=3, which breaks n >= 4"]


def test_sides_out_of_reach_are_noted(monkeypatch):
    far = Claim(lambda a, b: minimum(b, 10**9), lambda a, b: b)
    assert "no run reaches 1 side" in shapeinfer.validate(graph_of(far)).notes[0]
    monkeypatch.setattr(covering, "MOST_RUNS", 0)
    near = Claim(lambda a, b: minimum(b, 100), lambda a, b: b)
    assert "no run reaches 1 side" in shapeinfer.validate(graph_of(near)).notes[0]


@pytest.mark.parametrize("is_inner", [False, True])
def test_a_rule_that_raises_fails_though_a_stored_type_covers_for_it(is_inner):
    graph = graph_of(Claim(lambda a, b: {}["slip"], lambda a, b: b))
    if is_inner:
        graph = graph_of(Call(graph, False))
    graph.stored["y"] = Declared(np.dtype("float32"), ("b",))
    report = shapeinfer.validate(graph)
    assert report.to_dict()["status"] == "failed"
    assert {kind for kind, _ in faults(report)} == {"rule"}
    assert "KeyError: 'slip'" in report.runs[0].mismatches[0].message
    assert is_inner or report.runs[0].checked == 1


@pytest.mark.parametrize("backend", BACKENDS)
def test_given_values_are_what_the_model_runs_on(backend):
    proto = model("""g (float[n] x, int64[2] shape, bool flag) => (z) {
        y = Reshape(x, shape)
        z = If(flag) <then_branch = t () => (a) { a = Transpose(y) },
                      else_branch = e () => (b) { b = Identity(y) }>
    }""")
    values = {"shape": [-1, 7], "flag": "true"}
    report = shapeinfer.validate(proto, backend=backend, values=values)
    assert report.ok and all(run.sizes["n"] % 7 == 0 for run in report.runs)
    assert all(run.checked == report.tensors for run in report.runs)
    with pytest.raises(OptionError, match="both a value and a feed"):
        shapeinfer.validate(proto, values=values, feeds={"flag": np.array(False)})


@dataclass(frozen=True)
class Wary(Claim):
    def rules(self, s, x, y):
        super().rules(s, x, y)
        s.may_fail("{} must be to the op's taste", x)


def test_a_listed_risk_may_stop_some_runs_and_not_all():
    def report(kind, real_demand):
        return shapeinfer.validate(graph_of(kind(minimum, minimum, real_demand=real_demand)))

    assert faults(report(Claim, lambda a, b: b > 2)) == {("refused", "culprit")}
    assert faults(report(Wary, lambda a, b: False)) == {("refused", "culprit")}
    passed = report(Wary, lambda a, b: b > 2)
    assert passed.ok and all(run.sizes["b"] > 2 for run in passed.runs)
    assert "a listed risk stopped" in passed.notes[0]
