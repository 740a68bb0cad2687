"""The model with the inferred facts in its types.

Runtimes share buffers between tensors whose `dim_param`s are equal, so two dims get one text only
where they are one size, and no dim of the file's own survives unchecked.
"""

from __future__ import annotations

import os
from functools import cached_property

from onnx import GraphProto, ModelProto, NodeProto, TensorShapeProto, TypeProto, ValueInfoProto

from shapeinfer import limits
from shapeinfer.dims import Dim, Kind, Size, bare_symbol, substitute, symbols_of
from shapeinfer.errors import OptionError
from shapeinfer.formats.onnx import protos
from shapeinfer.formats.onnx.arrays import tensor_of
from shapeinfer.formats.onnx.inlining import without_functions
from shapeinfer.formats.onnx.patched import (
    STANDARD,
    opset_of,
)
from shapeinfer.formats.onnx.reader import FIRST_IR_WITH_CONSTANTS, OnnxOrigin, OnnxSource
from shapeinfer.formats.onnx.saving import save
from shapeinfer.formats.onnx.stubs import stub
from shapeinfer.formats.onnx.tensors import code_of
from shapeinfer.graph import BLANK, BOOL, Constant, Fact, MapOf, Node, OptionalOf, SequenceOf
from shapeinfer.ops.calls import Call
from shapeinfer.ops.loops import Loop
from shapeinfer.rewrite.dead_ends import dead_ends, has_dead_ends
from shapeinfer.rewrite.names import Namer
from shapeinfer.solution import Scope, Solution


def annotated(solution: Solution) -> ModelProto:
    """A copy of the model. External weights keep their locations."""
    if source_of(solution).model.functions and _calls_dead_ends(solution):
        solution = Solution(without_functions(solution.graph), solution.options)
    model = _Annotator(solution).model
    for body in protos.bodies(model):
        protos.sort_nodes(body)
    return model


def _calls_dead_ends(solution: Solution) -> bool:
    """A function's body serves all of its calls, so no branch can be replaced there."""
    calls = (s for s in solution.main.walk() if s.holder and isinstance(s.holder.op, Call))
    return any(map(has_dead_ends, calls))


def write(solution: Solution, path: str | os.PathLike[str]) -> None:
    save(annotated(solution), source_of(solution).folder, path)


def source_of(solution: Solution) -> OnnxSource:
    source = solution.graph.source
    if not isinstance(source, OnnxSource):
        raise OptionError("only a model that was read from ONNX can be written as ONNX")
    return source


class _Annotator:
    def __init__(self, solution: Solution) -> None:
        source = source_of(solution)
        self.model = protos.copied(source.model)
        self._solution = solution
        self._labels = {symbol.label for symbol in solution.input_symbols.values()}
        self._texts: dict[Dim, str] = {}
        self._graph(source.graph, self.model.graph, solution.main)
        self._inputs(self.model.graph)
        for function in self.model.functions:  # each call has facts of its own
            _forget_sizes([*function.value_info], function.node[:])

    def _graph(self, original: GraphProto, copy: GraphProto, scope: Scope) -> None:
        facts = {name: scope[name] for name in protos.defined_names(copy) if name in scope}
        facts |= {port.name: scope[port.name] for port in copy.output}
        nodes = {id(n.origin.proto): n for n in scope.nodes if isinstance(n.origin, OnnxOrigin)}
        for old, new in zip(original.node, copy.node):
            if any(protos.subgraphs(old)):
                self._subgraphs(old, new, scope, nodes[id(old)])
        if copy is not self.model.graph:
            for port in copy.input:
                fact = facts.get(port.name, BLANK)
                if fact.shape is None and fact.content is None:
                    _forget_dims(port.type)  # runtimes read the rank of a loop's counter here
                else:
                    self._fill(port.type, fact)
        for port in copy.output:
            self._fill(port.type, facts[port.name])
        stored = {entry.name: entry for entry in copy.value_info}
        ports = {port.name for port in (*copy.input, *copy.output)}
        names = [name for name in protos.initializer_names(copy) if name in stored]
        names += (name for node in copy.node for name in node.output if name)
        entries = [stored.get(n) or ValueInfoProto(name=n) for n in names if n not in ports]
        for entry in entries:
            self._fill(entry.type, facts[entry.name])
        # onnxruntime runs a Normalizer in place once it knows the shape, and then loses the signs.
        unsafe = {n for node in copy.node if node.op_type == "Normalizer" for n in node.output}
        for entry in (entry for entry in entries if entry.name in unsafe):
            _forget_dims(entry.type)
        del copy.value_info[:]
        copy.value_info.extend(entry for entry in entries if _has_dtype(entry.type))

    def _subgraphs(self, old: NodeProto, new: NodeProto, scope: Scope, node: Node) -> None:
        dead = list(dead_ends(scope, node))
        for original, copy in zip(protos.subgraphs(old), protos.subgraphs(new)):
            solved = (
                s for s in scope.inner(node) if s.graph.source and s.graph.source.graph is original
            )
            if inner := next(solved, None):
                self._graph(original, copy, inner)
            elif new.domain in STANDARD:
                _forget_graph(copy, new)
                if any(body.source.graph is original for body in dead):
                    self._stub(copy, scope, node)

    def _stub(self, graph: GraphProto, scope: Scope, node: Node) -> None:
        """Runtimes infer every subgraph when they load a model, and now find numbers there."""
        results = [scope[name] if name else BLANK for name in node.outputs]
        if isinstance(node.op, Loop):
            seed, results = graph.input[0].name, [Fact(BOOL), *results]
        else:
            seed = node.inputs[0]
        stub(graph, seed, results, opset_of(self.model), self._names)

    @cached_property
    def _names(self) -> Namer:
        graphs = (self.model.graph, *protos.graphs_below(self.model.graph.node))
        return Namer(name for graph in graphs for name in protos.defined_names(graph))

    def _inputs(self, graph: GraphProto) -> None:
        solution = self._solution
        for position, port in reversed(list(enumerate(graph.input))):
            if port.name in solution.inputs:
                # The labels inside a sequence or map are no symbols, and stay as they are.
                if solution.inputs[port.name].container in ("", "optional"):
                    fact = solution.tensors[port.name]
                    self._fill(port.type, fact.map_sizes(self._with_numbers))
            elif port.name in solution.fixed:  # the facts hold of that value alone
                self._store(port.name, solution.fixed[port.name])
                if self.model.ir_version >= FIRST_IR_WITH_CONSTANTS:
                    del graph.input[position]

    def _store(self, name: str, constant: Constant) -> None:
        if constant is self._solution.graph.defaults.get(name):
            return
        stored, value = self.model.graph.initializer, constant.load()
        assert value is not None
        tensor = next((tensor for tensor in stored if tensor.name == name), None) or stored.add()
        tensor.CopyFrom(tensor_of(value, name))

    def _with_numbers(self, dim: Dim) -> Size:
        """An input's own formula, without the symbols that the other inputs no longer name."""
        sizes = {symbol: self._solution.main.named(symbol.dim) for symbol in dim.symbols}
        return substitute(dim, {s: size for s, size in sizes.items() if isinstance(size, int)})

    def _fill(self, proto: TypeProto, fact: Fact) -> None:
        match fact.content:
            case SequenceOf(element=element, blank=blank):
                self._fill(proto.sequence_type.elem_type, Fact(element.dtype) if blank else element)
            case OptionalOf(element):
                self._fill(proto.optional_type.elem_type, element)
            case MapOf(key, element):
                if key is not None:
                    proto.map_type.key_type = code_of(key)
                self._fill(proto.map_type.value_type, element)
            case None if fact.dtype is None and not proto.HasField("tensor_type"):
                _forget_dims(proto)
            case None:
                is_sparse = proto.HasField("sparse_tensor_type")
                tensor = proto.sparse_tensor_type if is_sparse else proto.tensor_type
                if fact.dtype is not None:
                    tensor.elem_type = code_of(fact.dtype)
                if fact.rank != len(tensor.shape.dim):
                    tensor.ClearField("shape")
                if fact.shape is not None:
                    self._fill_shape(tensor.shape, fact.shape)

    def _fill_shape(self, proto: TensorShapeProto, sizes: tuple[Size | None, ...]) -> None:
        proto.SetInParent()
        for dim, size in zip(proto.dim[:] or [proto.dim.add() for _ in sizes], sizes):
            if any(symbol.kind is Kind.ITERATION for symbol in symbols_of(size)):
                dim.ClearField("value")  # runtimes plan a body's buffers once
            elif isinstance(size, Dim):
                dim.dim_param = self._text(size)
            elif size is not None and 0 <= size <= limits.LARGEST_DIM:
                dim.dim_value = size
            else:
                dim.ClearField("value")

    def _text(self, size: Dim) -> str:
        if size not in self._texts:
            if symbol := bare_symbol(size):
                text = symbol.label if symbol.label and symbol.label.isprintable() else symbol.name
            else:
                text = str(size)
                while text in self._labels:  # a name that looks like it
                    text = f"({text})"
            self._texts[size] = text
        return self._texts[size]


def _inner_type(proto: TypeProto) -> TypeProto:
    match proto.WhichOneof("value"):
        case "sequence_type" | "optional_type" as kind:
            return _inner_type(getattr(proto, kind).elem_type)
        case "map_type":
            return _inner_type(proto.map_type.value_type)
    return proto


def _has_dtype(proto: TypeProto) -> bool:
    inner = _inner_type(proto)
    return bool(inner.tensor_type.elem_type) or inner.WhichOneof("value") not in (
        None,
        "tensor_type",
    )


def _forget_dims(proto: TypeProto) -> None:
    for dim in _inner_type(proto).tensor_type.shape.dim:
        dim.ClearField("value")


def _forget_graph(graph: GraphProto, node: NodeProto) -> None:
    """A loop that never runs takes the dims of its stacked results from its body's outputs."""
    outputs = graph.output[: len(node.input) - 1] if node.op_type == "Loop" else graph.output
    _forget_sizes([*graph.input, *outputs, *graph.value_info], graph.node[:])


def _forget_sizes(entries: list[ValueInfoProto], nodes: list[NodeProto]) -> None:
    """Drop dims that nothing has checked. A custom op may read those of its subgraphs."""
    for entry in entries:
        _forget_dims(entry.type)
    for node in nodes:
        for graph in protos.subgraphs(node) if node.domain in STANDARD else ():
            _forget_graph(graph, node)
