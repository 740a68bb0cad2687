"""Which op a node stands for: by its function, its adapter, or its schema's body."""

from __future__ import annotations

from typing import NamedTuple

from shapeinfer.errors import ModelError, ShapeInferError
from shapeinfer.formats.onnx import schemas
from shapeinfer.formats.onnx.node import OnnxNode
from shapeinfer.formats.onnx.reference import WithReferenceKernel
from shapeinfer.formats.onnx.table import BEYOND_THE_SPEC, Adapter, Wired, find_adapter
from shapeinfer.graph import Constant, Op, Signature
from shapeinfer.ops.sources import Unknown

_PLUGIN_SUFFIX = "_TRT"  # TensorRT finds its plugins by name, whatever their domain


class Translation(NamedTuple):
    op: Op
    kind: str
    signature: Signature | None
    wiring: tuple[int | Constant | None, ...] | None
    captures: list[str]


def translated(node: OnnxNode, domain: str, kind: str) -> Translation:
    """A node that calls no function of the model."""
    schema, wiring = node.schema, None
    is_too_new = schemas.is_too_new(domain, node.opset)
    op = _by_schema(node, domain, is_too_new) if schema else _without_schema(node, domain)
    if op is None:
        graphs = [name for name, attribute in node.attributes.items() if attribute.HasField("g")]
        node.graphs(*graphs)  # an op without a rule still waits for what its subgraphs read
        op = Unknown(kind)
    if isinstance(op, Wired):
        wiring = tuple(
            source if source is None or isinstance(source, int | Constant) else Constant.of(source)
            for source in op.inputs
        )
        op = op.op
    elif schema and not op.has_kernel and not op.lacks_rules:
        op = WithReferenceKernel(op, node)
    signature = schemas.signature_of(node, schema, wiring) if schema and not is_too_new else None
    return Translation(op, kind, signature, wiring, node.captures)


def _by_schema(node: OnnxNode, domain: str, is_too_new: bool) -> Op | Wired | None:
    schema = node.schema
    assert schema is not None
    if is_too_new and node.attributes.keys() - schemas.attributes_of(schema).keys():
        return None  # a newer opset changed the op
    if problem := schemas.complaint(node, schema):
        if is_too_new:
            return None
        raise ModelError(f"{node} is malformed: {problem}")
    if adapter := find_adapter(domain, node.op_type, node.opset):
        return _adapted(adapter, node)
    if schema.has_function:  # type: ignore[attr-defined]
        return node.reader.call(node, schema.function_body, hidden=True)
    return None


def _without_schema(node: OnnxNode, domain: str) -> Op | Wired | None:
    """Plugins sit in ONNX's own domains too, under any name. Those get no built-in rule."""
    op_type = node.op_type
    adapter = find_adapter(domain, op_type, node.opset)
    if adapter is None and op_type.endswith(_PLUGIN_SUFFIX):
        adapter = find_adapter(domain := "", op_type, 1)
    if domain not in schemas.newest_opsets():
        return _adapted(adapter, node) if adapter else None
    if adapter and (domain, op_type) in BEYOND_THE_SPEC:
        if (attributes := BEYOND_THE_SPEC[domain, op_type]) is None:
            return _adapted(adapter, node)
        if node.attributes.keys() <= attributes and (op := _if_it_fits(adapter, node)):
            return op
    elif adapter and schemas.is_too_new(domain, node.opset):
        return _if_it_fits(adapter, node)  # the installed onnx package is older than the op
    node.reader.defects.check_unknown(node, domain)
    return None


def _if_it_fits(adapter: Adapter, node: OnnxNode) -> Op | Wired | None:
    try:
        op = _adapted(adapter, node)
    except ModelError:
        return None
    misfit = isinstance(op, Op) and op.arity.complaint(node.inputs, len(node.outputs))
    return None if misfit else op


def _adapted(adapter: Adapter, node: OnnxNode) -> Op | Wired:
    try:
        return adapter(node)
    except ShapeInferError:
        raise
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        raise ModelError(f"{node} has attributes that do not fit it: {error}") from error
