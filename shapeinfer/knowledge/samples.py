"""A fixed table of trial sizes. A condition seen both true and false there needs no z3."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shapeinfer.dims import Cond, Symbol, Test, evaluate
from shapeinfer.dims.expr import Compare, Dim, Junction, Term, parts_of
from shapeinfer.dims.periodic import Domain

# From a symbol's least size: edge cases, then small and large ones that share few factors.
_DISTANCES = (0, 1, 2, 3, 5, 7, 11, 12, 15, 22, 31, 63, 96, 130, 255, 700, 1008, 5002)
_SMALL = 4  # the table has every distance below this
_ROWS = 256
_COLUMNS = 61
_EVERY_ROW = (1 << _ROWS) - 1
_DEEPEST = 32  # symbols that bound one another


@functools.cache
def _choices(column: int) -> NDArray[np.intp]:
    """Each row draws from a few distances only, so that equations between symbols often hold."""
    rows = np.arange(_ROWS)

    def scramble(numbers: Any) -> Any:
        mixed = (numbers + 1) * 2654435761 % 2**32
        return (mixed ^ mixed >> 15) * 73244475 % 2**32 >> 12

    slot = scramble(rows * _COLUMNS + column) % (1 + rows % 4 + 8 * (rows % 16 == 15))
    drawn: NDArray[np.intp] = scramble(rows * 16 + slot) % len(_DISTANCES)
    drawn[(slot == 1) & (rows % 8 < 6)] = 0
    drawn[: len(_DISTANCES)] = np.arange(len(_DISTANCES))
    return drawn


class Samples:
    """For one state of the domains and relations. A set of rows is the bits of an integer."""

    def __init__(
        self, domain_of: Callable[[Symbol], Domain], relations: Mapping[Symbol, Sequence[Cond]]
    ) -> None:
        self._domain_of = domain_of
        self._relations = relations
        self._columns: dict[Symbol, Any] = {}
        self._rows: dict[Cond, int] = {}
        self._values: dict[Term, Any] = {}

    def outcomes(self, cond: Cond, premises: Sequence[Cond]) -> dict[bool, int]:
        """For each outcome that is seen where the premises hold, a row that shows it."""
        try:
            holds, valid = self._where(cond), _EVERY_ROW
            for premise in premises:
                valid &= self._where(premise)
        except OverflowError:
            return {}
        marks = ((True, valid & holds), (False, valid & ~holds))
        return {outcome: (rows & -rows).bit_length() - 1 for outcome, rows in marks if rows}

    def confirms(self, row: int, tests: Sequence[Cond]) -> bool:
        """The table's 64 bits may wrap; this computes one row exactly."""
        sizes = {s: int(self._column(s)[row]) for test in tests for s in test.symbols}
        return all(evaluate(test, sizes) for test in tests)

    def holds_at_an_edge(self, test: Test, premises: Sequence[Cond]) -> bool:
        """Try the test's own large constants, which the table does not reach: `rate == 16000`."""
        if not isinstance(test, Cond) or (edge := _largest_constant(test)) < _SMALL:
            return False
        tests = [test, *premises]
        domains = {s: self._domain_of(s) for each in tests for s in each.symbols}
        rows = _rows_near(edge, test.symbols, domains)
        return any(all(evaluate(each, row) for each in tests) for row in rows)

    def _where(self, cond: Cond) -> int:
        rows = self._rows.get(cond)
        if rows is None:
            if isinstance(cond, Junction):
                join = operator.and_ if cond.is_and else operator.or_
                rows = functools.reduce(join, map(self._where, cond.parts))
            else:
                rows = self._compared(cond)
            self._rows[cond] = rows
        return rows

    def _compared(self, cond: Cond) -> int:
        """Other states of one inference share most columns, and so what follows from them."""
        key = (Samples, cond, *[id(self._column(symbol)) for symbol in cond.symbols])
        rows: int | None = cond.table.cache.get(key)
        if rows is None:
            marks = np.packbits(self._evaluated(cond), bitorder="little")
            rows = cond.table.cache[key] = int.from_bytes(marks.tobytes(), "little")
        return rows

    def _evaluated(self, formula: Any) -> Any:
        with np.errstate(over="ignore"):
            return evaluate(formula, self._columns, self._values)

    def _column(self, symbol: Symbol, depth: int = 0) -> Any:
        column = self._columns.get(symbol)
        if column is None:
            relations = self._relations.get(symbol, ()) if depth < _DEEPEST else ()
            bounds = [r for r in relations[:_DEEPEST] if r.symbols[-1] is symbol and _bounds(r)]
            earlier = [id(self._column(s, depth + 1)) for r in bounds for s in r.symbols[:-1]]
            domain = self._domain_of(symbol)
            sizes = (domain.low, domain.high) if domain.table is None else domain
            key = (Samples, symbol, sizes, *bounds, *earlier)
            column = symbol.table.cache.get(key)
            if column is None:
                column = symbol.table.cache[key] = self._drawn(symbol, domain, bounds)
            self._columns[symbol] = column
        return column

    def _drawn(self, symbol: Symbol, domain: Domain, bounds: list[Any]) -> Any:
        """Few rows would meet a chain of bounds by chance, so sizes are moved within them."""
        column = np.array(_members(domain), np.int64)[_choices(symbol.serial % _COLUMNS)]
        for bound in bounds:
            sign = bound.dim.terms[symbol,]
            end = self._evaluated(symbol.dim - sign * bound.dim)
            moved = (np.maximum if sign > 0 else np.minimum)(column, end)
            moved = end if bound.relation == "==" else moved
            column = np.where(domain.has(moved), moved, column)
        return column


def _bounds(cond: Cond) -> bool:
    """Whether it sets its last symbol against a formula of the others."""
    if not isinstance(cond, Compare) or cond.relation == "!=":
        return False
    last, terms = cond.symbols[-1], cond.dim.terms
    is_lone = terms.get((last,)) in (1, -1)
    return is_lone and sum(atom.symbols[-1] is last for m in terms for atom in m) == 1


def _largest_constant(term: Term | int) -> int:
    if not isinstance(term, Term):
        return abs(term)
    if isinstance(term, Symbol):
        return 0
    found: int | None = term.table.cache.get((_largest_constant, term))
    if found is None:
        own = abs(term.const) if isinstance(term, Dim) else 0
        found = max(own, *map(_largest_constant, parts_of(term)))
        term.table.cache[_largest_constant, term] = found
    return found


def _rows_near(
    edge: int, tested: Sequence[Symbol], domains: dict[Symbol, Domain]
) -> Iterator[dict[Symbol, int]]:
    def at(size: int) -> dict[Symbol, int]:
        return {symbol: _nearest(domain, size) for symbol, domain in domains.items()}

    yield (large := at(edge))
    small = at(0)
    yield from (small | {symbol: large[symbol]} for symbol in tested[:_SMALL])
    yield at(edge - 1)
    yield at(2 * edge) | {symbol: _nearest(domains[symbol], edge + 1) for symbol in tested}


def _members(domain: Domain) -> list[int]:
    if domain.low < -_DISTANCES[-1] and domain.table is None:
        return [int(min(distance * (-1) ** distance, domain.high)) for distance in _DISTANCES]
    low = int(domain.low)
    if domain.table is None:
        return [int(min(low + distance, domain.high)) for distance in _DISTANCES]
    return [_nearest(domain, low + distance) for distance in _DISTANCES]


def _nearest(domain: Domain, size: int) -> int:
    if domain.table is None:
        return int(min(max(size, domain.low), domain.high))
    found = domain.above(size)
    return int(domain.high) if found is None else found
