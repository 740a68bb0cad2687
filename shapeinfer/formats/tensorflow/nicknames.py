"""The names that users know a SavedModel by: its signature's keys, and its Keras layers.

They serve the screen and the options only. No fact rests on them.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from shapeinfer.graph import Graph, Node
from shapeinfer.ops.calls import Call

_VARIABLE_READS = ("ReadVariableOp", "ResourceGather")
_SUFFIX = re.compile(r"_\d+\Z")
_MOST_CALLS = 1000


class _Function(NamedTuple):
    prefix: str  # of its tensors in a report
    graph: Graph
    computed: list[Node]  # those that depend on the signature's inputs


def nicknames(graph: Graph, keys: Mapping[str, str]) -> dict[str, str]:
    """By each tensor's name. A name that ends in `/` is a prefix, which the screen drops."""
    tensors = {*graph.inputs, *graph.computed()}
    found: dict[str, str] = {}
    taken: set[str] = set()

    def offer(name: str, nickname: str) -> None:
        is_anothers = any(n != name and n in tensors for n in (nickname, f"{nickname}:0"))
        if not is_anothers and nickname not in taken:
            found[name] = nickname
            taken.add(nickname)

    for name, key in keys.items():
        offer(name, key if key not in taken else f"outputs/{key}")
    variables = {part for n in graph.nodes if n.kind == "VarHandleOp" for part in n.name.split("/")}
    for _, function in zip(range(_MOST_CALLS), _functions(graph, "", set(graph.inputs))):
        for model in _models(function):
            layers = _layers(function, model)
            for layer, outputs in zip(
                _as_keras_calls_them(list(layers), variables), layers.values()
            ):
                for number, name in enumerate(outputs):
                    offer(function.prefix + name, f"{layer}:{number}" if number else layer)
            # A derivation names a function's tensors without the call.
            found[f"{function.prefix}{model}/"] = found[f"{model}/"] = ""
        found.setdefault(function.prefix, "")
    return found


def _functions(graph: Graph, prefix: str, varying: set[str]) -> Iterator[_Function]:
    computed = []
    for node in graph.nodes:
        if not varying.isdisjoint(node.inputs):
            varying.update(node.outputs)
            computed.append(node)
    if prefix:
        yield _Function(prefix, graph, computed)
    for node in computed:
        if isinstance(node.op, Call) and node.kind.endswith("PartitionedCall"):
            passed = {own for own, name in zip(node.op.body.inputs, node.inputs) if name in varying}
            yield from _functions(node.op.body, f"{prefix}{node.name}/", passed)


def _models(function: _Function) -> list[str]:
    """Keras names a node `model/layer/op`. The scopes of TensorFlow's own ops are capitalized."""
    nested = [node for node in function.graph.nodes if node.name.count("/") >= 2]
    weighted = {_scope(node, 0) for node in nested if node.kind in _VARIABLE_READS}
    roots = dict.fromkeys(
        _scope(node, 0) for node in function.computed if node.name.count("/") >= 2
    )
    return [root for root in roots if root in weighted or (len(roots) == 1 and root.islower())]


def _scope(node: Node, depth: int) -> str:
    scopes = node.name.split("/")[:-1]
    return scopes[depth] if depth < len(scopes) else ""


def _layers(function: _Function, model: str) -> dict[str, list[str]]:
    """Each layer's outputs: what it computes from the inputs, and others read."""

    def layer_of(node: Node) -> str:
        return _scope(node, 1) if _scope(node, 0) == model else ""

    makers = {name: layer_of(node) for node in function.computed for name in node.outputs}
    leaving = set(function.graph.outputs)
    for node in function.computed:
        leaving.update(name for name in node.inputs if makers.get(name) != layer_of(node))
    layers: dict[str, list[str]] = {}
    for name, layer in makers.items():
        if layer and name in leaving:
            layers.setdefault(layer, []).append(name)
    return layers


def _as_keras_calls_them(scopes: list[str], variables: set[str]) -> list[str]:
    """Many releases of Keras 3 number each scope once more. The variables keep the true names."""
    short = [_SUFFIX.sub("", scope) for scope in scopes]
    is_numbered = all(map(_SUFFIX.search, scopes)) and len(set(short)) == len(short)
    fits = len(variables.intersection(short)) > len(variables.intersection(scopes))
    return short if is_numbered and fits else scopes
