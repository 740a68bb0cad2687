"""Ops that work on each element by itself, with broadcasting."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import Any, ClassVar

import numpy as np

from shapeinfer.dims import Cond, Dim, Real
from shapeinfer.dims.reals import InexactError
from shapeinfer.graph import Array, DType, Op
from shapeinfer.ops.shared.bases import Labelled
from shapeinfer.ops.shared.numerics import widened
from shapeinfer.ops.shared.relations import broadcast
from shapeinfer.solver import Index, Probe, Rules, Solver, Tensor

_STEADY = frozenset(
    (
        "Abs",
        "Ceil",
        "Div",
        "Exp",
        "Floor",
        "Log",
        "Log1p",
        "Relu",
        "Round",
        "Sigmoid",
        "Sqrt",
        "Tanh",
    )
)


class Elementwise(Op):
    """The base of ops whose result on formulas is given by `on_formulas`, element by element."""

    follows_values: ClassVar[bool] = True
    result_dtype: ClassVar[DType | None] = None  # None: that of the operands
    monotone: ClassVar[bool] = False  # in each operand, so that the ends of a range stay its ends

    def on_formulas(self, *args: Any, **kwargs: Any) -> Any:
        """`on_formulas(self, s, *elements)`, where at least one is a Dim, a Cond or a Real."""
        raise InexactError

    def values(self, s: Solver, *arrays: Array) -> Any:
        dtypes: list[Any] = [tensor and tensor.dtype for tensor in s.operands]

        def one(*elements: Any) -> Any:
            if not any(isinstance(element, Dim | Cond | Real) for element in elements):
                numbers = (e if e is None else np.array(e, d) for e, d in zip(elements, dtypes))
                return np.asarray(self.eval(*numbers)).item()
            try:
                return self.on_formulas(s, *elements)
            except InexactError:
                return None

        return np.frompyfunc(one, len(arrays), 1)(*arrays)

    def is_disputed(self, *arrays: Any) -> bool:
        """Some runtimes compute on narrow floats in float32, and do not round between two ops."""
        wide = [x if x is None else widened(x) for x in arrays]
        if all(a is b for a, b in zip(arrays, wide)):
            return False
        with np.errstate(all="ignore"):
            rounded, exact = widened(np.asarray(self.eval(*arrays))), self.eval(*wide)
        return not np.array_equal(rounded, exact, equal_nan=True)

    @property
    def is_steady(self) -> bool:
        """Whether its extremes lie where each operand is 0 or at one of its own."""
        return self.monotone or self.name in _STEADY

    def element_at(self, p: Probe, index: Index, *tensors: Any) -> Any:
        return p.applied(self, p.operands, index)


class Unary(Elementwise):
    def rules(self, s: Solver, x: Tensor, y: Tensor) -> None:
        s.equals(y.dtype, x.dtype if self.result_dtype is None else self.result_dtype)
        s.equals(y.shape, x.shape)


class Binary(Elementwise):
    def rules(self, s: Solver, a: Tensor, b: Tensor, y: Tensor) -> Rules:
        s.same_dtype(a, b)
        s.equals(y.dtype, a.dtype if self.result_dtype is None else self.result_dtype)
        yield from broadcast(s, y, a, b)


class Variadic(Elementwise):
    def rules(self, s: Solver, first: Tensor, others: list[Tensor], y: Tensor) -> Rules:
        s.same_dtype(first, *others, y)
        yield from broadcast(s, y, first, *others)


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

    def element_at(self, p: Probe, index: Index, x: Tensor, y: Tensor) -> Any:
        return p.mapped(self.eval, x, index) if self.kernel and self.label in _STEADY else None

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
