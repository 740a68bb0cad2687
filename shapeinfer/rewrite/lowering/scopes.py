"""From a solved graph to a typed one."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from shapeinfer.dims import Cond, Kind, is_on_inputs, symbols_of
from shapeinfer.errors import LoweringError
from shapeinfer.graph import Constant, Declared, Fact, Node, Op
from shapeinfer.ops.bodies import bodies_of, with_bodies
from shapeinfer.ops.sources import Const, Formula
from shapeinfer.rewrite.lowering.building import Builder
from shapeinfer.rewrite.lowering.graph import TypedGraph
from shapeinfer.rewrite.lowering.sizes import symbols_in
from shapeinfer.solution import Agreement, Scope, Solution


def lower(solution: Solution) -> TypedGraph:
    """Raises `LoweringError` on a conflict, or where an output depends on an unresolved fact."""
    if solution.conflicts:
        raise LoweringError([conflict.summary for conflict in solution.conflicts])
    graph, main = solution.graph, solution.main
    solved = {s: size for s, size in main.sizes.solved.items() if s.kind is Kind.INPUT}
    fixed = {symbol: size for symbol, size in solved.items() if isinstance(size, int)}
    out = Builder(graph.name, _names(main), fixed, is_subgraph=False)
    for name, declared in solution.inputs.items():
        out.input(name, declared, solution.tensors[name], graph.defaults.get(name))
    out.reveal(solution.inputs)
    edges = {name: name for name in solution.inputs}
    edges |= {name: out.constant(name, constant) for name, constant in solution.fixed.items()}
    typed = _Lowering(main, out, edges).finish()
    if out.obstacles:
        raise LoweringError(out.obstacles)
    equations = [s.dim == size for s, size in solved.items() if symbols_of(size)]
    tests = dict.fromkeys([*equations, *main.sizes.conditions, *solution.relied_on])
    conditions = [t for t in tests if isinstance(t, Cond) and is_on_inputs(t)]
    return replace(typed, fixed=fixed, conditions=conditions)


def _names(scope: Scope) -> list[str]:
    return [*scope.graph.inputs, *scope.graph.constants, *scope.graph.computed()]


class _Lowering:
    """Lowers one scope. `names` are those that its tensors keep, where it is inlined."""

    def __init__(
        self,
        scope: Scope,
        out: Builder,
        edges: dict[str, str],
        names: Mapping[str, str] | None = None,
    ) -> None:
        self.scope = scope
        self.out = out
        self.edges = edges
        self.names = {name: name for name in _names(scope)} if names is None else dict(names)

    def finish(self) -> TypedGraph:
        return self.out.finish(list(zip(self.scope.graph.outputs, self.results())))

    def results(self) -> list[str]:
        for node in self.scope.nodes:
            self._node(node)
        return [self._edge(name) for name in self.scope.graph.outputs]

    def _edge(self, name: str) -> str:
        if name not in self.edges and (constant := self.scope.graph.constants.get(name)):
            self._constant(name, constant)
        return self.edges.get(name, "")

    def _node(self, node: Node) -> None:
        inputs = list(map(self._edge, node.inputs))
        if inner := self.scope.taken(node):
            pairs = [(a, b) for a, b in zip(inner.graph.outputs, node.outputs) if b]
            names = {own: self._name(outer) for own, outer in reversed(pairs)}
            edges = {own: self._edge(outer) for own, outer in inner.arguments.items()}
            results = _Lowering(inner, self.out, edges, names).results()
            self.edges |= {name: edge for name, edge in zip(node.outputs, results) if name}
        elif isinstance(node.op, Const):
            self._constant(node.outputs[0], node.op.constant)
        elif left := [y for y in node.outputs if y and not self._by_value(node, y)]:
            chains = self.scope.primitives(node)
            symbols = [s for chain in chains or () for link in chain for s in symbols_in(link)]
            if chains is None or not self.out.knows(symbols):
                self._primitive(node, inputs, left)
            else:
                for y, chain in zip(node.outputs, chains):
                    if y in left:
                        self._chain(node, chain, y)

    def _name(self, name: str) -> str:
        if name not in self.names:
            self.names[name] = self.out.names.fresh(name)
        return self.names[name]

    def _constant(self, name: str, constant: Constant) -> None:
        self.edges[name] = self.out.constant(self._name(name), constant)

    def _by_value(self, node: Node, y: str) -> bool:
        """Replace a tensor by its value, if that is made of numbers and of sizes known by now."""
        fact = self.scope[y]
        if fact.value is None:
            return False
        if not fact.value.dtype.hasobject:
            self._constant(y, Constant.of(fact.value))
            return True
        formula = Formula(Fact(fact.dtype, fact.shape, fact.value))
        if not self.out.knows(symbols_in(formula)):
            return False
        self.edges[y] = self._name(y)
        self.out.add(Node(formula, [], [self.edges[y]], self.scope.label(node)), [fact])
        return True

    def _chain(self, source: Node, chain: list[Op], y: str) -> None:
        scope, label = self.scope, self.scope.label(source)
        edge, fact = self.edges[source.inputs[0]], scope.exact(source.inputs[0])
        for op in chain[:-1]:
            node = Node(op, [edge], [self.out.names.fresh(self._name(y))], label)
            (edge,) = node.outputs
            (fact,) = scope.checker.forward(node, [fact]) or [Fact()]
            self.out.add(node, [fact.map_sizes(scope.named)])
        if chain:
            node = Node(chain[-1], [edge], [self._name(y)], label)
            self.out.add(node, [scope[y]], self._problems(node, [fact], [y]))
        self.edges[y] = self._name(y) if chain else edge

    def _primitive(self, source: Node, inputs: list[str], wanted: list[str]) -> None:
        scope = self.scope
        self.edges |= {y: self._name(y) for y in wanted}
        outputs = [self.edges[y] if y in wanted else "" for y in source.outputs]
        node = replace(source, inputs=inputs, outputs=outputs, name=scope.label(source))
        facts = [scope.exact(x) if x in scope else None for x in source.inputs]
        problems = self._problems(node, facts, list(source.outputs))
        if bodies_of(node.op):
            node = replace(node, op=self._with_typed_bodies(source, problems))
        self.out.add(node, [scope[y] if y else Fact() for y in source.outputs], problems)

    def _problems(self, node: Node, inputs: list[Fact | None], outputs: list[str]) -> list[str]:
        checker = self.scope.checker
        own = checker.forward(node, inputs)
        problems = [] if own is not None else [f"node {node}: its rules reject its inputs"]
        for name, fact, y in zip(node.outputs, own or (), outputs):
            agreement = checker.compare(fact, self.scope.exact(y)) if name else Agreement.PROVEN
            if agreement is Agreement.OPEN:
                self.out.unconfirmed.append(name)
            elif agreement is Agreement.REFUTED:
                solved = self.scope.exact(y)
                problems.append(f"node {node}: it gives {fact}, and inference has {name}: {solved}")
        return problems

    def _with_typed_bodies(self, node: Node, problems: list[str]) -> Op:
        solved, bodies = {inner.graph: inner for inner in self.scope.inner(node)}, {}
        for role, body in bodies_of(node.op).items():
            if inner := solved.get(body):
                out = Builder(body.name, _names(inner), self.out.symbols, is_subgraph=True)
                for name in body.inputs:
                    out.input(name, Declared(), inner[name] if name in inner else Fact())
                typed = _Lowering(inner, out, {n: n for n in body.inputs if n in inner}).finish()
                stored = {typed.outputs[n]: t for n, t in body.stored.items() if n in typed.outputs}
                typed.primitives.stored = stored  # a loop that never runs takes its dims from there
                bodies[role], self.out.bodies[typed.primitives] = typed.primitives, typed
                problems += out.obstacles
        return with_bodies(node.op, bodies)
