"""Arithmetic that does not broadcast."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from shapeinfer.graph import Array, Op
from shapeinfer.ops.shared.numerics import along_axis
from shapeinfer.ops.shared.relations import has_axis
from shapeinfer.solver import Solver, Tensor


@dataclass(frozen=True)
class BiasAdd(Op):
    """Add a vector along one axis, with no broadcasting."""

    axis: int = -1

    def rules(self, s: Solver, x: Tensor, bias: Tensor, y: Tensor) -> None:
        s.like(y, x)
        s.same_dtype(x, bias)
        has_axis(s, x, self.axis)
        s.equals(s.shape(bias, 1)[0], x.shape[self.axis], "each channel has one bias")

    def eval(self, x: Array, bias: Array) -> Any:
        return x + along_axis(bias.reshape(x.shape[self.axis]), self.axis, x.ndim)
