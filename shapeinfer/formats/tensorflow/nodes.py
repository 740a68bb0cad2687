"""TensorFlow's nodes with their references spelled out, and walks over them."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from shapeinfer.errors import ModelError

_PORT = re.compile(r":[0-9]{1,5}\Z")
_ON_REFERENCES = {f"Ref{op}": op for op in ("Enter", "Exit", "Merge", "NextIteration", "Switch")}
_ON_REFERENCES["RefIdentity"] = "Identity"


@dataclass(slots=True, eq=False)
class TfNode:
    name: str
    op: str
    inputs: list[str]  # `node:port`, or the name of a function's parameter
    controls: list[str] = field(default_factory=list)  # `node:0` for each node that runs before
    attrs: Mapping[str, Any] = field(default_factory=dict)
    # Set where this node stands for others of the file, whose outputs it takes over.
    outputs: list[str] | None = None

    def __str__(self) -> str:
        return f"node {self.name} ({self.op})"

    @property
    def sources(self) -> list[str]:
        return self.inputs + self.controls


@dataclass(eq=False)
class Body:
    """A function, a branch or a part of a loop."""

    name: str
    parameters: list[str]
    nodes: list[TfNode]
    results: list[str]


def tensor_name(reference: str) -> str:
    return reference if _PORT.search(reference) else f"{reference}:0"


def owner(tensor: str) -> str:
    """The name of the node that computes it; empty for a function's parameter."""
    return tensor.partition(":")[0] if ":" in tensor else ""


def port(tensor: str) -> int:
    return int(tensor.rpartition(":")[2])


def node_of(
    proto: Any, resolve: Callable[[str], str] = tensor_name, attrs: Mapping[str, Any] | None = None
) -> TfNode:
    if not proto.name or not proto.op or ":" in proto.name:
        raise ModelError(f"a node has the name {proto.name!r} and the op {proto.op!r}")
    references = proto.input[:]
    return TfNode(
        proto.name,
        _ON_REFERENCES.get(proto.op, proto.op),
        [resolve(name) for name in references if not name.startswith("^")],
        [f"{name[1:]}:0" for name in references if name.startswith("^")],
        proto.attr if attrs is None else attrs,
    )


def copy_of(source: str, name: str, controls: Sequence[str] = ()) -> TfNode:
    """A node that gives the tensor `source` the name `name`."""
    return TfNode(owner(name), "Identity", [source], list(controls), outputs=[name])


class Index:
    """Finds the node behind a tensor."""

    def __init__(self, nodes: Iterable[TfNode]) -> None:
        self.nodes = list(nodes)
        self._by_name: dict[str, TfNode] = {}
        for node in self.nodes:
            if node.outputs is not None:
                self._by_name.update((owner(name), node) for name in node.outputs if name)
            elif self._by_name.setdefault(node.name, node) is not node:
                raise ModelError(f"two nodes are named {node.name!r}")

    def producer(self, tensor: str) -> TfNode | None:
        return self._by_name.get(owner(tensor))

    def op_of(self, tensor: str) -> str:
        node = self.producer(tensor)
        return node.op if node else ""

    def origin(self, tensor: str) -> str:
        """The tensor of which this one is a copy."""
        for _ in self.nodes:
            node = self.producer(tensor)
            if node is None or node.op != "Identity" or len(node.inputs) != 1:
                break
            tensor = node.inputs[0]
        return tensor

    def ancestors(self, tensors: Iterable[str]) -> list[TfNode]:
        """The nodes that must run for these tensors, in the order of the file."""
        found: set[TfNode] = set()
        stack = list(tensors)
        while stack:
            node = self.producer(stack.pop())
            if node is not None and node not in found:
                found.add(node)
                stack += node.sources
        return [node for node in self.nodes if node in found]

    def readers(self) -> dict[TfNode | None, list[TfNode]]:
        """The nodes that depend on each node. Those that depend on none stand under None."""
        readers: dict[TfNode | None, list[TfNode]] = {node: [] for node in (None, *self.nodes)}
        for node in self.nodes:
            producers = dict.fromkeys(filter(None, map(self.producer, node.sources)))
            for producer in producers or [None]:
                readers[producer].append(node)
        return readers
