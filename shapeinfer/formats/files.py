"""Open whatever the user names as a model, by its content rather than its suffix."""

from __future__ import annotations

import io
import os
import re
import sys
from pathlib import Path
from typing import Any, Protocol

import onnx
from google.protobuf import json_format, text_format
from google.protobuf.message import DecodeError

from shapeinfer.errors import ModelError, OptionError
from shapeinfer.formats import foreign, suffixes
from shapeinfer.formats.onnx.folders import Folder, real
from shapeinfer.formats.onnx.reader import read_model
from shapeinfer.formats.onnx.schemas import newest_opsets
from shapeinfer.graph import Graph

_SAVED_MODEL_FILES = ("saved_model.pb", "saved_model.pbtxt")
_NO_SIGNATURES = "only a SavedModel has signatures, and this model is none"
_ONNX_START = b"\x08"  # the tag of `ir_version`
_GRAPH_DEF_STARTS = (b"\x0a", b"\x12", b"\x22")  # of `node`, `library` and `versions`
# The built-in ones come from the C++ parser's number conversions.
_SYNTAX_ERRORS = (
    onnx.parser.ParseError, json_format.Error, text_format.Error,
    DecodeError, ValueError, IndexError, RuntimeError,
)  # fmt: skip
_OLD_PARSER = (
    "; this release of onnx reads no node names or quoted names: upgrade it, or use a .onnx file"
)
_COMMENTS = re.compile(r"(?:\s|#.*)*")


class _TensorFlowReader(Protocol):
    def read_graph_def(self, proto: Any) -> Graph: ...
    def read_bytes(self, data: bytes) -> Graph: ...
    def read_text(self, text: str) -> Graph: ...
    def read_saved_model(self, folder: Path, signature: str | None) -> Graph: ...


def load(model: Any, signature: str | None = None) -> Graph:
    if isinstance(model, Graph):
        return model
    if signature is not None and not isinstance(model, str | os.PathLike):
        raise OptionError(_NO_SIGNATURES)
    if isinstance(model, onnx.ModelProto):
        return read_model(model)
    if (onnx_ir := sys.modules.get("onnx_ir")) and isinstance(model, onnx_ir.Model):
        from shapeinfer.formats.onnx.from_ir import read_ir

        return read_ir(model)
    if getattr(getattr(model, "DESCRIPTOR", None), "name", "") == "GraphDef":
        return _tensorflow().read_graph_def(model)
    if not isinstance(model, str | os.PathLike):
        kinds = "a path, an onnx.ModelProto, an onnx_ir.Model, a GraphDef or a shapeinfer.Graph"
        raise OptionError(f"the model must be {kinds}, and is of type {type(model).__name__}")
    if model == "":
        raise ModelError("the model's path is empty")
    try:
        return _read(Path(model), signature)
    except OSError as error:
        raise ModelError(f"cannot read {model}: {error.strerror or error}") from None
    except ModelError as error:
        raise ModelError(f"{model}: {error}") from None


def _tensorflow() -> _TensorFlowReader:
    try:
        from shapeinfer.formats.tensorflow import reader
    except ModuleNotFoundError as error:
        if not str(error.name).startswith("tensorboard"):
            raise
        raise ModelError(
            "TensorFlow graphs need the extra shapeinfer[tensorflow]: pip install tensorboard"
        ) from None
    return reader


def _read(path: Path, signature: str | None) -> Graph:
    if "\0" in str(path):
        raise ModelError("a path cannot hold a NUL character")
    folder = path.parent if path.name in _SAVED_MODEL_FILES and path.exists() else path
    if folder.is_dir():
        if not any((folder / name).is_file() for name in _SAVED_MODEL_FILES):
            if (folder / "model.weights.h5").is_file():
                raise ModelError(foreign.KERAS)
            raise ModelError("it is a folder, and no SavedModel; name the model's file")
        return _tensorflow().read_saved_model(real(folder), signature)
    data = path.read_bytes()
    if what := foreign.recognize(data):
        raise ModelError(what)
    if signature is not None:
        raise OptionError(f"{path}: {_NO_SIGNATURES}")
    if model := _binary_onnx(data):
        return read_model(model, Folder.of(path))
    suffix = path.suffix.lower()
    if suffix in suffixes.TEXT or not re.search(rb"[\x00-\x08\x0e-\x1a]", data[:4096]):
        try:
            return _read_text(data, path)
        except ModelError as error:
            raise ModelError(f"{error}{foreign.colour_advice(data)}") from None
    if data.startswith(_GRAPH_DEF_STARTS):
        return _tensorflow().read_bytes(data)
    if data.startswith(_ONNX_START):
        raise ModelError("it starts like an ONNX model, but is truncated or damaged")
    raise ModelError("it is neither an ONNX model nor a TensorFlow graph")


def _binary_onnx(data: bytes) -> onnx.ModelProto | None:
    try:
        model = onnx.ModelProto.FromString(data)
    except (DecodeError, UnicodeError):
        return None
    return model if model.HasField("graph") else None


def _read_text(data: bytes, path: Path) -> Graph:
    try:
        text = io.TextIOWrapper(io.BytesIO(data), "utf-8-sig").read()
    except UnicodeDecodeError as error:
        raise ModelError(f"it is no UTF-8 text (byte {error.start}); save it as UTF-8") from None
    start = _COMMENTS.sub("", text[:100_000], count=1)
    if re.match(r"(node|library|versions)\s*:?\s*[{<]", start):
        return _tensorflow().read_text(text)
    try:
        if re.match(r"ir_version\s*:", start):
            model = text_format.Parse(text, onnx.ModelProto())
        elif start.startswith("{") and re.search(r'"ir_?[vV]ersion"\s*:', text):
            model = json_format.Parse(text, onnx.ModelProto())
        elif re.match(r"<\s*\w+\s*:|\w+\s*\(", start) or path.suffix.lower() in suffixes.ONNX_TEXT:
            model = onnx.parser.parse_model(text)
        else:
            raise ModelError("it is text, but neither an ONNX model nor a TensorFlow graph")
    except _SYNTAX_ERRORS as error:
        advice = _OLD_PARSER if newest_opsets()[""] < 23 else ""
        raise ModelError(f"it is no valid ONNX text: {_one_line(error)}{advice}") from None
    return read_model(model, Folder.of(path))


def _one_line(error: Exception) -> str:
    detail = error.args[0] if error.args else ""
    text = detail.decode(errors="replace") if isinstance(detail, bytes) else str(detail)
    return " ".join(part[:160] for part in text.splitlines())[:400]
