"""Ops that move elements along axes, or between the spatial axes and the batch."""

from __future__ import annotations

import math
from collections.abc import Generator
from dataclasses import dataclass
from typing import Any

import numpy as np

from shapeinfer.dims import Size, all_of, product
from shapeinfer.graph import Array, Op, Shape
from shapeinfer.ops.relations import divide_evenly, keep_span
from shapeinfer.ops.spans import has_axis
from shapeinfer.solver import Rules, Solver, Tensor


@dataclass(frozen=True)
class Reverse(Op):
    follows_values = True

    def rules(self, s: Solver, x: Tensor, axes: Tensor, y: Tensor) -> None:
        _permutes(s, x, axes, y)

    def eval(self, x: Array, axes: Array) -> Any:
        return np.flip(x, tuple(map(int, axes.flat)))


@dataclass(frozen=True)
class Roll(Op):
    follows_values = True

    def rules(self, s: Solver, x: Tensor, shifts: Tensor, axes: Tensor, y: Tensor) -> None:
        s.equals(shifts.shape, axes.shape, "each axis has one shift")
        _permutes(s, x, axes, y)

    def eval(self, x: Array, shifts: Array, axes: Array) -> Array:
        return np.roll(x, tuple(map(int, shifts.flat)), tuple(map(int, axes.flat)))


def _permutes(s: Solver, x: Tensor, axes: Tensor, y: Tensor) -> None:
    s.like(y, x)
    keep_span(s, y, x)
    for axis in axes.span or ():
        if isinstance(axis, int):
            has_axis(s, x, axis)


def _blocks(
    s: Solver, x: Tensor, block: Tensor, margins: Tensor, y: Tensor
) -> Generator[Any, Any, tuple[Shape, list[Size], list[Size]]]:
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
