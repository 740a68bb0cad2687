"""The lines of the exported program that nodes come from."""

from __future__ import annotations

from dataclasses import replace

from shapeinfer.solution.entries import Risk
from shapeinfer.solution.scopes import Scope
from shapeinfer.solver.agenda import Step


def source_line(step: Step | None) -> str:
    """The node's own, or else that of the nearest node which holds it."""
    while step:
        node = step.public.node
        if node.origin and (line := node.origin.source_line):
            return line
        step = step.parent.step if step.parent else None
    return ""


def with_source_lines(risks: list[Risk], main: Scope) -> list[Risk]:
    """Each with the line of its first node."""
    wanted = {label for risk in risks for label in risk.nodes[:1]}
    lines: dict[str, str] = {}
    for scope in main.walk() if wanted else ():
        for node in scope.nodes:
            if (label := scope.label(node) if scope.parent else node.label) in wanted:
                wanted.remove(label)
                lines[label] = source_line(scope.step(node))
            if not wanted:
                break
    return [replace(r, source_line=lines.get(r.nodes[0], "")) if r.nodes else r for r in risks]
