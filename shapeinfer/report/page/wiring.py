"""All graphs of a model as one list of nodes, each after those that it reads from."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from shapeinfer.analysis.subgraphs import decided_by_sizes
from shapeinfer.dims import Dim
from shapeinfer.graph import Fact, Node, OptionalOf
from shapeinfer.graph.feeds import needed_inputs
from shapeinfer.graph.modules import common, modules_of
from shapeinfer.ops.calls import Call
from shapeinfer.ops.sources import Const, RankOf, ShapeOf, SizeOf
from shapeinfer.solution import Solution
from shapeinfer.solution.scopes import Scope

_SMALLEST_FAMILY = 4  # inputs or outputs whose names differ only from a number on


class Fold(NamedTuple):
    """One level of what a node is folded into."""

    role: str  # "module", "subgraph", "input" or "output"
    title: str
    serial: int = 0  # keeps apart what has one title


@dataclass(frozen=True)
class Wire:
    """A tensor. A constant has no `maker`."""

    scope: Scope
    name: str
    maker: int | None
    holds_data: bool  # whether the elements of an input have a part in its elements

    @property
    def fact(self) -> Fact:
        return self.scope[self.name]


@dataclass(frozen=True)
class Box:
    """A node, or an input or output of a graph."""

    role: str  # "node", "input" or "output"
    name: str
    kind: str
    reads: list[int]
    folds: tuple[Fold, ...]
    is_arithmetic: bool = False  # it computes sizes or weights, and is hidden at first
    source_line: str = ""
    may_rerun: bool = False  # its modules are recorded ones, whose calls all have one name


class Wiring:
    def __init__(self, solution: Solution) -> None:
        self.boxes: list[Box] = []
        self.wires: list[Wire] = []
        self._nicknames = solution.graph.nicknames
        main, graph = solution.main, solution.graph
        needed = set(needed_inputs(graph))
        fed = [name for name in solution.inputs if name in needed and name not in graph.defaults]
        self.main: dict[str, int] = {}  # the main graph's wires by name
        families = self._families("input", fed)
        for name in solution.inputs:
            self.main[name] = self._wire(main, name, len(self.boxes), name in families)
            self.boxes.append(
                Box("input", name, "", [], families.get(name, ()), name not in families)
            )
        self._add_scope(main, self.main, ())
        for name, folds in self._families("output", graph.outputs).items():
            self.boxes.append(Box("output", name, "", self._read(main, self.main, [name]), folds))

    def _families(self, role: str, names: Iterable[str]) -> dict[str, tuple[Fold, ...]]:
        stems = {name: re.split(r"[._:]?\d", self._nicknames.get(name, name))[0] for name in names}
        counts = Counter(stems.values())
        return {
            name: (Fold(role, f"{stem}*"),) * (counts[stem] >= _SMALLEST_FAMILY)
            for name, stem in stems.items()
        }

    def _wire(self, scope: Scope, name: str, maker: int | None, holds_data: bool) -> int:
        self.wires.append(Wire(scope, name, maker, holds_data))
        return len(self.wires) - 1

    def _read(self, scope: Scope, wires: dict[str, int], names: Iterable[str]) -> list[int]:
        present = [name for name in names if name and name in scope]
        for name in present:
            if name not in wires:
                wires[name] = self._wire(scope, name, None, False)
        return [wires[name] for name in present]

    def _add_scope(self, scope: Scope, wires: dict[str, int], outer: tuple[Fold, ...]) -> None:
        modules, ends = modules_of(scope.nodes), set(scope.graph.outputs)
        shared = len(common(modules.values())) if outer else 0
        for node, module in modules.items():
            if isinstance(node.op, Const) and ends.isdisjoint(node.outputs):
                continue
            folds = (*outer, *(Fold("module", title) for title in module[shared:]))
            reads = self._read(scope, wires, node.inputs)
            holds_data = any(self.wires[wire].holds_data for wire in reads)
            holds_data &= not isinstance(node.op, ShapeOf | SizeOf | RankOf)
            kind = node.op_type
            if inner := [each for each in scope.inner(node) if not each.is_hidden]:
                is_call = isinstance(node.op, Call)  # a module, whose own nodes read its arguments
                folds += (Fold("module" if is_call else "subgraph", kind, len(self.boxes)),)
                reads = ([] if is_call else reads) + self._add_subgraphs(node, inner, wires, folds)
            made = {name: scope[name] for name in node.outputs if name}
            for name, fact in made.items():
                is_data = holds_data and fact.value is None
                wires[name] = self._wire(scope, name, len(self.boxes), is_data)
            is_shown = bool(inner) or (not ends.isdisjoint(made) and scope.parent is None)
            is_shown |= any(self.wires[wires[n]].holds_data or _varies(made[n]) for n in made)
            line = node.origin.source_line if node.origin else ""
            is_recorded = bool(node.origin and node.origin.module)
            self.boxes.append(
                Box("node", scope.label(node), kind, reads, folds, not is_shown, line, is_recorded)
            )

    def _add_subgraphs(
        self, holder: Node, scopes: list[Scope], outside: dict[str, int], folds: tuple[Fold, ...]
    ) -> list[int]:
        """Gives their outputs, which the holder is drawn as reading."""
        ends = []
        for serial, scope in enumerate(scopes):
            own = (*folds, Fold("subgraph", _title(scope), serial)) if len(scopes) > 1 else folds
            wires = self._add_arguments(holder, scope, outside, own)
            self._add_scope(scope, wires, own)
            ends += self._read(scope, wires, scope.graph.outputs)
        return ends

    def _add_arguments(
        self, holder: Node, scope: Scope, outside: dict[str, int], folds: tuple[Fold, ...]
    ) -> dict[str, int]:
        """An outer tensor is wired straight in, unless more or less is known of it inside."""
        is_taken = scope.parent is not None and scope.parent.taken(holder) is scope
        passed = scope.arguments if is_taken else {name: name for name in holder.inputs}
        wires = {}
        for name in filter(scope.__contains__, needed_inputs(scope.graph)):
            given = outside.get(passed.get(name, ""))
            if given is not None and str(self.wires[given].fact) == str(scope[name]):
                wires[name] = given
            else:
                reads = [] if given is None else [given]
                is_data = scope.exact(name).value is None
                wires[name] = self._wire(scope, name, len(self.boxes), is_data)
                self.boxes.append(Box("input", name, "", reads, folds, not is_data))
        return wires


def _varies(fact: Fact) -> bool:
    """Masks and tables of positions owe all to the sizes too, but are worth seeing."""
    if isinstance(fact.content, OptionalOf):  # such as the handle of a variable
        return _varies(fact.content.element)
    return fact.content is not None or any(isinstance(dim, Dim) for dim in fact.shape or ())


def _title(scope: Scope) -> str:
    test = decided_by_sizes(scope)
    return (scope.graph.name or "subgraph") if test is None else f"if {test}"
