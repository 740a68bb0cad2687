"""Several residual streams side by side, as `[..., streams, width]` or with those two flattened.

`branches` is the number of streams where they are flattened, and 0 where they are not.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from shapeinfer.dims import Size, product
from shapeinfer.graph import Array, Op, Operand
from shapeinfer.ops.shared.bases import Waits
from shapeinfer.ops.shared.numerics import as_float
from shapeinfer.ops.shared.operands import shaped, together
from shapeinfer.ops.shared.relations import divide_evenly
from shapeinfer.solver import Rules, Solver, Tensor


@dataclass(frozen=True)
class _OnStreams(Op):
    branches: int = 0

    def dims(self, s: Solver, x: Tensor) -> Waits[tuple[list[Size], Size, Size]]:
        """The leading dims, the number of streams, and their width."""
        s.rank_at_least(x, 1 if self.branches else 2)
        *outer, last = yield s.given(x.shape)
        if not self.branches:
            return outer[:-1], outer[-1], last
        divide_evenly(s, last, self.branches, "the width of all streams")
        return outer, self.branches, last // self.branches

    def apart(self, x: Array) -> Array:
        wide = as_float(x)
        return wide.reshape(*x.shape[:-1], self.branches, -1) if self.branches else wide


def _gates(gates: Array, streams: Array) -> Array:
    """One for each stream or for each feature, in a shape that broadcasts."""
    return as_float(gates).reshape(*streams.shape[:-1], -1)


def _normalized(streams: Array, scale: Array | None, epsilon: float) -> Array:
    y: Array = streams / np.sqrt(np.mean(streams**2, -1, keepdims=True) + epsilon)
    return y if scale is None else y * as_float(scale).reshape(-1, streams.shape[-1])


def _sigmoid(x: Array) -> Array:
    return np.asarray(0.5 + 0.5 * np.tanh(x / 2))


@dataclass(frozen=True)
class StreamNorm(_OnStreams):
    epsilon: float = 1e-5

    def rules(self, s: Solver, x: Tensor, scale: Tensor | None, y: Tensor) -> Rules:
        s.like(y, x)
        yield from self.dims(s, x)

    def eval(self, x: Array, scale: Array | None = None) -> Array:
        return _normalized(self.apart(x), scale, self.epsilon).reshape(x.shape).astype(x.dtype)


@dataclass(frozen=True)
class JoinStreams(_OnStreams):
    """The gated sum of the streams."""

    scale: float = 1.0

    def rules(self, s: Solver, x: Tensor, gates: Tensor, y: Tensor) -> Rules:
        s.same_dtype(x, y)
        outer, _, width = yield from self.dims(s, x)
        s.equals(y.shape, [*outer, width])

    def eval(self, x: Array, gates: Array) -> Array:
        streams = self.apart(x)
        return np.asarray(self.scale * (streams * _gates(gates, streams)).sum(-2), x.dtype)


@dataclass(frozen=True)
class FeedStreams(_OnStreams):
    """Mixes the streams with each other, and adds a block's gated output to each."""

    def rules(
        self, s: Solver, x: Tensor, block: Tensor, gates: Tensor, mix: Tensor | None, y: Tensor
    ) -> Rules:
        s.like(y, x)
        s.same_dtype(x, block)
        outer, _, width = yield from self.dims(s, x)
        s.equals(block.shape, [*outer, width], "the block's output is one stream")

    def cost(
        self, x: Operand, block: Operand, gates: Operand, mix: Operand | None, y: Operand
    ) -> Size:
        return 0 if mix is None else x.size * (self.branches or x.shape[-2])

    def eval(self, x: Array, block: Array, gates: Array, mix: Array | None = None) -> Array:
        streams = self.apart(x)
        mixed = streams if mix is None else as_float(mix).swapaxes(-1, -2) @ streams
        y = mixed + _gates(gates, streams) * as_float(block)[..., None, :]
        return np.asarray(y.reshape(x.shape), x.dtype)


@dataclass(frozen=True)
class LowRankStreamMix(_OnStreams):
    """Feeds the streams, normalizes them, and joins them by gates that a small network gives."""

    epsilon: float = 1e-5
    scale: float = 1.0
    silu_alpha: float = 1.0
    gate_divisor: float = 1.0
    gate_factor: float = 1.0
    outputs = 3

    def rules(
        self, s: Solver, x: Tensor, norm: Tensor, down: Tensor, up: Tensor, inject: Tensor,
        block: Tensor | None, gates: Tensor | None, y: Tensor, next_gates: Tensor, fed: Tensor,
    ) -> Rules:  # fmt: skip
        s.like(fed, x)
        s.same_dtype(x, norm, down, up, inject, block, gates, y, next_gates)
        together(s, "the last block's output and its gates", block, gates)
        outer, count, width = yield from self.dims(s, x)
        total, rank, reason = count * width, s.shape(down, 2)[1], "the weights must fit the streams"
        wanted = (
            (norm, [total]),
            (down, [total, rank]),
            (up, [rank, total]),
            (inject, [total, count]),
        )
        for weights, dims in wanted:
            shaped(s, dims, reason, weights)
        shaped(s, [*outer, width], "a block's input and output are one stream", y, block)
        shaped(s, [*outer, count], "each stream has one gate", next_gates, gates)

    def cost(
        self, x: Operand, norm: Operand, down: Operand, up: Operand, inject: Operand, *_: Operand
    ) -> Size:
        rows = product(x.shape[: -1 if self.branches else -2])
        return rows * (down.size + up.size + inject.size)

    def eval(
        self, x: Array, norm: Array, down: Array, up: Array, inject: Array,
        block: Array | None = None, gates: Array | None = None,
    ) -> tuple[Array, ...]:  # fmt: skip
        if block is not None and gates is not None:
            x = FeedStreams(self.branches).eval(x, block, gates)
        normal = _normalized(self.apart(x), norm, self.epsilon).reshape(x.shape)
        hidden = self.silu_alpha * (normal @ as_float(down))
        weights = _sigmoid((hidden * _sigmoid(hidden)) @ as_float(up))
        y = JoinStreams(self.branches, self.scale).eval(normal, weights)
        next_gates = self.gate_factor * _sigmoid(normal @ as_float(inject) / self.gate_divisor)
        return y.astype(x.dtype), next_gates.astype(x.dtype), x
