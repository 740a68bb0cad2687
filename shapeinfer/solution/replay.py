"""The later nodes that would impose a requirement too.

Once the solver has learnt a condition, a node that needs the same finds it true and leaves no
record. So the nodes after the first are solved again, from what was known before it.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile
from typing import Any

from shapeinfer import limits
from shapeinfer.dims import Cond, Dim, Symbol, is_on_inputs, symbols_of
from shapeinfer.dims.expr import Compare
from shapeinfer.graph import Fact
from shapeinfer.solution.blame import is_bound
from shapeinfer.solution.shortening import is_long, without_z3
from shapeinfer.solver.agenda import Step
from shapeinfer.solver.inference import Inference
from shapeinfer.solver.solver import Solver
from shapeinfer.solver.tensor import Tensor

_MOST_RULES = 2_000  # nodes whose rules one replay runs; those that repeat are not counted
_LONGEST_DIM = 32  # operators and operands; it stops at longer ones, which are slow
_TABLE_SLACK = 2  # rows of a position table that no position uses


def also_imposing(
    inference: Inference, first: Step, tests: Sequence[Cond]
) -> dict[Cond, list[Step]]:
    """For each test that `first` has made true, the other steps that would."""
    done = inference.solver.agenda.done
    start = _position(done, first)
    later = done[start:]
    # Below a node that passes a lower bound, all sizes are large enough in any case.
    goes_on = any(not is_bound(test) or _has_rival_table(test, later) for test in tests)
    return _Replay(inference, first, tests).run(later, goes_on)


def _position(done: list[Step], step: Step | None) -> int:
    while step:
        if step in done:
            return done.index(step)
        step = step.parent.step if step.parent else None
    return len(done)


def _has_rival_table(test: Cond, later: list[Step]) -> bool:
    """Whether a later node reads a constant with as many rows as an upper bound allows."""
    assert isinstance(test, Compare)
    if (most := test.dim.const) <= 0:
        return False
    read = (t for step in later[1:] for t in step.inputs if t and not _is_computed(t))
    sizes = {size for tensor in read for size in _dims(tensor.known) if type(size) is int}
    return not sizes.isdisjoint(range(most, most + _TABLE_SLACK + 1))


def _is_computed(tensor: Tensor) -> bool:
    return tensor.producer is not None and bool(tensor.producer.inputs)


def _dims(fact: Fact | None) -> tuple[Any, ...]:
    return (fact.shape or ()) if fact else ()


class _Replay:
    def __init__(self, inference: Inference, first: Step, tests: Sequence[Cond]) -> None:
        self._main = main = inference.solver
        self._tests = tests
        self._symbols = {symbol for test in tests for symbol in test.symbols}
        earlier = takewhile(lambda d: d.step is not first, main.deductions)
        self._before = without_z3(inference.assumed).with_tests(
            d.test for d in earlier if is_on_inputs(d.test) and not is_long(d.test)
        )
        self._shared = replace(
            main.shared,
            smt=self._before.smt,
            nodes_left=limits.NODES,
            passes_left=limits.SUBGRAPH_PASSES // 100,
            lookahead_left=0,
        )
        self._solver: Solver | None = None
        self._facts: dict[Tensor, Fact] = {}  # where they are not the solver's
        self._concerns: dict[Fact, bool] = {}
        self._outcomes: dict[tuple[Any, ...], tuple[list[Fact], list[Cond]]] = {}

    def run(self, steps: list[Step], goes_on: bool) -> dict[Cond, list[Step]]:
        """Unless it `goes_on`, it leaves out what lies below a node that imposes a test."""
        found: dict[Cond, list[Step]] = {test: [] for test in self._tests}
        below: set[Tensor] = set()
        for step in steps:
            if not below.isdisjoint(step.inputs):
                below.update(step.outputs)
                continue
            if step.outputs and step.outputs[0].producer is not step:
                continue  # it is inlined, and its own steps follow
            facts = [self._facts.get(t, t.known) if t else None for t in step.inputs]
            if not any(fact and self._is_concerned(fact) for fact in facts):
                continue
            if any(isinstance(d, Dim) and d.weight > _LONGEST_DIM for f in facts for d in _dims(f)):
                below.update(step.outputs)
                continue
            key = (id(step.node.op), step.node.signature, len(step.outputs), *facts)
            if key not in self._outcomes:
                if len(self._outcomes) >= _MOST_RULES:
                    break
                self._outcomes[key] = self._outcome(step, facts)
            outputs, imposed = self._outcomes[key]
            self._facts.update(zip(step.outputs, outputs))
            for test in imposed:
                found[test].append(step)
            if not goes_on and (imposed or step is steps[0]):
                below.update(step.outputs)
        return found

    def _is_concerned(self, fact: Fact) -> bool:
        if fact not in self._concerns:
            seen: set[Symbol] = set()

            def note(size: Any) -> Any:
                seen.update(symbols_of(size))
                return size

            fact.map_sizes(note)
            self._concerns[fact] = not self._symbols.isdisjoint(seen)
        return self._concerns[fact]

    def _outcome(self, step: Step, facts: list[Fact | None]) -> tuple[list[Fact], list[Cond]]:
        s = self._solver = self._solver or self._new_solver()
        learnt = len(s.deductions)
        again = s.agenda.apply(step.node, facts, step.parent)
        outputs = [
            self._shared.intern(own.fact) if own.known.resolved else solved.known
            for own, solved in zip(again, step.outputs)
        ]
        if not any(self._symbols.intersection(symbols_of(d.test)) for d in s.deductions[learnt:]):
            return outputs, []
        imposed = [test for test in self._tests if s.knowledge.proves(test)]
        if imposed:
            self._solver = None
        return outputs, imposed

    def _new_solver(self) -> Solver:
        s = Solver(self._main, self._before.fork())
        s.shared = self._shared
        return s
