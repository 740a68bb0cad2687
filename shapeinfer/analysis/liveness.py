"""The bytes that are live at each step of a run, with the nodes in the file's order."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from shapeinfer.analysis import subgraphs
from shapeinfer.analysis.ranges import Between, highest
from shapeinfer.analysis.storage import bytes_of
from shapeinfer.dims import Size, choose, maximum, same, substitute, total
from shapeinfer.graph import Fact, Node, Op
from shapeinfer.ops.branches import If
from shapeinfer.ops.calls import Call
from shapeinfer.ops.containers.variables import Variable
from shapeinfer.ops.sources import Const
from shapeinfer.solution.scopes import Scope


class Step(NamedTuple):
    """A node, and what is held while it runs."""

    label: str
    bytes: Size


class Liveness:
    """`steps` leaves out those after which nothing is freed: the next one holds no less."""

    def __init__(self, main: Scope) -> None:
        self.unsized: dict[str, None] = {}  # tensors whose bytes are not known, and count as 0
        self._bytes: dict[tuple[Fact, object], Size | None] = {}
        fed = [name for name in main.graph.inputs if name not in main.graph.defaults]
        inputs = {name: self._size(main, name) for name in fed if name in main}
        self.steps = list(self._steps(main, 0, inputs))

    def _steps(self, scope: Scope, around: Size, live: dict[str, Size]) -> Iterator[Step]:
        """`live` starts as the inputs that this graph frees, and `around` stays throughout."""
        nodes = [node for node in scope.nodes if not _only_stores(node.op)]
        last = {name: node for node in nodes for name in (*node.outputs, *node.inputs)}
        for name in scope.graph.outputs:
            last.pop(name, None)
        unread = [name for name in live if name not in last and name not in scope.graph.outputs]
        held = around + total(live.values())
        if not nodes:
            yield Step("", held)
        for node in nodes:
            made = {name: self._size(scope, name) for name in node.outputs if name}
            dying = [name for name in (*node.inputs, *made) if last.get(name) is node]
            for inner in scope.inner(node):
                if not inner.is_hidden:
                    freed = {name: live[name] for name in dying if name in live}
                    yield from self._inside(inner, node, held, freed, made)
            live |= made
            held += total(made.values())
            gone = total(live.pop(name, 0) for name in (*dying, *unread))
            if node is nodes[-1] or not same(gone, 0):
                yield Step(scope.label(node), held - gone if _hands_over(scope, node) else held)
            held, unread = held - gone, []

    def _inside(
        self, inner: Scope, node: Node, held: Size, dying: Mapping[str, Size], made: dict[str, Size]
    ) -> Iterator[Step]:
        outside = subgraphs.borrowed(node, inner.graph)
        own = [name for name in inner.graph.inputs if name not in outside and name in inner]
        live = {name: self._size(inner, name) for name in own}
        if subgraphs.repeats(node.op):
            held += total(
                made.get(y, 0) for y in node.outputs[subgraphs.carried_outputs(node.op) :]
            )
        else:
            uses = Counter(outside.values())
            handed = {a: dying[b] for a, b in outside.items() if b in dying and uses[b] == 1}
            live |= handed
            held -= total(handed.values())
        test = None if subgraphs.repeats(node.op) else subgraphs.decided_by_sizes(inner)
        for step in self._steps(inner, held, live):
            size = step.bytes if test is None else choose(test, step.bytes, 0)
            yield Step(step.label or node.label, self._at_its_most(inner, step, size))

    def _at_its_most(self, body: Scope, step: Step, size: Size) -> Size:
        """Over a loop's iterations."""
        if body.counter is None or body.parent is None:
            return size
        trips = subgraphs.in_iteration(body.parent, body.trips)
        last = None if trips is None else maximum(trips - 1, 0)
        if (most := highest(size, {body.counter: Between(0, last)})) is None:
            self.unsized[f"what {step.label} holds in its last trip"] = None
            return substitute(size, {body.counter: 0})
        return most

    def _size(self, scope: Scope, name: str) -> Size:
        key = (fact := subgraphs.fact_in_iteration(scope, name)), scope.sizes
        if key not in self._bytes:
            self._bytes[key] = scope.sizes.simplify(bytes_of(fact))
        if (size := self._bytes[key]) is None:
            self.unsized[name] = None
            return 0
        return size


def _hands_over(scope: Scope, node: Node) -> bool:
    """Whether the node's outputs are the results of a subgraph, whose steps stand for its own."""
    shown = any(not inner.is_hidden for inner in scope.inner(node))
    return shown and isinstance(node.op, Call | If)


def _only_stores(op: Op) -> bool:
    """Whether its output is a weight: a constant, a variable, or a variable's handle."""
    if isinstance(op, Call) and op.hidden and not op.body.inputs:
        return any(isinstance(node.op, Variable) for node in op.body.nodes)
    return isinstance(op, Const | Variable)
