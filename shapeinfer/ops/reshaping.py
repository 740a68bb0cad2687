"""Ops that give the same elements, or copies of them, another shape."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from shapeinfer.dims import Size, any_of, choose, maximum, product, same
from shapeinfer.graph import Array, Op, Shape
from shapeinfer.knowledge.algebra import cancel
from shapeinfer.ops.shared.element_counts import cancel_dims, same_count
from shapeinfer.ops.shared.relations import broadcast_shapes, broadcasts_to
from shapeinfer.solver import Index, Probe, Rules, Solver, Tensor
from shapeinfer.solver.sameness import Rearranging


@dataclass(frozen=True)
class Reshape(Rearranging, Op):
    """In the target, -1 takes what is left, and 0 copies the input's dim unless `allow_zero`."""

    allow_zero: bool = False
    follows_values = True

    def rules(self, s: Solver, x: Tensor, shape: Tensor, y: Tensor) -> Rules:
        s.equals(y.dtype, x.dtype)
        (length,) = s.shape(shape, 1)
        target = yield s.given(shape.elements, meanwhile=lambda: s.equals(y.rank, length))
        source = x.factors
        rest = [axis for axis, size in enumerate(target) if same(size, -1)]
        if len(rest) > 1:
            s.reject("the target {} has more than one -1", tuple(target))
        for size in target:
            if not same(size, -1):
                s.require(size >= (0 if rest else -1), "{} is no size", size)
        dims = [self._dim(s, x, axis, s.simplify(size)) for axis, size in enumerate(target)]
        unsure = [axis for axis, size in enumerate(target) if not s.proves(size >= 0)]
        if rest:
            dims[rest[0]] = _remainder(s, source, tuple(dims), rest[0])
        else:
            for axis in unsure:
                others = product(dims[:axis] + dims[axis + 1 :])
                alone = len(unsure) == 1 and s.is_formula(target[axis])
                left = product(source) // maximum(others, 1) if alone else s.decided_by(shape)
                dims[axis] = s.as_dim(choose(target[axis] < 0, left, dims[axis]))
            same_count(s, source, tuple(map(s.as_dim, dims)))
        s.equals(y.shape, dims)

    def element_at(self, p: Probe, index: Index, x: Tensor, shape: Tensor, y: Tensor) -> Any:
        return p.reshaped(x, index)

    def _dim(self, s: Solver, x: Tensor, axis: int, size: Size) -> Size:
        if self.allow_zero or s.proves(size != 0):
            return size
        if s.proves(x.rank <= axis):
            reason = "a 0 in the target copies axis {}, which {} does not have"
            return size if s.require(size != 0, reason, axis, x) else s.unknown()
        if s.proves(x.rank > axis) or same(size, 0):
            return choose(size == 0, x.shape[axis], size)
        return choose(size == 0, s.unknown(), size)

    def eval(self, x: Array, shape: Array) -> Array:
        target = [int(size) for size in shape.flat]
        if not self.allow_zero:
            target = [size or x.shape[axis] for axis, size in enumerate(target)]
        return x.reshape(target)

    def lower(self, s: Solver, x: Tensor, shape: Tensor, y: Tensor) -> list[Op]:
        return _unless_alike(x, y, ReshapeTo)


@dataclass(frozen=True, eq=False)
class _ToDims(Rearranging, Op):
    dims: Shape

    def map_sizes(self, change: Callable[[Any], Any]) -> Op:
        return type(self)(tuple(map(change, self.dims)))


class ReshapeTo(_ToDims):
    """The primitive under Reshape and Flatten: no 0 copies, and no -1 is left to work out."""

    def rules(self, s: Solver, x: Tensor, y: Tensor) -> Rules:
        s.equals(y.dtype, x.dtype)
        s.equals(y.shape, self.dims)
        same_count(s, (yield s.given(x.shape)), self.dims)

    def element_at(self, p: Probe, index: Index, x: Tensor, y: Tensor) -> Any:
        return p.reshaped(x, index)

    def eval(self, x: Array) -> Array:
        return x.reshape(_numbers(self.dims))


class BroadcastTo(_ToDims):
    """The primitive under Expand: only the input stretches."""

    def rules(self, s: Solver, x: Tensor, y: Tensor) -> Rules:
        s.equals(y.dtype, x.dtype)
        s.equals(y.shape, self.dims)
        broadcasts_to(s, (yield s.given(x.shape)), self.dims, "the input")

    def element_at(self, p: Probe, index: Index, x: Tensor, y: Tensor) -> Any:
        return p.aligned(x, index)

    def eval(self, x: Array) -> Array:
        return np.broadcast_to(x, _numbers(self.dims))


def _numbers(dims: Any) -> list[int]:
    return [int(dim) for dim in dims]


def _unless_alike(x: Tensor, y: Tensor, primitive: type[_ToDims]) -> list[Op]:
    before, after = tuple(x.shape), tuple(y.shape)
    return [] if len(before) == len(after) and all(map(same, before, after)) else [primitive(after)]


def _remainder(s: Solver, source: Shape, target: Shape, axis: int) -> Size:
    """The size that -1 stands for."""
    others = [s.as_dim(dim) for index, dim in enumerate(target) if index != axis]
    for dim in others:
        if not s.require(dim >= 1, "beside -1, the size {} cannot be 0", dim):
            return s.unknown()
    left, right = cancel_dims(s, [s.simplify(d) for d in source], [s.simplify(d) for d in others])
    top, bottom = cancel(product(left), product(right))
    size: Size = s.simplify(top // bottom)
    fits = s.require(size * bottom == top, "the elements of {} must fill {}", source, target)
    return size if fits else s.unknown()


@dataclass(frozen=True)
class Flatten(Rearranging, Op):
    """A matrix: the axes before `axis` make its rows."""

    axis: int = 1
    follows_values = True

    def rules(self, s: Solver, x: Tensor, y: Tensor) -> Rules:
        s.equals(y.dtype, x.dtype)
        dims = yield s.given(x.shape, meanwhile=lambda: s.equals(product(s.shape(y, 2)), x.size))
        axis = self.axis if self.axis == len(dims) else s.axis(self.axis, len(dims))
        s.equals(y.shape, [product(dims[:axis]), product(dims[axis:])])

    def element_at(self, p: Probe, index: Index, x: Tensor, y: Tensor) -> Any:
        return p.reshaped(x, index)

    def eval(self, x: Array) -> Array:
        return x.reshape(math.prod(x.shape[: self.axis]), math.prod(x.shape[self.axis :]))

    def lower(self, s: Solver, x: Tensor, y: Tensor) -> list[Op]:
        return _unless_alike(x, y, ReshapeTo)


@dataclass(frozen=True)
class Expand(Rearranging, Op):
    """Broadcast with a shape, in both directions."""

    follows_values = True

    def rules(self, s: Solver, x: Tensor, shape: Tensor, y: Tensor) -> Rules:
        s.equals(y.dtype, x.dtype)
        s.require(shape.rank <= 1, "{} must be a vector or a scalar", shape)
        dims, target = yield s.given(
            x.shape, shape.elements, meanwhile=lambda: s.equals(y.rank, maximum(x.rank, shape.size))
        )
        s.equals(y.shape, broadcast_shapes(s, dims, [s.new_dim(size) for size in target]))

    def element_at(self, p: Probe, index: Index, x: Tensor, shape: Tensor, y: Tensor) -> Any:
        return p.aligned(x, index)

    def eval(self, x: Array, shape: Array) -> Array:
        return np.broadcast_to(x, np.broadcast_shapes(x.shape, tuple(map(int, shape.flat))))

    def lower(self, s: Solver, x: Tensor, shape: Tensor, y: Tensor) -> list[Op]:
        return _unless_alike(x, y, BroadcastTo)


@dataclass(frozen=True)
class Tile(Rearranging, Op):
    follows_values = True

    def rules(self, s: Solver, x: Tensor, repeats: Tensor, y: Tensor) -> Rules:
        s.equals(y.dtype, x.dtype)
        s.equals(x.rank, s.shape(repeats, 1)[0], "each axis has one count of repeats")
        s.equals(y.rank, x.rank)
        dims, counts = yield s.given(x.shape, repeats.elements)
        for count in counts:
            s.require(count >= 0, "an axis cannot be repeated {} times", count)
        s.equals(y.shape, [dim * count for dim, count in zip(dims, counts)])

    def element_at(self, p: Probe, index: Index, x: Tensor, repeats: Tensor, y: Tensor) -> Any:
        runs = zip(index, p.formulas(repeats), p.dims(x))
        return p.at(
            x, [at if same(n, 1) else p.symbols.split(at, [n, dim])[1] for at, n, dim in runs]
        )

    def eval(self, x: Array, repeats: Array) -> Array:
        if repeats.size != x.ndim:
            raise ValueError(f"{repeats.size} repeats do not fit rank {x.ndim}")
        return np.tile(x, tuple(map(int, repeats.flat)))


@dataclass(frozen=True)
class ReshapeEmpty(Reshape):
    """A 0 may stand beside -1, which then takes what is left of the sizes that are not 0."""

    allow_zero: bool = True

    def rules(self, s: Solver, x: Tensor, shape: Tensor, y: Tensor) -> Rules:
        s.equals(y.dtype, x.dtype)
        target = yield s.given(
            shape.elements, meanwhile=lambda: s.equals(y.rank, s.shape(shape, 1)[0])
        )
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
class ExpandOneWay(Rearranging, Op):
    """Only the tensor stretches: the result has exactly the given shape."""

    follows_values = True

    def rules(self, s: Solver, x: Tensor, shape: Tensor, y: Tensor) -> Rules:
        s.equals(y.dtype, x.dtype)
        s.equals(y.rank, s.shape(shape, 1)[0])
        s.equals(y.shape, (yield s.given(shape.elements)))
        dims, target = yield s.given(x.shape, y.shape)
        broadcasts_to(s, dims, target, "the input")

    def element_at(self, p: Probe, index: Index, x: Tensor, shape: Tensor, y: Tensor) -> Any:
        return p.aligned(x, index)

    def eval(self, x: Array, shape: Array) -> Array:
        return np.broadcast_to(x, tuple(map(int, shape.flat)))
