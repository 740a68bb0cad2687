"""Drop what no output depends on."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from operator import attrgetter

from shapeinfer.graph import Graph, Node


def prune(graph: Graph, reads: Callable[[Node], Iterable[str]] = attrgetter("inputs")) -> set[str]:
    """Drop dead nodes and constants, and give the names that are still read."""
    producers = {name: node for node in graph.nodes for name in node.outputs}
    live: set[str] = set()
    kept: set[Node] = set()
    pending = list(graph.outputs)
    while pending:
        if (name := pending.pop()) and name not in live:
            live.add(name)
            if (node := producers.get(name)) and node not in kept:
                kept.add(node)
                pending += reads(node)
    graph.nodes = [node for node in graph.nodes if node in kept]
    graph.constants = {name: c for name, c in graph.constants.items() if name in live}
    return live
