"""The general loop."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np

from shapeinfer.dims import Dim, Size, Test, all_of, choose, implies, maximum, minimum
from shapeinfer.graph import BOOL, INT64, Array, Fact, Graph, Op
from shapeinfer.graph.execute import execute
from shapeinfer.graph.facts import pack
from shapeinfer.solver import Rules, Solver, Tensor
from shapeinfer.solver.induction import Induction
from shapeinfer.solver.scopes import current_fact, once_more_when_known, the_element
from shapeinfer.solver.trips import likely_trips, trip_limits

_NO_LIMIT = 2**63 - 1  # what exporters write as the trip count of a while loop


@dataclass(frozen=True)
class Loop(Op):
    """Runs `body` at most `most` times, and while the condition holds.

    The body takes (iteration, condition, *carried, *the node's other inputs) and gives (condition,
    *carried, *stacked). The node gives (*carried, *stacked).
    """

    body: Graph
    carried: int

    @property
    def _counters(self) -> list[tuple[int, ...]]:
        """As in onnxruntime, the iteration and the condition are vectors if the body says so."""
        types = list(self.body.inputs.values())[:2]
        return [(1,) if declared.shape else () for declared in types]

    def rules(
        self,
        s: Solver,
        most: Tensor | None,
        cond: Tensor | None,
        args: list[Tensor],
        outputs: list[Tensor],
    ) -> Rules:
        if len(self.body.outputs) <= max(self.carried, len(outputs)):
            s.reject("its body must give a condition, and then each of the node's outputs")
        if len(self.body.inputs) < 2:
            s.reject("its body must take the iteration and the condition")
        limit = the_element(s, most, "a trip count", INT64) if most else None
        limit = None if isinstance(limit, int) and limit >= _NO_LIMIT else limit
        begins = the_element(s, cond, "a condition", BOOL) if cond else True
        yield from once_more_when_known(
            s, args, lambda: self._iterate(s, limit, begins, args, outputs)
        )

    def _iterate(
        self,
        s: Solver,
        limit: Size | None,
        begins: Test,
        args: list[Tensor],
        outputs: list[Tensor],
    ) -> None:
        loop = Induction(s, [current_fact(x) for x in args[: self.carried]])
        counters = [
            Fact(dtype, shape, pack([element], shape, dtype))
            for dtype, shape, element in zip((INT64, BOOL), self._counters, (loop.index, True))
        ]

        def solve(bound: Size | None, is_exact: bool = False) -> list[Fact]:
            return loop.solve(
                self.body,
                all_of(begins, bound is None or loop.index < bound),
                lambda carried: [*counters, *carried, *args[self.carried :]],
                slice(1, 1 + self.carried),
                bound if is_exact else None,
            )

        goes_on, *results = solve(limit)
        if (likely := likely_trips(loop, _condition(goes_on))) is not None:
            # A size that is used up shrinks evenly only while the condition holds.
            goes_on, *results = solve(likely if limit is None else minimum(likely, limit))
            if not loop.body.solver.proves(implies(_condition(goes_on), loop.index + 1 < likely)):
                goes_on, *results = solve(limit)
        trips = self._trips(s, loop, goes_on, limit, begins, len(outputs) > self.carried)
        dims = [dim for fact in results[self.carried :] for dim in fact.shape or ()]
        if loop.varying or any(map(loop.varies, dims)):
            # Knowing where the counter stops, slices by it are simpler.
            results = solve(trips, is_exact=True)[1:]
        for result in results[self.carried : len(outputs)]:
            loop.require_alike(result)
        loop.export(trips)
        trips = s.simplify(trips)
        for position, (y, result) in enumerate(zip(outputs, results)):
            if position < self.carried:
                s.equals(y, loop.final(position, result, trips))
            else:
                s.equals(y, _stacked(s, result, loop.per_iteration(result), trips))

    def _trips(
        self,
        s: Solver,
        loop: Induction,
        goes_on: Fact,
        limit: Size | None,
        begins: Test,
        is_a_dim: bool,
    ) -> Size:
        value = goes_on.value
        limits, exact = trip_limits(loop, _condition(goes_on), limit)
        bound = s.simplify(choose(begins, maximum(minimum(*limits), 0), 0)) if limits else None
        if bound is not None and ((exact and value is not None) or s.proves(bound <= 1)):
            return s.as_dim(bound) if is_a_dim else bound
        starts = s.simplify(all_of(begins, bound is None or bound >= 1))
        at_most = None if bound is None or not s.is_formula(bound) else bound
        if at_most is not None:
            loop.stops_by(at_most)
        if is_a_dim:
            trips = s.data_dim(at_most, at_least=int(starts is True))
        else:
            trips = s.decided_by(loop.body.tensors[self.body.outputs[0]])
        s.holds(all_of(implies(starts, trips >= 1), bound is None or trips <= bound))
        return trips

    def eval(self, most: Array | None, cond: Array | None, *args: Any) -> tuple[Any, ...]:
        state, others = list(args[: self.carried]), args[self.carried :]
        goes_on = np.full(self._counters[1], True if cond is None else cond.item())
        steps: list[list[Array]] = []
        for index in count() if most is None else range(most.item()):
            if not goes_on.item():
                break
            counter = np.full(self._counters[0], index, INT64)
            goes_on, *results = execute(self.body, [counter, goes_on, *state, *others])
            state = results[: self.carried]
            steps.append(results[self.carried :])
        if steps:
            return (*state, *map(np.stack, zip(*steps)))
        return (*state, *self._nothing_stacked(goes_on, args))

    def _nothing_stacked(self, cond: Array, args: tuple[Any, ...]) -> list[Array]:
        """As in onnxruntime, dims that the body does not declare as numbers are 0."""
        names = self.body.outputs[1 + self.carried :]
        types = [self.body.stored.get(name) for name in names]
        if all(t and t.dtype is not None and t.shape is not None for t in types):
            return [
                np.zeros([0, *(d if isinstance(d, int) else 0 for d in t.shape or ())], t.dtype)
                for t in types
                if t
            ]
        counter = np.zeros(self._counters[0], INT64)
        samples = execute(self.body, [counter, ~cond, *args])[1 + self.carried :]
        return [np.zeros([0, *sample.shape], sample.dtype) for sample in samples]


def _condition(goes_on: Fact) -> Test:
    """One that is not known may hold."""
    value = goes_on.value
    test: Test = value.item() if value is not None and value.size == 1 else True
    return test


def _stacked(s: Solver, result: Fact, dims: list[Size | None] | None, trips: Size) -> Fact:
    if dims is None:
        return Fact(result.dtype)
    runs = s.simplify(trips >= 1)
    inner = [choose(runs, dim, 0) if isinstance(dim, Dim) else dim for dim in dims]
    return Fact(result.dtype, (trips, *inner))
