"""Ops that sum up each window of a tensor `[batch, channels, *spatial]` in one number."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from shapeinfer.dims import Size, all_of, any_of, ceil_div
from shapeinfer.graph import INT64, Array, Op
from shapeinfer.ops.shared.numerics import widened
from shapeinfer.ops.shared.relations import image_rank
from shapeinfer.ops.shared.windows import Window
from shapeinfer.solver import Rules, Solver, Tensor


def pooled_shape(s: Solver, x: Sequence[Size], window: Window) -> list[Size]:
    counts = window.counts(s, x[2:])
    if window.is_picky:
        filled = any_of(x[0] == 0, all_of(*(dim >= 1 for dim in x[1:])))
        s.may_fail("onnxruntime pools no empty axis but the batch", unless=filled)
    if window.auto_pad is not None:
        for index, (taps, axis) in enumerate(zip(window.kernel, window.axes(len(counts)))):
            if window.is_picky and taps < axis.stride:
                reason = "onnxruntime refuses SAME padding whose last window ends before the axis"
                s.may_fail(reason, unless=(x[2 + index] - 1) % axis.stride < taps)
            if lost := ceil_div(axis.reach(taps) - taps, axis.stride):
                note = "the spec pads for the dilated window, and onnxruntime for the plain one"
                reason = "onnxruntime pads too little for a dilated window"
                s.may_fail(reason, unless=counts[index] > lost)
                counts[index] = s.rounded_dim(counts[index] - lost, counts[index], note)
    return [*x[:2], *counts]


def _pool(s: Solver, x: Tensor, y: Tensor, window: Window) -> list[Size]:
    s.equals(y.dtype, x.dtype)
    dims = pooled_shape(s, s.shape(x, len(window.kernel) + 2), window)
    s.equals(y.shape, dims)
    return dims


def _reduce_windows(
    combine: np.ufunc, x: Array, window: Window, fill: Any, overhang: Any = None
) -> Array:
    windows = window.view(x, window.kernel, fill, overhang)
    if math.prod(window.kernel) > math.prod(windows.shape[2 : x.ndim]):
        return np.asarray(combine.reduce(windows, tuple(range(x.ndim, windows.ndim))))
    # numpy is slow along short axes, so small windows go tap by tap.
    first, *others = np.ndindex(window.kernel)
    result = windows[(..., *first)].copy()
    for tap in others:
        combine(result, windows[(..., *tap)], out=result)
    return result


@dataclass(frozen=True)
class MaxPool(Op):
    """With `with_indices`, the kernel also gives each maximum's position in the flat input."""

    window: Window
    with_indices: bool = False
    column_major: bool = False  # how those positions count the spatial axes
    outputs = 2

    def rules(self, s: Solver, x: Tensor, y: Tensor, indices: Tensor) -> None:
        dims = _pool(s, x, y, self.window)
        s.equals(indices.dtype, INT64)
        s.equals(indices.shape, dims)

    def eval(self, x: Array) -> Array | tuple[Array, Array]:
        values, least = widened(x), np.iinfo(x.dtype).min if x.dtype.kind in "iu" else -np.inf
        y = _reduce_windows(np.maximum, values, self.window, least)
        if not self.with_indices:
            return y.astype(x.dtype, copy=False)
        positions = np.arange(x.size).reshape(x.shape)
        if self.column_major:
            positions = positions.reshape(*x.shape[:2], *x.shape[:1:-1])
            positions = positions.transpose(0, 1, *range(x.ndim - 1, 1, -1))
        windows = self.window.view(values, self.window.kernel, least)
        sources = self.window.view(positions, self.window.kernel, -1)
        indices = np.full(y.shape, -1, INT64)
        for tap in np.ndindex(self.window.kernel):
            found = (indices < 0) & (windows[(..., *tap)] == y)
            np.copyto(indices, sources[(..., *tap)], where=found)
        return y.astype(x.dtype, copy=False), indices


@dataclass(frozen=True)
class AveragePool(Op):
    window: Window
    count_pads: bool = False

    def rules(self, s: Solver, x: Tensor, y: Tensor) -> None:
        _pool(s, x, y, self.window)

    def eval(self, x: Array) -> Array:
        sums = _reduce_windows(np.add, widened(x), self.window, 0)
        ones = np.ones((1, 1, *x.shape[2:]), sums.dtype)
        counts = _reduce_windows(np.add, ones, self.window, int(self.count_pads), 0)
        return np.asarray(sums / np.maximum(counts, 1), x.dtype)


@dataclass(frozen=True)
class LpPool(Op):
    window: Window
    p: float = 2

    def rules(self, s: Solver, x: Tensor, y: Tensor) -> None:
        _pool(s, x, y, self.window)

    def eval(self, x: Array) -> Array:
        sums = _reduce_windows(np.add, np.abs(widened(x)) ** self.p, self.window, 0)
        return np.asarray(sums ** (1 / self.p), x.dtype)


class GlobalPool(Op):
    """The base of pools whose one window covers all spatial axes."""

    def rules(self, s: Solver, x: Tensor, y: Tensor) -> Rules:
        s.equals(y.dtype, x.dtype)
        rank = yield from image_rank(s, None, x, y)
        s.equals(y.shape, [*s.shape(x, rank)[:2], *[1] * (rank - 2)])

    def eval(self, x: Array) -> Array:
        rows = widened(x).reshape(*x.shape[:2], math.prod(x.shape[2:]))
        return np.asarray(self.reduce(rows), x.dtype).reshape(*x.shape[:2], *[1] * (x.ndim - 2))

    def reduce(self, rows: Array) -> Any:
        """Along the last axis."""
        raise NotImplementedError


@dataclass(frozen=True)
class GlobalAveragePool(GlobalPool):
    def reduce(self, rows: Array) -> Any:
        return rows.mean(-1)


@dataclass(frozen=True)
class GlobalMaxPool(GlobalPool):
    def reduce(self, rows: Array) -> Any:
        return rows.max(-1)


@dataclass(frozen=True)
class GlobalLpPool(GlobalPool):
    p: float = 2

    def reduce(self, rows: Array) -> Any:
        return np.linalg.norm(rows, self.p, -1)


@dataclass(frozen=True)
class MaxUnpool(Op):
    """Put each element at its index in a flat tensor of zeros."""

    window: Window

    def rules(
        self, s: Solver, x: Tensor, indices: Tensor, shape: Tensor | None, y: Tensor
    ) -> Rules:
        kernel = self.window.kernel
        s.equals(y.dtype, x.dtype)
        s.equals(indices.dtype, INT64)
        dims = s.shape(x, len(kernel) + 2)
        s.equals(indices.shape, dims, "each element has one index")
        sizes = [
            (size - 1) * axis.stride + taps - axis.before - axis.after
            for size, taps, axis in zip(dims[2:], kernel, self.window.check(s, kernel))
        ]
        if shape is not None:
            s.equals(shape.shape, [len(dims)], "the output has the input's rank")
            s.equals(y.rank, len(dims))
            batch, channels, *sizes = yield s.given(shape.elements)
            s.equals([batch, channels], dims[:2], "the batch and the channels stay the same")
        s.equals(y.shape, [*dims[:2], *sizes])

    def eval(self, x: Array, indices: Array, shape: Array | None = None) -> Array:
        axes = zip(x.shape[2:], self.window.kernel, self.window.axes(x.ndim - 2))
        sizes = [(n - 1) * axis.stride + taps - axis.before - axis.after for n, taps, axis in axes]
        y = np.zeros([*x.shape[:2], *sizes] if shape is None else shape.tolist(), x.dtype)
        y.put(indices, x)
        return y


@dataclass(frozen=True)
class MaxPoolInterleaved(MaxPool):
    """Its positions count as if the channels came last, and unless `across_batch`, per sample."""

    with_indices: bool = True
    across_batch: bool = False

    def eval(self, x: Array) -> tuple[Array, Array]:
        y, positions = super().eval(x)
        sample, channel, *place = np.unravel_index(positions, x.shape)
        index = sample * self.across_batch, *place, channel
        return y, np.ravel_multi_index(index, (len(x), *x.shape[2:], x.shape[1]))
