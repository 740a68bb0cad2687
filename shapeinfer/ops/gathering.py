"""Ops that read elements by index."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from shapeinfer.dims import any_of, same
from shapeinfer.graph import INT64, Array, Op, Shape
from shapeinfer.ops.casts import count_in
from shapeinfer.ops.shared.bases import Waits
from shapeinfer.ops.shared.indices import indices_in_range
from shapeinfer.ops.shared.numerics import along_axis
from shapeinfer.ops.shared.relations import with_dim
from shapeinfer.solver import Index, Probe, Rules, Solver, Tensor
from shapeinfer.solver.records import Rejected


@dataclass(frozen=True)
class Gather(Op):
    """Slices along `axis`. The first `batch_dims` axes of data and indices go in step."""

    axis: int = 0
    batch_dims: int = 0
    from_end: bool = True  # whether an index may be negative
    follows_values = True

    def rules(self, s: Solver, x: Tensor, indices: Tensor, y: Tensor) -> Rules:
        s.equals(y.dtype, x.dtype)

        def ranks() -> None:
            if self.batch_dims >= 0:
                s.equals(y.rank, x.rank + indices.rank - 1 - self.batch_dims)

        dims, picks = yield s.given(x.shape, indices.shape, meanwhile=ranks)
        axis = s.axis(self.axis, len(dims))
        batch = self.batch_dims + len(picks) * (self.batch_dims < 0)
        if not 0 <= batch <= min(axis, len(picks)):
            s.reject("{} batch axes do not fit before axis {}", self.batch_dims, axis)
        s.equals(dims[:batch], picks[:batch], "the batch axes must agree")
        indices_in_range(s, indices, dims[axis], self.from_end)
        s.equals(y.shape, [*dims[:axis], *picks[batch:], *dims[axis + 1 :]])

    def element_at(self, p: Probe, index: Index, x: Tensor, indices: Tensor, y: Tensor) -> Any:
        dims, rank = p.dims(x), len(p.dims(indices))
        axis, batch = self.axis % len(dims), self.batch_dims + rank * (self.batch_dims < 0)
        after = axis + rank - batch
        pick = p.at(indices, [*index[:batch], *index[axis:after]])
        return p.at(x, [*index[:axis], p.from_the_front(pick, dims[axis]), *index[after:]])

    def eval(self, x: Array, indices: Array) -> Any:
        axis, indices = self.axis % x.ndim, indices.astype(INT64, copy=False)
        batch = self.batch_dims + indices.ndim * (self.batch_dims < 0)
        shape = (*x.shape[:axis], *indices.shape[batch:], *x.shape[axis + 1 :])
        if not batch:  # by a scalar, `take` would give a bare string
            return np.take(x, indices.ravel(), axis).reshape(shape)
        y = np.empty(shape, x.dtype)
        for sample in np.ndindex(*x.shape[:batch]):
            y[sample] = np.take(x[sample], indices[sample], axis - batch)
        return y


@dataclass(frozen=True)
class GatherElements(Op):
    """One element for each index, which replaces its own position along `axis`."""

    axis: int = 0
    follows_values = True

    def rules(self, s: Solver, x: Tensor, indices: Tensor, y: Tensor) -> Rules:
        s.equals(y.dtype, x.dtype)
        s.equals(y.shape, indices.shape)
        yield from element_indices_fit(s, x, indices, self.axis)

    def element_at(self, p: Probe, index: Index, x: Tensor, indices: Tensor, y: Tensor) -> Any:
        axis = self.axis % len(index)
        pick = p.from_the_front(p.at(indices, index), p.dims(x)[axis])
        return p.at(x, with_dim(index, axis, pick))

    def eval(self, x: Array, indices: Array) -> Any:
        return x[element_positions(indices, self.axis)]


def element_indices_fit(s: Solver, x: Tensor, indices: Tensor, axis: int) -> Rules:
    s.equals(indices.rank, x.rank, "the data and the indices have one rank")
    dims, picks = yield s.given(x.shape, indices.shape)
    axis = s.axis(axis, len(dims))
    empty = any_of(*(pick == 0 for pick in picks))
    for other, (pick, size) in enumerate(zip(picks, dims)):
        if other != axis and not same(pick, size):
            reason = "on axis {}, the indices' size {} cannot exceed the data's {}"
            s.require(any_of(pick <= size, empty), reason, other, pick, size)
    indices_in_range(s, indices, dims[axis])


def element_positions(indices: Array, axis: int) -> tuple[Array, ...]:
    positions: list[Array] = list(np.indices(indices.shape, sparse=True))
    positions[axis] = indices.astype(INT64, copy=False)
    return tuple(positions)


@dataclass(frozen=True)
class GatherND(Op):
    """The last axis of the indices holds coordinates, which count after `batch_dims` axes."""

    batch_dims: int = 0
    from_end: bool = True  # whether an index may be negative
    follows_values = True

    def rules(self, s: Solver, x: Tensor, indices: Tensor, y: Tensor) -> Rules:
        batch = self.batch_dims
        s.equals(y.dtype, x.dtype)
        if batch < 0:
            s.reject("the number of batch axes cannot be {}", batch)
        s.rank_at_least(x, batch + 1)
        s.rank_at_least(indices, batch + 1)
        s.equals(y.rank, x.rank + indices.rank - indices.shape[-1] - 1 - batch)
        dims, picks = yield s.given(x.shape, indices.shape)
        s.equals(dims[:batch], picks[:batch], "the batch axes must agree")
        depth = yield from coordinates_fit(s, indices, dims[batch:], self.from_end)
        s.equals(y.shape, [*picks[:-1], *dims[batch + depth :]])

    def element_at(self, p: Probe, index: Index, x: Tensor, indices: Tensor, y: Tensor) -> Any:
        *outer, depth = p.dims(indices)
        row, dims = index[: len(outer)], p.dims(x)[self.batch_dims :]
        assert isinstance(depth, int)
        picks = (p.from_the_front(p.at(indices, [*row, k]), dims[k]) for k in range(depth))
        return p.at(x, [*row[: self.batch_dims], *picks, *index[len(outer) :]])

    def eval(self, x: Array, indices: Array) -> Any:
        outer = indices.shape[:-1]
        samples = np.indices(outer, sparse=True)[: self.batch_dims]
        index: Any = (*samples, *coordinates(indices), ...)
        return np.broadcast_to(x[index], outer + x.shape[self.batch_dims + indices.shape[-1] :])


def coordinates_fit(s: Solver, indices: Tensor, dims: Shape, from_end: bool) -> Waits[int]:
    """The number of coordinates in each index, each of which lies on its axis of `dims`."""
    length = indices.shape[-1]
    if not s.require(length <= len(dims), "an index of {} coordinates needs as many axes", length):
        raise Rejected
    depth: int = yield s.given(length)
    for axis in range(depth):
        indices_in_range(s, indices, dims[axis], from_end, column=axis)
    return depth


def coordinates(indices: Array) -> tuple[Array, ...]:
    return tuple(np.moveaxis(indices.astype(INT64, copy=False), -1, 0))


@dataclass(frozen=True)
class OneHot(Op):
    """`values` is the pair (off, on). With `wraps`, a negative index counts from the end."""

    axis: int = -1
    wraps: bool = True
    follows_values = True

    def rules(self, s: Solver, indices: Tensor, depth: Tensor, values: Tensor, y: Tensor) -> Rules:
        s.equals(y.dtype, values.dtype)
        s.equals(depth.size, 1, "the depth is one number")
        s.equals(values.size, 2, "the values are one for off and one for on")
        s.equals(y.rank, indices.rank + 1)
        dims = yield s.given(indices.shape)
        axis = s.axis(self.axis, len(dims) + 1)
        s.equals(y.shape, [*dims[:axis], None, *dims[axis:]])
        (classes,) = yield s.given(depth.elements)
        s.equals(y.shape[axis], s.new_dim(count_in(s, depth, classes)))

    def element_at(
        self, p: Probe, index: Index, indices: Tensor, depth: Tensor, values: Tensor, y: Tensor
    ) -> Any:
        return p.somewhere(values)

    def eval(self, indices: Array, depth: Array, values: Array) -> Any:
        count, axis = int(depth.item()), self.axis % (indices.ndim + 1)
        hot = np.expand_dims(indices.astype(INT64), axis)
        if self.wraps:
            hot = np.where(hot < 0, hot + count, hot)
        classes = along_axis(np.arange(count), axis, hot.ndim)
        return values.ravel()[(hot == classes).astype(np.intp)]
