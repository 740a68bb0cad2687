"""From a tensor to a sequence of its parts, and back."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np

from shapeinfer import limits
from shapeinfer.dims import Size, all_of, any_of, ceil_div, minimum, total
from shapeinfer.graph import Array, DType, Fact, Op, SequenceOf, Shape
from shapeinfer.graph.facts import is_followed, pack
from shapeinfer.ops.containers.sequences import Chunks, item_at, resized, sequence_in, sequence_of
from shapeinfer.ops.shared.bases import Waits
from shapeinfer.ops.shared.relations import parts_of
from shapeinfer.solver import Rules, Solver, Tensor
from shapeinfer.solver.contents import total_along


@dataclass(frozen=True)
class SplitToSequence(Op):
    """`split` is each part's size, or a scalar chunk size. Without it, parts are 1 long."""

    axis: int = 0
    keep_axis: bool = True  # as in onnxruntime, only chunks that are 1 long can lose it

    def rules(self, s: Solver, x: Tensor, split: Tensor | None, y: Tensor) -> Rules:
        if split is not None:
            s.require(split.rank <= 1, "{} must be a scalar or a vector", split)
        fact, given = yield s.given(x, split)
        if fact.shape is None:
            s.reject("{} must be a tensor", x)
        axis = s.axis(self.axis, len(fact.shape))
        if split is not None and given.shape:
            content = yield from self._listed(s, fact, axis, split)
        else:
            (chunk,) = [1] if split is None else (yield s.given(split.elements))
            if not s.require(chunk >= 1, "the chunk size {} must be positive", chunk):
                return
            whole = _dims(fact)[axis]
            keep = self.keep_axis or (yield s.given(all_of(chunk > 1, whole > 1)))
            content = self._chunked(s, fact, axis, chunk, keep)
        sizes = None if split is None else s.constant(split)
        if content.items and fact.value is not None and (split is None or sizes is not None):
            parts = self.eval(fact.value, sizes)
            values = [pack(part.flat, part.shape, fact.dtype) for part in parts]
            items = [replace(item, value=value) for item, value in zip(content.items, values)]
            content = sequence_of(s, items, fact.dtype)
        s.equals(y.content, content)

    def _listed(self, s: Solver, x: Fact, axis: int, split: Tensor) -> Waits[SequenceOf]:
        whole = _dims(x)[axis]
        if (stored := s.constant(split)) is None and not s.can_name_elements(split):
            if (chunk := s.sole_element(split)) is not None:
                s.equals(chunk * split.shape[0], whole, "the parts must add up to the axis")
                return SequenceOf(split.shape[0], resized(x, axis, s.new_dim(chunk)))
            s.may_fail("the sizes in {} must add up to {}, and none may be negative", split, whole)
            return SequenceOf(split.shape[0], resized(x, axis, None))
        listed = (yield s.given(split.elements)) if stored is None else stored.tolist()
        if not s.require(all_of(*(n >= 0 for n in listed)), "a part's size cannot be negative"):
            return SequenceOf(len(listed), resized(x, axis, None))
        sizes = parts_of(s, whole, listed)
        return sequence_of(s, [resized(x, axis, size) for size in sizes], x.dtype)

    def _chunked(self, s: Solver, x: Fact, axis: int, chunk: Size, keep: bool) -> SequenceOf:
        dims = _dims(x)
        whole, chunk = dims[axis], s.as_dim(chunk)
        count = s.simplify(ceil_div(whole, chunk))
        few = count if isinstance(count, int) and count <= limits.SEQUENCE_ITEMS else None
        if not keep or s.proves(whole % chunk == 0):
            without = Fact(x.dtype, dims[:axis] + dims[axis + 1 :])
            part = resized(x, axis, chunk) if keep else without
            return SequenceOf(count, part, None if few is None else (part,) * few)
        chunks = Chunks(count, resized(x, axis, None), axis=axis, chunk=chunk, whole=whole)
        if few is not None:
            return sequence_of(s, [item_at(s, chunks, i) for i in range(few)], x.dtype)
        return chunks

    def eval(self, x: Array, split: Array | None = None) -> list[Array]:
        size, keep = x.shape[self.axis], True
        if split is not None and split.ndim:
            if split.sum() != size or (split < 0).any():
                raise ValueError(f"{size} does not split into {split.tolist()}")
            ends = np.cumsum(split).tolist()
        else:
            chunk = 1 if split is None else split.item()
            if chunk < 1:
                raise ValueError(f"the chunk size {chunk} is not positive")
            ends = [min(start + chunk, size) for start in range(0, size, chunk)]
            keep = self.keep_axis or min(chunk, size) > 1
        parts = np.split(x, ends[:-1], self.axis) if ends else []
        return parts if keep else [part.squeeze(self.axis) for part in parts]


def _dims(fact: Fact) -> Shape:
    """The dims of one tensor, which has a symbol for each unknown one."""
    return cast(Shape, fact.shape)


@dataclass(frozen=True)
class ConcatFromSequence(Op):
    axis: int
    new_axis: bool = False

    def rules(self, s: Solver, sequence: Tensor, y: Tensor) -> Rules:
        content, length = yield from sequence_in(s, sequence)
        s.equals(y, Fact(content.element.dtype))
        if not s.require(length >= 1, "{} must not be empty", sequence):
            return
        items = content.items or (content.element,)
        if any(item.shape is None for item in items):
            s.may_fail("the items of {} must have one rank", sequence)
            return
        rank = len(items[0].shape or ())
        axis = s.axis(self.axis, rank + self.new_axis)
        joined = None if self.new_axis else axis
        if content.items:
            dims = _join_items(
                s, [_dims(item_at(s, content, i)) for i in range(len(items))], joined
            )
        else:
            dims = _join_unlisted(s, content, length, joined)
            dims_of_each = enumerate(content.element.shape or ())
            known = (joined, content.axis if isinstance(content, Chunks) else None)
            if any(dim is None and axis not in known for axis, dim in dims_of_each):
                s.may_fail("the items of {} must agree on each axis that is not joined", sequence)
        if self.new_axis:
            dims.insert(axis, length)
        s.equals(y.shape, dims)
        self._follow(s, [item.value for item in content.items or ()], content.element.dtype, y)

    def _follow(self, s: Solver, values: list[Any], dtype: DType | None, y: Tensor) -> None:
        size = y.size
        if not values or any(value is None for value in values) or dtype is None:
            return
        if isinstance(size, int) and is_followed(dtype, (size,)):
            value = self.eval(values)
            s.equals(y.value, pack(value.flat, value.shape, dtype))

    def eval(self, sequence: list[Array]) -> Array:
        return (np.stack if self.new_axis else np.concatenate)(sequence, self.axis)


def _join_items(s: Solver, shapes: list[Shape], joined: int | None) -> list[Size]:
    for shape in shapes[1:]:
        kept = [None if axis == joined else dim for axis, dim in enumerate(shape)]
        s.equals(shapes[0], kept, "the items must agree on each axis that is not joined")
    return [total(dims) if axis == joined else dims[0] for axis, dims in enumerate(zip(*shapes))]


def _join_unlisted(s: Solver, sequence: SequenceOf, length: Size, joined: int | None) -> list[Size]:
    dims = list(sequence.element.shape or ())
    if isinstance(sequence, Chunks):
        whole, chunk = sequence.whole, sequence.chunk
        if sequence.axis == joined:
            return list(_dims(resized(sequence.element, joined, whole)))
        alike = any_of(whole % chunk == 0, whole < chunk)
        s.require(alike, "the chunks of {} that {} is cut into must be equal", chunk, whole)
        dims[sequence.axis] = minimum(chunk, whole)
    if joined is not None:
        dim = dims[joined]
        dims[joined] = total_along(sequence, joined) if dim is None else dim * length
    return [s.data_dim() if dim is None else dim for dim in dims]
