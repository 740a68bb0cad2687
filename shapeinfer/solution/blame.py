"""Which of the nodes' demands a condition comes from."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from shapeinfer.dims import Cond, Kind, Symbol, Test, all_of, evaluate, is_on_inputs, symbols_of
from shapeinfer.dims.expr import Compare
from shapeinfer.dims.logic import conjuncts
from shapeinfer.knowledge.knowledge import Knowledge
from shapeinfer.knowledge.prover import follows
from shapeinfer.knowledge.smt import Smt
from shapeinfer.solution.derived import Values, inputs_behind, is_decided
from shapeinfer.solver.records import Deduction

MOST_COMPARED = 32  # conditions weighed against one other
_SWEEP = 4096  # sizes on each side of one that works
_MOST_EDGES = 4  # for each symbol


def is_bound(test: Test) -> bool:
    return isinstance(test, Compare) and test.relation == ">=" and "%" not in str(test)


class DeductionIndex:
    """Finds the nodes behind a condition."""

    def __init__(self, deductions: Iterable[Deduction]) -> None:
        self._order: dict[int, int] = {}
        self._by_symbol: dict[Symbol, list[Deduction]] = defaultdict(list)
        for deduction in deductions:
            self._order[id(deduction)] = len(self._order)
            own = symbols_of(deduction.test)
            for symbol in dict.fromkeys((*own, *inputs_behind(own))):
                self._by_symbol[symbol].append(deduction)

    def on(self, symbols: Iterable[Symbol]) -> list[Deduction]:
        """Also those on a symbol that one of these defines or bounds."""
        return self.in_order(d for symbol in symbols for d in self._by_symbol.get(symbol, ()))

    def parts_of(self, test: Cond, given: Knowledge) -> list[Deduction]:
        """The deductions that the test sums up, other than mere bounds."""
        near = [
            d
            for d in self.on(test.symbols)[-MOST_COMPARED:]
            if symbols_of(d.test) == test.symbols and not is_bound(d.test)
        ]
        known = given.with_tests([test])
        return [deduction for deduction in near if known.proves(deduction.test)]

    def in_order(self, deductions: Iterable[Deduction]) -> list[Deduction]:
        found = {id(deduction): deduction for deduction in deductions}
        return [found[key] for key in sorted(found, key=self._order.__getitem__)]

    def stating(self, test: Test) -> list[Deduction]:
        return [d for d in self.on(symbols_of(test)) if test in conjuncts(d.test)][:1]

    def imposing(self, test: Test, given: Knowledge) -> list[Deduction]:
        """A minimal set of deductions from which the test follows, if one can be shown to."""
        direct = self.on(symbols_of(test))[-MOST_COMPARED:]
        if (stating := self.stating(test)) or len(direct) == 1 or not isinstance(test, Cond):
            return stating or direct

        def suffice(deductions: list[Deduction]) -> bool:
            tests = [each for d in deductions for each in (d.test, *_born_with(d.test))]
            return follows(given, test, [each for each in tests if isinstance(each, Cond)])

        # Conditions on one symbol are weighed without z3, so those get the first try.
        kept = [d for d in self.on(test.symbols) if symbols_of(d.test) == test.symbols]
        if not suffice(kept := kept[-MOST_COMPARED:]):
            kept = self.on(s for d in direct for s in symbols_of(d.test))[-MOST_COMPARED:]
            if not suffice(kept):
                return direct
        if sufficient := next((d for d in reversed(kept) if suffice([d])), None):
            return [sufficient]
        for deduction in list(kept):
            if suffice(fewer := [other for other in kept if other is not deduction]):
                kept = fewer
        return kept

    def failing(self, test: Cond, others: Sequence[Cond], given: Knowledge) -> list[Deduction]:
        """Those that are false at sizes which just miss the test. It suits long formulas."""
        near = [d for d in self.on(test.symbols) if is_decided(d.test)]
        symbols = inputs_behind(s for d in near for s in symbols_of(d.test))
        edges = [Values(sizes) for sizes in _edges(test, others, symbols, given)]
        return [d for d in near if any(not evaluate(d.test, sizes) for sizes in edges)]


def _born_with(test: Test) -> list[Test]:
    bounded = (s for s in symbols_of(test) if s.kind is Kind.DATA and s.origin.at_most is not None)
    return [symbol.dim <= symbol.origin.at_most for symbol in bounded]


def _edges(
    test: Cond, others: Sequence[Cond], symbols: list[Symbol], given: Knowledge
) -> Iterator[dict[Symbol, int]]:
    """Sizes that break the test, and differ by 1 in one symbol from sizes that meet it."""
    plain = [t for t in (test, *others) if is_on_inputs(t)]
    symbols = list(dict.fromkeys([*symbols, *(s for t in plain for s in t.symbols)]))
    works = Smt().example(plain, symbols, given.ranges) if test in plain else None
    for symbol in test.symbols if works else ():
        assert works is not None
        if (size := works[symbol]) > 1 << 32:
            continue
        sizes = np.arange(max(size - _SWEEP, symbol.low), size + _SWEEP, dtype=np.int64)
        line = {**works, symbol: sizes}
        holds = np.broadcast_to(evaluate(test, line), sizes.shape)
        at_edge = ~holds & (np.append(holds[1:], False) | np.append(False, holds[:-1]))
        alone = at_edge & evaluate(all_of(*plain[1:]), line)
        for found in sizes[alone if alone.any() else at_edge][:_MOST_EDGES]:
            yield {**works, symbol: int(found)}
