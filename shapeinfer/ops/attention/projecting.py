"""Self-attention with the projections of queries, keys and values built in."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from shapeinfer.dims import Size, product, total
from shapeinfer.graph import INT32, Array, Operand
from shapeinfer.ops.attention.heads import (
    MultiHead,
    Scores,
    along_beams,
    appended,
    attention_cost,
    masked_softmax,
    merge_heads,
    rotated,
    scaled_products,
    split_heads,
)
from shapeinfer.ops.quantized.linear import dequantize, per_channel
from shapeinfer.ops.shared.numerics import added, as_float
from shapeinfer.ops.shared.operands import shaped, single, typed
from shapeinfer.ops.shared.relations import divide_evenly
from shapeinfer.solver import Rules, Solver, Tensor


@dataclass(frozen=True)
class Projecting(MultiHead):
    """The base of the ops that make queries, keys and values with one matrix."""

    widths: tuple[int, ...] = ()  # of the three; a third of the matrix each unless given

    def projected_widths(
        self, s: Solver, features: Size, weights: Tensor, bias: Tensor | None
    ) -> tuple[Size, Size]:
        """The hidden size of queries and keys, and that of values."""
        rows, columns = s.shape(weights, 2)
        s.equals(features, rows, "the weights have a row for each feature")
        shaped(s, [columns], "the bias has a number for each column of the weights", bias)
        if self.widths and len(self.widths) != 3:
            s.reject("queries, keys and values need three hidden sizes, not {}", self.widths)
        q, k, v = self.widths or [divide_evenly(s, columns, 3, "the weights' width")] * 3
        s.equals(q, k, "queries and keys have one hidden size")
        s.equals(total((q, k, v)), columns, "the hidden sizes add up to the weights' width")
        self.head_size(s, q)
        self.head_size(s, v)
        return q, v

    def projected_cost(self, x: Operand, weights: Operand, keys: Size) -> Size:
        tokens, columns = product(x.shape[:-1]), weights.shape[1]
        hidden, _, value_hidden = self.widths or [columns // 3] * 3
        return tokens * weights.size + attention_cost(tokens, keys, hidden, value_hidden)

    def project(self, x: Array, weights: Array, bias: Array | None) -> list[Array]:
        cuts = np.cumsum(self.widths[:2]) if self.widths else 3
        parts = np.split(added(as_float(x) @ as_float(weights), bias), cuts, -1)
        return [split_heads(part, self.heads) for part in parts]


@dataclass(frozen=True)
class Cached(Projecting):
    """The base of those that keep keys and values in one [2, batch, heads, length, size] tensor."""

    fixed_cache: bool = False
    rotary: int | None = None  # how many channels of a head turn; 0 for all
    outputs = 2

    def relate(
        self, s: Solver, x: Tensor, weights: Tensor, bias: Tensor | None, past: Tensor | None,
        y: Tensor, present: Tensor,
    ) -> Scores:  # fmt: skip
        s.same_dtype(y, bias, past, present)
        batch, length, features = s.shape(x, 3)
        hidden, value_hidden = self.projected_widths(s, features, weights, bias)
        s.equals(y.shape, [batch, length, value_hidden])
        size = hidden // self.heads
        shaped(s, [2, batch, self.heads, None, size], "the cache must fit the heads", past)
        cached = 0 if past is None else past.shape[3]
        keys = None if self.fixed_cache and past is not None else cached + length
        s.equals(present.shape, [2, batch, self.heads, cached if keys is None else keys, size])
        return Scores(batch, self.heads, length, keys)

    def keys(self, x: Operand, past: Operand | None, filled: Operand | None = None) -> Size:
        """A buffer counts as full unless the sizes tell how much of it is in use."""
        length, room = x.shape[1], past.shape[3] if past else 0
        if past is None or not self.fixed_cache:
            return room + length
        return filled.number(otherwise=room - length) + length if filled else room

    def run(
        self, qkv: list[Array], mask: Array | None, past: Array | None, bias: Array | None = None,
        filled: Array | None = None, beams: Array | None = None,
    ) -> list[Array]:  # fmt: skip
        q, k, v = qkv
        used = filled.item() if self.fixed_cache and filled is not None else None
        start = 0 if past is None else past.shape[3] if used is None else used
        if self.rotary is not None:
            turning = self.rotary or q.shape[-1]
            speeds = 10000.0 ** (-np.arange(0, turning, 2) / turning)
            angles = np.outer(start + np.arange(q.shape[2]), speeds).astype(q.dtype)
            q, k = (rotated(part, np.cos(angles), np.sin(angles), False) for part in (q, k))
        if past is None:
            caches = [np.stack([k, v])] if k.shape == v.shape else []
        else:
            cache, live = appended(past, np.stack([k, v]), used)
            caches, (k, v) = [cache], (along_beams(part, beams, start) for part in live)
        bias = None if bias is None else bias[..., : k.shape[2]]
        return [self.attended(q, k, v, mask, bias, start)[0], *caches]


@dataclass(frozen=True)
class SelfAttention(Cached):
    def rules(
        self, s: Solver, x: Tensor, weights: Tensor, bias: Tensor | None, mask: Tensor | None,
        past: Tensor | None, score_bias: Tensor | None, filled: Tensor | None,
        beam_width: Tensor | None, beams: Tensor | None, y: Tensor, present: Tensor,
    ) -> Rules:  # fmt: skip
        s.same_dtype(x, weights, score_bias, y)
        typed(s, INT32, filled, beam_width, beams)
        scores = self.relate(s, x, weights, bias, past, y, present)
        scores.take_bias(s, score_bias)
        if self.fixed_cache and past is not None and filled is not None:
            free = past.shape[3] - scores.queries
            s.each_within(filled, 0, free, "{} to {} cached keys must not pass {}", free)
        if beams is not None:
            s.may_fail("the beams in use in {} must be below their count", beams)
        yield from scores.take_mask(s, mask, lenient=True)

    def cost(
        self,
        x: Operand,
        weights: Operand,
        bias: Operand | None,
        mask: Operand | None,
        past: Operand | None,
        score_bias: Operand | None,
        filled: Operand | None,
        *_: Operand,
    ) -> Size:
        return self.projected_cost(x, weights, self.keys(x, past, filled))

    def eval(
        self, x: Array, weights: Array, bias: Array | None, mask: Array | None, past: Array | None,
        score_bias: Array | None, filled: Array | None, beam_width: Array | None,
        beams: Array | None,
    ) -> tuple[Array, ...]:  # fmt: skip
        results = self.run(self.project(x, weights, bias), mask, past, score_bias, filled, beams)
        return tuple(result.astype(x.dtype) for result in results)


@dataclass(frozen=True)
class QuantizedSelfAttention(Cached):
    def rules(
        self, s: Solver, x: Tensor, weights: Tensor, bias: Tensor, x_scale: Tensor,
        weight_scale: Tensor, mask: Tensor | None, x_zero: Tensor | None,
        weight_zero: Tensor | None, past: Tensor | None, y: Tensor, present: Tensor,
    ) -> Rules:  # fmt: skip
        s.same_dtype(bias, x_scale, weight_scale)
        s.same_dtype(x, x_zero)
        s.same_dtype(weights, weight_zero)
        scores = self.relate(s, x, weights, bias, past, y, present)
        single(s, x_scale, x_zero)
        per_channel(s, weights.shape[1], weight_scale, weight_zero)
        yield from scores.take_mask(s, mask, lenient=True)

    def cost(self, x: Operand, weights: Operand, *rest: Operand) -> Size:
        *_, past, _y, _present = rest
        return self.projected_cost(x, weights, self.keys(x, past))

    def eval(
        self, x: Array, weights: Array, bias: Array, x_scale: Array, weight_scale: Array,
        mask: Array | None, x_zero: Array | None, weight_zero: Array | None, past: Array | None,
    ) -> tuple[Array, ...]:  # fmt: skip
        weights = dequantize(weights, weight_scale, weight_zero)
        qkv = self.project(dequantize(x, x_scale, x_zero), weights, bias)
        return tuple(result.astype(bias.dtype) for result in self.run(qkv, mask, past))


@dataclass(frozen=True)
class LongformerAttention(Projecting):
    """Tokens see `window` neighbours on each side; global ones see, and are seen by, all."""

    window: int = 1

    def rules(
        self, s: Solver, x: Tensor, weights: Tensor, bias: Tensor, mask: Tensor,
        global_weights: Tensor, global_bias: Tensor, is_global: Tensor, y: Tensor,
    ) -> None:  # fmt: skip
        s.same_dtype(x, weights, bias, mask, global_weights, global_bias, y)
        typed(s, INT32, is_global)
        batch, length, hidden = s.shape(x, 3)
        s.like(y, x)
        self.head_size(s, hidden)
        divide_evenly(s, length, 2 * self.window, "the sequence length")
        shaped(s, [batch, length], "there is a flag for each token", mask, is_global)
        for matrix in (weights, global_weights):
            s.equals(matrix.size, 3 * hidden * hidden, "the weights make queries, keys and values")

    def cost(self, *_: Operand) -> None:
        """The count depends on how many tokens are global."""

    def eval(
        self, x: Array, weights: Array, bias: Array, mask: Array, global_weights: Array,
        global_bias: Array, is_global: Array,
    ) -> Array:  # fmt: skip
        if weights.ndim == 3:  # three matrices, and all biases but the global query's in `bias`
            weights, global_weights = np.hstack(list(weights)), np.hstack(list(global_weights))
            bias, rest = np.split(bias, [3 * x.shape[-1]])
            global_bias = np.concatenate([global_bias, rest])
        index, flags = np.arange(x.shape[1]), is_global[:, None, None, :] != 0
        near = abs(index[:, None] - index) <= self.window

        def attend(matrix: Array, offsets: Array, seen: Array) -> Array:
            q, k, v = self.project(x, matrix, offsets)
            scores = added(scaled_products(q, k, 0), mask[:, None, None, :])
            return merge_heads(masked_softmax(np.where(seen, scores, -np.inf)) @ v)

        everywhere = attend(global_weights, global_bias, np.array(True))
        y = np.where(is_global[..., None], everywhere, attend(weights, bias, near | flags))
        return np.where(mask[..., None] < 0, 0, y).astype(x.dtype)
