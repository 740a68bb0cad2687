"""Attention over the keys that an indexer selects. These ops have rules, and no kernels."""

from __future__ import annotations

from dataclasses import dataclass

from shapeinfer.dims import Size, choose
from shapeinfer.graph import INT32, DType, Fact, Op, Operand
from shapeinfer.ops.shared.operands import shaped, single, together, typed
from shapeinfer.ops.shared.relations import divide_evenly
from shapeinfer.solver import Rules, Solver, Tensor

_IN_THE_CACHE = "the positions in {} must lie in the cache"
_EACH_QUERY = "each query has its selection"


class _Sparse(Op):
    def cost(self, *_: Operand) -> None:
        """Values decide which keys a query meets."""


@dataclass(frozen=True)
class _OnSelection(_Sparse):
    """Without `key` and `value`, the query holds all three."""

    heads: int
    key_heads: int

    def attend(
        self, s: Solver, rank: int, query: Tensor, key: Tensor | None, value: Tensor | None,
        y: Tensor,
    ) -> Size:  # fmt: skip
        """Relates the result to the queries, and gives the size of a head."""
        together(s, "keys and values", key, value)
        *outer, width = s.shape(query, rank)
        parts = self.heads + (2 * self.key_heads if key is None else 0)
        divide_evenly(s, width, parts, "the width of the queries")
        size = width // parts
        shaped(s, [*outer, self.key_heads * size], "there is a key for each query", key, value)
        s.equals(y.shape, [*outer, self.heads * size])
        return size


@dataclass(frozen=True)
class SelectedAttention(_OnSelection):
    """With a cache of `[batch, heads, room, size]`, which keeps its shape."""

    dtype: DType | None = None  # of the result; None: the queries'
    outputs = 4

    def rules(
        self, s: Solver, query: Tensor, key: Tensor | None, value: Tensor | None,
        past_key: Tensor | None, past_value: Tensor | None, selected: Tensor, counts: Tensor,
        total: Tensor, y: Tensor, present_key: Tensor, present_value: Tensor, status: Tensor,
    ) -> Rules:  # fmt: skip
        s.equals(y.dtype, query.dtype if self.dtype is None else self.dtype)
        typed(s, INT32, selected, counts, total, status)
        size, (batch, length, _) = self.attend(s, 3, query, key, value, y), s.shape(query, 3)
        shaped(s, [batch * length, None], _EACH_QUERY, selected)
        shaped(s, [batch * length], _EACH_QUERY, counts)
        single(s, total)
        s.may_fail(_IN_THE_CACHE, selected)
        together(s, "past keys and values", past_key, past_value)
        s.like(present_value, present_key)
        if past_key is None:
            if self.dtype is None:
                s.same_dtype(query, present_key)
            (room,) = yield s.given(total.elements)
        else:
            s.like(present_key, past_key)
            room = s.shape(past_key, 4)[2]
        dims = [batch, self.key_heads, room, size]
        shaped(s, dims, "the cache must fit the heads", present_key, past_value)


@dataclass(frozen=True)
class SelectedPagedAttention(_OnSelection):
    """Tokens of all sequences in one axis, and caches of `[pages, page, heads, size]`."""

    outputs = 3

    def rules(
        self, s: Solver, query: Tensor, key: Tensor | None, value: Tensor | None,
        key_cache: Tensor, value_cache: Tensor, selected: Tensor, y: Tensor, new_keys: Tensor,
        new_values: Tensor,
    ) -> None:  # fmt: skip
        s.same_dtype(query, key, value, y)
        size = self.attend(s, 2, query, key, value, y)
        shaped(s, [s.shape(query, 2)[0], None], _EACH_QUERY, selected)
        s.may_fail(_IN_THE_CACHE, selected)
        dims = [None, None, self.key_heads, size]
        shaped(s, dims, "the cache must fit the heads", key_cache, value_cache)
        s.like(new_keys, key_cache)
        s.like(new_values, value_cache)


@dataclass(frozen=True)
class Indexer(_Sparse):
    """Selects `capacity` entries for each query, and adds to its cache of keys.

    With a `buffer`, each `ratio` tokens give one key, and the buffer keeps the last whole group
    and what follows it. With `filled`, the cache has a fixed room.
    """

    capacity: int
    ratio: int
    outputs = 3

    def rules(
        self, s: Solver, query: Tensor, past: Tensor, filled: Tensor | None,
        buffer: Tensor | None, selected: Tensor, present: Tensor, new_buffer: Tensor,
    ) -> None:  # fmt: skip
        s.same_dtype(query, past, buffer, present, new_buffer)
        (batch, length, _), (caches, keys, size) = s.shape(query, 3), s.shape(past, 3)
        s.equals(caches, batch, "each sequence has its cache")
        s.equals(selected, Fact(INT32, (batch, length, self.capacity)))
        if filled is not None:
            s.may_fail("the cache must have room for the new keys after the first {}", filled)
        added = length
        if buffer is not None:
            _, _, held, width = s.shape(buffer, 4)
            s.require(held < 2 * self.ratio, "the buffer holds less than two groups")
            pending = held % self.ratio + length
            added = pending // self.ratio
            kept = choose(added >= 1, self.ratio + pending % self.ratio, held + length)
            s.equals(new_buffer.shape, [2, batch, kept, width])
        s.equals(present.shape, [batch, keys + added if filled is None else keys, size])


@dataclass(frozen=True)
class PackedIndexer(_Sparse):
    """The same for the tokens of all sequences in one axis, with states of a fixed size."""

    capacity: int
    updates: int  # how many changes of each state it reports
    outputs = 9

    def rules(
        self, s: Solver, query: Tensor, keys: Tensor, buffer: Tensor, gates: Tensor | None,
        lengths: Tensor, selected: Tensor, counts: Tensor, new_keys: Tensor, new_buffer: Tensor,
        new_gates: Tensor, new_lengths: Tensor, changes: Tensor, token_status: Tensor,
        state_status: Tensor,
    ) -> None:  # fmt: skip
        (tokens, _), (batch, _, size) = s.shape(query, 2), s.shape(keys, 3)
        s.equals(selected, Fact(INT32, (tokens, self.capacity)))
        for each_token in (counts, token_status):
            s.equals(each_token, Fact(INT32, (tokens,)))
        s.equals(state_status, Fact(INT32, (batch,)))
        shaped(s, [batch, 2], "each sequence has the lengths of its two states", lengths)
        states = (new_keys, keys), (new_buffer, buffer), (new_gates, gates), (new_lengths, lengths)
        for new, old in states:
            if old is not None:
                s.like(new, old)
        s.same_dtype(query, changes)
        s.equals(changes.shape, [batch, self.updates, size])
