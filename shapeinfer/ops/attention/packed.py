"""Attention on the real tokens of a batch, laid end to end without their padding."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from shapeinfer.dims import Size
from shapeinfer.graph import INT32, Array, Op, Operand
from shapeinfer.ops.attention.heads import MultiHead, Scores, attention_cost, starts_ascend
from shapeinfer.ops.attention.multi_head import unpacked
from shapeinfer.ops.attention.projecting import Projecting
from shapeinfer.ops.shared.operands import shaped, together, typed
from shapeinfer.solver import Solver, Tensor


@dataclass(frozen=True)
class RemovePadding(Op):
    outputs = 4

    def rules(
        self, s: Solver, x: Tensor, lengths: Tensor, y: Tensor, offsets: Tensor, starts: Tensor,
        longest: Tensor,
    ) -> None:  # fmt: skip
        s.same_dtype(x, y)
        typed(s, INT32, lengths, offsets, starts, longest)
        batch, length, hidden = s.shape(x, 3)
        shaped(s, [batch], "each sequence has its length", lengths)
        s.each_within(lengths, 0, length, "the lengths {} to {} must fit in {} tokens", length)
        s.equals(y.shape, [s.data_dim(at_most=batch * length), hidden])
        s.equals(offsets.shape, [batch, length])
        s.equals(starts.shape, [batch + 1])
        s.equals(longest.shape, [1])

    def eval(self, x: Array, lengths: Array) -> tuple[Array, ...]:
        real = np.arange(x.shape[1]) < lengths[:, None]
        offsets = np.argsort(~real.ravel(), kind="stable").reshape(real.shape)
        counts = (offsets, [0, *np.cumsum(lengths)], [lengths.max(initial=0)])
        return x[real], *(np.array(count, INT32) for count in counts)


@dataclass(frozen=True)
class RestorePadding(Op):
    def rules(self, s: Solver, x: Tensor, offsets: Tensor, y: Tensor) -> None:
        s.same_dtype(x, y)
        typed(s, INT32, offsets)
        s.may_fail("the offsets in use in {} must lie in the padded batch", offsets)
        s.equals(y.shape, [*s.shape(offsets, 2), s.shape(x, 2)[1]])

    def eval(self, x: Array, offsets: Array) -> Array:
        return padded(x, offsets)


def padded(x: Array, offsets: Array) -> Array:
    y = np.zeros((offsets.size, x.shape[1]), x.dtype)
    y[offsets.ravel()[: len(x)]] = x
    return y.reshape(*offsets.shape, x.shape[1])


@dataclass(frozen=True)
class PackedAttention(Projecting):
    def rules(
        self, s: Solver, x: Tensor, weights: Tensor, bias: Tensor, offsets: Tensor, starts: Tensor,
        score_bias: Tensor | None, y: Tensor,
    ) -> None:  # fmt: skip
        s.same_dtype(x, weights, bias, score_bias, y)
        tokens, features = s.shape(x, 2)
        s.equals(y.shape, [tokens, self.projected_widths(s, features, weights, bias)[1]])
        _relate_sequences(s, self.heads, offsets, starts, score_bias)

    def cost(
        self, x: Operand, weights: Operand, bias: Operand, offsets: Operand, *_: Operand
    ) -> Size:
        return self.projected_cost(x, weights, keys=offsets.shape[1])

    def eval(
        self, x: Array, weights: Array, bias: Array, offsets: Array, starts: Array,
        score_bias: Array | None,
    ) -> Array:  # fmt: skip
        qkv = self.project(x[None], weights, bias)
        return _each_sequence(self, qkv, starts, score_bias).astype(x.dtype)


@dataclass(frozen=True)
class PackedMultiHeadAttention(MultiHead):
    def rules(
        self, s: Solver, query: Tensor, key: Tensor | None, value: Tensor | None,
        bias: Tensor | None, offsets: Tensor, starts: Tensor, score_bias: Tensor | None, y: Tensor,
    ) -> None:  # fmt: skip
        s.same_dtype(query, key, value, bias, score_bias, y)
        together(s, "keys and values", key, value)
        tokens = query.shape[0]
        if value is None:
            shaped(s, [None, self.heads, 3, None], "Q, K and V are packed by head", query)
            hidden = value_hidden = self.heads * query.shape[3]
        else:
            hidden, value_hidden = s.shape(query, 2)[1], s.shape(value, 2)[1]
            self.head_size(s, hidden)
            shaped(s, [tokens, hidden], "keys must fit the queries", key)
            shaped(s, [tokens, None], "there is a value for each key", value)
        shaped(s, [2 * hidden + value_hidden], "the bias spans Q, K and V", bias)
        s.equals(y.shape, [tokens, value_hidden])
        _relate_sequences(s, self.heads, offsets, starts, score_bias)

    def cost(
        self,
        query: Operand,
        key: Operand | None,
        value: Operand | None,
        bias: Operand | None,
        offsets: Operand,
        *rest: Operand,
    ) -> Size:
        tokens, value_hidden = rest[-1].shape
        hidden = value_hidden if key is None else query.shape[1]
        return attention_cost(tokens, offsets.shape[1], hidden, value_hidden)

    def eval(
        self, query: Array, key: Array | None, value: Array | None, bias: Array | None,
        offsets: Array, starts: Array, score_bias: Array | None,
    ) -> Array:  # fmt: skip
        key, value = (None if part is None else part[None] for part in (key, value))
        qkv = unpacked(query[None], key, value, bias, self.heads)
        return _each_sequence(self, qkv, starts, score_bias).astype(query.dtype)


def _relate_sequences(
    s: Solver, heads: Size, offsets: Tensor, starts: Tensor, bias: Tensor | None
) -> None:
    typed(s, INT32, offsets, starts)
    starts_ascend(s, starts)
    batch, length = s.shape(offsets, 2)
    shaped(s, [batch + 1], "each sequence has its start, and the last its end", starts)
    Scores(batch, heads, length, length).take_bias(s, bias)


def _each_sequence(op: MultiHead, qkv: list[Array], starts: Array, bias: Array | None) -> Array:
    results = []
    for b, (first, last) in enumerate(pairwise(starts.tolist())):
        q, k, v = (part[:, :, first:last] for part in qkv)
        own = None if bias is None else bias[b % len(bias), :, : last - first, : last - first]
        results.append(op.attended(q, k, v, None, own)[0][0])
    return np.concatenate(results)
