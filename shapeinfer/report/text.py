"""The report as lines of text."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from shapeinfer.dims import symbols_of
from shapeinfer.graph.feeds import needed_inputs
from shapeinfer.solution import Solution
from shapeinfer.solution.entries import Explanation, SymbolEntry, outline
from shapeinfer.words import counted, plain, some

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


def conflict_lines(solution: Solution) -> list[str]:
    return [plain(line) for conflict in solution.conflicts for line in conflict.lines]


def explanation_lines(explanation: Explanation) -> list[str]:
    maker = f", from {explanation.maker}" if explanation.maker else ""
    lines = [f"{explanation.tensor}: {explanation.fact}{maker}"]
    for title, derivation in explanation.parts.items():
        lines.append(f"  {title}")
        lines += [f"    {line}" for line in outline([derivation] if derivation else [])]
    if entry := explanation.unresolved:
        lines += [f"  unresolved: {entry.cause}", f"    {entry.hint}"]
    return list(map(plain, lines))


def report_lines(solution: Solution, everything: bool = False) -> list[Line]:
    most = None if everything else _MOST_ROWS
    graph = solution.graph
    needed = set(graph.inputs if everything else needed_inputs(graph))
    inputs = sorted(filter(needed.__contains__, solution.inputs), key=graph.defaults.__contains__)
    unread = [name for name in solution.inputs if name not in needed]
    outputs = list(dict.fromkeys(solution.graph.outputs))
    shown = {*inputs, *outputs}
    computed = [name for name in solution.tensors if name not in shown] if everything else []
    conflicts = [entry.lines for entry in solution.conflicts]
    sections = [
        (
            "Inputs",
            "bold",
            _table(solution, inputs, most) + [f"no node reads {some(unread)}"] * bool(unread),
        ),
        ("Tensors", "bold", _table(solution, computed, None)),
        ("Outputs", "bold", _table(solution, outputs, most)),
        ("Sizes that the inputs do not decide", "bold", _first(_symbols(solution, outputs), most)),
        ("Assumes", "bold", _first(list(_assumptions(solution, most)), most)),
        (
            "Requires",
            "bold cyan",
            _first(list(_requirements(solution, everything)), most and 2 * most),
        ),
        ("Unresolved", "bold yellow", _first(list(_unresolved(solution)), most)),
        ("Stale", "bold yellow", _first([[entry.message] for entry in solution.stale], most)),
        ("Conflicts", "bold red", _first(conflicts, most and _MOST_CONFLICTS)),
        ("Notes", "bold", _first([[note] for note in solution.notes], most)),
    ]
    lines = []
    for title, style, rows in sections:
        if rows:
            lines += [Line(title, style), *(Line(f"  {plain(row)}") for row in rows)]
    colour = {"resolved": "green", "unresolved": "yellow", "conflict": "red"}[solution.status]
    return [*lines, Line(_count(solution), colour)]


def _first(entries: Sequence[Iterable[str]], most: int | None) -> list[str]:
    rows = [row for entry in entries[:most] for row in entry]
    hidden = len(entries) - len(entries[:most])
    return rows + [f"... {hidden:,} more (--all lists them)"] * bool(hidden)


def _table(solution: Solution, names: list[str], most: int | None) -> list[str]:
    width = min(max((len(plain(name)) for name in names[:most]), default=0), _WIDEST_NAME)
    return _first([[f"{plain(name):{width}}  {solution[name]}"] for name in names], most)


def _symbols(solution: Solution, outputs: list[str]) -> list[list[str]]:
    """Those in the outputs' shapes come first."""
    dims = (dim for name in outputs for dim in solution[name].shape or ())
    seen = {symbol.name for dim in dims for symbol in symbols_of(dim)}
    entries = sorted(solution.symbols.items(), key=lambda item: item[0] not in seen)
    return [[_symbol(name, entry)] for name, entry in entries if entry.node]


def _symbol(name: str, entry: SymbolEntry) -> str:
    if entry.definition is not None:
        return f"{name} = {entry.definition}"
    bounds = (
        f"{name} >= {entry.min}" if entry.max is None else f"{entry.min} <= {name} <= {entry.max}"
    )
    return f"{bounds}  at {entry.node}: {entry.reason or 'data decides it'}"


def _assumptions(solution: Solution, most: int | None) -> Iterator[list[str]]:
    for source, label in _SOURCES.items():
        conditions = [a.condition for a in solution.assumptions if a.source == source]
        if conditions:
            yield [f"{some(conditions, most or len(conditions))}  ({label})"]
    yield from ([a.reason] for a in solution.assumptions if a.source == "file")


def _requirements(solution: Solution, in_full: bool) -> Iterator[list[str]]:
    for entry in solution.requires:
        nodes = f"  ({some(entry.nodes, 2)})" if entry.nodes else ""
        condition = entry.condition
        if not in_full and len(condition) > _LONGEST_CONDITION:
            condition = f"{condition[: _LONGEST_CONDITION // 2]} ... (--all prints it whole)"
        yield [condition + nodes, *[f"  {entry.hint}"] * bool(entry.hint)]


def _unresolved(solution: Solution) -> Iterator[list[str]]:
    for entry in solution.unresolved:
        where = "" if entry.node in entry.cause else f", first at {entry.node}"
        tensors = f"{counted(len(entry.tensors), 'tensor')}: {some(entry.tensors)}"
        yield [entry.cause + where, f"  {tensors}", f"  {entry.hint}"]


def _count(solution: Solution) -> str:
    resolved = sum(fact.resolved for fact in solution.tensors.values())
    parts = [f"{resolved:,} of {counted(len(solution.tensors), 'tensor')} resolved"]
    parts += [counted(len(solution.conflicts), "conflict")] * bool(solution.conflicts)
    stale = sum(len(entry.tensors) for entry in solution.stale)
    return ", ".join(parts + [f"{stale:,} stale (-o writes them corrected)"] * bool(stale))
