"""Stands in for `onnx_ir.passes.common.ShapeInferencePass`."""

from __future__ import annotations

import logging
from collections.abc import Iterator

import onnx_ir as ir
from onnx import GraphProto, TypeProto
from onnx.shape_inference import InferenceError

from shapeinfer.compat.annotating import with_types
from shapeinfer.errors import ShapeInferError
from shapeinfer.formats.onnx.from_ir import read_ir

__all__ = ["ShapeInferencePass", "infer_shapes"]

logger = logging.getLogger(__name__)


class ShapeInferencePass(ir.passes.InPlacePass):
    """Gives each value its type and formula. Where inference fails, it warns and changes nothing.

    The flags are those of `shapeinfer.compat.onnx.infer_shapes`.
    """

    def __init__(
        self, check_type: bool = True, strict_mode: bool = True, data_prop: bool = True
    ) -> None:
        super().__init__()
        self.check_type = check_type
        self.strict_mode = strict_mode
        self.data_prop = data_prop

    def call(self, model: ir.Model) -> ir.passes.PassResult:
        try:
            typed = with_types(read_ir(model, types_only=True), self.check_type, self.strict_mode)
        except (InferenceError, ShapeInferError) as error:
            logger.warning("shape inference failed, and the model is unchanged: %s", error)
            return ir.passes.PassResult(model, modified=False)
        changes = [_retype(value, proto) for value, proto in _pairs(model.graph, typed.graph)]
        return ir.passes.PassResult(model, modified=any(changes))


def infer_shapes(
    model: ir.Model, *, check_type: bool = True, strict_mode: bool = True, data_prop: bool = True
) -> ir.Model:
    """Run the pass on the model, and return that."""
    return ShapeInferencePass(check_type, strict_mode, data_prop)(model).model


def _pairs(graph: ir.Graph, proto: GraphProto) -> Iterator[tuple[ir.Value, TypeProto]]:
    """Each value that the graph or one below it defines, with its inferred type."""
    types = {info.name: info.type for info in (*proto.value_info, *proto.output, *proto.input)}
    values = [*graph.inputs, *(value for node in graph for value in node.outputs)]
    yield from ((value, types[value.name]) for value in values if value.name in types)
    makers = {name: node for node in proto.node for name in node.output if name}
    for node in graph:
        maker = next((makers[value.name] for value in node.outputs if value.name in makers), None)
        for attribute in maker.attribute if maker else ():
            if attribute.HasField("g"):
                yield from _pairs(node.attributes[attribute.name].as_graph(), attribute.g)


def _retype(value: ir.Value, proto: TypeProto) -> bool:
    if proto.HasField("map_type"):  # onnx_ir has no such type
        return False
    before = value.type, value.shape
    if (kind := ir.serde.deserialize_type_proto_for_type(proto)) is not None:
        value.type = kind
        value.shape = ir.serde.deserialize_type_proto_for_shape(proto)
    return before != (value.type, value.shape)
