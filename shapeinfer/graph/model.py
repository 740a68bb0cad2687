"""The format-neutral graph."""

from __future__ import annotations

import heapq
from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from math import prod
from typing import Any, Protocol, overload

import numpy as np

from shapeinfer import limits
from shapeinfer.errors import ModelError, UnknownNameError
from shapeinfer.graph.dtypes import BOOL, INT32, INT64, STRING, Array, DType, as_dtype
from shapeinfer.graph.facts import Fact, is_followed
from shapeinfer.graph.op import Op, Signature

Label = int | str | None


@dataclass(frozen=True)
class Declared:
    """A type as a file or a user wrote it. Dims are numbers, labels, or None for anonymous."""

    dtype: DType | None = None
    shape: tuple[Label, ...] | None = None
    container: str = ""  # "sequence", "optional" or "map", whose `dtype` is that of its keys
    element: Declared | None = None


class Constant:
    """A stored tensor. Its bytes are read only when somebody asks for them."""

    __slots__ = ("_fact", "_load", "dtype", "shape")

    def __init__(
        self, dtype: DType, shape: tuple[int, ...], load: Callable[[], Array | None]
    ) -> None:
        self.dtype = dtype
        self.shape = shape
        self._load = load
        self._fact: Fact | None = None

    @staticmethod
    def of(value: Any) -> Constant:
        array = np.asarray(value)
        array = array.astype(STRING) if array.dtype.kind in "SU" else array
        return Constant(array.dtype, array.shape, lambda: array)

    def load(self) -> Array | None:
        """None where the bytes are in a file that is absent."""
        return self._load()

    @property
    def table(self) -> Array | None:
        """The elements, if they are followed or may be indices or a mask, and so are no weights."""
        is_table = self.dtype in (INT64, INT32, BOOL) and prod(self.shape) <= limits.TABLE_ELEMENTS
        return self._load() if is_table and self.fact.value is None else self.fact.value

    @property
    def fact(self) -> Fact:
        if self._fact is None:
            value = self._load() if is_followed(self.dtype, self.shape) else None
            self._fact = Fact(self.dtype, self.shape, value)
        return self._fact


class NodeOrigin(Protocol):
    """The format's handle on what a node was read from."""

    @property
    def source_line(self) -> str:
        """The line of the program that made the node, if the file tells it."""

    @property
    def module(self) -> tuple[str, ...] | None:
        """The modules of that program around it, if the file tells them apart from its name."""


@dataclass(slots=True, eq=False)
class Node:
    op: Op
    inputs: Sequence[str]  # "" for an absent optional one
    outputs: Sequence[str]
    name: str = ""
    kind: str = ""  # the format's own word for the op
    signature: Signature | None = None
    origin: NodeOrigin | None = None  # None for a node that a rewrite made

    @property
    def label(self) -> str:
        """What messages call it: a node without a name goes by its first output."""
        return self.name or next((name for name in self.outputs if name), self.kind)

    @property
    def op_type(self) -> str:
        """What messages call its op."""
        return self.kind or self.op.name

    def __str__(self) -> str:
        return f"{self.label} ({self.op_type})"


@dataclass(eq=False, repr=False)
class Graph:
    """Nodes that refer to tensors by name.

    A subgraph is closed: what it reads from outer scopes stands at the end of its `inputs`, and
    of its node's.
    """

    name: str = ""
    inputs: dict[str, Declared] = field(default_factory=dict)
    constants: dict[str, Constant] = field(default_factory=dict)
    nodes: list[Node] = field(default_factory=list)
    outputs: list[str] = field(default_factory=list)
    defaults: dict[str, Constant] = field(default_factory=dict)  # of inputs that a run may omit
    stored: dict[str, Declared] = field(default_factory=dict)  # what the file says of tensors
    notes: list[str] = field(default_factory=list)
    source: Any = None  # the format's handle on what was read, for writing it back
    defects: list[str] = field(default_factory=list)  # why runtimes would not load the file
    nicknames: dict[str, str] = field(default_factory=dict)  # of tensors: shown, and accepted
    _unnamed: dict[Constant, str] = field(default_factory=dict, init=False)

    def input(self, name: str, dtype: Any = None, shape: Sequence[Label] | None = None) -> str:
        dims = None if shape is None else tuple(shape)
        self.inputs[name] = Declared(None if dtype is None else as_dtype(dtype), dims)
        return name

    def constant(self, name: str, value: Any) -> str:
        self.constants[name] = value if isinstance(value, Constant) else Constant.of(value)
        return name

    def intern_constant(self, constant: Constant) -> str:
        """The name of a constant that the file does not name, such as an attribute's value."""
        if constant not in self._unnamed:
            self._unnamed[constant] = self.constant(f"(constant {len(self._unnamed)})", constant)
        return self._unnamed[constant]

    def is_unnamed(self, name: str) -> bool:
        return self.constants.get(name) in self._unnamed

    @overload
    def add(self, op: Op, inputs: Sequence[Any], outputs: str = "", name: str = "") -> str: ...
    @overload
    def add(
        self, op: Op, inputs: Sequence[Any], outputs: list[str] | int, name: str = ""
    ) -> list[str]: ...
    def add(
        self, op: Op, inputs: Sequence[Any], outputs: str | list[str] | int = "", name: str = ""
    ) -> str | list[str]:
        """Add a node and return its outputs' names, which are made up unless given.

        An input is a tensor's name, None where absent, or an array or number for a constant.
        """
        stem = f"{op.name}_{len(self.nodes)}"
        names = [
            given or ""
            if given is None or isinstance(given, str)
            else self.intern_constant(given if isinstance(given, Constant) else Constant.of(given))
            for given in inputs
        ]
        if isinstance(outputs, int):
            outputs = [f"{stem}_{position}" for position in range(outputs)]
        results = [outputs or stem] if isinstance(outputs, str) else list(outputs)
        self.nodes.append(Node(op, names, results, name))
        return results[0] if isinstance(outputs, str) else results

    def meant(self, given: str, names: Container[str]) -> str:
        """Which of the names a user means: also by its nickname, or without TensorFlow's `:0`."""
        nicknamed = (name for name, nickname in self.nicknames.items() if nickname == given)
        prefixes = ("", *(name for name in self.nicknames if name.endswith("/")))
        whole = (prefix + given + end for prefix in prefixes for end in ("", ":0"))
        return next((n for n in chain([given], nicknamed, whole) if n in names), given)

    def input_named(self, given: str) -> str:
        if (name := self.meant(given, self.inputs)) not in self.inputs:
            raise UnknownNameError("input", given, [self.nicknames.get(n, n) for n in self.inputs])
        return name

    def computed(self) -> Iterator[str]:
        return (name for node in self.nodes for name in node.outputs if name)

    def sorted_nodes(self) -> list[Node]:
        """Each node after those it reads from, and otherwise in the order given."""
        if "" in self.inputs or "" in self.outputs:
            raise ModelError("an input or output of the graph has no name")
        producers = dict.fromkeys([*self.inputs, *self.constants, ""], -1)
        in_order = True
        for index, node in enumerate(self.nodes):
            if in_order:
                for name in node.inputs:
                    if name not in producers:
                        in_order = False
            for name in node.outputs:
                if name:
                    if name in producers:
                        raise ModelError(f"tensor {name!r} is defined twice, last by node {node}")
                    producers[name] = index
        for name in self.outputs:
            if name not in producers:
                raise ModelError(f"graph output {name!r} is not defined")
        return self.nodes if in_order else _sort(self.nodes, producers)


def _sort(nodes: list[Node], producers: dict[str, int]) -> list[Node]:
    waiting = [0] * len(nodes)
    readers: list[list[int]] = [[] for _ in nodes]
    for index, node in enumerate(nodes):
        for name in node.inputs:
            if name not in producers:
                raise ModelError(f"node {node} reads {name!r}, which is not defined")
            if producers[name] >= 0:
                waiting[index] += 1
                readers[producers[name]].append(index)
    ready = [index for index, count in enumerate(waiting) if not count]
    order = []
    while ready:
        order.append(index := heapq.heappop(ready))
        for reader in readers[index]:
            waiting[reader] -= 1
            if not waiting[reader]:
                heapq.heappush(ready, reader)
    if len(order) < len(nodes):
        raise ModelError(f"the graph has a cycle: {_cycle(nodes, producers, waiting)}")
    return [nodes[index] for index in order]


def _cycle(nodes: list[Node], producers: dict[str, int], waiting: list[int]) -> str:
    path: dict[int, int] = {}
    index = next(i for i, count in enumerate(waiting) if count)
    while index not in path:
        path[index] = len(path)
        sources = (producers[name] for name in nodes[index].inputs)
        index = next(source for source in sources if source >= 0 and waiting[source])
    names = [nodes[i].label for i in reversed(list(path)[path[index] :])]
    return " -> ".join([*names[:12], *["..."] * (len(names) > 12), names[0]])
