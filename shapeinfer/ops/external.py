"""Ops that read files, encoded bytes or tables. They have rules, and no kernels."""

from __future__ import annotations

from dataclasses import dataclass

from shapeinfer.dims import Size, maximum
from shapeinfer.graph import FLOAT32, DType, Op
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


@dataclass(frozen=True)
class LookUp(Op):
    """A value for each key. `table` is an optional that holds what each value is like."""

    dtype: DType

    def rules(self, s: Solver, table: Tensor, keys: Tensor, y: Tensor) -> Rules:
        s.equals(y.dtype, self.dtype)
        content, dims = yield s.given(table.content, keys.shape)
        if content.element.shape is not None:
            s.equals(y.shape, [*dims, *content.element.shape])
