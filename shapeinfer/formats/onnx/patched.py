"""From a patched Graph back to a ModelProto. What no patch touched is copied as it is."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import onnx
from onnx import (
    GraphProto,
    ModelProto,
    NodeProto,
    SparseTensorProto,
    TensorProto,
    TypeProto,
    ValueInfoProto,
)

from shapeinfer.errors import ModelError
from shapeinfer.formats.onnx import protos, schemas
from shapeinfer.formats.onnx.arrays import code_of, tensor_of
from shapeinfer.formats.onnx.emitter import Emitter
from shapeinfer.formats.onnx.reader import FIRST_IR_WITH_CONSTANTS, OnnxOrigin, OnnxSource
from shapeinfer.formats.onnx.spellings import spell
from shapeinfer.formats.onnx.tensors import declared_type
from shapeinfer.graph import Constant, Declared, Graph, Node
from shapeinfer.ops.bodies import bodies_of, graphs_in, own_inputs
from shapeinfer.rewrite.names import Namer

_OPSET_IF_NONE = 17
STANDARD = ("", "ai.onnx")
_REWRITTEN = (
    "node", "initializer", "sparse_initializer", "input", "output", "value_info",
    "quantization_annotation",
)  # fmt: skip


def opset_of(model: ModelProto) -> int:
    """Of the standard ops."""
    versions = [entry.version for entry in model.opset_import if entry.domain in STANDARD]
    return versions[-1] if versions else 1 if model.ir_version < 3 else _OPSET_IF_NONE


def patched_model(patched: Graph, original: Graph) -> ModelProto:
    """`original` is the graph that was read. No weight is loaded, and none changes its place."""
    source: OnnxSource = original.source
    model = ModelProto()
    _copy_fields(source.model, model, but=("graph",))
    model.ir_version = max(model.ir_version, FIRST_IR_WITH_CONSTANTS)
    _Writer(patched, original).graph(patched, model.graph, len(patched.inputs))
    if not any(entry.domain in STANDARD for entry in model.opset_import):
        model.opset_import.add(domain="", version=opset_of(source.model))
    return model


def stored_protos(original: Graph) -> dict[Constant, TensorProto | SparseTensorProto]:
    """The initializer that each constant was read from."""
    found: dict[Constant | None, Any] = {}
    for graph in graphs_in(original):
        proto, constants = graph.source.graph, graph.constants | graph.defaults
        tensors = [*proto.initializer, *proto.sparse_initializer]
        found |= dict(zip(map(constants.get, protos.initializer_names(proto)), tensors))
    return {constant: tensor for constant, tensor in found.items() if constant}


class _Writer:
    def __init__(self, patched: Graph, original: Graph) -> None:
        self._opset = min(opset_of(original.source.model), schemas.newest_opsets()[""])
        graphs = graphs_in(patched)
        self._names = Namer(n for g in graphs for n in (*g.inputs, *g.constants, *g.computed()))
        self._stored = stored_protos(original)

    def graph(
        self, graph: Graph, proto: GraphProto, inputs: int, outer: Emitter | None = None
    ) -> None:
        """Of the graph's inputs, the first `inputs` are no captures."""
        old: GraphProto = graph.source.graph
        _copy_fields(old, proto, but=_REWRITTEN)
        own = dict(list(graph.inputs.items())[:inputs])
        ports = {entry.name: entry for entry in (*old.value_info, *old.input)}
        proto.input.extend(_entry(name, t, ports.get(name)) for name, t in own.items())
        for name, port in zip(graph.outputs, old.output):
            proto.output.append(_entry(name, graph.stored.get(name), port))
        for name, constant in (graph.defaults | graph.constants).items():
            if not graph.is_unnamed(name):
                self._initializer(proto, name, constant)
        out = Emitter(graph, proto, self._opset, self._names, outer)
        for node in graph.nodes:
            if isinstance(node.origin, OnnxOrigin) and _keeps_attributes(graph, node, node.origin):
                self._copy(out, node, node.origin)
            else:
                spell(out, node)
        listed = {*graph.inputs, *graph.outputs}
        stored = ((name, t) for name, t in graph.stored.items() if name not in listed)
        proto.value_info.extend(_entry(name, t, ports.get(name)) for name, t in stored)
        if old.quantization_annotation:
            defined = set(protos.defined_names(proto))
            notes = (note for note in old.quantization_annotation if note.tensor_name in defined)
            proto.quantization_annotation.extend(notes)

    def _initializer(self, proto: GraphProto, name: str, constant: Constant) -> None:
        stored = self._stored.get(constant)
        if isinstance(stored, SparseTensorProto):
            (sparse := proto.sparse_initializer.add()).CopyFrom(stored)
            sparse.values.name = name
            return
        if stored is None:
            if (value := constant.load()) is None:
                raise ModelError(f"the bytes of {name!r} are in a file that is absent")
            stored = tensor_of(value)
        (tensor := proto.initializer.add()).CopyFrom(stored)
        tensor.name = name

    def _copy(self, out: Emitter, node: Node, origin: OnnxOrigin) -> None:
        counts, captures = own_inputs(node.op), origin.translation.captures
        own = node.inputs[: counts[0] if counts else len(node.inputs) - len(captures)]
        if (wiring := origin.translation.wiring) is not None:
            moved = {at: name for at, name in zip(wiring, own) if isinstance(at, int)}
            own = [moved.get(at, "") for at in range(len(origin.proto.input))]
        inputs = list(map(out.name, own))
        (proto := out.proto.node.add()).CopyFrom(origin.proto)
        proto.input[:], proto.output[:] = inputs, node.outputs
        if node.name != proto.name:
            proto.name = node.name
        if counts:
            bodies = {id(body.source.graph): body for body in bodies_of(node.op).values()}
            for old, new in zip(protos.subgraphs(origin.proto), protos.subgraphs(proto)):
                new.Clear()
                self.graph(bodies[id(old)], new, counts[1], out)
        elif captures:
            now = map(out.name, node.inputs[-len(captures) :])
            self._recapture(proto, dict(zip(captures, now)))

    def _recapture(self, node: NodeProto, outer: Mapping[str, str]) -> None:
        """The subgraphs of an op without a rule stay, but for the outer names that they read."""
        taken = set(outer.values())
        for graph in protos.graphs_below([node]):
            hiding = (name for name in protos.defined_names(graph) if name in taken)
            protos.rename(graph, {name: self._names.fresh(name) for name in hiding})
        for graph in protos.subgraphs(node):
            own = set(protos.defined_names(graph))
            protos.rename(graph, {old: new for old, new in outer.items() if old not in own})


def _keeps_attributes(graph: Graph, node: Node, origin: OnnxOrigin) -> bool:
    """Whether the inputs that the op has in place of the file's attributes are as they were."""
    if (wiring := origin.translation.wiring) is None or own_inputs(node.op):
        return True
    given = len(origin.proto.input)
    return not any(node.inputs[len(wiring) :]) and all(
        graph.constants.get(name) is source
        if isinstance(source, Constant)
        else not name or (source is not None and source < given)
        for source, name in zip(wiring, node.inputs)
    )


def _copy_fields(source: Any, target: Any, but: Iterable[str]) -> None:
    for field, value in source.ListFields():
        if field.name not in but:
            if isinstance(value, str | bytes | int):
                setattr(target, field.name, value)
            else:
                getattr(target, field.name).MergeFrom(value)


def _entry(name: str, declared: Declared | None, old: ValueInfoProto | None) -> ValueInfoProto:
    entry = ValueInfoProto()
    if old is not None:
        entry.CopyFrom(old)
    entry.name = name
    if declared is not None and declared != declared_type(entry.type):
        entry.ClearField("type")
        _set_type(entry.type, declared)
    return entry


def _set_type(proto: TypeProto, declared: Declared) -> None:
    element = declared.element or Declared()
    if declared.container == "map":
        proto.map_type.key_type = 0 if declared.dtype is None else code_of(declared.dtype)
        _set_type(proto.map_type.value_type, element)
    elif declared.container:
        _set_type(getattr(proto, f"{declared.container}_type").elem_type, element)
    elif declared != Declared():
        code = 0 if declared.dtype is None else code_of(declared.dtype)
        proto.CopyFrom(onnx.helper.make_tensor_type_proto(code, declared.shape))
