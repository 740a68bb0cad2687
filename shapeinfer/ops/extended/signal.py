"""Fourier transforms over the last axes of complex and real tensors, and audio features."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from shapeinfer.dims import Size, any_of, choose, maximum
from shapeinfer.graph import FLOAT32, Array, DType, Op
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


@dataclass(frozen=True)
class Spectrogram(Op):
    """From `[samples, channels]` to `[channels, frames, bins]`, for a power of two of points."""

    window: int
    stride: int

    def rules(self, s: Solver, x: Tensor, y: Tensor) -> None:
        s.equals(y.dtype, FLOAT32)
        samples, channels = s.shape(x, 2)
        if self.window < 2 or self.stride < 1:
            s.reject("the window must be at least 2, and the stride at least 1")
        frames: Size = maximum((samples - self.window) // self.stride + 1, 0)
        s.equals(y.shape, [channels, frames, 2 ** (self.window - 1).bit_length() // 2 + 1])


@dataclass(frozen=True)
class Cepstrum(Op):
    """A spectrogram with `count` coefficients in place of its bins."""

    count: int

    def rules(self, s: Solver, x: Tensor, rate: Tensor, y: Tensor) -> None:
        s.equals(y.dtype, FLOAT32)
        s.equals(y.shape, [*s.shape(x, 3)[:2], self.count])
