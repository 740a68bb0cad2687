"""Ops that add, remove or reorder axes, or move elements along one."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from shapeinfer import limits
from shapeinfer.dims import choose, same, total
from shapeinfer.graph import Array, Op
from shapeinfer.ops.shared.relations import constant_in, window_count, with_dim
from shapeinfer.solver import Index, Probe, Rules, Solver, Tensor
from shapeinfer.solver.sameness import Rearranging


@dataclass(frozen=True)
class RemoveAxes(Rearranging, Op):
    """An axis that is named twice goes once."""

    axes: tuple[int, ...]
    follows_values = True

    def rules(self, s: Solver, x: Tensor, y: Tensor) -> Rules:
        s.equals(y.dtype, x.dtype)
        named = dict.fromkeys(self.axes)
        possible = [axis for axis in named if abs(axis) <= limits.RANK]
        # At these ranks, an axis counted from the front is one counted from the back.
        meetings = [front - back for front in possible for back in possible if back < 0 <= front]
        count = len(named) - total(choose(x.rank == rank, 1, 0) for rank in meetings)
        s.require(x.rank >= count, "rank {} has no {} axes", x.rank, count)
        s.equals(x.rank, y.rank + count)
        rank = yield s.given(x.rank)
        dims, gone = s.shape(x, rank), [s.axis(axis, rank) for axis in named]
        for axis in gone:
            s.equals(dims[axis], 1, "a squeezed axis has size 1")
        s.equals(y.shape, [dim for axis, dim in enumerate(dims) if axis not in gone])

    def element_at(self, p: Probe, index: Index, x: Tensor, y: Tensor) -> Any:
        return p.reshaped(x, index)

    def eval(self, x: Array) -> Array:
        return np.squeeze(x, tuple({range(x.ndim)[axis] for axis in self.axes}))

    def lower(self, s: Solver, x: Tensor, y: Tensor) -> list[Op]:
        gone = set(_from_front(self.axes, x))
        return [RemoveAxes((axis,)) for axis in sorted(gone, reverse=True)]


@dataclass(frozen=True)
class Squeeze(Rearranging, Op):
    """Without axes, or with an empty list of them, every axis of size 1 goes."""

    follows_values = True

    def rules(self, s: Solver, x: Tensor, axes: Tensor | None, y: Tensor) -> Rules:
        s.equals(y.dtype, x.dtype)

        def whichever_axes() -> None:
            s.equals(y.size, x.size)
            if axes and s.proves(axes.size == 1):  # several could name the same axis
                s.equals(x.rank, y.rank + 1)

        gone = yield s.given(axes and axes.ints, meanwhile=whichever_axes)
        if not gone:
            s.equals(y.size, x.size)
            dims = yield s.given(x.shape)
            s.equals(y.rank, total(choose(dim == 1, 0, 1) for dim in dims))
            ones = yield s.given([dim == 1 for dim in dims])
            gone = [axis for axis, is_one in enumerate(ones) if is_one]
        yield from RemoveAxes(tuple(gone)).rules(s, x, y)

    def element_at(self, p: Probe, index: Index, x: Tensor, axes: Tensor | None, y: Tensor) -> Any:
        return p.reshaped(x, index)

    def eval(self, x: Array, axes: Array | None = None) -> Array:
        return np.squeeze(x) if axes is None or not axes.size else RemoveAxes(_axes(axes)).eval(x)

    def lower(self, s: Solver, x: Tensor, axes: Tensor | None, y: Tensor) -> list[Op] | None:
        gone = () if axes is None else known_ints(axes)
        if gone is None:
            return None
        gone = gone or tuple(axis for axis, dim in enumerate(x.shape) if s.proves(dim == 1))
        removals = RemoveAxes(gone).lower(s, x, y)
        return removals if same(x.rank - len(removals), y.rank) else None


@dataclass(frozen=True)
class AddAxes(Rearranging, Op):
    """New axes of size 1, at these positions of the result."""

    axes: tuple[int, ...]
    follows_values = True

    def rules(self, s: Solver, x: Tensor, y: Tensor) -> Rules:
        s.equals(y.dtype, x.dtype)
        more = len(self.axes)
        dims = list((yield s.given(x.shape, meanwhile=lambda: s.equals(y.rank, x.rank + more))))
        for axis in sorted(s.axes(self.axes, len(dims) + len(self.axes))):
            dims.insert(axis, 1)
        s.equals(y.shape, dims)

    def element_at(self, p: Probe, index: Index, x: Tensor, y: Tensor) -> Any:
        return p.reshaped(x, index)

    def eval(self, x: Array) -> Array:
        return np.expand_dims(x, self.axes)

    def lower(self, s: Solver, x: Tensor, y: Tensor) -> list[Op]:
        return [AddAxes((axis,)) for axis in sorted(_from_front(self.axes, y))]


@dataclass(frozen=True)
class Unsqueeze(Rearranging, Op):
    follows_values = True

    def rules(self, s: Solver, x: Tensor, axes: Tensor, y: Tensor) -> Rules:
        def whichever_axes() -> None:
            s.equals(y.dtype, x.dtype)
            s.equals(y.size, x.size)
            s.equals(y.rank, x.rank + axes.size)

        added = yield s.given(axes.ints, meanwhile=whichever_axes)
        yield from AddAxes(tuple(added)).rules(s, x, y)

    def element_at(self, p: Probe, index: Index, x: Tensor, axes: Tensor, y: Tensor) -> Any:
        return p.reshaped(x, index)

    def eval(self, x: Array, axes: Array) -> Array:
        return np.expand_dims(x, _axes(axes))

    def lower(self, s: Solver, x: Tensor, axes: Tensor, y: Tensor) -> list[Op] | None:
        added = known_ints(axes)
        return None if added is None else AddAxes(added).lower(s, x, y)


def _axes(axes: Array) -> tuple[int, ...]:
    return tuple(int(axis) for axis in axes.flat)


def known_ints(tensor: Tensor) -> tuple[int, ...] | None:
    value = constant_in(tensor)
    return None if value is None else _axes(value)


def _from_front(axes: Iterable[int], tensor: Tensor) -> list[int]:
    return [axis % len(tuple(tensor.shape)) for axis in axes]


@dataclass(frozen=True)
class Transpose(Rearranging, Op):
    """Without `perm`, the axes are reversed."""

    perm: tuple[int, ...] | None = None
    follows_values = True

    def rules(self, s: Solver, x: Tensor, y: Tensor) -> Rules:
        s.equals(y.dtype, x.dtype)
        if self.perm is None:
            s.equals(y.rank, x.rank)
            s.equals(y.shape, (yield s.given(x.shape))[::-1])
        else:
            dims = s.shape(x, len(self.perm))
            s.equals(y.shape, [dims[axis] for axis in s.axes(self.perm, len(dims))])

    def element_at(self, p: Probe, index: Index, x: Tensor, y: Tensor) -> Any:
        perm = range(len(index))[::-1] if self.perm is None else _from_front(self.perm, x)
        return p.at(x, [index[perm.index(axis)] for axis in range(len(index))])

    def eval(self, x: Array) -> Array:
        return np.transpose(x, self.perm)

    def lower(self, s: Solver, x: Tensor, y: Tensor) -> list[Op]:
        in_order = list(range(len(tuple(x.shape))))
        perm = in_order[::-1] if self.perm is None else _from_front(self.perm, x)
        return [] if perm == in_order else [Transpose(tuple(perm))]


@dataclass(frozen=True)
class Reverse(Op):
    follows_values = True

    def rules(self, s: Solver, x: Tensor, axes: Tensor, y: Tensor) -> None:
        _permutes(s, x, axes, y)

    def element_at(self, p: Probe, index: Index, x: Tensor, axes: Tensor, y: Tensor) -> Any:
        turned, dims = _from_front(p.numbers(axes), x), p.dims(x)
        return p.at(x, [dims[a] - 1 - at if a in turned else at for a, at in enumerate(index)])

    def eval(self, x: Array, axes: Array) -> Any:
        return np.flip(x, tuple(map(int, axes.flat)))


@dataclass(frozen=True)
class Roll(Op):
    follows_values = True

    def rules(self, s: Solver, x: Tensor, shifts: Tensor, axes: Tensor, y: Tensor) -> None:
        s.equals(shifts.shape, axes.shape, "each axis has one shift")
        _permutes(s, x, axes, y)

    def element_at(self, p: Probe, index: Index, x: Tensor, *others: Tensor) -> Any:
        return p.somewhere(x)

    def eval(self, x: Array, shifts: Array, axes: Array) -> Array:
        return np.roll(x, tuple(map(int, shifts.flat)), tuple(map(int, axes.flat)))


def _permutes(s: Solver, x: Tensor, axes: Tensor, y: Tensor) -> None:
    s.like(y, x)
    s.each_within(axes, -x.rank, x.rank - 1, "the axes {} to {} must be those of rank {}", x.rank)


@dataclass(frozen=True)
class MoveAxis(Op):
    source: int
    target: int

    def rules(self, s: Solver, x: Tensor, y: Tensor) -> Rules:
        s.same_dtype(x, y)
        s.equals(y.rank, x.rank)
        dims = list((yield s.given(x.shape)))
        source, target = s.axis(self.source, len(dims)), s.axis(self.target, len(dims))
        dims.insert(target, dims.pop(source))
        s.equals(y.shape, dims)

    def eval(self, x: Array) -> Array:
        return np.moveaxis(x, self.source, self.target)


@dataclass(frozen=True)
class Unfold(Op):
    """The windows along an axis, each in a new last axis."""

    axis: int
    size: int
    step: int = 1

    def rules(self, s: Solver, x: Tensor, y: Tensor) -> Rules:
        s.same_dtype(x, y)
        s.equals(y.rank, x.rank + 1)
        dims = yield s.given(x.shape)
        axis = s.axis(self.axis, len(dims))
        places = window_count(s, dims[axis], self.size, self.step)
        s.equals(y.shape, [*with_dim(dims, axis, places), self.size])

    def eval(self, x: Array) -> Array:
        axis = self.axis % x.ndim
        windows = np.lib.stride_tricks.sliding_window_view(x, self.size, axis)
        return windows.take(range(0, windows.shape[axis], self.step), axis)
