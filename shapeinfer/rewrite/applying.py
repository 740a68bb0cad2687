"""From a patch to the new graph."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from shapeinfer.graph import Declared, Graph, Node
from shapeinfer.ops.bodies import bodies_of, with_bodies
from shapeinfer.ops.sources import Identity
from shapeinfer.rewrite.names import Namer
from shapeinfer.rewrite.pruning import prune

if TYPE_CHECKING:
    from shapeinfer.rewrite.patch import Patch


def applied(patch: Patch) -> Graph:
    graph, old = _Builder(patch, {}).graph(), patch.graph
    graph.nodes = graph.sorted_nodes()
    graph.defaults = {name: c for name, c in old.defaults.items() if name in graph.inputs}
    graph.notes, graph.defects = list(old.notes), list(old.defects)
    graph.nicknames = dict(old.nicknames)
    return graph


class _Builder:
    """Builds one graph. `renamed` holds the tensors that go by another name than their `Ref`."""

    def __init__(self, patch: Patch, renamed: dict[str, str]) -> None:
        self.patch = patch
        self.renamed = renamed
        self.parts = [part for part in patch.walk() if part.host is patch]
        self.new = Graph(patch.graph.name, source=patch.graph.source)

    def graph(self) -> Graph:
        """Its nodes are not sorted yet, and a subgraph's inputs lack the captures."""
        patch, new = self.patch, self.new
        nodes = list(self._nodes(patch))
        copies = self._name_outputs({name for node, _ in nodes for name in node.outputs})
        new.inputs = {str(ref): declared for ref, declared in patch.inputs.items()}
        new.constants = {self._own(r): c for part in self.parts for r, c in part.constants.items()}
        new.nodes = [self._node(node, bodies) for node, bodies in nodes]
        new.nodes += (Node(Identity(), [self._read(ref)], [name]) for ref, name in copies)
        prune(new)
        self._keep_types()
        names = Namer()
        for node in new.nodes:
            node.name = node.name and names.fresh(node.name)
        return new

    def _nodes(self, patch: Patch) -> Iterator[tuple[Node, dict[Graph, Patch]]]:
        """New nodes come first, so that sorting puts each right after what it reads."""
        yield from ((node, {}) for node in patch.added)
        for old, now in patch.nodes.items():
            if isinstance(now, Node):
                yield now, patch.bodies.get(old, {})
            else:
                yield from self._nodes(now)

    def _name_outputs(self, computed: set[str]) -> list[tuple[str, str]]:
        """Runtimes want a node of its own behind each output. Gives the copies that this takes."""
        patch, fresh = self.patch, self.patch.shared.names.fresh
        pairs = [(ref, patch.current(patch.results.get(ref, ref))) for ref in patch.outputs]
        given = {*patch.graph.constants.values()}
        stay = {
            ref
            for ref, now in pairs
            if ref == now
            and (ref in computed or ref in patch.inputs or patch.constants.get(ref) in given)
        }
        names: dict[str, str] = {}
        copies: list[tuple[str, str]] = []
        for ref, now in pairs:
            if ref not in names:
                is_free = patch.shared.homes.get(ref) is patch and ref not in patch.inputs
                names[ref] = str(ref) if is_free or ref in stay else fresh(ref)
                if ref not in stay:
                    if is_free and ref not in self.renamed:
                        self.renamed[ref] = fresh(f"{ref}_value")
                    if now in computed and now not in stay and now not in self.renamed:
                        self.renamed[now] = names[ref]
                    else:
                        copies.append((now, names[ref]))
            self.new.outputs.append(names[ref])
        return copies

    def _own(self, ref: str) -> str:
        return self.renamed.get(ref) or str(ref)

    def _read(self, ref: str) -> str:
        ref = self.patch.current(ref)
        literal = self.patch.shared.literals.get(ref)
        return self.new.intern_constant(literal) if literal else self._own(ref)

    def _node(self, node: Node, patches: dict[Graph, Patch]) -> Node:
        inputs, op = list(map(self._read, node.inputs)), node.op
        if patches:
            roles = bodies_of(op).items()
            bodies = {role: _Builder(patches[b], self.renamed).graph() for role, b in roles}
            captures = {name: Declared() for body in bodies.values() for name in _free_names(body)}
            for body in bodies.values():
                body.inputs |= captures
                body.nodes = body.sorted_nodes()
            inputs, op = [*inputs, *captures], with_bodies(op, bodies)
        return replace(node, op=op, inputs=inputs, outputs=list(map(self._own, node.outputs)))

    def _keep_types(self) -> None:
        patch, new = self.patch, self.new
        defined = {*new.inputs, *new.constants, *new.computed()}
        for part in self.parts:
            for ref, declared in part.stored.items():
                name = self._own(now := patch.current(ref))
                if name in defined and (now == ref or name not in new.stored):
                    new.stored[name] = declared
        ports = zip(patch.outputs, new.outputs)
        new.stored |= {name: patch.stored[ref] for ref, name in ports if ref in patch.stored}


def _free_names(graph: Graph) -> dict[str, None]:
    defined = {*graph.inputs, *graph.constants, *graph.computed(), ""}
    return {name: None for node in graph.nodes for name in node.inputs if name not in defined}
