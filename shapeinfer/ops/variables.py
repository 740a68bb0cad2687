"""State that outlives a run."""

from __future__ import annotations

from dataclasses import dataclass

from shapeinfer.graph import Array, DType, Op
from shapeinfer.ops.optionals import OptionalGetElement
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
