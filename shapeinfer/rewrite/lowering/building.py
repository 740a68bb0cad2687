"""Collect the edges and nodes of a typed graph, and keep those that its outputs need."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

from shapeinfer.dims import Dim, Symbol
from shapeinfer.graph import Constant, Declared, Fact, Graph, Node
from shapeinfer.rewrite.lowering.graph import TypedGraph
from shapeinfer.rewrite.lowering.sizes import dims_of, symbols_in
from shapeinfer.rewrite.names import Namer
from shapeinfer.rewrite.pruning import prune
from shapeinfer.rewrite.symbols import revealed


class Builder:
    """A subgraph does not need full facts, and reads no symbols from its edges: its sizes can
    change with each iteration."""

    def __init__(
        self, name: str, taken: Iterable[str], symbols: Iterable[Symbol], is_subgraph: bool
    ) -> None:
        self.graph = Graph(name)
        self.bodies: dict[Graph, TypedGraph] = {}
        self.unconfirmed: list[str] = []
        self.obstacles: list[str] = []  # complete once the graph is finished
        # For each symbol that a run knows by now, the edges whose shapes tell its size.
        self.symbols: dict[Symbol, set[str]] = {symbol: set() for symbol in symbols}
        self._is_subgraph = is_subgraph
        self._facts: dict[str, Fact] = {}
        self._problems: dict[Node, Sequence[str]] = {}
        self.names = Namer(taken, separator=".")

    def knows(self, symbols: Iterable[Symbol]) -> bool:
        return all(symbol in self.symbols for symbol in symbols)

    def input(
        self, name: str, declared: Declared, fact: Fact, default: Constant | None = None
    ) -> None:
        labels = tuple(str(dim) if isinstance(dim, Dim) else dim for dim in fact.shape or ())
        shape = None if fact.shape is None else labels
        typed = declared if declared.container else replace(declared, dtype=fact.dtype, shape=shape)
        self.graph.inputs[name] = typed
        if default:
            self.graph.defaults[name] = default
        self._facts[name] = fact

    def constant(self, name: str, constant: Constant) -> str:
        self._facts[name] = constant.fact
        return self.graph.constant(name, constant)

    def add(self, node: Node, facts: Sequence[Fact], problems: Sequence[str] = ()) -> None:
        results = {name: fact for name, fact in zip(node.outputs, facts) if name}
        self.graph.nodes.append(node)
        self._facts |= results
        self._problems[node] = problems
        self.reveal(results)

    def finish(self, outputs: list[tuple[str, str]]) -> TypedGraph:
        """`outputs` pairs each of the model's outputs with its edge."""
        graph = self.graph
        graph.outputs = [edge for _, edge in outputs]
        live = prune(graph, lambda node: [*node.inputs, *self._sources(node)])
        for node in graph.nodes:
            node.outputs = [name if name in live else "" for name in node.outputs]
        for name in graph.inputs:
            if name in live and not self._is_full(name):
                self.obstacles.append(f"input {name}: it is {self._facts[name]}")
        for node in graph.nodes:
            self.obstacles += self._obstacles(node)
        facts = {n: fact for n, fact in self._facts.items() if n in live or n in graph.inputs}
        unconfirmed = [name for name in self.unconfirmed if name in live]
        needed = [name for name in graph.inputs if name in live]
        sources = {node: self._sources(node) for node in graph.nodes if symbols_in(node.op)}
        return TypedGraph(graph, facts, dict(outputs), needed, self.bodies, unconfirmed, sources)

    def _sources(self, node: Node) -> list[str]:
        return sorted({edge for symbol in symbols_in(node.op) for edge in self.symbols[symbol]})

    def _is_full(self, edge: str) -> bool:
        return self._is_subgraph or not edge or self._facts[edge].resolved

    def _obstacles(self, node: Node) -> Sequence[str]:
        """Nothing is said of a node that only passes an unknown on."""
        gaps = ", ".join(f"{n} is {self._facts[n]}" for n in node.outputs if not self._is_full(n))
        if node.op.lacks_rules:
            return [f"node {node}: its op has no rule{f', so {gaps}' if gaps else ''}"]
        if gaps and all(map(self._is_full, node.inputs)):
            return [f"node {node}: {gaps}"]
        return self._problems[node]

    def reveal(self, edges: Iterable[str]) -> None:
        """Note the symbols whose sizes these edges' shapes tell."""
        dims = [(edge, dim) for edge in edges for dim in dims_of(self._facts[edge])]
        before = len(self.symbols) if self._is_subgraph else -1
        while before < len(self.symbols):
            before = len(self.symbols)
            for edge, dim in dims:
                if isinstance(dim, Dim) and (symbol := revealed(dim, self.symbols)):
                    others = (self.symbols[other] for other in dim.symbols if other is not symbol)
                    self.symbols[symbol] = {edge}.union(*others)
