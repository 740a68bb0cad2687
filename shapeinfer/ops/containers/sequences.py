"""Lists of tensors. At run time a sequence is a Python list, which no kernel changes in place."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from shapeinfer import limits
from shapeinfer.dims import Size, all_of, choose, minimum
from shapeinfer.graph import INT64, Array, DType, Fact, Op, SequenceOf
from shapeinfer.graph.facts import pack
from shapeinfer.ops.shared.bases import Waits
from shapeinfer.solver import Rules, Solver, Tensor
from shapeinfer.solver.contents import total_along, with_totals
from shapeinfer.solver.joins import common
from shapeinfer.solver.records import Rejected


@dataclass(frozen=True, eq=False, kw_only=True)
class Chunks(SequenceOf):
    """The pieces of an axis of size `whole`: each is `chunk` long, but the last may be shorter."""

    axis: int
    chunk: Size
    whole: Size

    def map_sizes(self, change: Callable[[Any], Any]) -> SequenceOf:
        plain = super().map_sizes(change)
        chunk, whole = (n if isinstance(n, int) else change(n) for n in (self.chunk, self.whole))
        if chunk is None or whole is None:
            return SequenceOf(plain.length, plain.element)
        if plain is self and chunk is self.chunk and whole is self.whole:
            return self
        return Chunks(plain.length, plain.element, axis=self.axis, chunk=chunk, whole=whole)


def sequence_in(s: Solver, tensor: Tensor) -> Waits[tuple[SequenceOf, Size]]:
    """What a sequence holds, and its length."""
    content = (yield s.given(tensor)).content
    if not isinstance(content, SequenceOf):
        s.reject("{} must be a sequence", tensor)
    return content, s.data_dim() if content.length is None else content.length


def sequence_of(s: Solver, items: Sequence[Fact], dtype: DType | None) -> SequenceOf:
    if not items:
        return SequenceOf(0, Fact(dtype), (), blank=True)
    followed = tuple(items) if len(items) <= limits.SEQUENCE_ITEMS else None
    return SequenceOf(len(items), common(s, items), followed)


def item_at(s: Solver, sequence: SequenceOf, index: Size) -> Fact:
    """The item at an index counted from the front. Data decides a dim in which items differ."""
    element = sequence.element
    if sequence.items and isinstance(index, int):
        element = sequence.items[index]
    elif isinstance(sequence, Chunks):
        left = sequence.whole - index * sequence.chunk
        size = s.as_dim(s.simplify(minimum(sequence.chunk, left)), at_most=sequence.chunk)
        element = resized(element, sequence.axis, size)
    if element.shape is None:
        return element
    return replace(element, shape=tuple(s.data_dim() if d is None else d for d in element.shape))


def resized(fact: Fact, axis: int, size: Size | None) -> Fact:
    assert fact.shape is not None
    return Fact(fact.dtype, (*fact.shape[:axis], size, *fact.shape[axis + 1 :]))


def _index(s: Solver, position: Tensor, length: Size, last: Size) -> Waits[Size]:
    """A position counted from the front, which may go up to `last`."""
    s.equals(position.size, 1, "a position is one number")
    (at,) = yield s.given(position.elements)
    reason = "the position {} must lie in a sequence of length {}"
    if not s.require(all_of(at >= -length, at <= last), reason, at, length):
        raise Rejected
    index: Size = s.simplify(choose(s.simplify(at < 0), at + length, at))
    return index


@dataclass(frozen=True)
class SequenceEmpty(Op):
    dtype: DType

    def rules(self, s: Solver, y: Tensor) -> None:
        s.equals(y.content, sequence_of(s, [], self.dtype))

    def eval(self) -> list[Array]:
        return []


@dataclass(frozen=True)
class SequenceConstruct(Op):
    def rules(self, s: Solver, first: Tensor, others: list[Tensor], y: Tensor) -> Rules:
        s.same_dtype(first, *others)
        items = yield s.given([first, *others])
        s.equals(y.content, sequence_of(s, items, items[0].dtype))

    def eval(self, *items: Array) -> list[Array]:
        return list(items)


@dataclass(frozen=True)
class SequenceLength(Op):
    dtype: DType = INT64

    def rules(self, s: Solver, sequence: Tensor, y: Tensor) -> Rules:
        s.equals(y.dtype, self.dtype)
        s.equals(y.shape, [])
        _, length = yield from sequence_in(s, sequence)
        s.equals(y.value, pack([length], (), self.dtype))

    def eval(self, sequence: list[Array]) -> Array:
        return np.array(len(sequence), self.dtype)


@dataclass(frozen=True)
class SequenceAt(Op):
    def rules(self, s: Solver, sequence: Tensor, position: Tensor, y: Tensor) -> Rules:
        content, length = yield from sequence_in(s, sequence)
        s.equals(y, Fact(content.element.dtype))
        if not s.require(length >= 1, "{} must not be empty", sequence):
            return
        index = yield from _index(s, position, length, length - 1)
        s.equals(y, item_at(s, content, index))

    def eval(self, sequence: list[Array], position: Array) -> Any:
        return sequence[position.item()]


@dataclass(frozen=True)
class SequenceInsert(Op):
    """Without a position, at the end."""

    def rules(
        self, s: Solver, sequence: Tensor, x: Tensor, position: Tensor | None, y: Tensor
    ) -> Rules:
        content, length = yield from sequence_in(s, sequence)
        s.equals(x, Fact(content.element.dtype), "a sequence holds one dtype")
        index = length if position is None else (yield from _index(s, position, length, length))
        item = yield s.given(x)
        is_first = content.blank or s.proves(length == 0)
        element = item if is_first else common(s, [content.element, item])
        items = None
        if content.items is not None and isinstance(index, int):
            items = (*content.items[:index], item, *content.items[index:])
            items = items if len(items) <= limits.SEQUENCE_ITEMS else None

        def total_of(axis: int) -> Size | None:
            before = total_along(content, axis)
            return None if before is None else before + item.shape[axis]

        s.equals(y.content, with_totals(SequenceOf(length + 1, element, items), total_of))

    def eval(self, sequence: list[Array], x: Array, position: Array | None = None) -> list[Array]:
        at = len(sequence) if position is None else position.item()
        if abs(at) > len(sequence):
            raise IndexError(f"position {at} in a sequence of length {len(sequence)}")
        return [*sequence[:at], x, *sequence[at:]]


@dataclass(frozen=True)
class SequenceErase(Op):
    """Without a position, the last item."""

    def rules(self, s: Solver, sequence: Tensor, position: Tensor | None, y: Tensor) -> Rules:
        content, length = yield from sequence_in(s, sequence)
        if not s.require(length >= 1, "{} must not be empty", sequence):
            return
        last = length - 1
        index = last if position is None else (yield from _index(s, position, length, last))
        if content.items is not None and isinstance(index, int):
            items = content.items[:index] + content.items[index + 1 :]
            s.equals(y.content, sequence_of(s, items, content.element.dtype))
        else:
            s.equals(y.content, SequenceOf(last, content.element, None, content.blank))

    def eval(self, sequence: list[Array], position: Array | None = None) -> list[Array]:
        rest = list(sequence)
        del rest[-1 if position is None else position.item()]
        return rest
