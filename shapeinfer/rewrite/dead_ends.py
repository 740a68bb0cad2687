"""Subgraphs that never run, and that a runtime could still reject when it loads the model."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from shapeinfer.errors import ShapeInferError
from shapeinfer.graph import BOOL, INT64, Constant, Declared, Fact, Graph, Node
from shapeinfer.ops.bodies import bodies_of
from shapeinfer.ops.branches import If
from shapeinfer.ops.loops import Loop
from shapeinfer.options import Options
from shapeinfer.solution import Scope, Solution


def dead_ends(scope: Scope, node: Node) -> Iterator[Graph]:
    """The node's subgraphs that fail on the numbers among its facts, whatever the symbols are."""
    if not isinstance(node.op, If | Loop):
        return
    live = {inner.graph for inner in scope.inner(node)}
    for body in bodies_of(node.op).values():
        if body not in live and _fails(body, _arguments(scope, node)):
            yield body


def has_dead_ends(scope: Scope) -> bool:
    """In the scope or below it."""
    return any(any(dead_ends(each, node)) for each in scope.walk() for node in each.nodes)


def _arguments(scope: Scope, node: Node) -> list[Fact]:
    facts = [scope[name] if name in scope else Fact() for name in node.inputs]
    if not isinstance(node.op, Loop):
        return facts[1:]
    carried = (Fact(fact.dtype, fact.shape) for fact in facts[2 : 2 + node.op.carried])
    return [Fact(INT64), Fact(BOOL), *carried, *facts[2 + node.op.carried :]]


def _fails(body: Graph, arguments: list[Fact]) -> bool:
    alone = replace(body, inputs={}, constants=dict(body.constants), stored={})
    labels: list[str] = []
    for name, fact in zip(body.inputs, arguments):
        if fact.value is not None and not fact.value.dtype.hasobject:
            alone.constants[name] = Constant.of(fact.value)
            continue
        dims: list[int | str] = []
        for dim in fact.shape or ():
            labels += [] if isinstance(dim, int) else [f"d{len(labels)}"]
            dims.append(dim if isinstance(dim, int) else labels[-1])
        alone.inputs[name] = Declared(fact.dtype, None if fact.shape is None else tuple(dims))
    try:
        solution = Solution(alone, Options(allow_empty=tuple(labels)))
    except ShapeInferError:
        return False
    return bool(solution.conflicts) or has_dead_ends(solution.main)
