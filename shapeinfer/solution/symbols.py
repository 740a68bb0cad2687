"""The symbols of a report, each with its origin and its bounds."""

from __future__ import annotations

import math

from shapeinfer.dims import (
    Closed,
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
from shapeinfer.solution.entries import SymbolEntry
from shapeinfer.solution.facts import PublicFacts
from shapeinfer.solution.steering import Steering
from shapeinfer.solver.inference import Inference
from shapeinfer.solver.records import Origin

_UNFOLLOWED = "float arithmetic on sizes decides it, and no exact formula was found"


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
