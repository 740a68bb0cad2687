"""Self- and cross-attention on queries, keys and values that are already projected."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from shapeinfer.dims import Size, all_of, any_of
from shapeinfer.graph import INT32, Array, Operand
from shapeinfer.ops.attention.heads import (
    MultiHead,
    Scores,
    along_beams,
    appended,
    attention_cost,
    merge_heads,
    split_heads,
)
from shapeinfer.ops.shared.bases import Waits
from shapeinfer.ops.shared.numerics import added
from shapeinfer.ops.shared.operands import shaped, single, together, typed
from shapeinfer.ops.shared.relations import divide_evenly
from shapeinfer.solver import Rules, Solver, Tensor


@dataclass(frozen=True)
class MultiHeadAttention(MultiHead):
    """With `filled`, the cache is a buffer of fixed length, of which that much is in use."""

    one_token: bool = False  # a decoding step, whose mask and bias may span the whole buffer
    outputs = 4

    def rules(
        self, s: Solver, query: Tensor, key: Tensor | None, value: Tensor | None,
        bias: Tensor | None, mask: Tensor | None, score_bias: Tensor | None,
        past_key: Tensor | None, past_value: Tensor | None, filled: Tensor | None,
        beams: Tensor | None, y: Tensor, present_key: Tensor, present_value: Tensor, qk: Tensor,
    ) -> Rules:  # fmt: skip
        s.same_dtype(query, key, value, bias, score_bias, past_key, past_value)
        s.same_dtype(query, y, present_key, present_value)
        typed(s, INT32, filled, beams)
        together(s, "past keys and values", past_key, past_value)
        batch, length, value_hidden = s.shape(y, 3)
        s.equals([query.shape[0], query.shape[1]], [batch, length])
        if self.one_token:
            s.equals(length, 1, "a decoding step takes one token")
        keys, size, value_size = yield from self._sizes(s, query, key, value)
        s.equals(value_hidden, self.heads * value_size)
        if not self.one_token or past_key is not None:
            shaped(s, [self.heads * (2 * size + value_size)], "the bias spans Q, K and V", bias)
        room = keys
        if past_key is not None:
            cached = s.shape(past_key, 4)[2]
            reason = "the cache must fit the heads"
            shaped(s, [batch, self.heads, cached, size], reason, past_key, past_value)
            room = keys = cached + keys
            if filled is not None:
                single(s, filled)
                (used,) = yield s.given(filled.elements)
                room, keys = cached, keys - cached + used
                reason = "{} cached keys and the new ones must fit in a buffer of {}"
                s.require(all_of(used >= 0, keys <= room), reason, used, room)
                if beams is not None:
                    rows, width, steps = s.shape(beams, 3)
                    s.equals(rows * width, batch, "each sequence is one beam")
                    s.may_fail("the beams in use in {} must be below {}", beams, width)
                    s.require(steps <= room, "the beams cannot pass a buffer of {}", room)
        s.equals(present_key.shape, [batch, self.heads, room, size])
        s.equals(present_value.shape, [batch, self.heads, room, value_size])
        if qk.name:  # its dtype is a choice of the file's own
            s.equals(qk.shape, [batch, self.heads, length, keys])
        is_buffer = past_key is not None and filled is not None
        scores = Scores(batch, self.heads, length, None if is_buffer else keys)
        scores.take_bias(s, score_bias)
        yield from scores.take_mask(s, mask)
        if is_buffer and mask is not None and (yield s.given(mask.rank)) == 2:
            fits = any_of(mask.shape[1] == keys, mask.shape[1] == room)
            s.require(fits, "the mask must cover {} keys, or the buffer of {}", keys, room)

    def _sizes(
        self, s: Solver, query: Tensor, key: Tensor | None, value: Tensor | None
    ) -> Waits[tuple[Size, Size, Size]]:
        """The number of new keys, and the head sizes of keys and of values."""
        heads, batch = self.heads, query.shape[0]
        if key is None:
            if value is not None:
                s.reject("values cannot be given without keys")
            if self.one_token:
                size = divide_evenly(s, s.shape(query, 3)[2], 3 * heads, "the packed width")
            else:
                shaped(s, [None, None, heads, 3, None], "Q, K and V are packed by head", query)
                size = query.shape[4]
            return query.shape[1], size, size
        hidden = s.shape(query, 3)[2]
        size = self.head_size(s, hidden)
        if value is None:
            shaped(s, [batch, None, heads, 2, size], "K and V are packed by head", key)
            return key.shape[1], size, size
        s.equals(key.rank, value.rank, "keys and values have one layout")
        if (yield s.given(key.rank)) == 4:
            shaped(s, [batch, heads, key.shape[2], size], "keys must fit the queries", key, value)
            return key.shape[2], size, size
        shaped(s, [batch, None, hidden], "keys must fit the queries", key)
        shaped(s, [batch, key.shape[1], None], "there is a value for each key", value)
        return key.shape[1], size, self.head_size(s, value.shape[2])

    def cost(
        self, query: Operand, key: Operand | None, value: Operand | None, bias: Operand | None,
        mask: Operand | None, score_bias: Operand | None, past_key: Operand | None,
        past_value: Operand | None, filled: Operand | None, beams: Operand | None, y: Operand,
        *_: Operand,
    ) -> Size:  # fmt: skip
        batch, length, value_hidden = y.shape
        keys = length if key is None else key.shape[2 if key.rank == 4 else 1]
        if past_key is not None:
            room = past_key.shape[2]
            keys += room if filled is None else filled.number(otherwise=room - keys)
        hidden = value_hidden if key is None else query.shape[2]
        return attention_cost(batch * length, keys, hidden, value_hidden)

    def eval(
        self, query: Array, key: Array | None, value: Array | None, bias: Array | None,
        mask: Array | None, score_bias: Array | None, past_key: Array | None,
        past_value: Array | None, filled: Array | None, beams: Array | None,
    ) -> tuple[Array, ...]:  # fmt: skip
        q, k, v = unpacked(query, key, value, bias, self.heads)
        keys, values, start = k, v, 0
        if past_key is not None and past_value is not None:
            used = None if filled is None else filled.item()
            start = past_key.shape[2] if used is None else used
            (keys, k), (values, v) = appended(past_key, k, used), appended(past_value, v, used)
            k, v = along_beams(k, beams, start), along_beams(v, beams, start)
        score_bias = None if score_bias is None else score_bias[..., : k.shape[2]]
        y, scores = self.attended(q, k, v, mask, score_bias, start)
        return tuple(result.astype(query.dtype) for result in (y, keys, values, scores))


def unpacked(
    query: Array, key: Array | None, value: Array | None, bias: Array | None, heads: int
) -> list[Array]:
    """Queries, keys and values, biased and split into heads, from any of their layouts."""
    if key is None:
        parts = np.split(query, 3, -1) if query.ndim == 3 else _by_head(query)
    elif value is None:
        parts = [query, *_by_head(key)]
    elif key.ndim == 4:  # taken from a cache, and so biased already
        own = None if bias is None else bias[: query.shape[-1]]
        return [split_heads(added(query, own), heads), key, value]
    else:
        parts = [query, key, value]
    hidden = parts[0].shape[-1]
    biases: list[Any] = [None] * 3 if bias is None else np.split(bias, [hidden, 2 * hidden])
    return [split_heads(added(part, own), heads) for part, own in zip(parts, biases)]


def _by_head(packed: Array) -> list[Array]:
    return [merge_heads(part) for part in packed.transpose(3, 0, 2, 1, 4)]
