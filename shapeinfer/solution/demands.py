"""The conditions of rules that neither the assumptions nor the requirements make sure of.

The solver learns each condition, since facts speak of runs that succeed. A node can rely only on
those before it, though, so each condition is tried again from what its ancestors have shown.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from shapeinfer import limits
from shapeinfer.dims import Cond, Kind, Symbol, Test, all_of, implies, symbols_of
from shapeinfer.dims.expr import by_serial
from shapeinfer.graph import Graph
from shapeinfer.knowledge.knowledge import Knowledge
from shapeinfer.ops.branches import If
from shapeinfer.solver.agenda import Step
from shapeinfer.solver.elements.checks import Finding
from shapeinfer.solver.inference import Inference
from shapeinfer.solver.records import Check, Deduction, Solved
from shapeinfer.solver.solver import Solver
from shapeinfer.solver.tensor import Tensor

# A node's last pass over each subgraph. A branch that was decided late has one of either kind.
_Passes = dict[Step, dict[tuple[Graph, bool], Solved]]


@dataclass
class Demand:
    """A condition that may be false when its node runs. Without a `test`, nothing describes it."""

    step: Step
    scopes: tuple[Solved, ...]  # the subgraphs around it that may not run
    known: Knowledge  # when the node starts
    record: Deduction | None = None
    test: Test | None = None
    finding: Finding | None = None
    others: list[Step] = field(default_factory=list)  # that may need the same, and run first
    is_hazard: bool = False


def open_demands(inference: Inference, required: list[Test]) -> list[Demand]:
    solver = inference.solver
    passes: _Passes = {}
    for solved in solver.scopes:
        passes.setdefault(solved.step, {})[solved.graph, solved.inlined] = solved
    is_plain = all(
        symbol.kind in (Kind.INPUT, Kind.UNKNOWN)
        for record in solver.deductions
        for symbol in symbols_of(record.test)
    )
    if is_plain and not any(_names_data(solver, record) for record in solver.deductions):
        return list(_Audit(solver, passes, (), solver.knowledge, is_settled=True).demands())
    return list(_Audit(solver, passes, (), inference.assumed.with_tests(required)).demands())


def _names_data(solver: Solver, record: Deduction) -> bool:
    """Whether one of the solver's variables in it has turned out to be no formula of the inputs."""
    variables = (x.dim for x in symbols_of(record.test) if x.kind is Kind.UNKNOWN)
    return solver.mentions(list(variables), Kind.ITERATION)


class _Audit:
    """One scope. `base` holds whenever it starts. If `is_settled`, the solver knows no more."""

    def __init__(
        self,
        solver: Solver,
        passes: _Passes,
        scopes: tuple[Solved, ...],
        base: Knowledge,
        is_settled: bool = False,
    ) -> None:
        self.solver = solver
        self.passes = passes
        self.scopes = scopes
        self.base = base
        self.is_settled = is_settled
        self.steps = solver.agenda.done
        self.shown: dict[Step, list[Test]] = {}  # what holds once a step has run
        self.before: dict[Step, frozenset[Step]] = {}  # its ancestors among those
        self._known: dict[tuple[frozenset[Step], bool], Knowledge] = {}
        self.twins = _Twins(solver, base)

    @cached_property
    def order(self) -> dict[Step, int]:
        return {step: number for number, step in enumerate(self.steps)}

    def demands(self) -> Iterator[Demand]:
        solver = self.solver
        masking = [] if self.is_settled else self._conditions()
        yield from (demand for demand in masking if demand.step in self.before)
        yield from self._accomplices(masking)
        for record in solver.conflicts[:1]:
            if record.step:
                others = [c.step for c in solver.conflicts[1:] if c.step]
                yield Demand(record.step, self.scopes, self.base, record, False, others=others)
        for record in solver.hazards:
            if record.step and (test := self.base.simplify(record.test)) is not True:
                left = None if test is False else test
                yield Demand(record.step, self.scopes, self.base, record, left, is_hazard=True)
        twinned = {self.twins.origins.get(check.step) for check in self.twins.checks}
        for check in solver.checks:
            if check.step not in twinned and not (self.is_settled and check.is_proven):
                yield from self._check(check, check.step, False)
        for check in self.twins.checks:
            yield from self._check(check, self.twins.original(check.step), True)
        for step in self.steps if self.passes else ():
            for solved in self.passes.get(step, {}).values():
                if not solved.inlined:
                    yield from self._inner(step, solved)

    def _inner(self, step: Step, solved: Solved) -> Iterator[Demand]:
        known = self._at(step, step in self.twins.steps).fork()
        counts = solved.counter is None or solved.counter.dim < solved.trips
        if known.learn(solved.premise) and known.learn(counts):
            yield from _Audit(solved.solver, self.passes, (*self.scopes, solved), known).demands()

    def _check(self, check: Check, step: Step, is_twin: bool) -> Iterator[Demand]:
        known = self._at(step, is_twin)
        finding = Finding(Solver(self.solver, known), check)
        if not finding.holds():
            yield Demand(step, self.scopes, known, finding=finding)

    def _conditions(self) -> list[Demand]:
        """The deductions that are not proven, those of subgraphs included."""
        solver, own = self.solver, set(self.steps)
        self._define()
        records = [(self._holder(r.step, own), r) for r in solver.deductions if r.step]
        records = [
            (step, r) for step, r in records if not r.option and not self.base.proves(r.test)
        ]
        for number, (step, record) in enumerate(records):
            # A condition that was stated late may lean on those of the nodes behind it.
            place = self.order.get(step, len(self.order))
            leans = (r.test for other, r in records[:number] if self.order.get(other, -1) > place)
            self.shown.setdefault(step, []).append(implies(all_of(*leans), record.test))
        self._trace()
        of_checks = {id(record) for check in solver.checks for record in check.deductions}
        found = []
        for step, record in records:
            known = self._at(step, False)
            if id(record) not in of_checks and (test := known.simplify(record.test)) is not True:
                assert record.step is not None
                found.append(Demand(record.step, self.scopes, known, record, test))
        return found

    def _define(self) -> None:
        """Teach `base` what the scope's own symbols are, as far as that rests on no risk."""
        solver, base = self.solver, self.base
        named = solver.definitions
        for symbol in sorted(solver.born, key=by_serial):
            origin, dim, most = symbol.origin, symbol.dim, symbol.origin.at_most
            if symbol.kind is Kind.UNKNOWN and symbol in solver.knowledge.values:
                base.bind_if_free(dim, solver.knowledge.values[symbol])
                continue
            if dim in named:
                size, meaning = named[dim], dim == named[dim]
                has_room = all_of(size >= int(symbol.low), most is None or size <= most)
            elif symbol.kind in (Kind.DATA, Kind.ROUNDED) and most is not None:
                least = origin.at_least if symbol.kind is Kind.ROUNDED else int(symbol.low)
                meaning, has_room = dim >= least, all_of(most >= least, most >= int(symbol.low))
            else:
                continue
            # A loop's bounds come from what its body needs, so they hold only once it has ended.
            if origin.step in self.passes or not base.proves(has_room):
                tests = [meaning, most is None or dim <= most]
                self.shown.setdefault(origin.step, []).extend(tests)
            else:
                base.limit(dim, most)
                base.learn(meaning)

    def _holder(self, step: Step, own: set[Step]) -> Step:
        while step not in own and step.parent:
            step = step.parent.step
        return step

    def _trace(self) -> None:
        nothing: frozenset[Step] = frozenset()
        after: dict[Step | None, frozenset[Step]] = {}
        for step in self.steps:
            sets = {after.get(x.producer, nothing) for x in step.inputs if x}
            if step.parent:
                sets.add(self.before.get(step.parent.step, nothing))
            self.before[step] = before = sets.pop() if len(sets) == 1 else nothing.union(*sets)
            after[step] = before | {step} if step in self.shown else before

    def _at(self, step: Step, is_twin: bool) -> Knowledge:
        """What holds when the step starts."""
        key = self.before.get(step, frozenset()), is_twin and bool(self.twins.steps)
        if not key[0] and not key[1]:
            return self.base
        if key not in self._known:
            earlier = [other for other in self.shown if other in key[0]]
            again = self.twins.steps if key[1] else {}
            tests = (t for other in earlier if other not in again for t in self.shown[other])
            self._known[key] = (self.twins.knowledge if key[1] else self.base).with_tests(tests)
        return self._known[key]

    def _accomplices(self, masking: list[Demand]) -> Iterator[Demand]:
        """Nodes whose condition the solver found true, thanks to a node that need not run first."""
        exposed = self._exposed(masking)
        unsure = self.twins.run([step for step in exposed if self._has_twin(step)])
        after: dict[Step | None, list[Test]] = {}
        for step, cause in exposed.items():
            shown = list(
                dict.fromkeys(t for x in step.inputs if x for t in after.get(x.producer, ()))
            )
            found = unsure.get(step, [])
            known = self._at(step, True).with_tests(shown) if found else self.base
            failing = [who for who, test in found if test is None or not known.proves(test)]
            after[step] = [*shown, *(test for _, test in found if isinstance(test, Cond))]
            if cause.step in self.before:
                cause.others += failing
            else:
                yield from (Demand(who, self.scopes, known, cause.record, None) for who in failing)

    def _has_twin(self, step: Step) -> bool:
        """A branch may have been taken only because the other fails."""
        is_inlined = any(solved.inlined for solved in self.passes.get(step, {}).values())
        return isinstance(step.node.op, If) or not is_inlined

    def _exposed(self, masking: list[Demand]) -> dict[Step, Demand]:
        own, exposed = set(self.steps), dict[Step, Demand]()
        order = self.order if masking else {}
        sized = _by_symbol(self.steps if masking else [])
        # `n * (a - 3) >= 1` on a count n shows `a >= 4` to nodes that have nothing to do with n.
        leaning = list(self.solver.knowledge.proven_with_data) if masking else []
        reaches_all = bool(self.scopes) or not all(map(self.base.proves, leaning))
        for demand in masking:
            holder = self._holder(demand.step, own)
            if self._was_solved_again(demand.step, holder):
                exposed.setdefault(holder, demand)
            assert demand.record is not None
            symbols = _with_their_sources(
                [*symbols_of(demand.record.test), *symbols_of(demand.test)]
            )
            seen: set[Tensor | None] = {y for x in symbols for y in _where_born(x)}
            seen.update(y for x in symbols for y in sized.get(x, ()))
            is_general = reaches_all or not seen
            for step in self.steps:
                if is_general or not seen.isdisjoint(step.inputs):
                    seen.update(step.outputs)
                    is_later = step.has_waited or order[step] > order.get(holder, -1)
                    if is_later and step is not holder and holder not in self.before[step]:
                        exposed.setdefault(step, demand)
        return {step: exposed[step] for step in sorted(exposed, key=order.__getitem__)}

    def _was_solved_again(self, step: Step, holder: Step) -> bool:
        """A later pass over a subgraph takes for granted what an earlier one has required."""
        if step is holder or holder not in self.passes:
            return False
        while step.parent and step.parent.step is not holder:
            step = step.parent.step
        return all(step not in solved.steps for solved in self.passes[holder].values())


def _with_their_sources(symbols: list[Symbol]) -> list[Symbol]:
    found = dict.fromkeys(symbol for symbol in symbols if symbol.kind is not Kind.INPUT)
    pending = list(found)
    while pending:
        origin = pending.pop().origin
        for size in (origin.at_most, origin.definition) if origin else ():
            new = [x for x in symbols_of(size) if x.kind is not Kind.INPUT and x not in found]
            found |= dict.fromkeys(new)
            pending += new
    return list(found)


def _by_symbol(steps: list[Step]) -> dict[Symbol, list[Tensor]]:
    """Nodes on equal elements share a count, so a symbol may come from several."""
    found: dict[Symbol, list[Tensor]] = {}
    for y in (y for step in steps for y in step.outputs):
        for symbol in (x for dim in y.known.shape or () for x in symbols_of(dim)):
            found.setdefault(symbol, []).append(y)
    return found


def _where_born(symbol: Symbol) -> list[Tensor]:
    origin = symbol.origin
    if origin is None:
        return []
    return [
        *([origin.tensor] if origin.tensor else []),
        *(origin.step.outputs if origin.step else ()),
    ]


class _Twins(Solver):
    """Runs steps once more, and writes down their conditions without learning any."""

    def __init__(self, outer: Solver, base: Knowledge) -> None:
        super().__init__(outer, base)
        self.steps: dict[Step, Step] = {}
        self.origins: dict[Step, Step] = {}

    def require(self, test: Test, reason: str, *involved: Any) -> bool:
        simplified = self.simplify(test) if isinstance(test, Cond) else bool(test)
        if any(symbol.kind is Kind.UNKNOWN for symbol in symbols_of(simplified)):
            return super().require(test, reason, *involved)
        if simplified is not True:
            self.deductions.append(Deduction(simplified, self.step, reason, involved))
            self.particulars.append(simplified)
        return simplified is not False

    def original(self, step: Step) -> Step:
        while step not in self.origins and step.parent:
            step = step.parent.step
        return self.origins.get(step, step)

    def run(self, steps: list[Step]) -> dict[Step, list[tuple[Step, Test | None]]]:
        """For each step, the conditions that it or a node inside it has. None is one not known."""
        found: dict[Step, list[tuple[Step, Test | None]]] = {}
        self.shared.lookahead_left -= len(steps)
        if not steps or self.shared.lookahead_left < -limits.LOOKAHEAD_TOTAL:
            return {step: [(step, None)] for step in steps}
        self.knowledge = self.knowledge.fork()
        self.simplify = self.knowledge.simplify
        copies: dict[Tensor, Tensor] = {}
        for step in steps:
            inputs = [x and (copies.get(x) or self._copy(x)) for x in step.inputs]
            twin = Step(
                step.node, inputs, [Tensor(self, y.name) for y in step.outputs], step.parent
            )
            for y, own in zip(step.outputs, twin.outputs):
                own.producer = twin
                copies.setdefault(y, own)  # an If speaks before the branch that it had taken
            self.steps[step], self.origins[twin] = twin, step
            self.agenda.todo.append(twin)
        self.agenda.run_steps()
        inner = [solved.solver for solved in self.scopes if solved.solver is not self]
        records: list[tuple[Step | None, Test | None]] = [
            *((record.step, record.test) for record in self.deductions),
            *((r.step, None) for s in inner for r in (*s.deductions, *s.conflicts)),
            *((check.step, None) for s in inner for check in s.checks if not check.is_proven),
            *((step, None) for step in self.agenda.done if step.is_stuck),
            *((record.step, None) for record in (*self.conflicts, *self.hazards)),
        ]
        for who, test in records:
            if who:
                found.setdefault(self.original(who), []).append((who, test))
        ran = set(self.agenda.done)
        return found | {step: [(step, None)] for step in steps if self.steps[step] not in ran}

    def _copy(self, tensor: Tensor) -> Tensor:
        copy = self.agenda.given_tensor(tensor.name, tensor.known)
        copy.producer, copy.origin = tensor.producer, tensor
        return copy
