"""The greatest and the least value of a formula, over symbols whose bounds are formulas."""

from __future__ import annotations

import math
from collections.abc import Callable

from shapeinfer.dims import (
    Dim,
    Kind,
    Size,
    Symbol,
    Test,
    all_of,
    any_of,
    is_on_inputs,
    maximum,
    minimum,
    product,
    substitute,
    total,
)
from shapeinfer.dims.expr import Atom, Choice, Compare, Extremum, Junction, Quotient
from shapeinfer.dims.intervals import Ranges
from shapeinfer.dims.logic import junction

Limit = Callable[[Symbol, bool], "Size | None"]


class Extremes:
    """`limit(symbol, up)` is a bound of a symbol that `is_bound`."""

    def __init__(self, ranges: Ranges, is_bound: Callable[[Symbol], bool], limit: Limit) -> None:
        self.ranges = ranges
        self.is_bound = is_bound
        self.limit = limit
        self._replacing: set[Symbol] = set()

    def of(self, size: Size, up: bool) -> Size | None:
        """A formula without bound symbols that `size` never passes. None where there is none."""
        own = [s for s in size.symbols if self.is_bound(s)] if isinstance(size, Dim) else []
        if not isinstance(size, Dim) or not own:
            return size
        symbol = own[-1]
        slope = self.slope(size, symbol)
        if slope is not None and (end := self._end(symbol, up == (slope > 0))) is not None:
            return self._without(symbol, substitute(size, {symbol: end}), up)
        number = self.ranges.of(size)[up]
        if math.isfinite(number) and len(size.terms) > 1:
            return int(number)  # as for a remainder, whose terms cancel
        parts = [self._term(monomial, c, up) for monomial, c in size.terms.items()]
        known = [part for part in parts if part is not None]
        if len(known) == len(parts):
            return total(known) + size.const
        return int(number) if math.isfinite(number) else None

    def _end(self, symbol: Symbol, up: bool) -> Size | None:
        """None too for a bound that has led back to its own symbol."""
        return None if symbol in self._replacing else self.limit(symbol, up)

    def _without(self, symbol: Symbol, size: Size, up: bool) -> Size | None:
        self._replacing.add(symbol)
        found = self.of(size, up)
        self._replacing.remove(symbol)
        return found

    def slope(self, size: Size, symbol: Symbol) -> int | None:
        """1 where it never falls as the symbol grows, -1 where it never rises, 0 for both."""
        if not isinstance(size, Dim) or symbol not in size.symbols:
            return 0
        factors: dict[Atom, list[Size]] = {}
        for monomial, coefficient in size.terms.items():
            varying = [atom for atom in monomial if symbol in atom.symbols]
            if any(self.ranges.of(atom.dim)[0] < 0 for atom in varying) and len(varying) > 1:
                return None
            for atom in varying:
                rest = list(monomial)
                rest.remove(atom)
                factors.setdefault(atom, []).append(coefficient * product(a.dim for a in rest))
        return _agreed(
            [
                _times(self._sign(total(terms)), self._slope_of(atom, symbol))
                for atom, terms in factors.items()
            ]
        )

    def _sign(self, size: Size) -> int | None:
        low, high = self.ranges.of(size)
        return 1 if low >= 0 else -1 if high <= 0 else None

    def _slope_of(self, atom: Atom, symbol: Symbol) -> int | None:
        if isinstance(atom, Extremum):
            return _agreed([self.slope(arg, symbol) for arg in atom.args])
        if isinstance(atom, Quotient) and self.slope(atom.bottom, symbol) == 0:
            return _times(self._sign(atom.bottom), self.slope(atom.top, symbol))
        if isinstance(atom, Choice) and symbol not in atom.test.symbols:
            return _agreed([self.slope(atom.yes, symbol), self.slope(atom.no, symbol)])
        return 1 if atom is symbol else None

    def _term(self, monomial: tuple[Atom, ...], coefficient: int, up: bool) -> Size | None:
        if len(monomial) > 1 and any(self.ranges.of(atom.dim)[0] < 0 for atom in monomial):
            return None
        ends = [self._atom(atom, up == (coefficient > 0)) for atom in monomial]
        known = [end for end in ends if end is not None]
        if len(monomial) > 1:
            known = [maximum(end, 0) for end in known]
        return coefficient * product(known) if len(known) == len(ends) else None

    def _atom(self, atom: Atom, up: bool) -> Size | None:
        if not any(map(self.is_bound, atom.symbols)):
            return atom.dim
        if isinstance(atom, Symbol):
            end = self._end(atom, up)
            return None if end is None else self._without(atom, end, up)
        if isinstance(atom, Quotient):
            top = self.of(atom.top, up)
            is_plain = isinstance(atom.bottom, int) or not any(
                map(self.is_bound, atom.bottom.symbols)
            )
            if top is not None and is_plain and self._sign(atom.bottom) == 1:
                return top // atom.bottom
        else:
            assert isinstance(atom, Choice | Extremum)
            args = (atom.yes, atom.no) if isinstance(atom, Choice) else atom.args
            known = [end for arg in args if (end := self.of(arg, up)) is not None]
            is_max = up if isinstance(atom, Choice) else atom.is_max
            if len(known) == len(args) or (known and is_max != up):
                return (maximum if is_max else minimum)(*known)
        number = self.ranges.of(atom.dim)[up]
        return int(number) if math.isfinite(number) else None


def _times(a: int | None, b: int | None) -> int | None:
    return None if a is None or b is None else a * b


def _agreed(slopes: list[int | None]) -> int | None:
    distinct = set(slopes) - {0}
    return None if len(distinct) > 1 else next(iter(distinct), 0)


def on_inputs(test: Test, ranges: Ranges, whatever_data: bool) -> Test:
    """A condition on the input sizes alone, from the bounds that the other symbols were born with.

    With `whatever_data` it makes sure of the test. Without, the test cannot hold unless it does.
    """
    extremes = Extremes(ranges, lambda symbol: symbol.kind is not Kind.INPUT, _born_with)

    def visit(part: Test) -> Test:
        if is_on_inputs(part):
            return part
        if isinstance(part, Junction):
            return junction(part.is_and, map(visit, part.parts))
        assert isinstance(part, Compare)
        if part.relation == "!=":
            return not whatever_data or any_of(at_least(part.dim, 1), at_least(-part.dim, 1))
        return all_of(at_least(part.dim, 0), part.relation == ">=" or at_least(-part.dim, 0))

    def at_least(size: Size, least: int) -> Test:
        end = extremes.of(size, not whatever_data)
        return not whatever_data if end is None else end >= least

    return visit(test)


def _born_with(symbol: Symbol, up: bool) -> Size | None:
    origin = symbol.origin
    formula: Size | None = origin and (origin.at_most if up else origin.at_least)
    number = symbol.high if up else symbol.low
    return formula if formula is not None or not math.isfinite(number) else int(number)
