"""Open whatever the user names as a model, and say plainly what it is if it is none."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

import onnx
from google.protobuf.message import DecodeError

from shapeinfer.errors import ModelError, OptionError
from shapeinfer.formats.onnx.reader import read_model
from shapeinfer.graph import Graph


def load(model: Any) -> Graph:
    if isinstance(model, Graph):
        return model
    if isinstance(model, onnx.ModelProto):
        return read_model(model)
    if isinstance(model, str | os.PathLike):
        path = Path(model)
        if path.suffix == ".onnxtxt":
            return read_model(onnx.parser.parse_model(path.read_text()), path.parent)
        try:
            return read_model(onnx.ModelProto.FromString(path.read_bytes()), path.parent)
        except DecodeError:
            raise ModelError("no model") from None
    raise OptionError(f"a {type(model).__name__} is no model")
