"""Find the serving signature in a SavedModel's folder."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from google.protobuf import text_format
from google.protobuf.message import DecodeError
from tensorboard.compat.proto import meta_graph_pb2

from shapeinfer.errors import ModelError
from shapeinfer.formats.tensorflow.messages import SavedModelFile
from shapeinfer.formats.tensorflow.nodes import tensor_name
from shapeinfer.formats.tensorflow.tensors import dtype_of, labels_of
from shapeinfer.graph import Declared, Label


class SavedModel(NamedTuple):
    graph_def: Any
    inputs: dict[str, Declared]
    outputs: list[str]
    note: str


def load(folder: Path) -> SavedModel:
    graphs = sorted(_meta_graphs(folder), key=lambda g: g.meta_info_def.tags[:] != ["serve"])
    if not graphs:
        raise ModelError("the SavedModel holds no graph")
    name = _serving_signature(graphs[0].signature_def)
    signature = graphs[0].signature_def[name]
    inputs, outputs = _dense(signature.inputs), _dense(signature.outputs)
    names = ", ".join(f"{key} is {info.name}" for key, info in inputs + outputs)
    return SavedModel(
        graphs[0].graph_def,
        {tensor_name(info.name): Declared(dtype_of(info.dtype), _dims(info)) for _, info in inputs},
        list(dict.fromkeys(tensor_name(info.name) for _, info in outputs)),
        f"in the signature {name}, {names}",
    )


def _dims(info: Any) -> tuple[Label, ...] | None:
    return labels_of(info.tensor_shape) if info.HasField("tensor_shape") else None


def _serving_signature(signatures: Mapping[str, Any]) -> str:
    names = sorted(name for name in signatures if not name.startswith("__"))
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
        found += [(key, part) for part in parts]
    return found


def _meta_graphs(folder: Path) -> Any:
    binary, text = folder / "saved_model.pb", folder / "saved_model.pbtxt"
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
    return model.meta_graphs
