"""Quantization by a range of floats, in place of a scale and a zero point."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from shapeinfer.graph import FLOAT32, Array, DType, Op
from shapeinfer.ops.shared.numerics import along_axis
from shapeinfer.ops.shared.relations import has_axis
from shapeinfer.solver import Solver, Tensor


@dataclass(frozen=True)
class _Ranged(Op):
    """`low` and `high` are scalars, or have one entry for each position on `axis`."""

    axis: int | None = None
    narrow: bool = False  # the least integer is left out

    def rules(self, s: Solver, x: Tensor, low: Tensor, high: Tensor, y: Tensor) -> None:
        s.equals(y.dtype, self._dtype(x))
        s.equals(y.shape, x.shape)
        if self.axis is not None:
            has_axis(s, x, self.axis)
            for bound in (low, high):
                s.equals(bound.shape, [x.shape[self.axis]], "each channel has its range")

    def _dtype(self, x: Tensor) -> Any:
        return x.dtype

    def _lined_up(self, x: Array, *bounds: Array) -> list[Array]:
        if self.axis is None:
            return [bound.reshape(()) for bound in bounds]
        return [along_axis(bound, self.axis, x.ndim) for bound in bounds]


@dataclass(frozen=True)
class FakeQuant(_Ranged):
    """Round to `2 ** bits` levels of the range, which is moved so that 0 is a level."""

    bits: int = 8

    def eval(self, x: Array, low: Array, high: Array) -> Any:
        low, high = self._lined_up(x, low, high)
        first, last = int(self.narrow), 2**self.bits - 1
        step = (high - low) / (last - first)
        zero = np.floor(np.clip(first - low / step, first, last) + 0.5)
        levels = np.floor(np.clip(x / step, first - zero, last - zero) + 0.5)
        return np.where(step > 0, levels * step, 0).astype(x.dtype)


@dataclass(frozen=True)
class RoundTrip(_Ranged):
    """Quantize with no zero point, and dequantize. Unless `given`, the data tells the range."""

    bits: int = 8
    signed: bool = True
    given: bool = False
    half_up: bool = False

    def rules(self, s: Solver, x: Tensor, low: Tensor, high: Tensor, y: Tensor) -> None:
        if self.given:
            super().rules(s, x, low, high, y)
        else:
            s.like(y, x)

    def eval(self, x: Array, low: Array, high: Array) -> Any:
        if self.given:
            low, high = self._lined_up(x, low, high)
        else:
            others = tuple(a for a in range(x.ndim) if self.axis not in (a, a - x.ndim))
            low, high = (end(x, others, keepdims=True, initial=0) for end in (np.min, np.max))
        first = -(2 ** (self.bits - 1)) + self.narrow if self.signed else 0
        last = 2 ** (self.bits - self.signed) - 1
        most = np.finfo(FLOAT32).max
        scale = np.minimum(
            np.where(first * low > 0, first / low, most), np.where(high > 0, last / high, most)
        )
        levels = np.clip(x * scale, first, last)
        rounded = np.floor(levels + 0.5) if self.half_up else np.rint(levels)
        return (rounded / scale).astype(x.dtype)


@dataclass(frozen=True)
class DequantizeRange(_Ranged):
    """`mode` is "affine", "anchored" (0 is a level) or "scaled" (no zero point)."""

    mode: str = "affine"
    dtype: DType = FLOAT32

    def _dtype(self, x: Tensor) -> DType:
        return self.dtype

    def eval(self, x: Array, low: Array, high: Array) -> Any:
        low, high = self._lined_up(x, low, high)
        first, last = int(np.iinfo(x.dtype).min), int(np.iinfo(x.dtype).max)
        if self.mode == "scaled":
            step = np.maximum(low / (first + self.narrow), high / last) if first else high / last
            return (x * step).astype(self.dtype)
        step = (high - low) / np.float32(last - first)
        if self.mode == "anchored":
            low = np.where(step > 0, np.round(low / step) * step, low)
        return ((x.astype(np.float64) - first) * step + low).astype(self.dtype)
