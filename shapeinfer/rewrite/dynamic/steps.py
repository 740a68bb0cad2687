"""A model and its subgraphs as one list of steps, each after those that it reads from."""

from __future__ import annotations

from collections.abc import Sequence

from shapeinfer.graph import Constant, Fact, Node
from shapeinfer.ops.branches import If
from shapeinfer.ops.calls import Call
from shapeinfer.ops.loops import Loop
from shapeinfer.ops.scans import Scan
from shapeinfer.ops.sources import Identity
from shapeinfer.rewrite.dynamic.choices import Remedy
from shapeinfer.rewrite.dynamic.layouts import Axis, Flow
from shapeinfer.rewrite.dynamic.request import Request
from shapeinfer.rewrite.dynamic.rules import rule_of
from shapeinfer.rewrite.dynamic.rules.control import enter, leave
from shapeinfer.rewrite.dynamic.rules.table import Results, Rule
from shapeinfer.rewrite.dynamic.site import Site, Step, fixed_axes
from shapeinfer.solution import Scope

_Place = tuple[int, int]


class Steps:
    """The last steps are the model's outputs, one each."""

    def __init__(self, request: Request) -> None:
        self.request = request
        self.all: list[Step] = []
        main = request.fixed.main
        places = self._body(main, {}, None)
        for name in main.graph.outputs:
            node = Node(Identity(), [name], [name], name, "output")
            self._add(main, node, _output, [places[name]], [main.exact(name)], node)

    def _add(
        self,
        scope: Scope,
        node: Node,
        rule: Rule,
        reads: Sequence[_Place | None],
        writes: Sequence[Fact | None],
        shown: Node,
        inner: Sequence[Scope] = (),
        is_source: bool = True,
    ) -> int:
        index = len(self.all)
        step = Step(index, scope, node, rule, list(reads), list(writes), shown, inner, is_source)
        self.all.append(step)
        return index

    def _body(
        self, scope: Scope, bound: dict[str, _Place], holder: Node | None
    ) -> dict[str, _Place]:
        """`holder` is the node of the file, if this graph only spells it out."""
        graph = scope.graph
        names = [name for name in (*graph.inputs, *graph.constants) if name not in bound]
        names = [name for name in dict.fromkeys(names) if name in scope or name in graph.constants]
        start = Node(Identity(), [], names)
        index = self._add(scope, start, self._given, [], [None] * len(names), start, [scope])
        places = bound | {name: (index, k) for k, name in enumerate(names)}
        for node in scope.nodes:
            reads = [places.get(name) for name in node.inputs]
            writes = [scope.exact(name) if name in scope else None for name in node.outputs]
            shown = holder or node
            bodies = scope.inner(node) if isinstance(node.op, If | Loop | Scan | Call) else []
            if bodies:
                index = self._around(scope, node, bodies, reads, writes, shown)
            else:
                rule, is_source = rule_of(type(node.op))
                index = self._add(scope, node, rule, reads, writes, shown, (), is_source)
            places |= {name: (index, k) for k, name in enumerate(node.outputs) if name}
        return places

    def _around(
        self,
        scope: Scope,
        node: Node,
        bodies: list[Scope],
        reads: list[_Place | None],
        writes: list[Fact | None],
        shown: Node,
    ) -> int:
        count = len(reads) + isinstance(node.op, Scan)
        entry = self._add(scope, node, enter, reads, [None] * count, shown, bodies)
        entered = [read and (entry, k) for k, read in enumerate([*reads, (0, 0)][:count])]
        results: list[_Place | None] = []
        for body in bodies:
            pairs = list(zip(body.graph.inputs, entered[isinstance(node.op, If) :]))
            bound = {n: place for n, place in pairs[2 * isinstance(node.op, Loop) :] if place}
            is_spelled = body.is_hidden or isinstance(node.op, Call) or shown is not node
            places = self._body(body, bound, shown if is_spelled else None)
            results += [places.get(name) for name in body.graph.outputs]
        return self._add(scope, node, leave, [*entered, *results], writes, shown, bodies)

    def _given(self, site: Site) -> Results:
        scope, flows = site.scope, []
        for name in site.node.outputs:
            if (constant := scope.graph.constants.get(name)) is None and scope.parent is None:
                constant = self._frozen(name)
            if constant is not None:
                axes = tuple(map(site.space.fixed, constant.shape))
                sources = () if scope.graph.is_unnamed(name) else (name,)
                flows.append(Flow(axes, load=constant.load, sources=sources))
            elif scope.parent is None and name in self.request.shapes:
                flows.append(Flow(tuple(map(site.space.axis, self.request.shapes[name]))))
            else:
                flows.append(Flow(fixed_axes(site.space, scope, scope.exact(name))))
        return flows

    def _frozen(self, name: str) -> Constant | None:
        fixed = self.request.fixed
        if name not in fixed.fixed:
            return None
        value = fixed[name].value
        return fixed.graph.defaults.get(name) if value is None else Constant.of(value)


def _output(site: Site) -> Results:
    axes: Sequence[Axis] = site.flow(0).axes or ()
    for axis in axes:
        hidden = [factor for factor in axis.factors if factor.is_hidden]
        if hidden and len(axis.factors) > len(hidden) and not axis.has_batch:
            site.refuse(f"{hidden[0].size} was 1, and the output has no axis for it", [axis])
        if hidden and axis.has_batch and not axis.is_batch:
            site.prefer("rows", [axis], Remedy.OWN_AXIS)
            others = axes if site.is_revised(axis) else axes[: axes.index(axis)]
            if axis.knobs and any(other.is_one for other in others):
                site.refuse(f"the batch would hide in an axis of {axis.size}", [axis])
            site.doubt(
                f"an output has no axis of its own for the batch, and has one of {axis.size}"
            )
    return [site.flow(0)]
