"""From a ModelProto to a Graph."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from onnx import AttributeProto, FunctionProto, GraphProto, ModelProto, NodeProto

from shapeinfer import limits
from shapeinfer.errors import ModelError
from shapeinfer.formats.onnx import schemas
from shapeinfer.formats.onnx.defects import Defects, Names
from shapeinfer.formats.onnx.folders import Folder
from shapeinfer.formats.onnx.node import OnnxNode
from shapeinfer.formats.onnx.tensors import declared_type, initializers
from shapeinfer.formats.onnx.torch_metadata import module, source_line
from shapeinfer.formats.onnx.translation import Translation, translated
from shapeinfer.graph import Constant, Declared, Graph, Node
from shapeinfer.ops.calls import Call

FIRST_IR_WITH_CONSTANTS = 4  # before it, every initializer is listed as an input
_SHARED_CONSTANT_ELEMENTS = 64
_TENSOR = AttributeProto.TENSOR
_NEVER_SHARED = {AttributeProto.GRAPH, AttributeProto.SPARSE_TENSOR, AttributeProto.UNDEFINED}


class OnnxSource(NamedTuple):
    """`Graph.source` of a graph or subgraph that was read from ONNX."""

    model: ModelProto
    graph: GraphProto
    folder: Folder | None


class OnnxOrigin(NamedTuple):
    """`Node.origin` of a node that was read from ONNX."""

    proto: NodeProto
    translation: Translation

    @property
    def source_line(self) -> str:
        return source_line(self.proto)

    @property
    def module(self) -> tuple[str, ...] | None:
        return module(self.proto)


def read_model(model: ModelProto, folder: Folder | None = None) -> Graph:
    """`folder` is where external data lies."""
    if not model.HasField("graph"):
        raise ModelError("the model has no graph")
    functions = {(_domain(f.domain), f.name, f.overload): f for f in model.functions}
    reader = Reader(model, folder, _opsets(model.opset_import), functions)
    if model.ir_version < 3:
        reader.opsets.setdefault("", 1)
    for domain, opset in reader.opsets.items():
        if schemas.is_too_new(domain, opset):
            reader.note(
                f"the model imports opset {opset} of {domain or 'ai.onnx'}, and the newest one "
                f"known is {schemas.newest_opsets()[domain]}: its ops are read as in that one"
            )
    reader.defects.check_model(model)
    graph = reader.graph(model.graph, model.ir_version >= FIRST_IR_WITH_CONSTANTS)
    graph.notes, graph.defects = list(reader.notes), reader.defects.messages()
    return graph


def _domain(name: str) -> str:
    return "" if name == "ai.onnx" else name


def _opsets(imports: Iterable[Any]) -> dict[str, int]:
    return {_domain(entry.domain): entry.version for entry in imports}


@dataclass
class Reader:
    """Reads the graphs of one model, or the body of one function call."""

    model: ModelProto
    folder: Folder | None
    opsets: dict[str, int]
    functions: Mapping[tuple[str, str, str], FunctionProto]
    arguments: Mapping[str, AttributeProto] = field(default_factory=dict)
    absent: frozenset[str] = frozenset()  # the function's inputs that the call leaves out
    callers: tuple[FunctionProto, ...] = ()
    depth: int = 0
    translations: dict[tuple[Any, ...], Translation] = field(default_factory=dict)
    calls: dict[tuple[Any, ...], Call] = field(default_factory=dict)
    enclosing: list[Names] = field(default_factory=list)  # the graphs that are being read
    defects: Defects = field(default_factory=Defects)
    notes: dict[str, None] = field(default_factory=dict)

    def note(self, text: str) -> None:
        self.notes[text] = None

    def graph(self, proto: GraphProto, has_defaults: bool = False) -> Graph:
        graph = Graph(proto.name, source=OnnxSource(self.model, proto, self.folder))
        graph.constants, twice = initializers(proto, self.folder)
        if self.depth:
            self.defects.add("a subgraph stores {} twice", map(repr, twice))
        for port in proto.input:
            if (name := port.name) in graph.inputs:
                raise ModelError(f"input {name!r} is defined twice")
            if name not in graph.constants or has_defaults:
                graph.inputs[name] = declared_type(port.type)
                if name in graph.constants:
                    graph.defaults[name] = graph.constants.pop(name)
        graph.outputs = [output.name for output in proto.output]
        graph.stored = {i.name: declared_type(i.type) for i in (*proto.value_info, *proto.output)}
        self._add_nodes(graph, proto.node)
        return graph

    def subgraphs(self, node: OnnxNode, protos: list[GraphProto]) -> tuple[list[Graph], list[str]]:
        graphs = [self._deeper().graph(proto) for proto in protos]
        for graph in graphs:
            self.defects.check_subgraph(graph, str(node), self.enclosing)
        owned = [{*g.inputs, *g.constants, *g.computed(), ""} for g in graphs]
        captures = list(
            dict.fromkeys(
                name
                for graph, own in zip(graphs, owned)
                for names in (*(inner.inputs for inner in graph.nodes), graph.outputs)
                for name in names
                if name not in own
            )
        )
        for graph, own in zip(graphs, owned):
            graph.stored |= graph.inputs
            graph.inputs |= {f"{n} (outer)" if n in own else n: Declared() for n in captures}
        return graphs, captures

    def call(self, node: OnnxNode, function: FunctionProto, hidden: bool = False) -> Call:
        """A function's body, with the node's attributes in place of the references to them."""
        if any(function is caller for caller in self.callers):
            raise ModelError(f"function {function.name!r} calls itself, at {node}")
        if any(node.inputs[len(function.input) :]) or len(node.outputs) > len(function.output):
            raise ModelError(f"{node} has more inputs or outputs than its function")
        arguments = {attribute.name: attribute for attribute in function.attribute_proto}
        if node.schema:
            defaults = ((name, a.default_value) for name, a in node.schema.attributes.items())
            arguments |= {name: value for name, value in defaults if value.type}
        reader = replace(
            self._deeper(),
            opsets=self.opsets | _opsets(function.opset_import),
            arguments=arguments | node.attributes,
            absent=frozenset(n for i, n in enumerate(function.input) if not node.has_input(i)),
            callers=(*self.callers, function),
            translations={},
            enclosing=[],
            defects=Defects() if hidden else self.defects,
        )
        body = Graph(function.name, dict.fromkeys(function.input, Declared()))
        body.outputs = list(function.output)
        reader._add_nodes(body, function.node)
        return Call(body, hidden)

    def _deeper(self) -> Reader:
        if self.depth >= limits.NESTING:
            raise ModelError(f"subgraphs and functions nest more than {limits.NESTING} deep")
        return replace(self, depth=self.depth + 1)

    def _add_nodes(self, graph: Graph, protos: Iterable[NodeProto]) -> None:
        translations, add = self.translations, graph.nodes.append
        self.enclosing.append(Names(graph))
        for proto in protos:
            inputs, outputs = proto.input[:], proto.output[:]
            if self.absent:
                inputs = ["" if name in self.absent else name for name in inputs]
            attributes = self._resolved(proto.attribute) if self.callers else proto.attribute[:]
            key = (
                proto.op_type,
                proto.domain,
                proto.overload,
                tuple(map(bool, inputs)) if "" in inputs else len(inputs),
                tuple(map(bool, outputs)) if "" in outputs else len(outputs),
                *map(_fingerprint, attributes),
            )
            found = translations.get(key)
            if found is None:
                found = self._translate(proto, inputs, attributes, key)
                if None not in key:
                    translations[key] = found
            op, kind, signature, wiring, captures = found
            if wiring is not None:
                inputs = [_wire(graph, inputs, source) for source in wiring]
            add(
                Node(
                    op,
                    inputs + captures if captures else inputs,
                    outputs,
                    proto.name,
                    kind,
                    signature,
                    OnnxOrigin(proto, found),
                )
            )
        self.enclosing.pop()
        _check_names(graph)
        self.defects.check_graph(graph)

    def _resolved(self, attributes: Iterable[AttributeProto]) -> list[AttributeProto]:
        resolved = []
        for attribute in attributes:
            if not attribute.ref_attr_name:
                resolved.append(attribute)
            elif attribute.ref_attr_name in self.arguments:
                resolved.append(bound := AttributeProto())
                bound.CopyFrom(self.arguments[attribute.ref_attr_name])
                bound.name = attribute.name
        return resolved

    def _translate(
        self, proto: NodeProto, inputs: list[str], given: list[AttributeProto], key: tuple[Any, ...]
    ) -> Translation:
        domain, op_type = _domain(proto.domain), proto.op_type
        if not all(isinstance(text, str) for text in (domain, op_type, proto.name)):
            raise ModelError("a node's name or type is not UTF-8 text")
        function = self.functions.get((domain, op_type, proto.overload))
        opset = self.opsets.get(domain, 1) if function else self._opset(domain)
        schema = None if function else schemas.find_schema(domain, op_type, opset)
        node = OnnxNode(self, proto, inputs, {a.name: a for a in given}, opset, schema)
        kind = f"{domain}.{op_type}" if domain else op_type
        if function is None:
            if not schemas.is_too_new(domain, opset):
                self.defects.check_node(node, given)
            return translated(node, domain, kind)
        if domain not in self.opsets:
            self.defects.add("the model imports no opset for its function {}", [kind])
        if None in key or key not in self.calls:
            self.calls[key] = self.call(node, function)
        return Translation(self.calls[key], kind, None, None, [])

    def _opset(self, domain: str) -> int:
        """Where the model imports none, onnxruntime takes the newest."""
        if domain not in self.opsets:
            self.opsets[domain] = newest = schemas.newest_opsets().get(domain, 1)
            self.note(
                f"the model imports no opset of {domain or 'ai.onnx'}: its ops are read as in "
                f"opset {newest}"
            )
        return self.opsets[domain]


def _check_names(graph: Graph) -> None:
    """protobuf hands over a name as bytes where it is not UTF-8."""
    names = (*graph.inputs, *graph.constants, *graph.computed(), *(n.name for n in graph.nodes))
    if bytes in set(map(type, names)):
        raise ModelError("the name of a tensor or a node is not UTF-8 text")


def _fingerprint(attribute: AttributeProto) -> bytes | None:
    """What two nodes must agree in to share an op; None for what is too large to compare."""
    kind = attribute.type
    if kind == _TENSOR and math.prod(attribute.t.dims[:]) > _SHARED_CONSTANT_ELEMENTS:
        return None
    if kind in _NEVER_SHARED:
        return None
    return attribute.SerializeToString()


def _wire(graph: Graph, inputs: list[str], source: int | Constant | None) -> str:
    if isinstance(source, Constant):
        return graph.intern_constant(source)
    return inputs[source] if source is not None and source < len(inputs) else ""
