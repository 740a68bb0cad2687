"""The entries of the report, each with the nodes, tensors and derivations that it lights up."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from shapeinfer.report.page.drawing import Drawing, filled
from shapeinfer.report.page.formulas import Formulas
from shapeinfer.report.text import SOURCES
from shapeinfer.solution import Solution
from shapeinfer.solution.entries import Assumed, Conflict, Requirement, Risk, Unresolved, walk
from shapeinfer.words import counted, plain

_MOST_TRACED = 32  # nodes of one entry whose sizes are followed back to the inputs
_SOURCES = SOURCES | {"file": "from the file"}
_SHOWN_ELSEWHERE = ("... ", "at ", "nearest sizes")
_Entry = dict[str, Any]


def findings(solution: Solution, formulas: Formulas, drawing: Drawing) -> dict[str, list[_Entry]]:
    writer = _Writer(formulas, drawing)
    return {
        "conflicts": list(map(writer.conflict, solution.conflicts)),
        "requires": list(map(writer.requirement, solution.requires)),
        "risks": list(map(writer.risk, solution.risks)),
        "unresolved": list(map(writer.unresolved, solution.unresolved)),
        "stale": [writer.entry(entry.message, tensors=entry.tensors) for entry in solution.stale],
        "assumptions": list(map(writer.assumption, solution.assumptions)),
    }


class _Writer:
    def __init__(self, formulas: Formulas, drawing: Drawing) -> None:
        self._formulas = formulas
        self._drawing = drawing

    def entry(
        self,
        head: str,
        notes: Sequence[str] = (),
        nodes: Sequence[str] = (),
        tensors: Sequence[str] = (),
        line: str = "",
    ) -> _Entry:
        drawing = self._drawing
        return {
            "head": drawing.text(head),
            "notes": [drawing.text(note) for note in notes if note],
            "nodes": drawing.nodes_named(nodes),
            "tensors": drawing.tensors_named(tensors),
            "steps": [],
        } | filled(line=plain(line))

    def conflict(self, conflict: Conflict) -> _Entry:
        head, *lines = conflict.lines
        # The lines hold an outline of the derivations, which the page shows whole.
        traced = {
            text for step, _ in walk(conflict.derivations) for text in (step.text, *step.narrowings)
        }
        rest = (line for line in map(str.strip, lines) if line not in traced)
        notes = [line for line in rest if not line.startswith(_SHOWN_ELSEWHERE)]
        text = self._drawing.text
        return self.entry(head, notes, conflict.nodes, conflict.tensors, conflict.source_line) | {
            "steps": list(map(self._drawing.step, conflict.derivations)),
            "nearest": [
                " and ".join(f"{text(name)} = {size}" for name, size in sizes.items())
                for sizes in conflict.nearest
            ],
        }

    def requirement(self, needed: Requirement) -> _Entry:
        notes = [needed.reason, needed.hint]
        entry = self.entry(needed.condition, notes, needed.nodes, line=needed.source_line)
        return self._traced(entry, needed.test) | {"formula": self._formulas.row(needed.condition)}

    def risk(self, risk: Risk) -> _Entry:
        entry = self.entry(risk.message, nodes=risk.nodes, line=risk.source_line)
        safe = risk.safe_if and self._formulas.piece(risk.safe_if)
        return self._traced(entry, risk.safe_test) | filled(safeIf=safe)

    def unresolved(self, cause: Unresolved) -> _Entry:
        notes = [f"{counted(len(cause.tensors), 'tensor')} left open", cause.hint]
        return self.entry(cause.cause, notes, [cause.node], cause.tensors)

    def assumption(self, assumed: Assumed) -> _Entry:
        is_told = assumed.source in ("file", "option") and assumed.reason
        entry = self.entry(
            assumed.condition, [assumed.reason if is_told else _SOURCES[assumed.source]]
        )
        return entry | {"formula": self._formulas.row(assumed.condition)}

    def _traced(self, entry: _Entry, condition: object) -> _Entry:
        nodes = entry["nodes"][:_MOST_TRACED]
        steps = (step for node in nodes for step in self._drawing.steps_behind(node, condition))
        return entry | {"steps": list(dict.fromkeys(steps))}
