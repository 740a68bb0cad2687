"""The symbols of a report, and the assumptions that its facts rest on."""

from __future__ import annotations

import math
from collections.abc import Iterator

from shapeinfer.dims import Cond, Kind, Size, Symbol, minimum, symbols_of
from shapeinfer.dims.parser import identifier
from shapeinfer.report.entries import Assumed, SymbolEntry
from shapeinfer.report.requirements import without_implied
from shapeinfer.solver.inference import Inference
from shapeinfer.solver.knowledge import Knowledge
from shapeinfer.solver.public import PublicFacts
from shapeinfer.solver.records import Origin
from shapeinfer.solver.stored import Adopted


def symbol_entries(facts: PublicFacts) -> dict[str, SymbolEntry]:
    inputs = facts.inference.symbols.by_name
    entries = {name: SymbolEntry("input", symbol.label) for name, symbol in inputs.items()}
    # A bound can name a symbol that no tensor shows.
    while pending := [s for s in facts.named if s.name not in entries]:
        entries |= {s.name: _new_symbol(facts, s, facts.named[s]) for s in pending}
    return entries


def _new_symbol(facts: PublicFacts, symbol: Symbol, knowledge: Knowledge) -> SymbolEntry:
    origin: Origin = symbol.origin
    node = origin.step.label if origin.step else None
    if symbol.kind is Kind.DEFINED:
        return SymbolEntry("defined", node=node, definition=origin.definition)

    def bound(formula: Size | None) -> Size | None:
        shown = None if formula is None else facts.size(formula, knowledge)
        return None if symbol in symbols_of(shown) else shown

    low, high = knowledge.bounds(symbol.dim)
    most = bound(origin.at_most)
    if high < math.inf and (most is None or knowledge.bounds(most)[1] > high):
        most = int(high) if most is None else minimum(most, int(high))
    if symbol.kind is Kind.ROUNDED:
        least = bound(origin.definition)
        return SymbolEntry("rounded", node=node, min=least, max=most, reason=origin.note)
    return SymbolEntry("data", node=node, min=int(max(low, 0)), max=most)


def assumptions(facts: PublicFacts) -> list[Assumed]:
    inference = facts.inference
    found = []
    for record in inference.solver.assumptions:
        if record.bound:
            symbol, relation, size = record.bound
            test = symbol.dim >= size if relation == ">=" else symbol.dim == size
            found.append(Assumed(f"{symbol} {relation} {size}", record.source, test))
        elif record.source != "arithmetic" and isinstance(record.test, Cond):
            found.append(Assumed(str(record.test), record.source, record.test))
    for tensor, axis, label, formula in inference.label_formulas:
        source = "option" if inference.is_given(tensor) else "file"
        reason = f"axis {axis} of input {tensor} is labelled {label!r}"
        condition = f"{_dim_name(tensor, f'dim{axis}')} == {formula}"
        found.append(Assumed(condition, source, reason=reason))
    return [*found, *map(_trusted, inference.adopted), *_arithmetic(facts)]


def _dim_name(tensor: str, what: str) -> str:
    return identifier(f"{tensor.removesuffix(':0')}_{what}")


def _trusted(adopted: Adopted) -> Assumed:
    name, fact = adopted.tensor.name, adopted.fact
    known = [(f"dim{axis}", d) for axis, d in enumerate(fact.shape or ()) if d is not None]
    if adopted.rank_was_open and fact.shape is not None:
        known.insert(0, ("rank", fact.rank or 0))
    condition = " and ".join(f"{_dim_name(name, what)} == ({size})" for what, size in known)
    for _, size in known:
        if " if " not in str(size):
            condition = condition.replace(f"== ({size})", f"== {size}")
    reason = f"{name} is {fact}, as the file stores it; no rule can check that"
    return Assumed(condition or "True", "file", reason=reason)


def _arithmetic(facts: PublicFacts) -> Iterator[Assumed]:
    """The tightest of the bounds within which casts, floats and slices behave as formulas do."""
    inference: Inference = facts.inference
    records = {
        record.test: record
        for record in inference.solver.assumptions
        if record.source == "arithmetic" and isinstance(record.test, Cond)
    }
    named = [test for test in records if facts.can_name(test, inference.solver.knowledge)]
    if not named:
        return
    before = inference.assumed
    for test in without_implied(before.with_tests(named).gained_over(before), before):
        near = (t for t in reversed(named) if not set(t.symbols).isdisjoint(test.symbols))
        cause = records.get(test) or records[next(near, named[0])]
        yield Assumed(str(test), "arithmetic", test, reason=cause.reason)
