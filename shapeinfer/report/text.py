"""The report as lines of text."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate
from typing import TYPE_CHECKING, NamedTuple

from shapeinfer.dims import symbols_of
from shapeinfer.graph.feeds import needed_inputs
from shapeinfer.solution import Solution
from shapeinfer.solution.entries import (
    Assumed,
    Explanation,
    Requirement,
    Risk,
    SymbolEntry,
    outline,
)
from shapeinfer.words import counted, left_out, plain, some

if TYPE_CHECKING:
    from shapeinfer.solution.accepting import Acceptance

_MOST_ROWS = 8  # of one section, unless every tensor is asked for
_MOST_LAYERS = 40
_MOST_CONFLICTS = 3
_WIDEST_NAME = 40
_WIDEST_NODES = 80
_LONGEST_CONDITION = 200
_LONGEST_BOUNDS = 48
SOURCES = {
    "default": "by default",
    "option": "from the options",
    "arithmetic": "so that casts, floats and slice ends are exact",
}


Rows = list[list[str]]


class Line(NamedTuple):
    text: str
    style: str = ""


def conflict_lines(solution: Solution) -> list[str]:
    return shown(solution, (line for conflict in solution.conflicts for line in conflict.lines))


def shown(solution: Solution, lines: Iterable[str]) -> list[str]:
    """Lines for a terminal, with tensors and symbols under their nicknames."""
    return list(map(plain, map(solution.nicknamed, lines)))


def explanation_lines(explanation: Explanation) -> list[str]:
    maker = f", from {explanation.maker}" if explanation.maker else ""
    lines = [f"{explanation.tensor}: {explanation.fact}{maker}"]
    lines += [f"  at {explanation.source_line}"] * bool(explanation.source_line)
    for title, derivation in explanation.parts.items():
        lines.append(f"  {title}")
        lines += [f"    {line}" for line in outline([derivation] if derivation else [])]
    if entry := explanation.unresolved:
        lines += [f"  unresolved: {entry.cause}", f"    {entry.hint}"]
    return list(map(plain, map(explanation.nicknamed, lines)))


def acceptance_lines(solution: Solution, verdict: Acceptance, in_full: bool) -> list[Line]:
    rows = [
        f"breaks {_blaming(e, _cut(e.condition, in_full), [], in_full)[0]}" for e in verdict.broken
    ]
    rows += [f"this risk remains: {_cut(risk.message, in_full)}" for risk in verdict.risks]
    head, *rest = shown(solution, [str(verdict), *(f"  {row}" for row in rows)])
    return [Line(head, "green" if verdict else "red"), *map(Line, rest)]


def report_lines(solution: Solution, everything: bool = False) -> list[Line]:
    most = None if everything else _MOST_ROWS
    graph = solution.graph
    needed = set(graph.inputs if everything else needed_inputs(graph))
    inputs = sorted(filter(needed.__contains__, solution.inputs), key=graph.defaults.__contains__)
    unread = [name for name in solution.inputs if name not in needed]
    outputs = list(dict.fromkeys(solution.graph.outputs))
    ends = {*inputs, *outputs}
    computed = [name for name in solution.tensors if name not in ends] if everything else []
    inner = list(solution.inner_tensors) if everything else []
    formulas, undecided = _symbols(solution, outputs, everything)
    layers = [name for name in solution.inner_tensors if name in graph.nicknames]
    conflicts = [entry.lines for entry in solution.conflicts]
    sections = [
        (
            "Inputs",
            "bold",
            _table(solution, inputs, most) + [f"no node reads {some(unread)}"] * bool(unread),
        ),
        ("Tensors", "bold", _table(solution, computed, None)),
        ("Tensors of branches, loops and functions", "bold", _table(solution, inner, None)),
        ("Layers", "bold", _table(solution, [] if everything else layers, _MOST_LAYERS)),
        ("Outputs", "bold", _table(solution, outputs, most)),
        ("Where", "bold", _first(formulas, most)),
        ("Sizes that the inputs do not decide", "bold", _first(undecided, most)),
        ("Assumes", "bold", _first(list(_assumptions(solution, most)), most)),
        (
            "Requires",
            "bold cyan",
            _first(list(_requirements(solution, everything)), most and 2 * most),
        ),
        ("Risks", "bold magenta", _first(list(_risks(solution, everything)), most)),
        ("Unresolved", "bold yellow", _first(list(_unresolved(solution)), most)),
        ("Stale", "bold yellow", _first([[entry.message] for entry in solution.stale], most)),
        ("Conflicts", "bold red", _first(conflicts, most and _MOST_CONFLICTS)),
        ("Notes", "bold", _first([[note] for note in solution.notes], most)),
    ]
    lines = []
    for title, style, rows in sections:
        if rows:
            # A note pairs the nicknames with the file's own names.
            texts = map(plain, rows) if title == "Notes" else shown(solution, rows)
            lines += [Line(title, style), *(Line(f"  {text}") for text in texts)]
    colour = {"resolved": "green", "unresolved": "yellow", "conflict": "red"}[solution.status]
    return [*lines, Line(status_line(solution), colour)]


def _first(entries: Sequence[Iterable[str]], most: int | None) -> list[str]:
    rows = [row for entry in entries[:most] for row in entry]
    return rows + left_out(len(entries) - len(entries[:most]))


def _table(solution: Solution, names: list[str], most: int | None) -> list[str]:
    widths = {name: len(plain(solution.nicknamed(name))) for name in names}
    widest = min(max(map(widths.__getitem__, names[:most]), default=0), _WIDEST_NAME)
    facts = {name: _cut(str(solution[name]), most is None) for name in names}
    return _first([[f"{n}{' ' * (widest - widths[n])}  {facts[n]}"] for n in names], most)


def _symbols(solution: Solution, outputs: list[str], in_full: bool) -> tuple[Rows, Rows]:
    """Those that have a formula, and the others. Those in the outputs' shapes come first."""
    dims = (dim for name in outputs for dim in solution[name].shape or ())
    seen = {symbol.name for dim in dims for symbol in symbols_of(dim)}
    formulas, undecided = Rows(), Rows()
    for name, entry in sorted(solution.symbols.items(), key=lambda item: item[0] not in seen):
        if entry.node and (in_full or entry.kind != "iteration"):
            has_formula = entry.definition is not None or entry.formula is not None
            (formulas if has_formula else undecided).append([symbol_line(name, entry, in_full)])
    return formulas, undecided


def symbol_line(name: str, entry: SymbolEntry, in_full: bool = True) -> str:
    if entry.definition is not None:
        return f"{name} = {_cut(str(entry.definition), in_full)}"
    if entry.formula is not None:
        return f"{name} = {_cut(entry.formula, in_full)}  at {entry.node}"
    if entry.kind == "iteration":
        return f"{name} counts the iterations of {entry.node}, from 0"
    bounds = (
        f"{name} >= {entry.min}" if entry.max is None else f"{entry.min} <= {name} <= {entry.max}"
    )
    source = f"at {entry.node}: {entry.reason or 'data decides it'}"
    if in_full or len(bounds) <= _LONGEST_CONDITION // 2:
        return f"{bounds}  {source}"
    return f"{name}  {source} (--all prints its bounds)"


def _assumptions(solution: Solution, most: int | None) -> Iterator[list[str]]:
    for source, label in SOURCES.items():
        entries = [a for a in solution.assumptions if a.source == source]
        conditions = (
            _folded(entries) if most and source == "arithmetic" else [*map(_claim, entries)]
        )
        if conditions:
            yield [f"{some(conditions, most or len(conditions))}  ({label})"]
    yield from ([a.reason] for a in solution.assumptions if a.source == "file")


def _folded(bounds: list[Assumed]) -> list[str]:
    """Those that no real size comes near are only counted, unless all fit in a few words."""
    conditions = [entry.condition for entry in bounds]
    far = [entry.end for entry in bounds if entry.is_far]
    if not far or len(", ".join(conditions)) <= _LONGEST_BOUNDS:
        return conditions
    near = [_cut(entry.condition, False) for entry in bounds if not entry.is_far]
    return [*near, f"{counted(len(far), 'bound')} of {min(far):,} or more, which --all lists"]


def _claim(assumed: Assumed) -> str:
    """A value or a label that the options give is told in words."""
    return (assumed.source == "option" and assumed.reason) or assumed.condition


def _requirements(solution: Solution, in_full: bool) -> Iterator[list[str]]:
    for entry in solution.requires:
        yield _blaming(entry, _cut(entry.condition, in_full), [entry.hint], in_full)


def _risks(solution: Solution, in_full: bool) -> Iterator[list[str]]:
    for entry in solution.risks:
        is_told = entry.safe_if in entry.message
        safe = "" if is_told else f"safe if {_cut(entry.safe_if, in_full)}"
        yield _blaming(entry, _cut(entry.message, in_full), [safe], in_full)


def _blaming(entry: Requirement | Risk, head: str, notes: list[str], in_full: bool) -> list[str]:
    widths = accumulate(len(node) + 2 for node in entry.nodes)
    fitting = sum(in_full or width <= _WIDEST_NODES for width in widths)
    nodes = f"  ({some(entry.nodes, max(fitting, 1))})" if entry.nodes else ""
    source = entry.source_line and f"at {entry.source_line}"
    return [head + nodes, *(f"  {note}" for note in (source, *notes) if note)]


def _cut(text: str, in_full: bool) -> str:
    if in_full or len(text) <= _LONGEST_CONDITION:
        return text
    return f"{text[: _LONGEST_CONDITION // 2].rsplit(' ', 1)[0]} ... (--all prints it whole)"


def _unresolved(solution: Solution) -> Iterator[list[str]]:
    for entry in solution.unresolved:
        where = "" if entry.node in entry.cause else f", first at {entry.node}"
        tensors = f"{counted(len(entry.tensors), 'tensor')}: {some(entry.tensors)}"
        yield [entry.cause + where, f"  {tensors}", f"  {entry.hint}"]


def status_line(solution: Solution) -> str:
    facts = [*solution.tensors.values(), *solution.inner_tensors.values()]
    resolved, inner = sum(fact.resolved for fact in facts), len(solution.inner_tensors)
    inside = f" ({inner:,} in branches, loops or functions)" * bool(inner)
    parts = [f"{resolved:,} of {counted(len(facts), 'tensor')} resolved{inside}"]
    parts += [counted(len(solution.risks), "risk")] * bool(solution.risks)
    parts += [counted(len(solution.conflicts), "conflict")] * bool(solution.conflicts)
    stale = sum(len(entry.tensors) for entry in solution.stale)
    return ", ".join(parts + [f"{stale:,} stale (-o writes them corrected)"] * bool(stale))
