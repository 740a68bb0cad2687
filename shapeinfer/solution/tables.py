"""The exact sizes that meet a condition on a few symbols, found by trying them all.

Each symbol's sizes are tried one by one up to some point. Intervals must decide all beyond it.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shapeinfer.dims import Closed, Cond, Dim, Symbol, evaluate
from shapeinfer.dims.expr import Choice, Compare, Extremum, Junction, Quotient, Term
from shapeinfer.dims.intervals import Ranges
from shapeinfer.dims.periodic import Domain
from shapeinfer.solution.derived import Values, formula_of, inputs_behind, is_decided

MOST_CELLS = 1 << 22
_MOST_PER_SYMBOL = 1 << 16
_MOST_BOXES = 24
_FIRST_TRY = 32
_EXACT_FLOAT = 2.0**52

Box = dict[Symbol, Domain]  # every combination of these sizes
Marks = NDArray[np.bool_]


def boxes(test: Cond, ranges: Ranges) -> list[Box] | None:
    """Together they hold the sizes in range that meet the test. The largest comes first.

    A symbol that has a formula of the input sizes takes its value, and is in no box.
    """
    symbols = inputs_behind(test.symbols) if is_decided(test) else test.symbols
    ends = {symbol: ranges.of(symbol.dim) for symbol in symbols}
    if any(abs(low) > _EXACT_FLOAT for low, _ in ends.values()):
        return None
    try:
        counts = _counts(test, ends)
        if counts is None:
            return None
        _Intervals({s: (ends[s][0], ends[s][0] + n) for s, n in counts.items()}).of(test)
    except OverflowError:
        return None
    axes = np.ix_(*(int(ends[symbol][0]) + np.arange(count) for symbol, count in counts.items()))
    table = np.broadcast_to(evaluate(test, Values(zip(counts, axes))), tuple(counts.values()))
    found = list(islice(_products(table), _MOST_BOXES + 1))
    if len(found) > _MOST_BOXES:
        return None
    return [{s: _domain(marks, *ends[s]) for s, marks in zip(counts, sides)} for sides in found]


def _counts(test: Cond, ends: Mapping[Symbol, tuple[float, float]]) -> dict[Symbol, int] | None:
    """How many sizes of each symbol to try, so that the last stands for all that follow."""
    wholes = {symbol: high - low + 1 for symbol, (low, high) in ends.items()}
    counts = {symbol: int(min(whole, _FIRST_TRY)) for symbol, whole in wholes.items()}

    def is_open(symbol: Symbol) -> bool:
        lows = {s: ends[s][0] + np.arange(count, dtype=float) for s, count in counts.items()}
        lows[symbol] = lows[symbol][-1:]
        highs = [np.append(sizes[:-1], ends[s][1]) for s, sizes in lows.items()]
        cells = zip(np.ix_(*lows.values()), np.ix_(*highs))
        least, most = _Intervals(dict(zip(counts, cells))).of(test)
        return bool(np.any(least != most))

    while math.prod(counts.values()) <= MOST_CELLS and max(counts.values()) <= _MOST_PER_SYMBOL:
        short = [s for s in counts if counts[s] < wholes[s] and is_open(s)]
        if not short:
            return counts
        counts |= {symbol: int(min(2 * counts[symbol], wholes[symbol])) for symbol in short}
    return None


def _products(table: Marks) -> Iterator[list[Marks]]:
    """Marks for each axis, whose products cover the table's."""
    if table.ndim == 1:
        yield from [[table]] * bool(table.any())
        return
    alike: dict[bytes, list[int]] = {}
    for index, row in enumerate(table):
        alike.setdefault(row.tobytes(), []).append(index)
    uncovered = table.copy()
    for first, *_ in sorted(alike.values(), key=lambda rows: -len(rows) * table[rows[0]].sum()):
        if (left := uncovered[first].copy()).any():
            rows = table[:, left].all(axis=1)
            uncovered[rows] &= ~left
            yield from ([np.asarray(rows), *rest] for rest in _products(left))


def _domain(marks: Marks, low: float, high: float) -> Domain:
    """The last mark also tells of all sizes from there to `high`."""
    first, last = (int(index) for index in np.flatnonzero(marks)[[0, -1]])
    end = high if marks[-1] else int(low) + last
    if marks[first : last + 1].all():
        return Domain(int(low) + first, end)
    return Domain(int(low) + first, end, marks[first : last + 2])


class _Intervals:
    """Interval arithmetic on arrays of floats. A condition lies between False and True."""

    def __init__(self, cells: Mapping[Symbol, tuple[Any, Any]]) -> None:
        self._found: dict[Term, tuple[Any, Any]] = {}
        self._found.update(cells.items())

    def of(self, term: Term | int) -> tuple[Any, Any]:
        if not isinstance(term, Term):
            return float(term), float(term)
        if term not in self._found:
            with np.errstate(invalid="ignore"):
                self._found[term] = self._new(term)
        return self._found[term]

    def _new(self, term: Term) -> tuple[Any, Any]:
        if isinstance(term, Symbol):
            formula = formula_of(term)
            if not isinstance(formula, Closed):
                return self.of(formula)
            low, high = (_rising(formula, end) for end in self.of(formula.argument))
            return low, high
        if isinstance(term, Dim):
            low, high = self.of(term.const)
            for monomial, coefficient in term.terms.items():
                factors = map(self.of, monomial)
                least, most = functools.reduce(_times, factors, self.of(coefficient))
                low, high = _exact(low + least), _exact(high + most)
            return low, high
        if isinstance(term, Compare):
            low, high = self.of(term.dim)
            if term.relation == ">=":
                return np.greater_equal(low, 0), np.greater_equal(high, 0)
            zero = np.equal(low, 0) & np.equal(high, 0), np.less_equal(low, 0) & (high >= 0)
            return zero if term.relation == "==" else (~zero[1], ~zero[0])
        if isinstance(term, Junction | Extremum):
            is_least = term.is_and if isinstance(term, Junction) else not term.is_max
            parts = term.parts if isinstance(term, Junction) else term.args
            pick = np.minimum if is_least else np.maximum
            lows, highs = zip(*map(self.of, parts))
            return functools.reduce(pick, lows), functools.reduce(pick, highs)
        if isinstance(term, Quotient):
            top, bottom = self.of(term.top), self.of(term.bottom)
            low = np.minimum(*(_floor(top[0], by) for by in bottom))
            high = np.maximum(*(_floor(top[1], by) for by in bottom))
            return np.where(bottom[0] >= 1, low, -np.inf), np.where(bottom[0] >= 1, high, np.inf)
        assert isinstance(term, Choice)
        (surely, maybe), yes, no = self.of(term.test), self.of(term.yes), self.of(term.no)
        low = np.minimum(np.where(maybe, yes[0], np.inf), np.where(surely, np.inf, no[0]))
        return low, np.maximum(np.where(maybe, yes[1], -np.inf), np.where(surely, -np.inf, no[1]))


def _times(a: tuple[Any, Any], b: tuple[Any, Any]) -> tuple[Any, Any]:
    corners = [np.where((x == 0) | (y == 0), 0.0, x * y) for x in a for y in b]
    low, high = functools.reduce(np.minimum, corners), functools.reduce(np.maximum, corners)
    return _exact(low), _exact(high)


def _rising(function: Closed, end: Any) -> Any:
    finite = np.atleast_1d(np.clip(end, 0, _EXACT_FLOAT)).astype(np.int64)
    return _exact(np.where(np.isposinf(end), np.inf, function.at(finite).reshape(np.shape(end))))


def _floor(top: Any, bottom: Any) -> Any:
    return np.where(np.isinf(top), top, np.floor_divide(top, np.maximum(bottom, 1)))


def _exact(numbers: Any) -> Any:
    if np.any(np.isfinite(numbers) & (np.abs(numbers) > _EXACT_FLOAT)):
        raise OverflowError
    return numbers
