"""What an op's `cost` sees of its tensors, and how it is asked."""

from __future__ import annotations

import inspect
from typing import Any

from shapeinfer.dims import Size, as_size, product
from shapeinfer.graph.facts import Fact, Shape
from shapeinfer.graph.op import Op


class ShapeNotKnown(Exception):
    """A count needs a shape that inference left open."""


class Operand:
    """A tensor after inference. Reading a shape that is not known leaves the node uncounted."""

    def __init__(self, fact: Fact) -> None:
        self._fact = fact

    @property
    def shape(self) -> Shape:
        dims: Any = self._fact.shape
        if dims is None or any(dim is None for dim in dims):
            raise ShapeNotKnown
        return tuple(dims)

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> Size:
        return product(self.shape)

    @property
    def element(self) -> Size | None:
        """Its one integer, where the input sizes tell it."""
        value = self._fact.value
        return None if value is None or value.size != 1 else as_size(value.item())

    def number(self, otherwise: Size) -> Size:
        return otherwise if (element := self.element) is None else element


def stated_cost(op: Op, *operands: Any) -> Any:
    """What the op's `cost` gives. Without one, that is 0 for our own ops and None for others."""
    cost = getattr(type(op), "cost", None)
    if inspect.isfunction(cost) and "cost" not in getattr(op, "__dataclass_fields__", ()):
        return cost(op, *operands)
    is_ours = type(op).__module__.startswith("shapeinfer.")
    return 0 if is_ours and not op.lacks_rules else None
