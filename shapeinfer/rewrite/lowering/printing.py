"""A typed graph as text: a line a node, with formulas and small constants in place."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from shapeinfer.graph import Constant, Graph, Node, dtype_name
from shapeinfer.ops.bodies import bodies_of
from shapeinfer.ops.sources import Formula

if TYPE_CHECKING:
    from shapeinfer.rewrite.lowering.graph import TypedGraph

_SHOWN_ELEMENTS = 8


def lines(typed: TypedGraph) -> Iterator[str]:
    graph, facts = typed.primitives, typed.facts
    literals = {n.outputs[0]: n.op.fact.value for n in typed.nodes if isinstance(n.op, Formula)}
    for name in graph.constants:
        if (value := facts[name].value) is not None and value.size <= _SHOWN_ELEMENTS:
            literals[name] = value

    def operand(name: str) -> str:
        return _text(literals[name]) if name in literals else _name(name) or "_"

    for name in graph.inputs:
        yield f"input {_name(name)}: {facts[name]}"
    for test in typed.conditions:
        yield f"where {test}"
    for name in graph.constants:
        if name not in literals:
            yield f"const {_name(name)}: {facts[name]}"
    for node in typed.nodes:
        if not isinstance(node.op, Formula):
            results = ", ".join(f"{_name(n)}: {facts[n]}" if n else "_" for n in node.outputs)
            arguments = [*map(operand, node.inputs)]
            while arguments[-1:] == ["_"]:
                arguments.pop()
            yield f"{results} = {node.op.name}({', '.join([*arguments, *_attributes(node)])})"
            yield from _bodies(typed, node)
    for name, edge in typed.outputs.items():
        source = "" if edge == name and edge not in literals else f" = {operand(edge)}"
        yield f"output {_name(name)}: {facts[edge]}{source}"


def _bodies(typed: TypedGraph, node: Node) -> Iterator[str]:
    for role, body in bodies_of(node.op).items():
        if body in typed.bodies:
            yield f"  {role}:"
            yield from (f"    {line}" for line in lines(typed.bodies[body]))
        else:
            yield f"  {role}: {len(body.nodes)} nodes, which never run"


def _attributes(node: Node) -> Iterator[str]:
    for name, value in node.op.attributes.items():
        is_the_name = isinstance(value, str) and value == node.op.name
        if not (value is None or is_the_name or callable(value) or isinstance(value, Graph)):
            yield f"{name}={_text(value)}"


def _name(name: str) -> str:
    return name if name.isprintable() else repr(name)


def _text(value: Any) -> str:
    if isinstance(value, Constant):
        return str(value.fact)
    if isinstance(value, np.dtype):
        return dtype_name(value)
    if isinstance(value, np.ndarray) and not value.ndim:
        return _text(value[()])
    if isinstance(value, np.ndarray | tuple | list):
        return f"[{', '.join(map(_text, value))}]"
    return repr(value) if isinstance(value, str) else str(value)
