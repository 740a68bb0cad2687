"""Bounds of formulas that are formulas themselves, and sums over a loop's counter.

A cost wants the tightest bound, so this looks at differences and factors. The solver's own
`Extremes` runs at every index, and goes by signs alone.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from contextlib import suppress
from itertools import pairwise
from typing import NamedTuple

from shapeinfer.dims import (
    Dim,
    Size,
    Symbol,
    bounds,
    choose,
    maximum,
    minimum,
    product,
    substitute,
    symbols_of,
    total,
)
from shapeinfer.dims.expr import Atom, Choice, Extremum, Monomial, Quotient
from shapeinfer.dims.factoring import factorize

_MOST_SUMMED = 256  # iterations that are added one by one


class Between(NamedTuple):
    low: Size
    high: Size | None


class _Unbounded(Exception):
    pass


def highest(size: Size, ranges: Mapping[Symbol, Between]) -> Size | None:
    """At least the greatest value while these symbols stay in their ranges, and free of them.

    It is that value itself where the formula only grows or only falls with each symbol. A range
    may speak of symbols that are older than its own.
    """
    try:
        while open_ := [symbol for symbol in symbols_of(size) if symbol in ranges]:
            symbol = max(open_, key=lambda each: each.serial)
            size = _extreme(size, symbol, ranges[symbol], upper=True)
    except _Unbounded:
        return None
    return size


def _extreme(size: Size, symbol: Symbol, between: Between, upper: bool) -> Size:
    if not isinstance(size, Dim) or symbol not in size.symbols:
        return size
    if between.low is between.high:
        return substitute(size, {symbol: between.low})
    least, most = bounds(substitute(size, {symbol: symbol.dim + 1}) - size)
    if least >= 0 or most <= 0:
        if (end := between.high if (least >= 0) == upper else between.low) is not None:
            return substitute(size, {symbol: end})
        if size.atom is symbol:
            raise _Unbounded
    if size.atom:
        return _of_atom(size.atom, symbol, between, upper)
    scale, factors = factorize(size)
    if len(factors) > 1 and scale > 0 and all(bounds(factor)[0] >= 0 for factor in factors):
        return scale * product(maximum(_extreme(f, symbol, between, upper), 0) for f in factors)
    groups: dict[Monomial, list[Size]] = {}
    for monomial, coefficient in size.terms.items():
        steady = tuple(a for a in monomial if symbol not in a.symbols and bounds(a.dim)[0] >= 0)
        rest = product(atom.dim for atom in monomial if atom not in steady)
        groups.setdefault(steady, []).append(coefficient * rest)
    return size.const + total(
        product(atom.dim for atom in steady) * _by_term(total(terms), symbol, between, upper)
        for steady, terms in groups.items()
    )


def _by_term(size: Size, symbol: Symbol, between: Between, upper: bool) -> Size:
    """An interval sees terms cancel, as in `min(4*i + 7, n) - 4*i`, so it may be the tighter."""
    if not isinstance(size, Dim) or symbol not in size.symbols:
        return size
    end = bounds(size)[upper]
    caps: list[Size] = [int(end)] if abs(end) < math.inf else []
    with suppress(_Unbounded):
        terms = (
            c * _of_product(monomial, symbol, between, upper == (c > 0))
            for monomial, c in size.terms.items()
        )
        caps.append(total(terms) + size.const)
    if not caps:
        raise _Unbounded
    return (minimum if upper else maximum)(*caps)


def _of_product(atoms: Monomial, symbol: Symbol, between: Between, upper: bool) -> Size:
    def part(atom: Atom, side: bool) -> Size:
        return _extreme(atom.dim, symbol, between, side)

    if len(atoms) == 1 or all(bounds(atom.dim)[0] >= 0 for atom in atoms):
        return product(part(atom, upper) for atom in atoms)
    magnitude = product(maximum(part(atom, True), -part(atom, False)) for atom in atoms)
    return magnitude if upper else -magnitude


def _of_atom(atom: Atom, symbol: Symbol, between: Between, upper: bool) -> Size:
    def part(size: Size, side: bool = upper) -> Size:
        return _extreme(size, symbol, between, side)

    if isinstance(atom, Quotient):
        if isinstance(atom.bottom, Dim) and min(bounds(atom.top)[0], bounds(atom.bottom)[0]) < 0:
            raise _Unbounded
        return part(atom.top) // maximum(part(atom.bottom, not upper), 1)
    if isinstance(atom, Choice):
        if symbol not in atom.test.symbols:
            return choose(atom.test, part(atom.yes), part(atom.no))
        return (maximum if upper else minimum)(part(atom.yes), part(atom.no))
    assert isinstance(atom, Extremum)
    args = []
    for arg in atom.args:
        try:
            args.append(part(arg))
        except _Unbounded:  # one bounded argument caps a `min`
            if atom.is_max == upper:
                raise
    if not args:
        raise _Unbounded
    return (maximum if atom.is_max else minimum)(*args)


def summed(size: Size, counter: Symbol | None, trips: Size) -> Size | None:
    """The exact sum over a loop's iterations, where it has a closed form or they are few."""
    if counter is None or not isinstance(size, Dim) or counter not in size.symbols:
        return size * trips
    if all(atom is counter or counter not in atom.symbols for m in size.terms for atom in m):
        # Newton's series: the k-th difference at 0, times `trips` choose k + 1.
        degree = max(monomial.count(counter) for monomial in size.terms)
        values = [substitute(size, {counter: index}) for index in range(degree + 1)]
        terms = []
        for k in range(1, degree + 2):
            terms.append(values[0] * product(trips - j for j in range(k)) // math.factorial(k))
            values = [later - earlier for earlier, later in pairwise(values)]
        return total(terms)
    if isinstance(trips, int) and trips <= _MOST_SUMMED:
        return total(substitute(size, {counter: index}) for index in range(trips))
    return None
