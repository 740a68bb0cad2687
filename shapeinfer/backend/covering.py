"""Few and small runs that between them meet many conditions."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from shapeinfer.backend.search import Search, roots
from shapeinfer.backend.sizes import Picker, Point
from shapeinfer.dims import Cond, Symbol, evaluate

MOST_RUNS = 12
_MOST_EDGES = 400
_MOST_SEARCHES = 48  # by z3, for the edges that no change of one size reaches
_NEARBY = 160  # values tried for one size, from the least


class Cover:
    """Plans runs beside those in `points`, each as near to `start` as its edges allow."""

    def __init__(self, picker: Picker, points: Sequence[Point], start: Point) -> None:
        self.points = list(points)
        self.missed = 0  # edges that may be within reach, but not within the budgets
        self._picker, self._start = picker, start
        self._runs_left, self._searches_left = MOST_RUNS, _MOST_SEARCHES

    def runs(self, edges: Sequence[Cond], most_elements: int) -> Iterator[Search]:
        pending = self._unmet(edges)
        self.missed += len(pending[_MOST_EDGES:])
        del pending[_MOST_EDGES:]
        while pending and self._runs_left:
            first = pending.pop(0)
            point = self._moved(self._start, [first]) or self._searched(first)
            if point is None:
                continue
            if self._picker.largest_tensor(point) > most_elements:
                self.missed += 1
                continue
            search = self._picker.near(self._widened(point, first, pending, most_elements))
            if search and search.values not in self.points:
                self.points.append(search.values)
                self._runs_left -= 1
                pending = self._unmet(pending)
                yield search
        self.missed += len(pending)

    def _unmet(self, edges: Sequence[Cond]) -> list[Cond]:
        return [edge for edge in edges if not any(evaluate(edge, p) for p in self.points)]

    def _widened(self, point: Point, first: Cond, others: list[Cond], most_elements: int) -> Point:
        """A point that meets `first`, and as many of the others as small changes reach."""
        met = [first]
        for edge in others:
            moved = point if evaluate(edge, point) else self._moved(point, [edge, *met])
            if moved is point or (moved and self._picker.largest_tensor(moved) <= most_elements):
                point = moved
                met.append(edge)
        return point

    def _moved(self, point: Point, edges: list[Cond]) -> Point | None:
        """The point with one size of the first edge changed, so that all the edges hold."""
        found: list[Point] = []
        for symbol in filter(self._picker.is_free, roots(edges[0])):
            least = int(symbol.low)
            sizes = np.arange(least, min(least + _NEARBY, symbol.high + 1)).astype(int).tolist()
            sizes.sort(key=lambda size: (size < min(self._start[symbol], 2), size))  # 1 hides much
            if (size := self._first_fit(point, symbol, sizes, edges)) is not None:
                found.append(self._picker.completed(point | {symbol: size}))
        return min(found, key=lambda point: sum(point.values()), default=None)

    def _first_fit(
        self, point: Point, symbol: Symbol, sizes: list[int], edges: list[Cond]
    ) -> int | None:
        # Python's own integers, which do not overflow.
        line = self._picker.completed({**point, symbol: np.array(sizes, object)})
        fits = np.ones(len(sizes), bool)
        memo: dict[Any, Any] = {}
        for test in (*edges, *self._picker.size_conditions):
            fits &= np.asarray(evaluate(test, line, memo), bool)
            if not fits.any():
                return None
        return sizes[int(fits.argmax())]

    def _searched(self, edge: Cond) -> Point | None:
        if not self._searches_left:
            self.missed += 1
            return None
        self._searches_left -= 1
        search = self._picker.near(self._start, edge)
        return search.values if search else None
