"""Kernels from `onnx.reference`, for ops that have none of their own."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np
import onnx

from shapeinfer.formats.onnx.node import OnnxNode
from shapeinfer.graph import STRING, Op
from shapeinfer.graph.op import Arity
from shapeinfer.graph.operands import stated_cost


class WithReferenceKernel(Op):
    """An op's rules, with the onnx package's implementation of the node as its kernel."""

    def __init__(self, op: Op, node: OnnxNode) -> None:
        self.op = op
        self._node = node

    def __repr__(self) -> str:
        return repr(self.op)

    @property
    def name(self) -> str:
        return self.op.name

    @property
    def attributes(self) -> dict[str, Any]:
        return self.op.attributes

    @property
    def arity(self) -> Arity:
        return self.op.arity

    def rules(self, *args: Any) -> Any:
        return self.op.rules(*args)

    def cost(self, *operands: Any) -> Any:
        return stated_cost(self.op, *operands)

    def eval(self, *inputs: Any) -> tuple[Any, ...]:
        present = self._node.inputs
        feeds = {f"in{i}": value for i, value in enumerate(inputs[: len(present)]) if present[i]}
        results = map(_strings_as_objects, self._evaluator.run(None, feeds))
        return tuple(next(results) if wanted else None for wanted in self._node.outputs)

    @functools.cached_property
    def _evaluator(self) -> Any:
        from onnx.reference import ReferenceEvaluator

        node = self._node
        inputs = [f"in{i}" if present else "" for i, present in enumerate(node.inputs)]
        outputs = [f"out{i}" if wanted else "" for i, wanted in enumerate(node.outputs)]
        proto = onnx.helper.make_node(node.op_type, inputs, outputs, domain=node.proto.domain)
        proto.attribute.extend(node.attributes.values())
        ports = [
            [onnx.helper.make_empty_tensor_value_info(name) for name in names if name]
            for names in (inputs, outputs)
        ]
        graph = onnx.helper.make_graph([proto], node.op_type, ports[0], ports[1])
        return ReferenceEvaluator(graph, opsets=node.reader.opsets)


def _strings_as_objects(value: Any) -> Any:
    is_text = isinstance(value, np.ndarray) and value.dtype.kind in "SU"
    return value.astype(STRING) if is_text else value
