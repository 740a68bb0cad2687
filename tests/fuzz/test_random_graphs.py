"""The quick mode. `python -m tests.fuzz` is the long one."""

import pytest

from shapeinfer.ops import slicing
from tests.fuzz.cases import generate
from tests.fuzz.judge import judge, reduce

GRAPHS = 60


@pytest.fixture(scope="module")
def cases():
    return [generate(seed) for seed in range(GRAPHS)]


def test_facts_and_kernels_agree_with_onnxruntime(cases):
    verdicts = [judge(case) for case in cases]
    assert not {seed: v.fault for seed, v in enumerate(verdicts) if v.fault}
    # Unknown facts and runs that fail would agree with anything.
    assert sum(v.runs for v in verdicts) >= 4 * GRAPHS
    assert sum(v.resolved for v in verdicts) >= 0.85 * sum(v.tensors for v in verdicts)


def test_a_seed_gives_one_graph(cases):
    assert generate(7) == cases[7]


def test_a_wrong_rule_is_found_and_reduced(cases, monkeypatch):
    right = slicing.slice_length
    monkeypatch.setattr(slicing, "slice_length", lambda *given: right(*given) + 1)
    case, fault = next((case, v.fault) for case in cases if (v := judge(case)).fault)
    small = reduce(case, fault)
    assert judge(small).fault.kind == fault.kind
    assert len(small.model.graph.node) < len(case.model.graph.node)
