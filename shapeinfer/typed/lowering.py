"""From a solved graph to a typed one."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from shapeinfer.dims import Cond, Kind, Test, symbols_of
from shapeinfer.errors import LoweringError
from shapeinfer.graph import Constant, Declared, Fact, Graph, Node, Op
from shapeinfer.ops.sources import Const, Formula
from shapeinfer.solver import Solver, Tensor
from shapeinfer.solver.agenda import Step
from shapeinfer.solver.public import PublicFacts
from shapeinfer.solver.scopes import Handover
from shapeinfer.solver.solved import SolvedScopes, in_words, is_inlined, solver_of
from shapeinfer.typed.building import Builder
from shapeinfer.typed.checking import Agreement, Checker
from shapeinfer.typed.graph import TypedGraph
from shapeinfer.typed.sizes import bodies_of, symbols_in, with_bodies


def lower(facts: PublicFacts) -> TypedGraph:
    """Raises `LoweringError` on a conflict, or where an output depends on an unresolved fact."""
    inference = facts.inference
    solver, graph = inference.solver, inference.graph
    if solver.conflicts:
        raise LoweringError(list(map(in_words, solver.conflicts)))
    values = solver.knowledge.values
    fixed = {
        s: n for s in values if s.kind is Kind.INPUT and isinstance(n := facts.size(s.dim), int)
    }
    out = Builder(graph.name, inference.tensors, fixed, is_subgraph=False)
    for name, declared in inference.inputs.items():
        out.input(name, declared, facts.tensors[name], graph.defaults.get(name))
    out.reveal(inference.inputs)
    frozen = {name: c for name, c in graph.defaults.items() if name not in inference.inputs}
    lowering = _Lowering(facts, SolvedScopes(solver), solver, inference.tensors, out)
    lowering.add(inference.steps, graph.constants | frozen)
    typed = lowering.finish(graph)
    if out.obstacles:
        raise LoweringError(out.obstacles)
    return replace(typed, fixed=fixed, conditions=_on_inputs(_conditions(solver)))


def _conditions(solver: Solver) -> Iterator[Test]:
    """All that simplification may have relied on."""
    known = solver.knowledge
    for symbol in known.values:
        if symbol.kind is Kind.INPUT and symbols_of(value := known.present(symbol.dim)):
            yield symbol.dim == value
    for symbol, domain in known.domains.items():
        if symbol.kind is Kind.INPUT:
            yield from domain.conditions(symbol.dim)
    for relations in known.relations.values():
        yield from relations
    yield from (assumption.test for assumption in solver.assumptions)


def _on_inputs(tests: Iterator[Test]) -> list[Cond]:
    conditions = {id(test): test for test in tests if isinstance(test, Cond)}.values()
    return [test for test in conditions if all(s.kind is Kind.INPUT for s in test.symbols)]


class _Lowering:
    """Lowers one scope: the main graph, or a subgraph that stays one."""

    def __init__(
        self,
        facts: PublicFacts,
        scopes: SolvedScopes,
        solver: Solver,
        tensors: Mapping[str, Tensor],
        out: Builder,
    ) -> None:
        self.facts = facts
        self.scopes = scopes
        self.tensors = tensors
        self.out = out
        self.checker = Checker(solver)
        self.edges = {tensors[name]: name for name in out.graph.inputs if name in tensors}
        self.names = {tensor: name for name, tensor in tensors.items()}
        self.inner: dict[Step, list[Step]] = {}
        for step in solver.agenda.done:
            if step.parent:
                self.inner.setdefault(step.parent.step, []).append(step)

    def add(self, steps: list[Step], constants: Mapping[str, Constant]) -> None:
        for step in steps:
            for name, tensor in zip(step.node.inputs, step.inputs):
                if tensor and name in constants:
                    self._constant(tensor, constants[name])
            self._step(step)

    def finish(self, graph: Graph) -> TypedGraph:
        for name in graph.outputs:
            if constant := graph.constants.get(name) or graph.defaults.get(name):
                self._constant(self.tensors[name], constant)
        return self.out.finish([(name, self.edges[self.tensors[name]]) for name in graph.outputs])

    def _step(self, step: Step) -> None:
        op = step.node.op
        if isinstance(op, Handover):
            assert step.inputs[0] is not None
            self.edges[step.outputs[0]] = self.edges[step.inputs[0]]
        elif is_inlined(step) and (constants := self._inner_constants(step)) is not None:
            self._inline(step, constants)
        elif isinstance(op, Const):
            self._constant(step.outputs[0], op.constant)
        elif left := [y for y in step.outputs if y.name and not self._by_value(step, y)]:
            if (chains := self._chains(step)) is None:
                self._primitive(step, left)
            else:
                for y, chain in zip(step.outputs, chains):
                    if y in left:
                        self._chain(step, chain, y)

    def _inner_constants(self, step: Step) -> Mapping[str, Constant] | None:
        """Of a subgraph that the rules make up, only the values that inference follows are left."""
        for body in self.scopes.behind(step.outputs[0]) or bodies_of(step.node.op).values():
            return body.constants
        values = {
            name: x.known.value
            for inner in self.inner[step]
            for name, x in zip(inner.node.inputs, inner.inputs)
            if x and x.producer is None and x not in step.inputs
        }
        if any(value is None for value in values.values()):
            return None
        return {name: Constant.of(value) for name, value in values.items()}

    def _inline(self, step: Step, constants: Mapping[str, Constant]) -> None:
        for inner in self.inner[step]:
            if isinstance(inner.node.op, Handover) and inner.outputs[0].name and inner.inputs[0]:
                self.names.setdefault(inner.inputs[0], self._name(inner.outputs[0]))
        self.add(self.inner[step], constants)

    def _name(self, tensor: Tensor) -> str:
        if tensor not in self.names:
            self.names[tensor] = self.out.fresh(tensor.name)
        return self.names[tensor]

    def _constant(self, tensor: Tensor, constant: Constant) -> None:
        if tensor not in self.edges:
            self.edges[tensor] = self.out.constant(self._name(tensor), constant)

    def _by_value(self, step: Step, y: Tensor) -> bool:
        """Replace a tensor by its value, if that is made of numbers and of sizes known by now."""
        fact = self.facts.of(y)
        if fact.value is None:
            return False
        if not fact.value.dtype.hasobject:
            self._constant(y, Constant.of(fact.value))
            return True
        formula = Formula(Fact(fact.dtype, fact.shape, fact.value))
        if not self.out.knows(symbols_in(formula)):
            return False
        self.edges[y] = self._name(y)
        self.out.add(Node(formula, [], [self.edges[y]], step.label), [fact])
        return True

    def _chains(self, step: Step) -> list[list[Op]] | None:
        """The op's own lowering, if it has one whose formulas a run can evaluate."""
        op, s = step.node.op, self.checker.solver
        if type(op).lower is Op.lower or step.is_stuck:
            return None
        tensors = [t for t in (*step.inputs, *step.outputs) if t]
        if not all(t.known.resolved for t in tensors):
            return None
        lowered = op.lower(s, *op.arity.grouped(step.inputs, step.outputs))
        if lowered is None:
            return None
        chains = [
            [link.map_sizes(s.knowledge.present) for link in chain]
            for chain in (lowered if isinstance(lowered, tuple) else (lowered,))
        ]
        symbols = [symbol for chain in chains for link in chain for symbol in symbols_in(link)]
        return chains if self.out.knows(symbols) else None

    def _chain(self, step: Step, chain: list[Op], y: Tensor) -> None:
        x = step.inputs[0]
        assert x is not None
        edge, fact = self.edges[x], x.fact
        for op in chain[:-1]:
            node = Node(op, [edge], [self.out.fresh(self._name(y))], step.label)
            (edge,) = node.outputs
            (fact,) = self.checker.forward(node, [fact]) or [Fact()]
            self.out.add(node, [fact.map_sizes(self._public)])
        if chain:
            self._add_checked(Node(chain[-1], [edge], [self._name(y)], step.label), [fact], [y])
        self.edges[y] = self._name(y) if chain else edge

    def _public(self, formula: Any) -> Any:
        return self.facts.size(formula, self.checker.solver.knowledge)

    def _primitive(self, step: Step, wanted: list[Tensor]) -> None:
        self.edges |= {y: self._name(y) for y in wanted}
        node = replace(
            step.node,
            inputs=[self.edges[x] if x else "" for x in step.inputs],
            outputs=[self.edges[y] if y in wanted else "" for y in step.outputs],
            name=step.label,
        )
        self._add_checked(node, [x.fact if x else None for x in step.inputs], step.outputs, step)

    def _add_checked(
        self, node: Node, inputs: list[Fact | None], outputs: list[Tensor], step: Step | None = None
    ) -> None:
        own = self.checker.forward(node, inputs)
        problems = [] if own is not None else [f"node {node}: its rules reject its inputs"]
        for name, fact, y in zip(node.outputs, own or (), outputs):
            agreement = self.checker.compare(fact, y.fact) if name else Agreement.PROVEN
            if agreement is Agreement.OPEN:
                self.out.unconfirmed.append(name)
            elif agreement is Agreement.REFUTED:
                problems.append(f"node {node}: it gives {fact}, and inference has {name}: {y.fact}")
        if step and bodies_of(node.op):
            node = replace(node, op=self._with_typed_bodies(step, problems))
        self.out.add(node, [self.facts.of(y) for y in outputs], problems)

    def _with_typed_bodies(self, step: Step, problems: list[str]) -> Op:
        solved, bodies = self.scopes.behind(step.outputs[0]), {}
        for role, body in bodies_of(step.node.op).items():
            if (scope := solved.get(body)) and (solver := solver_of(scope)):
                tensors = scope.tensors
                out = Builder(body.name, tensors, self.out.symbols, is_subgraph=True)
                for name in body.inputs:
                    fact = self.facts.of(tensors[name]) if name in tensors else Fact()
                    out.input(name, Declared(), fact)
                lowering = _Lowering(self.facts, self.scopes, solver, tensors, out)
                nodes = set(body.nodes)
                steps = [inner for inner in lowering.inner.get(step, ()) if inner.node in nodes]
                lowering.add(steps, body.constants)
                typed = lowering.finish(body)
                stored = {typed.outputs[n]: t for n, t in body.stored.items() if n in typed.outputs}
                typed.graph.stored = stored  # a loop that never runs takes its dims from there
                bodies[role], self.out.bodies[typed.graph] = typed.graph, typed
                problems += out.obstacles
        return with_bodies(step.node.op, bodies)
