"""Fourier transforms of complex and real tensors, over their last axes."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from shapeinfer.dims import Size, any_of, choose
from shapeinfer.graph import Array, DType, Op
from shapeinfer.solver import Rules, Solver, Tensor


@dataclass(frozen=True)
class Fourier(Op):
    axes: int
    inverse: bool = False

    def rules(self, s: Solver, x: Tensor, y: Tensor) -> None:
        s.like(y, x)
        s.rank_at_least(x, self.axes)

    def eval(self, x: Array) -> Any:
        transform = np.fft.ifftn if self.inverse else np.fft.fftn
        return transform(x, axes=range(-self.axes, 0)).astype(x.dtype) if x.size else x


@dataclass(frozen=True)
class RealFourier(Op):
    """Between a real signal of the given lengths and half its spectrum. A longer input is cut."""

    axes: int
    inverse: bool
    dtype: DType

    def rules(self, s: Solver, x: Tensor, lengths: Tensor, y: Tensor) -> Rules:
        s.equals(y.dtype, self.dtype)
        s.equals(y.rank, x.rank)
        s.rank_at_least(x, self.axes)
        s.equals(lengths.shape, [self.axes], "each transformed axis has one length")
        dims, sizes = yield s.given(x.shape, lengths.elements)
        signal: list[Size] = [s.new_dim(size) for size in sizes]
        spectrum = [*signal[:-1], choose(signal[-1] == 0, 0, signal[-1] // 2 + 1)]
        source, target = (spectrum, signal) if self.inverse else (signal, spectrum)
        for dim, needed in zip(dims[-self.axes :], source):
            reason = "the transform needs {} samples, and has {}"
            s.require(any_of(dim >= needed, dim == 0), reason, needed, dim)
        s.equals(y.shape, [*dims[: -self.axes], *target])

    def eval(self, x: Array, lengths: Array) -> Any:
        transform: Any = np.fft.irfftn if self.inverse else np.fft.rfftn
        return transform(x, lengths.tolist(), range(-self.axes, 0)).astype(self.dtype)
