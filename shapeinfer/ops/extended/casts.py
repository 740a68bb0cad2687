"""Casts that keep the bytes."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from shapeinfer.graph import Array, Op
from shapeinfer.solver import Rules, Solver, Tensor


@dataclass(frozen=True)
class Reinterpret(Op):
    """The same bytes as another dtype. Where the widths differ, a last axis comes or goes."""

    dtype: np.dtype[Any]

    def rules(self, s: Solver, x: Tensor, y: Tensor) -> Rules:
        s.equals(y.dtype, self.dtype)
        source, dims = yield s.given(x.dtype, x.shape)
        old, new = source.itemsize, self.dtype.itemsize
        if old < new:
            s.equals(dims[-1:], [new // old], "the last axis must make one wider element")
        s.equals(y.shape, dims[:-1] if old < new else [*dims, old // new] if old > new else dims)

    def eval(self, x: Array) -> Array:
        old, new = x.dtype.itemsize, self.dtype.itemsize
        shape = x.shape[:-1] if old < new else (*x.shape, old // new) if old > new else x.shape
        return x.ravel().view(self.dtype).reshape(shape)
