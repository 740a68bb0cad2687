"""Attention in which several heads of queries share one head of keys and values."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from shapeinfer.dims import Size, all_of, any_of, maximum
from shapeinfer.graph import FLOAT32, INT32, INT64, UINT8, Array, Op, Operand
from shapeinfer.ops.attention.heads import (
    Scores,
    masked_softmax,
    merge_heads,
    rotated,
    scaled_products,
    split_heads,
)
from shapeinfer.ops.fused.norms import rms_normalized
from shapeinfer.ops.quantized.blockwise import codes_of
from shapeinfer.ops.shared.numerics import added, as_float
from shapeinfer.ops.shared.operands import shaped, single, together, typed
from shapeinfer.ops.shared.relations import divide_evenly
from shapeinfer.solver import Rules, Solver, Tensor


@dataclass(frozen=True)
class Grouped(Op):
    """The base of the grouped forms. Without `key`, `query` holds Q, K and V side by side."""

    heads: int
    key_heads: int
    scale: float = 0.0  # 0: one over the root of the head size
    rotary: bool = False
    interleaved: bool = False
    causal: bool = True
    window: int = -1  # how many keys a query sees, its own among them, if positive
    softcap: float = 0.0
    norm_epsilons: tuple[float, float] = (1e-6, 1e-6)
    outputs = 3

    def head_size(
        self, s: Solver, rank: int, query: Tensor, key: Tensor | None, value: Tensor | None
    ) -> Size:
        s.same_dtype(query, key, value)
        together(s, "keys and values", key, value)
        divide_evenly(s, self.heads, self.key_heads, "the number of heads")
        width = s.shape(query, rank)[-1]
        if key is None:
            return divide_evenly(s, width, self.heads + 2 * self.key_heads, "the packed width")
        size = divide_evenly(s, width, self.heads, "the hidden size")
        dims = [query.shape[0], *s.shape(key, rank)[1:-1], self.key_heads * size]
        shaped(s, dims, "keys and values must fit the queries", key, value)
        return size

    def take_angles(
        self, s: Solver, cos: Tensor | None, sin: Tensor | None, size: Size, keys: Size = 0
    ) -> None:
        together(s, "cosines and sines", cos, sin)
        if cos is not None:
            positions, pairs = s.shape(cos, 2)
            shaped(s, [positions, pairs], "cosines and sines have one shape", sin)
            s.require(2 * pairs <= size, "{} pairs cannot turn in a head of {}", pairs, size)
            reason = "{} positions need angles, and the rotary cache has {}"
            s.require(keys <= positions, reason, keys, positions)

    def split(self, query: Array, key: Array | None, value: Array | None) -> list[Array]:
        if key is None or value is None:
            packed = split_heads(query, self.heads + 2 * self.key_heads)
            return np.split(packed, [self.heads, self.heads + self.key_heads], -3)
        counts = (self.heads, self.key_heads, self.key_heads)
        return list(map(split_heads, (query, key, value), counts))

    def placed(
        self, qk: list[Array], norms: list[Array | None], cos: Array | None, sin: Array | None,
        positions: Array,
    ) -> list[Array]:  # fmt: skip
        """The queries and keys of one sequence, normalized and turned."""
        results = []
        for x, weight, epsilon in zip(qk, norms, self.norm_epsilons):
            part = x if weight is None else rms_normalized(x, weight, epsilon)
            if self.rotary and cos is not None and sin is not None:
                rows = positions[: part.shape[1]]
                part = rotated(part, cos[rows], sin[rows], self.interleaved)
            results.append(part)
        return results

    def attended(
        self, q: Array, k: Array, v: Array, start: int, bias: Array | None = None,
        sink: Array | None = None,
    ) -> tuple[Array, Array, Array]:  # fmt: skip
        """One sequence's merged heads, scores and weights. The first query is at key `start`."""
        k, v = (np.repeat(as_float(part), self.heads // self.key_heads, 0) for part in (k, v))
        scores = scaled_products(q, k, self.scale)
        if self.softcap > 0:
            scores = self.softcap * np.tanh(scores / self.softcap)
        scores = added(scores, bias)
        back = start + np.arange(q.shape[1])[:, None] - np.arange(k.shape[1])
        seen = ((back >= 0) | (not self.causal)) & ((back < self.window) | (self.window <= 0))
        floor = -np.inf if sink is None else as_float(sink)[:, None, None]
        weights = masked_softmax(np.where(seen, scores, -np.inf), floor)
        return merge_heads(weights @ v), scores, weights


def to_cache(x: Array, cache: Array, scale: Array | None) -> Array:
    """Keys or values of [heads, length, size] as a cache of this dtype holds them."""
    if scale is None:
        return x.astype(cache.dtype)
    x = as_float(x) / _by_channel(scale, x)
    if cache.shape[-1] != x.shape[-1]:  # two numbers of 4 bits share a byte
        codes = (np.clip(np.rint(x), -8, 7) + 8).astype(UINT8)
        return np.asarray(codes[..., ::2] | codes[..., 1::2] << 4)
    whole = cache.dtype.kind in "iu"
    return (np.clip(np.rint(x), -128, 127) if whole else np.clip(x, -448, 448)).astype(cache.dtype)


def from_cache(x: Array, scale: Array | None, size: int) -> Array:
    if scale is None:
        return x
    x = as_float(x) if x.shape[-1] == size else as_float(codes_of(x.view(UINT8), 4)) - 8
    return np.asarray(x * _by_channel(scale, x))


def _by_channel(scale: Array, x: Array) -> Array:
    return scale.reshape(()) if scale.size == 1 else scale.reshape(-1, 1, x.shape[-1])


@dataclass(frozen=True)
class GroupQueryAttention(Grouped):
    """The cache grows to the total length, unless it is a buffer that is that long already."""

    sliding_cache: bool = False  # the cache keeps its length, and old positions leave it
    cache_bits: int = 0  # 0: not quantized
    smooth: bool = False  # softmax has one more logit, of 0
    gives_weights: bool = False  # the last output is taken after softmax
    outputs = 4

    def rules(
        self, s: Solver, query: Tensor, key: Tensor | None, value: Tensor | None,
        past_key: Tensor | None, past_value: Tensor | None, last: Tensor, total: Tensor,
        cos: Tensor | None, sin: Tensor | None, positions: Tensor | None, bias: Tensor | None,
        sink: Tensor | None, key_scale: Tensor | None, value_scale: Tensor | None,
        query_norm: Tensor | None, key_norm: Tensor | None, counts: Tensor | None,
        y: Tensor, present_key: Tensor, present_value: Tensor, qk: Tensor,
    ) -> Rules:  # fmt: skip
        s.same_dtype(query, cos, sin, bias, sink, query_norm, key_norm, y, qk)
        s.same_dtype(present_key, present_value, past_key, past_value)
        if not self.cache_bits:
            s.same_dtype(query, present_key)
        typed(s, INT32, last, total, counts)
        typed(s, INT64, positions)
        typed(s, FLOAT32, key_scale, value_scale)
        together(s, "past keys and values", past_key, past_value)
        size = self.head_size(s, 3, query, key, value)
        batch, length, _ = s.shape(query, 3)
        s.equals(y.shape, [batch, length, self.heads * size])
        s.equals(last.size, batch, "each sequence has its length")
        shaped(s, [batch], "each sequence has its count of tokens", counts)
        if positions is not None:
            shaped(s, [batch, None], "each sequence has its positions", positions)
            s.require(positions.shape[1] >= length, "each of {} tokens needs a position", length)
        shaped(s, [self.heads], "each head has its sink", sink)
        shaped(s, [size], "a norm has a weight for each channel of a head", query_norm, key_norm)
        packed = (size + 1) // 2 if self.cache_bits == 4 else size
        past = 0 if past_key is None else s.shape(past_key, 4)[2]
        reason = "the cache must fit the heads"
        shaped(s, [batch, self.key_heads, past, packed], reason, past_key, past_value)
        single(s, total)
        shaped(s, [batch, self.key_heads, None, packed], reason, present_key, present_value)
        (keys,) = yield s.given(total.elements)
        new = length if key is None else key.shape[1]
        self._require_lengths(s, batch, length, new, past, keys, is_padded=counts is not None)
        room = past if self.sliding_cache else s.simplify(maximum(past, keys))
        for present in (present_key, present_value):
            s.equals(present.shape, [batch, self.key_heads, room, packed])
        if qk.name:
            s.equals(qk.shape, [batch, self.heads, length, keys])
        Scores(batch, self.heads, length, keys).take_bias(s, bias)
        self.take_angles(s, cos, sin, size, keys)
        reason = "the last positions {} to {} must lie among the {} keys"
        s.each_within(last, 0, None if self.sliding_cache else keys - 1, reason, keys)
        if self.rotary and cos is not None and positions is not None:
            s.may_fail("the positions in use in {} must be below {}", positions, cos.shape[0])

    def _require_lengths(
        self, s: Solver, batch: Size, length: Size, new: Size, past: Size, keys: Size,
        is_padded: bool,
    ) -> None:  # fmt: skip
        s.require(keys >= 1, "the total length {} must be positive", keys)
        reason = "{} queries need as many new keys or none, and there are {}"
        s.require(any_of(new == length, new == 0), reason, length, new)
        if self.sliding_cache:
            s.require(past >= self.window, "the cache must hold a window of {}", self.window)
        else:
            s.require(keys >= new, "the total length {} must cover {} new keys", keys, new)
        if is_padded:
            return
        if not self.sliding_cache:
            reason = "the total length {} must be past + new = {}, or fit in a buffer of {}"
            s.require(any_of(keys == past + new, keys <= past), reason, keys, past + new, past)
        fits = any_of(length == 1, length == keys, all_of(batch == 1, length >= 1))
        s.require(fits, "several tokens after a past need a batch of 1, and it is {}", batch)

    def cost(
        self,
        query: Operand,
        key: Operand | None,
        value: Operand | None,
        past_key: Operand | None,
        past_value: Operand | None,
        last: Operand,
        total: Operand,
        *rest: Operand,
    ) -> Size:
        *_, y, present_key, _present_value, _qk = rest
        keys = None if self.sliding_cache else total.element
        return 2 * y.size * (present_key.shape[2] if keys is None else keys)

    def eval(
        self, query: Array, key: Array | None, value: Array | None, past_key: Array | None,
        past_value: Array | None, last: Array, total: Array, cos: Array | None, sin: Array | None,
        positions: Array | None, bias: Array | None, sink: Array | None, key_scale: Array | None,
        value_scale: Array | None, query_norm: Array | None, key_norm: Array | None,
        counts: Array | None,
    ) -> tuple[Array, ...]:  # fmt: skip
        q, k, v = self.split(query, key, value)
        batch, _, length, size = q.shape
        pasts = [k[:, :, :0] if past is None else past for past in (past_key, past_value)]
        room = pasts[0].shape[2]
        growth = 0 if self.sliding_cache else max(total.item() - room, 0)
        caches = [np.pad(past, [(0, 0), (0, 0), (0, growth), (0, 0)]) for past in pasts]
        y = np.zeros((batch, length, self.heads * size), query.dtype)
        qk = np.zeros((batch, self.heads, length, total.item()), query.dtype)
        sink = np.zeros(self.heads, FLOAT32) if sink is None and self.smooth else sink
        for b, end in enumerate((last.ravel() + 1).tolist()):
            count = min(length, end) if counts is None else int(counts[b])
            start = end - count
            rows = start + np.arange(length)
            if positions is not None:
                rows = positions[b, :length] if start else positions.flat[0] + rows
            queries, keys = self.placed([q[b], k[b]], [query_norm, key_norm], cos, sin, rows)
            held = self._resident(start, room) if k.shape[2] else end
            live = []
            for cache, new, scale in zip(caches, (keys, v[b]), (key_scale, value_scale)):
                joined = np.concatenate([cache[b, :, :held], to_cache(new, cache, scale)], 1)
                live.append(joined[:, : held + count])
                if self.sliding_cache:
                    joined = live[-1][:, held + count - self._resident(end, room) :]
                cache[b, :, : joined.shape[1]] = joined
                live[-1] = from_cache(live[-1], scale, size)
            first = end - live[0].shape[1]
            own = None if bias is None else bias[b % len(bias), ..., first:end]
            y[b], *stages = self.attended(queries, live[0], live[1], start - first, own, sink)
            qk[b, ..., first:end] = stages[self.gives_weights]
        return y, *caches, qk

    def _resident(self, tokens: int, room: int) -> int:
        """How many of so many tokens are in the cache. A sliding one drops them in steps."""
        if not self.sliding_cache or tokens <= room:
            return tokens
        return room - (room - tokens) % (room - self.window + 1)
