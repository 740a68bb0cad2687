"""Ops that cut tensors apart and join them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from shapeinfer.dims import (
    Dim,
    Kind,
    Size,
    all_of,
    any_of,
    ceil_div,
    choose,
    maximum,
    same,
    symbols_of,
    total,
)
from shapeinfer.dims.logic import cases
from shapeinfer.graph import Array, Op
from shapeinfer.ops.axes import known_ints
from shapeinfer.ops.shared.relations import (
    divide_evenly,
    parts_of,
    same_rank,
    shared_rank,
    slice_bounds,
    slice_length,
    with_dim,
)
from shapeinfer.solver import Index, Probe, Rules, Solver, Tensor

_END_MARKS = (2**31 - 1, 2**63 - 1)  # onnxruntime reads these as "to the end", in either direction
_BEFORE_THE_START = -(2**63)


@dataclass(frozen=True)
class Slice(Op):
    """ONNX's slice. With `like_python`, indices are clamped as in `x[start:end:step]`."""

    like_python: bool = False
    follows_values = True

    def rules(
        self,
        s: Solver,
        x: Tensor,
        starts: Tensor,
        ends: Tensor,
        axes: Tensor | None,
        steps: Tensor | None,
        y: Tensor,
    ) -> Rules:
        s.equals(y.dtype, x.dtype)
        for other in (ends, axes, steps):
            if other is not None:
                s.equals(s.shape(other, 1), s.shape(starts, 1), "each sliced axis has its bounds")
        dims, first, last, where, strides = yield s.given(
            x.shape,
            starts.elements,
            ends.elements,
            axes and axes.ints,
            steps and steps.elements,
            meanwhile=lambda: s.equals(y.rank, x.rank),
        )
        sliced = list(dims)
        where = s.axes(range(len(first)) if where is None else where, len(dims))
        for axis, start, end, step in zip(where, first, last, strides or [1] * len(first)):
            end = self.end_index(end, step)
            sliced[axis] = slice_length(s, dims[axis], start, end, step, self.like_python)
        s.equals(y.shape, sliced)

    def element_at(self, p: Probe, index: Index, *tensors: Any) -> Any:
        x, starts, _, axes, steps, _ = tensors
        dims, own, first = p.dims(x), list(index), p.formulas(starts)
        where = range(len(first)) if axes is None else p.numbers(axes)
        for axis, start, step in zip(where, first, p.numbers(steps) if steps else [1] * len(first)):
            begin, _ = slice_bounds(p, dims[axis], start, 0, step > 0, self.like_python)
            own[axis] = p.simplify(begin) + index[axis] * step
        return p.at(x, own)

    def end_index(self, end: Size, step: Size) -> Size:
        if self.like_python:
            return end
        if isinstance(end, int):
            return choose(step < 0, _BEFORE_THE_START, _END_MARKS[1]) if end in _END_MARKS else end
        if (step < 0) is False:
            return end
        if split := cases(end):
            return choose(split[0], *(self.end_index(case, step) for case in split[1:]))
        if not any(symbol.kind is Kind.VALUE for symbol in end.symbols):
            return end  # a formula of sizes, which stay below the marks
        is_mark = any_of(*(end == mark for mark in _END_MARKS))
        return choose(all_of(step < 0, is_mark), _BEFORE_THE_START, end)

    def eval(
        self,
        x: Array,
        starts: Array,
        ends: Array,
        axes: Array | None = None,
        steps: Array | None = None,
    ) -> Any:
        index: Any = [slice(None)] * x.ndim
        for k, (start, end) in enumerate(zip(map(int, starts), map(int, ends))):
            axis = k if axes is None else int(axes[k])
            step = 1 if steps is None else int(steps[k])
            if step < 0 and not self.like_python:
                start = max(start, -x.shape[axis])
            index[axis] = slice(start, self.end_index(end, step), step)
        return x[tuple(index)] if index else x

    def lower(
        self,
        s: Solver,
        x: Tensor,
        starts: Tensor,
        ends: Tensor,
        axes: Tensor | None,
        steps: Tensor | None,
        y: Tensor,
    ) -> list[Op] | None:
        first, last = _elements(starts), _elements(ends)
        if first is None or last is None:
            return None
        where = range(len(first)) if axes is None else known_ints(axes)
        strides = [1] * len(first) if steps is None else _elements(steps)
        if where is None or strides is None:
            return None
        dims, cuts = tuple(x.shape), []
        for axis, start, end, step in zip(s.axes(where, len(dims)), first, last, strides):
            size, forward = dims[axis], s.simplify(step > 0)
            if not isinstance(forward, bool):
                return None
            if not (s.proves(y.shape[axis] == size) and (forward or s.proves(size <= 1))):
                end = self.end_index(end, step)
                start, stop = slice_bounds(s, size, start, end, forward, self.like_python)
                if same(step, 1):
                    stop = _plainer(s.simplify(stop), s.simplify(start + y.shape[axis]))
                cuts.append(SliceAxis(axis, start, stop, step))
        return [*sorted(cuts, key=lambda cut: cut.axis)]


@dataclass(frozen=True, eq=False)
class SliceAxis(Op):
    """The primitive under Slice: the indices `range(start, stop, step)`, all on the axis."""

    axis: int
    start: Size
    stop: Size
    step: Size = 1

    def rules(self, s: Solver, x: Tensor, y: Tensor) -> Rules:
        s.equals(y.dtype, x.dtype)
        s.equals(y.rank, x.rank)
        dims, forward = yield s.given(x.shape, self.step > 0)
        axis = s.axis(self.axis, len(dims))
        distance = s.simplify(self.stop - self.start if forward else self.start - self.stop)
        length = maximum(ceil_div(distance, self.step if forward else -self.step), 0)
        ends = self.start, self.start + (length - 1) * self.step
        inside = any_of(length == 0, all_of(*(all_of(end >= 0, end < dims[axis]) for end in ends)))
        s.require(inside, "the indices {} to {} must lie on an axis of size {}", *ends, dims[axis])
        s.equals(y.shape, with_dim(dims, axis, s.as_dim(s.simplify(length), at_most=dims[axis])))

    def element_at(self, p: Probe, index: Index, x: Tensor, y: Tensor) -> Any:
        axis = self.axis % len(index)
        return p.at(x, with_dim(index, axis, self.start + index[axis] * self.step))

    def eval(self, x: Array) -> Array:
        bounds: Any = self.start, self.stop, self.step
        indices, index = range(*bounds), [slice(None)] * x.ndim
        if not indices:
            index[self.axis] = slice(0)
        elif all(0 <= end < x.shape[self.axis] for end in (indices[0], indices[-1])):
            stop = None if indices.stop < 0 else indices.stop
            index[self.axis] = slice(indices.start, stop, indices.step)
        else:
            raise IndexError(f"{indices} leaves an axis of size {x.shape[self.axis]}")
        return x[tuple(index)]

    def map_sizes(self, change: Callable[[Any], Any]) -> Op:
        return SliceAxis(self.axis, change(self.start), change(self.stop), change(self.step))


def _plainer(size: Size, other: Size) -> Size:
    """`other`, if it is shorter and needs no more symbols."""
    weight, other_weight = (d.weight if isinstance(d, Dim) else 0 for d in (size, other))
    fits = set(symbols_of(other)) <= set(symbols_of(size))
    return other if fits and other_weight < weight else size


def _elements(tensor: Tensor) -> list[Size] | None:
    value = tensor.fact.value
    return None if value is None else list(value.ravel().tolist())


@dataclass(frozen=True)
class Split(Op):
    """Into `count` parts: of the given sizes, or equal, or with `uneven` a shorter last one."""

    axis: int
    count: int
    uneven: bool = False
    follows_values = True

    def rules(self, s: Solver, x: Tensor, sizes: Tensor | None, parts: list[Tensor]) -> Rules:
        if len(parts) != self.count:
            s.reject("it splits into {} parts and has {} outputs", self.count, len(parts))
        s.same_dtype(x, *parts)
        if sizes is not None:
            s.equals(sizes.shape, [self.count], "each output has its size")
        dims = yield s.given(x.shape, meanwhile=lambda: same_rank(s, x, *parts))
        axis = s.axis(self.axis, len(dims))

        def whatever_the_sizes() -> None:
            for part in parts:
                s.equals(part.shape, with_dim(dims, axis, s.unknown()))

        lengths = yield s.given(sizes and sizes.elements, meanwhile=whatever_the_sizes)
        if lengths is not None:
            lengths = parts_of(s, dims[axis], lengths)
        elif self.uneven:
            chunk = ceil_div(dims[axis], self.count)
            lengths = [*[chunk] * (self.count - 1), dims[axis] - chunk * (self.count - 1)]
        else:
            lengths = [divide_evenly(s, dims[axis], self.count, "the axis")] * self.count
        for part, length in zip(parts, lengths):
            s.equals(part.shape, with_dim(dims, axis, length))

    def element_at(
        self, p: Probe, index: Index, x: Tensor, sizes: Tensor | None, parts: list[Tensor]
    ) -> Any:
        axis, earlier = self.axis % len(index), parts[: parts.index(p.output)]
        start = total(p.dims(part)[axis] for part in earlier)
        return p.at(x, with_dim(index, axis, start + index[axis]))

    def eval(self, x: Array, sizes: Array | None = None) -> tuple[Array, ...]:
        size = x.shape[self.axis]
        chunk = -(-size // self.count)
        lengths = [chunk] * (self.count - 1) + [size - chunk * (self.count - 1)]
        if sizes is not None:
            lengths = [int(length) for length in sizes.flat]
        elif not self.uneven and size % self.count:
            raise ValueError(f"{size} does not split into {self.count} equal parts")
        if sum(lengths) != size or min(lengths) < 0:
            raise ValueError(f"{size} does not split into {lengths}")
        return tuple(np.split(x, np.cumsum(lengths[:-1], dtype=int), self.axis))

    def lower(
        self, s: Solver, x: Tensor, sizes: Tensor | None, parts: list[Tensor]
    ) -> tuple[list[Op], ...]:
        axis = s.axis(self.axis, len(tuple(x.shape)))
        ends = pairwise(accumulate((part.shape[axis] for part in parts), initial=0))
        return tuple(
            [] if same(stop - start, x.shape[axis]) else [SliceAxis(axis, start, stop)]
            for start, stop in ends
        )


@dataclass(frozen=True)
class Concat(Op):
    axis: int
    follows_values = True

    def rules(self, s: Solver, first: Tensor, others: list[Tensor], y: Tensor) -> Rules:
        parts = [first, *others]
        s.same_dtype(first, *others, y)
        rank = yield from shared_rank(s, first, *others, y)
        axis = s.axis(self.axis, rank)
        shapes = [s.shape(part, rank) for part in parts]
        for shape in shapes[1:]:
            for index in range(rank):
                if index != axis:
                    s.equals(
                        shapes[0][index],
                        shape[index],
                        f"axis {index} is not joined, so it must agree",
                    )
        s.equals(y.shape, with_dim(shapes[0], axis, total(shape[axis] for shape in shapes)))

    def element_at(
        self, p: Probe, index: Index, first: Tensor, others: list[Tensor], y: Tensor
    ) -> Any:
        axis = self.axis % len(index)
        if not others:
            return p.at(first, index)
        length = p.dims(first)[axis]
        p.symbols.mark(index[axis], length)
        rest = with_dim(index, axis, index[axis] - length)
        return p.either(
            p.simplify(index[axis] < length),
            lambda: p.at(first, index),
            lambda: self.element_at(p, rest, others[0], others[1:], y),
        )

    def eval(self, *parts: Array) -> Array:
        return np.concatenate(parts, self.axis)

    def lower(self, s: Solver, first: Tensor, others: list[Tensor], y: Tensor) -> list[Op] | None:
        return None if others else []
