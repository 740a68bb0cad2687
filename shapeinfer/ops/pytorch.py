"""Ops that an export hands back to PyTorch, where no op of ONNX has quite their meaning."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from shapeinfer.dims import maximum, minimum
from shapeinfer.errors import KernelError
from shapeinfer.graph import INT64, Array, DType, Op
from shapeinfer.ops.pooling import AveragePool, MaxPool
from shapeinfer.ops.shared.bases import Labelled
from shapeinfer.ops.shared.numerics import along_axis, widened
from shapeinfer.ops.shared.operands import shaped
from shapeinfer.ops.shared.relations import divide_evenly
from shapeinfer.solver import Rules, Solver, Tensor


@dataclass(frozen=True)
class Opaque(Labelled):
    """Code that the file does not hold. It tells each output's dtype and rank, and no more."""

    label: str
    types: tuple[tuple[DType, int], ...]
    lacks_rules = True

    def rules(self, s: Solver, inputs: list[Tensor], outputs: list[Tensor]) -> None:
        for y, (dtype, rank) in zip(outputs, self.types):
            s.equals(y.dtype, dtype)
            s.equals(y.rank, rank)


@dataclass(frozen=True)
class Diagonal(Op):
    """A diagonal of two axes, which becomes the last axis."""

    offset: int
    axes: tuple[int, int]

    def rules(self, s: Solver, x: Tensor, y: Tensor) -> Rules:
        s.same_dtype(x, y)
        dims = yield s.given(x.shape)
        axes = s.axes(self.axes, len(dims))
        rows, columns = dims[axes[0]] + min(self.offset, 0), dims[axes[1]] - max(self.offset, 0)
        others = [dim for axis, dim in enumerate(dims) if axis not in axes]
        s.equals(y.shape, [*others, maximum(minimum(rows, columns), 0)])

    def eval(self, x: Array) -> Array:
        return x.diagonal(self.offset, *self.axes)


@dataclass(frozen=True)
class PoolPlanes(Op):
    """Pools the last two axes, with or without a batch. Positions count within a plane."""

    pool: MaxPool | AveragePool
    outputs = 2

    def rules(self, s: Solver, x: Tensor, y: Tensor, positions: Tensor) -> Rules:
        s.same_dtype(x, y)
        s.equals(positions.dtype, INT64)
        s.equals(positions.shape, y.shape)
        dims = yield s.given(x.shape)
        s.equals(y.shape, [*dims[:-2], *self.pool.window.counts(s, dims[-2:])])

    def eval(self, x: Array) -> tuple[Array, Array]:
        pooled = self.pool.eval(x.reshape(-1, 1, *x.shape[-2:]))
        y, positions = pooled if isinstance(pooled, tuple) else (pooled, np.zeros_like(pooled, int))
        dims = *x.shape[:-2], *y.shape[2:]
        return y.reshape(dims), (positions % math.prod(x.shape[-2:])).reshape(dims).astype(INT64)


@dataclass(frozen=True)
class ResizeLast(Op):
    """Gives the last `count` axes the sizes in `size`."""

    count: int
    mode: str  # "nearest", "average" or "cubic"

    def rules(self, s: Solver, x: Tensor, size: Tensor, y: Tensor) -> Rules:
        s.same_dtype(x, y)
        s.rank_at_least(x, self.count)
        s.equals(size.size, self.count, "each resized axis has one size")
        dims, sizes = yield s.given(x.shape, size.elements)
        s.equals(y.shape, [*dims[: -self.count], *sizes])

    def eval(self, x: Array, size: Array) -> Array:
        if self.mode == "cubic":
            raise KernelError("PyTorch's cubic resizing has no numpy kernel")
        y = widened(x)
        for axis, new in enumerate(size.ravel().tolist(), x.ndim - self.count):
            edges = np.arange(new + 1) * y.shape[axis]
            starts, stops = edges[:-1] // new, -(-edges[1:] // new)
            if self.mode == "nearest":
                y = y.take(starts, axis)
            else:
                parts = [y.take(range(a, b), axis).mean(axis) for a, b in zip(starts, stops)]
                y = np.stack(parts, axis)
        return y.astype(x.dtype)


@dataclass(frozen=True)
class Draws(Op):
    """For each row of weights, `count` indices drawn by them. It has no kernel."""

    def rules(self, s: Solver, weights: Tensor, count: Tensor, y: Tensor) -> Rules:
        s.equals(y.dtype, INT64)
        s.rank_at_least(weights, 1)
        s.may_fail("each row of {} must hold enough positive weights, and no negative one", weights)
        dims, counts = yield s.given(weights.shape, count.elements)
        s.equals(y.shape, [*dims[:-1], *counts])


@dataclass(frozen=True)
class GroupNormWithStatistics(Op):
    """It also gives each group's mean, and the inverse of its deviation."""

    groups: int
    outputs = 3

    def rules(
        self, s: Solver, x: Tensor, scale: Tensor | None, bias: Tensor | None, epsilon: Tensor,
        y: Tensor, mean: Tensor, inverse: Tensor,
    ) -> None:  # fmt: skip
        s.like(y, x)
        s.rank_at_least(x, 2)
        divide_evenly(s, x.shape[1], self.groups, "the channel count")
        shaped(s, [x.shape[1]], "each channel has one entry", scale, bias)
        s.same_dtype(scale or bias or x, mean, inverse)
        shaped(s, [x.shape[0], self.groups], "each group has its statistics", mean, inverse)

    def eval(
        self, x: Array, scale: Array | None, bias: Array | None, epsilon: Array
    ) -> tuple[Array, ...]:
        rows = widened(x).reshape(len(x), self.groups, -1)
        mean, inverse = rows.mean(2), 1 / np.sqrt(rows.var(2) + epsilon.item())
        y = ((rows - mean[..., None]) * inverse[..., None]).reshape(x.shape)
        y = y if scale is None else y * along_axis(widened(scale), 1, x.ndim)
        y = y if bias is None else y + along_axis(widened(bias), 1, x.ndim)
        dtype = next(given.dtype for given in (scale, bias, x) if given is not None)
        return y.astype(x.dtype), mean.astype(dtype), inverse.astype(dtype)
