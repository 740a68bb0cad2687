"""Collect the nodes of one GraphProto, at the model's own opset."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import GraphProto, NodeProto

from shapeinfer.errors import ModelError
from shapeinfer.formats.onnx import schemas
from shapeinfer.formats.onnx.arrays import tensor_of
from shapeinfer.graph import INT64, Array, Constant, Graph
from shapeinfer.ops.sources import Const, ShapeOf
from shapeinfer.rewrite.names import Namer


class OpsetError(ModelError):
    """The model's opset has no way to say what a rewrite needs, and opset `needed` has."""

    def __init__(self, message: str, needed: int) -> None:
        super().__init__(message, needed)
        self.needed = needed

    def __str__(self) -> str:
        return str(self.args[0])


class Emitter:
    """An input is a tensor's name, "" where absent, or an array."""

    def __init__(
        self, graph: Graph, proto: GraphProto, opset: int, names: Namer, outer: Emitter | None
    ) -> None:
        self.graph = graph
        self.proto = proto
        self.opset = opset
        self.names = names
        held = {n.outputs[0]: n.op.constant for n in graph.nodes if isinstance(n.op, Const)}
        own = graph.constants | held
        self._constants: ChainMap[str, Constant] = (
            outer._constants.new_child(own) if outer else ChainMap(own)
        )
        self._written: dict[Any, str] = {}
        whole = (n for n in graph.nodes if n.origin is None and n.op == ShapeOf())
        self._shapes = {node.inputs[0]: node.outputs[0] for node in whole}

    def needs(self, opset: int, what: str) -> None:
        if self.opset < opset:
            problem = f"{what} needs opset {opset}, and the model has opset {self.opset}"
            raise OpsetError(problem, opset)

    def constant(self, name: str) -> Array | None:
        constant = self._constants.get(name)
        return constant.load() if constant else None

    def attribute(self, name: str, what: str, input_since: int) -> Any:
        """A constant input as the attribute that it is in the model's opset. None where absent."""
        if not name:
            return None
        value = self.constant(name)
        if value is None:
            self.needs(input_since, f"computing {what} at run time")
        return None if value is None else value.ravel().tolist()

    def node(
        self, op_type: str, inputs: Iterable[Any], outputs: Sequence[str], **attributes: Any
    ) -> NodeProto:
        """Attributes that are None or empty are left out."""
        if schemas.find_schema("", op_type, self.opset) is None:
            opsets = range(self.opset, schemas.newest_opsets()[""] + 1)
            self.needs(next(n for n in opsets if schemas.find_schema("", op_type, n)), op_type)
        proto = self.proto.node.add(op_type=op_type, input=self.inputs(inputs), output=outputs)
        for name, value in attributes.items():
            if value is not None and not (isinstance(value, tuple | list) and not value):
                proto.attribute.append(onnx.helper.make_attribute(name, value))
        return proto

    def step(self, op_type: str, *inputs: Any, result: str = "") -> str:
        """A node on the way to a result, written once."""
        names = self.inputs(inputs)
        if (key := (op_type, *names)) not in self._written:
            self._written[key] = result or self.names.fresh(op_type.lower())
            self.node(op_type, names, [self._written[key]])
        return self._written[key]

    def shape(self, tensor: str) -> str:
        """One Shape node serves all who need a part of it, and a new node that gives it whole."""
        return self.step("Shape", tensor, result=self._shapes.get(tensor, ""))

    def inputs(self, given: Iterable[Any]) -> list[str]:
        names = [self.name(each) for each in given]
        while names and not names[-1]:
            names.pop()
        return names

    def name(self, given: Any) -> str:
        """A constant without a name becomes an initializer when the first node reads it."""
        if not isinstance(given, str):
            return self._initializer(
                given if isinstance(given, np.ndarray) else np.array(given, INT64)
            )
        if not self.graph.is_unnamed(given):
            return given
        if (value := self.constant(given)) is None:
            raise ModelError("a rewrite needs a constant whose bytes are in a file that is absent")
        return self._initializer(value)

    def _initializer(self, value: Array) -> str:
        tensor = tensor_of(value)
        if (key := tensor.SerializeToString()) not in self._written:
            self._written[key] = tensor.name = self.names.fresh("constant")
            self.proto.initializer.append(tensor)
        return self._written[key]
