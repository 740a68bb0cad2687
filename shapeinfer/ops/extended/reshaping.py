"""A reshape that copes with empty tensors, and a broadcast that goes one way."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from shapeinfer.dims import Size, any_of, choose, maximum, product, same
from shapeinfer.graph import Array, Op
from shapeinfer.ops.reshaping import Reshape
from shapeinfer.ops.shared.element_counts import same_count
from shapeinfer.ops.shared.relations import broadcasts_to
from shapeinfer.ops.shared.spans import keep_span
from shapeinfer.solver import Rules, Solver, Tensor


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
