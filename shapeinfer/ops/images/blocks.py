"""Ops that trade an image's resolution for channels, or for samples."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from shapeinfer.dims import Size, all_of, product
from shapeinfer.graph import Array, Op, Shape
from shapeinfer.ops.shared.bases import Waits
from shapeinfer.ops.shared.relations import divide_evenly
from shapeinfer.solver import Rules, Solver, Tensor


@dataclass(frozen=True)
class _BlockShuffle(Op):
    block: int
    channel_major: bool = False  # the channels that make one block stand together

    def __post_init__(self) -> None:
        if self.block < 1:
            raise ValueError("the block size must be positive")

    @property
    def _to_space(self) -> tuple[int, ...]:
        """The permutation from the split channels to `[n, c, h, row, w, column]`."""
        return (0, 1, 4, 2, 5, 3) if self.channel_major else (0, 3, 4, 1, 5, 2)


@dataclass(frozen=True)
class DepthToSpace(_BlockShuffle):
    def rules(self, s: Solver, x: Tensor, y: Tensor) -> None:
        s.equals(y.dtype, x.dtype)
        batch, depth, height, width = s.shape(x, 4)
        channels = divide_evenly(s, depth, self.block**2, "the channel count")
        s.equals(y.shape, [batch, channels, height * self.block, width * self.block])

    def eval(self, x: Array) -> Array:
        (n, depth, h, w), b = x.shape, self.block
        c = depth // b**2
        parts = x.reshape(n, *((c, b, b) if self.channel_major else (b, b, c)), h, w)
        return parts.transpose(self._to_space).reshape(n, c, h * b, w * b)


@dataclass(frozen=True)
class SpaceToDepth(_BlockShuffle):
    def rules(self, s: Solver, x: Tensor, y: Tensor) -> None:
        s.equals(y.dtype, x.dtype)
        batch, channels, height, width = s.shape(x, 4)
        rows = divide_evenly(s, height, self.block, "the height")
        columns = divide_evenly(s, width, self.block, "the width")
        s.equals(y.shape, [batch, channels * self.block**2, rows, columns])

    def eval(self, x: Array) -> Array:
        (n, c, h, w), b = x.shape, self.block
        parts = x.reshape(n, c, h // b, b, w // b, b).transpose(np.argsort(self._to_space))
        return parts.reshape(n, c * b * b, h // b, w // b)


def _blocks(
    s: Solver, x: Tensor, block: Tensor, margins: Tensor, y: Tensor
) -> Waits[tuple[Shape, list[Size], list[Size]]]:
    """The dims, the block's sizes, and each spatial axis's two margins added up."""
    s.equals(y.dtype, x.dtype)
    s.equals(y.rank, x.rank)
    s.equals(s.shape(margins, 2), [s.shape(block, 1)[0], 2], "each axis has two margins")
    dims, sizes, amounts = yield s.given(x.shape, block.elements, margins.elements)
    s.rank_at_least(x, 1 + len(sizes))
    s.require(all_of(*(amount >= 0 for amount in amounts)), "a margin cannot be negative")
    return dims, sizes, [a + b for a, b in zip(amounts[::2], amounts[1::2])]


@dataclass(frozen=True)
class SpaceToBatch(Op):
    """Pad the axes after the first, and make a sample of each position within a block."""

    def rules(self, s: Solver, x: Tensor, block: Tensor, pads: Tensor, y: Tensor) -> Rules:
        dims, sizes, added = yield from _blocks(s, x, block, pads, y)
        counts = [
            divide_evenly(s, s.simplify(dim + pad), size, "the padded size")
            for dim, pad, size in zip(dims[1:], added, sizes)
        ]
        s.equals(y.shape, [dims[0] * product(sizes), *counts, *dims[1 + len(sizes) :]])

    def eval(self, x: Array, block: Array, pads: Array) -> Array:
        sizes, rank = block.tolist(), len(block)
        x = np.pad(x, [(0, 0), *pads.tolist(), *[(0, 0)] * (x.ndim - 1 - rank)])
        counts, rest = [n // size for n, size in zip(x.shape[1:], sizes)], x.shape[1 + rank :]
        split = x.reshape(len(x), *(n for pair in zip(counts, sizes) for n in pair), *rest)
        moved = np.moveaxis(split, range(2, 2 * rank + 1, 2), range(rank))
        return moved.reshape(len(x) * math.prod(sizes), *counts, *rest)


@dataclass(frozen=True)
class BatchToSpace(Op):
    """The inverse of `SpaceToBatch`."""

    def rules(self, s: Solver, x: Tensor, block: Tensor, crops: Tensor, y: Tensor) -> Rules:
        dims, sizes, cut = yield from _blocks(s, x, block, crops, y)
        batch = divide_evenly(s, dims[0], product(sizes), "the batch")
        lengths = [dim * size - crop for dim, size, crop in zip(dims[1:], sizes, cut)]
        s.equals(y.shape, [batch, *lengths, *dims[1 + len(sizes) :]])

    def eval(self, x: Array, block: Array, crops: Array) -> Any:
        sizes, rank = block.tolist(), len(block)
        batch = len(x) // math.prod(sizes)
        split = x.reshape(*sizes, batch, *x.shape[1:])
        moved = np.moveaxis(split, range(rank), range(2, 2 * rank + 1, 2))
        lengths = [n * size for n, size in zip(x.shape[1:], sizes)]
        kept = (slice(a, n - b) for n, (a, b) in zip(lengths, crops.tolist()))
        return moved.reshape(batch, *lengths, *x.shape[1 + rank :])[(slice(None), *kept)]
