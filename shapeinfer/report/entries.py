"""The entries of a report. Each prints as its main text."""

from __future__ import annotations

from dataclasses import dataclass, field, fields
from typing import Any

from shapeinfer.dims import Dim, Size, Test


@dataclass(frozen=True)
class Entry:
    def __str__(self) -> str:
        return str(getattr(self, fields(self)[0].name))

    def to_dict(self) -> dict[str, Any]:
        """Its fields, without those that are for programs only or are optional and empty."""
        pairs = ((f, getattr(self, f.name)) for f in fields(self) if f.compare)
        return {
            f.name: plain_data(value)
            for f, value in pairs
            if not (f.kw_only and value in (None, "", [], {}))
        }


def plain_data(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return list(map(plain_data, value))
    if isinstance(value, dict):
        return {key: plain_data(part) for key, part in value.items()}
    return str(value) if isinstance(value, Dim) else value


@dataclass(frozen=True)
class Requirement(Entry):
    """What the input sizes must meet for the model to run."""

    condition: str
    nodes: list[str]
    test: Test = field(compare=False, repr=False)
    reason: str = field(default="", kw_only=True)
    hint: str = field(default="", kw_only=True)


@dataclass(frozen=True)
class Assumed(Entry):
    """What the facts rest on. `source` is "default", "option", "file" or "arithmetic"."""

    condition: str
    source: str
    test: Test = field(default=True, compare=False, repr=False)
    reason: str = field(default="", kw_only=True)


@dataclass(frozen=True)
class Conflict(Entry):
    """Why the model cannot run. The message holds `chain` and `nearest` too, in words."""

    message: str
    nodes: list[str]
    tensors: list[str]
    chain: list[str] = field(default_factory=list, kw_only=True)
    nearest: list[dict[str, int]] = field(default_factory=list, kw_only=True)
    lines: list[str] = field(default_factory=list, compare=False, repr=False)


@dataclass(frozen=True)
class Unresolved(Entry):
    cause: str
    node: str
    tensors: list[str]
    hint: str


@dataclass(frozen=True)
class Stale(Entry):
    """Types stored in the file that the graph contradicts."""

    message: str
    tensors: list[str]


@dataclass(frozen=True, eq=False)
class SymbolEntry:
    """`kind` is "input", "data", "rounded", "defined" or "declared"."""

    kind: str
    label: str | None = None
    node: str | None = None
    min: Size | None = None
    max: Size | None = None
    definition: Size | None = None
    reason: str | None = None
    tensor: str | None = None
    axis: int | None = None

    def to_dict(self) -> dict[str, Any]:
        shown = {"max"} if self.kind == "data" else set()
        pairs = ((f.name, getattr(self, f.name)) for f in fields(self))
        return {key: plain_data(v) for key, v in pairs if v is not None or key in shown}
