"""Ops that prepare features, and that label scores."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from shapeinfer.dims import Size, any_of, maximum
from shapeinfer.graph import FLOAT32, STRING, Array, DType, Fact, MapOf, Op, SequenceOf, as_dtype
from shapeinfer.ops.shared.bases import Labelled, Waits
from shapeinfer.ops.shared.indices import indices_in_range
from shapeinfer.solver import Rules, Solver, Tensor
from shapeinfer.solver.records import Rejected


def samples_of(s: Solver, x: Tensor) -> Waits[tuple[Size, Size]]:
    """The counts of samples and of features. A vector is one sample."""
    if not s.require(any_of(x.rank == 1, x.rank == 2), "{} must have rank 1 or 2", x):
        raise Rejected
    *rows, features = yield s.given(x.shape)
    return rows[0] if rows else 1, features


def _map_in(s: Solver, tensor: Tensor) -> Waits[MapOf]:
    content = (yield s.given(tensor)).content
    if not isinstance(content, MapOf):
        s.reject("{} must be a map", tensor)
    return content


@dataclass(frozen=True)
class PickFeatures(Op):
    """The features at all the indices. A vector gives one row."""

    def rules(self, s: Solver, x: Tensor, indices: Tensor, y: Tensor) -> Rules:
        s.equals(y.dtype, x.dtype)
        s.rank_at_least(x, 1)
        s.equals(y.rank, maximum(x.rank, 2))
        *rows, features = yield s.given(x.shape)
        s.equals(y.shape, [*(rows or [1]), indices.size])
        indices_in_range(s, indices, features, negative=False)

    def eval(self, x: Array, indices: Array) -> Array:
        return np.atleast_2d(x).take(indices.ravel(), -1)


@dataclass(frozen=True)
class JoinFeatures(Op):
    """Each input's features, cut or filled with zeros to its width, side by side."""

    widths: tuple[int, ...]

    def rules(self, s: Solver, inputs: list[Tensor], y: Tensor) -> Rules:
        if len(inputs) != len(self.widths):
            s.reject("it has {} inputs and {} widths", len(inputs), len(self.widths))
        s.equals(y, Fact(FLOAT32, (None, sum(self.widths))))
        for x in inputs:
            s.rank_at_least(x, 1)
            dims = yield s.given(x.shape)
            samples = dims[0] if len(dims) > 1 else 1
            s.equals(y.shape[0], samples, "the inputs must have the same samples")

    def eval(self, *inputs: Array) -> Array:
        parts = []
        for x, width in zip(map(np.atleast_2d, inputs), self.widths):
            rows = x.reshape(len(x), math.prod(x.shape[1:]))[:, :width]
            parts.append(np.pad(rows, [(0, 0), (0, width - rows.shape[1])]))
        return np.hstack(parts).astype(FLOAT32)


@dataclass(frozen=True)
class PerFeature(Labelled):
    """A function of each element, with parameters for `count` features, or one set for all."""

    label: str
    kernel: Callable[[Array], Array]
    count: int = 1
    dtype: DType | None = None  # None: the input's

    def rules(self, s: Solver, x: Tensor, y: Tensor) -> Rules:
        s.equals(y.dtype, x.dtype if self.dtype is None else self.dtype)
        s.equals(y.shape, x.shape)
        if self.count > 1 and len(dims := (yield s.given(x.shape))) in (1, 2):
            s.equals(dims[-1], self.count, "each feature has its own parameters")

    def eval(self, x: Array) -> Array:
        return np.asarray(self.kernel(x)).astype(x.dtype if self.dtype is None else self.dtype)


@dataclass(frozen=True, eq=False)
class Lookup(Op):
    """The value of each element's key. Of equal keys the last counts, and NaN finds NaN."""

    keys: Array
    results: Array
    default: Any

    def rules(self, s: Solver, x: Tensor, y: Tensor) -> None:
        if self.keys.size != self.results.size:
            s.reject("it has {} keys and {} values", self.keys.size, self.results.size)
        s.equals(x.dtype, self.keys.dtype, "the input must have the keys' dtype")
        s.equals(y.dtype, self.results.dtype)
        s.equals(y.shape, x.shape)

    def eval(self, x: Array) -> Array:
        table = dict(zip(_hashable(self.keys), self.results.flat))
        found = [table.get(key, self.default) for key in _hashable(x)]
        return np.array(found, self.results.dtype).reshape(x.shape)


def _hashable(keys: Array) -> list[Any]:
    return [key if key == key else None for key in keys.ravel().tolist()]


@dataclass(frozen=True, eq=False)
class TwoWayLookup(Op):
    """From strings to integers or back, whichever the input is."""

    to_integers: Lookup
    to_strings: Lookup

    def rules(self, s: Solver, x: Tensor, y: Tensor) -> Rules:
        s.equals(y.shape, x.shape)
        self._direction((yield s.given(x.dtype))).rules(s, x, y)

    def eval(self, x: Array) -> Array:
        return self._direction(x.dtype).eval(x)

    def _direction(self, dtype: DType) -> Lookup:
        return self.to_integers if dtype == STRING else self.to_strings


@dataclass(frozen=True, eq=False)
class EncodeCategories(Op):
    """One-hot, along a new last axis."""

    categories: Array
    allow_unknown: bool = True

    def rules(self, s: Solver, x: Tensor, y: Tensor) -> Rules:
        s.equals(y.dtype, FLOAT32)
        s.equals(y.rank, x.rank + 1)
        if not self.allow_unknown:
            s.may_fail("each element of {} must be in a category", x)
        s.equals(y.shape, [*(yield s.given(x.shape)), len(self.categories)])

    def eval(self, x: Array) -> Array:
        hits = np.asarray(x.astype(self.categories.dtype)[..., None] == self.categories)
        if not (self.allow_unknown or hits.any(-1).all()):
            raise ValueError("an element is in no category")
        return hits.astype(FLOAT32)


@dataclass(frozen=True)
class MapToRow(Op):
    """A map's values at `keys`, or else all of them by order of key. A missing one is 0."""

    keys: Sequence[int | str] | None
    dtype: DType | None = None  # None: the values'

    def rules(self, s: Solver, x: Tensor, y: Tensor) -> Rules:
        s.equals(y.shape, [1, s.data_dim() if self.keys is None else len(self.keys)])
        content = yield from _map_in(s, x)
        s.equals(y, Fact(content.element.dtype if self.dtype is None else self.dtype))

    def eval(self, x: dict[Any, Any]) -> Array:
        dtype = as_dtype(np.array([*x.values()]).dtype) if self.dtype is None else self.dtype
        keys = sorted(x) if self.keys is None else self.keys
        row = np.full((1, len(keys)), "" if dtype == STRING else 0, dtype)
        for column, key in enumerate(keys):
            if key in x:
                row[0, column] = str(x[key]) if dtype == STRING else x[key]
        return row


@dataclass(frozen=True, eq=False)
class ZipMap(Op):
    """For each sample, a map from label to score."""

    labels: Array

    def rules(self, s: Solver, x: Tensor, y: Tensor) -> Rules:
        s.equals(x.dtype, FLOAT32)
        samples, scores = yield from samples_of(s, x)
        s.equals(scores, len(self.labels), "each score has one label")
        scored = Fact(content=MapOf(self.labels.dtype, Fact(FLOAT32, ())))
        s.equals(y.content, SequenceOf(samples, scored))

    def eval(self, x: Array) -> list[dict[Any, Any]]:
        return [dict(zip(self.labels.tolist(), row, strict=True)) for row in np.atleast_2d(x)]
