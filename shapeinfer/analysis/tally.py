"""Running sums of formulas. Making a `Dim` of each would take longer than the inference."""

from __future__ import annotations

import random
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain

from shapeinfer.dims import Size
from shapeinfer.dims.expr import Monomial, from_terms

_LONGEST_LAYER = 256  # in steps


class Tally:
    __slots__ = ("const", "terms")

    def __init__(self, sizes: Iterable[Size] = ()) -> None:
        self.terms: dict[Monomial, int] = {}
        self.const = 0
        for size in sizes:
            self.add(size)

    def add(self, size: Size | Tally, times: int = 1) -> None:
        if isinstance(size, int):
            self.const += times * size
            return
        self.const += times * size.const
        for monomial, coefficient in size.terms.items():
            if summed := self.terms.get(monomial, 0) + times * coefficient:
                self.terms[monomial] = summed
            else:
                del self.terms[monomial]

    def copy(self) -> Tally:
        twin = Tally()
        twin.terms, twin.const = self.terms.copy(), self.const
        return twin

    @property
    def size(self) -> Size:
        if not self.terms:
            return self.const
        return from_terms(next(iter(self.terms))[0].table, {**self.terms, (): self.const})


def contenders(tallies: Sequence[Tally]) -> list[int]:
    """The positions of those that are left by two tests which need no bounds."""
    highest: dict[frozenset[tuple[Monomial, int]], int] = {}
    for index, tally in enumerate(tallies):
        key = frozenset(tally.terms.items())
        if tally.const > tallies[highest.setdefault(key, index)].const:
            highest[key] = index
    positions = sorted(highest.values())
    return [positions[i] for i in _without_midpoints([tallies[p] for p in positions])]


def _without_midpoints(tallies: Sequence[Tally]) -> Iterable[int]:
    """The mean of two others is never above both. So go the inner ones of layers that repeat."""
    rng = random.Random(0)
    weights: defaultdict[Monomial, int] = defaultdict(lambda: rng.getrandbits(64))
    hashes = [t.const + sum(c * weights[m] for m, c in t.terms.items()) for t in tallies]
    by_hash = dict(zip(hashes, tallies))
    period = 1
    for index, tally in enumerate(tallies):
        for lag in chain([period], range(1, min(index, _LONGEST_LAYER) + 1)) if index else ():
            if mirror := by_hash.get(2 * hashes[index] - hashes[index - lag]):
                rest = mirror.copy()
                rest.add(tallies[index - lag])
                rest.add(tally, -2)
                if not rest.terms and not rest.const:
                    period = lag
                    break
        else:
            yield index
