"""Most questions are answered by trial sizes, and shared answers stay with their own scope."""

from itertools import pairwise

import pytest

import shapeinfer
from benchmarks import graphs
from shapeinfer.dims import Kind, SymbolTable, all_of
from shapeinfer.knowledge.knowledge import Knowledge
from shapeinfer.knowledge.smt import Smt
from tests.oracle import check


def knowing(count, kind=Kind.INPUT):
    table = SymbolTable()
    return Knowledge(table, Smt()), [table.symbol(f"n{i}", kind).dim for i in range(count)]


def test_a_chain_of_bounds_leaves_a_question_open_without_z3():
    known, sizes = knowing(16, Kind.DATA)
    for larger, smaller in pairwise(sizes):
        known.limit(smaller, larger // 2 + 3)
    assert not known.proves(sizes[-1] <= 4)
    assert not known.proves(sizes[-1] >= 5)
    assert known.smt.queries == 0


def test_a_fork_keeps_its_bounds_and_relations_to_itself():
    known, (a, b) = knowing(2)
    assert known.bounds(a + b - a // 2)[0] == 0
    child = known.with_tests([a >= 10, b >= a + 1])
    assert child.bounds(a + b - a // 2)[0] >= 5
    assert child.proves(b >= a)
    assert known.bounds(a + b - a // 2)[0] == 0
    assert known.may_fail(b >= a)


def test_a_contradiction_leaves_no_bound_behind():
    known, (a, b) = knowing(2)
    known.learn(a + b <= 20)
    assert not known.learn(all_of(a >= 15, b >= 15))
    assert known.bounds(a)[0] == 0
    assert known.may_fail(a >= 15)


@pytest.mark.parametrize("odd", [None, 3, 19])
def test_a_long_broadcast_chain_admits_the_sizes_that_run(odd):
    sizes = {f"n{i}": 7 if i == odd else 5 if i % 4 == 1 else 1 for i in range(20)}
    report = shapeinfer.infer_shapes(graphs.broadcasts(20)).to_dict()
    values = dict(sizes)
    named = {n: s["definition"] for n, s in report["symbols"].items() if "definition" in s}
    for name in sorted(named, key=lambda name: int(name[1:])):
        values[name] = eval(named[name], values.copy())
    assert named
    assert all(eval(r["condition"], values.copy()) for r in report["requires"]) == (odd is None)
    assert eval(report["tensors"]["t18"]["shape"][0], values) == max(sizes.values())


def test_twelve_merges_of_tokens_have_the_sizes_of_a_run():
    check(graphs.token_merges(12), *({"n": n} for n in (1, 2, 9, 30, 53, 200)))
