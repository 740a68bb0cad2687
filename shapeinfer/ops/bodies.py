"""The subgraphs that an op holds."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from shapeinfer.graph import Graph, Op
from shapeinfer.ops.branches import If
from shapeinfer.ops.loops import Loop
from shapeinfer.ops.scans import BatchedScan, Scan, SequenceMap


def bodies_of(op: Op) -> dict[str, Graph]:
    """By their roles, such as "then"."""
    op = op.scan if isinstance(op, BatchedScan) else op
    return {role: value for role, value in op.attributes.items() if isinstance(value, Graph)}


def with_bodies(op: Any, bodies: Mapping[str, Graph]) -> Op:
    if isinstance(op, BatchedScan):
        return BatchedScan(replace(op.scan, **bodies))  # type: ignore[arg-type]
    changed: Op = replace(op, **bodies) if bodies else op
    return changed


def own_inputs(op: Op) -> tuple[int, int] | None:
    """For a branch or a loop: how many inputs of the node, and of each body, are no captures.

    A capture is an outer tensor that the node hands to its bodies as it is.
    """
    if isinstance(op, If):
        return 1, 0
    if isinstance(op, Loop):
        return 2 + op.carried, 2 + op.carried
    if isinstance(op, Scan):
        return op.scanned.stop, op.scanned.stop
    if isinstance(op, BatchedScan):
        return 1 + op.scan.scanned.stop, op.scan.scanned.stop
    return (op.mapped, op.mapped) if isinstance(op, SequenceMap) else None


def graphs_in(graph: Graph) -> Iterator[Graph]:
    """The graph, and its branches and loop bodies at any depth."""
    yield graph
    for node in graph.nodes:
        if own_inputs(node.op):
            for body in bodies_of(node.op).values():
                yield from graphs_in(body)
