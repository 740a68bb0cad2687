"""Products with, and look-ups in, weights that are quantized in blocks of a few bits."""

from __future__ import annotations

from dataclasses import dataclass

import ml_dtypes
import numpy as np

from shapeinfer.dims import Size, any_of, ceil_div
from shapeinfer.graph import FLOAT32, INT32, UINT8, Array, Op, Operand
from shapeinfer.ops.linalg import matmul_cost
from shapeinfer.ops.shared.indices import indices_in_range
from shapeinfer.ops.shared.numerics import added, along_axis, as_float
from shapeinfer.ops.shared.operands import shaped, single, typed, with_last_dim
from shapeinfer.ops.shared.relations import broadcasts_to, with_dim
from shapeinfer.solver import Rules, Solver, Tensor

# The sixteen values of bitsandbytes' two formats.
_FP4_SIZES = (0.0, 1 / 192, 2 / 3, 1.0, 1 / 3, 1 / 2, 1 / 6, 1 / 4)
FP4 = (*_FP4_SIZES, *(-size for size in _FP4_SIZES))
NF4 = (
    *(-1.0, -0.6961928, -0.5250731, -0.3949175, -0.2844414, -0.1847734, -0.0910500, 0.0),
    *(0.0795803, 0.1609302, 0.2461123, 0.3379152, 0.4407098, 0.5626170, 0.7229568, 1.0),
)


def codes_of(packed: Array, bits: int) -> Array:
    """The numbers in the bytes of the last axis, the low bits first."""
    if 8 % bits:
        stream = np.unpackbits(packed, -1, packed.shape[-1] * 8 // bits * bits, "little")
        return np.packbits(stream.reshape(*packed.shape[:-1], -1, bits), -1, "little")[..., 0]
    codes = packed[..., None] >> np.arange(0, 8, bits, dtype=np.uint8) & (2**bits - 1)
    return np.asarray(codes).reshape(*packed.shape[:-1], packed.shape[-1] * 8 // bits)


def _linear(
    s: Solver, x: Tensor, bias: Tensor | None, y: Tensor, inner: Size, columns: Size
) -> Rules:
    s.same_dtype(x, bias)
    s.rank_at_least(x, 1)
    s.equals(x.shape[-1], inner, "the inner sizes of a matrix product must agree")
    shaped(s, [columns], "the bias has a number for each column", bias)
    yield from with_last_dim(s, y, x, columns)


def _product(x: Array, rows: Array, bias: Array | None = None) -> Array:
    return np.asarray(added(as_float(x) @ rows.T, bias), x.dtype)


@dataclass(frozen=True)
class MatMulNBits(Op):
    """Each column of the weights is a row of blocks. Weights without elements count as 0."""

    inner: int
    columns: int
    block: int
    bits: int = 4

    def rules(
        self, s: Solver, x: Tensor, weights: Tensor, scales: Tensor, zeros: Tensor | None,
        groups: Tensor | None, bias: Tensor | None, y: Tensor,
    ) -> Rules:  # fmt: skip
        s.same_dtype(x, scales)
        typed(s, UINT8, weights)
        typed(s, INT32, groups)
        if groups is not None:
            indices_in_range(s, groups, ceil_div(self.inner, self.block), negative=False)
        count = self.columns * ceil_div(self.inner, self.block)
        fits = any_of(scales.size == count, weights.size == 0)
        s.require(fits, "{} must hold a scale for each of {} blocks", scales, count)
        yield from _linear(s, x, bias, y, self.inner, self.columns)
        if not 8 % self.bits:
            size = count * ceil_div(self.block * self.bits, 8)
            fits = any_of(weights.size == size, weights.size == 0)
            s.require(fits, "{} must hold the {} bytes of the blocks", weights, size)
            if zeros is not None:
                in_rows = self.columns * ceil_div(ceil_div(self.inner, self.block) * self.bits, 8)
                is_packed = (yield s.given(zeros.dtype)) == UINT8
                sizes = [in_rows, ceil_div(count * self.bits, 8)] if is_packed else [count]
                fits = any_of(*(zeros.size == size for size in (0, *sizes)))
                s.require(fits, "{} must hold a zero for each of {} blocks", zeros, count)

    def cost(self, x: Operand, *rest: Operand) -> Size:
        return matmul_cost(x, rest[-1])

    def eval(
        self, x: Array, weights: Array, scales: Array, zeros: Array | None, groups: Array | None,
        bias: Array | None,
    ) -> Array:  # fmt: skip
        if not weights.size:
            return _product(x, np.zeros((self.columns, self.inner), FLOAT32), bias)
        block_of = np.arange(self.inner) // self.block if groups is None else groups[: self.inner]
        rows = as_float(codes_of(weights.reshape(self.columns, -1), self.bits)[:, : self.inner])
        if zeros is None:
            rows -= 2 ** (self.bits - 1)
        else:
            zeros = zeros.reshape(self.columns, -1)
            rows -= as_float(codes_of(zeros, self.bits) if zeros.dtype == UINT8 else zeros)[
                :, block_of
            ]
        return _product(x, rows * as_float(scales).reshape(self.columns, -1)[:, block_of], bias)


@dataclass(frozen=True)
class MatMulBnb4(Op):
    """The weights are one stream of indices into `levels`, the high half of a byte first."""

    inner: int
    columns: int
    block: int
    levels: tuple[float, ...]
    transposed: bool = True

    def rules(self, s: Solver, x: Tensor, weights: Tensor, scales: Tensor, y: Tensor) -> Rules:
        s.same_dtype(x, scales)
        typed(s, UINT8, weights)
        sizes = (self.inner, self.columns)[:: 1 if self.transposed else -1]
        yield from _linear(s, x, None, y, *sizes)

    def cost(self, x: Operand, *rest: Operand) -> Size:
        return matmul_cost(x, rest[-1])

    def eval(self, x: Array, weights: Array, scales: Array) -> Array:
        count = self.inner * self.columns
        codes = codes_of(weights.reshape(-1, 1), 4)[:, ::-1].ravel()[:count]
        flat = (
            np.array(self.levels, FLOAT32)[codes] * np.repeat(as_float(scales), self.block)[:count]
        )
        rows = flat.reshape(self.columns, self.inner)
        return _product(x, rows if self.transposed else rows.T)


@dataclass(frozen=True)
class MatMulSmallFloats(Op):
    """Weights of [columns, inner] in float8, or `paired` in bytes as two floats of 4 bits."""

    block: int
    paired: bool

    def rules(
        self, s: Solver, x: Tensor, weights: Tensor, scales: Tensor, gain: Tensor | None,
        x_scale: Tensor | None, bias: Tensor | None, y: Tensor,
    ) -> Rules:  # fmt: skip
        columns, stored = s.shape(weights, 2)
        inner = stored * (2 if self.paired else 1)
        shaped(s, [columns, ceil_div(inner, self.block)], "each block has its scale", scales)
        single(s, gain, x_scale)
        yield from _linear(s, x, bias, y, inner, columns)

    def cost(self, x: Operand, *rest: Operand) -> Size:
        return matmul_cost(x, rest[-1])

    def eval(
        self, x: Array, weights: Array, scales: Array, gain: Array | None, x_scale: Array | None,
        bias: Array | None,
    ) -> Array:  # fmt: skip
        if self.paired:
            weights = codes_of(weights, 4).view(ml_dtypes.float4_e2m1fn)
            scales = scales.view(ml_dtypes.float8_e4m3fn)
        if x_scale is not None:
            rounded = np.clip(as_float(x) / x_scale.item(), -448, 448).astype(
                ml_dtypes.float8_e4m3fn
            )
            x = (as_float(rounded) * x_scale.item()).astype(x.dtype)
        rows = as_float(weights) * np.repeat(as_float(scales), self.block, 1)[:, : weights.shape[1]]
        return _product(x, rows if gain is None else rows * gain.item(), bias)


@dataclass(frozen=True)
class GatherBlockQuantized(Op):
    """Bytes hold several numbers of the last axis. An index outside the axis gives zeros."""

    axis: int = 0
    block_axis: int = 1
    block: int = 128  # 0: the whole axis
    bits: int = 4

    def rules(
        self, s: Solver, x: Tensor, indices: Tensor, scales: Tensor, zeros: Tensor | None, y: Tensor
    ) -> Rules:
        s.same_dtype(scales, y)
        s.same_dtype(x, zeros)
        s.equals(scales.rank, x.rank, "the scales have the rank of the data")
        s.equals(y.rank, x.rank + indices.rank - 1)
        dims, dtype, picks = yield s.given(x.shape, x.dtype, indices.shape)
        axis = s.axis(self.axis, len(dims))
        along = s.axis(self.block_axis, len(dims))
        if dtype == UINT8:
            dims = (*dims[:-1], dims[-1] * (8 // self.bits))
        blocks = with_dim(dims, along, ceil_div(dims[along], self.block) if self.block else 1)
        broadcasts_to(s, s.shape(scales, len(dims)), blocks, "the scales")
        if zeros is not None:
            *rows, last = s.shape(scales, len(dims))
            last = ceil_div(last * self.bits, 8) if dtype == UINT8 else last
            shaped(s, [*rows, last], "each scale has its zero", zeros)
        s.equals(y.shape, [*dims[:axis], *picks, *dims[axis + 1 :]])

    def eval(self, x: Array, indices: Array, scales: Array, zeros: Array | None) -> Array:
        is_packed, axis = x.dtype == UINT8, self.axis % x.ndim
        shape = (*x.shape[:-1], x.shape[-1] * (8 // self.bits if is_packed else 1))
        inside = (indices >= -shape[axis]) & (indices < shape[axis])
        places = [np.arange(size) for size in shape]
        places[axis] = np.where(inside, indices, 0).ravel() % shape[axis]
        blocks, along = list(places), self.block_axis
        blocks[along] = places[along] // (self.block or shape[along])
        grid = np.ix_(*(block % size for block, size in zip(blocks, scales.shape)))
        picked = np.take(x, places[axis], axis)
        y = as_float(codes_of(picked, self.bits) if is_packed else picked)
        if zeros is not None:
            y = y - as_float((codes_of(zeros, self.bits) if is_packed else zeros)[grid])
        elif is_packed:
            y = y - 2 ** (self.bits - 1)
        y = y * as_float(scales[grid]) * along_axis(inside, axis, x.ndim)
        return np.asarray(y, scales.dtype).reshape(shape[:axis] + indices.shape + shape[axis + 1 :])
