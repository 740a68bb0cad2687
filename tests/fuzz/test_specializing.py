"""The quick mode of `tests.fuzz.specializing`."""

from collections import Counter

import pytest

from shapeinfer.formats.onnx import specialize
from shapeinfer.rewrite.specializing import simplifying
from tests.fuzz.cases import Case, generate
from tests.fuzz.specializing import compare
from tests.oracle import model

GRAPHS = 30


@pytest.fixture(scope="module")
def cases():
    return [generate(seed) for seed in range(GRAPHS)]


def test_specialized_graphs_compute_what_their_originals_do(cases):
    tally = Counter()
    assert not [fault for case in cases for fault in compare(case, tally)]
    assert tally["runs"] >= 5 * GRAPHS and tally["after"] < tally["before"]


def _first_input_if_moved(walk, node):
    return walk.patch.current(node.inputs[0]) if simplifying.only_moves(node.op) else None


def test_a_wrong_rewrite_is_found(cases, monkeypatch):
    monkeypatch.setattr(simplifying._Walk, "_idle", _first_input_if_moved)
    assert any(fault for case in cases for fault in compare(case, Counter()))


def test_a_requirement_that_is_lost_in_silence_is_found(monkeypatch):
    text = """g (float[a] x) => (float[?] y) <int64[2] to = {2, -1}, int64[1] flat = {-1}> {
        halves = Reshape(x, to)  y = Reshape(halves, flat)  z = Neg(y) }"""
    case = Case(model(text), [{"a": 4}], failed=({"a": 3},))
    assert not list(compare(case, Counter()))
    monkeypatch.setattr(specialize, "unenforced", lambda *_: [])
    assert list(compare(case, Counter()))
