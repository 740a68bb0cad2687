"""Ranks, common shapes, and evenly spaced numbers."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from shapeinfer.dims import all_of, implies, maximum
from shapeinfer.graph import INT32, Array, Fact, Op
from shapeinfer.graph.facts import pack
from shapeinfer.ops.shared.relations import broadcast_shapes
from shapeinfer.ops.sources import Range
from shapeinfer.solver import Rules, Solver, Tensor


@dataclass(frozen=True)
class RankOf(Op):
    def rules(self, s: Solver, x: Tensor, y: Tensor) -> None:
        s.equals(y, Fact(INT32, (), pack([x.rank], (), INT32)))

    def eval(self, x: Array) -> Array:
        return np.array(x.ndim, INT32)


@dataclass(frozen=True)
class DirectedRange(Range):
    """The step must lead from the start towards the limit."""

    def rules(self, s: Solver, start: Tensor, limit: Tensor, delta: Tensor, y: Tensor) -> Rules:
        for scalar in (start, limit, delta):
            if scalar.known.shape is None:
                s.shape(scalar, 0)
        dtype, lists = yield s.given(start.dtype, [start.elements, limit.elements, delta.elements])
        numbers = [element for elements in lists for element in elements]
        if len(numbers) == 3 and (dtype.kind in "iu" or all(type(n) is float for n in numbers)):
            first, last, step = numbers
            leads = all_of(implies(step > 0, first <= last), implies(step < 0, first >= last))
            s.require(leads, "a step of {} must lead from {} to {}", step, first, last)
        yield from super().rules(s, start, limit, delta, y)

    def count(self, start: Array, limit: Array, delta: Array) -> int:
        """Floats are divided in their own type."""
        if start.dtype.kind in "iu":
            return super().count(start, limit, delta)
        return max(math.ceil(float((limit - start) / delta)), 0)


@dataclass(frozen=True)
class LinSpace(Op):
    def rules(self, s: Solver, start: Tensor, stop: Tensor, count: Tensor, y: Tensor) -> Rules:
        s.same_dtype(start, stop, y)
        s.equals(y.rank, 1)
        s.equals(count.size, 1, "the count is one number")
        s.equals(y.shape, (yield s.given(count.elements)))

    def eval(self, start: Array, stop: Array, count: Array) -> Array:
        return np.linspace(start.item(), stop.item(), count.item()).astype(start.dtype)


@dataclass(frozen=True)
class CommonShape(Op):
    """The shape to which tensors of these two shapes broadcast."""

    def rules(self, s: Solver, a: Tensor, b: Tensor, y: Tensor) -> Rules:
        s.same_dtype(a, b, y)
        s.equals(y.shape, [maximum(s.shape(a, 1)[0], s.shape(b, 1)[0])])
        dtype, shapes = yield s.given(y.dtype, [a.elements, b.elements])
        dims = broadcast_shapes(s, *shapes)
        s.equals(y.value, pack(dims, (len(dims),), dtype))

    def eval(self, a: Array, b: Array) -> Array:
        return np.array(np.broadcast_shapes(a.tolist(), b.tolist()), a.dtype)
