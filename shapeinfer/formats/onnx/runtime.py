"""Run an ONNX model on onnxruntime, with every top-level tensor as an output."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import ModelProto, TensorProto

from shapeinfer.errors import KernelError, OptionError
from shapeinfer.formats.onnx import protos, saving
from shapeinfer.formats.onnx.arrays import code_of, dtype_of, tensor_of
from shapeinfer.formats.onnx.reader import OnnxSource
from shapeinfer.formats.onnx.tensors import constant_of, external_file
from shapeinfer.graph import Graph, Label
from shapeinfer.graph.execute import Filler, NodeError

Shapes = Mapping[str, Sequence[Label]]
_FATAL_ONLY = 4


class Session:
    def __init__(
        self, graph: Graph, shapes: Shapes, fill: Filler, outputs_only: bool = False
    ) -> None:
        """`shapes` replace those of the inputs. `fill` stands in for weights that are absent.

        With `outputs_only`, the model keeps its own outputs and its stored shapes.
        """
        self._runtime = runtime = _import_onnxruntime()
        self._graph = graph
        source = graph.source
        if not isinstance(source, OnnxSource):
            raise OptionError("onnxruntime runs ONNX models only; use the numpy backend")
        options = runtime.SessionOptions()
        options.graph_optimization_level = runtime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.log_severity_level = _FATAL_ONLY
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        model = _runnable(source, shapes, fill)
        if not outputs_only:
            _expose(model)
        if source.folder is not None:
            key = "session.model_external_initializers_file_folder_path"
            options.add_session_config_entry(key, str(saving.without_links(model, source.folder)))
        try:
            self._session = runtime.InferenceSession(
                model.SerializeToString(), options, providers=["CPUExecutionProvider"]
            )
        except Exception as error:  # its errors share no base class
            raise KernelError(f"onnxruntime cannot load the model: {_brief(error)}") from None

    def run(self, feeds: Mapping[str, Any]) -> dict[str, Any]:
        """Every computed tensor. Those of a type that numpy lacks come without their elements."""
        wanted = self._session.get_outputs()
        opaque = {o.name: dtype for o in wanted if (dtype := _opaque_dtype(o.type)) is not None}
        plain = [output.name for output in wanted if output.name not in opaque]
        given = {name: self._feed(value) for name, value in feeds.items()}
        quiet = self._runtime.RunOptions()
        quiet.log_severity_level = _FATAL_ONLY
        try:
            values = dict(zip(plain, self._session.run(plain, given, quiet))) if plain else {}
            if opaque:
                given = {name: self._feed(value, wrap=True) for name, value in feeds.items()}
                results = self._session.run_with_ort_values(list(opaque), given, quiet)
                for (name, dtype), result in zip(opaque.items(), results):
                    values[name] = np.ma.masked_all(result.shape(), dtype)  # type: ignore[no-untyped-call]
        except Exception as error:
            raise self._blamed(error) from None
        return values

    def _feed(self, value: Any, wrap: bool = False) -> Any:
        if isinstance(value, dict):
            return {key: item.item() for key, item in value.items()}
        if not isinstance(value, np.ndarray) or (_is_numpys_own(value.dtype) and not wrap):
            return value
        wrapper = self._runtime.OrtValue.ortvalue_from_numpy_with_onnx_type
        return wrapper(np.asarray(value, order="C"), code_of(value.dtype))

    def _blamed(self, error: Exception) -> KernelError:
        found = re.search(r"node\. Name:'(.+?)' Status Message: (.*)", str(error), re.DOTALL)
        node = next((n for n in self._graph.nodes if found and n.name == found[1]), None)
        return NodeError(node, _brief(found[2])) if node and found else KernelError(_brief(error))


def _import_onnxruntime() -> Any:
    try:
        import onnxruntime
    except ImportError:
        raise OptionError(
            "this backend needs the extra shapeinfer[onnxruntime]: pip install onnxruntime"
        ) from None
    return onnxruntime


def _brief(error: object) -> str:
    return " ".join(str(error).split())


def _is_numpys_own(dtype: np.dtype[Any]) -> bool:
    return dtype.type.__module__ == "numpy"


def _opaque_dtype(type_name: str) -> np.dtype[Any] | None:
    """The dtype in `tensor(bfloat16)`, if onnxruntime cannot hand it over as an array."""
    name = type_name.removeprefix("tensor(").removesuffix(")").upper()
    code = dict(TensorProto.DataType.items()).get(name)
    return dtype_of(code) if code and not _is_numpys_own(dtype_of(code)) else None


def _runnable(source: OnnxSource, shapes: Shapes, fill: Filler) -> ModelProto:
    """A copy with no weight absent."""
    model = protos.copied(source.model)
    for info in model.graph.input:
        if info.name in shapes:
            dims = [dim if isinstance(dim, int) else None for dim in shapes[info.name]]
            code = info.type.tensor_type.elem_type
            info.type.CopyFrom(onnx.helper.make_tensor_type_proto(code, dims))
    for tensor in protos.external_tensors(model):
        if external_file(tensor, source.folder) is None:
            tensor.CopyFrom(tensor_of(fill(constant_of(tensor, None)), tensor.name))
    return model


def _expose(model: ModelProto) -> None:
    """Make every top-level tensor an output, and drop the stored shapes, which may be stale."""
    top = model.graph
    del top.output[:]
    top.output.extend(onnx.ValueInfoProto(name=n) for node in top.node for n in node.output if n)
    for body in protos.bodies(model):
        del body.value_info[:]
