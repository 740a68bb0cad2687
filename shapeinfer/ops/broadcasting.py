"""Ops that broadcast by stricter or looser rules than numpy's."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from shapeinfer.dims import all_of, any_of, maximum
from shapeinfer.graph import BOOL, Array, Op
from shapeinfer.graph.facts import pack
from shapeinfer.ops.logical import Comparison, Where
from shapeinfer.ops.relations import broadcast_shapes, broadcasts_to, keep_span
from shapeinfer.ops.spans import has_axis
from shapeinfer.solver import Rules, Solver, Tensor


@dataclass(frozen=True)
class ExpandOneWay(Op):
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
