"""What arithmetic ops share on floats that are made of sizes."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from shapeinfer.dims import Dim, Real, Size, maximum, minimum, same
from shapeinfer.dims.factoring import divide_exactly
from shapeinfer.dims.reals import InexactError
from shapeinfer.dims.roots import square_root
from shapeinfer.dims.traces import Trace
from shapeinfer.graph import Array
from shapeinfer.ops.elementwise import Elementwise
from shapeinfer.ops.shared.conversion import EXACT_UP_TO
from shapeinfer.solver import Solver


class Tracing(Elementwise):
    """Where its float result is no exact fraction, the op notes the step that it takes."""

    step: ClassVar[str]  # a `Trace.op`

    def trace(self, limit: int, *elements: Any) -> Trace:
        return Trace.of(self.step, limit, *elements)

    def values(self, s: Solver, *arrays: Array) -> Any:
        results = super().values(s, *arrays)
        dtype: Any = s.result.dtype
        if dtype not in EXACT_UP_TO:
            return results

        def one(result: Any, *elements: Any) -> Any:
            is_open = result is None or (isinstance(result, Real) and result.precision)
            if is_open and not any(isinstance(element, Dim) for element in elements):
                with suppress(InexactError):
                    return self.trace(EXACT_UP_TO[dtype], *elements).describing(result)
            return result

        return np.frompyfunc(one, 1 + len(arrays), 1)(results, *arrays)


def are_floats(*elements: Any) -> bool:
    return any(isinstance(element, Real | float) for element in elements)


def whole_float(s: Solver, x: Real, up: bool) -> Real:
    return Real(s.whole(x, up), 1, x.limit)


def simplified(s: Solver, number: Real | float, divisor: bool = False) -> Real:
    real = Real.of(number)
    top: Size = s.simplify(real.top)
    if divisor and s.proves(top >= 1):
        top = maximum(top, 1)  # shows its sign to arithmetic that sees only the symbols' bounds
    return Real(top, real.bottom, real.limit, real.precision, real.provisos)


def quotient(s: Solver, a: Real | float, b: Real | float) -> Real:
    top, bottom = simplified(s, a), simplified(s, b)
    is_a_size = isinstance(bottom.top, Dim) and s.proves(bottom.top >= 1)
    if is_a_size and (times := divide_exactly(top.top, bottom.top)) is not None:
        return replace(top, top=times) / replace(bottom, top=1)
    return top / simplified(s, b, divisor=True)


def extreme(is_max: bool, elements: tuple[Any, ...]) -> Any:
    pick = maximum if is_max else minimum
    if not are_floats(*elements):
        return pick(*elements)
    reals = list(map(Real.of, _rivals(is_max, elements)))
    if any(real.precision for real in reals):
        raise InexactError
    bottom = max(real.bottom for real in reals)
    top = pick(*(real.top * (bottom // real.bottom) for real in reals))
    provisos = tuple(test for real in reals for test in real.provisos)
    return Real(top, bottom, min(real.limit for real in reals), provisos=provisos)


def traced_extreme(is_max: bool, limit: int, *elements: Any) -> Trace:
    first, *others = _rivals(is_max, elements)
    trace = first if others else Trace.of("cast", limit, first)
    for other in others:
        trace = Trace.of("max" if is_max else "min", limit, trace, other)
    return trace


def _rivals(is_max: bool, elements: tuple[Any, ...]) -> list[Any]:
    """Exporters write a missing bound as an infinity, or as the largest float."""
    sign = -1 if is_max else 1
    far = float(np.finfo(np.float32).max)
    return [e for e in elements if not (e is None or (isinstance(e, float) and sign * e >= far))]


def exact_root(s: Solver, x: Real) -> Real:
    """The root of a square is a formula: the side of a grid, from its number of cells."""
    root = square_root(s.simplify(x.top)) if same(x.bottom, 1) and not x.precision else None
    if root is None:
        raise InexactError
    return Real(maximum(root, -root), 1, x.limit, provisos=x.provisos)
