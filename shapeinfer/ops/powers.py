"""Powers, roots and logarithms, by which exporters find a grid's side or pad to a power of two."""

from __future__ import annotations

from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from shapeinfer.dims import Real, Size, product, same
from shapeinfer.dims.closed import MOST_EXPONENT
from shapeinfer.dims.reals import InexactError
from shapeinfer.dims.traces import Trace
from shapeinfer.graph import FLOAT64, Array, DType
from shapeinfer.ops.elementwise import Elementwise, Unary
from shapeinfer.ops.shared.conversion import EXACT_UP_TO
from shapeinfer.ops.shared.floats import Tracing, are_floats, exact_root
from shapeinfer.ops.shared.numerics import widened
from shapeinfer.ops.shared.relations import broadcast
from shapeinfer.solver import Rules, Solver, Tensor
from shapeinfer.solver.rounding import power_of_two

_MOST_POWER = 8
_TRACED_POWERS = {0.5: "root", 2: "square"}
_EXPONENTS_OF_BASES = {2**k: k for k in range(1, 9)}


@dataclass(frozen=True)
class Pow(Tracing, Elementwise):
    def rules(self, s: Solver, base: Tensor, exponent: Tensor, y: Tensor) -> Rules:
        s.equals(y.dtype, base.dtype)
        yield from broadcast(s, y, base, exponent)

    def eval(self, base: Array, exponent: Array) -> Any:
        if base.dtype.kind in "iu" and exponent.dtype.kind == "i" and (exponent < 0).any():
            exponent = exponent.astype(np.float64)
        return np.power(base, exponent).astype(base.dtype)

    def is_disputed(self, base: Array, exponent: Array) -> bool:
        """Runtimes take powers of integers in doubles, which neither wrap nor hold every bit."""
        if base.dtype.kind not in "iu":
            return super().is_disputed(base, exponent)
        with np.errstate(all="ignore"):
            power = np.abs(np.power(base.astype(float), exponent.astype(float)))
        return not np.all(power <= min(np.iinfo(base.dtype).max, 2**53 - 1))

    def on_formulas(self, s: Solver, base: Any, exponent: Any) -> Any:
        if isinstance(base, Real) and isinstance(exponent, float) and exponent == 0.5:
            return exact_root(s, base)
        if not isinstance(exponent, int | float) or exponent not in range(1, _MOST_POWER + 1):
            raise InexactError
        factors = [base] * int(exponent)
        if are_floats(base):
            return reduce(Real.__mul__, factors)
        if not s.is_formula(base):
            raise InexactError  # runtimes take powers in floats, which do not wrap around
        return product(factors)

    def trace(self, limit: int, *elements: Any) -> Trace:
        base, exponent = elements
        if not isinstance(exponent, int | float) or exponent not in _TRACED_POWERS:
            raise InexactError
        return Trace.of(_TRACED_POWERS[exponent], limit, base)

    def values(self, s: Solver, *arrays: Array) -> Any:
        dtype: Any = s.result.dtype

        def one(result: Any, base: Any, exponent: Any) -> Any:
            is_open = result is None and isinstance(base, int | float)
            return _of_two(s, base, exponent, dtype) if is_open else result

        return np.frompyfunc(one, 3, 1)(super().values(s, *arrays), *arrays)


def _of_two(s: Solver, base: float, exponent: Size | Real, dtype: DType) -> Size | Real | None:
    """A power of two is exact in every type that is wide enough."""
    real = Real.of(exponent)
    if base not in _EXPONENTS_OF_BASES or real.precision or not same(real.bottom, 1):
        return None
    bits = real.top * _EXPONENTS_OF_BASES[base]
    if dtype.itemsize < 4 or not s.is_formula(bits) or not s.proves(bits >= 0):
        return None
    provisos = (
        *real.provisos,
        bits <= (MOST_EXPONENT if dtype.itemsize > 4 or dtype.kind == "f" else 30),
    )
    power = Real(power_of_two(s, bits), 1, EXACT_UP_TO.get(dtype, 1), provisos=provisos)
    if dtype in EXACT_UP_TO:
        return power
    s.rely_on(power)
    return power.top


@dataclass(frozen=True)
class Sqrt(Tracing, Unary):
    step = "sqrt"

    def eval(self, x: Array) -> Any:
        return np.sqrt(x)

    def on_formulas(self, s: Solver, x: Any) -> Any:
        return exact_root(s, Real.of(x))


@dataclass(frozen=True)
class Log(Tracing, Unary):
    step = "log"

    def eval(self, x: Array) -> Any:
        # In float32, numpy's last bit depends on the processor.
        wide = widened(x).astype(np.promote_types(widened(x).dtype, FLOAT64))
        return np.log(wide).astype(x.dtype)
