"""What `infer_shapes` returns."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from shapeinfer import collector
from shapeinfer.graph import Fact, MapOf, SequenceOf, dtype_name
from shapeinfer.report import text
from shapeinfer.report.causes import Causes
from shapeinfer.report.conflicts import conflicts
from shapeinfer.report.entries import plain_data
from shapeinfer.report.faults import downstream
from shapeinfer.report.requirements import requirements
from shapeinfer.report.stale import stale_entries
from shapeinfer.report.symbols import DeclaredSymbols, assumptions, symbol_entries
from shapeinfer.report.why import Explainer
from shapeinfer.report.wording import container_of, counted, some
from shapeinfer.solver.inference import Inference
from shapeinfer.solver.public import PublicFacts

if TYPE_CHECKING:
    from onnx import ModelProto

    from shapeinfer.typed import TypedGraph

FORMAT = 1


class Result:
    """The facts of one inference and its diagnostics. docs/api.md describes each attribute."""

    def __init__(self, inference: Inference) -> None:
        self.inference = inference
        self.graph = inference.graph
        self.facts = PublicFacts(inference)
        self.tensors = self.facts.tensors
        failed = [record.step for record in inference.solver.conflicts if record.step]
        in_conflict = downstream(inference, failed)
        self.conflicts = conflicts(self.facts)
        self.requires = requirements(inference)
        self.unresolved = Causes(self.facts).entries(in_conflict)
        self.stale = stale_entries(inference, in_conflict)
        declared = DeclaredSymbols(inference)
        self.assumptions = assumptions(self.facts, declared)
        self.symbols = symbol_entries(self.facts) | declared.entries
        self.notes = _notes(inference)
        inference.solver.shared.smt.release()

    @property
    def status(self) -> str:
        return "conflict" if self.conflicts else "unresolved" if self.unresolved else "resolved"

    def __getitem__(self, name: str) -> Fact:
        if name not in self.tensors:
            tensor = self.inference.tensor(name)
            return self.tensors.get(tensor.name) or self.facts.of(tensor)
        return self.tensors[name]

    def __contains__(self, name: str) -> bool:
        return name in self.inference.tensors or f"{name}:0" in self.inference.tensors

    def __iter__(self) -> Any:
        return iter(self.tensors)

    def __str__(self) -> str:
        return "\n".join(line.text for line in text.report_lines(self))

    def __repr__(self) -> str:
        return f"<Result: {text.report_lines(self)[-1].text}>"

    def why(self, name: str) -> str:
        """The derivation of each of a tensor's dims."""
        lines = Explainer(self.facts).why(name)
        return "\n".join(map(text.plain, lines))

    def to_dict(self) -> dict[str, Any]:
        """The JSON report."""
        described: dict[Fact, dict[str, Any]] = {}
        tensors = {}
        with collector.paused():
            for name, fact in self.tensors.items():
                entry = described.get(fact) or described.setdefault(fact, _described(fact))
                tensors[name] = own = entry.copy()
                if entry["shape"] is not None:
                    own["shape"] = entry["shape"].copy()
        lists = ("assumptions", "requires", "unresolved", "conflicts", "stale")
        return {
            "format": FORMAT,
            "status": self.status,
            "tensors": tensors,
            "symbols": {name: entry.to_dict() for name, entry in self.symbols.items()},
            **{key: [entry.to_dict() for entry in getattr(self, key)] for key in lists},
            "notes": list(self.notes),
        }

    def to_onnx(self) -> ModelProto:
        """A copy of the model with the formulas in `value_info`."""
        from shapeinfer.formats.onnx.writer import annotated

        return annotated(self.facts)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the annotated model, in the format that it was read from."""
        from shapeinfer.formats.files import save

        save(self.facts, Path(path))

    def lower(self) -> TypedGraph:
        """The graph in primitives, with a full fact on every edge."""
        from shapeinfer.typed import lower

        return lower(self.facts)

    def specialize(self) -> ModelProto:
        """The model with known values folded, decided branches inlined and dead nodes gone."""
        from shapeinfer.formats.onnx.specialize import specialized

        return specialized(self.facts)


def _described(fact: Fact) -> dict[str, Any]:
    dtype = None if fact.dtype is None else dtype_name(fact.dtype)
    entry: dict[str, Any] = {"dtype": dtype, "shape": plain_data(fact.shape)}
    content = fact.content
    if content is None:
        return entry
    entry["kind"] = container_of(fact)
    if isinstance(content, SequenceOf):
        entry["length"] = plain_data(content.length)
    elif isinstance(content, MapOf):
        entry["key"] = None if content.key is None else dtype_name(content.key)
    return entry | {"element": _described(content.element)}


def _notes(inference: Inference) -> list[str]:
    solver = inference.solver
    ruleless: dict[str, list[str]] = {}
    for step in (*solver.agenda.done, *solver.stuck):
        if step.node.op.lacks_rules:
            ruleless.setdefault(step.node.kind or step.node.op.name, []).append(step.label)
    notes = [
        f"no rule for {kind} ({counted(len(set(nodes)), 'node')}, first {nodes[0]}), so what it "
        "requires of the sizes is not listed"
        for kind, nodes in ruleless.items()
    ]
    failed = [step for step in (*solver.agenda.done, *solver.stuck) if step.failure]
    if failed:
        names = some([str(step) for step in failed])
        notes.append(f"the rules of {names} ended early, so the requirements may be incomplete")
    if solver.shared.smt.exhausted:
        notes.append(
            "the solver's budget for z3 is spent: formulas may be longer than they need be"
        )
    return [*inference.graph.notes, *notes]
