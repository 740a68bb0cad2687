"""Where a run can fail at sizes that meet the requirements."""

from __future__ import annotations

from shapeinfer.solution.entries import Requirement, Risk
from shapeinfer.solution.facts import PublicFacts
from shapeinfer.solution.scopes import Scope


def risks(main: Scope, facts: PublicFacts, requires: list[Requirement]) -> list[Risk]:
    return [
        Risk(f"nothing is known of what {node} needs", "unproven", [scope.label(node)])
        for scope in main.walk()
        for node in scope.nodes
        if scope.is_stuck(node)
    ]
