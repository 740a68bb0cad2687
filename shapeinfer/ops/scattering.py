"""Ops that write elements by index into a copy of a tensor."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from shapeinfer.dims import Size, all_of
from shapeinfer.graph import FLOAT64, Array, DType, Op
from shapeinfer.ops.gathering import (
    coordinates,
    coordinates_fit,
    element_indices_fit,
    element_positions,
)
from shapeinfer.ops.shared.relations import with_dim
from shapeinfer.solver import Index, Probe, Rules, Solver, Tensor

# How an update joins the element that is there.
_JOINS = {"add": np.add, "mul": np.multiply, "max": np.maximum, "min": np.minimum}


def _scattered(x: Array, positions: tuple[Array, ...], updates: Array, reduction: str) -> Array:
    if reduction == "mean":
        return _averaged(x, positions, updates)
    y = x.astype(object if updates.dtype.hasobject else x.dtype)
    if reduction == "none":
        index: Any = (*positions, ...)
        y[index] = updates
    else:
        _JOINS[reduction].at(y, positions, updates)
    return y


def _kept_or_written(p: Probe, index: Index, reduction: str, *tensors: Tensor) -> Any:
    x, _, updates, _ = tensors
    if reduction not in ("none", "min", "max"):
        return None
    return p.either(p.within(0, 1) >= 1, lambda: p.at(x, index), lambda: p.somewhere(updates))


def _averaged(x: Array, positions: tuple[Array, ...], updates: Array) -> Array:
    """The element that is there counts too. Integers add up exactly, and round down."""
    is_float = "float" in x.dtype.name and not updates.dtype.hasobject
    wide: DType = FLOAT64 if is_float else np.dtype(object)
    totals = _scattered(x.astype(wide), positions, updates.astype(wide), "add")
    counts = _scattered(np.ones(x.shape, int), positions, np.ones(updates.shape, int), "add")
    means: Array = totals / counts if is_float else totals // counts.astype(object)
    return means.astype(x.dtype)


@dataclass(frozen=True)
class ScatterND(Op):
    """The inverse of `GatherND`. `reduction` is "none", "mean", or a key of `_JOINS`."""

    reduction: str = "none"
    from_end: bool = True  # whether an index may be negative
    follows_values = True

    def rules(self, s: Solver, x: Tensor, indices: Tensor, updates: Tensor, y: Tensor) -> Rules:
        s.like(y, x)
        s.same_dtype(x, updates)
        s.rank_at_least(indices, 1)
        reason = "the updates must have the shape of the indexed slices"
        s.equals(updates.rank, indices.rank - 1 + x.rank - indices.shape[-1], reason)
        dims, picks = yield s.given(x.shape, indices.shape)
        depth = yield from coordinates_fit(s, indices, dims, self.from_end)
        s.equals(updates.shape, [*picks[:-1], *dims[depth:]], reason)

    def element_at(self, p: Probe, index: Index, *tensors: Tensor) -> Any:
        x, indices, updates, _ = tensors
        if self.reduction != "none" or (block := p.block(indices)) is None:
            return _kept_or_written(p, index, self.reduction, *tensors)
        dims, inside = p.dims(indices)[:-1], []
        own: list[Size] = [0] * len(dims)
        for at, (start, axis) in zip(index, block):
            end = start + (1 if axis is None else dims[axis])
            p.symbols.mark(at, start)
            p.symbols.mark(at, end)
            inside.append(p.symbols.inside(at, start, end))
            if axis is not None:
                own[axis] = p.symbols.shifted(at, start, dims[axis])
        return p.either(
            p.simplify(all_of(*inside)),
            lambda: p.at(updates, [*own, *index[len(block) :]]),
            lambda: p.at(x, index),
        )

    def eval(self, x: Array, indices: Array, updates: Array) -> Array:
        if updates.shape != indices.shape[:-1] + x.shape[indices.shape[-1] :]:
            raise ValueError(f"updates of shape {updates.shape} do not fit the indices")
        # A leading axis gives an index without coordinates something to select.
        front = np.zeros(indices.shape[:-1], np.intp)
        y = _scattered(x[None], (front, *coordinates(indices)), updates, self.reduction)
        return y.reshape(x.shape)


@dataclass(frozen=True)
class ScatterElements(Op):
    """The inverse of `GatherElements`. `reduction` is "none", "mean", or a key of `_JOINS`."""

    axis: int = 0
    reduction: str = "none"
    follows_values = True

    def rules(self, s: Solver, x: Tensor, indices: Tensor, updates: Tensor, y: Tensor) -> Rules:
        s.like(y, x)
        s.same_dtype(x, updates)
        s.equals(updates.shape, indices.shape, "each index has one update")
        yield from element_indices_fit(s, x, indices, self.axis)

    def element_at(self, p: Probe, index: Index, *tensors: Tensor) -> Any:
        return _kept_or_written(p, index, self.reduction, *tensors)

    def eval(self, x: Array, indices: Array, updates: Array) -> Array:
        if updates.shape != indices.shape:
            raise ValueError(f"updates of shape {updates.shape} do not fit the indices")
        return _scattered(x, element_positions(indices, self.axis), updates, self.reduction)


@dataclass(frozen=True)
class TensorScatter(Op):
    """Write `update` into a cache along `axis`, from each sample's own start."""

    axis: int = -2
    circular: bool = False

    def rules(
        self, s: Solver, cache: Tensor, update: Tensor, starts: Tensor | None, y: Tensor
    ) -> Rules:
        s.like(y, cache)
        s.same_dtype(cache, update)
        s.equals(update.rank, cache.rank, "the cache and the update have one rank")
        dims, new = yield s.given(cache.shape, update.shape)
        axis = s.axis(self.axis, len(dims))
        if axis == 0:
            s.reject("the sequence axis cannot be the batch axis")
        room, length = dims[axis], new[axis]
        s.equals(new, with_dim(dims, axis, length), "the update must match the cache")
        s.require(length <= room, "an update of {} must fit in a cache of {}", length, room)
        if starts is None:
            return
        s.equals(starts.shape, dims[:1], "each sample has one write index")
        reason = "at the starts {} to {}, an update of {} must fit in {}"
        s.each_within(starts, 0, None if self.circular else room - length, reason, length, room)

    def eval(self, cache: Array, update: Array, starts: Array | None = None) -> Array:
        y = cache.copy()
        target, source = np.moveaxis(y, self.axis, 1), np.moveaxis(update, self.axis, 1)
        first = np.zeros(len(y), np.intp) if starts is None else starts
        places = first[:, None] + np.arange(source.shape[1])
        if self.circular:
            places %= target.shape[1]
        target[np.arange(len(y))[:, None], places] = source
        return y
