"""Forms of ops from before ONNX took up numpy's broadcasting."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from shapeinfer.graph import Array, Op
from shapeinfer.ops.activations import leaky_relu
from shapeinfer.ops.casts import count_in
from shapeinfer.ops.elementwise import Elementwise
from shapeinfer.ops.shared.relations import broadcasts_to, with_dim
from shapeinfer.solver import Rules, Solver, Tensor


@dataclass(frozen=True)
class Aligned(Op):
    """`op`, whose second operand stretches to the first: from `axis` on, or at the end."""

    op: Elementwise
    axis: int | None = None
    follows_values = True

    @property
    def name(self) -> str:
        return self.op.name

    def rules(self, s: Solver, a: Tensor, b: Tensor, y: Tensor) -> Rules:
        s.equals(y.dtype, a.dtype if self.op.result_dtype is None else self.op.result_dtype)
        s.equals(y.shape, a.shape)
        dims, other = yield s.given(a.shape, b.shape)
        if self.axis is not None and not s.proves(b.size == 1):
            dims = dims[s.axis(self.axis, len(dims)) :][: len(other)]
        broadcasts_to(s, other, dims, "the second operand")

    def _placed(self, a: Array, b: Array) -> Array:
        if self.axis is not None and b.size != 1:
            b = b.reshape(b.shape + (1,) * (len(a.shape[self.axis :]) - b.ndim))
        return np.broadcast_to(b, a.shape)

    def eval(self, a: Array, b: Array) -> Any:
        return self.op.eval(a, self._placed(a, b))

    def values(self, s: Solver, a: Array, b: Array) -> Any:
        return self.op.values(s, a, self._placed(a, b))


@dataclass(frozen=True)
class ChannelPRelu(Op):
    """A vector of slopes has one for each channel, which is axis 1."""

    def rules(self, s: Solver, x: Tensor, slope: Tensor, y: Tensor) -> None:
        s.like(y, x)

    def eval(self, x: Array, slope: Array) -> Any:
        if slope.shape == x.shape[1:2]:
            slope = slope.reshape(slope.shape + (1,) * (x.ndim - 2))
        return leaky_relu(x, np.broadcast_to(slope, x.shape)).astype(x.dtype)


@dataclass(frozen=True)
class TileAxis(Op):
    """Repeat along one axis. The count and the axis may be stored as floats."""

    def rules(self, s: Solver, x: Tensor, repeats: Tensor, axis: Tensor, y: Tensor) -> Rules:
        s.equals(y.dtype, x.dtype)
        s.equals(y.rank, x.rank)
        for scalar in (repeats, axis):
            s.equals(scalar.size, 1, "the count and the axis are one number each")
        dims, (count,), (where,) = yield s.given(x.shape, repeats.elements, axis.ints)
        where = s.axis(where, len(dims))
        copies = s.new_dim(count_in(s, repeats, count))
        s.equals(y.shape, with_dim(dims, where, dims[where] * copies))

    def eval(self, x: Array, repeats: Array, axis: Array) -> Array:
        counts = [1] * x.ndim
        counts[int(axis.item())] = int(repeats.item())
        return np.tile(x, counts)
