"""How a node's subgraphs run: in turn or one of them, how often, and on which tensors."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from shapeinfer.dims import Cond, Kind, Size, Test, symbols_of
from shapeinfer.graph import Fact, Graph, Node, Op
from shapeinfer.ops.branches import If
from shapeinfer.ops.calls import Deferred
from shapeinfer.ops.loops import Loop
from shapeinfer.ops.scans import BatchedScan, Scan, SequenceMap
from shapeinfer.solution.scopes import Scope


def graphs_of(op: Op) -> Iterator[Graph]:
    """The subgraphs that an op holds, whether they can run or not."""
    for value in op.attributes.values():
        if isinstance(value, Graph):
            yield value
        elif isinstance(value, Op):
            yield from graphs_of(value)


def holds_graphs(op: Op) -> bool:
    return isinstance(op, Deferred) or any(graphs_of(op))


def repeats(op: Op) -> bool:
    return isinstance(op, Loop | Scan | BatchedScan | SequenceMap)


def carried_outputs(op: Op) -> int:
    """How many of a loop's first outputs are its body's last results, and not stacks of them."""
    return op.carried if isinstance(op, Loop) else op.states if isinstance(op, Scan) else 0


def borrowed(node: Node, graph: Graph) -> dict[str, str]:
    """The subgraph's inputs that are its node's own tensors, each with its name outside."""
    op, inner = node.op, list(graph.inputs)
    scan = op.scan if isinstance(op, BatchedScan) else op
    if isinstance(op, Loop):
        inner = inner[2 + op.carried :]
    elif isinstance(scan, Scan):
        inner = inner[scan.scanned.stop :]
    elif not isinstance(op, If | SequenceMap):
        return dict(zip(inner, node.inputs))
    return dict(zip(reversed(inner), reversed(node.inputs)))


def decided_by_sizes(scope: Scope) -> Test | None:
    """When a branch is taken, where the input sizes alone tell that."""
    runs = scope.runs
    is_of_sizes = all(symbol.kind is Kind.INPUT for symbol in symbols_of(runs))
    return runs if isinstance(runs, Cond) and is_of_sizes else None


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
