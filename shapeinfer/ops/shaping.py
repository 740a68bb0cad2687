"""Ops that read, make or stretch shapes by stricter or looser rules than ONNX's."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from shapeinfer.dims import Size, all_of, any_of, choose, implies, maximum, product, same
from shapeinfer.graph import BOOL, INT32, Array, Fact, Op
from shapeinfer.graph.facts import pack
from shapeinfer.ops.logical import Comparison, Where
from shapeinfer.ops.relations import broadcast_shapes, broadcasts_to, keep_span, same_count
from shapeinfer.ops.reshaping import Reshape
from shapeinfer.ops.sources import Range
from shapeinfer.ops.spans import has_axis
from shapeinfer.solver import Rules, Solver, Tensor


@dataclass(frozen=True)
class RankOf(Op):
    def rules(self, s: Solver, x: Tensor, y: Tensor) -> None:
        s.equals(y, Fact(INT32, (), pack([x.rank], (), INT32)))

    def eval(self, x: Array) -> Array:
        return np.array(x.ndim, INT32)


@dataclass(frozen=True)
class ReshapeEmpty(Reshape):
    """A 0 may stand beside -1, which then takes what is left of the sizes that are not 0."""

    allow_zero: bool = True

    def rules(self, s: Solver, x: Tensor, shape: Tensor, y: Tensor) -> Rules:
        s.equals(y.dtype, x.dtype)
        if shape.known.value is None:
            s.equals(y.rank, s.shape(shape, 1)[0])
        target: list[Size] = yield s.given(shape.elements)
        others = [size for size in target if not same(size, -1)]
        if len(others) != len(target) - 1 or all(s.proves(size != 0) for size in others):
            yield from super().rules(s, x, shape, y)
            return
        others = [s.new_dim(size) for size in others]
        axis = next(axis for axis, size in enumerate(target) if same(size, -1))
        s.equals(y.shape, [*others[:axis], None, *others[axis:]])
        source = yield s.given(x.shape)
        s.equals(y.shape[axis], _rest(s, list(source), others))
        same_count(s, source, tuple(y.shape))
        keep_span(s, y, x)

    def eval(self, x: Array, shape: Array) -> Array:
        target = [int(size) for size in shape.flat]
        if 0 in target and -1 in target:
            known = math.prod(size for size in target if size > 0)
            target[target.index(-1)] = math.prod(filter(None, x.shape)) // known
        return x.reshape(target)


def _rest(s: Solver, source: list[Size], others: list[Size]) -> Size:
    has_zero = s.simplify(any_of(*(size == 0 for size in others)))
    unmatched = []
    for size in others:
        twin = next((axis for axis, dim in enumerate(source) if same(dim, size)), None)
        if twin is None:
            unmatched.append(size)
        else:
            del source[twin]
    counted = product(choose(has_zero, maximum(dim, 1), dim) for dim in source)
    rest: Size = s.simplify(counted // product(maximum(size, 1) for size in unmatched))
    return rest


@dataclass(frozen=True)
class BroadcastTo(Op):
    """Only the tensor stretches: the result has exactly the given shape."""

    follows_values = True

    def rules(self, s: Solver, x: Tensor, shape: Tensor, y: Tensor) -> Rules:
        s.equals(y.dtype, x.dtype)
        s.equals(y.rank, s.shape(shape, 1)[0])
        s.equals(y.shape, (yield s.given(shape.elements)))
        dims, target = yield s.given(x.shape, y.shape)
        broadcasts_to(s, dims, target, "the input")
        keep_span(s, y, x)

    def eval(self, x: Array, shape: Array) -> Array:
        return np.broadcast_to(x, tuple(map(int, shape.flat)))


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


@dataclass(frozen=True)
class BiasAdd(Op):
    """Add a vector along one axis, with no broadcasting."""

    axis: int = -1

    def rules(self, s: Solver, x: Tensor, bias: Tensor, y: Tensor) -> None:
        s.like(y, x)
        s.same_dtype(x, bias)
        has_axis(s, x, self.axis)
        s.equals(s.shape(bias, 1)[0], x.shape[self.axis], "each channel has one bias")

    def eval(self, x: Array, bias: Array) -> Any:
        return x + bias.reshape(x.shape[self.axis], *[1] * (x.ndim - 1 - self.axis % x.ndim))


@dataclass(frozen=True)
class SelectRows(Where):
    """Nothing broadcasts, but the test may be one for all, or one for each row."""

    def rules(self, s: Solver, test: Tensor, yes: Tensor, no: Tensor, y: Tensor) -> Rules:
        s.equals(test.dtype, BOOL)
        s.like(no, yes)
        s.like(y, yes)
        tests, dims = yield s.given(test.shape, yes.shape)
        wanted = dims[: len(tests)] if len(tests) <= 1 else dims
        s.equals(tests, wanted, "there must be one test for each element, or for each row")

    def eval(self, test: Array, yes: Array, no: Array) -> Any:
        return np.where(_by_rows(test, yes), yes, no)

    def values(self, s: Solver, *arrays: Array) -> Any:
        return super().values(s, _by_rows(*arrays[:2]), *arrays[1:])


def _by_rows(test: Array, x: Array) -> Array:
    return test.reshape(test.shape + (1,) * (x.ndim - test.ndim))


@dataclass(frozen=True)
class LenientComparison(Comparison):
    """Tensors that do not broadcast are unequal as a whole, and the result is then a scalar."""

    def rules(self, s: Solver, a: Tensor, b: Tensor, y: Tensor) -> Rules:
        s.equals(y.dtype, BOOL)
        left, right = yield s.given(a.shape, b.shape)
        pairs = zip(reversed(left), reversed(right))
        if (yield s.given(all_of(*(any_of(m == n, m == 1, n == 1) for m, n in pairs)))):
            yield from super().rules(s, a, b, y)
        else:
            s.equals(y.value, np.array(self.relation == "!="))

    def eval(self, a: Array, b: Array) -> Any:
        if all(m == n or 1 in (m, n) for m, n in zip(reversed(a.shape), reversed(b.shape))):
            return super().eval(a, b)
        return np.array(self.relation == "!=")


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
