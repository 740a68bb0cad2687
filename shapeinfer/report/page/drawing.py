"""The graph's part of the page's data: groups, nodes, tensors and the steps of derivations."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from typing import Any

from shapeinfer.dims import Dim, symbols_of
from shapeinfer.report.page.folding import Group, fold
from shapeinfer.report.page.formulas import Formulas, Phrase
from shapeinfer.report.page.table import Table
from shapeinfer.report.page.wiring import Wire, Wiring
from shapeinfer.solution import Solution
from shapeinfer.solution.entries import Derivation, Explanation
from shapeinfer.words import plain

_Part = tuple[Phrase, int | None]  # a dim or an element, and the last step of its derivation


class Drawing:
    def __init__(self, solution: Solution, formulas: Formulas) -> None:
        self._solution = solution
        self._formulas = formulas
        self.wiring = wiring = Wiring(solution)
        self._types = Table[Phrase]()
        self._parts = Table[_Part]()
        self._steps = Table[Derivation]()
        self._explanations = [solution.explain_in(wire.scope, wire.name) for wire in wiring.wires]
        self._nodes: dict[str, list[int]] = defaultdict(list)
        for index, box in enumerate(wiring.boxes):
            if box.role == "node":
                self._nodes[box.name].append(index)
        self._tensors: dict[str, list[int]] = defaultdict(list)
        for index, wire in enumerate(wiring.wires):
            self._tensors[wire.name].append(index)
        self._type = cache(lambda fact: self._types.add(formulas.phrase(fact)))

    def text(self, text: str) -> str:
        return plain(self._solution.nicknamed(text))

    def nodes_named(self, labels: Iterable[str]) -> list[int]:
        return [index for label in labels for index in self._nodes.get(label, ())]

    def tensors_named(self, names: Iterable[str]) -> list[int]:
        return [index for name in names for index in self._tensors.get(name, ())[:1]]

    def step(self, derivation: Derivation) -> int:
        return self._steps.add(derivation)

    def steps_behind(self, node: int, condition: object) -> list[int]:
        """The derivations of those sizes going into a node that the condition is about."""
        about = set(symbols_of(condition))
        return [
            self.step(derivation)
            for wire in self.wiring.boxes[node].reads
            for size, derivation in _sizes(self._explanations[wire])
            if derivation and not about.isdisjoint(symbols_of(size))
        ]

    def data(self) -> dict[str, Any]:
        """Ask last: it lists the steps that have been referred to."""
        groups = list(fold(self.wiring).walk())
        holders = {member: place for place, group in enumerate(groups) for member in group.members}
        tensors = list(map(self._tensor, self.wiring.wires, self._explanations))
        return {
            "groups": [self._group(group, holders.get(group)) for group in groups],
            "nodes": [self._node(box, holders[box]) for box in range(len(self.wiring.boxes))],
            "tensors": tensors,
            "types": self._types.rows,
            "parts": self._parts.rows,
            "steps": [self._step(step) for step in self._steps.rows],  # which grows meanwhile
        }

    def _group(self, group: Group, holder: int | None) -> dict[str, Any]:
        title, note = plain(group.title), plain(group.note)
        return {"role": group.role, "title": title, "note": note, "group": holder}

    def _node(self, index: int, holder: int) -> dict[str, Any]:
        box = self.wiring.boxes[index]
        name = plain(box.name) if box.role == "node" else self._name(box.name)
        own = {"role": box.role, "name": name, "reads": box.reads, "group": holder}
        return own | filled(
            kind=plain(box.kind), arithmetic=box.is_arithmetic, line=plain(box.source_line)
        )

    def _name(self, tensor: str) -> str:
        return plain(self._solution.graph.nicknames.get(tensor, tensor))

    def _tensor(self, wire: Wire, explanation: Explanation) -> dict[str, Any]:
        parts = [] if wire.maker is None else zip(explanation.parts, _sizes(explanation))
        cause = explanation.unresolved
        return {
            "name": self._name(wire.name),
            "type": self._type(explanation.fact),
            "maker": wire.maker,
        } | filled(
            parts=[self._part(title, size, step) for title, (size, step) in parts],
            unresolved=cause and [self.text(cause.cause), self.text(cause.hint)],
        )

    def _part(self, title: str, size: object, step: Derivation | None) -> int:
        phrase = f"{title.partition(' = ')[0]} = ", self._formulas.piece(size)
        return self._parts.add((phrase, None if step is None else self.step(step)))

    def _step(self, step: Derivation) -> dict[str, Any]:
        """Subgraphs may share a tensor's name, which its node's then tells apart."""
        makers = self._nodes.get(step.node or "", ())
        named = self._tensors.get(step.tensor, ())
        wires = (w for w in named if not makers or self.wiring.wires[w].maker in makers)
        return {"text": self.text(step.text), "tensor": next(wires, None)} | filled(
            sources=list(map(self.step, step.sources)),
            notes=list(map(self.text, step.narrowings)),
            line=plain(step.source_line),
        )


def filled(**entries: Any) -> dict[str, Any]:
    """Those that are not empty."""
    return {key: value for key, value in entries.items() if value}


def _sizes(explanation: Explanation) -> list[tuple[object, Derivation | None]]:
    """Each dim, and each element that is a formula, with its derivation."""
    fact = explanation.fact
    elements = () if fact.value is None or not fact.value.dtype.hasobject else fact.value.flat
    sizes = [*(fact.shape or ()), *(element for element in elements if isinstance(element, Dim))]
    return list(zip(sizes, explanation.parts.values()))
