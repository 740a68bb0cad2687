"""Intervals that hold a formula's value."""

from __future__ import annotations

import math
from collections.abc import Callable

from shapeinfer.dims.expr import (
    Atom,
    Choice,
    Dim,
    Extremum,
    Monomial,
    Quotient,
    Size,
    Symbol,
    divisors_of,
)

Interval = tuple[float, float]  # each end is an int or an infinity
ANYTHING: Interval = (-math.inf, math.inf)
_CASE_SPLIT_WEIGHT = 40
_SHIFT_TERMS = 256


def bounds(size: Size) -> Interval:
    """The interval that the symbols' own bounds give."""
    return size.table.ranges.of(size) if isinstance(size, Dim) else (size, size)


class Ranges:
    """Interval arithmetic over given intervals of the symbols."""

    def __init__(self, of_symbol: Callable[[Symbol], Interval] | None = None) -> None:
        self._of_symbol = of_symbol
        self._cache: dict[Dim, Interval] = {}

    def of(self, size: Size) -> Interval:
        if not isinstance(size, Dim):
            return size, size
        found = self._cache.get(size)
        if found is None:
            found = self._cache[size] = self._atom(size.atom) if size.atom else self._shared(size)
        return found

    def may_divide_by_zero(self, formula: object) -> bool:
        """If so it may have no value, and must stay behind the condition that guards it."""
        return any(low <= 0 <= high for low, high in map(self.of, divisors_of(formula)))

    def _atom(self, atom: Atom) -> Interval:
        if isinstance(atom, Symbol):
            if atom in atom.table.stand_ins:
                return self.of(atom.table.stand_ins[atom].dim)
            return self._of_symbol(atom) if self._of_symbol else (atom.low, atom.high)
        if isinstance(atom, Quotient):
            return _divide(self.of(atom.top), self.of(atom.bottom))
        if isinstance(atom, Extremum):
            pick = max if atom.is_max else min
            lows, highs = zip(*map(self.of, atom.args))
            return pick(lows), pick(highs)
        assert isinstance(atom, Choice)
        yes, no = self.of(atom.yes), self.of(atom.no)
        return min(yes[0], no[0]), max(yes[1], no[1])

    def _shared(self, dim: Dim) -> Interval:
        """Most scopes give a sum's symbols the same intervals, and a constant only shifts it."""
        if len(dim.terms) == 1:
            low, high = self._term(*next(iter(dim.terms.items())))
            return low + dim.const, high + dim.const
        key = (Ranges, id(dim.shifts), *[self.of(symbol.dim) for symbol in dim.symbols])
        found = dim.table.cache.get(key)
        if found is None:
            low, high = self._sum(dim)
            found = dim.table.cache[key] = low - dim.const, high - dim.const
        return found[0] + dim.const, found[1] + dim.const

    def _term(self, monomial: Monomial, coefficient: int) -> Interval:
        low, high = self.of(monomial[0].dim)
        for atom in monomial[1:]:
            low, high = _times((low, high), self.of(atom.dim))
        low, high = low * coefficient, high * coefficient
        return (low, high) if coefficient > 0 else (high, low)

    def _sum(self, dim: Dim) -> Interval:
        low: float = dim.const
        high: float = dim.const
        for monomial, coefficient in dim.terms.items():
            term = self._term(monomial, coefficient)
            low += term[0]
            high += term[1]
        tighter = ANYTHING
        if dim.weight <= _CASE_SPLIT_WEIGHT:
            tighter = self._correlated(dim)
        elif (smaller := skeletons.skeleton(dim)) is not dim:
            tighter = self.of(smaller)
        return max(low, tighter[0]), min(high, tighter[1])

    def _correlated(self, dim: Dim) -> Interval:
        """Bounds that see terms cancel, as in `x - 4*(x // 4)` or `x - min(x, 5)`."""
        if sum(len(atom.symbols) for m in dim.terms for atom in m) == len(dim.symbols):
            return ANYTHING
        low, high = self._by_parts(dim)
        least, most = self._by_remainder(dim) or ANYTHING
        return max(low, least), min(high, most)

    def _by_parts(self, dim: Dim) -> Interval:
        compound = [m[0] for m in dim.terms if len(m) == 1 and not isinstance(m[0], Symbol)]
        for atom in sorted(compound, key=lambda atom: -atom.weight):
            factor = dim.terms[atom,]
            rest = dim - factor * atom.dim
            if isinstance(atom, Quotient) and isinstance(atom.bottom, int):
                low, high = self.of(rest * atom.bottom + factor * atom.top)
                slack = -factor * (atom.bottom - 1)
                low, high = low + min(slack, 0), high + max(slack, 0)
                return -_floor(-low, atom.bottom), _floor(high, atom.bottom)
            if isinstance(atom, Extremum):
                pick = max if atom.is_max == (factor > 0) else min
                lows, highs = zip(*(self.of(rest + factor * arg) for arg in atom.args))
                return pick(lows), pick(highs)
            if isinstance(atom, Choice):
                yes, no = self.of(rest + factor * atom.yes), self.of(rest + factor * atom.no)
                return min(yes[0], no[0]), max(yes[1], no[1])
        return self._shifted(dim)

    def _by_remainder(self, dim: Dim) -> Interval | None:
        """`a % b` lies from 0 to `b - 1` also where `b` is no number."""
        for atom in dict.fromkeys(atom for m in dim.terms if len(m) > 1 for atom in m):
            if not isinstance(atom, Quotient) or self.of(atom.bottom)[0] < 1:
                continue
            for sign in (1, -1):
                rest = dim - sign * (atom.top - atom.bottom * atom.dim)
                if not isinstance(rest, Dim) or len(rest.terms) < len(dim.terms) - 1:
                    lows, highs = zip(self.of(rest), self.of(rest + sign * (atom.bottom - 1)))
                    return min(lows), max(highs)
        return None

    def _shifted(self, dim: Dim) -> Interval:
        """Write each atom as its minimum plus a natural number: `a*b - a >= 0` once `b >= 1`."""
        lows = {atom: self.of(atom.dim)[0] for monomial in dim.terms for atom in monomial}
        if -math.inf in lows.values() or sum(2 ** len(m) for m in dim.terms) > _SHIFT_TERMS:
            return ANYTHING
        shifted: dict[Monomial, float] = {(): dim.const}
        for monomial, coefficient in dim.terms.items():
            expanded: list[tuple[Monomial, float]] = [((), coefficient)]
            for atom in monomial:
                least = [(key, c * lows[atom]) for key, c in expanded] if lows[atom] else []
                expanded = [*least, *[((*key, atom), c) for key, c in expanded]]
            for key, c in expanded:
                shifted[key] = shifted.get(key, 0) + c
        const = shifted.pop(())
        return (
            const if all(c >= 0 for c in shifted.values()) else -math.inf,
            const if all(c <= 0 for c in shifted.values()) else math.inf,
        )


def _times(a: Interval, b: Interval) -> Interval:
    if a[0] > 0 and b[0] > 0:
        return a[0] * b[0], a[1] * b[1]
    corners = [x * y if x and y else 0 for x in a for y in b]
    return min(corners), max(corners)


def _floor(top: float, bottom: float) -> float:
    if top in ANYTHING:
        return top
    return -(top < 0) if bottom == math.inf else top // bottom


def _divide(top: Interval, bottom: Interval) -> Interval:
    if bottom[0] < 0:
        largest = max(abs(top[0]), abs(top[1]))
        return -largest, largest
    divisors = (max(bottom[0], 1), max(bottom[1], 1))  # no run divides by 0
    return min(_floor(top[0], d) for d in divisors), max(_floor(top[1], d) for d in divisors)


# It rebuilds formulas, which asks for bounds.
from shapeinfer.dims import skeletons  # noqa: E402
