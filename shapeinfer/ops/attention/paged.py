"""Grouped attention over blocks of the cache: a sparse pattern of them, or a table of pages."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from shapeinfer.dims import Size
from shapeinfer.errors import KernelError
from shapeinfer.graph import FLOAT32, INT32, Array, Operand
from shapeinfer.ops.attention.grouped import Grouped, from_cache, to_cache
from shapeinfer.ops.shared.operands import shaped, single, typed
from shapeinfer.ops.shared.relations import divide_evenly
from shapeinfer.solver import Rules, Solver, Tensor


@dataclass(frozen=True)
class SparseAttention(Grouped):
    """Each head sees the blocks that one of a few layouts lists, in compressed rows."""

    block: int = 1

    def rules(
        self, s: Solver, query: Tensor, key: Tensor | None, value: Tensor | None, past_key: Tensor,
        past_value: Tensor, row_starts: Tensor, columns: Tensor, total: Tensor, lengths: Tensor,
        cos: Tensor | None, sin: Tensor | None, y: Tensor, present_key: Tensor,
        present_value: Tensor,
    ) -> Rules:  # fmt: skip
        s.same_dtype(query, past_key, past_value, cos, sin, y)
        typed(s, INT32, row_starts, columns, total, lengths)
        size = self.head_size(s, 3, query, key, value)
        batch, length, _ = s.shape(query, 3)
        s.equals(y.shape, [batch, length, self.heads * size])
        shaped(s, [None, length, None], "there is a key for each query", key)
        room = s.shape(past_key, 4)[2]
        reason = "the cache must fit the heads"
        shaped(s, [batch, self.key_heads, room, size], reason, past_key, past_value)
        s.like(present_key, past_key)
        s.like(present_value, past_value)
        layouts, rows = s.shape(row_starts, 2)
        divide_evenly(s, self.heads, layouts, "the number of heads")
        shaped(s, [layouts, None], "each layout has its columns", columns)
        s.equals(lengths.size, batch, "each sequence has its length")
        single(s, total)
        s.may_fail("the lengths in {} and the layouts' blocks must lie among the keys", lengths)
        (keys,) = yield s.given(total.elements)
        for limit, what in ((room, "cache"), ((rows - 1) * self.block, "layout")):
            s.require(keys <= limit, "{} keys must fit in a {} of {}", keys, what, limit)
        if self.rotary:
            self.take_angles(s, cos, sin, size)

    def cost(
        self,
        query: Operand,
        key: Operand | None,
        value: Operand | None,
        past_key: Operand,
        past_value: Operand,
        row_starts: Operand,
        columns: Operand,
        total: Operand,
        *rest: Operand,
    ) -> Size:
        *_, y, _present_key, _present_value = rest
        return 2 * y.size * total.number(otherwise=past_key.shape[2])

    def eval(
        self, query: Array, key: Array | None, value: Array | None, past_key: Array,
        past_value: Array, row_starts: Array, columns: Array, total: Array, lengths: Array,
        cos: Array | None, sin: Array | None,
    ) -> tuple[Array, ...]:  # fmt: skip
        q, k, v = self.split(query, key, value)
        keys, values, length = past_key.copy(), past_value.copy(), q.shape[2]
        blocks = row_starts.shape[1] - 1
        layouts = np.full((len(row_starts), blocks, blocks), -np.inf, FLOAT32)
        for layout, starts, listed in zip(layouts, row_starts, columns):
            for row, (first, last) in zip(layout, pairwise(starts)):
                row[listed[first:last]] = 0
        layouts = layouts[np.arange(self.heads) % len(layouts)]
        results = []
        for b, end in enumerate(lengths.ravel().tolist()):
            start = 0 if length == total.item() else end - length
            rows = start + np.arange(length)
            queries, keys[b][:, rows] = self.placed([q[b], k[b]], [None, None], cos, sin, rows)
            values[b][:, rows] = v[b]
            bias = layouts[:, rows[:, None] // self.block, np.arange(end) // self.block]
            y, *_ = self.attended(queries, keys[b, :, :end], values[b, :, :end], start, bias)
            results.append(y)
        return np.stack(results).astype(query.dtype), keys, values


@dataclass(frozen=True)
class PagedAttention(Grouped):
    """Tokens of all sequences in one axis, and caches of [pages, page, heads, size]."""

    latent: bool = False  # values are the first channels of the keys, and have no cache
    value_size: int = 0  # how many channels those are; 0 for all
    rotary_offset: int = 0

    def rules(
        self, s: Solver, query: Tensor, key: Tensor | None, value: Tensor | None,
        key_cache: Tensor, value_cache: Tensor | None, starts: Tensor, pasts: Tensor,
        pages: Tensor, cos: Tensor | None, sin: Tensor | None, slots: Tensor | None,
        sink: Tensor | None, query_norm: Tensor | None, key_norm: Tensor | None,
        key_scale: Tensor | None, value_scale: Tensor | None, hints: Tensor | None,
        y: Tensor, new_keys: Tensor, new_values: Tensor,
    ) -> None:  # fmt: skip
        s.same_dtype(query, cos, sin, sink, query_norm, key_norm, y)
        typed(s, INT32, starts, pasts, pages, slots, hints)
        typed(s, FLOAT32, key_scale, value_scale)
        s.may_fail("the starts must ascend, and the pages in {} must lie in the cache", pages)
        size = self.head_size(s, 2, query, key, key if self.latent else value)
        tokens, batch = query.shape[0], s.shape(pasts, 1)[0]
        s.equals(y.shape, [tokens, self.heads * (self.value_size or size)])
        shaped(s, [batch + 1], "each sequence has its start, and the last its end", starts)
        shaped(s, [batch, None], "each sequence has its pages", pages)
        shaped(s, [tokens], "each token has its slot", slots)
        reason = "the cache must fit the heads"
        stored_size = size if key_scale is None else None  # quantized channels may share bytes
        shaped(s, [None, None, self.key_heads, stored_size], reason, key_cache)
        s.like(new_keys, key_cache)
        if value_cache is not None:
            shaped(s, [*s.shape(key_cache, 4)[:3], None], reason, value_cache)
            s.like(new_values, value_cache)
        self.take_angles(s, cos, sin, size)

    def cost(self, *_: Operand) -> None:
        """The count depends on the length of each sequence, which no shape tells."""

    def eval(
        self, query: Array, key: Array | None, value: Array | None, key_cache: Array,
        value_cache: Array | None, starts: Array, pasts: Array, pages: Array, cos: Array | None,
        sin: Array | None, slots: Array | None, sink: Array | None, query_norm: Array | None,
        key_norm: Array | None, key_scale: Array | None, value_scale: Array | None,
        hints: Array | None,
    ) -> tuple[Array, ...]:  # fmt: skip
        if value_cache is None or self.rotary_offset:
            raise KernelError("the kernel knows neither a latent cache nor a rotary offset")
        q, k, v = self.split(query, key, value)
        caches, page = (key_cache.copy(), value_cache.copy()), key_cache.shape[1]
        y = np.zeros((len(query), self.heads * q.shape[-1]), query.dtype)
        for b, (first, last) in enumerate(pairwise(starts.tolist())):
            own, past = slice(first, last), int(pasts[b])
            rows = np.arange(past + last - first)
            places = pages[b, rows // page] * page + rows % page
            targets = places[past:] if slots is None else slots[own]
            norms = [query_norm, key_norm]
            queries, keys = self.placed([q[:, own], k[:, own]], norms, cos, sin, rows[past:])
            live = []
            for cache, new, scale in zip(caches, (keys, v[:, own]), (key_scale, value_scale)):
                flat = cache.reshape(-1, *cache.shape[2:]).swapaxes(0, 1)
                flat[:, targets[targets >= 0]] = to_cache(new, cache, scale)[:, targets >= 0]
                live.append(from_cache(flat[:, places], scale, q.shape[-1]))
            y[own] = self.attended(queries, live[0], live[1], past, sink=sink)[0]
        return y, *caches
