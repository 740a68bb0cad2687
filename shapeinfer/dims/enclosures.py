"""Bounds on a traced float once it is rounded, from the errors that its steps can make."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from fractions import Fraction
from typing import NamedTuple, TypeAlias

from shapeinfer.dims.division import floor_div
from shapeinfer.dims.expr import Dim, Size, Test, same
from shapeinfer.dims.extrema import extremum, maximum
from shapeinfer.dims.factoring import divide_exactly, factorize
from shapeinfer.dims.logic import choose
from shapeinfer.dims.reals import InexactError, Real
from shapeinfer.dims.traces import Trace

_MOST_BOTTOM = 4096  # of the fraction that a constant is read as
_FINEST = 2**-31  # a smaller error would only make the coefficients of bounds larger
_MOST_CASES = 8  # fractions under one `min` or `max`
_LARGEST = 1 << 64  # coefficients below it stay far from overflow and from subnormal floats


class Ratio(NamedTuple):
    """A float within `error * size / bottom` of `top / bottom`. `size >= abs(top)`."""

    top: Size
    bottom: Size
    size: Size
    error: float = 0


class Extreme(NamedTuple):
    is_max: bool
    parts: tuple[Rough, ...]


Rough: TypeAlias = "Ratio | Extreme"


def nearest_even(top: Size, bottom: Size) -> Size:
    above = floor_div(2 * top + bottom, 2 * bottom)
    return choose((2 * top + bottom) % (2 * bottom) == 0, above - above % 2, above)


def rounded(top: Size, bottom: Size, mode: str) -> Size:
    """`mode` is "floor", "ceil" or "rint", and `bottom` is positive."""
    if mode == "rint":
        return nearest_even(top, bottom)
    return floor_div(top if mode == "floor" else top + bottom - 1, bottom)


def over_cases(rough: Rough, size_of: Callable[[Ratio], Size]) -> Size:
    """Rounding keeps order, so it goes through `min` and `max`."""
    if isinstance(rough, Ratio):
        return size_of(rough)
    return extremum(rough.is_max, [over_cases(part, size_of) for part in rough.parts])


@dataclass
class Enclosure:
    """`proves` and `simplify` tell what is known. `isqrt` names the root of a size."""

    proves: Callable[[Test], bool]
    simplify: Callable[[Size], Size]
    isqrt: Callable[[Size], Size]
    _found: dict[tuple[Trace | Real, int], Rough] = field(default_factory=dict)

    def bounds(
        self, trace: Trace, mode: str, provisos: list[Test] | None = None
    ) -> tuple[Size, Size]:
        """The least and the greatest result. Given a list, shorter ones that hold where it says."""
        low = over_cases(self.of(trace, -1), lambda r: _edge(r, mode, -1, provisos))
        high = over_cases(self.of(trace, 1), lambda r: _edge(r, mode, 1, provisos))
        return self.simplify(low), self.simplify(high)

    def of(self, node: Trace | Real, side: int = 0) -> Rough:
        """A root has no fraction, and gets one from above (`side` 1) or from below (-1)."""
        if (node, side) not in self._found:
            self._found[node, side] = (
                self._leaf(node) if isinstance(node, Real) else self._step(node, side)
            )
        return self._found[node, side]

    def _step(self, node: Trace, side: int) -> Rough:
        op, unit = node.op, 1 / node.limit
        if op in ("log", "rint") or (op in ("sqrt", "root") and not side):
            raise InexactError
        if op in ("mul", "div", "square") and any(_has_root(o) for o in node.operands):
            return self._with_root(node, side)
        sides = (side, -side if op == "sub" else side)
        a, *others = (self.of(operand, each) for operand, each in zip(node.operands, sides))
        if op in ("min", "max"):
            return _extreme(op == "max", [a, *others])
        if op == "cast":
            return _each(a, lambda r: r._replace(error=r.error + unit))
        if op in ("sqrt", "root"):
            return _each(a, lambda r: self._root(r, side, unit))
        return self._combined(op, a, others[0] if others else a, unit)

    def _with_root(self, node: Trace, side: int) -> Rough:
        """A bound on a product follows from bounds on its factors only if none is negative."""
        first, second = node.operands[0], node.operands[-1]
        lows = self.of(first, -1), self.of(second, -1)
        if any(_sign(low) < 0 for low in lows):
            raise InexactError
        a, b = self.of(first, side), self.of(second, -side if node.op == "div" else side)
        if node.op == "div":
            self._inverse(lows[1])  # raises unless the divisor is positive
        return self._combined(node.op, a, b, 1 / node.limit)

    def _combined(self, op: str, a: Rough, b: Rough, unit: float) -> Rough:
        if op in ("add", "sub"):
            b = _negated(b) if op == "sub" else b
            return _each(a, lambda x: _each(b, lambda y: _sum(x, y, unit)))
        # A division may be done as a product with the reciprocal, and a power less exactly.
        return _product(a, self._inverse(b) if op == "div" else b, unit * (1 + (op != "mul")))

    def _leaf(self, real: Real) -> Ratio:
        top, bottom, error = self.simplify(real.top), real.bottom, 0.0
        if isinstance(top, int) and isinstance(bottom, int) and bottom > _MOST_BOTTOM:
            exact = Fraction(top, bottom)
            meant = exact.limit_denominator(_MOST_BOTTOM)
            if meant and abs(meant - exact) <= abs(meant) / (1 << 24):
                top, bottom, error = (
                    meant.numerator,
                    meant.denominator,
                    float(abs(exact / meant - 1)),
                )
        size = top if self.proves(top >= 0) else maximum(top, -top)
        return Ratio(top, bottom, size, error)

    def _inverse(self, rough: Rough) -> Rough:
        if isinstance(rough, Extreme):
            if len({_sign(part) for part in rough.parts}) > 1:
                raise InexactError
            return Extreme(not rough.is_max, tuple(map(self._inverse, rough.parts)))
        sign = _sign(rough)
        if not self.proves(rough.size >= 1):
            raise InexactError
        return Ratio(sign * rough.bottom, rough.size, rough.bottom, rough.error)

    def _root(self, r: Ratio, side: int, unit: float) -> Ratio:
        if _sign(r) < 0:
            raise InexactError
        # Scaled up, so that the root of a small size is not off by much.
        scale = 1 if isinstance(r.bottom, int) and r.bottom >= _MOST_BOTTOM else 64
        top = self.isqrt(r.top * r.bottom * scale**2) + (side > 0)
        return Ratio(top, r.bottom * scale, top, r.error + 2 * unit)


def _has_root(node: Trace | Real) -> bool:
    parts = node.walk() if isinstance(node, Trace) else ()
    return any(isinstance(part, Trace) and part.op in ("sqrt", "root") for part in parts)


def _each(rough: Rough, change: Callable[[Ratio], Rough], flips: bool = False) -> Rough:
    if isinstance(rough, Ratio):
        return change(rough)
    return _extreme(rough.is_max != flips, [_each(part, change, flips) for part in rough.parts])


def _extreme(is_max: bool, parts: list[Rough]) -> Extreme:
    if _count(found := Extreme(is_max, tuple(parts))) > _MOST_CASES:
        raise InexactError
    return found


def _count(rough: Rough) -> int:
    return 1 if isinstance(rough, Ratio) else sum(map(_count, rough.parts))


def _sign(rough: Rough) -> int:
    """1 if the float is never negative, and -1 if it is never positive."""
    if isinstance(rough, Ratio):
        signs = {sign for sign in (1, -1) if same(sign * rough.top, rough.size)}
    else:
        signs = {_sign(part) for part in rough.parts}
        signs = {1 if rough.is_max else -1} if len(signs) > 1 else signs
    if not signs:
        raise InexactError
    return max(signs)


def _negated(rough: Rough) -> Rough:
    return _each(rough, lambda r: r._replace(top=-r.top), flips=True)


def _sum(a: Ratio, b: Ratio, unit: float) -> Ratio:
    top, size = a.top * b.bottom + b.top * a.bottom, a.size * b.bottom + b.size * a.bottom
    return _reduced(Ratio(top, a.bottom * b.bottom, size, max(a.error, b.error) + unit))


def _product(a: Rough, b: Rough, unit: float) -> Rough:
    if isinstance(a, Extreme):
        return _each(a, lambda part: _product(b, part, unit), flips=_sign(b) < 0)
    if isinstance(b, Extreme):
        return _product(b, a, unit)
    error = a.error + b.error + unit
    return _reduced(Ratio(a.top * b.top, a.bottom * b.bottom, a.size * b.size, error))


def _reduced(r: Ratio) -> Ratio:
    parts = [r.top, r.bottom, r.size]
    for factor in factorize(r.bottom)[1] if isinstance(r.bottom, Dim) else ():
        smaller = [divide_exactly(part, factor) for part in parts]
        if factor.table.ranges.of(factor)[0] >= 0 and all(part is not None for part in smaller):
            parts = [part for part in smaller if part is not None]
    numbers = [
        c for p in parts for c in ([p.const, *p.terms.values()] if isinstance(p, Dim) else [p])
    ]
    shared = math.gcd(*numbers)
    if max(map(abs, numbers)) > _LARGEST * shared:
        raise InexactError
    top, bottom, size = (floor_div(part, shared) for part in parts)
    return Ratio(top, bottom, size, r.error)


def _edge(r: Ratio, mode: str, side: int, provisos: list[Test] | None) -> Size:
    """The float times `bottom` is less than `slack + 1` from `top`."""
    if not r.error and mode != "rint":
        return rounded(r.top, r.bottom, mode)
    top, bottom, size = r.top, r.bottom, r.size
    if mode == "rint":
        top, bottom, size = 2 * top + bottom, 2 * bottom, 2 * size
    # The margin covers the products of errors, which the sums above leave out.
    steps = 1 << int(-math.log2(max(r.error, _FINEST) * 1.01))
    slack: Size = 0
    if provisos is None:
        slack = floor_div(size, steps)
    else:
        provisos.append(size < steps)
    if mode == "ceil":
        return rounded(top + side * slack + (side > 0), bottom, mode)
    return floor_div(top + side * slack - (side < 0), bottom)
