"""Sparse tensors (coordinates, values and a shape), and ragged ones (values and row bounds)."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from shapeinfer.dims import Size, maximum, product, same
from shapeinfer.graph import BOOL, INT64, Array, DType, Fact, Op
from shapeinfer.graph.facts import pack
from shapeinfer.solver import Rules, Solver, Tensor

_ROWS = "{} must describe rows of the values {}"


@dataclass(frozen=True)
class SparseReshape(Op):
    """The coordinates under another shape, and that shape with its -1 filled in."""

    outputs = 2

    def rules(
        self, s: Solver, places: Tensor, old: Tensor, new: Tensor, moved: Tensor, shape: Tensor
    ) -> Rules:
        (count, _), (rank,) = s.shape(places, 2), s.shape(new, 1)
        s.equals(moved, Fact(INT64, (count, rank)))
        s.equals(shape, Fact(INT64, (rank,)))
        before, after = yield s.given(old.elements, new.elements)
        fits = product(before) == product(after)
        known = [size for size in after if not same(size, -1)]
        if len(known) == len(after) and all(s.proves(size >= 0) for size in known):
            s.equals(shape.value, pack(after, (len(after),), INT64))
        elif len(known) == len(after) - 1 and all(s.proves(size >= 1) for size in known):
            rest = s.simplify(product(before) // product(known))
            filled = [rest if same(size, -1) else size for size in after]
            s.equals(shape.value, pack(filled, (len(after),), INT64))
            fits = product(before) == product(filled)
        if not s.proves(fits):
            s.may_fail("the shapes {} and {} must have equally many elements", old, new)

    def eval(self, places: Array, old: Array, new: Array) -> tuple[Array, Array]:
        rest = math.prod(old.tolist()) // max(math.prod(new[new != -1].tolist()), 1)
        shape = np.where(new == -1, rest, new)
        flat = np.ravel_multi_index(tuple(places.T), old.tolist()) if len(places) else places[:, 0]
        return np.stack(np.unravel_index(flat, np.maximum(shape, 1)), 1).astype(INT64), shape


@dataclass(frozen=True)
class FillEmptyRows(Op):
    """Start each empty row with `default`. It also tells those rows, and where entries went."""

    outputs = 4

    def rules(
        self,
        s: Solver,
        places: Tensor,
        values: Tensor,
        shape: Tensor,
        default: Tensor,
        all_places: Tensor,
        all_values: Tensor,
        empty: Tensor,
        positions: Tensor,
    ) -> Rules:
        s.same_dtype(values, default, all_values)
        count, rank = s.shape(places, 2)
        s.equals(values.shape, [count], "each value has its coordinates")
        s.equals(positions, Fact(INT64, (count,)))
        rows = s.new_dim((yield s.given(shape.elements))[0])
        reason = "the rows {} to {} must lie in a tensor of {} rows"
        s.each_within(places, 0, rows - 1, reason, rows, column=0)
        s.equals(empty, Fact(BOOL, (rows,)))
        filled = s.data_dim(at_most=count + rows, at_least=int(s.proves(rows >= 1)))
        s.equals(all_places, Fact(INT64, (filled, rank)))
        s.equals(all_values.shape, [filled])

    def eval(self, places: Array, values: Array, shape: Array, default: Array) -> tuple[Array, ...]:
        empty = np.bincount(places[:, 0], minlength=shape[0]) == 0
        added = np.zeros((empty.sum(), places.shape[1]), INT64)
        added[:, 0] = np.flatnonzero(empty)
        joined = np.concatenate([places, added])
        order = np.argsort(joined[:, 0], kind="stable")
        padded = np.concatenate([values, np.broadcast_to(default, len(added))])
        return joined[order], padded[order], empty, np.argsort(order)[: len(places)].astype(INT64)


@dataclass(frozen=True)
class RaggedRange(Op):
    """The bounds of the rows, and the ranges one after the other."""

    index_dtype: DType = INT64
    outputs = 2

    def rules(
        self, s: Solver, start: Tensor, limit: Tensor, step: Tensor, bounds: Tensor, y: Tensor
    ) -> Rules:
        s.same_dtype(start, limit, step, y)
        s.equals(y.shape, [s.data_dim()])
        s.may_fail("no step in {} may be 0", step)
        shapes = yield s.given([tensor.shape for tensor in (start, limit, step)])
        rows, *others = [dims[0] for dims in shapes if dims] or [1]
        s.equals(others, [rows] * len(others), "each row has a start, a limit and a step")
        s.equals(bounds, Fact(self.index_dtype, (rows + 1,)))

    def eval(self, start: Array, limit: Array, step: Array) -> tuple[Array, Array]:
        triples = np.broadcast(np.atleast_1d(start), limit, step)
        rows = [np.arange(*triple, dtype=start.dtype) for triple in triples]
        bounds = np.cumsum([0, *map(len, rows)]).astype(self.index_dtype)
        return bounds, np.concatenate([np.empty(0, start.dtype), *rows])


@dataclass(frozen=True)
class RaggedToDense(Op):
    """Pad or cut the rows of a tensor with one ragged axis. In `shape`, -1 is as large as needed.

    `rows` holds the bounds of the rows; or their count, if `ids` tells each value's row.
    """

    def rules(
        self,
        s: Solver,
        shape: Tensor,
        values: Tensor,
        default: Tensor,
        rows: Tensor,
        ids: Tensor | None,
        y: Tensor,
    ) -> Rules:
        s.same_dtype(values, default, y)
        s.equals(y.rank, values.rank + 1)
        s.may_fail(_ROWS, ids or rows, values)
        (length, *inner), listed = yield s.given(values.shape, shape.shape)
        wanted: list[Size] = (yield s.given(shape.elements)) if listed else [-1] * (len(inner) + 2)
        count = maximum(rows.size - 1, 0) if ids is None else (yield s.given(rows.elements))[0]
        dims = []
        for size, needed in zip(wanted, [count, None, *inner]):
            if s.proves(size < 0):
                dims.append(s.data_dim(at_most=length) if needed is None else needed)
            else:
                dims.append(size if s.proves(size >= 0) else s.data_dim())
        s.equals(y.shape, dims)

    def eval(
        self, shape: Array, values: Array, default: Array, rows: Array, ids: Array | None = None
    ) -> Any:
        lengths = np.diff(rows) if ids is None else np.bincount(ids, minlength=rows.item())
        needed = len(lengths), lengths.max(initial=0), *values.shape[1:]
        sizes = np.where(shape < 0, needed, shape)
        y: Any = np.full(np.maximum(sizes, needed), default, values.dtype)
        inner = tuple(map(slice, values.shape[1:]))
        y[(*np.nonzero(np.arange(y.shape[1]) < lengths[:, None]), *inner)] = values
        return y[tuple(map(slice, sizes))]


@dataclass(frozen=True)
class RaggedBincount(Op):
    """For each ragged row, how often each value below `size` occurs, or its weights' sum."""

    binary: bool = False

    def rules(
        self, s: Solver, bounds: Tensor, values: Tensor, size: Tensor, weights: Tensor, y: Tensor
    ) -> Rules:
        s.same_dtype(weights, y)
        s.may_fail(_ROWS + ", which must not be negative", bounds, values)
        s.equals(size.size, 1, "the number of bins is one number")
        (bins,) = yield s.given(size.elements)
        s.equals(y.shape, [s.shape(bounds, 1)[0] - 1, bins])

    def eval(self, bounds: Array, values: Array, size: Array, weights: Array) -> Array:
        y = np.zeros((len(bounds) - 1, size.item()), weights.dtype)
        rows, kept = np.repeat(np.arange(len(y)), np.diff(bounds)), values < size.item()
        np.add.at(y, (rows[kept], values[kept]), weights[kept] if weights.size else 1)
        return (y != 0).astype(y.dtype) if self.binary else y
