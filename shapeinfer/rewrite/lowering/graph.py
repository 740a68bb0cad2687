"""The lowered graph, and how it runs."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from shapeinfer.dims import Cond, substitute
from shapeinfer.errors import KernelError, OptionError
from shapeinfer.graph import Fact, Graph, Node, Op
from shapeinfer.graph.feeds import Outputs, checked_feeds, run_graph
from shapeinfer.graph.op import Arity
from shapeinfer.ops.sized import SizedBy
from shapeinfer.rewrite.lowering import printing
from shapeinfer.rewrite.lowering.sizes import Sizes, bind, dims_of, map_sizes, symbols_in, value_at
from shapeinfer.words import at_sizes


@dataclass(eq=False, repr=False)
class TypedGraph:
    """Primitives with explicit attributes, and a fact on every edge.

    It does what the model does at the sizes that meet `conditions`, and `run` refuses all others.
    """

    primitives: Graph  # whose formulas are in the symbols of `facts`
    facts: dict[str, Fact]
    outputs: dict[str, str]  # the edge behind each of the model's outputs
    needed: list[str]  # the inputs that matter, if only by their shapes
    bodies: dict[Graph, TypedGraph]  # of branches and loops
    unconfirmed: list[str]  # edges whose op's own fact is not proven to be the solver's
    sources: dict[Node, list[str]]  # the edges whose shapes tell the symbols of a node's op
    fixed: Sizes = field(default_factory=dict)  # input symbols that have one size
    conditions: list[Cond] = field(default_factory=list)

    @property
    def nodes(self) -> list[Node]:
        return self.primitives.nodes

    @cached_property
    def graph(self) -> Graph:
        """The same as a graph that can be inferred again: an op reads its symbols from edges."""
        nodes = [self._closed(node) if node in self.sources else node for node in self.nodes]
        return replace(self.primitives, nodes=nodes)

    def _closed(self, node: Node) -> Node:
        edges = self.sources[node]

        def bound(shapes: Sequence[Sequence[Any]]) -> Op:
            sizes = dict(self.fixed)
            dims = (dims_of(self.facts[edge]) for edge in edges)
            bind(sizes, (pair for own, new in zip(dims, shapes) for pair in zip(own, new)))
            return map_sizes(node.op, lambda formula: substitute(formula, sizes))

        op = SizedBy(node.op.name, len(edges), bound)
        return replace(node, op=op, inputs=[*edges, *node.inputs], signature=None)

    def __getitem__(self, name: str) -> Fact:
        return self.facts[self.outputs.get(name, name)]

    def __str__(self) -> str:
        return "\n".join(printing.lines(self))

    def run(self, feeds: Mapping[str, Any] | None = None) -> dict[str, Any]:
        """The outputs by name, from the numpy kernels. Each edge is held against its fact."""
        graph = self.primitives
        fed = checked_feeds(graph.inputs, {} if feeds is None else feeds)
        sizes = self._input_sizes(fed)

        def observe(node: Node, results: Sequence[Any]) -> None:
            seen = {name: _shape(value) for name, value in zip(node.outputs, results) if name}
            if mismatch := self._bind(sizes, seen):
                raise KernelError(f"node {node}: {mismatch}")

        nodes = [
            replace(n, op=_AtSizes(n.op, sizes)) if symbols_in(n.op) else n for n in self.nodes
        ]
        return Outputs(zip(self.outputs, run_graph(replace(graph, nodes=nodes), fed, observe)))

    def _input_sizes(self, fed: Mapping[str, Any]) -> Sizes:
        for name in self.needed:
            if not (name in fed or name in self.primitives.defaults or self.facts[name].content):
                raise OptionError(f"no feed for input {name!r}")
        sizes = dict(self.fixed)
        seen = {name: default.shape for name, default in self.primitives.defaults.items()}
        if mismatch := self._bind(sizes, seen | {name: _shape(fed[name]) for name in fed}):
            raise OptionError(f"input {mismatch}")
        broken = [f"{s} >= {s.low}" for s, size in sizes.items() if size < s.low]
        broken += [str(test) for test in self.conditions if value_at(test, sizes) is False]
        if broken:
            raise OptionError(f"the graph is lowered for {broken[0]}, and has {at_sizes(sizes)}")
        return sizes

    def _bind(self, sizes: Sizes, seen: Mapping[str, tuple[int, ...]]) -> str | None:
        """Learn sizes from these edges' shapes, and say how one contradicts its fact, if any."""
        bind(sizes, (pair for n in seen for pair in zip(dims_of(self.facts[n]), seen[n])))
        for name, shape in seen.items():
            fact = self.facts[name]
            wanted = [value_at(dim, sizes) for dim in dims_of(fact)]
            if fact.rank not in (None, len(shape)) or any(
                dim not in (None, size) for dim, size in zip(wanted, shape)
            ):
                at = f" at {at_sizes(sizes)}" if sizes else ""
                return f"{name!r} must be {fact}{at}, and has the shape {list(shape)}"
        return None


def _shape(value: Any) -> tuple[int, ...]:
    return (len(value),) if isinstance(value, list) else getattr(value, "shape", ())


class _AtSizes(Op):
    """An op whose formulas take the sizes that the run has shown by the time it is reached."""

    def __init__(self, op: Op, sizes: Sizes) -> None:
        self.op = op
        self.sizes = sizes

    @property
    def name(self) -> str:
        return self.op.name

    @property
    def arity(self) -> Arity:
        return self.op.arity

    def eval(self, *inputs: Any) -> Any:
        return map_sizes(self.op, lambda formula: value_at(formula, self.sizes)).eval(*inputs)
