"""Ops whose data decides which elements they pick, and often how many."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from shapeinfer.dims import (
    Cond,
    Dim,
    Real,
    Size,
    choose,
    maximum,
    minimum,
    product,
    same,
    total,
)
from shapeinfer.graph import INT32, INT64, Array, DType, Op, Shape
from shapeinfer.ops.shared.bases import Waits
from shapeinfer.ops.shared.indices import known_span
from shapeinfer.ops.shared.numerics import overlaps, widened
from shapeinfer.ops.shared.relations import constant_in, with_dim
from shapeinfer.solver import Index, Probe, Rules, Solver, Tensor


@dataclass(frozen=True)
class NonZero(Op):
    """The indices of the non-zero elements, one column each.

    With `scalar_as_vector`, a scalar gives one row, as in onnxruntime, and not none.
    """

    scalar_as_vector: bool = False
    follows_values = True

    def rules(self, s: Solver, x: Tensor, y: Tensor) -> None:
        rows = maximum(x.rank, 1) if self.scalar_as_vector else x.rank
        s.equals(y.dtype, INT64)
        s.equals(y.shape, [rows, _count_nonzero(s, x)])

    def element_at(self, p: Probe, index: Index, x: Tensor, y: Tensor) -> Any:
        (row, column), dims = index, p.dims(x) or [1]
        if same(p.dims(y)[1], p.simplify(product(dims))):  # how old exporters write a range
            places = p.symbols.split(column, dims)
        else:
            places = [p.within(0, dim - 1) for dim in dims]
        element = places[-1]
        for axis in reversed(range(len(dims) - 1)):
            element = choose(row <= axis, places[axis], element)
        return element

    def eval(self, x: Array) -> Array:
        return np.argwhere(np.atleast_1d(x) if self.scalar_as_vector else x).T.astype(INT64)


def _count_nonzero(s: Solver, x: Tensor) -> Size:
    """A formula where the elements are known, and else one data symbol for each tensor."""
    if (numbers := s.constant(x)) is not None:
        return int(np.count_nonzero(numbers))
    value = x.fact.value
    if value is not None and not any(isinstance(element, Real) for element in value.flat):
        tests = (
            e != 0 if isinstance(e, Dim) else e if isinstance(e, Cond) else bool(e)
            for e in value.flat
        )
        return s.as_dim(total(choose(test, 1, 0) for test in tests), at_most=x.size)
    if s.is_everywhere(x, True):
        return x.size
    return s.nonzero_count(x)


@dataclass(frozen=True)
class Compress(Op):
    """The slices along `axis`, or the elements, at which `keep` is true.

    Where the axis and `keep` differ in length, the longer one's end is ignored.
    """

    axis: int | None = None
    follows_values = True

    def rules(self, s: Solver, x: Tensor, keep: Tensor, y: Tensor) -> Rules:
        s.equals(y.dtype, x.dtype)
        (length,) = s.shape(keep, 1)
        s.equals(y.rank, 1 if self.axis is None else x.rank)
        dims, axis = yield from _along(s, x, self.axis)
        if s.proves(length <= dims[axis]):
            count = _count_nonzero(s, keep)
        else:
            count = s.data_dim(at_most=minimum(length, dims[axis]))
        s.equals(y.shape, with_dim(dims, axis, count))

    def element_at(self, p: Probe, index: Index, x: Tensor, keep: Tensor, y: Tensor) -> Any:
        return p.somewhere(x, _but(index, self.axis))

    def eval(self, x: Array, keep: Array) -> Any:
        size = x.size if self.axis is None else x.shape[self.axis]
        return np.compress(keep[:size].astype(bool), x, self.axis)


def _but(index: Index, axis: int | None) -> list[Size | None] | None:
    """The index, open along the axis; without an axis, open along all."""
    return (
        None
        if axis is None
        else [None if a == axis % len(index) else i for a, i in enumerate(index)]
    )


def _along(s: Solver, x: Tensor, axis: int | None) -> Waits[tuple[Shape, int]]:
    """The dims and the axis; without an axis, those of the flattened tensor."""
    if axis is None:
        return (x.size,), 0
    dims = yield s.given(x.shape)
    return dims, s.axis(axis, len(dims))


@dataclass(frozen=True)
class TopK(Op):
    """The `k` largest along `axis`, or smallest, in order; of equal ones the first comes first."""

    axis: int = -1
    largest: bool = True
    index_dtype: DType = INT64
    outputs = 2
    follows_values = True

    def rules(self, s: Solver, x: Tensor, k: Tensor, y: Tensor, indices: Tensor) -> Rules:
        s.equals(y.dtype, x.dtype)
        s.equals(indices.dtype, self.index_dtype)
        s.equals(k.size, 1, "k is one number")
        s.equals(y.rank, x.rank)
        s.equals(indices.shape, y.shape)
        dims, (count,) = yield s.given(x.shape, k.elements)
        axis = s.axis(self.axis, len(dims))
        s.require(count <= dims[axis], "k is {}, and the axis has {} elements", count, dims[axis])
        count = s.as_dim(s.simplify(count), at_most=dims[axis])
        for output in (y, indices):
            s.equals(output.shape, with_dim(dims, axis, count))

    def element_at(
        self, p: Probe, index: Index, x: Tensor, k: Tensor, y: Tensor, indices: Tensor
    ) -> Any:
        if p.output is y:
            return p.somewhere(x, _but(index, self.axis))
        return p.within(0, p.dims(x)[self.axis] - 1)

    def eval(self, x: Array, k: Array) -> tuple[Array, Array]:
        axis, count = self.axis, int(k.item())
        if self.largest:  # from the far end, since negating would overflow
            backwards = np.argsort(np.flip(widened(x), axis), axis, kind="stable")
            order = x.shape[axis] - 1 - np.flip(backwards, axis)
        else:
            order = np.argsort(widened(x), axis, kind="stable")
        indices = np.take(order, np.arange(count), axis)
        return np.take_along_axis(x, indices, axis), indices.astype(self.index_dtype)


@dataclass(frozen=True)
class Unique(Op):
    """The distinct slices along `axis`, or elements; sorted, or else as they first occur."""

    axis: int | None = None
    sort: bool = True
    index_dtype: DType = INT64
    outputs = 4
    follows_values = True

    def rules(
        self, s: Solver, x: Tensor, y: Tensor, firsts: Tensor, inverse: Tensor, counts: Tensor
    ) -> Rules:
        s.equals(y.dtype, x.dtype)
        s.equals(y.rank, 1 if self.axis is None else x.rank)
        for output in (firsts, inverse, counts):
            s.equals(output.dtype, self.index_dtype)
            s.shape(output, 1)
        dims, axis = yield from _along(s, x, self.axis)
        size, value = dims[axis], constant_in(x)
        # Runtimes differ on whether NaN equals itself, and 0 equals -0.
        if value is not None and not _has_unsure_equals(value):
            count: Size = len(self.eval(value)[1])
        else:
            count = s.data_dim(size, int(s.proves(size >= 1)), key=(Unique, self.axis, x))
        s.equals(y.shape, with_dim(dims, axis, count))
        for output, length in ((firsts, count), (inverse, size), (counts, count)):
            s.equals(output.shape, [length])

    def element_at(
        self,
        p: Probe,
        index: Index,
        x: Tensor,
        y: Tensor,
        firsts: Tensor,
        inverse: Tensor,
        counts: Tensor,
    ) -> Any:
        if p.output is y:
            return p.somewhere(x, _but(index, self.axis))
        size = p.dims(firsts if p.output is inverse else inverse)[0]
        return p.within(1, size) if p.output is counts else p.within(0, size - 1)

    def eval(self, x: Array) -> tuple[Array, ...]:
        keys = np.unique(widened(x), return_inverse=True)[1].reshape(x.shape)  # strings too
        _, firsts, inverse, counts = np.unique(keys, True, True, True, self.axis)
        order = np.arange(len(firsts)) if self.sort else np.argsort(firsts)
        indices = firsts[order], np.argsort(order)[inverse.ravel()], counts[order]
        return np.take(x, firsts[order], self.axis), *(i.astype(self.index_dtype) for i in indices)


def _has_unsure_equals(x: Array) -> bool:
    return "float" in x.dtype.name and bool((np.isnan(x) | ((x == 0) & np.signbit(x))).any())


@dataclass(frozen=True)
class ReverseSequence(Op):
    """Reverse the first `lengths[i]` steps of each sample `i`."""

    batch_axis: int = 1
    time_axis: int = 0
    follows_values = True

    def rules(self, s: Solver, x: Tensor, lengths: Tensor, y: Tensor) -> Rules:
        s.like(y, x)
        dims = yield s.given(x.shape)
        batch, time = s.axes((self.batch_axis, self.time_axis), len(dims))
        s.equals(lengths.shape, [dims[batch]], "each sample has one length")
        s.each_within(
            lengths, 0, dims[time], "the lengths {} to {} must fit in {} steps", dims[time]
        )

    def eval(self, x: Array, lengths: Array) -> Array:
        y = x.copy()
        source, target = (np.moveaxis(a, (self.batch_axis, self.time_axis), (0, 1)) for a in (x, y))
        for sample, length in enumerate(lengths.tolist()):
            target[sample, :length] = source[sample, np.arange(length)[::-1]]
        return y


@dataclass(frozen=True)
class NonMaxSuppression(Op):
    """Rows of (sample, class, box): the best boxes that overlap no better one too much.

    A box is two opposite corners, or with `centered` its center and its sizes.
    """

    centered: bool = False

    def rules(
        self,
        s: Solver,
        boxes: Tensor,
        scores: Tensor,
        limit: Tensor | None,
        overlap: Tensor | None,
        threshold: Tensor | None,
        y: Tensor,
    ) -> None:
        s.equals(y.dtype, INT64)
        batch, classes, count = s.shape(scores, 3)
        s.equals(s.shape(boxes, 3), [batch, count, 4], "each score belongs to a box of 4 numbers")
        if span := (0, 0) if limit is None else known_span(s, limit):
            count = minimum(count, maximum(span[1], 0))
        most = s.simplify(batch * classes * count)
        s.equals(y.shape, [0 if same(most, 0) else s.data_dim(at_most=most), 3])
        if overlap is not None and ((share := s.constant(overlap)) is None or share.size):
            if share is None:
                s.may_fail("{} must lie from 0 to 1", overlap)
            else:
                s.require(bool(0 <= share.flat[0] <= 1), "{} must lie from 0 to 1", overlap)

    def element_at(
        self, p: Probe, index: Index, boxes: Tensor, scores: Tensor, *others: Any
    ) -> Any:
        sample, kind, box = (p.within(0, dim - 1) for dim in p.dims(scores))
        return choose(index[1] <= 0, sample, choose(index[1] <= 1, kind, box))

    def eval(
        self,
        boxes: Array,
        scores: Array,
        limit: Array | None = None,
        overlap: Array | None = None,
        threshold: Array | None = None,
    ) -> Array:
        a, b = boxes[..., :2], boxes[..., 2:]
        low, high = np.sort([a - b / 2, a + b / 2] if self.centered else [a, b], axis=0)
        most, allowed = (0 if given is None else given.item() for given in (limit, overlap))
        rows = []
        for sample, kind in np.ndindex(*scores.shape[:2]):
            order = np.argsort(-scores[sample, kind], kind="stable")
            if threshold is not None:
                order = order[scores[sample, kind, order] > threshold.item()]
            kept = islice(_unsuppressed(low[sample], high[sample], order, allowed), max(most, 0))
            rows += [(sample, kind, box) for box in kept]
        return np.array(rows, INT64).reshape(-1, 3)


def _unsuppressed(low: Array, high: Array, order: Array, allowed: float) -> Iterator[int]:
    while order.size:
        best, order = order[0], order[1:]
        yield int(best)
        order = order[~(overlaps(low, high, best, order) > allowed)]


@dataclass(frozen=True)
class SearchSorted(Op):
    """For each row, where its values would go in the same row of `ordered`."""

    after_equal: bool
    dtype: DType = INT32

    def rules(self, s: Solver, ordered: Tensor, values: Tensor, y: Tensor) -> None:
        s.same_dtype(ordered, values)
        s.equals(y.dtype, self.dtype)
        s.equals(y.shape, dims := s.shape(values, 2))
        s.equals(s.shape(ordered, 2)[0], dims[0], "each row has its own sorted values")

    def element_at(self, p: Probe, index: Index, ordered: Tensor, values: Tensor, y: Tensor) -> Any:
        return p.within(0, p.dims(ordered)[1])

    def eval(self, ordered: Array, values: Array) -> Array:
        side: Any = "right" if self.after_equal else "left"
        rows = [np.searchsorted(*pair, side) for pair in zip(ordered, values, strict=True)]
        return np.array(rows, self.dtype).reshape(values.shape)


@dataclass(frozen=True)
class Difference(Op):
    """The elements of `x` that are not in `other`, and their positions."""

    index_dtype: DType = INT32
    outputs = 2
    follows_values = True

    def rules(self, s: Solver, x: Tensor, other: Tensor, y: Tensor, positions: Tensor) -> None:
        s.same_dtype(x, other, y)
        s.equals(positions.dtype, self.index_dtype)
        (size,), _ = s.shape(x, 1), s.shape(other, 1)
        known = [value for value in map(constant_in, (x, other)) if value is not None]
        count = len(self.eval(*known)[0]) if len(known) == 2 else s.data_dim(at_most=size)
        for output in (y, positions):
            s.equals(output.shape, [count])

    def element_at(
        self, p: Probe, index: Index, x: Tensor, other: Tensor, y: Tensor, positions: Tensor
    ) -> Any:
        return p.somewhere(x) if p.output is y else p.within(0, p.dims(x)[0] - 1)

    def eval(self, x: Array, other: Array) -> tuple[Array, Array]:
        (positions,) = np.nonzero(~np.isin(x, other))
        return x[positions], positions.astype(self.index_dtype)
