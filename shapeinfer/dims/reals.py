"""Floats in shape arithmetic, as fractions of formulas that are exact up to known sizes."""

from __future__ import annotations

import enum
import math
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from shapeinfer.dims.division import floor_div
from shapeinfer.dims.expr import Dim, Size, Test, same
from shapeinfer.dims.factoring import divide_exactly
from shapeinfer.dims.intervals import Ranges, bounds
from shapeinfer.dims.logic import choose

if TYPE_CHECKING:
    from shapeinfer.dims.traces import Trace

FLOAT16_EXACT = 1 << 11  # every integer up to here is a float16
FLOAT32_EXACT = 1 << 24
FLOAT64_EXACT = 1 << 53
LEAST_USEFUL_SIZE = 1 << 14  # exactness only below this is not worth assuming
_LARGEST = {FLOAT16_EXACT: 65504}  # other floats hold any size


class InexactError(ArithmeticError):
    """The float's value cannot be written as a formula."""


class Precision(enum.IntEnum):
    EXACT = 0
    ROUNDED = 1  # one rounded division, which cannot cross an integer
    SHIFTED = 2  # an exact number added to that: it still cannot, but is fit only for rounding
    APPROXIMATE = 3  # a rounded product, which can


@dataclass(frozen=True, eq=False)
class Real:
    """The float `top / bottom`, with `bottom > 0`, wherever all of `provisos` hold."""

    top: Size
    bottom: Size = 1
    limit: int = FLOAT64_EXACT
    precision: Precision = Precision.EXACT
    provisos: tuple[Test, ...] = ()
    trace: Trace | None = None  # where it is not exact: the steps that a runtime takes

    @staticmethod
    def of(number: Real | float | Dim) -> Real:
        if isinstance(number, Real):
            return number
        if isinstance(number, Dim | int):
            return Real(number)
        if not math.isfinite(number):
            raise InexactError
        return Real(*float(number).as_integer_ratio())

    def stored_in(self, limit: int) -> Real:
        """This number after a cast to the float type that is exact up to `limit`."""
        if not self.precision:
            return _exact(self.top, self.bottom, limit, self.provisos)
        if limit < self.limit:
            raise InexactError
        return replace(self, trace=None)

    def __neg__(self) -> Real:
        return replace(self, top=-self.top, trace=None)

    def __add__(self, other: Real | float) -> Real:
        if _is(other, 0):
            return self
        rough, exact = sorted((self, Real.of(other)), key=lambda number: -number.precision)
        if rough.precision is Precision.ROUNDED and not exact.precision:
            return _shifted(rough, exact)
        a, b, limit, provisos = self._operands(other)
        assert isinstance(a.bottom, int) and isinstance(b.bottom, int)
        bottom = max(a.bottom, b.bottom)
        top = a.top * (bottom // a.bottom) + b.top * (bottom // b.bottom)
        return _exact(top, bottom, limit, provisos)

    __radd__ = __add__

    def __sub__(self, other: Real | float) -> Real:
        return self + -other

    def __rsub__(self, other: float) -> Real:
        return -self + other

    def __mul__(self, other: Real | float) -> Real:
        a, b, limit, provisos = self._operands(other)
        return _exact(a.top * b.top, a.bottom * b.bottom, limit, provisos)

    __rmul__ = __mul__

    def __truediv__(self, other: Real | float) -> Real:
        if _is(other, 1):
            return self
        a, b, limit, provisos = self._operands(other)
        if bounds(b.top)[1] < 0:
            a, b = -a, -b
        if bounds(b.top)[0] <= 0:
            raise InexactError
        top, bottom = a.top * b.bottom, a.bottom * b.top
        if (whole := divide_exactly(top, bottom)) is not None:
            return _exact(whole, 1, limit, provisos)
        quotient = _exact(top, bottom, limit, provisos)
        if quotient.precision or (
            isinstance(quotient.bottom, int) and quotient.bottom.bit_count() == 1
        ):
            return quotient
        if is_steep(quotient.top, limit):
            raise InexactError
        fits = _fits(quotient.top, limit - 1, provisos)
        return Real(quotient.top, quotient.bottom, limit, Precision.ROUNDED, fits)

    def __rtruediv__(self, other: float) -> Real:
        return Real.of(other) / self

    def floor(self) -> Size:
        """Of the true fraction; the float's own may be 1 off where it is approximate."""
        return floor_div(self.top, self.bottom)

    def _operands(self, other: Real | float) -> tuple[Real, Real, int, tuple[Test, ...]]:
        other = Real.of(other)
        if self.precision or other.precision:
            raise InexactError
        provisos = tuple(dict.fromkeys(self.provisos + other.provisos))
        return self, other, min(self.limit, other.limit), provisos


def one_of(test: Test, yes: Real | float, no: Real | float) -> Real:
    """`yes if test else no`, of two whole floats."""
    a, b, limit, provisos = Real.of(yes)._operands(no)
    has_type = isinstance(yes, Real) or isinstance(no, Real)  # a number does not tell its own
    if not has_type or not same(a.bottom, 1) or not same(b.bottom, 1):
        raise InexactError
    return Real(choose(test, a.top, b.top), 1, limit, Precision.EXACT, provisos)


def _is(number: Real | float, value: int) -> bool:
    return isinstance(number, float) and number == value


def _exact(top: Size, bottom: Size, limit: int, provisos: tuple[Test, ...]) -> Real:
    """A fraction whose numerator must fit the float's mantissa."""
    parts = [top.const, *top.terms.values()] if isinstance(top, Dim) else [top]
    if isinstance(bottom, int) and (shared := math.gcd(bottom, *parts)) > 1:
        return _exact(floor_div(top, shared), bottom // shared, limit, provisos)
    # Powers of two go to the float's exponent, as far as that reaches.
    twos = (shared := math.gcd(*parts)) & -shared or 1
    largest = _LARGEST.get(limit, 1 << 63)
    is_tiny = isinstance(bottom, int) and bottom > largest << 8
    if is_tiny or is_steep(floor_div(top, twos), limit):
        if limit < FLOAT32_EXACT:
            raise InexactError
        # Relative error is 1/limit, so below this the result is off by less than 1.
        size = floor_div(top, bottom)
        return Real(top, bottom, limit, Precision.APPROXIMATE, _fits(size, limit // 4, provisos))
    most = min((limit - 1) * twos, max(largest, limit))
    return Real(top, bottom, limit, Precision.EXACT, _fits(top, most, provisos))


def is_steep(size: Size, limit: int) -> bool:
    """Whether it passes the limit at sizes so small that a bound on them would be of no use."""
    if not isinstance(size, Dim):
        return abs(size) >= limit
    useful = min(LEAST_USEFUL_SIZE, limit >> 4)
    if abs(size.const) * 2 > limit:
        return True
    if max(map(abs, size.terms.values())) * useful <= limit:
        return False
    low, high = Ranges(lambda x: (max(x.low, -useful), min(x.high, useful))).of(size)
    return max(-low, high) > limit


def _shifted(quotient: Real, shift: Real) -> Real:
    """Two roundings together move the sum by less than `1 / bottom`, if its numerators are small.

    Where the sum is whole, the quotient has the bottom of a float, and was not rounded at all.
    """
    limit, scaled = min(quotient.limit, shift.limit), quotient.top * shift.bottom
    provisos = _fits(scaled, limit // 2 - 1, quotient.provisos + shift.provisos)
    top, bottom = scaled + shift.top * quotient.bottom, quotient.bottom * shift.bottom
    if is_steep(top, limit // 2):
        raise InexactError
    return Real(top, bottom, limit, Precision.SHIFTED, _fits(top, limit // 2 - 1, provisos))


def _fits(size: Size, limit: int, provisos: tuple[Test, ...]) -> tuple[Test, ...]:
    tests = (*provisos, size <= limit, size >= -limit)
    return tuple(test for test in dict.fromkeys(tests) if not same(test, True))
