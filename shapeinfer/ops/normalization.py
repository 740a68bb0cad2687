"""Ops that rescale a tensor by its own statistics. All keep its shape."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from shapeinfer.graph import FLOAT32, Array, DType, Op
from shapeinfer.ops.shared.numerics import widened
from shapeinfer.ops.shared.relations import broadcasts_to, divide_evenly
from shapeinfer.ops.shared.windows import Window
from shapeinfer.solver import Rules, Solver, Tensor

_ONE_A_CHANNEL = "each channel has one entry"


def standardize(
    x: Array, axes: Iterable[int], epsilon: float, centered: bool = True
) -> tuple[Array, Array, Array]:
    """`x` with mean 0 and variance 1 along the axes, its mean, and 1 over its deviation.

    Unless `centered`, the mean counts as 0, which makes it an RMS norm.
    """
    x, axes = widened(x), tuple(axes)
    count = math.prod(x.shape[axis] for axis in axes)
    mean = x.sum(axes, keepdims=True) / count * centered
    offsets = x - mean
    inverse = 1 / np.sqrt(np.square(offsets).sum(axes, keepdims=True) / count + epsilon)
    return offsets * inverse, mean, inverse


def _from_axis(axis: int, x: Array) -> tuple[int, ...]:
    return tuple(range(range(x.ndim)[axis], x.ndim))


def _by_channel(parameter: Array, x: Array) -> Array:
    """Lined up with axis 1 of `x`."""
    return widened(parameter).reshape(*parameter.shape, *[1] * (x.ndim - 1 - parameter.ndim))


@dataclass(frozen=True)
class BatchNorm(Op):
    """In `training` it uses the batch's statistics, and gives the running and the batch's ones."""

    epsilon: float = 1e-5
    momentum: float = 0.9
    training: bool = False
    spatial: bool = True  # False: parameters for each position, and not only for each channel
    outputs = 2

    def rules(
        self,
        s: Solver,
        x: Tensor,
        scale: Tensor,
        bias: Tensor,
        mean: Tensor,
        variance: Tensor,
        y: Tensor,
        statistics: list[Tensor],
    ) -> Rules:
        s.like(y, x)
        s.same_dtype(scale, bias)
        s.same_dtype(mean, variance, *statistics)
        if self.spatial:
            s.shape(scale, 1)
        for other in (bias, mean, variance, *statistics):
            s.equals(other.shape, scale.shape, _ONE_A_CHANNEL)
        s.rank_at_least(x, 1)
        dims = yield s.given(x.shape)
        s.equals(scale.shape, (dims[1:2] if self.spatial else dims[1:]) or [1], _ONE_A_CHANNEL)

    def eval(
        self, x: Array, scale: Array, bias: Array, mean: Array, variance: Array
    ) -> tuple[Array, ...]:
        wide = widened(x)
        used, statistics = [widened(mean), widened(variance)], []
        if self.training:
            axes = (0, *range(2, x.ndim)) if self.spatial else (0,)
            batch = [moment(wide, axes).reshape(mean.shape) for moment in (np.mean, np.var)]
            running = [a * self.momentum + b * (1 - self.momentum) for a, b in zip(used, batch)]
            used, statistics = batch, running + batch
        gain = widened(scale) / np.sqrt(used[1] + self.epsilon)
        y = wide * _by_channel(gain, x) + _by_channel(widened(bias) - used[0] * gain, x)
        return y.astype(x.dtype, copy=False), *(part.astype(mean.dtype) for part in statistics)


@dataclass(frozen=True)
class GroupNorm(Op):
    """Each group of channels of each sample by itself. With no `groups`, each channel."""

    groups: int | None = None
    epsilon: float = 1e-5
    scales_groups: bool = False  # the scale and the bias have one entry a group

    def rules(self, s: Solver, x: Tensor, scale: Tensor, bias: Tensor, y: Tensor) -> None:
        s.like(y, x)
        s.same_dtype(x, scale, bias)
        s.rank_at_least(x, 2)
        if self.groups is not None:
            divide_evenly(s, x.shape[1], self.groups, "the channel count")
        for parameter in (scale, bias):
            if self.scales_groups:
                s.equals(parameter.shape, [self.groups], "each group has one entry")
            else:
                s.equals(parameter.shape, [x.shape[1]], _ONE_A_CHANNEL)

    def eval(self, x: Array, scale: Array, bias: Array) -> Array:
        groups = self.groups or x.shape[1]
        rows = x.reshape(len(x), groups, math.prod(x.shape[1:]) // groups)
        y = standardize(rows, [2], self.epsilon)[0].reshape(x.shape)
        repeats = x.shape[1] // groups if self.scales_groups else 1
        y = y * _by_channel(scale.repeat(repeats), x) + _by_channel(bias.repeat(repeats), x)
        return np.asarray(y, x.dtype)


@dataclass(frozen=True)
class LayerNorm(Op):
    """Over `axis` and all later ones. It also gives the mean, and 1 over the deviation."""

    axis: int = -1
    epsilon: float = 1e-5
    statistics_dtype: DType = FLOAT32
    outputs = 3

    def rules(
        self,
        s: Solver,
        x: Tensor,
        scale: Tensor,
        bias: Tensor | None,
        y: Tensor,
        mean: Tensor,
        inverse: Tensor,
    ) -> Rules:
        s.equals(y.shape, x.shape, "the shapes must agree")
        s.same_dtype(scale, bias, y)  # onnxruntime lets x have another, below opset 17
        for statistic in (mean, inverse):
            s.equals(statistic.dtype, self.statistics_dtype)
        dims = yield s.given(x.shape)
        axis = s.axis(self.axis, len(dims))
        for statistic in (mean, inverse):
            s.equals(statistic.shape, [*dims[:axis], *[1] * (len(dims) - axis)])
        broadcasts_to(s, (yield s.given(scale.shape)), dims, "the scale")
        if bias is not None:
            broadcasts_to(s, (yield s.given(bias.shape)), dims, "the bias")

    def eval(self, x: Array, scale: Array, bias: Array | None = None) -> tuple[Array, ...]:
        y, *statistics = standardize(x, _from_axis(self.axis, x), self.epsilon)
        y *= widened(scale)
        if bias is not None:
            y += widened(bias)
        y = y.astype(scale.dtype, copy=False)
        return y, *(a.astype(self.statistics_dtype) for a in statistics)


@dataclass(frozen=True)
class RmsNorm(Op):
    """Over `axis` and all later ones. The result has the scale's dtype."""

    axis: int = -1
    epsilon: float = 1e-5

    def rules(self, s: Solver, x: Tensor, scale: Tensor, y: Tensor) -> Rules:
        s.equals(y.dtype, scale.dtype)
        s.equals(y.shape, x.shape)
        dims, scales = yield s.given(x.shape, scale.shape)
        s.axis(self.axis, len(dims))
        broadcasts_to(s, scales, dims, "the scale")

    def eval(self, x: Array, scale: Array) -> Array:
        y, *_ = standardize(x, _from_axis(self.axis, x), self.epsilon, centered=False)
        y *= widened(scale)
        return np.asarray(y, scale.dtype)


@dataclass(frozen=True)
class LocalResponseNorm(Op):
    """By the mean square of the `size` nearest channels."""

    size: int
    alpha: float = 1e-4
    beta: float = 0.75
    bias: float = 1.0

    def rules(self, s: Solver, x: Tensor, y: Tensor) -> None:
        s.like(y, x)
        s.rank_at_least(x, 2)
        s.require(self.size >= 1, "the size must be positive")

    def eval(self, x: Array) -> Array:
        squares = np.square(widened(x)).reshape(*x.shape[:2], math.prod(x.shape[2:]))
        window = Window(pads=((self.size - 1) // 2, self.size // 2))
        means = window.view(squares.swapaxes(1, 2), [self.size]).mean(-1).swapaxes(1, 2)
        divisor = (self.bias + self.alpha * means.reshape(x.shape)) ** self.beta
        return np.asarray(widened(x) / divisor, x.dtype)


@dataclass(frozen=True)
class LpNorm(Op):
    """To length 1 along an axis. Zeros stay zeros."""

    axis: int = -1
    p: int = 2

    def rules(self, s: Solver, x: Tensor, y: Tensor) -> Rules:
        s.like(y, x)
        s.axis(self.axis, (yield s.given(x.rank)))

    def eval(self, x: Array) -> Array:
        length = np.linalg.norm(widened(x), self.p, self.axis, keepdims=True)
        return np.asarray(widened(x) / np.where(length == 0, 1, length), x.dtype)


@dataclass(frozen=True)
class MeanVarianceNorm(Op):
    axes: tuple[int, ...]  # empty: all
    epsilon: float = 1e-9  # added to the deviation

    def rules(self, s: Solver, x: Tensor, y: Tensor) -> None:
        s.like(y, x)

    def eval(self, x: Array) -> Array:
        wide, axes = widened(x), self.axes or None
        centred = wide - wide.mean(axes, keepdims=True)
        return np.asarray(centred / (wide.std(axes, keepdims=True) + self.epsilon), x.dtype)
