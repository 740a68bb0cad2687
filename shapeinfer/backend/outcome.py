"""What `validate` returns."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field
from typing import Any

from shapeinfer.backend.compare import Mismatch


@dataclass(frozen=True)
class Run:
    sizes: dict[str, int]
    checked: int  # tensors compared with a fact
    mismatches: list[Mismatch]


@dataclass(frozen=True)
class Refusal:
    """A run at sizes that break a requirement, which stopped as it should."""

    sizes: dict[str, int]
    requirement: str
    node: str | None


@dataclass
class Validation:
    backend: str
    tensors: int  # how many the result has
    runs: list[Run] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    conflicts: list[str] = field(default_factory=list)  # a model that has any is not run
    refusals: list[Refusal] = field(default_factory=list)

    @property
    def ok(self) -> bool:
        return not self.conflicts and not any(run.mismatches for run in self.runs)

    def __bool__(self) -> bool:
        return self.ok

    def to_dict(self) -> dict[str, Any]:
        return {"format": 1, "status": "passed" if self.ok else "failed", **asdict(self)}
