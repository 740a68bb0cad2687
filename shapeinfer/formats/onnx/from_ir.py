"""From an `onnx_ir.Model` to a Graph, without touching its weights."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import onnx_ir as ir
from onnx import GraphProto, ModelProto, TensorProto

from shapeinfer.errors import ModelError
from shapeinfer.formats.onnx.arrays import array_of
from shapeinfer.formats.onnx.folders import Folder
from shapeinfer.formats.onnx.reader import OnnxSource, read_model
from shapeinfer.graph import Array, Constant, Graph

_NOT_LOADED = "weights-not-loaded"  # a location, as of a file that is absent


def read_ir(model: ir.Model, types_only: bool = False) -> Graph:
    """With `types_only`, what is written from the graph lacks the weights, and never reads them."""
    values = model.graph.initializers.items()
    weights = {name: v.const_value for name, v in values if v.const_value is not None}
    external = [tensor for tensor in weights.values() if isinstance(tensor, ir.ExternalTensor)]
    base = external[0].base_dir if external else None
    held = {
        name: tensor
        for name, tensor in weights.items()
        if tensor.dtype != ir.DataType.STRING and not _lies_in(tensor, base)
    }
    try:
        with _left_out(model, held):
            proto = ir.serde.serialize_model(model)
    except ir.serde.SerdeError as error:
        raise ModelError(f"onnx_ir cannot serialize the model: {error}") from error
    graph = read_model(proto, None if base is None else Folder.of(Path(base, _NOT_LOADED)))
    for name, tensor in held.items():
        home = graph.defaults if name in graph.defaults else graph.constants
        load = functools.partial(_elements, tensor)
        home[name] = Constant(home[name].dtype, home[name].shape, load)
    if not types_only:
        graph.source = source = _WeightsOnDemand(*graph.source)
        source.pending = held
    return graph


class _WeightsOnDemand(OnnxSource):
    """The weights enter the proto when somebody asks for it, to write or to run the model."""

    pending: dict[str, ir.TensorProtocol]

    @property
    def model(self) -> ModelProto:
        model = super().model
        for proto in model.graph.initializer if self.pending else ():
            if proto.name in self.pending:
                proto.CopyFrom(_proto(self.pending[proto.name], proto.name))
                del self.pending[proto.name]
        return model

    @property
    def graph(self) -> GraphProto:
        return self.model.graph


@contextmanager
def _left_out(model: ir.Model, held: Mapping[str, Any]) -> Iterator[None]:
    """Within this, those weights, and the ones that are not loaded, lie in an absent file."""
    values = [value for graph in model.graphs() for value in graph.initializers.values()]
    values = [v for v in values if v.const_value is None or held.get(v.name or "") is v.const_value]
    tensors = [value.const_value for value in values]
    try:
        for value, tensor in zip(values, tensors):
            typed: Any = value if tensor is None else tensor
            if typed.dtype is None or typed.shape is None or not typed.shape.is_static():
                raise ModelError(f"initializer {value.name!r} has neither a tensor nor a full type")
            value.const_value = ir.ExternalTensor(
                _NOT_LOADED,
                None,
                None,
                typed.dtype,
                shape=typed.shape.copy(),
                name=value.name or "",
            )
        yield
    finally:
        for value, tensor in zip(values, tensors):
            value.const_value = tensor


def _proto(tensor: ir.TensorProtocol, name: str = "") -> TensorProto:
    dims = tensor.shape.numpy()
    return TensorProto(name=name, dims=dims, data_type=tensor.dtype, raw_data=tensor.tobytes())


def _elements(tensor: ir.TensorProtocol) -> Array | None:
    try:
        return array_of(_proto(tensor))
    except FileNotFoundError:
        return None
    except (OSError, ValueError) as error:
        raise ModelError(f"cannot read the data of {tensor.name!r}: {error}") from None


def _lies_in(tensor: ir.TensorProtocol, folder: object) -> bool:
    return isinstance(tensor, ir.ExternalTensor) and tensor.base_dir == folder
