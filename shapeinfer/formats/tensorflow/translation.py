"""From TensorFlow's nodes to those of a Graph."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import shapeinfer.formats.tensorflow.adapters  # noqa: F401  (fills the op table)
from shapeinfer import limits
from shapeinfer.errors import ModelError, ShapeInferError
from shapeinfer.formats.tensorflow.conditionals import rebuild_conditionals
from shapeinfer.formats.tensorflow.frames import rebuild_loops
from shapeinfer.formats.tensorflow.functions import body_of
from shapeinfer.formats.tensorflow.nodes import Body, Index, TfNode, owner, port
from shapeinfer.formats.tensorflow.spelling import MOST_PORTS, Spelling
from shapeinfer.formats.tensorflow.table import ADAPTERS, Entry
from shapeinfer.formats.tensorflow.tensors import constant_of, dtype_of, labels_of
from shapeinfer.graph import Array, Constant, Declared, DType, Graph, Node, Op, Signature, TypeGroup
from shapeinfer.ops.calls import Call, Deferred
from shapeinfer.ops.sources import Const, Unknown

# Gives the stored value of a variable, from the name of its node, its dtype and its shape.
VariableReader = Callable[[str, DType, tuple[int, ...]], Array | None]

# For each input that an adapter reads as numbers, those numbers.
_Settings = tuple[tuple[int, ...], ...]


class _Translation(NamedTuple):
    op: Op
    wiring: Sequence[int | Constant | None]  # for each input of the op, where it comes from
    outputs: int


class Translator:
    """Translates the nodes and functions of one file."""

    def __init__(self, functions: Sequence[Any], read_variable: VariableReader | None) -> None:
        self.library = {function.signature.name: function for function in functions}
        self.read_variable = read_variable
        self._graphs: dict[tuple[Any, ...], Graph] = {}
        self._translations: dict[tuple[Any, ...], _Translation | None] = {}
        self._open: list[str] = []

    def function(self, name: str, arguments: Mapping[str, Any], caller: str) -> Graph:
        if name not in self.library:
            raise ModelError(f"{caller} calls the function {name!r}, which is not in the file")
        proto = self.library[name]
        key = (name, *(_fingerprint(arguments) if proto.signature.attr else ()))
        if key not in self._graphs:
            if name in self._open:
                raise ModelError(f"function {name!r} calls itself, at {caller}")
            self._graphs[key] = self.subgraph(body_of(proto, arguments, self.library), name)
        return self._graphs[key]

    def subgraph(self, body: Body, function: str = "") -> Graph:
        if len(self._open) >= limits.NESTING:
            raise ModelError(f"subgraphs and functions nest more than {limits.NESTING} deep")
        graph = Graph(body.name, dict.fromkeys(body.parameters, Declared()))
        graph.outputs = list(body.results)
        self._open.append(function)
        self.add_nodes(graph, body.nodes)
        self._open.pop()
        return graph

    def add_nodes(self, graph: Graph, nodes: list[TfNode]) -> None:
        index = Index(rebuild_conditionals(rebuild_loops(nodes)))
        read: dict[str, dict[str, None]] = {}
        for names in (*(node.inputs for node in index.nodes), graph.outputs):
            for name in names:
                read.setdefault(owner(name), {})[name] = None
        for node in index.nodes:
            if node.op != "NoOp":
                graph.nodes.append(self._node(graph, index, node, list(read.get(node.name, ()))))
        graph.nodes = graph.sorted_nodes()

    def _node(self, graph: Graph, index: Index, node: TfNode, read: list[str]) -> Node:
        stored = node.attrs["_output_shapes"].list.shape if "_output_shapes" in node.attrs else ()
        numbered = [name for name in read if name.count(":") == 1]
        ports_read = max(map(port, numbered), default=-1) + 1
        found = self._translation(index, node, ports_read)
        if found is None:
            count = max(ports_read, len(stored), not read)
            outputs = node.outputs or (read if numbered != read else _ports(node, count))
            made = Node(Unknown(node.op), node.inputs, outputs, node.name, node.op)
        else:
            inputs = [_wire(graph, node, source) for source in found.wiring]
            outputs = _ports(node, found.outputs) if node.outputs is None else node.outputs
            outputs = outputs[: found.outputs]
            made = Node(found.op, inputs, outputs, node.name, node.op, _signature(node, found))
        if node.outputs is None and (numbered == read or len(stored) == 1):
            shapes = zip(made.outputs, map(labels_of, stored))
            graph.stored.update((name, Declared(None, dims)) for name, dims in shapes)
        return made

    def _translation(self, index: Index, node: TfNode, ports_read: int) -> _Translation | None:
        if node.op == "Const":
            constant = stored_constant(node)
            return None if constant is None else _Translation(Const(constant), (), 1)
        if node.op in self.library:
            body = self.function(node.op, node.attrs, str(node))
            return _Translation(Call(body), range(len(node.inputs)), len(body.outputs))
        entry = ADAPTERS.get(node.op)
        if entry is None:
            return None
        if any(not -len(node.inputs) <= p < len(node.inputs) for p in entry.settings):
            raise ModelError(f"{node} has too few inputs")
        settings = tuple(_stored_ints(index, node.inputs[position]) for position in entry.settings)
        if node.outputs is not None or not node.inputs:
            return self._translate(entry, node, ports_read, settings)
        key = (node.op, len(node.inputs), ports_read, settings, *_fingerprint(node.attrs))
        if key not in self._translations:
            self._translations[key] = self._translate(entry, node, ports_read, settings)
        return self._translations[key]

    def _translate(
        self, entry: Entry, node: TfNode, ports_read: int, settings: tuple[Any, ...]
    ) -> _Translation | None:
        positions = [position % len(node.inputs) for position in entry.settings]
        others = [position for position in range(len(node.inputs)) if position not in positions]
        if None in settings:
            spell = functools.partial(self._spell_later, entry, node, ports_read)
            listed = node.attrs["num_split"].i if "num_split" in node.attrs else 1
            op = Deferred(node.op, len(positions), functools.cache(spell))
            return _Translation(op, positions + others, len(entry.ports) or listed)
        spelled = self._spell(entry, node, ports_read, settings)
        if spelled is None:
            return None
        graph = spelled.graph
        if len(graph.nodes) != 1 or list(graph.nodes[0].outputs) != graph.outputs:
            call = Call(graph, hidden=not spelled.has_subgraphs)
            return _Translation(call, others, len(graph.outputs))
        sources: dict[str, int | Constant] = {**dict(zip(graph.inputs, others)), **graph.constants}
        wiring = [sources.get(name) for name in graph.nodes[0].inputs]
        return _Translation(graph.nodes[0].op, wiring, len(graph.outputs))

    def _spell_later(
        self, entry: Entry, node: TfNode, ports_read: int, settings: _Settings
    ) -> Graph | None:
        spelled = self._spell(entry, node, ports_read, settings)
        return None if spelled is None else spelled.graph

    def _spell(
        self, entry: Entry, node: TfNode, ports_read: int, settings: _Settings
    ) -> Spelling | None:
        spelling, count = Spelling(self, node, ports_read), len(node.inputs)
        given = {position % count: list(v) for position, v in zip(entry.settings, settings)}
        inputs = [
            given[position] if position in given else spelling.graph.input(f"input {position + 1}")
            for position in range(count)
        ]
        try:
            outputs = entry.adapter(spelling, *inputs)
        except ShapeInferError:
            raise
        except NotImplementedError:
            return None
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
            raise ModelError(f"{node} has inputs or attributes that do not fit: {error}") from error
        spelling.graph.outputs = [outputs] if isinstance(outputs, str) else list(outputs)
        return spelling


def stored_constant(node: TfNode) -> Constant | None:
    if "value" not in node.attrs or not node.attrs["value"].HasField("tensor"):
        raise ModelError(f"{node} has no value")
    return constant_of(node.attrs["value"].tensor, str(node))


def _stored_ints(index: Index, tensor: str) -> tuple[int, ...] | None:
    node = index.producer(index.origin(tensor))
    constant = stored_constant(node) if node and node.op == "Const" else None
    if constant is None or constant.dtype.kind not in "iub" or constant.fact.value is None:
        return None
    return tuple(map(int, constant.fact.value.flat))


def _ports(node: TfNode, count: int) -> list[str]:
    if count > MOST_PORTS:
        raise ModelError(f"{node} has more than {MOST_PORTS:,} outputs")
    return [f"{node.name}:{number}" for number in range(count)]


def _wire(graph: Graph, node: TfNode, source: int | Constant | None) -> str:
    if isinstance(source, Constant):
        return graph.intern_constant(source)
    return "" if source is None else node.inputs[source]


def _fingerprint(attrs: Mapping[str, Any]) -> list[tuple[str, bytes]]:
    """Attributes that start with `_` are notes on one node, and mean nothing to its op."""
    return [(name, attrs[name].SerializeToString()) for name in sorted(attrs) if name[:1] != "_"]


def _signature(node: TfNode, found: _Translation) -> Signature | None:
    typed = ADAPTERS[node.op].typed if node.op in ADAPTERS else None
    if typed is None or typed[1] not in node.attrs or typed[0] not in found.wiring:
        return None
    dtype = dtype_of(node.attrs[typed[1]].type)
    return None if dtype is None else _typed_input(found.wiring.index(typed[0]), dtype)


@functools.cache
def _typed_input(position: int, dtype: DType) -> Signature:
    return Signature((TypeGroup((position,), (), frozenset([dtype])),))
