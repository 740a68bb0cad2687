"""Run a graph on its ops' kernels. Control-flow kernels run their bodies through this too."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from shapeinfer.errors import KernelError, ShapeInferError
from shapeinfer.graph.model import Constant, Graph, Node

Observer = Callable[[Node, Sequence[Any]], None]


def stored_value(name: str, constant: Constant) -> Any:
    value = constant.load()
    if value is None:
        raise KernelError(f"the bytes of {name!r} are in a file that is absent")
    return value


def execute(graph: Graph, inputs: Sequence[Any], observe: Observer | None = None) -> list[Any]:
    """The outputs. A sequence is a list, a map a dict, and an empty optional None."""
    values: dict[str, Any] = dict(zip(graph.inputs, inputs, strict=True))
    nodes = graph.sorted_nodes()
    readers = Counter([*graph.outputs, *(name for node in nodes for name in node.inputs)])

    def take(name: str) -> Any:
        if not name:
            return None
        if name not in values:
            values[name] = stored_value(name, graph.constants[name])
        readers[name] -= 1
        return values[name] if readers[name] else values.pop(name)

    for node in nodes:
        results = run_node(node, [take(name) for name in node.inputs])
        if observe:
            observe(node, results)
        values.update((name, r) for name, r in zip(node.outputs, results) if readers[name])
    return [take(name) for name in graph.outputs]


def run_node(node: Node, inputs: list[Any]) -> list[Any]:
    try:
        with np.errstate(all="ignore"):
            results = node.op.eval(*node.op.arity.padded(inputs))
    except ShapeInferError as error:
        raise KernelError(f"node {node}: {error}") from error
    except Exception as error:
        raise KernelError(f"node {node}: {type(error).__name__}: {error}") from error
    results = results if isinstance(results, tuple) else (results,)
    if any(node.outputs[len(results) :]):
        raise KernelError(f"node {node}: its kernel gives only {len(results)} outputs")
    return [np.asarray(r) if isinstance(r, np.generic) else r for r in results]
