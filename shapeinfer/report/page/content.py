"""All that the page shows, as JSON data."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from shapeinfer.analysis.cost import Cost
from shapeinfer.analysis.factored import factored
from shapeinfer.analysis.ranges import highest
from shapeinfer.dims import Size, Symbol
from shapeinfer.report.page.drawing import Drawing, filled
from shapeinfer.report.page.findings import findings
from shapeinfer.report.page.formulas import Formulas
from shapeinfer.report.text import status_line, symbol_line
from shapeinfer.solution import Solution
from shapeinfer.words import counted, plain


def page_data(solution: Solution, title: str) -> dict[str, Any]:
    formulas = Formulas(solution)
    drawing = Drawing(solution, formulas)
    wires, defaults = drawing.wiring.main, solution.graph.defaults
    entries = solution.symbols.items()
    cost = None if solution.conflicts else Cost(solution)
    return {
        "title": plain(title),
        "status": solution.status,
        "summary": status_line(solution).partition(" (-o")[0],
        "inputs": [wires[name] for name in sorted(solution.inputs, key=defaults.__contains__)],
        "outputs": [wires[name] for name in dict.fromkeys(solution.graph.outputs)],
        "fields": list(_fields(solution, formulas, cost.reference if cost else {})),
        "cost": cost and _cost(cost, formulas),
        "symbols": [drawing.text(symbol_line(name, e)) for name, e in entries if e.node],
        "notes": list(map(plain, solution.notes)),
        **findings(solution, formulas, drawing),
        **drawing.data(),
        "formulas": formulas.table.rows,
    }


def _fields(
    solution: Solution, formulas: Formulas, usual: dict[Symbol, int]
) -> Iterator[dict[str, Any]]:
    """The sizes that can be typed: those of the inputs, and those that data decides."""
    fixed = solution.assumed.solved
    for name, symbol in solution.input_symbols.items():
        field = {"name": name, "label": solution.nicknamed(name), "formula": formulas.row(name)}
        is_fixed = isinstance(fixed.get(symbol), int)
        yield field | filled(fixed=is_fixed, usual=str(usual.get(symbol, "")))
    for name, entry in solution.symbols.items():
        if entry.kind in ("data", "rounded") and entry.formula is None:
            field = {"name": name, "label": name, "formula": formulas.row(name), "inner": True}
            bounds = {"least": entry.min, "most": entry.max}
            yield field | {key: formulas.row(b) for key, b in bounds.items() if b is not None}


def _cost(cost: Cost, formulas: Formulas) -> dict[str, Any]:
    """A size that data decides counts at its bound. Without one, it is plotted like an input's."""
    named = cost.solution.symbols
    endless = [s for s, (_, high) in cost.undecided.items() if high is None and s.name in named]
    bounded = {symbol: ends for symbol, ends in cost.undecided.items() if symbol not in endless}

    def largest(sizes: Iterable[Size]) -> int | None:
        worst = [highest(size, bounded) for size in sizes]
        texts = [factored(size) for size in worst if size is not None]
        return formulas.row(f"max({', '.join(texts)})") if len(texts) == len(worst) else None

    unsized = counted(len(cost.unsized), "tensor")
    notes = [
        (bounded, "Sizes that data decides count at their bounds."),
        (cost.uncounted, f"Compute leaves out {counted(len(cost.uncounted), 'node')}."),
        (cost.unsized, f"Memory leaves out {unsized} of unknown size."),
    ]
    return {
        "macs": largest([cost.macs]),
        "peak": largest(step.bytes for step in cost.peaks),
        "weights": cost.weight_bytes,
        "endless": [[symbol.name, str(cost.reference[symbol])] for symbol in endless],
        "notes": [note for applies, note in notes if applies],
    }
