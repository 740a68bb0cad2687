"""The conditional."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from shapeinfer import limits
from shapeinfer.dims import Cond, Test, any_of, negate
from shapeinfer.graph import BOOL, Array, Graph, Op
from shapeinfer.graph.execute import execute
from shapeinfer.solver import Rules, Solver, Tensor
from shapeinfer.solver.joins import Either
from shapeinfer.solver.scopes import (
    Body,
    give_joined,
    inline_once_decided,
    once_more_when_known,
    rejection,
    the_element,
)


@dataclass(frozen=True)
class If(Op):
    """Both branches take `args` as their inputs."""

    then: Graph
    otherwise: Graph

    def rules(self, s: Solver, cond: Tensor, args: list[Tensor], outputs: list[Tensor]) -> Rules:
        s.equals(cond.dtype, BOOL)
        test = the_element(s, cond, "a condition", BOOL)
        if isinstance(s.simplify(test), Cond):
            yield from once_more_when_known(
                s, args, lambda: self._weigh(s, test, args, outputs), unless=test
            )
        yield from inline_once_decided(s, test, self.then, self.otherwise, args, outputs)

    def _weigh(self, s: Solver, test: Test, args: list[Tensor], outputs: list[Tensor]) -> None:
        """Settle the condition if only one branch will do, and else join the two."""
        cases = [(test, self.then), (negate(test), self.otherwise)]
        bodies = [Body(s, premise) for premise, _ in cases]
        yes, no = (body.solve(graph, args, len(outputs)) for body, (_, graph) in zip(bodies, cases))
        s.require(any_of(*(body.needs for body in bodies)), "one of its branches must run")
        for body, other, (premise, _) in zip(bodies, reversed(bodies), cases):
            body.export(premise, also_in=other)
        if all(body.can_run for body in bodies):
            for y, a, b in zip(outputs, yes, no):
                if a.dtype is not None and b.dtype is not None and a.dtype != b.dtype:
                    s.reject("its branches give {} as {} and as {}", y, a.dtype, b.dtype)
        if any(None not in (a.rank, b.rank) and a.rank != b.rank for a, b in zip(yes, no)):
            self._try_downstream(s, cases, args, outputs)
        if isinstance(s.simplify(test), Cond):
            either = Either(s, test, lambda size: any(body.is_local(size) for body in bodies))
            for y, a, b in zip(outputs, yes, no):
                give_joined(s, y, either.facts(a, b))

    def _try_downstream(
        self, s: Solver, cases: list[tuple[Test, Graph]], args: list[Tensor], outputs: list[Tensor]
    ) -> None:
        """Most conflicts are near, so both branches get a short trial before a long one."""
        for reach in (limits.GLANCE_NODES, limits.LOOKAHEAD_NODES):
            for premise, graph in cases:
                is_open = isinstance(s.simplify(premise), Cond)
                if is_open and (conflict := rejection(s, premise, graph, args, outputs, reach)):
                    why = "its other branch gives a result that {} rejects"
                    s.require(negate(premise), why, conflict.step)
                    return

    def eval(self, cond: Array, *args: Any) -> tuple[Any, ...]:
        return tuple(execute(self.then if cond.item() else self.otherwise, args))
