"""Ops whose data decides how many elements they pick."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from shapeinfer.dims import Cond, Dim, Real, Size, choose, maximum, total
from shapeinfer.graph import INT64, Array, Op
from shapeinfer.solver import Solver, Tensor


@dataclass(frozen=True)
class NonZero(Op):
    """The indices of the non-zero elements, one column each.

    With `scalar_as_vector`, a scalar gives one row, as in onnxruntime, and not none.
    """

    scalar_as_vector: bool = False
    follows_values = True

    def rules(self, s: Solver, x: Tensor, y: Tensor) -> None:
        rows = maximum(x.rank, 1) if self.scalar_as_vector else x.rank
        s.equals(y.dtype, INT64)
        s.equals(y.shape, [rows, count_nonzero(s, x)])

    def eval(self, x: Array) -> Array:
        return np.argwhere(np.atleast_1d(x) if self.scalar_as_vector else x).T.astype(INT64)


def count_nonzero(s: Solver, x: Tensor) -> Size:
    """A formula where the elements are known, and else one data symbol for each tensor."""
    value, span = x.fact.value, x.known.span
    if value is not None and not any(isinstance(element, Real) for element in value.flat):
        tests = (
            e != 0 if isinstance(e, Dim) else e if isinstance(e, Cond) else bool(e)
            for e in value.flat
        )
        return s.as_dim(total(choose(test, 1, 0) for test in tests), at_most=x.size)
    if span is not None and s.proves(span[0] >= 1):
        return x.size
    return s.data_dim(at_most=x.size, key=(count_nonzero, x))
