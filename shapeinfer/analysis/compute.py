"""The multiply-accumulates of each node."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from shapeinfer.analysis import subgraphs
from shapeinfer.analysis.ranges import Between, highest, summed
from shapeinfer.dims import (
    Dim,
    Size,
    Symbol,
    as_size,
    choose,
    is_on_inputs,
    maximum,
    same,
    total,
)
from shapeinfer.dims.expr import Compare
from shapeinfer.graph import BLANK, Node, Op, Operand
from shapeinfer.graph.operands import ShapeNotKnown, stated_cost
from shapeinfer.ops.bodies import bodies_of
from shapeinfer.ops.branches import If
from shapeinfer.ops.calls import Deferred
from shapeinfer.ops.scans import BatchedScan
from shapeinfer.solution.scopes import Scope


class NodeCost(NamedTuple):
    """What a node costs in one run of the model, over all the trips of the loops around it."""

    label: str
    op: str
    macs: Size
    node: Node
    sides: tuple[list[NodeCost], ...] = ()  # of an If that is left open


class Uncounted(NamedTuple):
    label: str
    op: str
    reason: str


class Trips(NamedTuple):
    """The symbol for a trip count that is no dim of any tensor."""

    label: str
    between: Between


class Compute:
    """`nodes` lists those that cost anything. A branch that is left open stands as its If."""

    def __init__(self, main: Scope, taken_names: set[str]) -> None:
        self.uncounted: list[Uncounted] = []
        self.bounded: list[str] = []  # the nodes whose count is that of their costliest case
        self.trips: dict[Symbol, Trips] = {}
        self._main = main
        self._free: dict[int, bool] = {}
        self._taken_names = taken_names
        self._trips_of: dict[Size, Size] = {}
        self.nodes = self._of_scope(main)

    def _of_scope(self, scope: Scope) -> list[NodeCost]:
        costs = []
        for node in scope.nodes:
            if self._is_free(node.op):
                continue
            own, inner = self._stated(scope, node), scope.inner(node)
            if not inner and _hides_a_graph(scope, node):
                self._skip(scope, node, "what it runs is not known")
            if isinstance(node.op, If) and len(inner) > 1:
                costs += self._of_branches(scope, node, inner)
                continue
            for body in inner:
                if body.is_hidden:
                    own += total(cost.macs for cost in self._of_scope(body))
                else:
                    costs += self._of_body(scope, node, body)
            if not same(own, 0):
                costs.append(_entry(scope, node, own))
        return costs

    def _is_free(self, op: Op) -> bool:
        """Most nodes only move or map elements, and share their op with many others."""
        if id(op) not in self._free:
            is_plain = not hasattr(type(op), "cost") and stated_cost(op) is not None
            self._free[id(op)] = is_plain and not subgraphs.holds_graphs(op)
        return self._free[id(op)]

    def _stated(self, scope: Scope, node: Node) -> Size:
        op, operands = node.op, []
        if hasattr(type(op), "cost"):
            inputs = [_operand(scope, name) if name in scope else None for name in node.inputs]
            outputs = [_operand(scope, name) for name in node.outputs]
            outputs += [Operand(BLANK)] * (op.arity.outputs - len(outputs))
            operands = op.arity.grouped(inputs, outputs)
        try:
            macs = stated_cost(op, *operands)
            if macs is not None:
                size: Size = scope.sizes.simplify(macs) if isinstance(macs, Dim) else as_size(macs)
                return size
        except ShapeNotKnown:
            return self._skip(scope, node, "a shape is not known")
        except Exception as error:  # a custom op's code
            return self._skip(scope, node, f"its cost raised {type(error).__name__}: {error}")
        return self._skip(scope, node, "it has no rule" if op.lacks_rules else "it has no count")

    def _skip(self, scope: Scope, node: Node, reason: str) -> int:
        if scope.is_hidden and scope.parent and scope.holder:
            return self._skip(scope.parent, scope.holder, reason)
        entry = Uncounted(scope.label(node), node.op_type, reason)
        if entry not in self.uncounted[-1:]:
            self.uncounted.append(entry)
        return 0

    def _of_branches(self, scope: Scope, node: Node, sides: list[Scope]) -> list[NodeCost]:
        costs = [self._of_scope(side) for side in sides]
        yes, no = (total(cost.macs for cost in side) for side in costs)
        if same(yes, no):
            return costs[0]
        if (test := subgraphs.decided_by_sizes(sides[0])) is not None:
            return [_entry(scope, node, choose(test, yes, no), *costs)]
        self.bounded.append(scope.label(node))
        for side, surplus in zip(costs, (yes - no, no - yes)):
            if scope.sizes.proves(surplus >= 0):
                return side
        return [_entry(scope, node, maximum(yes, no), *costs)]

    def _of_body(self, scope: Scope, node: Node, body: Scope) -> list[NodeCost]:
        costs = self._of_scope(body)
        if not costs or not subgraphs.repeats(node.op):
            return costs
        trips, repeated = self._trips(scope, node, body), []
        batch: Size | None = 1
        if isinstance(node.op, BatchedScan):
            batch = (scope[node.inputs[1]].shape or [None])[0]
        for cost in costs:
            macs = summed(cost.macs, body.counter, trips)
            if macs is None and body.counter:
                most = highest(cost.macs, {body.counter: Between(0, maximum(trips - 1, 0))})
                macs = None if most is None else most * trips
                self.bounded += [cost.label] * (macs is not None)
            if macs is None or batch is None:
                self.uncounted.append(Uncounted(cost.label, cost.op, "it differs in each trip"))
            else:
                repeated.append(cost._replace(macs=scope.sizes.simplify(macs * batch), sides=()))
        return repeated

    def _trips(self, scope: Scope, node: Node, body: Scope) -> Size:
        trips = body.trips
        if (named := subgraphs.in_iteration(scope, trips)) is not None:
            return named
        if trips not in self._trips_of:
            names = (f"trips{number}" for number in range(len(self._taken_names) + 1))
            self._taken_names.add(name := next(n for n in names if n not in self._taken_names))
            symbol = self._main.sizes.symbol(name)
            self.trips[symbol] = Trips(scope.label(node), _range_of(scope, trips))
            self._trips_of[trips] = symbol.dim
        return self._trips_of[trips]


def with_sides(nodes: list[NodeCost]) -> Iterator[NodeCost]:
    for node in nodes:
        yield node
        for side in node.sides:
            yield from with_sides(side)


def _hides_a_graph(scope: Scope, node: Node) -> bool:
    if isinstance(node.op, Deferred):
        return True
    return scope.is_stuck(node) and bool(bodies_of(node.op))


def _range_of(scope: Scope, trips: Size) -> Between:
    """From the bounds of a run-time value, and from each `trips <= formula` that is known."""
    low, high = scope.sizes.bounds(trips)
    for test in scope.sizes.conditions:
        if isinstance(test, Compare) and test.relation == ">=":
            most = test.dim + trips
            if is_on_inputs(most):
                return Between(int(max(low, 0)), most)
    return Between(int(max(low, 0)), int(high) if high < 2**31 - 1 else None)


def _operand(scope: Scope, name: str) -> Operand:
    return Operand(subgraphs.fact_in_iteration(scope, name) if name in scope else BLANK)


def _entry(scope: Scope, node: Node, macs: Size, *sides: list[NodeCost]) -> NodeCost:
    return NodeCost(scope.label(node), node.op_type, macs, node, sides)
