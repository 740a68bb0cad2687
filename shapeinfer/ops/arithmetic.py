"""The arithmetic in which exporters compute shapes, on integers and on floats."""

from __future__ import annotations

from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from shapeinfer.dims import Real, Size, choose, maximum, minimum, product, same, total, trunc_div
from shapeinfer.dims.reals import InexactError
from shapeinfer.dims.roots import square_root
from shapeinfer.graph import Array, Op
from shapeinfer.ops.elementwise import Binary, Elementwise, Span, Unary, Variadic
from shapeinfer.ops.shared.numerics import along_axis, widened
from shapeinfer.ops.shared.relations import broadcast, has_axis
from shapeinfer.solver import Rules, Solver, Tensor
from shapeinfer.solver.wrapping import Modular

_MOST_POWER = 8


def _are_floats(*elements: Any) -> bool:
    return any(isinstance(element, Real | float) for element in elements)


def _whole(s: Solver, x: Real, up: bool) -> Real:
    return Real(s.whole(x, up), 1, x.limit)


def _extreme(s: Solver, is_max: bool, elements: tuple[Any, ...]) -> Any:
    pick = maximum if is_max else minimum
    if not _are_floats(*elements):
        return pick(*elements)
    reals = [Real.of(e) for e in elements if e != (-np.inf if is_max else np.inf)]
    if any(real.precision for real in reals):
        raise InexactError
    bottom = max(real.bottom for real in reals)
    top = pick(*(real.top * (bottom // real.bottom) for real in reals))
    provisos = tuple(test for real in reals for test in real.provisos)
    return Real(top, bottom, min(real.limit for real in reals), provisos=provisos)


def _root(s: Solver, x: Real) -> Real:
    """Only the root of a square is a formula: the side of a grid, from its number of cells."""
    root = square_root(s.simplify(x.top)) if same(x.bottom, 1) and not x.precision else None
    if root is None:
        raise InexactError
    return Real(maximum(root, -root), 1, x.limit, provisos=x.provisos)


@dataclass(frozen=True)
class Add(Modular, Binary):
    monotone = True

    def eval(self, a: Array, b: Array) -> Any:
        return np.add(a, b)

    def on_formulas(self, s: Solver, a: Any, b: Any) -> Any:
        return a + b


@dataclass(frozen=True)
class Sub(Modular, Binary):
    monotone = True

    def eval(self, a: Array, b: Array) -> Any:
        return np.subtract(a, b)

    def on_formulas(self, s: Solver, a: Any, b: Any) -> Any:
        return a - b


@dataclass(frozen=True)
class Mul(Modular, Binary):
    monotone = True

    def eval(self, a: Array, b: Array) -> Any:
        return np.multiply(a, b)

    def on_formulas(self, s: Solver, a: Any, b: Any) -> Any:
        return a * b


class _Division(Binary):
    def rules(self, s: Solver, a: Tensor, b: Tensor, y: Tensor) -> Rules:
        yield from super().rules(s, a, b, y)
        numbers = b.known.value
        has_zero = numbers is not None and numbers.dtype.kind in "iu" and not numbers.all()
        if has_zero and s.proves(y.size >= 1):
            s.reject("the divisor {} cannot be 0", b)


@dataclass(frozen=True)
class Div(_Division):
    """True division of floats; integers round toward zero."""

    def eval(self, a: Array, b: Array) -> Any:
        if a.dtype.kind not in "iu":
            return np.true_divide(a, b).astype(a.dtype)
        return (a - np.fmod(a, _divisor(b))) // b

    def is_monotone(self, s: Solver, spans: list[Span]) -> bool:
        return same(*spans[1]) and s.proves(spans[1][0] != 0)

    def on_formulas(self, s: Solver, a: Any, b: Any) -> Any:
        if _are_floats(a, b):
            return _simplified(s, a) / _simplified(s, b, divisor=True)
        s.require(b != 0, "the divisor {} cannot be 0", b)
        return trunc_div(a, b)


def _divisor(b: Array) -> Array:
    if b.dtype.kind in "iu" and not b.all():
        raise ZeroDivisionError("integer division by zero")
    return b


def _simplified(s: Solver, number: Real | float, divisor: bool = False) -> Real:
    real = Real.of(number)
    top: Size = s.simplify(real.top)
    if divisor and s.proves(top >= 1):
        top = maximum(top, 1)  # shows its sign to arithmetic that sees only the symbols' bounds
    return Real(top, real.bottom, real.limit, real.precision, real.provisos)


@dataclass(frozen=True)
class FloorDiv(_Division):
    def eval(self, a: Array, b: Array) -> Any:
        return np.floor_divide(a, _divisor(b))

    def on_formulas(self, s: Solver, a: Any, b: Any) -> Any:
        if _are_floats(a, b):
            return _whole(s, _simplified(s, a) / _simplified(s, b, divisor=True), up=False)
        s.require(b != 0, "the divisor {} cannot be 0", b)
        return a // b


@dataclass(frozen=True)
class Mod(_Division):
    """The remainder has the divisor's sign, or with `truncates` the dividend's."""

    truncates: bool = False

    def eval(self, a: Array, b: Array) -> Any:
        return (np.fmod if self.truncates else np.mod)(a, _divisor(b))

    def on_formulas(self, s: Solver, a: Any, b: Any) -> Any:
        if _are_floats(a, b):
            raise InexactError
        s.require(b != 0, "the divisor {} cannot be 0", b)
        return a - b * trunc_div(a, b) if self.truncates else a % b


@dataclass(frozen=True)
class Pow(Elementwise):
    def rules(self, s: Solver, base: Tensor, exponent: Tensor, y: Tensor) -> Rules:
        s.equals(y.dtype, base.dtype)
        yield from broadcast(s, y, base, exponent)

    def eval(self, base: Array, exponent: Array) -> Any:
        if base.dtype.kind in "iu" and exponent.dtype.kind == "i" and (exponent < 0).any():
            exponent = exponent.astype(np.float64)
        return np.power(base, exponent).astype(base.dtype)

    def on_formulas(self, s: Solver, base: Any, exponent: Any) -> Any:
        if isinstance(base, Real) and isinstance(exponent, float) and exponent == 0.5:
            return _root(s, base)
        if not isinstance(exponent, int | float) or exponent not in range(1, _MOST_POWER + 1):
            raise InexactError
        factors = [base] * int(exponent)
        return reduce(Real.__mul__, factors) if _are_floats(base) else product(factors)


@dataclass(frozen=True)
class Sum(Modular, Variadic):
    def eval(self, *arrays: Array) -> Any:
        return reduce(np.add, arrays)

    def on_formulas(self, s: Solver, *elements: Any) -> Any:
        return sum(elements, Real(0)) if _are_floats(*elements) else total(elements)


@dataclass(frozen=True)
class Mean(Variadic):
    def eval(self, *arrays: Array) -> Any:
        return (reduce(np.add, map(widened, arrays)) / len(arrays)).astype(arrays[0].dtype)


@dataclass(frozen=True)
class Min(Variadic):
    monotone = True

    def eval(self, *arrays: Array) -> Any:
        return reduce(np.minimum, arrays)

    def on_formulas(self, s: Solver, *elements: Any) -> Any:
        return _extreme(s, False, elements)


@dataclass(frozen=True)
class Max(Variadic):
    monotone = True

    def eval(self, *arrays: Array) -> Any:
        return reduce(np.maximum, arrays)

    def on_formulas(self, s: Solver, *elements: Any) -> Any:
        return _extreme(s, True, elements)


@dataclass(frozen=True)
class Clip(Elementwise):
    monotone = True

    def rules(
        self, s: Solver, x: Tensor, low: Tensor | None, high: Tensor | None, y: Tensor
    ) -> None:
        s.like(y, x)
        for bound in (low, high):
            if bound is not None:
                s.equals(bound.size, 1, "a bound is one number")
        self._follow_span(s, [x, low, high], y)

    def eval(self, x: Array, low: Array | None = None, high: Array | None = None) -> Any:
        for bound, keep in ((low, np.maximum), (high, np.minimum)):
            if bound is not None:
                x = keep(x, bound.reshape(()).astype(x.dtype))
        return x

    def on_formulas(self, s: Solver, x: Any, low: Any, high: Any) -> Any:
        x = x if low is None else _extreme(s, True, (x, low))
        return x if high is None else _extreme(s, False, (x, high))


@dataclass(frozen=True)
class Neg(Modular, Unary):
    monotone = True

    def eval(self, x: Array) -> Any:
        return np.negative(x)

    def on_formulas(self, s: Solver, x: Any) -> Any:
        return -x


@dataclass(frozen=True)
class Abs(Unary):
    def eval(self, x: Array) -> Any:
        return np.abs(x)

    def on_formulas(self, s: Solver, x: Any) -> Any:
        return _extreme(s, True, (x, -x))


@dataclass(frozen=True)
class Relu(Unary):
    def eval(self, x: Array) -> Any:
        return np.maximum(x, np.zeros((), x.dtype))

    def on_formulas(self, s: Solver, x: Any) -> Any:
        return _extreme(s, True, (x, 0.0 if _are_floats(x) else 0))


@dataclass(frozen=True)
class Sign(Unary):
    def eval(self, x: Array) -> Any:
        return np.sign(x)

    def on_formulas(self, s: Solver, x: Any) -> Any:
        if _are_floats(x):
            raise InexactError
        return choose(x > 0, 1, choose(x < 0, -1, 0))


@dataclass(frozen=True)
class Floor(Unary):
    def eval(self, x: Array) -> Any:
        return np.floor(x).astype(x.dtype)

    def on_formulas(self, s: Solver, x: Any) -> Any:
        return _whole(s, x, up=False) if _are_floats(x) else x


@dataclass(frozen=True)
class Ceil(Unary):
    def eval(self, x: Array) -> Any:
        return np.ceil(x).astype(x.dtype)

    def on_formulas(self, s: Solver, x: Any) -> Any:
        return _whole(s, x, up=True) if _are_floats(x) else x


@dataclass(frozen=True)
class Round(Unary):
    """Halves go to the even neighbour."""

    def eval(self, x: Array) -> Any:
        return np.rint(x).astype(x.dtype)

    def on_formulas(self, s: Solver, x: Any) -> Any:
        if not _are_floats(x):
            return x
        above = x + 0.5
        nearest = s.whole(above)
        is_half = above.top % above.bottom == 0
        return Real(choose(is_half, nearest - nearest % 2, nearest), 1, x.limit)


@dataclass(frozen=True)
class Reciprocal(Unary):
    def eval(self, x: Array) -> Any:
        return np.reciprocal(x)

    def on_formulas(self, s: Solver, x: Any) -> Any:
        return 1.0 / _simplified(s, x, divisor=True)


@dataclass(frozen=True)
class Sqrt(Unary):
    def eval(self, x: Array) -> Any:
        return np.sqrt(x)

    def on_formulas(self, s: Solver, x: Any) -> Any:
        return _root(s, Real.of(x))


@dataclass(frozen=True)
class BiasAdd(Op):
    """Add a vector along one axis, with no broadcasting."""

    axis: int = -1

    def rules(self, s: Solver, x: Tensor, bias: Tensor, y: Tensor) -> None:
        s.like(y, x)
        s.same_dtype(x, bias)
        has_axis(s, x, self.axis)
        s.equals(s.shape(bias, 1)[0], x.shape[self.axis], "each channel has one bias")

    def eval(self, x: Array, bias: Array) -> Any:
        return x + along_axis(bias.reshape(x.shape[self.axis]), self.axis, x.ndim)
