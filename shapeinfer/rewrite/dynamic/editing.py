"""The changes to one node, made once the search has ended."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from shapeinfer.dims import Dim, Size, Symbol, product, same, substitute, symbols_of
from shapeinfer.graph import INT64, DType, Node, Op
from shapeinfer.graph.facts import pack
from shapeinfer.ops.axes import Transpose
from shapeinfer.ops.bodies import own_inputs
from shapeinfer.ops.casts import Cast
from shapeinfer.ops.gathering import Gather
from shapeinfer.ops.reshaping import Reshape
from shapeinfer.rewrite import Formulas, Patch
from shapeinfer.rewrite.dynamic.layouts import Axis, Flow, batch_axis, before_batch, quotient
from shapeinfer.solution import Scope


class Editor:
    """Edits change `op` and `inputs`, and may add nodes before the node."""

    def __init__(
        self,
        patch: Patch,
        formulas: Formulas,
        numbers: Mapping[Symbol, int],
        scope: Scope,
        node: Node,
        flows: Sequence[Flow | None],
    ) -> None:
        self.op: Op = node.op
        self.inputs: list[Any] = list(node.inputs)
        self._patch, self._formulas, self._numbers = patch, formulas, numbers
        self._scope, self._node, self._flows = scope, node, flows

    def finish(self) -> None:
        while self.inputs and not isinstance(self.inputs[-1], np.ndarray) and not self.inputs[-1]:
            self.inputs.pop()
        counts = own_inputs(self._node.op)
        self._patch.replace(self._node, self.op, self.inputs[: counts[0] if counts else None])

    def add(self, op: Op, *inputs: Any) -> str:
        name: str = self._patch.add(op, inputs)
        return name

    def become(self, op: Op, *inputs: Any) -> None:
        self.op, self.inputs = op, list(inputs)

    def set(self, position: int, operand: Any) -> None:
        self.inputs += [None] * (position + 1 - len(self.inputs))
        self.inputs[position] = operand

    def tensor(self, sizes: Sequence[Size], shape: tuple[int, ...], dtype: DType = INT64) -> Any:
        value = pack([substitute(size, self._numbers) for size in sizes], shape, INT64)
        if not value.dtype.hasobject:
            if dtype.kind == "i":  # a mark for "to the end" stays one
                value = value.clip(np.iinfo(dtype).min, np.iinfo(dtype).max)
            return value.astype(dtype)
        formulas = self._formulas if self._formulas.plan(value, INT64) else self._own_formulas()
        if dtype.kind in "iu":
            return formulas.tensor(value, dtype)
        return self.add(Cast(dtype), formulas.tensor(value, INT64))

    def _own_formulas(self) -> Formulas:
        """For a size that data or rounding decides, which only the node's operands tell."""
        formulas = Formulas(self._patch, {}, self._scope.sizes, self._formulas)
        of, given = formulas.recipes.of, formulas.recipes.given
        for name, flow in zip(self._node.inputs, self._flows):
            if flow is None or flow.axes is None or (fact := self._scope.exact(name)).content:
                continue
            formulas.reveal(name, [substitute(axis.size, self._numbers) for axis in flow.axes])
            value = flow.value if flow.is_sized else fact.value
            if value is not None and value.ndim == 1 and fact.dtype == INT64:
                for k, element in enumerate(value.tolist()):
                    if isinstance(size := substitute(element, self._numbers), Dim):
                        picked = of(Gather(), given(self._patch.ref(name)), [k])
                        formulas.remember(pack([size], (1,), INT64), INT64, picked)
        return formulas

    def vector(self, sizes: Sequence[Size]) -> Any:
        return self.tensor(sizes, (len(sizes),))

    def set_sizes(self, position: int, sizes: Sequence[Size]) -> None:
        """The operand keeps its dtype, and stays a scalar if it is one."""
        names = self._node.inputs
        old = self._scope[names[position]] if names[position:] and names[position] else None
        shape = () if old and old.shape == () and len(sizes) == 1 else (len(sizes),)
        self.set(
            position,
            self.tensor(sizes, shape, INT64 if old is None or old.dtype is None else old.dtype),
        )

    def target(self, source: Sequence[Size], dims: Sequence[Size]) -> Any:
        """A Reshape's target: a constant where 0 and -1 can say it."""
        source, dims = ([substitute(d, self._numbers) for d in each] for each in (source, dims))
        target = [
            0
            if not isinstance(dim, int) and axis < len(source) and same(dim, source[axis])
            else dim
            for axis, dim in enumerate(dims)
        ]
        left = [axis for axis, dim in enumerate(target) if not isinstance(dim, int)]
        # A -1 would hide that an axis does not split evenly, and cannot stand beside an empty one.
        if len(left) == 1 and same(product(source), product(dims)):
            others = (dim for axis, dim in enumerate(dims) if axis != left[0])
            if not any(map(_may_be_empty, others)):
                target[left[0]] = -1
                return self.vector(target)
        return self.vector(dims if left else target)

    def reshaped(self, name: Any, source: Sequence[Size], dims: Sequence[Size]) -> Any:
        if _are_same(source, dims):
            return name
        return self.add(Reshape(), name, self.target(source, dims))

    def moved(self, name: Any, have: Sequence[Axis], want: Sequence[Axis]) -> Any:
        """The same rows, with the batch where `want` has it."""
        op, inputs = self.moving(name, have, want)
        return self.add(op, *inputs)

    def moving(self, name: Any, have: Sequence[Axis], want: Sequence[Axis]) -> tuple[Op, list[Any]]:
        """The last node of `moved`."""
        source, dims = ([axis.size for axis in axes] for axes in (have, want))
        if batch_axis(have) is not None and before_batch(have).old != before_batch(want).old:
            split, perm = _turn(have, want)
            name = self.reshaped(name, source, split)
            source = [split[axis] for axis in perm]
            if _are_same(source, dims):
                return Transpose(perm), [name]
            name = self.add(Transpose(perm), name)
        return Reshape(), [name, self.target(source, dims)]


Edit = Callable[[Editor], None]


def _turn(have: Sequence[Axis], want: Sequence[Axis]) -> tuple[list[Size], tuple[int, ...]]:
    """A shape in which one Transpose moves the batch, and that Transpose."""
    start, end = before_batch(have), before_batch(want)
    for axes, other, is_source in ((have, end, True), (want, start, False)):
        at = batch_axis(axes)
        assert at is not None
        rest = [index for index in range(len(axes)) if index != at]
        places = [k for k in range(len(axes)) if _olds(axes, rest[:k]) == other.old]
        if axes[at].is_batch and places:
            goal = batch_axis(want if is_source else have)
            rest.insert(goal if goal in places and goal is not None else places[0], at)
            if is_source:
                return [axis.size for axis in axes], tuple(rest)
            return [axes[index].size for index in rest], tuple(map(rest.index, range(len(axes))))
    rows = next(f.size for axis in have for f in axis.factors if f.is_batch)
    outer, both = (start, end) if start.old < end.old else (end, start)
    between = quotient(both.size, outer.size)
    inner = quotient(product(axis.size for axis in have), both.size * rows)
    middle = [rows, between] if start.old < end.old else [between, rows]
    return [outer.size, *middle, inner], (0, 2, 1, 3)


def _olds(axes: Sequence[Axis], indices: Sequence[int]) -> Size:
    return product(axes[index].old for index in indices)


def _are_same(a: Sequence[Size], b: Sequence[Size]) -> bool:
    return len(a) == len(b) and all(map(same, a, b))


def _may_be_empty(size: Size) -> bool:
    return same(size, 0) or any(symbol.low < 1 for symbol in symbols_of(size))
