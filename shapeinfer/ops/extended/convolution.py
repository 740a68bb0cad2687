"""Convolutions whose channels decide the groups, patches, and morphological dilation."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from shapeinfer.dims import Size, any_of, product
from shapeinfer.graph import Array, Op, Shape
from shapeinfer.ops.convolution import convolution_shape, convolve, convolve_transposed
from shapeinfer.ops.shared.relations import divide_evenly
from shapeinfer.ops.shared.windows import Window
from shapeinfer.solver import Rules, Solver, Tensor


@dataclass(frozen=True)
class _Filter(Op):
    """Weights are `[filters, channels / groups, *kernel]`, and the input tells the groups.

    With `depthwise` they are `[filters of each channel, channels, *kernel]`.
    """

    window: Window
    depthwise: bool = False

    @property
    def _rank(self) -> int:
        return len(self.window.strides) + 2

    def _output(self, s: Solver, x: Shape | list[Size], w: Shape) -> list[Size]:
        if self.depthwise:
            s.equals(x[1], w[1], "the input must have the channels that the weights expect")
            return [x[0], w[0] * w[1], *self.window.counts(s, x[2:], w[2:])]
        reason = "{} channels must be the {} that the weights expect, or a multiple"
        fits = s.require(w[1] >= 1, reason, x[1], w[1])
        if fits and s.require(any_of(x[1] == w[1], x[1] % w[1] == 0), reason, x[1], w[1]):
            groups = s.simplify(x[1] // w[1])
            if isinstance(groups, int):
                return convolution_shape(s, x, w, self.window, groups)
            divide_evenly(s, w[0], groups, "the filter count")
        return [x[0], w[0], *self.window.counts(s, x[2:], w[2:])]

    def _filters(self, w: Array) -> Array:
        return w.swapaxes(0, 1).reshape(-1, 1, *w.shape[2:]) if self.depthwise else w


@dataclass(frozen=True)
class GroupedConv(_Filter):
    def rules(self, s: Solver, x: Tensor, w: Tensor, y: Tensor) -> None:
        s.same_dtype(x, w, y)
        s.equals(y.shape, self._output(s, s.shape(x, self._rank), s.shape(w, self._rank)))

    def eval(self, x: Array, w: Array) -> Array:
        w = self._filters(w)
        return convolve(x, w, None, self.window, x.shape[1] // w.shape[1])


@dataclass(frozen=True)
class ConvGradient(_Filter):
    """The transpose of the `GroupedConv` that makes `x` of a tensor with the given shape.

    `shape` may list the spatial sizes alone. `channels_last` tells its order, and only that.
    """

    channels_last: bool = False

    def rules(self, s: Solver, shape: Tensor, w: Tensor, x: Tensor, y: Tensor) -> Rules:
        s.same_dtype(x, w, y)
        dims, weights = s.shape(x, self._rank), s.shape(w, self._rank)
        s.shape(y, self._rank)
        listed = yield s.given(shape.elements)
        sizes = self._sizes([s.new_dim(size) for size in listed], dims[0], weights[1])
        s.equals(y.shape, sizes)
        reason = "the convolution of the result must have the input's shape"
        s.equals(dims, self._output(s, sizes, weights), reason)

    def _sizes(self, listed: list[Any], batch: Any, channels: Any) -> list[Any]:
        if len(listed) == self._rank - 2:
            return [batch, channels, *listed]
        return [listed[0], listed[-1], *listed[1:-1]] if self.channels_last else listed

    def eval(self, shape: Array, w: Array, x: Array) -> Array:
        _, channels, *sizes = self._sizes(shape.tolist(), len(x), w.shape[1])
        w = self._filters(w)
        fronts = [before for before, _ in self.window.padding(sizes, w.shape[2:])]
        return convolve_transposed(x, w, self.window, channels // w.shape[1], sizes, fronts)


@dataclass(frozen=True)
class Patches(Op):
    """`[n, c, *spatial]` as `[n, taps * c, *places]`."""

    window: Window

    def rules(self, s: Solver, x: Tensor, y: Tensor) -> None:
        s.equals(y.dtype, x.dtype)
        batch, channels, *sizes = s.shape(x, len(self.window.kernel) + 2)
        depth = channels * product(self.window.kernel)
        s.equals(y.shape, [batch, depth, *self.window.counts(s, sizes)])

    def eval(self, x: Array) -> Array:
        kernel = self.window.kernel
        windows, rank = self.window.view(x, kernel), len(kernel)
        moved = np.moveaxis(windows, range(-rank, 0), range(1, 1 + rank))
        return moved.reshape(len(x), math.prod(kernel) * x.shape[1], *windows.shape[2:-rank])


@dataclass(frozen=True)
class Dilate(Op):
    """The greatest sum of a pixel and its weight in each window. Weights are `[c, *kernel]`."""

    window: Window

    def rules(self, s: Solver, x: Tensor, w: Tensor, y: Tensor) -> None:
        s.same_dtype(x, w, y)
        (batch, channels, *sizes), (depth, *kernel) = s.shape(x, 4), s.shape(w, 3)
        s.equals(channels, depth, "each channel has one filter")
        s.equals(y.shape, [batch, channels, *self.window.counts(s, sizes, kernel)])

    def eval(self, x: Array, w: Array) -> Any:
        windows = self.window.view(x.astype(np.float64), w.shape[1:], np.finfo(np.float32).min)
        return (windows + w[:, None, None]).max((-2, -1)).astype(x.dtype)
