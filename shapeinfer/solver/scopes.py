"""Subgraphs: inlined where they are sure to run, and else solved apart so that nothing leaks."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from itertools import islice
from typing import Any

from shapeinfer import limits
from shapeinfer.dims import Cond, Kind, Symbol, Test, all_of, implies, is_on_inputs, symbols_of
from shapeinfer.dims.logic import conjuncts
from shapeinfer.errors import LimitError
from shapeinfer.graph import DType, Fact, Graph, Node, Op
from shapeinfer.solver.agenda import Frame, Rules, Step
from shapeinfer.solver.elements.probe import Index, Probe
from shapeinfer.solver.records import Deduction, Solved
from shapeinfer.solver.sameness import Rearranging
from shapeinfer.solver.solver import Solver
from shapeinfer.solver.tensor import Tensor
from shapeinfer.solver.waiting import AnyChange


class Copy(Rearranging, Op):
    """The base of ops whose output is their input."""

    def rules(self, s: Solver, x: Tensor, y: Tensor) -> None:
        s.equals(y, x)

    def eval(self, x: Any) -> Any:
        return x

    def element_at(self, p: Probe, index: Index, x: Tensor, y: Tensor) -> Any:
        return p.at(x, index)


class Handover(Copy):
    """Passes a subgraph's result to the output of the node that holds the subgraph."""


_HANDOVER = Handover()


def inline(
    s: Solver,
    graph: Graph,
    inputs: Sequence[Tensor | None],
    outputs: Sequence[Tensor],
    hidden: bool = False,
    qualifies: bool = False,
) -> None:
    """Solve a subgraph in this scope, next. Facts flow through it in both directions."""
    step = s.step
    assert step is not None
    _check_ports(s, graph, len(inputs), len(outputs))
    tensors = {name: tensor for name, tensor in zip(graph.inputs, inputs) if tensor is not None}
    steps = s.agenda.load(graph, tensors, Frame(step, hidden, qualifies))
    s.scopes.append(Solved(step, graph, tensors, list(steps), s, inlined=True, hidden=hidden))
    for name, outer in zip(graph.outputs, outputs):
        if name in tensors:
            node = Node(_HANDOVER, [name], [outer.name])
            outer.producer = Step(node, [tensors[name]], [outer], Frame(step, hidden=True))
            steps.append(outer.producer)
    s.agenda.todo.extendleft(reversed(steps))


def inline_once_decided(
    s: Solver, test: Test, yes: Graph, no: Graph, args: list[Tensor], outputs: list[Tensor]
) -> Rules:
    """The node waits for the decision only if joining the two has left an output open."""

    def take(is_true: bool) -> None:
        inline(s, yes if is_true else no, args, outputs)

    if isinstance(s.simplify(test), Cond) and all(y.known.resolved for y in outputs):
        s.once_given(test, take)
    else:
        take((yield s.given(test)))


def give_joined(s: Solver, y: Tensor, joined: Fact) -> None:
    """Later nodes may use a whole result at once, though its node still waits for another."""
    s.equals(y, joined)
    if y.known.resolved:
        s.agenda.settle(y)


def _check_ports(s: Solver, graph: Graph, inputs: int, outputs: int) -> None:
    if inputs != len(graph.inputs):
        s.reject("its subgraph takes {} inputs and gets {}", len(graph.inputs), inputs)
    if outputs > len(graph.outputs):
        s.reject("it has {} outputs, and its subgraph {}", outputs, len(graph.outputs))


class Body:
    """A subgraph that may not run, solved under the premise that it does."""

    def __init__(self, outer: Solver, premise: Test, varying: Collection[Symbol] = ()) -> None:
        outer.shared.passes_left -= 1
        if outer.shared.passes_left < 0:
            raise LimitError(f"more than {limits.SUBGRAPH_PASSES:,} passes over subgraphs")
        self.outer = outer
        self.premise = premise
        self.varying = varying  # outer symbols that stand for another size in each iteration
        self.solver = Solver(outer)
        self.reachable = self.solver.knowledge.learn(premise)
        self.tensors: dict[str, Tensor] = {}
        self.solved: Solved

    def solve(
        self, graph: Graph, inputs: Sequence[Tensor | Fact | None], outputs: int = 0
    ) -> list[Fact]:
        s, step = self.solver, self.outer.step
        assert step is not None
        _check_ports(self.outer, graph, len(inputs), outputs)
        tensors = self.tensors
        for name, given in zip(graph.inputs, inputs):
            if isinstance(given, Tensor):
                tensors[name] = copy_into(s, given)
            elif given is not None:
                tensors[name] = Tensor(s, name)
                s.equals(tensors[name], given)
                s.agenda.settle(tensors[name])
        s.agenda.todo.extend(steps := s.agenda.load(graph, tensors, Frame(step)))
        s.agenda.run()
        self.solved = Solved(step, graph, tensors, steps, s, premise=self.premise)
        s.scopes.append(self.solved)
        return [current_fact(tensors[name]) for name in graph.outputs]

    @property
    def can_run(self) -> bool:
        return self.reachable and not self.solver.conflicts

    @property
    def needs(self) -> Test:
        """What it needs of the input sizes alone, where run-time values decide whether it runs."""
        if not any(symbol.kind >= Kind.DATA for symbol in symbols_of(self.premise)):
            return True  # `export` says it with its condition
        tests = (part for found in self.solver.deductions for part in conjuncts(found.test))
        return all_of(self.can_run, *filter(is_on_inputs, tests))

    def is_local(self, formula: Any) -> bool:
        """Whether it mentions a symbol that means nothing outside the subgraph."""
        return any(x in self.solver.born or x in self.varying for x in symbols_of(formula))

    def export(
        self,
        runs: Test,
        instances: Callable[[Test], list[Test]] = lambda test: [test],
        also_in: Body | None = None,
    ) -> None:
        """Hand the outer scope what the subgraph requires where it `runs`.

        `instances` turns an inner condition into those that it stands for outside. `also_in` is
        the subgraph that runs otherwise: what both require holds in any case.
        """
        outer, step = self.outer, self.outer.step
        self.solved.runs = runs if self.can_run else False
        inner: list[Deduction] = self.solver.conflicts[:1] or self.solver.deductions
        for test, cause, reason, involved, *_ in inner:
            needed = [] if self.solver.conflicts else instances(test)
            usable = all_of(*(part for part in needed if not self.is_local(part)))
            if not (self.can_run and also_in and also_in.solver.proves(usable)):
                usable = implies(runs, usable if self.can_run else False)
            outer.step = cause
            outer.require(usable, reason, *involved)
        outer.step = step
        for assumption in self.solver.assumptions:
            outer.assumptions += [assumption._replace(test=t) for t in instances(assumption.test)]
        outer.scopes += self.solver.scopes
        outer.stuck += self.solver.stuck
        outer.stuck += [step for step in self.solver.agenda.done if step.is_stuck]


def current_fact(tensor: Tensor) -> Fact:
    """All that is known now, with a symbol for each small integer that only a run can tell."""
    if tensor.settled:
        tensor.solver.run_time_value(tensor)
    return tensor.fact


def the_element(s: Solver, tensor: Tensor, what: str, usual: DType) -> Any:
    """The one element of a condition or a trip count, whatever is known of its type."""
    if tensor.known.dtype is None:
        s.equals(tensor.dtype, usual)
    s.equals(tensor.size, 1, f"{what} is one element")
    if isinstance(tensor.shape, tuple):
        s.equals(tensor.shape, [1] * len(tensor.shape))
    value = s.run_time_value(tensor)
    return value.item() if value is not None and value.size == 1 else s.run_time_element(tensor)


def once_more_when_known(
    s: Solver, args: Sequence[Tensor], solve: Callable[[], None], unless: Test | None = None
) -> Rules:
    """A subgraph sees its inputs as they are now: solve it again if their ranks come later.

    The wait also ends when the condition `unless` is decided.
    """
    solve()
    if all(x.known.resolved for x in args):
        return
    while (test := unless if unless is None else s.simplify(unless)) is None or isinstance(
        test, Cond
    ):
        if not (unknown := [x for x in args if not x.known.resolved]):
            solve()
            return
        yield s.given(AnyChange(unknown, symbols_of(test)))


def copy_into(s: Solver, tensor: Tensor) -> Tensor:
    """What is known of an outer tensor, as a tensor of an inner scope."""
    if tensor.settled:
        tensor.solver.run_time_value(tensor)
    copy = Tensor(s, tensor.name, tensor.known)
    copy.producer, copy.origin = tensor.producer, tensor
    if tensor.settled:
        s.agenda.settle(copy)
    return copy


def rejection(
    outer: Solver,
    premise: Test,
    graph: Graph,
    inputs: Sequence[Tensor],
    outputs: Sequence[Tensor],
    reach: int,
) -> Deduction | None:
    """The conflict, if any, that taking this branch leads to in the `reach` nodes after it."""
    is_long = reach > limits.GLANCE_NODES
    if outer.is_trial or (is_long and outer.shared.lookahead_left <= 0):
        return None
    s = Solver(outer)
    s.is_trial = True
    s.knowledge.learn(premise)
    copies: dict[Tensor, Tensor] = {}

    def copied(tensor: Tensor) -> Tensor:
        if tensor not in copies:
            copies[tensor] = copy_into(s, tensor)
        return copies[tensor]

    for step in _concerned(list(islice(outer.agenda.todo, reach)), outputs):
        twin = Step(step.node, [t and copied(t) for t in step.inputs], [], step.parent)
        twin.outputs += map(copied, step.outputs)
        for tensor in twin.outputs:
            tensor.producer, tensor.origin = twin, None
        s.agenda.todo.append(twin)
    outer.shared.nodes_left -= len(s.agenda.todo)
    for tensor in outputs:
        copied(tensor).origin = None
    inline(s, graph, [copied(tensor) for tensor in inputs], [copied(t) for t in outputs])
    s.agenda.run(stop_at_conflict=True)
    outer.shared.lookahead_left -= len(s.agenda.done)
    if not s.conflicts:
        return None
    outer.assumptions += s.assumptions
    return s.conflicts[0]


def _concerned(steps: list[Step], tensors: Sequence[Tensor]) -> list[Step]:
    """The steps that the tensors lead to, and those that compute their other inputs."""
    reached: set[Tensor | None] = set(tensors)
    for step in steps:
        if not reached.isdisjoint(step.inputs):
            reached.update(step.outputs)
    found = []
    for step in reversed(steps):
        if not reached.isdisjoint(step.outputs):
            reached.update(step.inputs)
            found.append(step)
    return found[::-1]
