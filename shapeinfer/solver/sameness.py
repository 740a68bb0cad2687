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


def elements_key(x: Tensor) -> Hashable:
    """Equal for tensors with the same elements, in whatever order and shape."""
    while True:
        x = _original(x)
        step = x.producer
        source = step.inputs[0] if step and isinstance(step.node.op, Rearranging) else None
        if source is None or not (source.known.resolved and x.known.resolved):
            return _key(x, _DEPTH)
        if not same(source.size, x.size):
            return _key(x, _DEPTH)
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
