"""Stands in for `onnx.shape_inference`."""

from __future__ import annotations

import logging
import os
from pathlib import Path

from google.protobuf.message import DecodeError
from onnx import ModelProto
from onnx.checker import ValidationError
from onnx.shape_inference import InferenceError

from shapeinfer.compat.annotating import with_types
from shapeinfer.errors import ModelError, WriteError
from shapeinfer.formats.onnx import protos
from shapeinfer.formats.onnx.folders import Folder
from shapeinfer.formats.onnx.reader import read_model
from shapeinfer.formats.onnx.saving import save

__all__ = ["InferenceError", "infer_shapes", "infer_shapes_path"]

logger = logging.getLogger(__name__)


def infer_shapes(
    model: ModelProto | bytes,
    check_type: bool = False,
    strict_mode: bool = False,
    data_prop: bool = False,
) -> ModelProto:
    """A copy of the model with each tensor's formula in `value_info`.

    Args:
        model: a model, or its bytes.
        check_type: raise `InferenceError` where an op does not take its inputs' dtypes.
        strict_mode: raise it where the model is malformed or cannot run, or where the graph
            contradicts a stored type.
        data_prop: has no effect, since values are always followed.
    """
    if isinstance(model, bytes):
        try:
            model = ModelProto.FromString(model)
        except DecodeError:
            raise ValueError("the bytes are no ONNX model") from None
    if not isinstance(model, ModelProto):
        advice = "; for a path, use infer_shapes_path()" * isinstance(model, str | os.PathLike)
        raise TypeError(f"infer_shapes only accepts ModelProto or bytes, not {type(model)}{advice}")
    return _inferred(model, None, check_type, strict_mode)


def infer_shapes_path(
    model_path: str | os.PathLike[str],
    output_path: str | os.PathLike[str] = "",
    check_type: bool = False,
    strict_mode: bool = False,
    data_prop: bool = False,
) -> None:
    """The same from file to file, by default in place. External weights are carried along."""
    for path in (model_path, output_path):
        if not isinstance(path, str | os.PathLike):
            advice = "; for a model, use infer_shapes()" * isinstance(path, ModelProto)
            raise TypeError(f"infer_shapes_path only accepts paths, not {type(path)}{advice}")
    try:
        model = ModelProto.FromString(Path(model_path).read_bytes())
    except (OSError, DecodeError) as error:
        raise ValidationError(f"cannot read {model_path}: {error}") from None
    folder = Folder.of(model_path)
    inferred = _inferred(model, folder, check_type, strict_mode)
    try:
        save(inferred, folder, Path(output_path or model_path))
    except WriteError as error:
        raise ValidationError(str(error)) from None


def _inferred(
    model: ModelProto, folder: Folder | None, check_type: bool, strict_mode: bool
) -> ModelProto:
    try:
        return with_types(read_model(model, folder), check_type, strict_mode)
    except ModelError as error:
        if strict_mode:
            raise InferenceError(str(error)) from None
        logger.warning("no shapes are inferred: %s", error)
        return protos.copied(model)
