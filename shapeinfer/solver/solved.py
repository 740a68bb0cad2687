"""What the solver leaves behind, for those who rewrite the graph."""

from __future__ import annotations

from shapeinfer.graph import Graph
from shapeinfer.solver.agenda import Step
from shapeinfer.solver.records import Deduction, Scope
from shapeinfer.solver.solver import Solver
from shapeinfer.solver.tensor import Tensor


def is_inlined(step: Step) -> bool:
    """Whether a subgraph that is sure to run has taken the node's place."""
    return any(tensor.producer is not step for tensor in step.outputs)


def solver_of(scope: Scope) -> Solver | None:
    return next((tensor.solver for tensor in scope.tensors.values()), None)


def in_words(conflict: Deduction) -> str:
    """One line, for an exception. `Result.conflicts` has the derivation."""
    parts = conflict.reason.split("{}", len(conflict.involved))
    reason = "".join(f"{part}{shown}" for part, shown in zip(parts, (*conflict.involved, "")))
    return f"node {conflict.step}: {reason}" if conflict.step else reason


class SolvedScopes:
    """A subgraph can be solved several times, as more becomes known of its inputs."""

    def __init__(self, solver: Solver) -> None:
        self._by_output: dict[Tensor, dict[Graph, Scope]] = {}
        for scope in solver.scopes:
            inner = solver_of(scope)
            for output in scope.step.outputs:
                is_apart = inner is not output.solver
                if not (is_apart and (is_inlined(scope.step) or not inner or inner.conflicts)):
                    self._by_output.setdefault(output, {})[scope.graph] = scope

    def behind(self, output: Tensor) -> dict[Graph, Scope]:
        """The subgraphs that can run, of the node that gives `output`."""
        return self._by_output.get(output, {})
