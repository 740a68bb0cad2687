"""Exact sets of sizes for conditions on one symbol.

A formula made of sums, divisions by constants, `min` and `max` is, from some size on, a line plus
a periodic part. A condition on it is then decided by trying the sizes up to one period past that.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from itertools import permutations
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from shapeinfer import limits
from shapeinfer.dims.expr import (
    Choice,
    Compare,
    Cond,
    Dim,
    Extremum,
    Junction,
    Monomial,
    Quotient,
    Size,
    Symbol,
    Term,
    Test,
    lone_atom,
)
from shapeinfer.dims.logic import all_of, any_of
from shapeinfer.dims.rewrite import evaluate

_INT64_SAFE = 1 << 40
_LARGEST_START = 1 << 22  # times a slope of `_INT64_SAFE`, it still fits the tables' 64 bits
_LONGEST_STAIR = 1 << 12
Number = int | Fraction


class _Profile(NamedTuple):
    """From `start` on, `f(x) - slope*x` has this period and lies in `[below, above]`."""

    start: int
    period: int
    slope: Number = 0
    below: Number = 0
    above: Number = 0


class _NotPeriodic(Exception):
    pass


def _profile(term: Term | int) -> _Profile:
    if not isinstance(term, Term):
        if abs(term) > _INT64_SAFE:
            raise _NotPeriodic
        return _Profile(0, 1, 0, term, term)
    found: _Profile | None = term.table.cache.get((_profile, term))
    if found is None:
        found = _new_profile(term)
        if max(found.period, found.slope, -found.slope, -found.below, found.above) > _INT64_SAFE:
            raise _NotPeriodic
        term.table.cache[_profile, term] = found
    return found


def _new_profile(term: Term) -> _Profile:
    if isinstance(term, Symbol):
        return _Profile(0, 1, 1)
    if isinstance(term, Dim):
        if any(abs(c) > _INT64_SAFE for c in term.terms.values()):
            raise _NotPeriodic
        scaled = [_summand(m, c) for m, c in term.terms.items()]
        return _Profile(
            *_together([p for _, p in scaled]),
            sum(c * p.slope for c, p in scaled),
            sum(c * (p.below if c > 0 else p.above) for c, p in scaled) + term.const,
            sum(c * (p.above if c > 0 else p.below) for c, p in scaled) + term.const,
        )
    if isinstance(term, Quotient):
        if not isinstance(term.bottom, int):
            bottom = _profile(term.bottom)
            if not isinstance(term.top, int) or bottom.slope <= 0:
                raise _NotPeriodic
            start = max(bottom.start, _crossing(bottom, _profile(abs(term.top))))
            return _Profile(start, 1, 0, -(term.top < 0), -(term.top < 0))
        top, by = _profile(term.top), term.bottom
        period = top.period * by // math.gcd(int(top.slope * top.period), by)
        below, above = Fraction(top.below - by + 1, by), Fraction(top.above, by)
        return _Profile(top.start, period, Fraction(top.slope, by), below, above)
    if isinstance(term, Extremum):
        args = [_profile(arg) for arg in term.args]
        slope = (max if term.is_max else min)(p.slope for p in args)
        winners = [p for p in args if p.slope == slope]
        crossings = [_crossing(winners[0], p) for p in args if p.slope != slope]
        return _either(winners, max([0, *crossings, *(p.start for p in args)]), 1)
    if isinstance(term, Choice):
        test, yes, no = _profile(term.test), _profile(term.yes), _profile(term.no)
        if test.period == 1:
            holds = evaluate(term.test, dict.fromkeys(term.symbols, test.start))
            return _either([yes if holds else no], test.start, 1)
        if yes.slope != no.slope:
            raise _NotPeriodic
        return _either([yes, no], test.start, test.period)
    if isinstance(term, Compare):
        dim = _profile(term.dim)
        if dim.slope:
            return _Profile(max(dim.start, _crossing(dim, _profile(0))), 1)
        return _Profile(dim.start, dim.period)
    assert isinstance(term, Junction)
    return _Profile(*_together([_profile(part) for part in term.parts]))


def _summand(monomial: Monomial, coefficient: int) -> tuple[Number, _Profile]:
    """A product is a line in the end if one factor settles, as in `3 - x*(3 // x)` for `3 % x`."""
    if len(monomial) == 1:
        return coefficient, _profile(monomial[0])
    if len(monomial) == 2:
        for settled, other in permutations(map(_profile, monomial)):
            if not settled.slope and settled.below == settled.above:
                start = max(settled.start, other.start)
                return coefficient * settled.below, other._replace(start=start)
    raise _NotPeriodic


def _together(profiles: list[_Profile]) -> tuple[int, int]:
    return max(p.start for p in profiles), math.lcm(*(p.period for p in profiles))


def _either(profiles: list[_Profile], start: int, period: int) -> _Profile:
    below, above = min(p.below for p in profiles), max(p.above for p in profiles)
    return _Profile(
        *_together([*profiles, _Profile(start, period)]), profiles[0].slope, below, above
    )


def _crossing(a: _Profile, b: _Profile) -> int:
    """A size from which the steeper of the two stays strictly above the other."""
    steep, flat = (a, b) if a.slope > b.slope else (b, a)
    return int((flat.above - steep.below) // (steep.slope - flat.slope)) + 1


@dataclass(frozen=True, eq=False)
class Domain:
    """A set of integers: those in `[low, high]` that `table` marks. `low` is a member.

    `table[i]` tells of `low + i`, and its last `period` entries repeat. None marks them all.
    """

    low: float
    high: float
    table: NDArray[np.bool_] | None = None
    period: int = 1

    @property
    def is_empty(self) -> bool:
        return self.low > self.high

    def has(self, sizes: Any) -> Any:
        """Whether a size, or each of an array of sizes, is a member."""
        inside = (sizes >= self.low) & (sizes <= self.high)
        if self.table is None:
            return inside
        head = len(self.table) - self.period
        index = sizes - int(self.low)
        repeats = (index >= head) | (index < 0)
        return inside & self.table[index + repeats * (head + (index - head) % self.period - index)]

    def above(self, size: int) -> int | None:
        """The least member from `size` on."""
        size = int(max(size, self.low))
        if self.has(size):
            return size
        ahead = self._marks(size, 0 if self.table is None else len(self.table))
        found = size + int(ahead.argmax()) if ahead.any() else None
        return found if found is not None and found <= self.high else None

    def below(self, size: int) -> int | None:
        """The greatest member up to `size`."""
        size = int(min(size, self.high))
        if self.table is None or size < self.low:
            return size if size >= self.low else None
        if not self.table[-self.period :].any():
            size = min(size, int(self.low) + len(self.table))
        first = max(size - len(self.table), int(self.low))
        return size - int(self._marks(first, size - first + 1)[::-1].argmax())

    def _marks(self, first: int, count: int) -> NDArray[np.bool_]:
        """What the table says of `count` sizes, from one that is at least `low` and may be huge."""
        if self.table is None:
            return np.ones(count, bool)
        head, start = len(self.table) - self.period, first - int(self.low)
        index = np.arange(count) + min(start, head + (start - head) % self.period)
        return self.table[np.minimum(index, head + (index - head) % self.period)]

    def where(self, cond: Cond) -> Domain | None:
        """The members that meet a condition on one symbol; None where that is out of reach."""
        if isinstance(cond, Compare) and isinstance((lone := lone_atom(cond.dim))[0], Symbol):
            edge = -cond.dim.const * lone[1]
            if cond.relation == "==":
                return self.between(edge, edge)
            if cond.relation == ">=" and lone[1] > 0:
                return self.between(edge, math.inf)
            if cond.relation == ">=":
                return self.between(-math.inf, edge)
        if abs(self.low) > _LARGEST_START:
            return None
        try:
            profile = _profile(cond)
        except _NotPeriodic:
            return None
        low = int(self.low)
        period = math.lcm(self.period, profile.period)
        end = max(profile.start, low + (0 if self.table is None else len(self.table))) + period
        if end > self.high:
            end, period = int(self.high) + 2, 1
        if end - low > limits.PERIODIC_TABLE:
            return None
        sizes = np.arange(low, end)
        table = self.has(sizes) & evaluate(cond, {cond.symbols[0]: sizes})
        return _normalized(low, self.high, table, period)

    def staircase(self, dim: Dim) -> Size | None:
        """`k*((x + b) // q) + c`, or a number, that equals a formula of x at every member."""
        symbol = dim.symbols[0]
        try:
            profile = _profile(dim)
        except _NotPeriodic:
            return None
        if abs(self.low) > _LARGEST_START or profile.period > _LONGEST_STAIR:
            return None
        low = int(self.low)
        sizes = np.arange(low, low + profile.period + 1)
        values = evaluate(dim, {symbol: sizes})
        first, rise, run = 1, 0, 1
        if self.table is None and profile.slope and (jump := int((values != values[0]).argmax())):
            height = int(values[jump] - values[0])
            width = Fraction(height) / profile.slope
            if width.denominator == 1 and width >= jump:
                first, rise, run = jump, height, int(width)
        elif profile.slope and self.high == math.inf:
            return None

        def stair(size: Any) -> Any:
            return int(values[0]) + (rise and rise * ((size + run - first - low) // run))

        # Most formulas are no staircase, which numbers show sooner than the proof does.
        late = self.below(max(profile.start, low) + profile.period)
        differs_early = (self.has(sizes) & (values != stair(sizes))).any()
        if differs_early or evaluate(dim, {symbol: late}) != stair(late):
            return None
        candidate: Size = stair(symbol.dim)
        differs = dim != candidate
        part = self.where(differs) if isinstance(differs, Cond) else None
        return candidate if differs is False or (part and part.is_empty) else None

    def between(self, low: float, high: float) -> Domain:
        low, high = max(low, self.low), min(high, self.high)
        if self.table is None or low > high:
            return Domain(low, high)
        head = max(int(self.low) + len(self.table) - self.period - int(low), 0)
        return _normalized(int(low), high, self._marks(int(low), head + self.period), self.period)

    def same_as(self, other: Domain) -> bool:
        """Whether this subset of `other` is all of it."""
        if (self.low, self.high) != (other.low, other.high):
            return False
        if self.table is None:
            return True
        reach = max(len(self.table), 0 if other.table is None else len(other.table))
        reach += math.lcm(self.period, other.period)
        sizes = np.arange(int(self.low), int(min(self.low + reach, self.high + 1)))
        return bool((self.has(sizes) == other.has(sizes)).all())

    @cached_property
    def congruence(self) -> tuple[int, int]:
        """The largest modulus under which all members agree, and their residue."""
        if self.table is None:
            return 1, 0
        offsets = np.flatnonzero(self.table).tolist()
        modulus = math.gcd(*offsets, self.period if self.table[-self.period :].any() else 0) or 1
        return modulus, int(self.low) % modulus

    def conditions(self, size: Size) -> list[Test]:
        """Tests that together say that `size` is a member."""
        tests: list[Test] = [size >= int(self.low)] if self.low > -math.inf else []
        if self.high < math.inf:
            tests.append(size <= int(self.high))
        return tests if self.table is None else [*tests, self._pattern(size, self.table)]

    def _pattern(self, size: Size, table: NDArray[np.bool_]) -> Test:
        low, period = int(self.low), self.period
        if self.high < low + len(table):
            table = table[: int(self.high) - low + 1]
            period = _visible_period(table)
        if period:
            head = len(table) - period
            residues = np.roll(table[head:], (low + head) % period)
            regular = residues[np.arange(low, low + len(table)) % period]
            rule = _residue_test(size, residues)
        else:
            regular, rule = np.zeros_like(table), False

        def among(marked: NDArray[np.bool_], optional: NDArray[np.bool_]) -> list[tuple[int, int]]:
            """Runs that cover the marked sizes. They may take in optional ones, to be fewer."""
            runs = [
                (a, b, a + np.flatnonzero(marked[a : b + 1])) for a, b in _runs(marked | optional)
            ]
            spans = [(a, b) if len(at) > 1 else (at[0], at[0]) for a, b, at in runs if len(at)]
            return [(low + int(a), low + int(b)) for a, b in spans]

        def within(first: int, last: int) -> Test:
            if first == last:
                return size == first
            return all_of(first == low or size >= first, last == self.high or size <= last)

        extra = [within(*run) for run in among(table & ~regular, table)]
        gaps = [
            size != first if first == last else any_of(size < first, size > last)
            for first, last in among(regular & ~table, ~table)
        ]
        return all_of(any_of(rule, *extra), *gaps)


def _normalized(low: int, high: float, table: NDArray[np.bool_], period: int) -> Domain:
    tail = table[-period:]
    period = next(
        p
        for p in range(1, period + 1)
        if not period % p and (p == period or (tail[p:] == tail[:-p]).all())
    )
    irregular = np.flatnonzero(table[period:] != table[:-period])
    table = table[: (int(irregular[-1]) + 1 if len(irregular) else 0) + period]
    if not table.any():
        return Domain(1, 0)
    first = int(table.argmax())
    if first > len(table) - period:
        table = np.concatenate([table, table[-period:]])[: first + period]
    domain = Domain(low + first, high, table[first:], period)
    if high < math.inf or not tail.any():
        last = domain.below(int(min(high, 1 << 64)))
        high = domain.low - 1 if last is None else last
    whole = table[first : int(min(high - low + 1, len(table)))].all()
    return Domain(domain.low, high) if whole else Domain(domain.low, high, domain.table, period)


def _visible_period(table: NDArray[np.bool_]) -> int:
    """The shortest period that the upper two thirds of a finite set show thrice, or 0."""
    upper = table[len(table) // 3 :]
    starts = np.flatnonzero(upper[1:] & ~upper[:-1])
    for period in (starts[1:9] - starts[:1]).tolist():
        if 3 * period <= len(upper) and (upper[period:] == upper[:-period]).all():
            return int(period)
    return 0


def _runs(marks: NDArray[np.bool_]) -> list[tuple[int, int]]:
    edges = np.flatnonzero(np.diff(marks, prepend=False, append=False)).tolist()
    return [(first, after - 1) for first, after in zip(edges[::2], edges[1::2])]


def _residue_test(size: Size, residues: NDArray[np.bool_]) -> Test:
    period = len(residues)
    if residues.all() or not residues.any():
        return bool(residues[0])
    if len(_runs(residues)) > 2 and (parts := _independent_parts(residues)):
        return all_of(*(_residue_test(size, part) for part in parts))
    residue = size % period
    if residues.sum() == period - 1 and period > 2:
        return residue != int(residues.argmin())
    return any_of(
        *(
            residue == first if first == last else all_of(residue >= first, residue <= last)
            for first, last in _runs(residues)
        )
    )


def _independent_parts(residues: NDArray[np.bool_]) -> list[NDArray[np.bool_]]:
    """Residue sets of shorter periods whose intersection is this one, if there are any."""
    period = len(residues)
    parts, met = [], np.ones(period, bool)
    for modulus in (m for m in range(2, period) if not period % m):
        part = np.asarray(residues.reshape(-1, modulus).any(axis=0))
        if (met & ~np.tile(part, period // modulus)).any():
            parts.append(part)
            met &= np.tile(part, period // modulus)
    return parts if (met == residues).all() else []
