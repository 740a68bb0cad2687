"""Decide a condition from what is known, by the cheapest means that works."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from shapeinfer import limits
from shapeinfer.dims import Cond, Symbol, Test, is_on_inputs, negate
from shapeinfer.dims.expr import Compare

if TYPE_CHECKING:
    from shapeinfer.knowledge.knowledge import Knowledge

_MOST_RELATIONS = 24
_SIGNS = {">=": (1,), "==": (1, -1), "!=": ()}  # with which a relation's formula is not negative


def decide(known: Knowledge, cond: Cond) -> bool | None:
    """True or False where it is proven. The parts of `cond` are already simplified."""
    if isinstance(cond, Compare) and (verdict := _by_interval(known, cond)) is not None:
        return verdict
    relations = known.relations_on(cond.symbols, _MOST_RELATIONS)
    if not relations and _is_plain(known, cond):
        return None
    verdict = _by_relations(known, cond, relations)
    if verdict is not None and is_on_inputs(cond) and not all(map(is_on_inputs, relations)):
        known.proven_with_data[cond if verdict else negate(cond)] = None
    return verdict


def _by_relations(known: Knowledge, cond: Cond, relations: list[Cond]) -> bool | None:
    seen = known.samples.outcomes(cond, relations) if cond.weight <= limits.ELEMENT_SIZE else {}
    if len(seen) == 2:
        return None
    if len(cond.symbols) == 1:
        domain = known.domain(cond.symbols[0])
        if (part := domain.where(cond)) is not None:
            if part.is_empty or part.same_as(domain):
                return not part.is_empty
            if not relations:
                return None
    truths = list(seen) or [True, False]
    for truth in truths:
        if _by_one_relation(known, cond if truth else negate(cond), relations):
            return truth
    if known.smt.exhausted or cond.weight > limits.ELEMENT_SIZE:
        return None
    if len(premises_left := _affordable(known, relations)) < len(relations):
        relations, seen = premises_left, known.samples.outcomes(cond, premises_left)
    for truth in truths:
        opposite = negate(cond) if truth else cond
        if (not truth) in seen or known.samples.holds_at_an_edge(opposite, relations):
            continue
        if known.smt.refutes([*premises(known, cond, relations), opposite], known.ranges):
            return truth
    return None


def _affordable(known: Knowledge, relations: list[Cond]) -> list[Cond]:
    """Long relations make each query slow, and seldom help to shorten a formula."""
    if not known.is_tidying or known.smt.in_vain < limits.Z3_IN_VAIN:
        return relations
    return [relation for relation in relations if relation.weight <= limits.LONG_PREMISE]


def follows(known: Knowledge, cond: Cond, others: Sequence[Cond]) -> bool:
    """Whether it is proven from what is known together with `others`, which are not learnt."""
    if cond in others:
        return True
    if all(test.symbols == cond.symbols[:1] for test in (cond, *others)):
        return known.with_tests(others).proves(cond)
    symbols = [symbol for test in (cond, *others) for symbol in test.symbols]
    relations = [*others, *known.relations_on(symbols, _MOST_RELATIONS)]
    if False in known.samples.outcomes(cond, relations):
        return False
    return known.smt.refutes([*premises(known, cond, relations), negate(cond)], known.ranges)


def has_example(known: Knowledge, cond: Test) -> bool:
    if not isinstance(cond, Cond):
        return cond
    relations = known.relations_on(cond.symbols, _MOST_RELATIONS)
    row = known.samples.outcomes(cond, relations).get(True)
    if row is not None and known.samples.confirms(row, [cond, *relations]):
        return True
    tests = [*premises(known, cond, relations), cond]
    return known.smt.example(tests, (), known.ranges) is not None


def premises(known: Knowledge, cond: Cond, relations: list[Cond]) -> list[Test]:
    """The relations, and the patterns of the symbols' domains, which intervals do not show."""
    symbols = dict.fromkeys(s for test in (cond, *relations) for s in test.symbols)
    patterned = [s for s in symbols if known.domain(s).table is not None]
    return [*relations, *(test for s in patterned for test in known.domain(s).conditions(s.dim))]


def _by_interval(known: Knowledge, cond: Compare) -> bool | None:
    low, high = known.ranges.of(cond.dim)
    if cond.relation == ">=":
        return True if low >= 0 else False if high < 0 else None
    if low > 0 or high < 0 or low == high:
        return (low == 0) == (cond.relation == "==")
    return None


def _by_one_relation(known: Knowledge, claim: Test, relations: list[Cond]) -> bool:
    if any(relation is claim for relation in relations):
        return True
    if not isinstance(claim, Compare) or claim.relation != ">=":
        return False
    symbols = set(claim.symbols)
    return any(
        known.ranges.of(claim.dim - sign * relation.dim)[0] >= 0
        for relation in relations
        if isinstance(relation, Compare) and not symbols.isdisjoint(relation.symbols)
        for sign in _SIGNS[relation.relation]
    )


def _is_plain(known: Knowledge, cond: Cond) -> bool:
    """Whether intervals were exact: a sum of independent symbols that can take any size."""
    return isinstance(cond, Compare) and all(
        len(m) == 1 and isinstance(m[0], Symbol) and known.domain(m[0]).table is None
        for m in cond.dim.terms
    )
