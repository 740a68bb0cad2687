"""Symbols that stand for any position on an axis, or for an element that is known by its bounds."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from itertools import product as combinations
from typing import Any, NamedTuple

from shapeinfer.dims import (
    Cond,
    Dim,
    Kind,
    Size,
    Symbol,
    Test,
    all_of,
    bare_symbol,
    implies,
    same,
    substitute,
    symbols_of,
)
from shapeinfer.dims.expr import Atom, Compare, Quotient, divisors_of
from shapeinfer.dims.factoring import divide_exactly
from shapeinfer.dims.logic import conjuncts
from shapeinfer.dims.rewrite import map_atoms, map_parts
from shapeinfer.knowledge import prover
from shapeinfer.knowledge.knowledge import Knowledge
from shapeinfer.solver.extremes import Extremes

_MOST_CORNERS = 32
_MOST_PROVEN = 400  # operators and operands in a claim that goes to z3


class Bound(NamedTuple):
    low: Size | None
    high: Size | None
    is_position: bool  # every value between the two occurs; else they can only clear a risk
    guard: Test  # where the two hold


class Quantified:
    """The bound symbols of one question about a tensor's elements."""

    def __init__(self, known: Knowledge) -> None:
        self.known = known
        self.bounds: dict[Symbol, Bound] = {}
        self.guard: Test = True
        self._marks: dict[Symbol, list[Size]] = {}
        self._splits: dict[tuple[Any, ...], list[Size]] = {}
        self._refined: dict[Symbol, Size] = {}

    def position(self, size: Size) -> Size:
        return 0 if same(size, 1) else self._new(0, size - 1, True)

    def within(self, low: Size | None, high: Size | None) -> Size:
        """Some number between the two, of which nothing else is known."""
        if low is not None and same(low, high):
            return low
        return self._new(low, high, False)

    def _new(self, low: Size | None, high: Size | None, is_position: bool) -> Size:
        ranges = self.known.ranges
        least = -math.inf if low is None else ranges.of(low)[0]
        most = math.inf if high is None else max(ranges.of(high)[1], least)
        kind = Kind.ITERATION if is_position else Kind.VALUE
        symbol = self.known.table.symbol("", kind, least, most)
        self.bounds[symbol] = Bound(low, high, is_position, self.guard)
        return symbol.dim

    def tie(self, symbol: Symbol, low: Size | None, high: Size | None) -> None:
        """Bound one of the solver's own symbols."""
        self.bounds[symbol] = Bound(low, high, False, self.guard)

    @contextmanager
    def where(self, test: Test) -> Iterator[None]:
        outer, self.guard = self.guard, all_of(self.guard, test)
        try:
            yield
        finally:
            self.guard = outer

    def mark(self, index: Size, edge: Size) -> None:
        """The formula changes where `index` reaches `edge`, so an extreme may lie there."""
        for symbol in self.positions_in(index):
            offset = index - symbol.dim
            if not self.own(offset):
                self._marks.setdefault(symbol, []).extend([edge - offset - 1, edge - offset])

    def inside(self, index: Size, start: Size, end: Size) -> Test:
        """`start <= index < end`, without the side that the bounds of its symbols settle."""
        low, high = (self.extreme(index, up) for up in (False, True))
        return all_of(
            (low is not None and self.known.proves(low >= start)) or index >= start,
            (high is not None and self.known.proves(high < end)) or index < end,
        )

    def shifted(self, index: Size, start: Size, size: Size) -> Size:
        """`index - start`. On a flattened grid it is a symbol, since only that can be split."""
        is_grid = isinstance(size, Dim) and any(len(monomial) > 1 for monomial in size.terms)
        return self.within(0, size - 1) if is_grid and not same(start, 0) else index - start

    def marks(self, position: Symbol) -> list[Size]:
        return list(dict.fromkeys(self._marks.get(position, ())))

    def split(self, index: Size, dims: list[Size]) -> list[Size]:
        """The coordinates of a flat index. One that is just any position gives just any others."""
        symbol = bare_symbol(index)
        if len(dims) > 1 and symbol in self.bounds:
            assert symbol is not None
            low, high, is_position, _ = self.bounds[symbol]
            key = (symbol, *dims)
            covers = same(low, 0) and high is not None and same(high + 1, math.prod(dims))
            if covers and symbol not in self._refined:
                new = [0 if same(d, 1) else self._new(0, d - 1, is_position) for d in dims]
                self._splits[key], self._refined[symbol] = new, flat_index(new, dims)
            if key in self._splits:
                return self._splits[key]
        coordinates = []
        for dim in reversed(dims[1:]):
            coordinates.append(0 if same(dim, 0) else index % dim)
            index = 0 if same(dim, 0) else index // dim
        return [index, *reversed(coordinates)][: len(dims)]

    def divided(self, index: Size, width: Size) -> None:
        """Any position in a grid is just any row and column, if it is divided by the width."""
        symbol = bare_symbol(index)
        high = self.bounds[symbol].high if symbol and symbol in self.bounds else None
        rows = None if high is None else divide_exactly(high + 1, width)
        if rows is not None and self.known.bounds(width)[0] >= 0:
            self.split(index, [rows, width])

    def current(self, formula: Any) -> Any:
        """The formula in the positions that `split` has left."""
        while any(symbol in self._refined for symbol in symbols_of(formula)):
            formula = self._reduced(substitute(formula, self._refined))
        return formula

    def _reduced(self, formula: Any) -> Any:
        """With the row in place of each `(row * width + column) // width`."""

        @functools.cache
        def atom(part: Atom) -> Size:
            if isinstance(part, Quotient) and (row := self._row(part)) is not None:
                return row
            return part.dim if isinstance(part, Symbol) else map_parts(part, visit)

        def visit(part: Any) -> Any:
            if isinstance(part, Dim):
                return map_atoms(part, atom)
            return map_parts(part, visit) if isinstance(part, Cond) else part

        return visit(formula) if divisors_of(formula) else formula

    def _row(self, quotient: Quotient) -> Size | None:
        for column in self.positions_in(quotient.top):
            if same(self.bounds[column].high, quotient.bottom - 1):
                return divide_exactly(quotient.top - column.dim, quotient.bottom)
        return None

    def since(self, earlier: Sequence[Symbol]) -> list[Symbol]:
        """The later symbols, without those into which an earlier one was split."""
        old = {x for symbol in earlier for x in (symbol, *symbols_of(self.current(symbol.dim)))}
        return [symbol for symbol in self.bounds if symbol not in old]

    def own(self, formula: Any) -> list[Symbol]:
        return [symbol for symbol in symbols_of(formula) if symbol in self.bounds]

    def is_anywhere(self, index: Size, size: Size) -> bool:
        """Whether nothing is known of an index but that it lies on an axis of this size."""
        symbol = bare_symbol(index)
        if symbol is None or symbol not in self.bounds or symbol in symbols_of(self.guard):
            return same(size, 1) and same(index, 0)
        return same(self.bounds[symbol].low, 0) and same(self.bounds[symbol].high, size - 1)

    def positions_in(self, formula: Any) -> list[Symbol]:
        return [symbol for symbol in self.own(formula) if self.bounds[symbol].is_position]

    def extreme(self, size: Size, up: bool, among: list[Symbol] | None = None) -> Size | None:
        """A bound that is free of the bound symbols, or only of those `among` them."""
        is_bound = self.bounds.__contains__ if among is None else set(among).__contains__
        found = Extremes(self.known.ranges, is_bound, self._limit).of(self.current(size), up)
        return None if found is None else self.known.simplify(found)

    def _limit(self, symbol: Symbol, up: bool) -> Size | None:
        limit: Size | None = self.current(self.bounds[symbol][up])
        return limit

    def interval(self, size: Size) -> tuple[float, float]:
        """Numbers that hold it, also by the constants of the present guard."""
        low, high = self.known.bounds(size)
        for edge in _constants(self.guard):
            for at in (edge, edge + 1, -edge, -edge - 1):
                if at > low and self._is_guarded(size >= at):
                    low = at
                if at < high and self._is_guarded(size <= at):
                    high = at
        return low, high

    def _is_guarded(self, test: Test) -> bool:
        return set(conjuncts(test)).issubset(conjuncts(self.guard))

    def premises(self) -> list[Cond]:
        tests: list[Test] = []
        for symbol, (low, high, _, guard) in self.bounds.items():
            inside = all_of(low is None or symbol.dim >= low, high is None or symbol.dim <= high)
            tests += conjuncts(implies(guard, inside))
        return [test for test in map(self.current, tests) if isinstance(test, Cond)]

    def stays(self, size: Size, low: Size | None, high: Size | None, present: Test) -> bool:
        """Whether it is proven to lie between the two wherever `present` holds."""
        for gap in (None if low is None else size - low, None if high is None else high - size):
            least = 0 if gap is None else self.extreme(gap, False)
            if least is not None and self.known.proves(implies(present, least >= 0)):
                continue
            assert gap is not None
            claim = self.known.simplify(implies(present, self.current(gap) >= 0))
            if claim is not True and not self._follows(claim):
                return False
        return True

    def _follows(self, claim: Test) -> bool:
        if not isinstance(claim, Cond) or claim.weight > _MOST_PROVEN:
            return False
        premises, reached = [], set(claim.symbols)
        for premise in reversed(self.premises()):
            if any(symbol in reached for symbol in self.own(premise)):
                premises.append(premise)
                reached.update(premise.symbols)
        return bool(premises) and prover.follows(self.known, claim, premises)

    def corners(self, size: Size, among: list[Symbol] | None = None) -> list[tuple[Test, Size]]:
        """Values that occur, each where its condition holds. The extremes are likely among them."""
        size = self.current(size)
        symbols = [s for s in self.positions_in(size) if among is None or s in among]
        extremes = Extremes(self.known.ranges, self.bounds.__contains__, self._limit)
        slopes = [extremes.slope(size, symbol) for symbol in symbols]
        found: dict[tuple[Test, Size], None] = {}
        for up in (False, True):
            choices = [self._tried(s, slope, up) for s, slope in zip(symbols, slopes)]
            for point in islice(combinations(*choices), _MOST_CORNERS):
                value = substitute(size, {s: at for s, (_, at) in zip(symbols, point)})
                exists = all_of(*(test for test, _ in point))
                found[self.known.simplify(exists), self.known.simplify(value)] = None
        return [corner for corner in found if corner[0] is not False]

    def _tried(self, symbol: Symbol, slope: int | None, up: bool) -> list[tuple[Test, Size]]:
        last = self.bounds[symbol].high
        assert last is not None
        if slope is not None:
            return [(True, last if up == (slope > 0) else 0)]
        marks = self.marks(symbol)
        return [(True, 0), (True, last), *((all_of(m >= 0, m <= last), m) for m in marks)]


def flat_index(index: list[Size], dims: list[Size]) -> Size:
    flat: Size = 0
    for at, dim in zip(index, dims):
        flat = flat * dim + at
    return flat


def _constants(test: Test) -> set[int]:
    if isinstance(test, Compare):
        return {abs(test.dim.const)}
    return {edge for part in getattr(test, "parts", ()) for edge in _constants(part)}
