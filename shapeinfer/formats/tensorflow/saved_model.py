"""A SavedModel's folder: find a signature in it, and write it anew."""

from __future__ import annotations

import filecmp
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from google.protobuf import text_format
from google.protobuf.message import DecodeError
from tensorboard.compat.proto import meta_graph_pb2

from shapeinfer.errors import ModelError, UnknownNameError, WriteError
from shapeinfer.formats.atomic import write_atomically, writing
from shapeinfer.formats.tensorflow.messages import SavedModelFile
from shapeinfer.formats.tensorflow.nodes import tensor_name
from shapeinfer.formats.tensorflow.tensors import dtype_of, labels_of
from shapeinfer.graph import Declared, Label
from shapeinfer.words import some

FILES = ("saved_model.pb", "saved_model.pbtxt")
_PARTS = ("variables", "assets", "assets.extra", "keras_metadata.pb")


class SavedModel(NamedTuple):
    """One signature of a SavedModel."""

    folder: Path
    proto: Any
    position: int  # of the signature's graph in `proto`
    inputs: dict[str, Declared]
    outputs: list[str]
    keys: dict[str, str]  # by the names of the inputs and outputs
    other_outputs: list[str]  # of the graph's other signatures
    notes: list[str]

    @property
    def graph_def(self) -> Any:
        return self.proto.meta_graphs[self.position].graph_def


def load(folder: Path, wanted: str | None = None) -> SavedModel:
    proto = _parsed(folder)
    graphs = sorted(
        enumerate(proto.meta_graphs), key=lambda g: g[1].meta_info_def.tags[:] != ["serve"]
    )
    if not graphs:
        raise ModelError("the SavedModel holds no graph")
    known = list(dict.fromkeys(name for _, graph in graphs for name in _names(graph.signature_def)))
    if wanted is not None and wanted not in known:
        raise UnknownNameError("signature", wanted, known)
    position, graph = next(g for g in graphs if wanted is None or wanted in g[1].signature_def)
    name = wanted or _serving_signature(graph.signature_def)
    signature = graph.signature_def[name]
    inputs, outputs = _dense(signature.inputs), _dense(signature.outputs)
    pairs = ", ".join(f"{key} is {info.name}" for key, info in inputs + outputs)
    notes = [f"in the signature {name}, {pairs}"]
    if wanted is None and (unread := [other for other in known if other != name]):
        notes.append(f"--signature reads another: {some(unread, 8)}")
    others = (graph.signature_def[other] for other in _names(graph.signature_def) if other != name)
    return SavedModel(
        folder,
        proto,
        position,
        {tensor_name(info.name): Declared(dtype_of(info.dtype), _dims(info)) for _, info in inputs},
        list(dict.fromkeys(tensor_name(info.name) for _, info in outputs)),
        _keys(inputs + outputs),
        [tensor_name(info.name) for other in others for _, info in _dense(other.outputs)],
        notes,
    )


def file_meant(path: Path, source: Path) -> Path | None:
    """The graph's file, if `path` names a SavedModel: that file, a folder, or no suffix."""
    if path.name in FILES:
        return path
    if not (os.path.isdir(path) or not (path.suffix or os.path.lexists(path))):
        return None
    names = (name for folder in (path, source) for name in FILES if os.path.isfile(folder / name))
    return path / next(names, FILES[0])


def save(model: SavedModel, graph_def: Any, file: Path) -> None:
    """With copies of the variables and assets. Those of another model are not overwritten."""
    proto = SavedModelFile.FromString(model.proto.SerializeToString())
    proto.meta_graphs[model.position].graph_def.CopyFrom(graph_def)
    is_binary = file.name == FILES[0]
    data = (
        proto.SerializeToString(deterministic=True)
        if is_binary
        else text_format.MessageToString(proto).encode()
    )
    copies = {}
    with writing(file):
        if not file.parent.parent.is_dir():
            raise WriteError(f"cannot write {file.parent}: there is no folder {file.parent.parent}")
        for source in _belongings(model.folder):
            copy = file.parent / source.relative_to(model.folder)
            if not os.path.lexists(copy):
                copies[copy] = source
            elif not copy.samefile(source) and not filecmp.cmp(source, copy, shallow=False):
                raise WriteError(f"cannot write {file.parent}: {copy} belongs to another model")
    write_atomically(file, data, copies, makes_folder=True)


def _belongings(folder: Path) -> list[Path]:
    parts = [folder / name for name in _PARTS]
    return sorted(path for part in parts for path in (part, *part.rglob("*")) if path.is_file())


def _keys(ports: list[tuple[str, Any]]) -> dict[str, str]:
    keys: dict[str, str] = {}
    for key, info in ports:
        keys.setdefault(tensor_name(info.name), key)
    return keys


def _names(signatures: Mapping[str, Any]) -> list[str]:
    return sorted(name for name in signatures if not name.startswith("__"))


def _dims(info: Any) -> tuple[Label, ...] | None:
    return labels_of(info.tensor_shape) if info.HasField("tensor_shape") else None


def _serving_signature(signatures: Mapping[str, Any]) -> str:
    names = _names(signatures)
    if "serving_default" in names:
        return "serving_default"
    if not names:
        raise ModelError("the SavedModel has no signature; save it with one")
    return "serve" if "serve" in names else names[0]


def _dense(tensors: Mapping[str, Any]) -> list[tuple[str, Any]]:
    """The signature's tensors by their keys, with a sparse or ragged one taken apart."""
    found = []
    for key in sorted(tensors):
        info = tensors[key]
        parts = info.composite_tensor.components[:] or [info]
        if info.HasField("coo_sparse"):
            parts = [meta_graph_pb2.TensorInfo(name=v) for _, v in info.coo_sparse.ListFields()]
        found += [(f"{key}/{n}" if len(parts) > 1 else key, part) for n, part in enumerate(parts)]
    return found


def _parsed(folder: Path) -> Any:
    binary, text = (folder / name for name in FILES)
    model = SavedModelFile()
    try:
        if binary.is_file():
            model.ParseFromString(binary.read_bytes())
        elif text.is_file():
            text_format.Parse(text.read_bytes(), model, allow_unknown_field=True)
        else:
            raise ModelError(f"{folder} is a folder without a saved_model.pb")
    except OSError as error:
        raise ModelError(f"cannot read {error.filename}: {error.strerror}") from None
    except (DecodeError, text_format.Error, UnicodeError, RecursionError) as error:
        raise ModelError(f"{folder} holds no valid SavedModel: {str(error)[:200]}") from None
    return model
