"""Questions about the sizes, answered from what the solver knows."""

from __future__ import annotations

import math
import sys
from collections.abc import Iterable, Sequence
from typing import Any

from shapeinfer.dims import Cond, Kind, Size, Symbol, Test, all_of, symbols_of
from shapeinfer.dims.intervals import Ranges
from shapeinfer.knowledge import prover
from shapeinfer.knowledge.knowledge import Knowledge
from shapeinfer.knowledge.smt import Smt


class Sizes:
    """What holds of the symbols. It has a budget for z3 of its own, and asking changes no fact."""

    def __init__(self, knowledge: Knowledge, smt: Smt | None = None) -> None:
        self._known = knowledge.fork()
        self._known.smt = smt or Smt()

    def given(self, *tests: Test) -> Sizes | None:
        """What holds where these do too. None where they are proven to hold nowhere."""
        narrower = Sizes(self._known, self._known.smt)
        return narrower if narrower._known.learn(all_of(*tests)) else None

    def simplify(self, formula: Any) -> Any:
        return self._known.present(formula)

    def proves(self, test: Test) -> bool:
        """False means "not proven"."""
        return self._known.proves(test)

    def bounds(self, size: Size) -> tuple[float, float]:
        return self._known.bounds(size)

    def at_most(self, symbol: Symbol) -> Size | None:
        """The bound that a data symbol was born with."""
        most: Size | None = symbol.origin and symbol.origin.at_most
        return most

    def symbol(self, name: str, low: float = 0, high: float = math.inf) -> Symbol:
        """A new symbol, which may stand in formulas beside the model's own."""
        return self._known.table.symbol(name, Kind.INPUT, low, high)

    @property
    def solved(self) -> dict[Symbol, Size]:
        """The symbols that are a number, or a formula of others."""
        return {symbol: self.simplify(symbol.dim) for symbol in self._known.values}

    @property
    def conditions(self) -> list[Cond]:
        """All that is known of the other symbols, beyond their own bounds."""
        known = self._known
        domains = [(s, domain) for s, domain in known.domains.items() if s not in known.values]
        tests = [test for s, domain in domains for test in domain.conditions(s.dim)]
        tests += [relation for relations in known.relations.values() for relation in relations]
        return list(dict.fromkeys(test for test in tests if isinstance(test, Cond)))

    def example(self, *tests: Test) -> dict[Symbol, int] | None:
        """Sizes that meet all that is known and these tests, if z3 finds any."""
        known, test = self._known, all_of(*tests)
        if not isinstance(test, Cond):
            return {} if test else None
        solved = [s.dim == known.simplify(s.dim) for s in test.symbols if s in known.values]
        symbols = [s for each in (test, *solved) for s in symbols_of(each)]
        relations = known.relations_on(symbols, sys.maxsize)
        linked = [each for each in solved if isinstance(each, Cond)]
        premises = prover.premises(known, test, [*relations, *linked])
        return known.smt.example([*premises, test], test.symbols, known.ranges)


class Examples:
    """z3 alone, for conditions that owe nothing to a model. Its budget renews itself."""

    def __init__(self) -> None:
        self._smt = Smt()

    def meeting(self, tests: Iterable[Test], symbols: Sequence[Symbol]) -> dict[Symbol, int] | None:
        if self._smt.exhausted:
            self._smt = Smt()
        return self._smt.example(tests, symbols, Ranges())
