"""ONNX's dtypes, types and stored tensors."""

from __future__ import annotations

import functools
import math
from pathlib import Path

import numpy as np
import onnx
from onnx import GraphProto, SparseTensorProto, TensorProto, TypeProto

from shapeinfer import limits
from shapeinfer.errors import ModelError
from shapeinfer.formats.onnx.arrays import array_of
from shapeinfer.formats.onnx.arrays import code_of as code_of
from shapeinfer.formats.onnx.arrays import dtype_of as dtype_of
from shapeinfer.formats.onnx.folders import Folder
from shapeinfer.graph import Array, Constant, Declared, Label


def declared_type(proto: TypeProto) -> Declared:
    match proto.WhichOneof("value"):
        case "tensor_type" | "sparse_tensor_type" as field:
            tensor = getattr(proto, field)
            shape = tuple(map(_label, tensor.shape.dim[:])) if tensor.HasField("shape") else None
            return Declared(dtype_of(tensor.elem_type) if tensor.elem_type else None, shape)
        case "sequence_type":
            return Declared(None, None, "sequence", declared_type(proto.sequence_type.elem_type))
        case "optional_type":
            return Declared(None, None, "optional", declared_type(proto.optional_type.elem_type))
        case "map_type":
            key, values = proto.map_type.key_type, declared_type(proto.map_type.value_type)
            return Declared(dtype_of(key) if key else None, None, "map", values)
    return Declared()


def _label(dim: onnx.TensorShapeProto.Dimension) -> Label:
    if dim.HasField("dim_value"):
        return dim.dim_value if dim.dim_value >= 0 else None
    return text_of(dim.dim_param) or None


def text_of(field: str | bytes) -> str:
    """protobuf hands over a string field as bytes where it is not UTF-8."""
    return field if isinstance(field, str) else field.decode(errors="replace")


def constant_of(proto: TensorProto, folder: Folder | None) -> Constant:
    shape = tuple(proto.dims[:])
    if len(shape) > limits.RANK or min(shape, default=0) < 0:
        raise ModelError(f"tensor {proto.name!r} has the impossible dims {list(shape)[:8]}")
    return Constant(dtype_of(proto.data_type), shape, functools.partial(_load, proto, folder))


def sparse_constant_of(proto: SparseTensorProto, folder: Folder | None) -> Constant:
    values, shape = constant_of(proto.values, folder), tuple(proto.dims)

    def load() -> Array | None:
        stored, where = values.load(), _load(proto.indices, folder)
        if stored is None or where is None:
            return None
        dense = np.zeros(math.prod(shape), values.dtype)
        try:
            dense[where if where.ndim == 1 else np.ravel_multi_index(tuple(where.T), shape)] = (
                stored
            )
        except (IndexError, TypeError, ValueError):
            raise ModelError(f"the indices of {proto.values.name!r} do not fit its dims") from None
        return dense.reshape(shape)

    return Constant(values.dtype, shape, load)


def initializers(graph: GraphProto, folder: Folder | None) -> tuple[dict[str, Constant], list[str]]:
    """By name, and the names that are stored twice. Those must be alike."""
    stored = [(t.name, constant_of(t, folder)) for t in graph.initializer]
    stored += [(t.values.name, sparse_constant_of(t, folder)) for t in graph.sparse_initializer]
    found, twice = dict(stored), []
    if len(found) < len(stored):
        protos: list[object] = [*graph.initializer, *graph.sparse_initializer]
        last = dict(zip((name for name, _ in stored), protos))
        for (name, constant), proto in zip(stored, protos):
            if constant is not found[name]:
                if proto != last[name] and not _alike(constant, found[name]):
                    raise ModelError(f"initializer {name!r} is defined twice, differently")
                twice.append(name)
    return found, twice


def _alike(a: Constant, b: Constant) -> bool:
    if (a.dtype, a.shape) != (b.dtype, b.shape):
        return False
    ours, theirs = a.load(), b.load()
    return ours is not None and theirs is not None and np.array_equal(ours, theirs)


def location_of(proto: TensorProto) -> str:
    return text_of(next((e.value for e in proto.external_data if e.key == "location"), ""))


def external_file(proto: TensorProto, folder: Folder | None) -> Path | None:
    """The file that holds a tensor's bytes, unless it is absent or out of the model's reach."""
    return folder.find(location_of(proto)) if folder else None


def _load(proto: TensorProto, folder: Folder | None) -> Array | None:
    try:
        if proto.data_location == TensorProto.EXTERNAL:
            if (path := external_file(proto, folder)) is None:
                return None
            proto = _with_bytes(proto, path)
        return array_of(proto)
    except OSError as error:
        raise ModelError(f"cannot read the data of {proto.name!r}: {error.strerror}") from None
    except (ValueError, TypeError, IndexError, OverflowError):
        dims = list(proto.dims)
        raise ModelError(f"the bytes of tensor {proto.name!r} do not fit its dims {dims}") from None


def _with_bytes(proto: TensorProto, path: Path) -> TensorProto:
    entries = {entry.key: entry.value for entry in proto.external_data}
    most = math.prod(proto.dims) * dtype_of(proto.data_type).itemsize
    with path.open("rb") as file:
        file.seek(int(entries.get("offset", 0)))
        data = file.read(min(int(entries.get("length", most)), most + 1))
    return TensorProto(name=proto.name, dims=proto.dims, data_type=proto.data_type, raw_data=data)
