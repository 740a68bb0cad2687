"""The quick mode of `tests.fuzz.freeing`."""

from collections import Counter

import pytest

from shapeinfer.rewrite.dynamic.plan import Plan
from tests.fuzz.cases import generate
from tests.fuzz.freeing import compare

GRAPHS = 100


@pytest.fixture(scope="module")
def cases():
    return [generate(seed) for seed in range(GRAPHS)]


def test_a_freed_batch_matches_the_original_or_is_refused(cases):
    tally = Counter()
    assert not [fault for case in cases for fault in compare(case, tally)]
    assert tally["matches"] >= max(10, 3 * tally["refused"])


def test_a_model_that_stays_fixed_is_found(cases, monkeypatch):
    monkeypatch.setattr(Plan, "patched", lambda plan, _: plan.request.fixed.graph)
    monkeypatch.setattr(Plan, "verify", lambda *_: None)
    monkeypatch.setattr("shapeinfer.api.freeing._check", lambda *_: ([], []))
    assert any(fault for case in cases for fault in compare(case, Counter()))
