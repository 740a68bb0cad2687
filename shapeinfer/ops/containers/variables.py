"""State that outlives a run: variables and look-up tables."""

from __future__ import annotations

from dataclasses import dataclass

from shapeinfer.graph import Array, DType, Op
from shapeinfer.ops.containers.optionals import OptionalGetElement
from shapeinfer.solver import Rules, Solver, Tensor


@dataclass(frozen=True)
class Variable(Op):
    """It starts as `stored` and keeps that dtype and shape, but its elements may change."""

    def rules(self, s: Solver, stored: Tensor, y: Tensor) -> None:
        s.like(y, stored)

    def eval(self, stored: Array) -> Array:
        return stored


@dataclass(frozen=True)
class ReadVariable(OptionalGetElement):
    """Through a handle: an optional that holds the variable."""

    dtype: DType | None = None

    def rules(self, s: Solver, x: Tensor, y: Tensor) -> Rules:
        if self.dtype is not None:
            s.equals(y.dtype, self.dtype)
        yield from super().rules(s, x, y)


@dataclass(frozen=True)
class Assign(Op):
    """The new value of a variable. The kernel does not store it."""

    def rules(self, s: Solver, old: Tensor, new: Tensor, y: Tensor) -> None:
        s.like(new, old)
        s.like(y, old)

    def eval(self, old: Array, new: Array) -> Array:
        return new


@dataclass(frozen=True)
class FindInTable(Op):
    """A value for each key. `table` is an optional that holds what each value is like."""

    dtype: DType

    def rules(self, s: Solver, table: Tensor, keys: Tensor, y: Tensor) -> Rules:
        s.equals(y.dtype, self.dtype)
        content, dims = yield s.given(table.content, keys.shape)
        if content.element.shape is not None:
            s.equals(y.shape, [*dims, *content.element.shape])
