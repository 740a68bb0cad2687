"""Ops that move elements along an axis, or an axis among the others."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from shapeinfer.graph import Array, Op
from shapeinfer.ops.shared.relations import has_axis, window_count, with_dim
from shapeinfer.ops.shared.spans import keep_span
from shapeinfer.solver import Rules, Solver, Tensor


@dataclass(frozen=True)
class Reverse(Op):
    follows_values = True

    def rules(self, s: Solver, x: Tensor, axes: Tensor, y: Tensor) -> None:
        _permutes(s, x, axes, y)

    def eval(self, x: Array, axes: Array) -> Any:
        return np.flip(x, tuple(map(int, axes.flat)))


@dataclass(frozen=True)
class Roll(Op):
    follows_values = True

    def rules(self, s: Solver, x: Tensor, shifts: Tensor, axes: Tensor, y: Tensor) -> None:
        s.equals(shifts.shape, axes.shape, "each axis has one shift")
        _permutes(s, x, axes, y)

    def eval(self, x: Array, shifts: Array, axes: Array) -> Array:
        return np.roll(x, tuple(map(int, shifts.flat)), tuple(map(int, axes.flat)))


def _permutes(s: Solver, x: Tensor, axes: Tensor, y: Tensor) -> None:
    s.like(y, x)
    keep_span(s, y, x)
    for axis in axes.span or ():
        if isinstance(axis, int):
            has_axis(s, x, axis)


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
