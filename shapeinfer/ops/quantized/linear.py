"""Linear quantization: `real = (code - zero_point) * scale`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import ml_dtypes
import numpy as np

from shapeinfer.dims import Size, any_of, ceil_div, same
from shapeinfer.graph import FLOAT32, UINT8, Array, DType, Fact, Op
from shapeinfer.ops.shared.numerics import along_axis
from shapeinfer.ops.shared.relations import with_dim
from shapeinfer.solver import Rules, Solver, Tensor


def quantize(
    x: Array, scale: Array, zero_point: Array | None, dtype: DType, saturate: bool = True
) -> Array:
    """The parameters broadcast against `x`. Without `saturate`, a float code may overflow."""
    steps = np.asarray(x / scale).astype(np.float64)
    is_integer = "int" in dtype.name
    if is_integer:
        steps = np.rint(steps)
    if zero_point is not None and zero_point.astype(FLOAT32).any():  # adding 0 would lose -0.0
        steps = steps + zero_point.astype(np.float64)
    if is_integer or saturate:
        bounds_of: Any = ml_dtypes.iinfo if is_integer else ml_dtypes.finfo
        bounds = bounds_of(dtype)
        steps = np.clip(steps, float(bounds.min), float(bounds.max))
    return np.asarray(steps).astype(dtype)


def centered(codes: Array, zero_point: Array | None, dtype: type = np.float64) -> Array:
    """The codes less their zero point. Sums of their products are exact in float64."""
    wide: Array = codes.astype(dtype)
    return wide if zero_point is None else np.asarray(wide - zero_point.astype(dtype))


def dequantize(codes: Array, scale: Array, zero_point: Array | None) -> Array:
    """As float32. The parameters broadcast against `codes`."""
    return np.asarray(centered(codes, zero_point, np.float32) * scale.astype(FLOAT32))


def spread(parameter: Array, shape: tuple[int, ...], axis: int, block: int = 0) -> Array:
    """A scale or zero point for the tensor, an axis or its blocks, made to broadcast to `shape`."""
    if parameter.size == 1:
        return parameter.reshape(())
    if block:
        return parameter.take(np.arange(shape[axis]) // block, axis)
    if parameter.ndim > 1:
        return parameter
    return along_axis(parameter.reshape(shape[axis]), axis, len(shape))


def per_tensor(s: Solver, *parameters: Tensor | None) -> None:
    for parameter in filter(None, parameters):
        s.equals(parameter.size, 1, "one scale or zero point serves the whole tensor")


def per_channel(s: Solver, channels: Size, *parameters: Tensor | None) -> None:
    reason = "{} must have one element, or one for each of {} channels"
    for parameter in filter(None, parameters):
        s.require(
            any_of(parameter.size == 1, parameter.size == channels), reason, parameter, channels
        )


def _parameters_fit(
    s: Solver, x: Tensor, scale: Tensor, zero_point: Tensor | None, axis: int, block: int
) -> Rules:
    if block < 0:
        s.reject("the block size cannot be negative")
    scales = yield s.given(scale.shape)
    if zero_point is not None and len(scales) > 1:
        s.equals(zero_point.shape, scales, "each scale has one zero point")
    elif zero_point is not None:
        s.equals(zero_point.size, scale.size, "each scale has one zero point")
    if len(scales) <= 1 and same(scale.size, 1):
        return
    if block:
        dims = s.shape(x, len(scales))
        axis = s.axis(axis, len(dims))
        blocks = with_dim(dims, axis, ceil_div(dims[axis], block))
        s.equals(scales, blocks, "each block has one scale")
        return
    s.require(len(scales) == 1, "without blocks, {} must be a scalar or a vector", scale)
    dims = yield s.given(x.shape)
    per_channel(s, dims[axis] if -len(dims) <= axis < len(dims) else 1, scale)


@dataclass(frozen=True)
class QuantizeLinear(Op):
    axis: int = 1
    block: int = 0
    dtype: DType | None = None  # None: the zero point's, or else uint8
    saturate: bool = True
    precision: DType | None = None  # of the division; None: the scale's

    def rules(
        self, s: Solver, x: Tensor, scale: Tensor, zero_point: Tensor | None, y: Tensor
    ) -> Rules:
        if zero_point is None or self.dtype is not None:
            s.equals(y.dtype, UINT8 if self.dtype is None else self.dtype)
        s.same_dtype(y, zero_point)
        s.equals(y.shape, x.shape)
        yield from _parameters_fit(s, x, scale, zero_point, self.axis, self.block)

    def eval(self, x: Array, scale: Array, zero_point: Array | None = None) -> Array:
        dtype = UINT8 if self.dtype is None else self.dtype
        if zero_point is not None:
            dtype = zero_point.dtype
            zero_point = spread(zero_point, x.shape, self.axis, self.block)
        precision = scale.dtype if self.precision is None else self.precision
        precision = FLOAT32 if precision.itemsize == 1 else precision  # a scale of powers of 2
        scale = spread(scale, x.shape, self.axis, self.block).astype(precision)
        return quantize(x.astype(precision), scale, zero_point, dtype, self.saturate)


@dataclass(frozen=True)
class DequantizeLinear(Op):
    axis: int = 1
    block: int = 0
    dtype: DType | None = None  # None: the scale's

    def rules(
        self, s: Solver, x: Tensor, scale: Tensor, zero_point: Tensor | None, y: Tensor
    ) -> Rules:
        s.same_dtype(x, zero_point)
        s.equals(y.dtype, scale.dtype if self.dtype is None else self.dtype)
        s.equals(y.shape, x.shape)
        yield from _parameters_fit(s, x, scale, zero_point, self.axis, self.block)

    def eval(self, x: Array, scale: Array, zero_point: Array | None = None) -> Array:
        if zero_point is not None:
            zero_point = spread(zero_point, x.shape, self.axis, self.block)
        y = dequantize(x, spread(scale, x.shape, self.axis, self.block), zero_point)
        return y.astype(scale.dtype if self.dtype is None else self.dtype, copy=False)


@dataclass(frozen=True)
class DynamicQuantizeLinear(Op):
    """To uint8, with the scale and zero point that just cover the input and 0."""

    outputs = 3

    def rules(self, s: Solver, x: Tensor, y: Tensor, scale: Tensor, zero_point: Tensor) -> None:
        s.equals(x.dtype, FLOAT32)
        s.equals(y.dtype, UINT8)
        s.equals(y.shape, x.shape)
        s.equals(scale, Fact(FLOAT32, ()))
        s.equals(zero_point, Fact(UINT8, ()))

    def eval(self, x: Array) -> tuple[Array, Array, Array]:
        low, high = x.min(initial=0), x.max(initial=0)
        scale = np.asarray((high - low) / np.float32(255) or 1, FLOAT32)
        zero_point = quantize(-low, scale, None, UINT8)
        return quantize(x, scale, zero_point, UINT8), scale, zero_point


@dataclass(frozen=True)
class QuantizeLike(Op):
    """To the dtype of `model`, which decides it where there is no zero point."""

    def rules(
        self, s: Solver, x: Tensor, model: Tensor, scale: Tensor, zero: Tensor | None, y: Tensor
    ) -> None:
        s.same_dtype(model, zero, y)
        s.equals(y.shape, x.shape)
        per_tensor(s, scale, zero)

    def eval(self, x: Array, model: Array, scale: Array, zero: Array | None) -> Array:
        zero = None if zero is None else zero.reshape(())
        return quantize(x, scale.reshape(()), zero, model.dtype)
