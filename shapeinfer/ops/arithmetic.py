"""The arithmetic in which exporters compute shapes, on integers and on floats."""

from __future__ import annotations

from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from shapeinfer.dims import Dim, Real, choose, total, trunc_div
from shapeinfer.dims.reals import InexactError, Precision
from shapeinfer.dims.traces import Trace
from shapeinfer.graph import Array, Op
from shapeinfer.ops.elementwise import Binary, Elementwise, Unary, Variadic
from shapeinfer.ops.powers import Pow as Pow
from shapeinfer.ops.powers import Sqrt as Sqrt
from shapeinfer.ops.shared.floats import (
    Tracing,
    are_floats,
    extreme,
    quotient,
    simplified,
    traced_extreme,
    whole_float,
)
from shapeinfer.ops.shared.numerics import along_axis, widened
from shapeinfer.ops.shared.relations import has_axis
from shapeinfer.solver import Index, Probe, Rules, Solver, Tensor
from shapeinfer.solver.wrapping import Modular


@dataclass(frozen=True)
class Add(Modular, Tracing, Binary):
    step = "add"
    monotone = True

    def eval(self, a: Array, b: Array) -> Any:
        return np.add(a, b)

    def on_formulas(self, s: Solver, a: Any, b: Any) -> Any:
        return a + b


@dataclass(frozen=True)
class Sub(Modular, Tracing, Binary):
    step = "sub"
    monotone = True

    def eval(self, a: Array, b: Array) -> Any:
        return np.subtract(a, b)

    def on_formulas(self, s: Solver, a: Any, b: Any) -> Any:
        return a - b


@dataclass(frozen=True)
class Mul(Modular, Tracing, Binary):
    step = "mul"
    monotone = True

    def eval(self, a: Array, b: Array) -> Any:
        return np.multiply(a, b)

    def on_formulas(self, s: Solver, a: Any, b: Any) -> Any:
        return a * b


class _Division(Binary):
    def rules(self, s: Solver, a: Tensor, b: Tensor, y: Tensor) -> Rules:
        yield from super().rules(s, a, b, y)
        if (yield s.given(y.dtype)).kind in "iu":
            s.each_nonzero(b, "the divisor cannot be 0")

    def element_at(self, p: Probe, index: Index, *tensors: Any) -> Any:
        top, bottom = (p.aligned(x, index) for x in tensors[:2])
        if isinstance(top, Dim) and isinstance(bottom, Dim) and not p.symbols.own(bottom):
            p.symbols.divided(top, bottom)
        return super().element_at(p, index, *tensors)


@dataclass(frozen=True)
class Div(Tracing, _Division):
    """True division of floats; integers round toward zero."""

    step = "div"

    def rules(self, s: Solver, a: Tensor, b: Tensor, y: Tensor) -> Rules:
        yield from super().rules(s, a, b, y)
        dtype = yield s.given(y.dtype)
        # The processor traps on this quotient. Narrower types are widened first.
        if dtype.kind == "i" and dtype.itemsize >= 4:
            reason = "the lowest integer cannot be divided by -1"
            s.each_above(a, int(np.iinfo(dtype).min), reason, only_if=(b, -1))

    def eval(self, a: Array, b: Array) -> Any:
        if a.dtype.kind not in "iu":
            return np.true_divide(a, b).astype(a.dtype)
        return (a - np.fmod(a, _divisor(b))) // b

    def on_formulas(self, s: Solver, a: Any, b: Any) -> Any:
        if are_floats(a, b):
            return quotient(s, a, b)
        s.require(b != 0, "the divisor {} cannot be 0", b)
        return trunc_div(a, b)


def _divisor(b: Array) -> Array:
    if b.dtype.kind in "iu" and not b.all():
        raise ZeroDivisionError("integer division by zero")
    return b


@dataclass(frozen=True)
class FloorDiv(_Division):
    def eval(self, a: Array, b: Array) -> Any:
        return np.floor_divide(a, _divisor(b))

    def on_formulas(self, s: Solver, a: Any, b: Any) -> Any:
        if are_floats(a, b):
            return whole_float(s, quotient(s, a, b), up=False)
        s.require(b != 0, "the divisor {} cannot be 0", b)
        return a // b


@dataclass(frozen=True)
class Mod(_Division):
    """The remainder has the divisor's sign, or with `truncates` the dividend's."""

    truncates: bool = False

    def eval(self, a: Array, b: Array) -> Any:
        return (np.fmod if self.truncates else np.mod)(a, _divisor(b))

    def on_formulas(self, s: Solver, a: Any, b: Any) -> Any:
        if are_floats(a, b):
            raise InexactError
        s.require(b != 0, "the divisor {} cannot be 0", b)
        return a - b * trunc_div(a, b) if self.truncates else a % b


@dataclass(frozen=True)
class Sum(Modular, Variadic):
    def eval(self, *arrays: Array) -> Any:
        return reduce(np.add, arrays)

    def on_formulas(self, s: Solver, *elements: Any) -> Any:
        return sum(elements, Real(0)) if are_floats(*elements) else total(elements)


@dataclass(frozen=True)
class Mean(Variadic):
    def eval(self, *arrays: Array) -> Any:
        return (reduce(np.add, map(widened, arrays)) / len(arrays)).astype(arrays[0].dtype)


@dataclass(frozen=True)
class Min(Tracing, Variadic):
    monotone = True

    def eval(self, *arrays: Array) -> Any:
        return reduce(np.minimum, arrays)

    def on_formulas(self, s: Solver, *elements: Any) -> Any:
        return extreme(False, elements)

    def trace(self, limit: int, *elements: Any) -> Trace:
        return traced_extreme(False, limit, *elements)


@dataclass(frozen=True)
class Max(Tracing, Variadic):
    monotone = True

    def eval(self, *arrays: Array) -> Any:
        return reduce(np.maximum, arrays)

    def on_formulas(self, s: Solver, *elements: Any) -> Any:
        return extreme(True, elements)

    def trace(self, limit: int, *elements: Any) -> Trace:
        return traced_extreme(True, limit, *elements)


@dataclass(frozen=True)
class Clip(Tracing, Elementwise):
    monotone = True

    def rules(
        self, s: Solver, x: Tensor, low: Tensor | None, high: Tensor | None, y: Tensor
    ) -> None:
        s.like(y, x)
        for bound in (low, high):
            if bound is not None:
                s.equals(bound.size, 1, "a bound is one number")

    def eval(self, x: Array, low: Array | None = None, high: Array | None = None) -> Any:
        for bound, keep in ((low, np.maximum), (high, np.minimum)):
            if bound is not None:
                x = keep(x, bound.reshape(()).astype(x.dtype))
        return x

    def on_formulas(self, s: Solver, x: Any, low: Any, high: Any) -> Any:
        x = x if low is None else extreme(True, (x, low))
        return x if high is None else extreme(False, (x, high))

    def trace(self, limit: int, *elements: Any) -> Trace:
        x, low, high = elements
        return traced_extreme(False, limit, traced_extreme(True, limit, x, low), high)


@dataclass(frozen=True)
class Neg(Modular, Tracing, Unary):
    monotone = True

    def eval(self, x: Array) -> Any:
        return np.negative(x)

    def on_formulas(self, s: Solver, x: Any) -> Any:
        return -x

    def trace(self, limit: int, *elements: Any) -> Trace:
        return Trace.of("mul", limit, *elements, -1.0)


@dataclass(frozen=True)
class Abs(Unary):
    def eval(self, x: Array) -> Any:
        return np.abs(x)

    def on_formulas(self, s: Solver, x: Any) -> Any:
        return extreme(True, (x, -x))


@dataclass(frozen=True)
class Relu(Tracing, Unary):
    def eval(self, x: Array) -> Any:
        return np.maximum(x, np.zeros((), x.dtype))

    def on_formulas(self, s: Solver, x: Any) -> Any:
        return extreme(True, (x, 0.0 if are_floats(x) else 0))

    def trace(self, limit: int, *elements: Any) -> Trace:
        return traced_extreme(True, limit, *elements, 0.0)


@dataclass(frozen=True)
class Sign(Unary):
    def eval(self, x: Array) -> Any:
        return np.sign(x)

    def on_formulas(self, s: Solver, x: Any) -> Any:
        if are_floats(x):
            raise InexactError
        return choose(x > 0, 1, choose(x < 0, -1, 0))


@dataclass(frozen=True)
class Floor(Unary):
    def eval(self, x: Array) -> Any:
        return np.floor(x).astype(x.dtype)

    def on_formulas(self, s: Solver, x: Any) -> Any:
        return whole_float(s, x, up=False) if are_floats(x) else x


@dataclass(frozen=True)
class Ceil(Unary):
    def eval(self, x: Array) -> Any:
        return np.ceil(x).astype(x.dtype)

    def on_formulas(self, s: Solver, x: Any) -> Any:
        return whole_float(s, x, up=True) if are_floats(x) else x


@dataclass(frozen=True)
class Round(Unary):
    """Halves go to the even neighbour."""

    def eval(self, x: Array) -> Any:
        return np.rint(x).astype(x.dtype)

    def on_formulas(self, s: Solver, x: Any) -> Any:
        if not are_floats(x):
            return x
        if x.precision > Precision.ROUNDED:
            return whole_float(s, Trace.of("rint", x.limit, x).describing(None), up=False)
        above = x + 0.5
        nearest = s.whole(above)
        is_half = above.top % above.bottom == 0
        return Real(choose(is_half, nearest - nearest % 2, nearest), 1, x.limit)


@dataclass(frozen=True)
class Reciprocal(Tracing, Unary):
    def eval(self, x: Array) -> Any:
        return np.reciprocal(x)

    def on_formulas(self, s: Solver, x: Any) -> Any:
        return 1.0 / simplified(s, x, divisor=True)

    def trace(self, limit: int, *elements: Any) -> Trace:
        return Trace.of("div", limit, 1.0, *elements)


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
