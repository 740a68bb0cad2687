"""What the ops demand of the input sizes, as a short list."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence

from shapeinfer.dims import Cond, Dim, Kind, Symbol, Test, any_of, implies, same, symbols_of
from shapeinfer.dims.expr import Compare, Junction
from shapeinfer.dims.logic import conjuncts
from shapeinfer.knowledge.knowledge import Knowledge
from shapeinfer.knowledge.prover import follows
from shapeinfer.knowledge.quotients import divides_by_a_size
from shapeinfer.solution.entries import Requirement
from shapeinfer.solution.wording import label_hint, reason_of, sizes_in
from shapeinfer.solver.inference import Inference
from shapeinfer.solver.records import Deduction

_MOST_CASES = 8
_MOST_COMPARED = 32  # conditions weighed against one other


def requirements(inference: Inference) -> list[Requirement]:
    deductions = DeductionIndex(inference.solver.deductions)
    found = []
    for test in required_tests(inference):
        causes = deductions.imposing(test, inference.assumed)
        if len(test.symbols) == 1 and not _is_bound(test):
            # Each level of a U-Net adds its factor to the period.
            causes = deductions.in_order([*causes, *deductions.parts_of(test, inference.assumed)])
        nodes = list(dict.fromkeys(cause.step.label for cause in causes if cause.step))
        reason = reason_of(causes[-1]) if causes else ""
        hint = "" if _is_bound(test) else _hint(inference, causes)
        found.append(Requirement(_spelling(test, causes), nodes, test, reason=reason, hint=hint))
    return found


def _spelling(test: Cond, causes: list[Deduction]) -> str:
    """`(h - 1) * (w - 1) == 36`, as its node has it, reads better than multiplied out."""
    spellings = [str(test)]
    for sizes in (sizes_in(cause.involved) for cause in causes):
        if len(sizes) == 2 and (sizes[0] == sizes[1]) is test:
            dim, number = sorted(sizes, key=lambda size: isinstance(size, int))
            if isinstance(dim, Dim) and isinstance(number, int) and " if " not in str(dim):
                factor = math.gcd(number, dim.const, *dim.terms.values())
                spellings.append(f"{dim // factor} == {number // factor}")
    return min(spellings, key=len)


def _is_bound(test: Test) -> bool:
    return isinstance(test, Compare) and test.relation == ">=" and "%" not in str(test)


def required_tests(inference: Inference) -> list[Cond]:
    knowledge = _with_room_for_data(inference.solver.knowledge)
    tests = knowledge.gained_over(inference.assumed)
    on_inputs = [t for t in tests if all(s.kind is Kind.INPUT for s in t.symbols)]
    for index, test in enumerate(on_inputs):
        if isinstance(test, Junction) and not test.is_and and len(test.parts) <= _MOST_CASES:
            simple = [t for t in on_inputs[:_MOST_COMPARED] if _is_beside(t, test)]
            on_inputs[index] = _without_idle_cases(test, simple, inference.assumed)
    return without_implied(on_inputs, inference.assumed)


def _is_beside(other: Cond, test: Cond) -> bool:
    """Whether it compares two of the test's symbols, and may become needless in its turn."""
    is_plain = isinstance(other, Compare) and len(other.symbols) == 2
    return is_plain and set(other.symbols) <= set(test.symbols)


def _without_idle_cases(test: Junction, beside: list[Cond], given: Knowledge) -> Cond:
    """Drop each alternative that allows no size which the others do not allow."""
    kept = list(test.parts)
    for part in test.parts:
        others = [other for other in kept if other is not part]
        is_idle = implies(part, any_of(*others))
        if others and (
            given.proves(is_idle)
            or (beside and isinstance(is_idle, Cond) and follows(given, is_idle, beside))
        ):
            kept = others
    shorter = any_of(*kept)
    return shorter if isinstance(shorter, Cond) else test


def _with_room_for_data(knowledge: Knowledge) -> Knowledge:
    """Where the ops need k of something that data decides, its upper bound must reach k."""
    needs = [
        symbol.origin.at_most >= int(domain.low)
        for symbol, domain in knowledge.domains.items()
        if symbol.kind is Kind.DATA and symbol.origin.at_most is not None and domain.low > 0
    ]
    return knowledge.with_tests(needs) if needs else knowledge


def without_implied(tests: Sequence[Cond], given: Knowledge) -> list[Cond]:
    """Drop each condition that follows from the others, the longest first."""
    kept = dict.fromkeys(test for test in tests if not given.proves(test))
    by_symbol: dict[Symbol, list[Cond]] = defaultdict(list)
    for test in kept:
        for symbol in test.symbols:
            by_symbol[symbol].append(test)
    for test in sorted(kept, key=lambda test: -test.weight):
        near = dict.fromkeys(t for s in test.symbols for t in by_symbol[s][-_MOST_COMPARED:])
        others = [other for other in near if other is not test and other in kept]
        if not divides_by_a_size(test):  # it may be what keeps another's divisor from 0
            others = [other for other in others if not divides_by_a_size(other)]
        if others and _follows(given, test, others[-_MOST_COMPARED:]):
            del kept[test]
    return list(kept)


def _follows(given: Knowledge, test: Cond, others: list[Cond]) -> bool:
    """z3 sees no products, so those and quotients are first simplified by plainer conditions."""
    plain = [other for other in others if not _is_nonlinear(other)]
    simplifies = _is_nonlinear(test) and given.with_tests(plain).proves(test)
    return simplifies or follows(given, test, others)


def _is_nonlinear(test: Cond) -> bool:
    if isinstance(test, Junction):
        return any(map(_is_nonlinear, test.parts))
    assert isinstance(test, Compare)
    return divides_by_a_size(test) or any(len(monomial) > 1 for monomial in test.dim.terms)


class DeductionIndex:
    """Finds the nodes behind a condition."""

    def __init__(self, deductions: Iterable[Deduction]) -> None:
        self._order: dict[int, int] = {}
        self._by_symbol: dict[Symbol, list[Deduction]] = defaultdict(list)
        for deduction in deductions:
            self._order[id(deduction)] = len(self._order)
            for symbol in symbols_of(deduction.test):
                self._by_symbol[symbol].append(deduction)

    def on(self, symbols: Iterable[Symbol]) -> list[Deduction]:
        return self.in_order(d for symbol in symbols for d in self._by_symbol.get(symbol, ()))

    def parts_of(self, test: Cond, given: Knowledge) -> list[Deduction]:
        """The deductions that the test sums up, other than mere bounds."""
        near = [
            d
            for d in self.on(test.symbols)[-_MOST_COMPARED:]
            if symbols_of(d.test) == test.symbols and not _is_bound(d.test)
        ]
        known = given.with_tests([test])
        return [deduction for deduction in near if known.proves(deduction.test)]

    def in_order(self, deductions: Iterable[Deduction]) -> list[Deduction]:
        found = {id(deduction): deduction for deduction in deductions}
        return [found[key] for key in sorted(found, key=self._order.__getitem__)]

    def imposing(self, test: Test, given: Knowledge) -> list[Deduction]:
        """A minimal set of deductions from which the test follows, if one can be shown to."""
        direct = self.on(symbols_of(test))[-_MOST_COMPARED:]
        stating = [deduction for deduction in direct if test in conjuncts(deduction.test)]
        if stating or len(direct) == 1 or not isinstance(test, Cond):
            return stating[:1] or direct

        def suffice(deductions: list[Deduction]) -> bool:
            return follows(given, test, [d.test for d in deductions if isinstance(d.test, Cond)])

        # Conditions on one symbol are weighed without z3, so those get the first try.
        kept = [d for d in self.on(test.symbols) if symbols_of(d.test) == test.symbols]
        if not suffice(kept := kept[-_MOST_COMPARED:]):
            kept = self.on(s for d in direct for s in symbols_of(d.test))[-_MOST_COMPARED:]
            if not suffice(kept):
                return direct
        if sufficient := next((d for d in reversed(kept) if suffice([d])), None):
            return [sufficient]
        for deduction in list(kept):
            if suffice(fewer := [other for other in kept if other is not deduction]):
                kept = fewer
        return kept


def _hint(inference: Inference, causes: list[Deduction]) -> str:
    """A label that lies shows as a size which must equal it. A mere bound holds of any name."""
    sizes = [size for cause in causes for size in sizes_in(cause.involved)]
    for formula in inference.label_formulas:
        if any(same(size, formula.size) for size in sizes):
            return label_hint(inference, formula)
    return ""
