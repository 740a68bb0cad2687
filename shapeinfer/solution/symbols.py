"""The symbols of a report, and the assumptions that its facts rest on."""

from __future__ import annotations

import math
from collections.abc import Iterator

from shapeinfer.dims import (
    Closed,
    Cond,
    Kind,
    Real,
    Size,
    Symbol,
    is_on_inputs,
    minimum,
    symbols_of,
)
from shapeinfer.knowledge.knowledge import Knowledge
from shapeinfer.ops.branches import If
from shapeinfer.ops.elementwise import Combine, Map
from shapeinfer.solution.entries import Assumed, SymbolEntry
from shapeinfer.solution.facts import PublicFacts
from shapeinfer.solution.requirements import without_implied
from shapeinfer.solution.steering import Steering
from shapeinfer.solver.inference import Inference
from shapeinfer.solver.records import Origin
from shapeinfer.solver.stored import Adopted

_UNFOLLOWED = "float arithmetic on sizes decides it, and no exact formula was found"


class DeclaredSymbols:
    """Names for the dims and ranks of which the file is taken at its word."""

    def __init__(self, inference: Inference) -> None:
        self._names = inference.symbols
        self.entries: dict[str, SymbolEntry] = {}

    def equation(self, tensor: str, axis: int | None, size: Size) -> str:
        """That the tensor's dim, or without an axis its rank, has this size."""
        name = self._names.dim_name(tensor, "rank" if axis is None else f"dim{axis}")
        self.entries[name] = SymbolEntry("declared", tensor=tensor, axis=axis)
        return f"{name} == ({size})" if " if " in str(size) else f"{name} == {size}"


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
        least, formula = bound(origin.definition), _formula(facts, symbol, knowledge)
        return SymbolEntry(
            "rounded", node=node, min=least, max=most, reason=origin.note, formula=formula
        )
    reason = _UNFOLLOWED if _is_made_of_sizes(origin) else _flag_behind(facts.inference, origin)
    return SymbolEntry("data", node=node, min=int(max(low, 0)), max=most, reason=reason)


def _formula(facts: PublicFacts, symbol: Symbol, knowledge: Knowledge) -> str | None:
    """The symbol's own formula comes to be in the report's symbols too."""
    if symbol.formula is None:
        return None
    for inner in symbols_of(argument := knowledge.present(symbol.formula.argument)):
        _formula(facts, inner, knowledge)
    formula = Closed(symbol.formula.function, argument)
    if not all(facts.can_name(inner.dim, knowledge) for inner in formula.symbols):
        return None
    symbol.formula = formula
    return str(formula)


def _flag_behind(inference: Inference, origin: Origin) -> str | None:
    """Where an input picks the branch that gives the size, one option settles it."""
    if origin.step is None or not isinstance(origin.step.node.op, If):
        return None
    names = Steering(inference).of(origin.step.inputs[:1])
    flags = [n for n in names if n in inference.inputs and inference.inputs[n].shape in ((), (1,))]
    return f"{names[0]} decides it; --value fixes that" if flags and not names[1:] else None


def _is_made_of_sizes(origin: Origin) -> bool:
    """Whether no input's elements have a part in it, but only floats that were made of dims."""
    pending = [s.origin.tensor for s in symbols_of(origin.definition) if s.kind is Kind.VALUE]
    seen, has_floats = set(pending), False
    while pending:
        tensor = pending.pop()
        value = None if tensor is None else tensor.known.value
        if value is not None and all(map(is_on_inputs, value.flat)):
            has_floats |= any(isinstance(element, Real) for element in value.flat)
            continue
        if tensor is None or tensor.producer is None:
            return False
        op = tensor.producer.node.op
        if not (op.follows_values or isinstance(op, Map | Combine)):
            return False
        has_floats |= tensor.known.dtype is not None and tensor.known.dtype.kind == "f"
        pending += [t for t in tensor.producer.inputs if t and t not in seen]
        seen.update(tensor.producer.inputs)
    return has_floats


def assumptions(facts: PublicFacts, declared: DeclaredSymbols) -> list[Assumed]:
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
        found.append(Assumed(declared.equation(tensor, axis, formula), source, reason=reason))
    trusted = (_trusted(adopted, declared) for adopted in inference.adopted)
    return [*found, *trusted, *_arithmetic(facts)]


def _trusted(adopted: Adopted, declared: DeclaredSymbols) -> Assumed:
    name, fact = adopted.tensor.name, adopted.fact
    known = [(None, fact.rank if adopted.rank_was_open else None), *enumerate(fact.shape or ())]
    parts = (declared.equation(name, axis, size) for axis, size in known if size is not None)
    condition = " and ".join(parts)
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
    rounded = {s: None for test in named for s in test.symbols if s.kind is Kind.ROUNDED}
    before = before.with_tests(s.dim <= s.origin.at_most for s in rounded)
    for test in without_implied(before.with_tests(named).gained_over(before), before):
        near = (t for t in reversed(named) if not set(t.symbols).isdisjoint(test.symbols))
        cause = records.get(test) or records[next(near, named[0])]
        yield Assumed(str(test), "arithmetic", test, reason=cause.reason)
