"""A TensorFlow node as adapters see it: attributes to read, and a graph to spell it in."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from shapeinfer.errors import ModelError
from shapeinfer.formats.tensorflow.nodes import Body, TfNode
from shapeinfer.formats.tensorflow.tensors import constant_of, dtype_of, labels_of, text_of
from shapeinfer.graph import INT64, Array, DType, Graph, Op

if TYPE_CHECKING:
    from shapeinfer.formats.tensorflow.translation import Translator

MOST_PORTS = 100_000
_REQUIRED: Any = object()


class Spelling:
    """Nodes that agree in their attributes and settings share one."""

    def __init__(self, translator: Translator, node: TfNode, ports_read: int) -> None:
        self.translator = translator
        self.node = node
        self.op_type = node.op
        self.ports_read = ports_read  # one more than the last output that the graph reads
        self.graph = Graph(node.op)
        self.has_subgraphs = False

    def __str__(self) -> str:
        return str(self.node)

    def add(self, op: Op, *inputs: Any) -> str:
        """An input is a tensor's name, None where absent, or an array for a constant."""
        return self.graph.add(op, inputs)

    def add_many(self, op: Op, count: int, *inputs: Any) -> list[str]:
        return self.graph.add(op, inputs, count)

    def attr(self, name: str, default: Any = _REQUIRED) -> Any:
        """Lists come as tuples, text as str, a shape as labels, and a function as its `Graph`."""
        if name in self.node.attrs:
            return self._value(self.node.attrs[name])
        if default is _REQUIRED:
            raise ModelError(f"{self} lacks the attribute {name!r}")
        return default

    def flag(self, name: str, default: bool = False) -> bool:
        return bool(self.attr(name, default))

    def count(self, name: str) -> int:
        """An attribute that tells a number of outputs."""
        count = self.attr(name)
        if not isinstance(count, int) or not 0 <= count <= MOST_PORTS:
            raise ModelError(f"the attribute {name!r} of {self} must be from 0 to {MOST_PORTS:,}")
        return count

    def one_of(self, name: str, *choices: str) -> str:
        """A text attribute. The first choice is the default."""
        text: str = self.attr(name, choices[0])
        if text not in choices:
            raise ModelError(f"the attribute {name!r} of {self} must be {' or '.join(choices)}")
        return text

    def sizes(self, name: str) -> tuple[int | None, ...] | None:
        """A shape attribute; None where it is absent or the rank is unknown."""
        dims = self.attr(name, None)
        return None if dims is None else tuple(d if isinstance(d, int) else None for d in dims)

    def dtype(self, name: str, default: Any = _REQUIRED) -> DType:
        dtype = self.attr(name, default)
        if dtype is None:
            raise NotImplementedError  # a resource or a variant
        if not isinstance(dtype, np.dtype):
            raise ModelError(f"the attribute {name!r} of {self} is no dtype")
        return dtype

    def number(self, value: float, dtype: str = "T") -> Array:
        """A scalar of the dtype in an attribute."""
        return np.array(value).astype(self.dtype(dtype))

    def _value(self, value: Any) -> Any:
        if isinstance(value, Body):  # the nodes that we rebuild hold plain Python values
            self.has_subgraphs = True
            return self.translator.subgraph(value)
        if isinstance(value, list):
            return tuple(map(self._value, value))
        if isinstance(value, int):
            return value
        kind = value.WhichOneof("value")
        if kind not in (None, "list"):
            return self._item(kind, getattr(value, kind))
        listed = value.list.ListFields()
        return tuple(self._item(field.name, item) for field, items in listed for item in items)

    def _item(self, kind: str, item: Any) -> Any:
        match kind:
            case "s":
                return text_of(item)
            case "type":
                return dtype_of(item)
            case "shape":
                return labels_of(item)
            case "tensor":
                return constant_of(item, str(self))
            case "func":
                self.has_subgraphs = True
                return self.translator.function(item.name, item.attr, str(self))
            case "placeholder":
                raise ModelError(f"{self} refers to the attribute {item!r}, which no call sets")
        return item


def ints(*values: Any) -> Array:
    return np.array(values, INT64)
