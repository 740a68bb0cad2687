"""Arity, attributes and type constraints, taken from `onnx.defs`."""

from __future__ import annotations

import functools
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import onnx
from onnx.defs import OpSchema

from shapeinfer.formats.onnx.tensors import dtype_of
from shapeinfer.graph import DType, Signature, TypeGroup

if TYPE_CHECKING:
    from shapeinfer.formats.onnx.node import OnnxNode

_MOST_OPSET = 2**31 - 1


@functools.cache
def newest_opsets() -> dict[str, int]:
    versions = onnx.defs.C.schema_version_map()
    return {domain: newest for domain, (_, newest) in versions.items()}


@functools.lru_cache(maxsize=4096)
def find_schema(domain: str, op_type: str, opset: int) -> OpSchema | None:
    try:
        return onnx.defs.get_schema(op_type, min(max(opset, 0), _MOST_OPSET), domain)
    except (onnx.defs.SchemaError, TypeError):
        return None


def is_too_new(domain: str, opset: int) -> bool:
    return opset > newest_opsets().get(domain, opset)


def first_opset(domain: str, op_type: str) -> int | None:
    opsets = range(1, newest_opsets().get(domain, 0) + 1)
    return next((opset for opset in opsets if find_schema(domain, op_type, opset)), None)


@functools.lru_cache(maxsize=4096)
def attributes_of(schema: OpSchema) -> dict[str, Any]:
    """The schema builds them anew each time that it is asked."""
    return schema.attributes


@functools.lru_cache(maxsize=4096)
def _attribute_types(schema: OpSchema) -> tuple[dict[str, int], list[str]]:
    """By name, and the names of the required ones."""
    attributes = attributes_of(schema)
    required = [name for name, attribute in attributes.items() if attribute.required]
    return {name: int(attribute.type) for name, attribute in attributes.items()}, required


def complaint(node: OnnxNode, schema: OpSchema) -> str | None:
    """How a node breaks its schema, naming the opset in which it would not."""
    problem = _mismatch(node, schema)
    if problem is None:
        return None
    versions = sorted(
        {
            other.since_version: other
            for opset in range(1, newest_opsets().get(schema.domain, 0) + 1)
            if (other := find_schema(schema.domain, schema.name, opset))
        }.items()
    )
    fitting = [v for v, other in versions if not _mismatch(node, other)]
    message = f"{problem} in opset {node.opset}"
    if older := [version for version in fitting if version < schema.since_version]:
        changed = min(version for version, _ in versions if version > older[-1])
        return f"{message}; opset {changed} changed {schema.name}, and it is written the older way"
    if fitting:
        return f"{message}; it is written for opset {fitting[0]}, which changed {schema.name}"
    return None if _only_extra_attributes(node, schema) else message


def _only_extra_attributes(node: OnnxNode, schema: OpSchema) -> bool:
    """Attributes that no opset knows are some tool's notes, and change no shape."""
    return _mismatch(node, schema, ignore_extra=True) is None


def _mismatch(node: OnnxNode, schema: OpSchema, ignore_extra: bool = False) -> str | None:
    types, required = _attribute_types(schema)
    extra = [name for name in node.attributes if name not in types]
    if extra and not ignore_extra:
        return f"it has no attribute {extra[0]!r}"
    for name, proto in node.attributes.items():
        if name in types and proto.type not in (0, types[name]):
            return f"its attribute {name!r} must be of type {attributes_of(schema)[name].type.name}"
    for name in required:
        if name not in node.attributes:
            return f"it needs the attribute {name!r}"
    for what, present, low, high in (
        ("inputs", node.inputs, schema.min_input, schema.max_input),
        ("outputs", node.outputs, schema.min_output, schema.max_output),
    ):
        if len(present) < low:
            return f"it has {len(present)} {what} and needs at least {low}"
        if any(present[high:]):
            return f"it has {len(present)} {what} and takes at most {high}"
    return None


def signature_of(node: OnnxNode, schema: OpSchema, wiring: Sequence[Any] | None) -> Signature:
    """The schema's type constraints, by the positions that the node's tensors end up in."""
    positions = range(len(node.inputs)) if wiring is None else wiring
    moved = tuple(p if isinstance(p, int) and p < len(node.inputs) else None for p in positions)
    return _signature(schema, moved, len(node.outputs))


@functools.lru_cache(maxsize=4096)
def _signature(schema: OpSchema, inputs: tuple[int | None, ...], outputs: int) -> Signature:
    allowed = {c.type_param_str: c.allowed_type_strs for c in schema.type_constraints}
    members: dict[str, tuple[list[int], list[int]]] = {}
    sides = ((schema.inputs, inputs), (schema.outputs, range(outputs)))
    for side, (parameters, sources) in enumerate(sides):
        for position, source in enumerate(sources):
            if source is not None and parameters:
                parameter = parameters[min(source, len(parameters) - 1)]
                if parameter.is_homogeneous:
                    members.setdefault(parameter.type_str, ([], []))[side].append(position)
    groups = (
        TypeGroup(tuple(ins), tuple(outs), dtypes)
        for name, (ins, outs) in members.items()
        if (dtypes := _dtypes(*allowed.get(name, [name]))) is not None
    )
    return Signature(tuple(groups))


@functools.cache
def _dtypes(*types: str) -> frozenset[DType] | None:
    """None unless all of them are tensors."""
    are_tensors = all(text.startswith("tensor(") for text in types)
    return frozenset(map(_dtype, types)) if are_tensors else None


@functools.cache
def _dtype(text: str) -> DType:
    return dtype_of(onnx.TensorProto.DataType.Value(re.sub(r"tensor\(|\)", "", text).upper()))
