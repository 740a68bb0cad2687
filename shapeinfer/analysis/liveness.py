"""The bytes that are live at each step of a run, with the nodes in the file's order."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from shapeinfer.analysis import subgraphs
from shapeinfer.analysis.ranges import Between, highest
from shapeinfer.analysis.storage import bytes_of
from shapeinfer.analysis.tally import Tally, contenders
from shapeinfer.dims import Size, choose, maximum, substitute
from shapeinfer.graph import Fact, Node, Op
from shapeinfer.ops.branches import If
from shapeinfer.ops.calls import Call
from shapeinfer.ops.containers.variables import Variable
from shapeinfer.ops.sources import Const
from shapeinfer.solution.scopes import Scope
from shapeinfer.solution.sizes import Sizes


class Step(NamedTuple):
    """A node, and what is held while it runs."""

    label: str
    bytes: Size


class _Held(NamedTuple):
    scope: Scope
    node: Node | None
    bytes: Tally

    @property
    def label(self) -> str:
        return self.scope.label(self.node) if self.node else ""


class Liveness:
    """`steps` leaves out some that cannot be the peak at any size."""

    def __init__(self, main: Scope) -> None:
        self.unsized: dict[str, None] = {}  # tensors whose bytes are not known, and count as 0
        self._bytes: dict[tuple[Fact, Sizes], Size | None] = {}
        fed = [name for name in main.graph.inputs if name not in main.graph.defaults]
        steps = self._steps(main, {name: self._size(main, name) for name in fed if name in main})
        self.steps = [Step(step.label, step.bytes.size) for step in steps]

    def _steps(self, scope: Scope, live: dict[str, Size]) -> list[_Held]:
        """`live` starts as the inputs that this graph frees."""
        nodes = [node for node in scope.nodes if not _only_stores(node.op)]
        last = {name: node for node in nodes for name in (*node.outputs, *node.inputs)}
        outputs = set(scope.graph.outputs)
        unread = [name for name in live if name not in last and name not in outputs]
        held = Tally(live.values())
        steps = [] if nodes else [_Held(scope.parent or scope, scope.holder, held)]
        for node in nodes:
            made = {name: self._size(scope, name) for name in node.outputs if name}
            dying = [n for n in (*node.inputs, *made) if last[n] is node and n not in outputs]
            shown = [inner for inner in scope.inner(node) if not inner.is_hidden]
            for inner in shown:
                freed = {name: live[name] for name in dying if name in live}
                steps += self._inside(inner, node, held.copy(), freed, made)
            live |= made
            for size in made.values():
                held.add(size)
            gone = [live.pop(name) for name in (*dying, *unread) if name in live]
            # The outputs of a call or a branch are its subgraph's, whose steps stand for its own.
            hands_over = shown and isinstance(node.op, Call | If)
            if not hands_over and (gone or node is nodes[-1]):  # or the next step holds no less
                steps.append(_Held(scope, node, held.copy()))
            for size in gone:
                held.add(size, -1)
            if hands_over:
                steps.append(_Held(scope, node, held.copy()))
            unread = []
        return [steps[index] for index in contenders([step.bytes for step in steps])]

    def _inside(
        self, inner: Scope, node: Node, around: Tally, dying: dict[str, Size], made: dict[str, Size]
    ) -> Iterator[_Held]:
        outside = subgraphs.borrowed(node, inner.graph)
        own = [name for name in inner.graph.inputs if name not in outside and name in inner]
        live = {name: self._size(inner, name) for name in own}
        test = None
        if subgraphs.repeats(node.op):
            for stacked in node.outputs[subgraphs.carried_outputs(node.op) :]:
                around.add(made.get(stacked, 0))
        else:
            test, uses = subgraphs.decided_by_sizes(inner), Counter(outside.values())
            for name, outer in outside.items():
                if outer in dying and uses[outer] == 1:
                    live[name] = dying[outer]
                    around.add(dying[outer], -1)
        for step in self._steps(inner, live):
            size = self._in_its_worst_trip(inner, step)
            held = around.copy()
            held.add(size if test is None else choose(test, size, 0))
            yield step._replace(bytes=held)

    def _in_its_worst_trip(self, body: Scope, step: _Held) -> Size:
        size = step.bytes.size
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


def _only_stores(op: Op) -> bool:
    """Whether its output is a weight: a constant, a variable, or a variable's handle."""
    if isinstance(op, Call) and op.hidden and not op.body.inputs:
        return any(isinstance(node.op, Variable) for node in op.body.nodes)
    return isinstance(op, Const | Variable)
