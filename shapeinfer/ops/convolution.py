"""Convolutions, and their transposes. Tensors are `[batch, channels, *spatial]`."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from shapeinfer.dims import Size, any_of, minimum, product
from shapeinfer.graph import INT64, Array, Op, Operand, Shape
from shapeinfer.ops.activations import swish
from shapeinfer.ops.shared.numerics import widened
from shapeinfer.ops.shared.relations import divide_evenly, image_rank
from shapeinfer.ops.shared.windows import AutoPad, Window
from shapeinfer.solver import Rules, Solver, Tensor

_COLUMN_ELEMENTS = 1 << 22  # how much of the unfolded input is in memory at a time


def convolution_shape(
    s: Solver, x: Sequence[Size], w: Sequence[Size], window: Window, group: Size = 1
) -> list[Size]:
    """`[n, m, *places]`, for an input `[n, c, *spatial]` and weights `[m, c / group, *kernel]`."""
    s.equals(x[1], w[1] * group, "the input must have the channels that the weights expect")
    divide_evenly(s, w[0], group, "the filter count")
    return [x[0], w[0], *window.counts(s, x[2:], w[2:])]


def convolution(
    s: Solver, x: Tensor, w: Tensor, bias: Tensor | None, y: Tensor, window: Window, group: int = 1
) -> Rules:
    """The shapes of a convolution's tensors, but not their dtypes. Use it with `yield from`."""
    rank = yield from image_rank(s, window.rank, x, w, y)
    dims = convolution_shape(s, s.shape(x, rank), s.shape(w, rank), window, group)
    s.equals(y.shape, dims)
    _one_bias_a_channel(s, bias, dims[1])


def convolution_cost(w: Operand, y: Operand) -> Size:
    """Each element of the result takes one filter, also where that lies on padding."""
    return y.size * product(w.shape[1:])


def _one_bias_a_channel(s: Solver, bias: Tensor | None, channels: Size) -> None:
    if bias is not None:
        s.equals(bias.shape, [channels], "each output channel has one bias")


def convolve(x: Array, w: Array, bias: Array | None, window: Window, group: int = 1) -> Array:
    """The result has the dtype of `x`. Integers are summed exactly."""
    rank, batch = x.ndim - 2, x.shape[0]
    if x.shape[1] != w.shape[1] * group:
        raise ValueError(f"{x.shape[1]} channels do not suit weights of shape {w.shape}")
    windows = window.view(x.astype(float) if x.dtype.kind in "iu" else widened(x), w.shape[2:])
    places, depth = windows.shape[2:-rank], math.prod(w.shape[1:])
    windows = np.moveaxis(windows, range(-rank, 0), range(2, 2 + rank))
    filters = w.astype(windows.dtype, copy=False).reshape(group, len(w) // group, depth)
    y = np.empty((batch, len(w), *places), windows.dtype)
    rows = max(_COLUMN_ELEMENTS * places[0] // max(windows.size, 1), 1)
    for row in range(0, places[0], rows):
        part = y[:, :, row : row + rows]
        columns = windows[(slice(None),) * (2 + rank) + (slice(row, row + rows),)]
        columns = columns.reshape(batch, group, depth, math.prod(part.shape[2:]))
        part[...] = (filters @ np.ascontiguousarray(columns)).reshape(part.shape)
    return _biased(y, bias).astype(x.dtype, copy=False)


def convolve_transposed(
    x: Array, w: Array, window: Window, group: int, sizes: Sequence[int], fronts: Sequence[int]
) -> Array:
    """`[n, m, *sizes]`, for weights `[c, m / group, *kernel]`; `fronts` are cut off each axis."""
    batch, channels, *places = x.shape
    rows = widened(x).reshape(batch, group, channels // group, math.prod(places))
    filters = w.astype(rows.dtype, copy=False).reshape(group, len(w) // group, -1)
    windows = filters.swapaxes(1, 2) @ rows
    windows = windows.reshape(batch, w.shape[1] * group, *w.shape[2:], *places)
    return window.overlap_add(windows, sizes, fronts).astype(x.dtype, copy=False)


def _biased(y: Array, bias: Array | None) -> Array:
    if bias is not None:
        y += bias.astype(y.dtype).reshape(y.shape[1], *[1] * (y.ndim - 2))
    return y


@dataclass(frozen=True)
class Conv(Op):
    window: Window
    group: int = 1

    def rules(self, s: Solver, x: Tensor, w: Tensor, bias: Tensor | None, y: Tensor) -> Rules:
        s.same_dtype(x, w, bias, y)
        yield from convolution(s, x, w, bias, y, self.window, self.group)

    def cost(self, x: Operand, w: Operand, bias: Operand | None, y: Operand) -> Size:
        return convolution_cost(w, y)

    def eval(self, x: Array, w: Array, bias: Array | None = None) -> Array:
        return convolve(x, w, bias, self.window, self.group)


@dataclass(frozen=True)
class ConvTranspose(Op):
    """The window's pads are cut off the output. `output_shape` replaces them."""

    window: Window
    group: int = 1
    output_padding: tuple[int, ...] = ()
    output_shape: tuple[int, ...] = ()  # its last entries are the spatial sizes

    def rules(self, s: Solver, x: Tensor, w: Tensor, bias: Tensor | None, y: Tensor) -> Rules:
        s.same_dtype(x, w, bias, y)
        rank = yield from image_rank(s, self.window.rank, x, w, y)
        (batch, channels, *sizes), (inputs, outputs, *kernel) = s.shape(x, rank), s.shape(w, rank)
        s.equals(channels, inputs, "the input must have the channels that the weights expect")
        divide_evenly(s, inputs, self.group, "the channel count")
        extras, stated = self.output_padding or (0,) * len(sizes), self.output_shape
        if len(extras) != len(sizes) or len(stated) not in (0, len(sizes), rank):
            s.reject("the output's padding and shape must suit {} spatial axes", len(sizes))
        dims = [batch, outputs * self.group]
        for index, axis in enumerate(self.window.check(s, kernel)):
            size, extra = sizes[index], extras[index]
            full = axis.stride * (size - 1) + axis.reach(kernel[index]) + extra
            if stated:
                dims.append(wanted := stated[index - len(sizes)])
                reason = "an input of size {} is too small for an output of size {}"
                s.require(wanted < full + max(axis.stride - extra, 1), reason, size, wanted)
            elif self.window.auto_pad is not None:
                dims.append(minimum(full, size * axis.stride))
            else:
                kept = full - axis.before - axis.after
                fits = s.require(kept >= 1, "the pads must leave something of the size {}", full)
                dims.append(kept if fits else s.unknown())
        s.equals(y.shape, dims)
        _one_bias_a_channel(s, bias, dims[1])

    def cost(self, x: Operand, w: Operand, *_: Operand) -> Size:
        return convolution_cost(w, x)

    def eval(self, x: Array, w: Array, bias: Array | None = None) -> Array:
        rank, auto_pad = x.ndim - 2, self.window.auto_pad
        sizes, fronts = [], []
        for index, axis in enumerate(self.window.axes(rank)):
            full = axis.stride * (x.shape[2 + index] - 1)
            full += axis.reach(w.shape[2 + index]) + (self.output_padding or (0,) * rank)[index]
            size, front = full - axis.before - axis.after, axis.before
            if self.output_shape or auto_pad is not None:
                same = min(full, x.shape[2 + index] * axis.stride)
                size = self.output_shape[index - rank] if self.output_shape else same
                front = (max(full - size, 0) + (auto_pad is not AutoPad.SAME_UPPER)) // 2
            sizes.append(size)
            fronts.append(front)
        if min(sizes) < 1:
            raise ValueError(f"the output would have the sizes {sizes}")
        return _biased(convolve_transposed(x, w, self.window, self.group, sizes, fronts), bias)


@dataclass(frozen=True)
class DeformConv(Op):
    """A convolution whose taps are moved by `offsets`, and weighted by `mask`."""

    window: Window
    group: int = 1
    offset_groups: int = 1

    def rules(
        self,
        s: Solver,
        x: Tensor,
        w: Tensor,
        offsets: Tensor,
        bias: Tensor | None,
        mask: Tensor | None,
        y: Tensor,
    ) -> Rules:
        s.same_dtype(x, w, offsets, bias, mask, y)
        yield from convolution(s, x, w, bias, y, self.window, self.group)
        (batch, _, *places), weights = yield s.given(y.shape, w.shape)
        divide_evenly(s, x.shape[1], self.offset_groups, "the channel count")
        taps = self.offset_groups * product(weights[2:])
        reason = "each tap has an offset along each axis, at each place"
        s.equals(offsets.shape, [batch, taps * len(places), *places], reason)
        if mask is not None:
            s.equals(mask.shape, [batch, taps, *places], "each tap has a mask at each place")

    def cost(self, x: Operand, w: Operand, *rest: Operand) -> Size:
        return convolution_cost(w, rest[-1])


@dataclass(frozen=True)
class CausalConv(Op):
    """A depthwise convolution along time, which carries its last samples to the next call."""

    dilation: int = 1
    silu: bool = False
    outputs = 2

    def rules(
        self,
        s: Solver,
        x: Tensor,
        w: Tensor,
        bias: Tensor | None,
        past: Tensor | None,
        y: Tensor,
        present: Tensor,
    ) -> None:
        s.same_dtype(x, w, bias, past, y, present)
        batch, channels, _ = dims = s.shape(x, 3)
        s.equals(y.shape, dims)
        taps = s.shape(w, 3)[2]
        s.equals(w.shape, [channels, 1, taps], "each channel has one filter")
        if self.dilation < 1:
            s.reject("the dilation must be positive")
        s.require(taps >= 1, "the kernel cannot be empty")
        _one_bias_a_channel(s, bias, channels)
        for state in filter(None, (present, past)):
            history = [batch, channels, (taps - 1) * self.dilation]
            s.equals(state.shape, history, "the state holds the samples that the kernel reaches")

    def cost(self, x: Operand, w: Operand, *_: Operand) -> Size:
        return convolution_cost(w, x)

    def eval(
        self, x: Array, w: Array, bias: Array | None = None, past: Array | None = None
    ) -> tuple[Array, Array]:
        if past is None:
            past = np.zeros((*x.shape[:2], (w.shape[2] - 1) * self.dilation), x.dtype)
        samples, y = np.concatenate([past, x], 2), widened(x)
        if x.size:
            y = convolve(widened(samples), w, bias, Window(dilations=(self.dilation,)), len(w))
        return (swish(y) if self.silu else y).astype(x.dtype), samples[:, :, x.shape[2] :]


@dataclass(frozen=True)
class Col2Im(Op):
    """Sum columns `[n, c * taps, places]` into the image that they were unfolded from."""

    window: Window

    def rules(self, s: Solver, x: Tensor, image: Tensor, block: Tensor, y: Tensor) -> Rules:
        s.equals(y.dtype, x.dtype)
        s.equals(image.dtype, INT64)
        s.equals(block.dtype, INT64)
        s.equals(s.shape(image, 1), s.shape(block, 1), "the block has the image's axes")
        s.equals(y.rank, image.shape[0] + 2)
        batch, rows, columns = s.shape(x, 3)
        sizes, kernel = yield s.given(image.elements, block.elements)
        sizes = [s.new_dim(size) for size in sizes]
        for taps in kernel:
            s.require(taps >= 1, "a block cannot have the size {}", taps)
        channels = divide_evenly(s, rows, product(kernel), "the column height")
        s.equals(y.shape, [batch, channels, *sizes])
        places = product(self.window.counts(s, sizes, kernel))
        s.require(columns == places, "{} columns must fill {} places", columns, places)

    def eval(self, x: Array, image: Array, block: Array) -> Array:
        sizes, kernel = image.tolist(), block.tolist()
        places = self.window.view(np.empty((0, 0, *sizes)), kernel).shape[2 : 2 + len(sizes)]
        windows = widened(x).reshape(len(x), x.shape[1] // math.prod(kernel), *kernel, *places)
        fronts = [axis.before for axis in self.window.axes(len(sizes))]
        return self.window.overlap_add(windows, sizes, fronts).astype(x.dtype)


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
            divide_evenly(s, w[0], s.simplify(x[1] // w[1]), "the filter count")
        return [x[0], w[0], *self.window.counts(s, x[2:], w[2:])]

    def _cost(self, w: Operand, convolved: Operand) -> Size:
        return convolved.size * product(w.shape[2 if self.depthwise else 1 :])

    def _filters(self, w: Array) -> Array:
        return w.swapaxes(0, 1).reshape(-1, 1, *w.shape[2:]) if self.depthwise else w


@dataclass(frozen=True)
class GroupedConv(_Filter):
    def rules(self, s: Solver, x: Tensor, w: Tensor, y: Tensor) -> None:
        s.same_dtype(x, w, y)
        s.equals(y.shape, self._output(s, s.shape(x, self._rank), s.shape(w, self._rank)))

    def cost(self, x: Operand, w: Operand, y: Operand) -> Size:
        return self._cost(w, y)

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

    def cost(self, shape: Operand, w: Operand, x: Operand, y: Operand) -> Size:
        return self._cost(w, x)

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
