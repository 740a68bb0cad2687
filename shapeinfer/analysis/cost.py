"""What a run of a model costs, as formulas of its sizes."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from typing import Any

from shapeinfer.analysis.compute import Compute, with_sides
from shapeinfer.analysis.dominance import undominated
from shapeinfer.analysis.factored import factored
from shapeinfer.analysis.fitting import Fit, fit
from shapeinfer.analysis.liveness import Liveness, Step
from shapeinfer.analysis.ranges import Between, highest
from shapeinfer.analysis.storage import weight_bytes
from shapeinfer.analysis.trials import nearest_sizes
from shapeinfer.collector import paused
from shapeinfer.dims import (
    Dim,
    Kind,
    Size,
    Symbol,
    bare_symbol,
    evaluate,
    is_determined,
    maximum,
    symbols_of,
    total,
)
from shapeinfer.dims.expr import by_serial
from shapeinfer.errors import ModelError
from shapeinfer.solution import Solution

_TYPICAL_SIZE = 256


class Cost:
    """Multiply-accumulates and memory. docs/cost.md describes each attribute."""

    @paused()
    def __init__(self, solution: Solution) -> None:
        if solution.conflicts:
            raise ModelError(
                f"a model that cannot run has no cost: {solution.conflicts[0].summary}"
            )
        self.solution = solution
        self.sizes = solution.main.sizes
        compute = Compute(solution.main, set(solution.symbols))
        liveness = Liveness(solution.main)
        self.nodes = compute.nodes
        self.uncounted = compute.uncounted
        self.bounded = compute.bounded
        self.unsized = list(liveness.unsized)
        self.macs: Size = total(node.macs for node in self.nodes)
        self.weight_bytes = weight_bytes(solution.graph)
        self._trips = compute.trips
        steps = liveness.steps
        self._peaks = [steps[i] for i in undominated([step.bytes for step in steps], self.sizes)]

    @cached_property
    def peak_bytes(self) -> Size:
        return maximum(*(step.bytes for step in self._peaks))

    @cached_property
    def peaks(self) -> list[Step]:
        """The steps that can be the peak, the highest at the `reference` sizes first."""
        return sorted(self._peaks, key=lambda step: -self.at_reference(step.bytes))

    @cached_property
    def ranges(self) -> dict[Symbol, Between]:
        """The symbols of the formulas that are no input sizes, each with its bounds."""
        found: dict[Symbol, Between] = {}
        pending = [*(node.macs for node in with_sides(self.nodes)), *(s.bytes for s in self._peaks)]
        while pending:
            for symbol in symbols_of(pending.pop()):
                if symbol not in found and (symbol.kind is not Kind.INPUT or symbol in self._trips):
                    found[symbol] = self._range(symbol)
                    pending += [end for end in found[symbol] if end is not None]
        return {symbol: found[symbol] for symbol in sorted(found, key=by_serial)}

    def _range(self, symbol: Symbol) -> Between:
        if symbol in self._trips:
            return self._trips[symbol].between
        entry = self.solution.symbols.get(symbol.name)
        if entry and entry.definition is not None:
            return Between(entry.definition, entry.definition)
        most = entry.max if entry else self.sizes.at_most(symbol)
        most = None if most is None else self.solution.main.named(most)
        if any(s.kind is not Kind.INPUT and s.serial >= symbol.serial for s in symbols_of(most)):
            most = None
        return Between(entry.min if entry and entry.min is not None else int(symbol.low), most)

    def origin(self, symbol: Symbol) -> str | None:
        """The node at which one of `ranges` is decided."""
        if symbol in self._trips:
            return self._trips[symbol].label
        entry = self.solution.symbols.get(symbol.name)
        return entry.node if entry else None

    def worst(self, size: Size) -> Size | None:
        """A bound that the input sizes decide. None where data can make it as large as it likes."""
        most: Size | None = self.sizes.simplify(highest(size, self.undecided))
        return most

    @cached_property
    def undecided(self) -> dict[Symbol, Between]:
        """Those of `ranges` that no closed form, such as a root, ties to the input sizes."""
        is_open = set(self.open_symbols).__contains__
        return {s: ends for s, ends in self.ranges.items() if not is_determined(s.dim, is_open)}

    @cached_property
    def open_symbols(self) -> list[Symbol]:
        """The input sizes that neither the options nor the requirements fix."""
        solved = self.sizes.solved
        return [symbol for symbol in self.solution.input_symbols.values() if symbol not in solved]

    @cached_property
    def reference(self) -> dict[Symbol, int]:
        """Typical sizes that meet the requirements: a batch of 1, and 256 for the others."""
        batches = _batches([self.solution[name].shape or () for name in self.solution.inputs])
        wishes = {s: 1 if s in batches else _TYPICAL_SIZE for s in self.open_symbols}
        sizes = nearest_sizes(self.sizes, wishes)
        for symbol, value in self.sizes.solved.items():
            if symbol.kind is Kind.INPUT and set(symbols_of(value)) <= set(sizes):
                sizes[symbol] = evaluate(value, sizes)
        for symbol, (_, high) in self.undecided.items():
            is_known = high is not None and is_determined(high, sizes.__contains__)
            sizes[symbol] = evaluate(high, sizes) if is_known else _TYPICAL_SIZE
        return sizes

    def at_reference(self, size: Size) -> int:
        return int(evaluate(size, self.reference))

    def fit(self, memory: int) -> Fit:
        """The largest sizes at which the weights and the peak take at most so many bytes."""
        return fit(self, memory)

    def memory_at(self, sizes: Mapping[Symbol, int]) -> int:
        """The weights and the worst peak, for a model of which `fit` can tell."""
        peak = max(evaluate(self.worst(step.bytes), sizes) for step in self._peaks)
        return self.weight_bytes + int(peak)

    def to_dict(self) -> dict[str, Any]:
        """The JSON of `shapeinfer cost`."""
        peaks = [{"node": step.label, "bytes": _plain(step.bytes)} for step in self.peaks]
        texts = {macs: _plain(macs) for macs in {node.macs for node in self.nodes}}
        data: dict[str, Any] = {
            "macs": _plain(self.macs),
            "peak_bytes": _largest([peak["bytes"] for peak in peaks]),
            "weight_bytes": self.weight_bytes,
            "peaks": peaks,
            "uncounted": [
                {"node": u.label, "op": u.op, "reason": u.reason} for u in self.uncounted
            ],
            "unsized": self.unsized,
            "bounded": self.bounded,
            "nodes": [{"node": n.label, "op": n.op, "macs": texts[n.macs]} for n in self.nodes],
            "symbols": {
                symbol.name: {"node": self.origin(symbol), "min": _plain(low), "max": _plain(high)}
                | ({"formula": str(symbol.formula)} if symbol.formula else {})
                for symbol, (low, high) in self.ranges.items()
            },
        }
        if self.undecided:
            worst = [self.worst(step.bytes) for step in self.peaks]
            is_bounded = all(size is not None for size in worst)
            data["worst"] = {
                "macs": _plain(self.worst(self.macs)),
                "peak_bytes": _largest(list(map(_plain, worst))) if is_bounded else None,
            }
        return data


def _batches(shapes: list[tuple[Size | None, ...]]) -> set[Symbol | None]:
    """The symbols that lead a shape, and never stand behind another that does, or far inside."""
    leading = {bare_symbol(shape[0]) for shape in shapes if shape[1:]} - {None}
    behind = (shape[1 if shape and bare_symbol(shape[0]) in leading else 2 :] for shape in shapes)
    return leading - {symbol for dims in behind for dim in dims for symbol in symbols_of(dim)}


def _plain(size: Size | None) -> int | str | None:
    return factored(size) if isinstance(size, Dim) else size


def _largest(formulas: list[Any]) -> Any:
    if all(isinstance(formula, int) for formula in formulas):
        return max(formulas)
    distinct = list(dict.fromkeys(map(str, formulas)))
    return distinct[0] if len(distinct) == 1 else f"max({', '.join(distinct)})"
