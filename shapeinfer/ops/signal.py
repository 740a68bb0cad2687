"""Fourier transforms and their windows. A last axis of size 2 holds complex numbers."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from shapeinfer.dims import Size, all_of, any_of, choose, maximum
from shapeinfer.graph import FLOAT32, Array, DType, Op, Operand
from shapeinfer.ops.shared.bases import Waits
from shapeinfer.ops.shared.numerics import widened
from shapeinfer.solver import Rules, Solver, Tensor
from shapeinfer.solver.records import Rejected


def _number(s: Solver, tensor: Tensor) -> Waits[Size]:
    s.equals(tensor.size, 1, "a length is one number")
    (number,) = yield s.given(tensor.elements)
    return s.as_dim(number)


def _real_or_complex(s: Solver, parts: Size) -> None:
    reason = "the last axis has size 1 for real numbers or 2 for complex ones, and not {}"
    s.require(any_of(parts == 1, parts == 2), reason, parts)


def _to_complex(x: Array) -> Array:
    wide = widened(x)
    return wide[..., 0] if x.shape[-1] == 1 else wide[..., 0] + 1j * wide[..., 1]


def _to_pairs(x: Array, dtype: DType) -> Array:
    return np.stack([x.real, x.imag], -1).astype(dtype)


@dataclass(frozen=True)
class DFT(Op):
    """`onesided` leaves out the half of a real signal's spectrum that mirrors the other."""

    inverse: bool = False
    onesided: bool = False

    def rules(
        self, s: Solver, x: Tensor, length: Tensor | None, axis: Tensor | None, y: Tensor
    ) -> Rules:
        to_real = self.inverse and self.onesided
        s.equals(y.dtype, x.dtype)
        s.equals(y.rank, x.rank)
        s.rank_at_least(x, 2)
        dims = yield s.given(x.shape)
        if self.onesided:
            reason = "a one-sided transform takes real numbers, and its inverse complex ones"
            s.equals(dims[-1], 2 if to_real else 1, reason)
        _real_or_complex(s, dims[-1])
        s.equals(y.shape[-1], 1 if to_real else 2)
        where = -2 if axis is None else (yield from _axis(s, axis, len(dims)))
        points = None if length is None else (yield from _number(s, length))
        if points is not None:
            s.require(points >= 1, "the length {} must be positive", points)
        sizes = list(dims)
        for index, dim in enumerate(dims[:-1]):
            chosen = s.simplify(any_of(where == index, where == index - len(dims)))
            if chosen is not False:
                n = points if points is not None else 2 * (dim - 1) if to_real else dim
                size = n // 2 + 1 if self.onesided and not self.inverse else n
                sizes[index] = choose(chosen, size, dim)
        s.equals(y.shape, [*sizes[:-1], None])

    def cost(self, *_: Operand) -> None:
        """The count depends on the runtime's algorithm."""

    def eval(self, x: Array, length: Array | None = None, axis: Array | None = None) -> Array:
        points = None if length is None else length.item()
        where = (-2 if axis is None else axis.item()) % x.ndim
        if self.inverse and self.onesided:
            return np.fft.irfft(_to_complex(x), points, where)[..., None].astype(x.dtype)
        transform = np.fft.ifft if self.inverse else np.fft.rfft if self.onesided else np.fft.fft
        return _to_pairs(transform(_to_complex(x), points, where), x.dtype)


def _axis(s: Solver, axis: Tensor, rank: int) -> Waits[Size]:
    s.equals(axis.size, 1, "an axis is one number")
    where: Size = (yield s.given(axis.elements))[0]
    valid = all_of(where >= -rank, where < rank - 1, where != -1)
    if not s.require(valid, "axis {} is no signal axis of rank {}", where, rank):
        raise Rejected
    return where


@dataclass(frozen=True)
class STFT(Op):
    onesided: bool = True

    def rules(
        self,
        s: Solver,
        signal: Tensor,
        step: Tensor,
        window: Tensor | None,
        length: Tensor | None,
        y: Tensor,
    ) -> Rules:
        s.same_dtype(signal, window, y)
        s.equals(y.shape, [None, None, None, 2])
        s.equals(y.shape[0], signal.shape[0])
        # onnxruntime also takes real signals without the last axis, and PyTorch exports them so.
        s.require(any_of(signal.rank == 2, signal.rank == 3), "{} must have rank 3", signal)
        samples = signal.shape[1]
        frame = samples if window is None else s.shape(window, 1)[0]
        if length is not None:
            given = yield from _number(s, length)
            if window is not None:
                s.equals(frame, given, "the window is as long as a frame")
            frame = given
        s.equals(y.shape[2], frame // 2 + 1 if self.onesided else frame)
        stride = yield from _number(s, step)
        fits = all_of(frame >= 1, frame <= samples)
        if s.require(stride >= 1, "the step {} must be positive", stride) and s.require(
            fits, "a frame of {} must fit in the signal of {}", frame, samples
        ):
            s.equals(y.shape[1], (samples - frame) // stride + 1)
        if len(dims := (yield s.given(signal.shape))) == 3:
            _real_or_complex(s, dims[2])

    def cost(self, *_: Operand) -> None:
        """The count depends on the runtime's algorithm."""

    def eval(
        self, signal: Array, step: Array, window: Array | None = None, length: Array | None = None
    ) -> Array:
        samples = _to_complex(signal if signal.ndim == 3 else signal[..., None])
        if window is None:
            window = np.ones(samples.shape[1] if length is None else length.item())
        frames = np.lib.stride_tricks.sliding_window_view(samples, len(window), 1)
        spectra = np.fft.fft(frames[:, :: step.item()] * window.astype(np.float64))
        kept = spectra[..., : len(window) // 2 + 1] if self.onesided else spectra
        return _to_pairs(kept, signal.dtype)


@dataclass(frozen=True)
class CosineWindow(Op):
    """The sum of `weights[k] * cos(k * angle)` over one turn: Hann, Hamming or Blackman."""

    weights: tuple[float, ...]
    periodic: bool = True
    dtype: DType = FLOAT32

    def rules(self, s: Solver, size: Tensor, y: Tensor) -> Rules:
        s.equals(y.dtype, self.dtype)
        s.equals(y.rank, 1)
        s.equals(y.shape, [(yield from _number(s, size))])

    def eval(self, size: Array) -> Array:
        angles = np.linspace(0, 2 * np.pi, size.item(), endpoint=not self.periodic)
        terms = [weight * np.cos(k * angles) for k, weight in enumerate(self.weights)]
        return np.asarray(sum(terms)).astype(self.dtype)


@dataclass(frozen=True)
class MelWeightMatrix(Op):
    dtype: DType = FLOAT32

    def rules(
        self,
        s: Solver,
        bands: Tensor,
        points: Tensor,
        rate: Tensor,
        lowest: Tensor,
        highest: Tensor,
        y: Tensor,
    ) -> Rules:
        s.equals(y.dtype, self.dtype)
        s.equals(y.rank, 2)
        for scalar in (rate, lowest, highest):
            s.equals(scalar.size, 1, "a frequency is one number")
        s.equals(y.shape[0], (yield from _number(s, points)) // 2 + 1)
        s.equals(y.shape[1], (yield from _number(s, bands)))


@dataclass(frozen=True)
class Fourier(Op):
    axes: int
    inverse: bool = False

    def rules(self, s: Solver, x: Tensor, y: Tensor) -> None:
        s.like(y, x)
        s.rank_at_least(x, self.axes)

    def cost(self, *_: Operand) -> None:
        """The count depends on the runtime's algorithm."""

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

    def cost(self, *_: Operand) -> None:
        """The count depends on the runtime's algorithm."""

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

    def cost(self, *_: Operand) -> None:
        """The count depends on the runtime's algorithm."""


@dataclass(frozen=True)
class Cepstrum(Op):
    """A spectrogram with `count` coefficients in place of its bins."""

    count: int

    def rules(self, s: Solver, x: Tensor, rate: Tensor, y: Tensor) -> None:
        s.equals(y.dtype, FLOAT32)
        s.equals(y.shape, [*s.shape(x, 3)[:2], self.count])

    def cost(self, *_: Operand) -> None:
        """The count depends on the runtime's algorithm."""
