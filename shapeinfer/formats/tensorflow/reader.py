"""From a GraphDef or a SavedModel to a Graph."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from google.protobuf import text_format
from google.protobuf.message import DecodeError
from tensorboard.compat.proto.graph_pb2 import GraphDef

from shapeinfer.errors import ModelError
from shapeinfer.formats.tensorflow import saved_model
from shapeinfer.formats.tensorflow.checkpoint import Checkpoint
from shapeinfer.formats.tensorflow.nicknames import nicknames
from shapeinfer.formats.tensorflow.nodes import Index, TfNode, node_of, owner
from shapeinfer.formats.tensorflow.saved_model import SavedModel
from shapeinfer.formats.tensorflow.tensors import dtype_of, labels_of
from shapeinfer.formats.tensorflow.translation import Translator, VariableReader, stored_constant
from shapeinfer.graph import Constant, Declared, Graph

_PLACEHOLDERS = ("Placeholder", "PlaceholderV2")
_WITHOUT_SCALAR_PLACEHOLDERS = range(22)  # these versions write an unknown rank as no dims


class TensorFlowSource(NamedTuple):
    """`Graph.source` of a graph that was read from TensorFlow."""

    graph_def: Any
    saved_model: SavedModel | None = None


def read_bytes(data: bytes) -> Graph:
    try:
        return read_graph_def(GraphDef.FromString(data))
    except DecodeError as error:
        raise ModelError(f"the bytes are no TensorFlow GraphDef: {error}") from None


def read_text(text: str) -> Graph:
    try:
        proto = text_format.Parse(text, GraphDef())
    except (text_format.Error, RecursionError) as error:
        raise ModelError(f"the text is no TensorFlow GraphDef: {str(error)[:200]}") from None
    return read_graph_def(proto)


def read_graph_def(proto: Any) -> Graph:
    """The outputs are those of the nodes on which no other depends."""
    nodes = [node_of(node) for node in proto.node]
    index = Index(nodes)
    for node in nodes:
        if missing := [name for name in node.controls if index.producer(name) is None]:
            raise ModelError(f"{node} runs after {owner(missing[0])!r}, which is not defined")
    used = {owner(name) for node in nodes for name in node.sources}
    running = Index(node for node in nodes if node.op != "Assert" or node.name in used)
    graph = _graph(proto, running, {}, (), None)
    ends = [node for node in graph.nodes if used.isdisjoint(map(owner, node.outputs))]
    ends = [node for node in ends if node.kind != "Const"] or ends
    graph.outputs = [name for node in ends for name in node.outputs if name]
    return graph


def read_saved_model(folder: Path, signature: str | None = None) -> Graph:
    """The part of the model that a signature needs, by default the one for serving."""
    model = saved_model.load(folder, signature)
    proto = model.graph_def
    fed = {owner(name) for name in model.inputs}
    kept = Index(node_of(node) for node in proto.node if node.name not in fed)
    index = Index(kept.ancestors(model.outputs))
    graph = _graph(proto, index, model.inputs, model.outputs, Checkpoint(folder, proto).read)
    graph.source = TensorFlowSource(proto, model)
    graph.notes += model.notes
    graph.nicknames = nicknames(graph, model.keys)
    return graph


def _graph(
    proto: Any,
    index: Index,
    inputs: Mapping[str, Declared],
    outputs: Sequence[str],
    read_variable: VariableReader | None,
) -> Graph:
    if not proto.node:
        raise ModelError("the TensorFlow graph has no nodes")
    graph = Graph(inputs=dict(inputs), outputs=list(outputs), source=TensorFlowSource(proto))
    read = {name for node in index.nodes for name in node.inputs}
    computed, spare = [], {}
    for node in index.nodes:
        name, default = f"{node.name}:0", _default(index, node)
        if node.op not in _PLACEHOLDERS and default is None:
            computed.append(node)
            continue
        declared = _declared(node, proto.versions.producer)
        if default is not None:
            graph.defaults[name] = default
        if declared.dtype is None and name in read:
            computed.append(node)  # a handle, of whose content only stored shapes can tell
        elif name in read or name in outputs or default is not None:
            graph.inputs[name] = declared
        elif declared.dtype is not None and declared.shape is not None:
            spare[name] = declared  # freezing leaves many behind; one may still be a real input
    graph.inputs |= spare
    Translator(proto.library.function, read_variable).add_nodes(graph, computed)
    return graph


def _default(index: Index, node: TfNode) -> Constant | None:
    if node.op != "PlaceholderWithDefault" or not node.inputs:
        return None
    source = index.producer(index.origin(node.inputs[0]))
    return stored_constant(source) if source and source.op == "Const" else None


def _declared(node: TfNode, version: int) -> Declared:
    if "dtype" not in node.attrs:
        raise ModelError(f"{node} lacks the attribute 'dtype'")
    has_shape = "shape" in node.attrs and node.attrs["shape"].HasField("shape")
    dims = labels_of(node.attrs["shape"].shape) if has_shape else None
    if not dims and node.op == "Placeholder" and version in _WITHOUT_SCALAR_PLACEHOLDERS:
        dims = None
    return Declared(dtype_of(node.attrs["dtype"].type), dims)
