"""Ops that add a border to a tensor, or cut one off."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from shapeinfer.dims import Size, Test, all_of, any_of, maximum, minimum, same
from shapeinfer.graph import Array, Op
from shapeinfer.ops.shared.numerics import zero_of
from shapeinfer.solver import Index, Probe, Rules, Solver, Tensor


@dataclass(frozen=True)
class Pad(Op):
    """`pads` lists what goes before each axis, then what goes after; a negative one cuts.

    `mode` is constant, edge, reflect, symmetric or wrap, as in `np.pad`.
    """

    mode: str = "constant"
    follows_values = True

    def rules(
        self,
        s: Solver,
        x: Tensor,
        pads: Tensor,
        value: Tensor | None,
        axes: Tensor | None,
        y: Tensor,
    ) -> Rules:
        s.equals(y.dtype, x.dtype)
        s.equals(y.rank, x.rank)
        reason = "each padded axis has two pads"
        s.equals(pads.size, 2 * (x.rank if axes is None else axes.size), reason)
        dims, amounts, listed = yield s.given(x.shape, pads.elements, axes and axes.ints)
        where = s.axes(range(len(dims)) if listed is None else listed, len(dims))
        borders = list(zip(where, amounts, amounts[len(where) :]))
        padded = list(dims)
        for axis, before, after in borders:
            padded[axis] = s.new_dim(dims[axis] + before + after)
        s.equals(y.shape, padded)
        if self.mode != "constant":
            empty = any_of(*(dim == 0 for dim in y.shape))
            for axis, before, after in borders:
                if not (same(before, 0) and same(after, 0)):
                    self._can_copy(s, dims[axis], before, after, empty, x.size == 0)

    def element_at(self, p: Probe, index: Index, *tensors: Any) -> Any:
        x, pads, value, axes, y = tensors
        dims, own = p.dims(x), list(index)
        where = [a % len(dims) for a in p.numbers(axes)] if axes else range(len(dims))
        if self.mode != "constant":
            return p.somewhere(x, [None if a in where else at for a, at in enumerate(index)])
        for axis, before in zip(where, p.formulas(pads)):
            own[axis] -= before
            p.symbols.mark(own[axis], 0)
            p.symbols.mark(own[axis], dims[axis])
        inside = all_of(*(all_of(own[axis] >= 0, own[axis] < dims[axis]) for axis in where))
        return p.either(
            inside,
            lambda: p.at(x, own),
            lambda: p.only(value) if value else zero_of(y.dtype).item(),
        )

    def _can_copy(
        self, s: Solver, size: Size, before: Size, after: Size, empty: Test, was_empty: Test
    ) -> None:
        """The border is made of the elements that cutting leaves."""
        left, widest = size + minimum(before, 0) + minimum(after, 0), maximum(before, after)
        stays_empty = all_of(was_empty, any_of(size >= 1, before + after <= 0))
        s.require(any_of(left >= 1, stays_empty), "{} padding needs an element to copy", self.mode)
        needed = {"reflect": widest + 1, "symmetric": widest}.get(self.mode, 1)
        reason = "{} padding by {} needs an axis of at least {}, and has {}"
        enough = any_of(widest <= 0, left >= needed, empty)
        s.require(enough, reason, self.mode, widest, needed, left)

    def eval(
        self, x: Array, pads: Array, value: Array | None = None, axes: Array | None = None
    ) -> Any:
        borders = np.zeros((x.ndim, 2), int)
        borders[slice(None) if axes is None else axes.astype(int)] = pads.reshape(2, -1).T
        shape = x.shape + borders.sum(1)
        if self.mode == "constant" or 0 in shape:
            fill = zero_of(x.dtype) if value is None or not value.size else value.reshape(())
            return _on_canvas(x, shape, borders[:, 0], fill)
        kept = (slice(max(-a, 0), n + min(b, 0)) for n, (a, b) in zip(x.shape, borders))
        mode: Any = self.mode
        return np.pad(x[tuple(kept)], np.maximum(borders, 0), mode) if x.ndim else x

    def values(
        self, s: Solver, x: Array, pads: Array, value: Array | None, axes: Array | None
    ) -> Any:
        dtype: Any = s.result.dtype
        fill = zero_of(dtype) if value is None else value
        return self.eval(x.astype(object), pads, fill.astype(object), axes)


def _on_canvas(x: Array, shape: Iterable[int], offsets: Iterable[int], fill: Array) -> Array:
    """`x` placed at `offsets` in a tensor full of `fill`. What falls outside is cut off."""
    y = np.full(tuple(shape), fill, x.dtype)
    source, target = [], []
    for size, room, offset in zip(x.shape, y.shape, offsets):
        start = max(offset, 0)
        end = max(min(offset + size, room), start)
        target.append(slice(start, end))
        source.append(slice(start - offset, end - offset))
    y[tuple(target)] = x[tuple(source)]
    return y


@dataclass(frozen=True)
class CenterCropPad(Op):
    """Cut or pad `axes`, or all of them, evenly on both sides to the given sizes."""

    axes: tuple[int, ...] | None = None

    def rules(self, s: Solver, x: Tensor, shape: Tensor, y: Tensor) -> Rules:
        s.equals(y.dtype, x.dtype)
        s.equals(y.rank, x.rank)
        count = x.rank if self.axes is None else len(self.axes)
        s.equals(s.shape(shape, 1)[0], count, "each axis has one size")
        dims, sizes = yield s.given(x.shape, shape.elements)
        where = s.axes(range(len(dims)) if self.axes is None else self.axes, len(dims))
        targets = dict(zip(where, sizes))
        s.equals(y.shape, [targets.get(axis, dim) for axis, dim in enumerate(dims)])

    def eval(self, x: Array, shape: Array) -> Array:
        sizes = np.array(x.shape)
        sizes[slice(None) if self.axes is None else list(self.axes)] = shape
        offsets = np.fix((sizes - x.shape) / 2).astype(int)
        return _on_canvas(x, sizes, offsets, zero_of(x.dtype))
