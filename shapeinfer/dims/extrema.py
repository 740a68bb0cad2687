"""`min` and `max`, kept flat and free of arguments that can never win."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from shapeinfer.dims import mixing
from shapeinfer.dims.complements import with_complements_joined
from shapeinfer.dims.expr import (
    Dim,
    Extremum,
    Quotient,
    Size,
    as_size,
    lone_atom,
    monomial_order,
    same,
)
from shapeinfer.dims.intervals import bounds

AtLeast = Callable[[Size, Size], bool]
_PAIRWISE_ARGS = 32
_HALVING_WEIGHT = 2


def minimum(*sizes: Size) -> Size:
    return extremum(False, sizes)


def maximum(*sizes: Size) -> Size:
    return extremum(True, sizes)


def clamp(size: Size, low: Size, high: Size) -> Size:
    """`min(max(size, low), high)`: `high` wins where the two cross."""
    return minimum(maximum(size, low), high)


def _provably_at_least(a: Size, b: Size) -> bool:
    if isinstance(a, Dim) and isinstance(b, Dim) and set(a.symbols).isdisjoint(b.symbols):
        return bounds(a)[0] >= bounds(b)[1]
    return bounds(a - b)[0] >= 0


def extremum(is_max: bool, sizes: Iterable[Size], at_least: AtLeast | None = None) -> Size:
    """`at_least` may know more than the symbols' own bounds."""
    sizes = tuple(sizes)
    table = next((size.table for size in sizes if isinstance(size, Dim)), None)
    if table is None:
        return (max if is_max else min)(map(as_size, sizes))
    if at_least:
        return _without_losers(is_max, sizes, at_least)
    found: Size | None = table.cache.get(key := (extremum, is_max, *sizes))
    if found is None:
        found = table.cache[key] = _without_losers(is_max, sizes, _provably_at_least)
    return found


def _without_losers(is_max: bool, sizes: Iterable[Size], at_least: AtLeast) -> Size:
    args = [part for size in dict.fromkeys(sizes) for part in arguments(is_max, size)]
    dims = sorted(dict.fromkeys(a for a in args if isinstance(a, Dim)), key=_argument_order)
    if len(dims) > 1 and mixing.are_mixed(dims):
        return extremum(is_max, mixing.in_one_table(args))
    numbers = [int(a) for a in args if not isinstance(a, Dim)]
    kept: list[Size] = [*dims, (max if is_max else min)(numbers)] if numbers else [*dims]
    if 1 < len(kept) <= _PAIRWISE_ARGS:
        for arg in list(kept):
            others = [other for other in kept if not same(other, arg)]
            if any(at_least(o, arg) if is_max else at_least(arg, o) for o in others):
                kept = others
    if len(kept) == 1:
        return kept[0]
    first, last = kept[0], kept[-1]
    assert isinstance(first, Dim)
    if not is_max and len(kept) == 2 and isinstance(last, int):
        # With `max` always outermost, any stack of clamps collapses into one.
        inner = arguments(True, first)
        if len(inner) == 2 and isinstance(inner[1], int):
            return maximum(minimum(inner[0], last), min(inner[1], last))
    return _atom_plus_offset(is_max, first, kept)


def absorb(size: Size) -> Size:
    """Move a sum into a `min` or `max` where terms cancel: `n - min(n, 1)`."""
    size = with_complements_joined(size)
    if not isinstance(size, Dim) or len(size.terms) < 2:
        return size
    found = [m[0] for m in size.terms if len(m) == 1 and isinstance(m[0], Extremum)]
    if not 0 < len(found) <= 2:
        return size
    atom = max(found, key=lambda atom: atom.weight)
    factor = size.terms[atom,]
    is_max, rest = atom.is_max == (factor > 0), size - factor * atom.dim
    sums = [rest + factor * arg for arg in atom.args]
    joined = list(map(with_complements_joined, sums))
    if all(map(same, sums, joined)):
        merged, allowance = extremum(is_max, sums) if len(found) == 1 else size, 0
    else:
        # Such a step, taken again and again, then adds one argument and does not double the size.
        merged = extremum(is_max, [part for arg in joined for part in _spread(is_max, arg)])
        allowance = _HALVING_WEIGHT
    return size if isinstance(merged, Dim) and merged.weight >= size.weight + allowance else merged


def _spread(is_max: bool, size: Size) -> list[Size]:
    """`max(a, b) // 2` as `a // 2` and `b // 2`."""
    atom, factor = lone_atom(size) if isinstance(size, Dim) else (None, 0)
    if isinstance(size, Dim) and isinstance(atom, Quotient) and isinstance(atom.bottom, int):
        tops = arguments(is_max == (factor > 0), atom.top)
        return [factor * (top // atom.bottom) + size.const for top in tops]
    return [size]


def arguments(is_max: bool, size: Size) -> list[Size]:
    """The arguments that `size` stands for, where it is an extremum of the same direction."""
    if isinstance(size, Dim):
        atom, factor = lone_atom(size)
        if isinstance(atom, Extremum) and atom.is_max == (is_max == (factor > 0)):
            return [factor * arg + size.const for arg in atom.args]
    return [size]


def _atom_plus_offset(is_max: bool, first: Dim, args: list[Size]) -> Size:
    """Pull out what the arguments share, so that `max(n - 1, 0)` and `max(n, 1)` are one atom."""
    terms = {
        monomial: coefficient
        for monomial, coefficient in first.terms.items()
        if all(isinstance(a, Dim) and a.terms.get(monomial) == coefficient for a in args)
    }
    shared = first.table.polynomial(terms, 0)
    args = sorted((arg - shared for arg in args), key=_argument_order)
    assert isinstance(args[0], Dim)
    const = args[0].const
    atom: Extremum = first.table.intern(Extremum, is_max, tuple(arg - const for arg in args))
    return atom.dim + shared + const


def _argument_order(size: Size) -> tuple[Any, ...]:
    """Numbers last; a constant offset does not move an argument."""
    if not isinstance(size, Dim):
        return (1, size)
    return (0, [(monomial_order(m), c) for m, c in size.terms.items()], size.const)
