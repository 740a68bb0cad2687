"""Ops that look values up in sorted or listed ones."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from shapeinfer.graph import INT32, Array, DType, Op
from shapeinfer.ops.shared.relations import constant_in
from shapeinfer.solver import Solver, Tensor


@dataclass(frozen=True)
class SearchSorted(Op):
    """For each row, where its values would go in the same row of `ordered`."""

    after_equal: bool
    dtype: DType = INT32

    def rules(self, s: Solver, ordered: Tensor, values: Tensor, y: Tensor) -> None:
        s.same_dtype(ordered, values)
        s.equals(y.dtype, self.dtype)
        s.equals(y.shape, dims := s.shape(values, 2))
        s.equals(s.shape(ordered, 2)[0], dims[0], "each row has its own sorted values")

    def eval(self, ordered: Array, values: Array) -> Array:
        side: Any = "right" if self.after_equal else "left"
        rows = [np.searchsorted(*pair, side) for pair in zip(ordered, values, strict=True)]
        return np.array(rows, self.dtype).reshape(values.shape)


@dataclass(frozen=True)
class Difference(Op):
    """The elements of `x` that are not in `other`, and their positions."""

    index_dtype: DType = INT32
    outputs = 2
    follows_values = True

    def rules(self, s: Solver, x: Tensor, other: Tensor, y: Tensor, positions: Tensor) -> None:
        s.same_dtype(x, other, y)
        s.equals(positions.dtype, self.index_dtype)
        (size,), _ = s.shape(x, 1), s.shape(other, 1)
        known = [value for value in map(constant_in, (x, other)) if value is not None]
        count = len(self.eval(*known)[0]) if len(known) == 2 else s.data_dim(at_most=size)
        for output in (y, positions):
            s.equals(output.shape, [count])

    def eval(self, x: Array, other: Array) -> tuple[Array, Array]:
        (positions,) = np.nonzero(~np.isin(x, other))
        return x[positions], positions.astype(self.index_dtype)
