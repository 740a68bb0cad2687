"""Ops that demand something of a tensor, and compute little or nothing."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from shapeinfer.dims import Cond, Dim, Kind, all_of
from shapeinfer.graph import BOOL, STRING, Array, Fact, Op
from shapeinfer.graph.facts import pack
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
        if not s.mentions([test], Kind.VALUE):
            s.require(test, "the asserted condition must hold")

    def eval(self, condition: Array) -> tuple[()]:
        if not condition.item():
            raise ValueError("the asserted condition is false")
        return ()


@dataclass(frozen=True)
class Truth(Op):
    """Whether a scalar is not zero, or any other tensor is not empty."""

    def rules(self, s: Solver, x: Tensor, y: Tensor) -> Rules:
        s.equals(y, Fact(BOOL, ()))
        if dims := (yield s.given(x.shape)):
            test = all_of(*(dim >= 1 for dim in dims))
        else:
            (test,) = yield s.given(x.elements)
        if isinstance(test, Cond | Dim | int | float):
            s.equals(y.value, pack([test if isinstance(test, Cond) else test != 0], (), BOOL))

    def eval(self, x: Array) -> Array:
        return np.array(x.size > 0 if x.ndim else x.item() != ("" if x.dtype == STRING else 0))


@dataclass(frozen=True)
class SideEffect(Op):
    """Printing, saving and the like, which no tensor of the graph depends on."""

    outputs = 0

    def rules(self, s: Solver, inputs: list[Tensor]) -> None:
        return None

    def eval(self, *inputs: Any) -> tuple[()]:
        return ()
