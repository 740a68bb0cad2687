"""Ops that tell attention where tokens are: rotary embeddings and relative biases."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from shapeinfer.dims import Size, any_of
from shapeinfer.graph import INT32, INT64, Array, Op, Operand
from shapeinfer.ops.activations import sigmoid
from shapeinfer.ops.attention.heads import merge_heads, rotated, split_heads
from shapeinfer.ops.attention.packed import padded
from shapeinfer.ops.shared.indices import indices_in_range
from shapeinfer.ops.shared.numerics import added, as_float
from shapeinfer.ops.shared.operands import shaped, single, typed
from shapeinfer.ops.shared.relations import divide_evenly
from shapeinfer.solver import Rules, Solver, Tensor


@dataclass(frozen=True)
class RotaryEmbedding(Op):
    """Positions are given for each token, or as one number at which every sequence starts."""

    heads: int = 0  # 0: as many as the angles make
    turning: int = 0  # how many channels of a head turn; 0 for all
    interleaved: bool = False
    ragged: bool = False  # a row holds several sequences, and may be longer than the cache

    def rules(
        self, s: Solver, x: Tensor, positions: Tensor, cos: Tensor, sin: Tensor, y: Tensor
    ) -> Rules:
        s.like(y, x)
        s.same_dtype(x, cos, sin)
        typed(s, INT64, positions)
        rows, pairs = s.shape(cos, 2)
        shaped(s, [rows, pairs], "cosines and sines have one shape", sin)
        dims = yield s.given(x.shape)
        if len(dims) not in (3, 4):
            s.reject("{} must have rank 3 or 4, and has rank {}", x, len(dims))
        size = dims[-1]
        if len(dims) == 3 and self.heads:
            size = divide_evenly(s, size, self.heads, "the hidden size")
        elif len(dims) == 3:
            divide_evenly(s, size, 2 * pairs, "the hidden size")
            size = 2 * pairs
        fits = any_of(pairs == size // 2, pairs == (self.turning or size) // 2)
        s.require(fits, "{} angles do not fit a head of {}", pairs, size)
        if not self.ragged:
            reason = "{} positions need angles, and the rotary cache has {}"
            s.require(dims[-2] <= rows, reason, dims[-2], rows)
        indices_in_range(s, positions, rows, negative=False)
        yield from self.take_positions(s, positions, dims[0], dims[-2], rows)

    def take_positions(
        self, s: Solver, positions: Tensor, batch: Size, length: Size, rows: Size
    ) -> Rules:
        if (yield s.given(positions.rank)) < 2:
            single(s, positions)
            reason = "the first position, {} to {}, must leave angles for {} tokens"
            s.each_within(positions, None, rows - length, reason, length)
        else:
            shaped(s, [batch, length], "each token has its position", positions)

    def angles(self, table: Array, positions: Array, length: int) -> Array:
        """[batch, length, pairs], of cosines or of sines."""
        rows = positions if positions.ndim == 2 else positions.item() + np.arange(length)[None]
        return np.asarray(table[rows])

    def eval(self, x: Array, positions: Array, cos: Array, sin: Array) -> Array:
        pairs = self.turning // 2 or cos.shape[1]
        heads = x if x.ndim == 4 else split_heads(x, self.heads or x.shape[2] // (2 * pairs))
        cos, sin = (self.angles(t[:, :pairs], positions, x.shape[-2])[:, None] for t in (cos, sin))
        y = rotated(heads, cos, sin, self.interleaved)
        return (y if x.ndim == 4 else merge_heads(y)).astype(x.dtype)


@dataclass(frozen=True)
class MultimodalRotaryEmbedding(RotaryEmbedding):
    """A token has a time, a row and a column, and each turns its own section of the pairs."""

    sections: tuple[int, ...] = ()
    alternating: bool = False  # the sections take turns, and do not follow each other
    scale: float = 1.0

    def take_positions(
        self, s: Solver, positions: Tensor, batch: Size, length: Size, rows: Size
    ) -> Rules:
        shaped(s, [3, batch, length], "each token has three positions", positions)
        yield from ()

    def angles(self, table: Array, positions: Array, length: int) -> Array:
        pairs = np.arange(table.shape[1])
        if self.alternating:
            stream = np.where(pairs // 3 < np.array(self.sections)[pairs % 3], pairs % 3, 0)
        else:
            stream = np.repeat(np.arange(3), self.sections)
        return np.asarray(
            as_float(table)[np.moveaxis(positions[stream], 0, -1), pairs] * self.scale
        )


@dataclass(frozen=True)
class RotateHalves(Op):
    """The last step of a rotary embedding, on queries and keys whose halves come swapped too."""

    outputs = 2

    def rules(
        self, s: Solver, angles: Tensor, q: Tensor, q_swapped: Tensor, k: Tensor,
        k_swapped: Tensor, new_q: Tensor, new_k: Tensor,
    ) -> None:  # fmt: skip
        batch, _, length, size = s.shape(q, 4)
        shaped(s, [batch, length, size], "each channel of each token has its angle", angles)
        for tensor in (q_swapped, k, k_swapped, new_q, new_k):
            s.like(tensor, q)

    def eval(self, angles: Array, *parts: Array) -> tuple[Array, ...]:
        cos, sin = (f(angles[:, None]).astype(parts[0].dtype) for f in (np.cos, np.sin))
        return tuple(x * cos + swapped * sin for x, swapped in zip(parts[::2], parts[1::2]))


@dataclass(frozen=True)
class RelativePositionBias(Op):
    """T5's bias: near distances have a bucket each, and far ones share them on a log scale."""

    max_distance: int
    bidirectional: bool = False

    def rules(self, s: Solver, table: Tensor, queries: Tensor, keys: Tensor, y: Tensor) -> Rules:
        s.same_dtype(table, y)
        typed(s, INT64, queries, keys)
        single(s, queries, keys)
        s.equals(s.shape(y, 4)[:2], [1, s.shape(table, 2)[1]])
        (rows,), (columns,) = yield s.given(queries.elements, keys.elements)
        s.equals(y.shape, [None, None, rows, columns])

    def eval(self, table: Array, queries: Array, keys: Array) -> Array:
        buckets, heads = table.shape
        ahead = np.arange(keys.item()) - np.arange(queries.item())[:, None]
        count = buckets // 2 if self.bidirectional else buckets
        distance, near = abs(ahead) if self.bidirectional else np.maximum(-ahead, 0), count // 2
        growth = np.log(np.maximum(distance, near) / near) / math.log(self.max_distance / near)
        far = np.minimum(near + (growth * (count - near)).astype(INT64), count - 1)
        bucket = np.where(distance < near, distance, far) + count * self.bidirectional * (ahead > 0)
        return np.asarray(table.reshape(1, heads, buckets)[..., bucket])  # stored column by column


@dataclass(frozen=True)
class GatedRelativePositionBias(Op):
    heads: int

    def rules(
        self, s: Solver, query: Tensor, query_bias: Tensor, relative: Tensor, weight: Tensor,
        bias: Tensor, gain: Tensor, offsets: Tensor | None, y: Tensor,
    ) -> None:  # fmt: skip
        s.same_dtype(query, query_bias, relative, weight, bias, gain, y)
        typed(s, INT32, offsets)
        batch, length = s.shape(query, 3)[:2] if offsets is None else s.shape(offsets, 2)
        hidden = s.shape(query, 3 if offsets is None else 2)[-1]
        size = divide_evenly(s, hidden, self.heads, "the hidden size")
        shaped(s, [hidden], "the bias has a number for each channel", query_bias)
        shaped(s, [size, s.shape(bias, 1)[0]], "the gate's weights must fit a head", weight)
        shaped(s, [1, self.heads, length, length], "each pair of tokens has its bias", relative)
        s.equals(y.shape, [batch, self.heads, length, length])

    def cost(
        self, query: Operand, query_bias: Operand, relative: Operand, weight: Operand, *_: Operand
    ) -> Size:
        return query.size * weight.shape[1]

    def eval(
        self, query: Array, query_bias: Array, relative: Array, weight: Array, bias: Array,
        gain: Array, offsets: Array | None,
    ) -> Array:  # fmt: skip
        q = added(query if offsets is None else padded(query, offsets), query_bias)
        gates = np.split(added(split_heads(q, self.heads) @ as_float(weight), bias), 2, -1)
        update, reset = (sigmoid(gate.sum(-1, keepdims=True)) for gate in gates)
        return np.asarray(
            (update * (reset * as_float(gain) - 1) + 2) * as_float(relative), query.dtype
        )
