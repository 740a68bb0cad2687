"""What the solver leaves behind, for those who rewrite the graph."""

from __future__ import annotations

from shapeinfer.dims import Dim
from shapeinfer.graph import Graph
from shapeinfer.solver.agenda import Step
from shapeinfer.solver.records import Deduction, Scope
from shapeinfer.solver.solver import Solver
from shapeinfer.solver.tensor import Tensor


def is_inlined(step: Step) -> bool:
    """Whether a subgraph that is sure to run has taken the node's place."""
    return bool(step.outputs) and all(tensor.producer is not step for tensor in step.outputs)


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
            solved = self.behind(scope.step.outputs[0]) if scope.step.outputs else {}
            if _can_run(scope):
                solved[scope.graph] = scope
            else:
                solved.pop(scope.graph, None)
            for output in scope.step.outputs:
                self._by_output[output] = solved

    def behind(self, output: Tensor) -> dict[Graph, Scope]:
        """The subgraphs that can run, of the node that gives `output`."""
        return self._by_output.get(output, {})


def _can_run(scope: Scope) -> bool:
    """A subgraph is solved under the premise that it runs, which later nodes may refute."""
    inner = solver_of(scope)
    if inner is None or any(output.solver is inner for output in scope.step.outputs):
        return True
    if is_inlined(scope.step) or inner.conflicts:
        return False
    inputs = (scope.tensors[name] for name in scope.graph.inputs if name in scope.tensors)
    dims = [dim for tensor in inputs for dim in tensor.known.shape or () if isinstance(dim, Dim)]
    outer = inner.parent
    while outer and not any(outer.proves(dim != inner.simplify(dim)) for dim in dims):
        outer = outer.parent
    return outer is None
