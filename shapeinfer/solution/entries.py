"""The entries of a report. Each prints as its main text."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, fields
from typing import Any

from shapeinfer.dims import Dim, Size, Test
from shapeinfer.dims.expr import Compare
from shapeinfer.graph import Fact

_MOST_LINES = 60  # of one outline
_FAR_BOUND = 1 << 20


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
    source_line: str = field(default="", kw_only=True)


@dataclass(frozen=True)
class Risk(Entry):
    """Where a run can fail at sizes that meet the requirements.

    `kind` is "values", "branch" or "unproven". Under `safe_if`, ordinary values cannot trip it.
    """

    message: str
    kind: str
    nodes: list[str]
    safe_test: Test | None = field(default=None, compare=False, repr=False)
    safe_if: str = field(default="", kw_only=True)
    source_line: str = field(default="", kw_only=True)


@dataclass(frozen=True)
class Assumed(Entry):
    """What the facts rest on. `source` is "default", "option", "file" or "arithmetic"."""

    condition: str
    source: str
    test: Test = field(default=True, compare=False, repr=False)
    reason: str = field(default="", kw_only=True)

    @property
    def end(self) -> int:
        """The number that a bound keeps its sizes below."""
        return abs(self.test.dim.const) if isinstance(self.test, Compare) else 0

    @property
    def is_far(self) -> bool:
        """Whether it is a bound that real sizes hardly come near."""
        return self.end >= _FAR_BOUND


@dataclass(frozen=True)
class Conflict(Entry):
    """Why the model cannot run. The message holds `chain` and `nearest` too, in words."""

    message: str
    nodes: list[str]
    tensors: list[str]
    chain: list[str] = field(default_factory=list, kw_only=True)
    nearest: list[dict[str, int]] = field(default_factory=list, kw_only=True)
    source_line: str = field(default="", kw_only=True)
    lines: list[str] = field(default_factory=list, compare=False, repr=False)
    derivations: list[Derivation] = field(default_factory=list, compare=False, repr=False)
    summary: str = field(default="", compare=False, repr=False)  # one line, for an exception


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
    """`kind` is "input", "data", "rounded", "defined", "declared" or "iteration"."""

    kind: str
    label: str | None = None
    node: str | None = None
    min: Size | None = None
    max: Size | None = None
    definition: Size | None = None
    reason: str | None = None
    tensor: str | None = None
    axis: int | None = None
    formula: str | None = None  # of a rounded symbol: exact under the listed assumptions

    def to_dict(self) -> dict[str, Any]:
        shown = {"max"} if self.kind == "data" else set()
        pairs = ((f.name, getattr(self, f.name)) for f in fields(self))
        return {key: plain_data(v) for key, v in pairs if v is not None or key in shown}


@dataclass(frozen=True, eq=False)
class Derivation:
    """How one size comes about. `sources` are those that its node makes it of."""

    text: str
    tensor: str
    node: str | None
    narrowings: list[str]  # at an input: the options and nodes that fix its symbols
    sources: list[Derivation] = field(default_factory=list, repr=False)
    source_line: str = ""


def outline(roots: Sequence[Derivation]) -> list[str]:
    """A line for each node that changes the size. Only a fork in the tree is indented."""
    lines, source = [], ""
    for step, depth in walk(roots):
        is_new = step.source_line not in ("", source)
        own = [step.text, *[f"  at {step.source_line}"] * is_new, *step.narrowings]
        lines += ["  " * min(depth, 8) + line for line in own]
        source = step.source_line or source
    if (hidden := len(lines) - _MOST_LINES) > 1:
        lines[_MOST_LINES // 2 : -_MOST_LINES // 2] = [f"... {hidden:,} more steps"]
    return lines


def walk(roots: Sequence[Derivation]) -> Iterator[tuple[Derivation, int]]:
    """Each step once, with the number of forks above it."""
    seen: set[Derivation] = set()
    pending = [(root, 0) for root in reversed(roots)]
    while pending:
        step, depth = pending.pop()
        if step not in seen:
            seen.add(step)
            yield step, depth
            pending += [(s, depth + (len(step.sources) > 1)) for s in reversed(step.sources)]


@dataclass(frozen=True)
class Explanation:
    """A tensor's fact, with the derivation of each dim and of each element that is a formula."""

    tensor: str
    fact: Fact
    maker: str | None
    parts: dict[str, Derivation | None]  # by a title, such as "dim 0 = batch"
    unresolved: Unresolved | None
    source_line: str = ""
    nicknamed: Callable[[str], str] = field(default=str, compare=False, repr=False)
