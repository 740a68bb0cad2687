"""An ONNX node as adapters see it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from onnx import AttributeProto, NodeProto
from onnx.defs import OpSchema

from shapeinfer.errors import ModelError
from shapeinfer.formats.onnx.schemas import attributes_of
from shapeinfer.formats.onnx.tensors import (
    constant_of,
    declared_type,
    dtype_of,
    sparse_constant_of,
    text_of,
)
from shapeinfer.graph import Array, DType, Graph

if TYPE_CHECKING:
    from shapeinfer.formats.onnx.reader import Reader

_REQUIRED: Any = object()


class OnnxNode:
    """Adapters read attributes and counts only: nodes that agree in those share one op."""

    def __init__(
        self,
        reader: Reader,
        proto: NodeProto,
        inputs: list[str],
        attributes: dict[str, AttributeProto],
        opset: int,
        schema: OpSchema | None,
    ) -> None:
        self.reader = reader
        self.proto = proto
        self.op_type = proto.op_type
        self.attributes = attributes
        self.opset = opset
        self.schema = schema
        self.inputs = tuple(map(bool, inputs))  # which are present
        self.outputs = tuple(map(bool, proto.output))
        self.captures: list[str] = []

    def __str__(self) -> str:
        label = self.proto.name or next(filter(None, self.proto.output), "")
        return f"node {label} ({self.op_type})"

    def has_input(self, position: int) -> bool:
        return position < len(self.inputs) and self.inputs[position]

    def has_output(self, position: int) -> bool:
        return position < len(self.outputs) and self.outputs[position]

    def attr(self, name: str, default: Any = _REQUIRED) -> Any:
        """The attribute, or the schema's default, or `default`.

        Lists come as tuples, text as str, a tensor as a `Constant` and a type as a `Declared`.
        """
        proto = self.attributes.get(name)
        if proto is None and self.schema and (known := attributes_of(self.schema).get(name)):
            proto = known.default_value if known.default_value.type else None
        if proto is not None:
            return self._value(proto)
        if default is _REQUIRED:
            raise ModelError(f"{self} lacks the attribute {name!r}")
        return default

    def flag(self, name: str, default: bool = False) -> bool:
        return bool(self.attr(name, default))

    def one_of(self, name: str, *choices: str) -> str:
        """A text attribute with few valid values. The first serves where it is absent or empty."""
        text: str = self.attr(name, "") or choices[0]
        if text not in choices:
            raise ModelError(f"{self} has {name} {text!r}, which is none of {', '.join(choices)}")
        return text

    def dtype(self, name: str) -> DType | None:
        """An attribute that holds a data type; 0 counts as absent."""
        code = self.attr(name, 0)
        return dtype_of(code) if code else None

    def ints(self, name: str) -> Array | None:
        """An attribute as the int64 input that later opsets made of it."""
        value = self.attr(name, None)
        return None if value is None else np.array(value, np.int64)

    def graphs(self, *names: str) -> list[Graph]:
        """Subgraphs, closed: the outer tensors that any of them reads become the last inputs of
        each, and of the node. `captures` lists them."""
        for name in names:
            if name not in self.attributes or not self.attributes[name].HasField("g"):
                raise ModelError(f"{self} lacks the graph attribute {name!r}")
        graphs, self.captures = self.reader.subgraphs(
            self, [self.attributes[name].g for name in names]
        )
        return graphs

    def _value(self, proto: AttributeProto) -> Any:
        folder = self.reader.folder
        match proto.type or _guessed_type(proto):
            case AttributeProto.INT:
                return proto.i
            case AttributeProto.FLOAT:
                return proto.f
            case AttributeProto.STRING:
                return text_of(proto.s)
            case AttributeProto.INTS:
                return tuple(proto.ints)
            case AttributeProto.FLOATS:
                return tuple(proto.floats)
            case AttributeProto.STRINGS:
                return tuple(map(text_of, proto.strings))
            case AttributeProto.TENSOR:
                return constant_of(proto.t, folder)
            case AttributeProto.TENSORS:
                return tuple(constant_of(tensor, folder) for tensor in proto.tensors)
            case AttributeProto.SPARSE_TENSOR:
                return sparse_constant_of(proto.sparse_tensor, folder)
            case AttributeProto.TYPE_PROTO:
                return declared_type(proto.tp)
        raise ModelError(f"the attribute {proto.name!r} of {self} has a type that does not fit")


def _guessed_type(proto: AttributeProto) -> int:
    """Files of IR version 1 leave the type out."""
    kinds = {"i": "INT", "f": "FLOAT", "s": "STRING", "t": "TENSOR"}
    present = [field.name for field, _ in proto.ListFields() if field.name != "name"]
    names = [kinds.get(name, name.upper()) for name in present]
    return next((int(getattr(AttributeProto, n)) for n in names if hasattr(AttributeProto, n)), 0)
