"""Sequences with a fixed number of slots, which loops fill. An unset slot reads as zeros."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from shapeinfer.dims import Size, all_of, maximum
from shapeinfer.graph import INT64, Array, DType, Fact, Op, SequenceOf
from shapeinfer.ops.containers.sequences import sequence_in
from shapeinfer.ops.segments import ids_needed
from shapeinfer.ops.shared.bases import Waits
from shapeinfer.ops.shared.indices import indices_in_range
from shapeinfer.ops.shared.numerics import zero_of
from shapeinfer.solver import Rules, Solver, Tensor
from shapeinfer.solver.joins import common


class Slots(list[Any]):
    """The value at run time: None for an unset slot, and the stated shape of the elements."""

    def __init__(self, items: Iterable[Any], stated: Array | None) -> None:
        super().__init__(items)
        self.stated = stated


def _like(slots: list[Any], items: Iterable[Any]) -> Slots:
    return Slots(items, getattr(slots, "stated", None))


def _stacked(slots: list[Any], items: Sequence[Any], hint: Array | None, dtype: DType) -> Array:
    shape = next((item.shape for item in (*items, *slots) if item is not None), None)
    if shape is None:
        stated = [a for a in (hint, getattr(slots, "stated", None)) if a is not None and a.ndim]
        if not stated or (np.max(stated, 0) < 0).any():
            raise ValueError("no slot is set, and the shape of the elements is not stated")
        shape = np.max(stated, 0).tolist()
    blank = np.broadcast_to(zero_of(dtype), shape)
    filled = [blank if item is None else item for item in items]
    return np.stack(filled) if filled else np.empty((0, *shape), dtype)


def _stated(s: Solver, shape: Tensor | None) -> tuple[Size | None, ...] | None:
    """The dims in a shape that has -1 for an unknown one, and is a scalar for an unknown rank."""
    value = None if shape is None else shape.fact.value
    if value is None or not value.ndim:
        return None
    usable = (d if s.proves(d >= 0) and s.is_formula(d) else None for d in value)
    return tuple(int(d) if isinstance(d, np.integer) else d for d in usable)


def _element_dims(s: Solver, slots: SequenceOf, hint: Tensor | None) -> list[Size | None] | None:
    """The dims of an element that is read. Data decides one in which the elements differ."""
    dims, stated = slots.element.shape, _stated(s, hint)
    if dims is None:
        return None if stated is None else list(stated)
    others = stated if stated is not None and len(stated) == len(dims) else dims
    merged = [other if dim is None else dim for dim, other in zip(dims, others)]
    return merged if slots.blank else [s.data_dim() if dim is None else dim for dim in merged]


def _holding(s: Solver, slots: SequenceOf, length: Size, item: Fact) -> SequenceOf:
    """The list once `item` is in some slot."""
    item = Fact(item.dtype, item.shape, content=item.content)
    return SequenceOf(length, item if slots.blank else common(s, [slots.element, item]))


def _slot(s: Solver, index: Tensor, length: Size | None) -> Waits[Size]:
    s.equals(index.size, 1, "an index is one number")
    at: Size = (yield s.given(index.elements))[0]
    if length is None:
        s.require(at >= 0, "the index {} cannot be negative", at)
    else:
        reason = "the index {} must lie in a list of length {}"
        s.require(all_of(at >= 0, at < length), reason, at, length)
    return at


@dataclass(frozen=True)
class ListReserve(Op):
    dtype: DType | None

    def rules(self, s: Solver, shape: Tensor, count: Tensor, y: Tensor) -> Rules:
        s.equals(count.size, 1, "the length is one number")
        (length,) = yield s.given(count.elements)
        element = Fact(self.dtype, _stated(s, shape))
        s.equals(y.content, SequenceOf(s.new_dim(length), element, blank=True))

    def eval(self, shape: Array, count: Array) -> Slots:
        return Slots([None] * count.item(), shape)


@dataclass(frozen=True)
class ListResize(Op):
    def rules(self, s: Solver, slots: Tensor, count: Tensor, y: Tensor) -> Rules:
        content, _ = yield from sequence_in(s, slots)
        s.equals(count.size, 1, "the length is one number")
        (length,) = yield s.given(count.elements)
        s.equals(y.content, SequenceOf(s.new_dim(length), content.element, blank=content.blank))

    def eval(self, slots: list[Any], count: Array) -> Slots:
        return _like(slots, [*slots, *[None] * count.item()][: count.item()])


@dataclass(frozen=True)
class ListFromRows(Op):
    def rules(self, s: Solver, x: Tensor, y: Tensor) -> Rules:
        s.rank_at_least(x, 1)
        dtype, dims = yield s.given(x.dtype, x.shape)
        s.equals(y.content, SequenceOf(dims[0], Fact(dtype, dims[1:])))

    def eval(self, x: Array) -> Slots:
        return Slots((x[i, ...] for i in range(len(x))), np.array(x.shape[1:], INT64))


@dataclass(frozen=True)
class ListGet(Op):
    dtype: DType

    def rules(
        self, s: Solver, slots: Tensor, index: Tensor, hint: Tensor | None, y: Tensor
    ) -> Rules:
        s.equals(y.dtype, self.dtype)
        content, length = yield from sequence_in(s, slots)
        if (dims := _element_dims(s, content, hint)) is not None:
            s.equals(y.shape, dims)
        yield from _slot(s, index, length)

    def eval(self, slots: list[Any], index: Array, hint: Array | None = None) -> Any:
        return _stacked(slots, [slots[_checked(index.item())]], hint, self.dtype)[0, ...]


@dataclass(frozen=True)
class ListGather(Op):
    """The elements at `indices`, or else all, along a new first axis."""

    dtype: DType

    def rules(
        self, s: Solver, slots: Tensor, indices: Tensor | None, hint: Tensor | None, y: Tensor
    ) -> Rules:
        s.equals(y.dtype, self.dtype)
        content, count = yield from sequence_in(s, slots)
        if indices is not None:
            indices_in_range(s, indices, count, negative=False)
            (count,) = s.shape(indices, 1)
        if (dims := _element_dims(s, content, hint)) is not None:
            s.equals(y.shape, [count, *dims])
        if not content.blank and not content.element.resolved:
            s.may_fail("the elements of {} must have one shape", slots)
        stated = _stated(s, hint)
        is_stated = stated is not None and all(dim is not None for dim in stated)
        filled = 0 if content.blank or content.length is None else content.length
        if not is_stated and not s.proves(filled >= 1):
            s.may_fail("the list {} must not be empty, as its elements have no stated shape", slots)

    def eval(
        self, slots: list[Any], indices: Array | None = None, hint: Array | None = None
    ) -> Array:
        items = slots if indices is None else [slots[_checked(i)] for i in indices.tolist()]
        return _stacked(slots, items, hint, self.dtype)


@dataclass(frozen=True)
class ListConcat(Op):
    """The elements joined along their first axis, and each one's size along it."""

    dtype: DType
    outputs = 2

    def rules(
        self, s: Solver, slots: Tensor, hint: Tensor | None, y: Tensor, lengths: Tensor
    ) -> Rules:
        s.equals(y.dtype, self.dtype)
        s.equals(lengths.dtype, INT64)
        content, count = yield from sequence_in(s, slots)
        s.equals(lengths.shape, [count])
        if (shape := content.element.shape) and not content.blank:
            rest = SequenceOf(count, Fact(self.dtype, shape[1:]))
            if not rest.element.resolved:
                s.may_fail("the elements of {} must agree on each axis but the first", slots)
            rows = s.data_dim() if shape[0] is None else count * shape[0]
            s.equals(y.shape, [rows, *(_element_dims(s, rest, None) or ())])

    def eval(self, slots: list[Any], hint: Array | None = None) -> tuple[Array, Array]:
        items = [_stacked(slots, [item], hint, self.dtype)[0] for item in slots]
        lengths = np.array([len(item) for item in items], INT64)
        if items:
            return np.concatenate(items), lengths
        return np.empty((0, *([] if hint is None else hint.tolist()[1:])), self.dtype), lengths


@dataclass(frozen=True)
class ListSet(Op):
    """Where `grows` is true, an index past the end makes the list longer."""

    def rules(
        self, s: Solver, slots: Tensor, index: Tensor, x: Tensor, grows: Tensor, y: Tensor
    ) -> Rules:
        content, length = yield from sequence_in(s, slots)
        s.equals(x, Fact(content.element.dtype), "a list holds one dtype")
        item, (is_open,) = yield s.given(x, grows.ints)
        at = yield from _slot(s, index, None if is_open else length)
        length = s.as_dim(s.simplify(maximum(length, at + 1))) if is_open else length
        s.equals(y.content, _holding(s, content, length, item))

    def eval(self, slots: list[Any], index: Array, x: Any, grows: Array) -> Slots:
        return _written(slots, [index.item()], [x], grows)


@dataclass(frozen=True)
class ListScatter(Op):
    """`ListSet` for each row of `x`."""

    def rules(
        self, s: Solver, slots: Tensor, indices: Tensor, x: Tensor, grows: Tensor, y: Tensor
    ) -> Rules:
        content, length = yield from sequence_in(s, slots)
        s.rank_at_least(x, 1)
        dtype, dims, (is_open,) = yield s.given(x.dtype, x.shape, grows.ints)
        s.equals(indices.shape, dims[:1], "each row has one index")
        if is_open:
            length = s.simplify(maximum(length, ids_needed(s, [indices])))
        else:
            indices_in_range(s, indices, length, negative=False)
        s.equals(y.content, _holding(s, content, length, Fact(dtype, dims[1:])))

    def eval(self, slots: list[Any], indices: Array, x: Array, grows: Array) -> Slots:
        return _written(slots, indices.tolist(), ListFromRows().eval(x), grows)


def _written(slots: list[Any], indices: list[int], items: list[Any], grows: Array) -> Slots:
    missing = max(indices, default=-1) + 1 - len(slots) if grows else 0
    changed = _like(slots, [*slots, *[None] * missing])
    for index, item in zip(indices, items, strict=True):
        changed[_checked(index)] = item
    return changed


def _checked(index: int) -> int:
    if index < 0:
        raise IndexError(f"the index {index} is negative")
    return index
