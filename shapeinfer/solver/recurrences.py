"""Guesses at a carried size in each iteration, from what one iteration makes of it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from shapeinfer.dims import (
    Dim,
    Size,
    Symbol,
    all_of,
    choose,
    same,
    substitute,
    symbols_of,
    total,
)
from shapeinfer.dims.expr import Quotient
from shapeinfer.dims.extrema import arguments, extremum
from shapeinfer.knowledge.knowledge import Knowledge

# How many of the first iterations, and of the last, may add another amount than the others.
_ODD_ONES = ((0, 1), (1, 1), (0, 2), (1, 2), (0, 3), (0, 4))


class Geometric(NamedTuple):
    """A size that each iteration doubles `bits` times, or halves `-bits` times."""

    start: Size
    bits: int


@dataclass
class Recurrence:
    """`size` is `start` in iteration 0, and `step` in the iteration after `index`."""

    size: Symbol
    start: Size
    step: Size
    index: Dim

    def geometric(self) -> Geometric | None:
        step = self.step
        if not isinstance(step, Dim):
            return None
        is_half = isinstance(step.atom, Quotient) and step.atom.top is self.size.dim
        factor = (
            step.atom.bottom if isinstance(step.atom, Quotient) else step.terms.get((self.size,))
        )
        if not isinstance(factor, int) or factor < 2 or factor.bit_count() > 1:
            return None
        if not is_half and not same(step, factor * self.size.dim):
            return None
        return Geometric(self.start, (factor.bit_length() - 1) * (-1 if is_half else 1))

    def solved(self, known: Knowledge, trips: Size) -> Size | None:
        """The size in iteration `index`. `known` holds where another iteration follows."""
        step = known.simplify(self.step)
        if self.size in symbols_of(growth := known.simplify(step - self.size.dim)):
            return self._saturating(step)
        added = self._sum(known, growth, trips)
        return None if added is None else self.start + added

    def _at(self, formula: Size, iteration: Size) -> Size:
        return substitute(formula, {self.index.symbols[0]: iteration})

    def _is_steady(self, formula: Size) -> bool:
        return not {self.size, *self.index.symbols} & set(symbols_of(formula))

    def _sum(self, known: Knowledge, growth: Size, trips: Size) -> Size | None:
        """Of the growth in all iterations before this one."""
        i, first = self.index, self._at(growth, 0)
        if same(growth, first + (rise := self._at(growth, 1) - first) * i):
            return first * i + rise * (i * (i - 1) // 2)
        for head, tail in _ODD_ONES:
            usual = known.with_tests([i >= head, i + tail < trips]).simplify(growth)
            if self._is_steady(usual):
                places: list[Size] = [*range(head), *(trips - back for back in range(2, tail + 1))]
                odd = (
                    choose(all_of(at < i, k < head or at >= head), self._at(growth, at) - usual, 0)
                    for k, at in enumerate(places)
                )
                return usual * i + total(odd)
        return None

    def _saturating(self, step: Size) -> Size | None:
        """A cache that keeps only its newest entries, or a rest that is used up."""
        for is_max in (False, True):
            parts = arguments(is_max, step)
            ends = [part for part in parts if self._is_steady(part)]
            moving = [part - self.size.dim for part in parts if not self._is_steady(part)]
            if ends and len(moving) == 1 and self._is_steady(moving[0]):
                later = extremum(is_max, [self.start + moving[0] * self.index, *ends])
                return (
                    choose(self.index == 0, self.start, later)
                    if not same(self._at(later, 0), self.start)
                    else later
                )
        return None
