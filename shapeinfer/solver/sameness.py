"""Proof that two tensors hold the same elements, so that data gives both the same count."""

from __future__ import annotations

from collections.abc import Hashable
from typing import TYPE_CHECKING

from shapeinfer.dims import same

if TYPE_CHECKING:
    from shapeinfer.solver.tensor import Tensor

_DEPTH = 6


class Rearranging:
    """Marks an op whose output, if it is as large as its first input, has that one's elements."""


class Converting:
    """Marks an op that turns False and True into 0 and 1."""


def elements_key(x: Tensor) -> Hashable:
    """Equal for tensors with the same elements, in whatever order and shape."""
    return _key(_source(x), _DEPTH)


def holds_flags(x: Tensor) -> bool:
    """Whether its elements are those of a bool tensor."""
    dtype = _source(x).known.dtype
    return dtype is not None and dtype.kind == "b"


def _source(x: Tensor) -> Tensor:
    while True:
        x = _original(x)
        step = x.producer
        is_kept = step and isinstance(step.node.op, Rearranging | Converting)
        source = step.inputs[0] if step and is_kept else None
        if not step or source is None or not (source.known.resolved and x.known.resolved):
            return x
        if isinstance(step.node.op, Converting) and not (x.is_integer and holds_flags(source)):
            return x
        if not same(source.size, x.size):
            return x
        x = source


def _original(x: Tensor) -> Tensor:
    while isinstance(x.origin, type(x)):
        x = x.origin
    return x


def _key(x: Tensor, depth: int) -> Hashable:
    """Equal for tensors that are equal: ops that follow values have no chance in them."""
    x = _original(x)
    step, value = x.producer, x.known.value
    if value is not None and not value.dtype.hasobject:
        return value.dtype, value.shape, value.tobytes()
    if value is not None:
        return x.key or x
    if not depth or step is None or not step.node.op.follows_values or x not in step.outputs:
        return x
    operands = (operand and _key(operand, depth - 1) for operand in step.inputs)
    return id(step.node.op), step.outputs.index(x), *operands
