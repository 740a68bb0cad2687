"""Ops that read files or encoded bytes. They have rules, and no kernels."""

from __future__ import annotations

from dataclasses import dataclass

from shapeinfer.graph import DType, Op
from shapeinfer.solver import Rules, Solver, Tensor


@dataclass(frozen=True)
class Decoded(Op):
    """Data decides each dim that is None. Without `dims`, even the rank is open."""

    dtype: DType
    dims: tuple[int | None, ...] | None

    def rules(self, s: Solver, inputs: list[Tensor], y: Tensor) -> None:
        s.equals(y.dtype, self.dtype)
        if self.dims is not None:
            s.equals(y.shape, [s.data_dim() if dim is None else dim for dim in self.dims])


@dataclass(frozen=True)
class DecodedEach(Op):
    """For each element of the input, a tensor of these dims."""

    dtype: DType
    dims: tuple[int | None, ...]

    def rules(self, s: Solver, x: Tensor, y: Tensor) -> Rules:
        s.equals(y.dtype, self.dtype)
        outer = yield s.given(x.shape)
        s.equals(y.shape, [*outer, *(s.data_dim() if dim is None else dim for dim in self.dims)])
