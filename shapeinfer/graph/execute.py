"""Run a graph on its ops' kernels. Control-flow kernels run their bodies through this too."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np

from shapeinfer.errors import KernelError, ShapeInferError
from shapeinfer.graph.dtypes import Array
from shapeinfer.graph.model import Constant, Graph, Node

Observer = Callable[[Node, Sequence[Any]], None]
Filler = Callable[[Constant], Array]

# Constants lie in subgraphs and in ops at any depth, and kernels take no context.
_filler: ContextVar[Filler | None] = ContextVar("filler", default=None)


class NodeError(KernelError):
    """A kernel is missing, or refused its inputs. `node` is the outermost node around it."""

    def __init__(self, node: Node, problem: object) -> None:
        super().__init__(node, problem)
        self.node = node

    def __str__(self) -> str:
        return f"node {self.node}: {self.args[1]}"


@contextmanager
def filling(filler: Filler) -> Iterator[None]:
    """Within this, `filler` stands in for stored tensors whose bytes are absent."""
    token = _filler.set(filler)
    try:
        yield
    finally:
        _filler.reset(token)


def stored_value(name: str, constant: Constant) -> Any:
    if (value := constant.load()) is not None:
        return value
    if (filler := _filler.get()) is None:
        raise KernelError(f"the bytes of {name!r} are in a file that is absent")
    return filler(constant)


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
        raise NodeError(node, error) from error
    except Exception as error:
        raise NodeError(node, f"{type(error).__name__}: {error}") from error
    results = results if isinstance(results, tuple) else (results,)
    if any(node.outputs[len(results) :]):
        raise NodeError(node, f"its kernel gives only {len(results)} outputs")
    return [np.asarray(r) if isinstance(r, np.generic) else r for r in results]
