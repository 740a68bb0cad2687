"""The report as lines of text."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from shapeinfer.dims import symbols_of
from shapeinfer.graph.feeds import needed_inputs
from shapeinfer.report.entries import SymbolEntry
from shapeinfer.report.wording import counted, some

if TYPE_CHECKING:
    from shapeinfer.report.result import Result

_MOST_ROWS = 8  # of one section, unless every tensor is asked for
_MOST_CONFLICTS = 3
_WIDEST_NAME = 40
_LONGEST_CONDITION = 200
_SOURCES = {
    "default": "by default",
    "option": "from the options",
    "arithmetic": "so that casts, floats and slice ends are exact",
}


class Line(NamedTuple):
    text: str
    style: str = ""


def plain(text: str) -> str:
    """The text with each control character spelled out, so that a terminal only prints it."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def conflict_lines(result: Result) -> list[str]:
    return [plain(line) for conflict in result.conflicts for line in conflict.lines]


def report_lines(result: Result, everything: bool = False) -> list[Line]:
    most = None if everything else _MOST_ROWS
    graph = result.graph
    needed = set(graph.inputs if everything else needed_inputs(graph))
    inputs = sorted(
        filter(needed.__contains__, result.inference.inputs), key=graph.defaults.__contains__
    )
    unread = [name for name in result.inference.inputs if name not in needed]
    outputs = list(dict.fromkeys(result.graph.outputs))
    shown = {*inputs, *outputs}
    computed = [name for name in result.tensors if name not in shown] if everything else []
    conflicts = [entry.lines for entry in result.conflicts]
    sections = [
        (
            "Inputs",
            "bold",
            _table(result, inputs, most) + [f"no node reads {some(unread)}"] * bool(unread),
        ),
        ("Tensors", "bold", _table(result, computed, None)),
        ("Outputs", "bold", _table(result, outputs, most)),
        ("Sizes that the inputs do not decide", "bold", _first(_symbols(result, outputs), most)),
        ("Assumes", "bold", _first(list(_assumptions(result, most)), most)),
        (
            "Requires",
            "bold cyan",
            _first(list(_requirements(result, everything)), most and 2 * most),
        ),
        ("Unresolved", "bold yellow", _first(list(_unresolved(result)), most)),
        ("Stale", "bold yellow", _first([[entry.message] for entry in result.stale], most)),
        ("Conflicts", "bold red", _first(conflicts, most and _MOST_CONFLICTS)),
        ("Notes", "bold", _first([[note] for note in result.notes], most)),
    ]
    lines = []
    for title, style, rows in sections:
        if rows:
            lines += [Line(title, style), *(Line(f"  {plain(row)}") for row in rows)]
    colour = {"resolved": "green", "unresolved": "yellow", "conflict": "red"}[result.status]
    return [*lines, Line(_count(result), colour)]


def _first(entries: Sequence[Iterable[str]], most: int | None) -> list[str]:
    rows = [row for entry in entries[:most] for row in entry]
    hidden = len(entries) - len(entries[:most])
    return rows + [f"... {hidden:,} more (--all lists them)"] * bool(hidden)


def _table(result: Result, names: list[str], most: int | None) -> list[str]:
    width = min(max((len(plain(name)) for name in names[:most]), default=0), _WIDEST_NAME)
    return _first([[f"{plain(name):{width}}  {result[name]}"] for name in names], most)


def _symbols(result: Result, outputs: list[str]) -> list[list[str]]:
    """Those in the outputs' shapes come first."""
    dims = (dim for name in outputs for dim in result[name].shape or ())
    seen = {symbol.name for dim in dims for symbol in symbols_of(dim)}
    entries = sorted(result.symbols.items(), key=lambda item: item[0] not in seen)
    return [[_symbol(name, entry)] for name, entry in entries if entry.node]


def _symbol(name: str, entry: SymbolEntry) -> str:
    if entry.definition is not None:
        return f"{name} = {entry.definition}"
    bounds = (
        f"{name} >= {entry.min}" if entry.max is None else f"{entry.min} <= {name} <= {entry.max}"
    )
    return f"{bounds}  at {entry.node}: {entry.reason or 'data decides it'}"


def _assumptions(result: Result, most: int | None) -> Iterator[list[str]]:
    for source, label in _SOURCES.items():
        conditions = [a.condition for a in result.assumptions if a.source == source]
        if conditions:
            yield [f"{some(conditions, most or len(conditions))}  ({label})"]
    yield from ([a.reason] for a in result.assumptions if a.source == "file")


def _requirements(result: Result, in_full: bool) -> Iterator[list[str]]:
    for entry in result.requires:
        nodes = f"  ({some(entry.nodes, 2)})" if entry.nodes else ""
        condition = entry.condition
        if not in_full and len(condition) > _LONGEST_CONDITION:
            condition = f"{condition[: _LONGEST_CONDITION // 2]} ... (--all prints it whole)"
        yield [condition + nodes, *[f"  {entry.hint}"] * bool(entry.hint)]


def _unresolved(result: Result) -> Iterator[list[str]]:
    for entry in result.unresolved:
        where = "" if entry.node in entry.cause else f", first at {entry.node}"
        tensors = f"{counted(len(entry.tensors), 'tensor')}: {some(entry.tensors)}"
        yield [entry.cause + where, f"  {tensors}", f"  {entry.hint}"]


def _count(result: Result) -> str:
    resolved = sum(fact.resolved for fact in result.tensors.values())
    parts = [f"{resolved:,} of {counted(len(result.tensors), 'tensor')} resolved"]
    parts += [counted(len(result.conflicts), "conflict")] * bool(result.conflicts)
    stale = sum(len(entry.tensors) for entry in result.stale)
    return ", ".join(parts + [f"{stale:,} stale (-o writes them corrected)"] * bool(stale))
