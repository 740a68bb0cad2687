"""The modules of the program that a graph was exported from, as its nodes show them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import takewhile

from shapeinfer.graph.model import Node

Module = tuple[str, ...]  # from the outside in: ("encoder", "layer.0"), and () for the model


def module_of(node: Node, label: str) -> Module | None:
    """By the exporter's own record, or else by the `/` in what the node is called."""
    if node.origin and (recorded := node.origin.module) is not None:
        return recorded
    return tuple(filter(None, label.split("/")[:-1])) if "/" in label else None


def modules_of(nodes: Sequence[Node]) -> dict[Node, Module]:
    """For nodes in the order of running. One that shows no module goes with its neighbours."""
    named = {node: own for node in nodes if (own := module_of(node, node.label)) is not None}
    before: dict[str, Module] = {}  # by tensor: what holds the nearest named nodes behind it
    for node in nodes:
        behind = [named[node]] if node in named else [before[n] for n in node.inputs if n in before]
        if behind:
            before |= dict.fromkeys(filter(None, node.outputs), common(behind))
    modules: dict[Node, Module] = {}
    readers: dict[str, Module] = {}
    for node in reversed(nodes):
        module = named.get(node)
        if module is None:
            ahead = [readers[name] for name in node.outputs if name in readers]
            behind = [before[name] for name in node.outputs if name in before]
            module = common([*ahead, *behind]) if ahead else ()
        modules[node] = module
        for name in filter(None, node.inputs):
            readers[name] = common([module, readers.get(name, module)])
    return {node: modules[node] for node in nodes}


def common(modules: Iterable[Module]) -> Module:
    """The innermost module that holds them all."""
    return tuple(names[0] for names in takewhile(lambda n: len(set(n)) == 1, zip(*modules)))
