"""A ModelProto as the bytes that its file's suffix calls for."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import zip_longest
from pathlib import Path

import onnx
from google.protobuf import json_format, text_format
from google.protobuf.message import EncodeError
from onnx import ModelProto, TensorProto

from shapeinfer.errors import WriteError
from shapeinfer.formats import suffixes
from shapeinfer.formats.onnx import protos
from shapeinfer.formats.onnx.arrays import array_of

_LARGEST_FILE = 2**31 - 1  # protobuf's limit
_FAILURES = (
    onnx.parser.ParseError, json_format.Error, text_format.Error,
    EncodeError, RuntimeError, TypeError, ValueError,
)  # fmt: skip


def encoded(model: ModelProto, path: Path) -> bytes:
    """Text is read back and compared: the onnx package prints some weights as `...`."""
    suffix = path.suffix.lower()
    if suffix not in suffixes.TEXT:
        return _binary(model, path)
    try:
        text, again = _as_text(model, suffix)
        if all(a == b for a, b in zip_longest(_numbers(model), _numbers(again))):
            return text.encode()
    except _FAILURES:
        pass
    raise WriteError(f"cannot write {path}: ONNX text cannot hold this model; write a .onnx file")


def _binary(model: ModelProto, path: Path) -> bytes:
    try:
        data = model.SerializeToString(deterministic=True)
        if len(data) <= _LARGEST_FILE:
            return data
    except (EncodeError, ValueError):
        pass
    raise WriteError(f"cannot write {path}: a model above 2 GB needs its weights as external data")


def _as_text(model: ModelProto, suffix: str) -> tuple[str, ModelProto]:
    if suffix in suffixes.JSON:
        text = json_format.MessageToJson(model, preserving_proto_field_name=True)
        return text, json_format.Parse(text, ModelProto())
    if suffix in suffixes.TEXT_PROTO:
        text = text_format.MessageToString(model)
        return text, text_format.Parse(text, ModelProto())
    for tensor in protos.attribute_tensors(model):
        # Here a name means nothing. The parser takes no quoted one, and needs one before `[`.
        tensor.name = "stored" if tensor.data_location == TensorProto.EXTERNAL else ""
    text = onnx.printer.to_text(model)
    return text, onnx.parser.parse_model(text)


def _numbers(model: ModelProto) -> Iterator[object]:
    """All that printing could round or leave out."""
    for tensor in protos.stored_tensors(model):
        yield tensor.data_type, tensor.dims[:], tensor.external_data[:], tensor.string_data[:]
        if not tensor.external_data and tensor.data_type != TensorProto.STRING:
            yield array_of(tensor).tobytes()
    for body in protos.bodies(model):
        yield [repr((a.f, *a.floats)) for node in body.node for a in node.attribute]
