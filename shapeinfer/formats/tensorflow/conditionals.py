"""Rebuild the conditionals of TensorFlow 1 (Switch and Merge) as single nodes."""

from __future__ import annotations

from collections import Counter
from typing import NamedTuple

from shapeinfer.errors import ModelError
from shapeinfer.formats.tensorflow.nodes import Body, Index, TfNode, copy_of, port

CONDITIONAL = "Switch/Merge"
_SWITCHES = ("Switch", "_SwitchN")


class _Side(NamedTuple):
    """One way that a predicate can go."""

    predicate: str
    number: int


_Guard = frozenset[_Side]  # a tensor has a value only where all of these are taken


def rebuild_conditionals(nodes: list[TfNode]) -> list[TfNode]:
    """The outermost Merges become nodes with branches, which hold the nodes that they guard."""
    if not any(node.op in (*_SWITCHES, "Merge") for node in nodes):
        return nodes
    return _Conditionals(Index(nodes)).rebuilt()


class _Conditionals:
    def __init__(self, index: Index) -> None:
        self.index = index
        self.guards: dict[TfNode, _Guard] = {}
        self.switches: dict[str, TfNode] = {}  # one for each predicate
        # Merges that come after equally many others cannot depend on each other.
        self.depths: dict[TfNode, int] = {}
        for node in self._in_order():
            self._visit(node)

    def rebuilt(self) -> list[TfNode]:
        groups: dict[tuple[str, int], list[TfNode]] = {}
        placed: list[TfNode | tuple[str, int]] = []
        for node in self.index.nodes:
            if self.guards[node] or _is_switch(node):
                continue
            if node.op != "Merge":
                placed.append(node)
            elif predicate := self._decider(node):
                if (key := (predicate, self.depths[node])) not in groups:
                    placed.append(key)
                groups.setdefault(key, []).append(node)
            else:
                inputs = [name for name in node.inputs if not self._guard(name)]
                placed.append(TfNode(node.name, node.op, inputs, attrs=node.attrs))
        return [
            item if isinstance(item, TfNode) else self._conditional(item[0], groups[item])
            for item in placed
        ]

    def _in_order(self) -> list[TfNode]:
        readers = self.index.readers()
        order = readers.pop(None)
        waiting = Counter(reader for found in readers.values() for reader in found)
        for node in order:
            for reader in readers[node]:
                waiting[reader] -= 1
                if not waiting[reader]:
                    order.append(reader)
        if stuck := next((node for node, count in waiting.items() if count), None):
            raise ModelError(f"the graph has a cycle outside any loop, at or before {stuck}")
        return order

    def _visit(self, node: TfNode) -> None:
        before = [p for p in map(self.index.producer, node.sources) if p is not None]
        self.depths[node] = max((self.depths[p] + (p.op == "Merge") for p in before), default=0)
        guards = [self._guard(name) for name in node.inputs]
        if node.op == "Merge" and guards:
            self.guards[node] = frozenset.intersection(*guards)
        else:
            self.guards[node] = _Guard().union(*guards, *(self.guards[p] for p in before))
        if _is_switch(node):
            self.switches.setdefault(self.index.origin(node.inputs[1]), node)

    def _guard(self, tensor: str) -> _Guard:
        node = self.index.producer(tensor)
        if node is None:
            return _Guard()
        if _is_switch(node):
            return self.guards[node] | {_Side(self.index.origin(node.inputs[1]), port(tensor))}
        return self.guards[node]

    def _decider(self, merge: TfNode) -> str | None:
        """The predicate, if the Merge has one input for each way that it can go."""
        sides = sorted(side for name in merge.inputs for side in self._guard(name))
        if not sides or not all(len(self._guard(name)) == 1 for name in merge.inputs):
            return None
        predicate = sides[0].predicate
        switch = self.switches[predicate]
        count = switch.attrs["num_outs"].i if "num_outs" in switch.attrs else 2
        is_whole = len(sides) == count and sides == [(predicate, n) for n in range(count)]
        return predicate if is_whole else None

    def _conditional(self, predicate: str, merges: list[TfNode]) -> TfNode:
        branches = [self._branch(_Side(predicate, n), merges) for n in range(len(merges[0].inputs))]
        outside = [
            name
            for branch in branches
            for node in branch.nodes
            for name in node.inputs
            if not self._guard(name)
        ]
        captured = list(dict.fromkeys(outside))
        for branch in branches:
            branch.parameters = captured
        positions = [[self._position(m, n) for m in merges] for n in range(len(branches))]
        attrs = {
            "branches": branches,
            "positions": positions,
            "indexed": self.switches[predicate].op != "Switch",
        }
        outputs = [f"{merge.name}:{number}" for number in (0, 1) for merge in merges]
        return TfNode(merges[0].name, CONDITIONAL, [predicate, *captured], [], attrs, outputs)

    def _position(self, merge: TfNode, number: int) -> int:
        """Which of the Merge's inputs has a value on this side."""
        return [min(self._guard(name)).number for name in merge.inputs].index(number)

    def _branch(self, side: _Side, merges: list[TfNode]) -> Body:
        results = [merge.inputs[self._position(merge, side.number)] for merge in merges]
        found: dict[TfNode, TfNode] = {}
        stack = list(results)
        while stack:
            node = self.index.producer(stack.pop())
            if node is None or node in found:
                continue
            if self.guards[node]:
                found[node] = node
                stack += node.sources
            elif _is_switch(node) and self.index.origin(node.inputs[1]) == side.predicate:
                found[node] = copy_of(node.inputs[0], f"{node.name}:{side.number}")
        return Body(merges[0].name, [], [found[node] for node in reversed(found)], results)


def _is_switch(node: TfNode) -> bool:
    return node.op in _SWITCHES and len(node.inputs) == 2
