"""The quick mode of `tests.fuzz.specializing`."""

from collections import Counter

import pytest

from shapeinfer.rewrite.specializing import simplifying
from tests.fuzz.cases import generate
from tests.fuzz.specializing import compare

GRAPHS = 30


@pytest.fixture(scope="module")
def cases():
    return [generate(seed) for seed in range(GRAPHS)]


def test_specialized_graphs_compute_what_their_originals_do(cases):
    tally = Counter()
    assert not [fault for case in cases for fault in compare(case, tally)]
    assert tally["runs"] >= 5 * GRAPHS and tally["after"] < tally["before"]


def test_a_wrong_rewrite_is_found(cases, monkeypatch):
    monkeypatch.setattr(simplifying, "targets", lambda *_: [[-1]])
    assert any(fault for case in cases for fault in compare(case, Counter()))
