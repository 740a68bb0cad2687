"""How a node's subgraphs run: in turn or one of them, how often, and on which tensors."""

from __future__ import annotations

from typing import Any

from shapeinfer.dims import Cond, Kind, Size, Test, is_on_inputs, symbols_of
from shapeinfer.graph import Fact, Graph, Node, Op
from shapeinfer.ops.bodies import bodies_of, own_inputs
from shapeinfer.ops.calls import Deferred
from shapeinfer.ops.loops import Loop
from shapeinfer.ops.scans import BatchedScan, Scan, SequenceMap
from shapeinfer.solution.scopes import Scope


def holds_graphs(op: Op) -> bool:
    return isinstance(op, Deferred) or bool(bodies_of(op))


def repeats(op: Op) -> bool:
    return isinstance(op, Loop | Scan | BatchedScan | SequenceMap)


def carried_outputs(op: Op) -> int:
    """How many of a loop's first outputs are its body's last results, and not stacks of them."""
    return op.carried if isinstance(op, Loop) else op.states if isinstance(op, Scan) else 0


def borrowed(node: Node, graph: Graph) -> dict[str, str]:
    """The subgraph's inputs that are its node's own tensors, each with its name outside."""
    if (counts := own_inputs(node.op)) is None:
        return dict(zip(graph.inputs, node.inputs))
    first = 0 if isinstance(node.op, SequenceMap) else counts[1]  # a sequence holds its items
    return dict(zip(reversed(list(graph.inputs)[first:]), reversed(node.inputs)))


def decided_by_sizes(scope: Scope) -> Test | None:
    """When a branch is taken, where the input sizes alone tell that."""
    runs = scope.runs
    return runs if isinstance(runs, Cond) and is_on_inputs(runs) else None


def in_iteration(scope: Scope, formula: Any) -> Size | None:
    """A size in the report's symbols and the counters of the loops around it."""
    if not any(symbol.kind is Kind.ITERATION for symbol in symbols_of(formula)):
        return scope.named(formula)
    others = (symbol for symbol in formula.symbols if symbol.kind is not Kind.ITERATION)
    return None if any(scope.named(symbol.dim) is None for symbol in others) else formula


def fact_in_iteration(scope: Scope, name: str) -> Fact:
    if scope.parent is None:
        return scope[name]
    return scope.exact(name).map_sizes(lambda size: in_iteration(scope, size))
