"""Calls, conditionals and loops."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from shapeinfer.formats.tensorflow.conditionals import CONDITIONAL
from shapeinfer.formats.tensorflow.frames import FRAME
from shapeinfer.formats.tensorflow.spelling import Spelling
from shapeinfer.formats.tensorflow.table import adapts, adapts_plainly
from shapeinfer.graph import INT32, Declared, Graph, Node
from shapeinfer.ops.assertions import EnsureShape
from shapeinfer.ops.branches import If
from shapeinfer.ops.calls import Call
from shapeinfer.ops.logical import Comparison, Truth, Where
from shapeinfer.ops.loops import Loop
from shapeinfer.ops.sources import Identity

adapts_plainly({"ToBool": Truth()})


@adapts("PartitionedCall", "StatefulPartitionedCall", typed=None)
def _call(node: Spelling, *args: str) -> list[str]:
    body = _fitting(node.attr("f"), args)
    return node.add_many(Call(body), len(body.outputs), *args)


def _fitting(function: Graph, args: Sequence[str], outputs: int | None = None) -> Graph:
    if len(function.inputs) != len(args):
        raise ValueError(f"{function.name} takes {len(function.inputs)} inputs")
    if outputs not in (None, len(function.outputs)):
        raise ValueError(f"{function.name} must give {outputs} outputs")
    return function


@adapts("If", "StatelessIf", typed=(0, "Tcond"))
def _if(node: Spelling, test: str, *args: str) -> list[str]:
    then = _fitting(node.attr("then_branch"), args)
    otherwise = _fitting(node.attr("else_branch"), args, len(then.outputs))
    return node.add_many(If(then, otherwise), len(then.outputs), node.add(Truth(), test), *args)


@adapts("Case", "StatelessCase", typed=None)
def _case(node: Spelling, index: str, *args: str) -> list[str]:
    branches = node.attr("branches")
    for branch in branches:
        _fitting(branch, args, len(branches[0].outputs))
    return _pick(node, branches, index, args)


def _pick(node: Spelling, branches: Sequence[Graph], index: str, args: Sequence[str]) -> list[str]:
    """An index out of range takes the last branch."""
    is_negative = node.add(Comparison("<"), index, np.array(0, INT32))
    index = node.add(Where(), is_negative, np.array(len(branches), INT32), index)
    return _bisect(node.graph, branches, 0, index, args)


def _bisect(
    graph: Graph, branches: Sequence[Graph], first: int, index: str, args: Sequence[str]
) -> list[str]:
    count = len(branches[0].outputs)
    if len(branches) == 1:
        return graph.add(Call(branches[0]), args, count, branches[0].name)
    middle, halves = len(branches) // 2, []
    for start, part in ((0, branches[:middle]), (middle, branches[middle:])):
        half = Graph(graph.name, dict.fromkeys(["index", *args], Declared()))
        half.outputs = _bisect(half, part, first + start, "index", args)
        halves.append(half)
    is_low = graph.add(Comparison("<"), [index, np.array(first + middle, INT32)])
    return graph.add(If(*halves), [is_low, index, *args], count)


@adapts(CONDITIONAL, typed=None)
def _switch_and_merge(node: Spelling, test: str, *args: str) -> list[str]:
    """A Merge's second output tells which of its inputs had the value."""
    branches = node.attr("branches")
    for branch, positions in zip(branches, node.attr("positions")):
        branch.outputs += [
            branch.constant(f"(position {number})", np.array(number, INT32)) for number in positions
        ]
    test = node.add(EnsureShape(()), test)
    if node.flag("indexed"):
        return _pick(node, branches, test, args)
    return node.add_many(If(branches[1], branches[0]), len(branches[0].outputs), test, *args)


@adapts("While", "StatelessWhile", FRAME, typed=None)
def _while(node: Spelling, *args: str) -> list[str]:
    """The test runs before the loop, and again at the end of each iteration."""
    test, body = _fitting(node.attr("cond"), args, 1), _fitting(node.attr("body"), args, len(args))
    names = list(body.inputs)
    changed = [i for i, name in enumerate(names) if _origin(body, body.outputs[i]) != name]
    order = changed + [i for i in range(len(args)) if i not in changed]
    step = replace(
        body,
        inputs=dict.fromkeys(["(iteration)", "(goes on)", *(names[i] for i in order)], Declared()),
        nodes=[
            *body.nodes,
            Node(Call(test), body.outputs, ["(test)"], test.name),
            Node(Truth(), ["(test)"], ["(goes on again)"], test.name),
        ],
        outputs=["(goes on again)", *(body.outputs[i] for i in changed)],
    )
    begins = node.add(Truth(), node.graph.add(Call(test), args, name=test.name))
    inputs = [None, begins, *(args[i] for i in order)]
    finals = node.graph.add(Loop(step, len(changed)), inputs, len(changed), body.name)
    results = dict(zip(changed, finals))
    return [results.get(position, arg) for position, arg in enumerate(args)]


def _origin(graph: Graph, name: str) -> str:
    """The tensor of which this one is a copy."""
    for node in reversed(graph.nodes):
        if isinstance(node.op, Identity) and node.outputs[0] == name and node.inputs:
            name = node.inputs[0]
    return name
