"""Ops that group rows by an id."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from shapeinfer.dims import Size, choose, maximum, total
from shapeinfer.graph import FLOAT32, Array, DType, Op
from shapeinfer.ops.shared.indices import known_span
from shapeinfer.ops.shared.numerics import widened, zero_of
from shapeinfer.ops.shared.relations import constant_in
from shapeinfer.solver import Rules, Solver, Tensor

_JOINS: dict[str, np.ufunc] = {"prod": np.multiply, "max": np.maximum, "min": np.minimum}


@dataclass(frozen=True)
class Segment(Op):
    """Row `i` sums up the rows whose id is `i`. Negative ids are dropped.

    `kind` is sum, prod, max, min, mean or sqrt_n. Without a count, the ids are sorted, the last
    one ends the result, and an empty segment's extreme is 0.
    """

    kind: str

    def rules(self, s: Solver, x: Tensor, ids: Tensor, count: Tensor | None, y: Tensor) -> Rules:
        s.equals(y.dtype, x.dtype)
        if count is None:
            s.shape(ids, 1)
        else:
            s.equals(count.size, 1, "the number of segments is one number")
        s.equals(y.rank, x.rank - ids.rank + 1)
        dims, groups = yield s.given(x.shape, ids.shape)
        s.equals(dims[: len(groups)], groups, "each row has one id")
        (rows,) = [ids_needed(s, [ids])] if count is None else (yield s.given(count.elements))
        s.equals(y.shape, [rows, *dims[len(groups) :]])
        if count is not None:
            s.each_within(ids, None, rows - 1, "the ids {} to {} must be below {}", rows)
        elif (numbers := s.constant(ids)) is None or (np.diff(numbers, prepend=0) < 0).any():
            s.may_fail("the ids in {} must be sorted, and not negative", ids)

    def eval(self, x: Array, ids: Array, count: Array | None = None) -> Array:
        rows = int(ids.max(initial=-1)) + 1 if count is None else count.item()
        values, used = widened(x)[ids >= 0], ids[ids >= 0]
        y = np.full((rows, *values.shape[1:]), self._start(x.dtype), values.dtype)
        _JOINS.get(self.kind, np.add).at(y, used, values)
        sizes = np.bincount(used, minlength=rows).reshape(rows, *[1] * (y.ndim - 1))
        if self.kind in ("mean", "sqrt_n"):
            y = y / np.maximum(sizes, 1) ** (1 if self.kind == "mean" else 0.5)
        elif count is None and self.kind in ("max", "min"):
            y = np.where(sizes, y, 0)
        return y.astype(x.dtype)

    def _start(self, dtype: DType) -> Any:
        if self.kind not in ("max", "min"):
            return int(self.kind == "prod")
        floats = dtype if dtype.kind == "f" else FLOAT32
        limits = np.iinfo(dtype) if dtype.kind in "iu" else np.finfo(floats)
        return limits.min if self.kind == "max" else limits.max


def ids_needed(s: Solver, tensors: list[Tensor]) -> Size:
    """One more than the greatest element of any of the tensors."""
    counts: list[Size] = []
    for ids in tensors:
        if span := known_span(s, ids):
            counts.append(choose(ids.size >= 1, span[1] + 1, 0))
        elif not s.proves(ids.size == 0):
            least = int(any(s.proves(other.size >= 1) for other in tensors))
            return s.data_dim(at_least=least, key=(ids_needed, *tensors))
    return maximum(0, *counts)


@dataclass(frozen=True)
class Partition(Op):
    """Output `i` lists the rows whose id is `i`."""

    count: int

    def rules(self, s: Solver, x: Tensor, ids: Tensor, parts: list[Tensor]) -> Rules:
        s.same_dtype(x, *parts)
        dims, groups = yield s.given(x.shape, ids.shape)
        s.equals(dims[: len(groups)], groups, "each row has one id")
        s.each_within(ids, 0, self.count - 1, "the ids {} to {} must be below {}", self.count)
        value = constant_in(ids)
        sizes: list[Size] = []
        for number in range(self.count - 1):
            if value is None:
                left = ids.size - total(sizes)
                sizes.append(s.data_dim(at_most=left, key=(Partition, number, ids)))
            else:
                sizes.append(int(np.sum(value == number)))
        for part, size in zip(parts, [*sizes, ids.size - total(sizes)]):
            s.equals(part.shape, [size, *dims[len(groups) :]])

    def eval(self, x: Array, ids: Array) -> tuple[Array, ...]:
        if ids.size and not 0 <= ids.min() <= ids.max() < self.count:
            raise ValueError(f"an id is not below {self.count}")
        return tuple(x[ids == number] for number in range(self.count))


@dataclass(frozen=True)
class Stitch(Op):
    """The first half of the inputs says where the rows of the second half go."""

    follows_values = True

    def rules(self, s: Solver, inputs: list[Tensor], y: Tensor) -> Rules:
        places, parts = inputs[: len(inputs) // 2], inputs[len(inputs) // 2 :]
        s.same_dtype(*parts, y)
        for ids, part in zip(places, parts):
            groups, dims = yield s.given(ids.shape, part.shape)
            s.equals(dims[: len(groups)], groups, "each row has one index")
            s.each_within(ids, 0, None, "the indices {} to {} cannot be negative")
            s.equals(y.shape, [None, *dims[len(groups) :]], "all rows must have one shape")
        s.equals(y.shape[0], ids_needed(s, places))

    def eval(self, *inputs: Array) -> Array:
        places = [ids.astype(np.intp) for ids in inputs[: len(inputs) // 2]]
        parts = inputs[len(inputs) // 2 :]
        rows = max(int(ids.max(initial=-1)) for ids in places) + 1
        shape = rows, *parts[0].shape[places[0].ndim :]
        y = np.full(shape, zero_of(parts[0].dtype), np.result_type(*parts))
        for ids, part in zip(places, parts):
            y[ids, ...] = part
        return y


@dataclass(frozen=True)
class Bincount(Op):
    """How often each value below `size` occurs, or the sum of its weights, if there are any.

    With `by_row`, each row of a matrix is counted apart.
    """

    by_row: bool = False
    binary: bool = False

    def rules(self, s: Solver, x: Tensor, size: Tensor, weights: Tensor, y: Tensor) -> Rules:
        s.equals(y.dtype, weights.dtype)
        s.equals(size.size, 1, "the number of bins is one number")
        dims, (bins,) = yield s.given(x.shape if self.by_row else (), size.elements)
        s.equals(y.shape, [*dims[:-1], bins])
        s.each_within(x, 0, None, "the counted values {} to {} cannot be negative")

    def eval(self, x: Array, size: Array, weights: Array) -> Array:
        values = np.atleast_1d(x) if self.by_row else x.ravel()
        y = np.zeros((*values.shape[:-1], size.item()), weights.dtype)
        kept = np.nonzero(values < size.item())
        added = weights.reshape(values.shape)[kept] if weights.size else 1
        np.add.at(y, (*kept[:-1], values[kept]), added)
        return (y != 0).astype(y.dtype) if self.binary else y
