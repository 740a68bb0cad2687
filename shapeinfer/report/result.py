"""What `infer_shapes` returns."""

from __future__ import annotations

from typing import Any

from shapeinfer.graph import Fact, dtype_name
from shapeinfer.solver.inference import Inference
from shapeinfer.solver.public import PublicFacts


class Result:
    def __init__(self, inference: Inference) -> None:
        self.inference = inference
        self.graph = inference.graph
        self.facts = PublicFacts(inference)
        self.tensors = self.facts.tensors
        s = inference.solver
        self.conflicts = [f"{c.step}: {c.reason} {c.involved}" for c in s.conflicts]
        self.requires = [str(d.test) for d in s.deductions]
        self.unresolved = [f"{st}: {st.failure!r}" for st in s.agenda.done if st.failure]

    def __getitem__(self, name: str) -> Fact:
        return self.tensors.get(name) or self.facts.of(self.inference.tensor(name))

    def to_dict(self) -> dict[str, Any]:
        def entry(fact: Fact) -> dict[str, Any]:
            shape = fact.shape and [
                d if d is None or isinstance(d, int) else str(d) for d in fact.shape
            ]
            return {
                "dtype": None if fact.dtype is None else dtype_name(fact.dtype),
                "shape": None if shape is None else list(shape),
            }

        return {
            "tensors": {name: entry(fact) for name, fact in self.tensors.items()},
            "conflicts": self.conflicts,
        }
