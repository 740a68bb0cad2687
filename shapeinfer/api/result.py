"""What `infer_shapes` returns."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from shapeinfer import collector
from shapeinfer.graph import Fact
from shapeinfer.report import text
from shapeinfer.report.data import report_data
from shapeinfer.solution import Solution

if TYPE_CHECKING:
    from onnx import ModelProto

    from shapeinfer.analysis.cost import Cost
    from shapeinfer.formats.onnx.specialize import Specialized
    from shapeinfer.rewrite.lowering import TypedGraph
    from shapeinfer.solution.accepting import Acceptance


class Result:
    """The facts of one inference and its diagnostics. docs/api.md describes each attribute."""

    def __init__(self, solution: Solution) -> None:
        self.solution = solution
        self.graph = solution.graph
        self.tensors = solution.tensors
        self.symbols = solution.symbols
        self.assumptions = solution.assumptions
        self.requires = solution.requires
        self.unresolved = solution.unresolved
        self.conflicts = solution.conflicts
        self.stale = solution.stale
        self.notes = solution.notes
        self.risks = solution.risks

    @property
    def status(self) -> str:
        return self.solution.status

    def __getitem__(self, name: str) -> Fact:
        return self.solution[name]

    def __contains__(self, name: str) -> bool:
        return name in self.solution

    def __iter__(self) -> Iterator[str]:
        return iter(self.tensors)

    def __str__(self) -> str:
        return "\n".join(line.text for line in text.report_lines(self.solution))

    def __repr__(self) -> str:
        return f"<Result: {text.report_lines(self.solution)[-1].text}>"

    def to_html(self) -> str:
        """The page that `shapeinfer view` writes."""
        from shapeinfer.report.page import page_html

        return page_html(self.solution)

    def _repr_html_(self) -> str:
        from shapeinfer.report.page import notebook_html

        return notebook_html(self.solution)

    def accepts(self, *conditions: str) -> Acceptance:
        """Whether every size that meets the conditions meets the requirements too."""
        from shapeinfer.solution.accepting import accepts

        return accepts(self.solution, conditions)

    def cost(self) -> Cost:
        """Multiply-accumulates and memory, as formulas of the sizes."""
        from shapeinfer.analysis.cost import Cost

        return Cost(self.solution)

    def why(self, name: str) -> str:
        """The derivation of each of a tensor's dims."""
        return "\n".join(text.explanation_lines(self.solution.explain(name)))

    def to_dict(self) -> dict[str, Any]:
        """The JSON report."""
        return report_data(self.solution)

    def to_onnx(self) -> ModelProto:
        """A copy of the model with the formulas in `value_info`."""
        from shapeinfer.formats.onnx.writer import annotated

        return annotated(self.solution)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the annotated model, in the format that it was read from."""
        from shapeinfer.formats.writing import save

        save(self.solution, path)

    def lower(self) -> TypedGraph:
        """The graph in primitives, with a full fact on every edge."""
        from shapeinfer.rewrite.lowering import lower

        return lower(self.solution)

    def specialize(self, path: str | os.PathLike[str] | None = None) -> ModelProto:
        """The smallest model that computes the same. With a path, it is also saved there."""
        specialized = self.specialization()
        if path is not None:
            specialized.save(path)
        return specialized.model

    def specialization(self) -> Specialized:
        """That model, with the requirements that it no longer enforces."""
        from shapeinfer.formats.onnx.specialize import specialized

        with collector.paused():
            return specialized(self.solution)
