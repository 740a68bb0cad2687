"""ONNX's attention ops, and their position encoding.

A tensor of rank 4 is `[batch, heads, sequence, head size]`, and one of rank 3 is
`[batch, sequence, heads * head size]`.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from shapeinfer.dims import Size, any_of
from shapeinfer.graph import FLOAT32, FLOAT64, INT64, Array, DType, Fact, Graph, Op, Operand
from shapeinfer.graph.execute import execute
from shapeinfer.ops.activations import softmax
from shapeinfer.ops.attention.heads import state_cost
from shapeinfer.ops.shared.indices import indices_in_range
from shapeinfer.ops.shared.numerics import widened
from shapeinfer.ops.shared.relations import broadcasts_to, divide_evenly, shared_rank
from shapeinfer.solver import Rules, Solver, Tensor
from shapeinfer.solver.scopes import inline


class _Heads(NamedTuple):
    batch: Size
    heads: Size
    length: Size
    size: Size


def _heads(s: Solver, x: Tensor, rank: int, heads: int | None) -> _Heads:
    if rank == 4:
        return _Heads(*s.shape(x, 4))
    if rank != 3:
        s.reject("{} must have rank 3 or 4, and has rank {}", x, rank)
    if not heads:
        s.reject("{} has rank 3, so the number of heads must be given", x)
    batch, length, hidden = s.shape(x, 3)
    return _Heads(batch, heads, length, divide_evenly(s, hidden, heads, "the hidden size"))


def _attended(s: Solver, q: _Heads, k: _Heads, v: _Heads) -> _Heads:
    s.equals(k.batch, q.batch, "queries and keys have one batch size")
    s.equals(k.size, q.size, "queries and keys have one head size")
    s.equals(v[:3], k[:3], "each key has one value")
    divide_evenly(s, q.heads, k.heads, "the query head count")
    return q._replace(size=v.size)


@dataclass(frozen=True)
class Attention(Op):
    """Scaled dot-product attention. It also gives the grown caches, and the scores."""

    query_heads: int | None = None
    key_heads: int | None = None
    pads_mask: bool = True  # a mask may cover only the first keys
    outputs = 4

    def rules(
        self,
        s: Solver,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        mask: Tensor | None,
        past_key: Tensor | None,
        past_value: Tensor | None,
        key_counts: Tensor | None,
        y: Tensor,
        present_key: Tensor,
        present_value: Tensor,
        scores: Tensor,
    ) -> Rules:
        s.same_dtype(query, key, past_key, y, present_key, scores)
        s.same_dtype(value, past_value, present_value)
        if (past_key is None) != (past_value is None):
            s.reject("past keys and past values must be given together")
        rank = yield from shared_rank(s, query, key, value, y)
        q = _heads(s, query, rank, self.query_heads)
        k, v = (_heads(s, x, rank, self.key_heads) for x in (key, value))
        out = _attended(s, q, k, v)
        s.equals(y.shape, out if rank == 4 else [out.batch, out.length, out.heads * out.size])
        earlier = 0 if past_key is None else s.shape(past_key, 4)[2]
        total = earlier + k.length
        for new, past, present in ((k, past_key, present_key), (v, past_value, present_value)):
            if past is not None:
                s.equals(past.shape, new._replace(length=earlier), "the caches must suit the heads")
            s.equals(present.shape, new._replace(length=total))
        s.equals(scores.shape, [*q[:3], total])
        if key_counts is not None:
            s.equals(key_counts.dtype, INT64)
            s.equals(key_counts.shape, [q.batch], "each sequence has one count of keys")
            s.each_within(key_counts, 0, total, "the counts {} to {} must fit in {} keys", total)
        if mask is not None:
            dims = yield s.given(mask.shape)
            if self.pads_mask and dims:
                fits = any_of(dims[-1] <= total, dims[-1] == 1)
                s.require(fits, "the mask covers {} keys, and there are {}", dims[-1], total)
                dims = [*dims[:-1], 1]
            broadcasts_to(s, dims, [*q[:3], total], "the mask")

    def cost(
        self,
        query: Operand,
        key: Operand,
        value: Operand,
        mask: Operand | None,
        past_key: Operand | None,
        past_value: Operand | None,
        key_counts: Operand | None,
        y: Operand,
        *_: Operand,
    ) -> Size:
        keys = key.shape[-2] + (past_key.shape[2] if past_key else 0)
        return (query.size + y.size) * keys


@dataclass(frozen=True)
class FlexAttention(Op):
    """Attention whose scores and probabilities each pass through a subgraph, if there is one."""

    scale: float | None = None
    precision: DType | None = None  # of the scores; None: float32, or float64 for float64
    on_scores: Graph | None = None
    on_probabilities: Graph | None = None

    def _precision(self, dtype: DType) -> DType:
        usual = FLOAT64 if dtype == FLOAT64 else FLOAT32
        return usual if self.precision is None else self.precision

    def rules(
        self,
        s: Solver,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        captures: list[Tensor],
        y: Tensor,
    ) -> Rules:
        s.same_dtype(query, key, value, y)
        q, k, v = (_Heads(*s.shape(x, 4)) for x in (query, key, value))
        s.equals(y.shape, _attended(s, q, k, v))
        dtype, dims = yield s.given(query.dtype, (*q[:3], k.length))
        scores = s.intermediate("the scores", Fact(self._precision(dtype), dims))
        for graph in filter(None, (self.on_scores, self.on_probabilities)):
            changed = Tensor(s, "the changed scores")
            s.like(changed, scores)
            inline(s, graph, [scores, *captures], [changed])

    def cost(
        self, query: Operand, key: Operand, value: Operand, captures: list[Operand], y: Operand
    ) -> Size:
        return (query.size + y.size) * key.shape[2]

    def eval(self, query: Array, key: Array, value: Array, *captures: Array) -> Array:
        def through(graph: Graph | None, x: Array) -> Array:
            x = x.astype(self._precision(query.dtype))
            return widened(x if graph is None else execute(graph, [x, *captures])[0])

        key, value = (widened(x).repeat(query.shape[1] // x.shape[1], 1) for x in (key, value))
        scale = query.shape[3] ** -0.5 if self.scale is None else self.scale
        scores = through(self.on_scores, widened(query) @ key.swapaxes(2, 3) * scale)
        return np.asarray(through(self.on_probabilities, softmax(scores)) @ value, query.dtype)


@dataclass(frozen=True)
class LinearAttention(Op):
    """A recurrence on one matrix a head. It also gives the last matrices, and each step's."""

    query_heads: int
    key_heads: int
    value_heads: int
    outputs = 3

    def rules(
        self,
        s: Solver,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        past: Tensor | None,
        decay: Tensor | None,
        rate: Tensor | None,
        y: Tensor,
        present: Tensor,
        states: Tensor,
    ) -> None:
        s.same_dtype(query, key, value, decay, rate, y)
        s.same_dtype(past or query, present, states)
        q, k = _heads(s, query, 3, self.query_heads), _heads(s, key, 3, self.key_heads)
        v, steps = _heads(s, value, 3, self.value_heads), [q.batch, q.length]
        for other in (k, v):
            s.equals([other.batch, other.length], steps, "each query has a key and a value")
        s.equals(k.size, q.size, "queries and keys have one head size")
        heads = max(self.query_heads, self.value_heads)
        divide_evenly(s, heads, self.key_heads, "the head count")
        s.equals(y.shape, [*steps, heads * v.size])
        for state in filter(None, (present, past)):
            s.equals(state.shape, [q.batch, v.heads, q.size, v.size], "each head has one matrix")
        s.equals(states.shape, [*steps, v.heads, q.size, v.size])
        for gate, other_width in ((decay, v.heads * q.size), (rate, 1)):
            if gate is not None:
                *leading, width = s.shape(gate, 3)
                s.equals(leading, steps, "each step has its gates")
                fits = any_of(width == v.heads, width == other_width)
                s.require(fits, "{} must be {} or {} wide", gate, v.heads, other_width)

    def cost(
        self, query: Operand, key: Operand, value: Operand, past: Operand | None,
        decay: Operand | None, rate: Operand | None, y: Operand, *_: Operand,
    ) -> Size:  # fmt: skip
        size = query.shape[2] // self.query_heads
        return state_cost(size, value.size, y.size, corrects=rate is not None)


@dataclass(frozen=True)
class RotaryEmbedding(Op):
    """Turn pairs of channels by angles that are given a token, or looked up by `positions`."""

    heads: int | None = None
    rotated: int = 0  # how many channels of each head; 0: all

    def rules(
        self, s: Solver, x: Tensor, cos: Tensor, sin: Tensor, positions: Tensor | None, y: Tensor
    ) -> Rules:
        s.like(y, x)
        s.same_dtype(x, cos, sin)
        *rows, angles = s.shape(cos, 3 if positions is None else 2)
        s.equals(sin.shape, cos.shape, "each cosine has its sine")
        batch, _, length, size = _heads(s, x, (yield s.given(x.rank)), self.heads)
        s.require(self.rotated <= size, "a head of size {} has no {} channels", size, self.rotated)
        s.equals(angles, (self.rotated or size) // 2, "each pair of channels has one angle")
        if positions is None:
            s.equals(rows, [batch, length], "each token has its angles")
        else:
            s.equals(positions.shape, [batch, length], "each token has one position")
            indices_in_range(s, positions, rows[0])
