"""Ops that work on each element by itself, with broadcasting."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, ClassVar

import numpy as np

from shapeinfer.dims import Cond, Dim, Real, Size, same
from shapeinfer.dims.reals import InexactError
from shapeinfer.graph import INT32, INT64, Array, DType, Op
from shapeinfer.ops.shared.bases import Labelled
from shapeinfer.ops.shared.numerics import widened
from shapeinfer.ops.shared.relations import broadcast
from shapeinfer.ops.shared.spans import is_small, ranges_between
from shapeinfer.solver import Rules, Solver, Tensor

Span = tuple[Size, Size]


class Elementwise(Op):
    """The base of ops whose result on formulas is given by `on_formulas`, element by element."""

    follows_values: ClassVar[bool] = True
    result_dtype: ClassVar[DType | None] = None  # None: that of the operands
    monotone: ClassVar[bool] = False  # in each operand, so that the ends of a range stay its ends

    def on_formulas(self, *args: Any, **kwargs: Any) -> Any:
        """`on_formulas(self, s, *elements)`, where at least one is a Dim, a Cond or a Real."""
        raise InexactError

    def values(self, s: Solver, *arrays: Array) -> Any:
        assert s.step is not None
        dtypes: list[Any] = [tensor and tensor.known.dtype for tensor in s.step.inputs]

        result_dtype = s.step.outputs[0].known.dtype

        def one(*elements: Any) -> Any:
            if not any(isinstance(element, Dim | Cond | Real) for element in elements):
                numbers = (e if e is None else np.array(e, d) for e, d in zip(elements, dtypes))
                return np.asarray(self.eval(*numbers)).item()
            try:
                return _unless_it_wraps(s, self.on_formulas(s, *elements), result_dtype)
            except InexactError:
                return None

        return np.frompyfunc(one, len(arrays), 1)(*arrays)

    def is_monotone(self, s: Solver, spans: list[Span]) -> bool:
        """Whether it is so for operands with these spans."""
        return self.monotone

    def _follow_span(self, s: Solver, inputs: Sequence[Tensor | None], y: Tensor) -> None:
        if not y.is_integer or is_small(y):
            return
        spans = [span for x in inputs if x and (span := x.span)]
        varying = sum(not same(*span) for span in spans)
        if len(spans) == sum(map(bool, inputs)) and varying <= 1 and self.is_monotone(s, spans):
            ends = zip(*(x.span if x and x.span else (None, None) for x in inputs))
            ranges_between(s, y, *(self.on_formulas(s, *operands) for operands in ends))


def _unless_it_wraps(s: Solver, element: Any, dtype: DType | None) -> Any:
    """Sizes fit in 32 bits, but can leave a narrower type, or go below an unsigned one."""
    if dtype is None or dtype.kind not in "iu":
        return element
    limits = np.iinfo(dtype)
    if dtype in (INT32, INT64):
        return element if s.stays_within(element, int(limits.max)) else None
    below_the_top = dtype.itemsize >= 4 or s.proves(element <= int(limits.max))
    return element if below_the_top and s.proves(element >= int(limits.min)) else None


class Unary(Elementwise):
    def rules(self, s: Solver, x: Tensor, y: Tensor) -> None:
        s.equals(y.dtype, x.dtype if self.result_dtype is None else self.result_dtype)
        s.equals(y.shape, x.shape)
        self._follow_span(s, [x], y)


class Binary(Elementwise):
    def rules(self, s: Solver, a: Tensor, b: Tensor, y: Tensor) -> Rules:
        s.same_dtype(a, b)
        s.equals(y.dtype, a.dtype if self.result_dtype is None else self.result_dtype)
        yield from broadcast(s, y, a, b)
        self._follow_span(s, [a, b], y)


class Variadic(Elementwise):
    def rules(self, s: Solver, first: Tensor, others: list[Tensor], y: Tensor) -> Rules:
        s.same_dtype(first, *others, y)
        yield from broadcast(s, y, first, *others)
        self._follow_span(s, [first, *others], y)


@dataclass(frozen=True)
class Map(Labelled):
    """Any function of one tensor that keeps its shape and that no shape depends on."""

    label: str
    kernel: Callable[[Array], Any] | None = None
    dtype: DType | None = None  # None: the input's

    @property
    def has_kernel(self) -> bool:
        return self.kernel is not None

    def rules(self, s: Solver, x: Tensor, y: Tensor) -> None:
        s.equals(y.dtype, x.dtype if self.dtype is None else self.dtype)
        s.equals(y.shape, x.shape)

    def eval(self, x: Array) -> Any:
        if self.kernel is None:
            return super().eval(x)
        y = np.asarray(self.kernel(widened(x)))
        return y.astype(x.dtype if self.dtype is None else self.dtype, copy=False)


@dataclass(frozen=True)
class Combine(Labelled):
    """Any function of several tensors of one dtype that broadcasts them, folded from the left."""

    label: str
    kernel: Callable[[Array, Array], Any] | None = None
    dtype: DType | None = None  # None: the inputs'

    @property
    def has_kernel(self) -> bool:
        return self.kernel is not None

    def rules(self, s: Solver, first: Tensor, others: list[Tensor], y: Tensor) -> Rules:
        s.same_dtype(first, *others)
        s.equals(y.dtype, first.dtype if self.dtype is None else self.dtype)
        yield from broadcast(s, y, first, *others)

    def eval(self, first: Array, *others: Array) -> Any:
        if self.kernel is None:
            return super().eval(first)
        result = np.asarray(reduce(self.kernel, others, first))
        return result.astype(first.dtype if self.dtype is None else self.dtype)
