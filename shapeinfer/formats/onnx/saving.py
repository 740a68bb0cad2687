"""Put a ModelProto on disk, as binary or as text, with its external weights beside it."""

from __future__ import annotations

import filecmp
import os
import shutil
from collections.abc import Iterator
from itertools import count, zip_longest
from pathlib import Path

import onnx
from google.protobuf.message import EncodeError
from onnx import ModelProto, TensorProto

from shapeinfer.errors import WriteError
from shapeinfer.formats.atomic import replacing, write_atomically, writing
from shapeinfer.formats.onnx import protos
from shapeinfer.formats.onnx.tensors import external_file, text_of

_LARGEST_FILE = 2**31 - 1  # protobuf's limit


def save(model: ModelProto, folder: Path | None, path: Path) -> None:
    """`folder` is where the model's external data lies now. `model` is changed to suit `path`."""
    with writing(path):
        copies = _relocate(model, folder, path) if folder else {}
    data = _text(model, path) if path.suffix.lower() == ".onnxtxt" else _binary(model, path)
    made: list[Path] = []
    try:
        for source, copy in copies.items():
            with replacing(copy) as file, source.open("rb") as weights:
                shutil.copyfileobj(weights, file)
            made.append(copy)
        write_atomically(path, data)
    except WriteError:
        for copy in made:
            copy.unlink()
        raise


def absent_files(model: ModelProto, folder: Path | None) -> list[str]:
    """The external files that `save` cannot carry along: missing, or outside the model's folder."""
    absent = (t for t in _external(model) if external_file(t, folder) is None)
    entries = (entry for tensor in absent for entry in tensor.external_data)
    return list(dict.fromkeys(text_of(e.value) for e in entries if e.key == "location"))


def _external(model: ModelProto) -> list[TensorProto]:
    return [t for t in protos.stored_tensors(model) if t.data_location == TensorProto.EXTERNAL]


def _relocate(model: ModelProto, folder: Path, path: Path) -> dict[Path, Path]:
    """Point external tensors at files in the folder of `path`, and list the copies to make.

    No existing file is overwritten, since another model may read it.
    """
    home, target = Path(os.path.realpath(path.parent)), Path(os.path.realpath(path))
    names = (home / f"{path.name}{f'.{n}' if n else ''}.data" for n in count())
    places: dict[Path, Path] = {}
    for tensor in _external(model):
        source = external_file(tensor, folder)
        if source == target:
            raise WriteError(f"cannot write {path}: it holds the model's weights")
        if source is None or home == folder.resolve():
            continue
        if source not in places:
            places[source] = source if source.is_relative_to(home) else _free(names, source)
        for entry in tensor.external_data:
            if entry.key == "location":
                entry.value = places[source].relative_to(home).as_posix()
    return {source: place for source, place in places.items() if not place.exists()}


def _free(names: Iterator[Path], source: Path) -> Path:
    """The next name that is unused, or that already holds a copy of `source`."""
    return next(
        name
        for name in names
        if not name.is_symlink() and (not name.exists() or filecmp.cmp(source, name, shallow=False))
    )


def _binary(model: ModelProto, path: Path) -> bytes:
    try:
        data = model.SerializeToString(deterministic=True)
        if len(data) <= _LARGEST_FILE:
            return data
    except (EncodeError, ValueError):
        pass
    raise WriteError(f"cannot write {path}: a model above 2 GB needs its weights as external data")


def _text(model: ModelProto, path: Path) -> bytes:
    """The onnx package prints some weights as `...`, so the text is read back and compared."""
    for tensor in protos.attribute_tensors(model):
        # Here a name means nothing. The parser takes no quoted one, and needs one before `[`.
        tensor.name = "stored" if tensor.data_location == TensorProto.EXTERNAL else ""
    try:
        text = onnx.printer.to_text(model)
        again = protos.stored_tensors(onnx.parser.parse_model(text))
        if all(_alike(*pair) for pair in zip_longest(protos.stored_tensors(model), again)):
            return text.encode()
    except (onnx.parser.ParseError, EncodeError, RuntimeError, TypeError, ValueError):
        pass
    raise WriteError(f"cannot write {path}: ONNX text cannot hold this model; write a .onnx file")


def _alike(a: TensorProto | None, b: TensorProto | None) -> bool:
    if a is None or b is None or (a.data_type, a.dims) != (b.data_type, b.dims):
        return False
    if a.external_data or b.external_data or a.data_type == TensorProto.STRING:
        return (a.external_data, a.string_data) == (b.external_data, b.string_data)
    return onnx.numpy_helper.to_array(a).tobytes() == onnx.numpy_helper.to_array(b).tobytes()
