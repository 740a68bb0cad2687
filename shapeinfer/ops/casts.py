"""Changes of dtype."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from shapeinfer.dims import Cond, Kind, Real, Size, all_of, choose
from shapeinfer.dims.reals import FLOAT32_EXACT, FLOAT64_EXACT, InexactError
from shapeinfer.graph import BOOL, FLOAT32, FLOAT64, INT32, INT64, STRING, Array, DType, Op
from shapeinfer.graph.facts import pack
from shapeinfer.ops.relations import keep_span
from shapeinfer.solver import Rules, Solver, Tensor
from shapeinfer.solver.values import follow

_EXACT_UP_TO = {FLOAT32: FLOAT32_EXACT, FLOAT64: FLOAT64_EXACT}


@dataclass(frozen=True)
class Cast(Op):
    """numpy's conversion. Formats give strings and 8-bit floats kernels of their own."""

    dtype: DType
    follows_values = True

    def rules(self, s: Solver, x: Tensor, y: Tensor) -> None:
        s.equals(y.dtype, self.dtype)
        s.equals(y.shape, x.shape)
        if self.dtype == INT64 or (self.dtype == INT32 and x.known.dtype == INT32):
            keep_span(s, y, x)

    def eval(self, x: Array) -> Array:
        if self.dtype == STRING:
            return x.astype(str).astype(STRING)
        return x.astype(self.dtype)

    def values(self, s: Solver, x: Array) -> Array:
        assert s.step is not None and s.step.inputs[0] is not None
        source = s.step.inputs[0].known.dtype
        return pack([self._element(s, element, source) for element in x.flat], x.shape, None)

    def _element(self, s: Solver, element: Any, source: DType | None) -> Any:
        if isinstance(element, int | float):
            return self.eval(np.array(element, source)).item()
        if source == self.dtype:
            return element
        try:
            if isinstance(element, Cond):
                element = choose(element, 1, 0)
            if self.dtype in _EXACT_UP_TO:
                if not isinstance(element, Real) and s.mentions([element], Kind.VALUE):
                    raise InexactError
                return Real.of(element).stored_in(_EXACT_UP_TO[self.dtype])
            if self.dtype == BOOL:
                if isinstance(element, Real):
                    s.rely_on(element)
                return (element.top if isinstance(element, Real) else element) != 0
            return self._integer(
                s, _truncated(s, element) if isinstance(element, Real) else element
            )
        except InexactError:
            return None

    def _integer(self, s: Solver, size: Size) -> Size:
        if self.dtype == INT64:
            return size
        if self.dtype.kind not in "iu":
            raise InexactError
        limits = np.iinfo(self.dtype)
        fits = s.simplify(all_of(size >= int(limits.min), size <= int(limits.max)))
        plausible = self.dtype.itemsize >= 4 and (limits.min < 0 or s.proves(size >= 0))
        if fits is True:
            return size
        is_size = plausible and not s.mentions([size], Kind.VALUE)
        if is_size and s.assume(fits, f"a size is cast to {self.dtype.name}"):
            return size
        raise InexactError


def _truncated(s: Solver, number: Real) -> Size:
    negative = s.simplify(number.top < 0)
    if isinstance(negative, bool):
        return s.whole(number, up=negative)
    return choose(negative, s.whole(number, up=True), s.whole(number))


@dataclass(frozen=True)
class CastLike(Op):
    def rules(self, s: Solver, x: Tensor, like: Tensor, y: Tensor) -> Rules:
        s.equals(y.dtype, like.dtype)
        s.equals(y.shape, x.shape)
        dtype = yield s.given(like.dtype)
        follow(s, Cast(dtype), [x], [y])

    def eval(self, x: Array, like: Array) -> Array:
        return Cast(like.dtype).eval(x)
