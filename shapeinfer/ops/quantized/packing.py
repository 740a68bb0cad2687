"""Small codes packed into words, and blocks of quantized weights packed into bytes."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from shapeinfer.dims import Size, ceil_div
from shapeinfer.graph import UINT8, Array, DType, Op
from shapeinfer.ops.shared.relations import with_dim
from shapeinfer.solver import Rules, Solver, Tensor


@dataclass(frozen=True)
class Code:
    """Each `group` digits of base `radix` are stored as one number, least significant bit first."""

    radix: int
    group: int = 1

    @property
    def bits(self) -> int:
        return int(self.radix**self.group - 1).bit_length()

    @property
    def powers(self) -> Array:
        return self.radix ** np.arange(self.group, dtype=np.int64)

    def words(self, digits: Size, word: DType) -> Size:
        return ceil_div(ceil_div(digits, self.group) * self.bits, 8 * word.itemsize)


def _grouped(rows: Array, width: int) -> Array:
    """The last axis cut into groups, the last of which is filled with zeros."""
    padded = np.pad(rows, [(0, 0)] * (rows.ndim - 1) + [(0, -rows.shape[-1] % width)])
    return padded.reshape(*rows.shape[:-1], padded.shape[-1] // width, width).astype(np.int64)


def _flattened(groups: Array) -> Array:
    return groups.reshape(*groups.shape[:-2], groups.shape[-2] * groups.shape[-1])


def _regrouped(numbers: Array, old_bits: int, new_bits: int) -> Array:
    """The same stream of bits along the last axis, cut into numbers of another width."""
    bits = _flattened(numbers.astype(np.int64)[..., None] >> np.arange(old_bits) & 1)
    return np.asarray(_grouped(bits, new_bits) @ (1 << np.arange(new_bits)))


@dataclass(frozen=True)
class Pack(Op):
    code: Code
    axis: int = -1
    word: DType = UINT8

    def rules(self, s: Solver, x: Tensor, y: Tensor) -> Rules:
        s.equals(x.dtype, UINT8)
        s.equals(y.dtype, self.word)
        s.equals(y.rank, x.rank)
        dims = yield s.given(x.shape)
        axis = s.axis(self.axis, len(dims))
        s.equals(y.shape, with_dim(dims, axis, self.code.words(dims[axis], self.word)))

    def eval(self, x: Array) -> Array:
        numbers = _grouped(np.moveaxis(x, self.axis, -1), self.code.group) @ self.code.powers
        words = _regrouped(numbers, self.code.bits, 8 * self.word.itemsize)
        return np.moveaxis(words, -1, self.axis).astype(self.word)


@dataclass(frozen=True)
class Unpack(Op):
    code: Code
    axis: int = -1

    def rules(self, s: Solver, x: Tensor, count: Tensor, y: Tensor) -> Rules:
        s.equals(y.dtype, UINT8)
        s.equals(y.rank, x.rank)
        s.equals(count.shape, [], "the count is a scalar")
        dims, word, (digits,) = yield s.given(x.shape, x.dtype, count.elements)
        axis, digits = s.axis(self.axis, len(dims)), s.new_dim(digits)
        s.equals(y.shape, with_dim(dims, axis, digits))
        s.equals(dims[axis], self.code.words(digits, word), "the words must just hold the codes")

    def eval(self, x: Array, count: Array) -> Array:
        numbers = _regrouped(np.moveaxis(x, self.axis, -1), 8 * x.itemsize, self.code.bits)
        digits = _flattened(numbers[..., None] // self.code.powers % self.code.radix)
        return np.moveaxis(digits[..., : count.item()], -1, self.axis).astype(UINT8)


@dataclass(frozen=True)
class DequantizePacked(Op):
    """Decodes blocks of `block_bytes` bytes into `block_elements` elements each."""

    shape: tuple[int, ...]
    dtype: DType
    block_elements: int
    block_bytes: int

    def rules(self, s: Solver, x: Tensor, y: Tensor) -> None:
        s.equals(x.dtype, UINT8)
        s.equals(y.dtype, self.dtype)
        if not self.shape or self.shape[-1] % self.block_elements:
            s.reject("the rows of {} must be whole blocks of {}", self.shape, self.block_elements)
        s.equals(y.shape, self.shape)
        blocks = math.prod(self.shape) // self.block_elements
        s.equals(x.shape, [blocks * self.block_bytes], "the bytes must fill the blocks")
