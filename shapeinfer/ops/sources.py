"""Ops that make a tensor from nothing, from a shape, or from a few numbers."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from shapeinfer.dims import Real, Size, all_of, ceil_div, implies, maximum
from shapeinfer.dims.reals import InexactError
from shapeinfer.graph import INT32, INT64, Array, Constant, DType, Fact, Op
from shapeinfer.graph.execute import stored_value
from shapeinfer.graph.facts import pack
from shapeinfer.ops.shared.bases import Labelled
from shapeinfer.ops.shared.relations import broadcast_shapes
from shapeinfer.solver import Index, Probe, Rules, Solver, Tensor
from shapeinfer.solver.scopes import Copy


@dataclass(frozen=True)
class Const(Op):
    constant: Constant

    def rules(self, s: Solver, y: Tensor) -> None:
        s.stored(y, self.constant)

    def eval(self) -> Any:
        return stored_value("this constant", self.constant)


@dataclass(frozen=True)
class Formula(Op):
    """The primitive under shape arithmetic: a small tensor whose elements are formulas."""

    fact: Fact

    def rules(self, s: Solver, y: Tensor) -> None:
        s.equals(y, self.fact)

    def eval(self) -> Array:
        if self.fact.value is None or self.fact.value.dtype.hasobject:
            raise ValueError("its symbols have no sizes yet")
        return self.fact.value

    def map_sizes(self, change: Callable[[Any], Any]) -> Op:
        return Formula(self.fact.map_sizes(change))


@dataclass(frozen=True)
class Identity(Copy):
    def lower(self, s: Solver, x: Tensor, y: Tensor) -> list[Op]:
        return []


@dataclass(frozen=True)
class Unknown(Labelled):
    """An op without a rule. Its outputs stay unknown, and inference goes on."""

    label: str
    lacks_rules = True

    def rules(self, s: Solver, inputs: list[Tensor], outputs: list[Tensor]) -> None:
        return None


@dataclass(frozen=True)
class ShapeOf(Op):
    """The dims from `start` up to `end`, which count as in a Python slice."""

    start: int = 0
    end: int | None = None
    dtype: DType = INT64

    def rules(self, s: Solver, x: Tensor, y: Tensor) -> Rules:
        s.equals(y.dtype, self.dtype)
        is_whole = (self.start, self.end) == (0, None)
        dims = yield s.given(
            x.shape, meanwhile=lambda: s.equals(y.shape, [x.rank if is_whole else None])
        )
        dims = dims[self.start : self.end]
        s.equals(y.shape, [len(dims)])
        s.equals(y.value, pack(dims, (len(dims),), self.dtype))

    def eval(self, x: Array) -> Array:
        return np.array(x.shape[self.start : self.end], self.dtype)


@dataclass(frozen=True)
class SizeOf(Op):
    dtype: DType = INT64

    def rules(self, s: Solver, x: Tensor, y: Tensor) -> None:
        s.equals(y.dtype, self.dtype)
        s.equals(y.shape, [])
        s.equals(y.value, pack([x.size], (), self.dtype))

    def eval(self, x: Array) -> Array:
        return np.array(x.size, self.dtype)


@dataclass(frozen=True)
class Fill(Op):
    """A tensor of the given shape, with one value everywhere."""

    follows_values = True

    def rules(self, s: Solver, shape: Tensor, value: Tensor, y: Tensor) -> Rules:
        s.equals(y.dtype, value.dtype)
        s.equals(value.size, 1, "the value to fill with is one number")
        s.equals(y.rank, s.shape(shape, 1)[0])
        s.equals(y.shape, (yield s.given(shape.elements)))

    def element_at(self, p: Probe, index: Index, shape: Tensor, value: Tensor, y: Tensor) -> Any:
        return p.only(value)

    def eval(self, shape: Array, value: Array) -> Array:
        return np.full(tuple(shape.tolist()), value.reshape(()), value.dtype)


@dataclass(frozen=True)
class Range(Op):
    follows_values = True

    def rules(self, s: Solver, start: Tensor, limit: Tensor, delta: Tensor, y: Tensor) -> Rules:
        s.same_dtype(start, limit, delta, y)
        s.equals(y.rank, 1)
        for scalar in (start, limit, delta):
            s.equals(scalar.size, 1, "a range is given by three scalars")

        def scalars() -> None:
            for scalar in (start, limit, delta):
                s.require(scalar.rank <= 1, "{} must be a scalar", scalar)

        ends = [start.elements, limit.elements, delta.elements]
        dtype, lists = yield s.given(y.dtype, ends, meanwhile=scalars)
        (first,), (last,), (step,) = lists
        if dtype.kind not in "iu":
            unknown = [t for t, (e,) in zip((start, limit, delta), lists) if e is None]
            count = (
                s.decided_by(unknown[0]) if unknown else self._float_count(s, dtype, lists, limit)
            )
            s.equals(y.shape, [maximum(count, 0)])
        elif s.require(step != 0, "a range's step cannot be 0"):
            s.equals(y.shape, [maximum(ceil_div(last - first, step), 0)])

    def element_at(
        self, p: Probe, index: Index, start: Tensor, limit: Tensor, delta: Tensor, y: Tensor
    ) -> Any:
        first, step = p.only(start), p.only(delta)
        if y.is_integer:
            return first + index[0] * step
        if not all(isinstance(number, Real | float) for number in (first, step)):
            return None
        return p.counted_in_floats(index[0]) * step + first

    def _float_count(self, s: Solver, dtype: DType, lists: list[list[Any]], limit: Tensor) -> Size:
        (first,), (last,), (step,) = lists
        if isinstance(step, float) and not step:
            s.reject("a range's step cannot be 0")
        if all(isinstance(number, float) for number in (first, last, step)):
            return self.count(*(np.array(number, dtype) for number in (first, last, step)))
        try:
            return s.whole((Real.of(last) - first) / step, up=True)
        except InexactError:
            return s.decided_by(limit)

    def count(self, start: Array, limit: Array, delta: Array) -> int:
        """As in onnxruntime, floats are subtracted in their type and divided in 64 bits."""
        if start.dtype.kind in "iu":
            return max(-((start.item() - limit.item()) // delta.item()), 0)
        wide = np.promote_types(start.dtype, np.float32)
        distance = limit.astype(wide) - start.astype(wide)
        return max(math.ceil(distance.item() / float(delta.item())), 0)

    def eval(self, start: Array, limit: Array, delta: Array) -> Any:
        steps = np.arange(self.count(start, limit, delta))
        return (start.item() + steps * delta.item()).astype(start.dtype)

    def is_disputed(self, *ends: Array) -> bool:
        """Some runtimes add the step up, and round each time."""
        floats = (x for x in ends if x.dtype.kind not in "iu")
        return not all(x.item() % 1 == 0 and abs(x.item()) <= 2**11 * x.itemsize for x in floats)

    def values(self, s: Solver, start: Array, limit: Array, delta: Array) -> Array:
        count = s.result.shape[0]
        assert isinstance(count, int)
        return pack([start.item() + i * delta.item() for i in range(count)], (count,), None)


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
        yield s.given(
            [start.shape, limit.shape, delta.shape],
            meanwhile=lambda: [s.shape(x, 0) for x in (start, limit, delta)],
        )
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
