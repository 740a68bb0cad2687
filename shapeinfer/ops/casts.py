"""Changes of dtype."""

from __future__ import annotations

import math
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from shapeinfer.dims import Cond, Real, Size, choose, same
from shapeinfer.dims.reals import InexactError, Precision
from shapeinfer.dims.traces import Trace
from shapeinfer.graph import BOOL, STRING, Array, DType, Op
from shapeinfer.graph.facts import pack
from shapeinfer.ops.shared.conversion import EXACT_UP_TO, bit_width, convert
from shapeinfer.solver import Rules, Solver, Tensor
from shapeinfer.solver.rounding import is_negative
from shapeinfer.solver.sameness import Converting
from shapeinfer.solver.values import follow
from shapeinfer.solver.wrapping import Modular, as_stored, fitted


@dataclass(frozen=True)
class Cast(Converting, Modular, Op):
    """`saturate` and `round_mode` concern 8-bit floats, as in `convert`."""

    dtype: DType
    saturate: bool = True
    round_mode: str = "up"
    follows_values = True

    def rules(self, s: Solver, x: Tensor, y: Tensor) -> None:
        s.equals(y.dtype, self.dtype)
        s.equals(y.shape, x.shape)
        s.once_given(x.dtype, lambda source: self._read(s, x, source))

    def _read(self, s: Solver, x: Tensor, source: DType) -> None:
        if source == STRING and self.dtype != STRING:
            s.may_fail("each text in {} must spell a number", x)

    def eval(self, x: Array) -> Array:
        return convert(x, self.dtype, self.saturate, self.round_mode)

    def values(self, s: Solver, x: Array) -> Array:
        tensor, elements = s.operands[0], x.ravel().tolist()
        assert tensor is not None
        source: Any = tensor.dtype
        if self.dtype.kind not in "iu" or self.dtype.itemsize > source.itemsize:
            elements = [as_stored(s, element, tensor) for element in elements]
        return pack([self._element(s, element, source) for element in elements], x.shape, None)

    def element_at(self, p: Any, index: Any, x: Tensor, y: Tensor) -> Any:
        return p.converted(x, index, y)

    def _element(self, s: Solver, element: Any, source: DType | None) -> Any:
        if isinstance(element, int | float):
            return self.eval(np.array(element, source)).item()
        if source == self.dtype:
            return element
        try:
            if isinstance(element, Cond):
                element = choose(element, 1, 0)
            if self.dtype in EXACT_UP_TO:
                if not isinstance(element, Real) and not s.is_formula(element):
                    raise InexactError
                return _stored_in(Real.of(element), EXACT_UP_TO[self.dtype])
            if self.dtype == BOOL:
                if isinstance(element, Real):
                    if element.precision is Precision.APPROXIMATE:
                        raise InexactError
                    s.rely_on(element)
                return (element.top if isinstance(element, Real) else element) != 0
            if not isinstance(element, Real):
                return self._integer(s, element)
            # A float that is out of range does not wrap: each machine makes of it what it likes.
            whole = _truncated(s, element)
            return whole if same(self._integer(s, whole), s.simplify(whole)) else None
        except InexactError:
            return None

    def _integer(self, s: Solver, size: Size) -> Size | None:
        if self.dtype.kind not in "iu":
            return None
        held = fitted(s, size := s.simplify(size), self.dtype)
        if self.dtype.itemsize == 4 and same(held, size) and s.is_formula(size):
            fits = s.simplify(size <= int(np.iinfo(self.dtype).max))
            s.assume(fits, f"{self.dtype.name} does not overflow")
        return held


def _stored_in(number: Real, limit: int) -> Real:
    stored = None
    with suppress(InexactError):
        stored = number.stored_in(limit)
    with suppress(InexactError):
        if stored is None or stored.precision:
            return Trace.of("cast", limit, number).describing(stored)
    if stored is None:
        raise InexactError
    return stored


def _truncated(s: Solver, number: Real) -> Size:
    negative = s.simplify(is_negative(s, number))
    if isinstance(negative, bool):
        return s.whole(number, up=negative)
    return choose(negative, s.whole(number, up=True), s.whole(number))


@dataclass(frozen=True)
class CastLike(Op):
    saturate: bool = True
    round_mode: str = "up"

    def rules(self, s: Solver, x: Tensor, like: Tensor, y: Tensor) -> Rules:
        s.equals(y.dtype, like.dtype)
        s.equals(y.shape, x.shape)
        dtype = yield s.given(like.dtype)
        cast = Cast(dtype, self.saturate, self.round_mode)
        cast.rules(s, x, y)
        follow(s, cast, [x], [y])

    def element_at(self, p: Any, index: Any, x: Tensor, like: Tensor, y: Tensor) -> Any:
        return p.converted(x, index, y)

    def eval(self, x: Array, like: Array) -> Array:
        return convert(x, like.dtype, self.saturate, self.round_mode)


def count_in(s: Solver, tensor: Tensor, number: Size | Real | float | None) -> Size:
    """An element of `tensor` as a count, though it may be stored as a float."""
    if isinstance(number, Real):
        with suppress(InexactError):
            return s.whole(number)
    elif isinstance(number, float):
        if math.isfinite(number):
            return int(number)
    elif number is not None:
        return number
    return s.decided_by(tensor)


@dataclass(frozen=True)
class BitCast(Op):
    """The same bits as another type of the same width."""

    dtype: DType

    def rules(self, s: Solver, x: Tensor, y: Tensor) -> Rules:
        s.equals(y.dtype, self.dtype)
        s.equals(y.shape, x.shape)
        source = yield s.given(x.dtype)
        reason = "{} and {} must have the same number of bits"
        s.require(bit_width(source) == bit_width(self.dtype), reason, source, self.dtype)

    def eval(self, x: Array) -> Array:
        return x.view(self.dtype)


@dataclass(frozen=True)
class Reinterpret(Op):
    """The same bytes as another dtype. Where the widths differ, a last axis comes or goes."""

    dtype: np.dtype[Any]

    def rules(self, s: Solver, x: Tensor, y: Tensor) -> Rules:
        s.equals(y.dtype, self.dtype)
        source, dims = yield s.given(x.dtype, x.shape)
        old, new = source.itemsize, self.dtype.itemsize
        if old < new:
            s.equals(dims[-1:], [new // old], "the last axis must make one wider element")
        s.equals(y.shape, dims[:-1] if old < new else [*dims, old // new] if old > new else dims)

    def eval(self, x: Array) -> Array:
        old, new = x.dtype.itemsize, self.dtype.itemsize
        shape = x.shape[:-1] if old < new else (*x.shape, old // new) if old > new else x.shape
        return x.ravel().view(self.dtype).reshape(shape)
