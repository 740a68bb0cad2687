"""Ops that demand something of a tensor, and compute nothing."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from shapeinfer.graph import BOOL, Array, Fact, Op
from shapeinfer.solver import Rules, Solver, Tensor


@dataclass(frozen=True)
class EnsureShape(Op):
    """The tensor itself, which must have these dims. None is any size."""

    dims: tuple[int | None, ...]

    def rules(self, s: Solver, x: Tensor, y: Tensor) -> None:
        s.equals(s.shape(x, len(self.dims)), self.dims, "the tensor must have the stated shape")
        s.equals(y, x)

    def eval(self, x: Array) -> Array:
        if x.ndim != len(self.dims) or any(a not in (None, b) for a, b in zip(self.dims, x.shape)):
            raise ValueError(f"the shape {list(x.shape)} is not {list(self.dims)}")
        return x


@dataclass(frozen=True)
class Assert(Op):
    """No run goes on unless the condition holds."""

    outputs = 0

    def rules(self, s: Solver, condition: Tensor) -> Rules:
        s.equals(condition, Fact(BOOL, ()))
        (test,) = yield s.given(condition.elements)
        if s.is_formula(test):
            s.require(test, "the asserted condition must hold")
        else:
            s.may_fail("the asserted condition {} must hold", condition)

    def eval(self, condition: Array) -> tuple[()]:
        if not condition.item():
            raise ValueError("the asserted condition is false")
        return ()


@dataclass(frozen=True)
class SideEffect(Op):
    """Printing, saving and the like, which no tensor of the graph depends on."""

    outputs = 0

    def rules(self, s: Solver, inputs: list[Tensor]) -> None:
        return None

    def eval(self, *inputs: Any) -> tuple[()]:
        return ()
