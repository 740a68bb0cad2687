"""A fixed table of trial sizes. A condition seen both true and false there needs no z3."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shapeinfer.dims import Cond, Symbol, Test, evaluate, symbols_of
from shapeinfer.dims.expr import Compare, Junction, Term
from shapeinfer.dims.periodic import Domain

# From a symbol's least size: edge cases, then small and large ones that share few factors.
_DISTANCES = (0, 1, 2, 3, 5, 7, 11, 12, 15, 22, 31, 63, 96, 130, 255, 700, 1008, 5002)
_SMALL = 4  # the table has every distance below this
_ROWS = 256
_COLUMNS = 61


@functools.cache
def _choices() -> NDArray[np.intp]:
    """Each row draws from a few distances only, so that equations between symbols often hold."""
    rows, columns = np.arange(_ROWS)[:, None], np.arange(_COLUMNS)

    def scramble(numbers: Any) -> Any:
        mixed = (numbers + 1) * 2654435761 % 2**32
        return (mixed ^ mixed >> 15) * 73244475 % 2**32 >> 12

    slot = scramble(rows * _COLUMNS + columns) % (1 + rows % 4 + 8 * (rows % 16 == 15))
    drawn = scramble(rows * 16 + slot) % len(_DISTANCES)
    drawn[(slot == 1) & (rows % 8 < 6)] = 0
    drawn[: len(_DISTANCES)] = np.arange(len(_DISTANCES))[:, None]
    return np.ascontiguousarray(drawn.T)


class Samples:
    """Valid for as long as the symbols' domains stay as they are."""

    def __init__(self, domain_of: Callable[[Symbol], Domain]) -> None:
        self._domain_of = domain_of
        self._columns: dict[Symbol, Any] = {}
        self._values: dict[Term, Any] = {}

    def outcomes(self, cond: Cond, premises: Sequence[Cond]) -> dict[bool, int]:
        """For each outcome that is seen where the premises hold, a row that shows it."""
        try:
            holds, valid = self._column(cond), np.ones(_ROWS, bool)
            for premise in premises:
                valid = valid & self._column(premise)
        except OverflowError:
            return {}
        marks = ((True, valid & holds), (False, valid & ~holds))
        return {outcome: int(rows.argmax()) for outcome, rows in marks if rows.any()}

    def confirms(self, row: int, tests: Sequence[Cond]) -> bool:
        """The table's 64 bits may wrap; this computes one row exactly."""
        sizes = {s: int(self._columns[s][row]) for test in tests for s in test.symbols}
        return all(evaluate(test, sizes) for test in tests)

    def holds_at_an_edge(self, test: Test, premises: Sequence[Cond]) -> bool:
        """Try the test's own large constants, which the table does not reach: `rate == 16000`."""
        parts = test.parts if isinstance(test, Junction) else [test]
        edges = {abs(part.dim.const) for part in parts if isinstance(part, Compare)}
        if (edge := max(edges, default=0)) < _SMALL:
            return False
        tests = [test, *premises]
        domains = {s: self._domain_of(s) for each in tests for s in symbols_of(each)}
        small = {s: _nearest(domain, 0) for s, domain in domains.items()}
        large = {s: _nearest(domain, edge) for s, domain in domains.items()}
        rows = [large, *(small | {s: large[s]} for s in symbols_of(test))]
        return any(all(evaluate(each, row) for each in tests) for row in rows)

    def _column(self, cond: Cond) -> Any:
        if cond not in self._values:
            for symbol in cond.symbols:
                if symbol not in self._columns:
                    members = np.array(_members(self._domain_of(symbol)), np.int64)
                    self._columns[symbol] = members[_choices()[symbol.serial % _COLUMNS]]
            evaluate(cond, self._columns, self._values)
        return self._values[cond]


def _members(domain: Domain) -> list[int]:
    if domain.low == -math.inf:
        return [int(min(distance * (-1) ** distance, domain.high)) for distance in _DISTANCES]
    low = int(domain.low)
    if domain.table is None:
        return [int(min(low + distance, domain.high)) for distance in _DISTANCES]
    return [_nearest(domain, low + distance) for distance in _DISTANCES]


def _nearest(domain: Domain, size: int) -> int:
    found = domain.above(size)
    return int(domain.high) if found is None else found
