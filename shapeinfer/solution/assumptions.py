"""What the facts rest on: the defaults, the options, the file, and the machine's arithmetic."""

from __future__ import annotations

from collections.abc import Iterator

from shapeinfer.dims import (
    Cond,
    Kind,
    Size,
)
from shapeinfer.graph import Array
from shapeinfer.solution.entries import Assumed, SymbolEntry
from shapeinfer.solution.facts import PublicFacts
from shapeinfer.solution.requirements import without_implied
from shapeinfer.solver.inference import Inference
from shapeinfer.solver.stored import Adopted

_MOST_ELEMENTS = 16  # of a given value that is spelled out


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


def given_values(inference: Inference) -> tuple[list[Assumed], dict[str, SymbolEntry]]:
    """With a declared symbol for each integer or bool. Conditions cannot speak of floats."""
    found, symbols = [], {}
    for name, value in inference.values.items():
        equations = []
        is_short = value.size <= _MOST_ELEMENTS
        for index, element in enumerate(value.flat if value.dtype.kind in "biu" else ()):
            if is_short:
                what = "value" if value.size == 1 else f"value{index}"
                symbol = inference.symbols.dim_name(name, what)
                symbols[symbol] = SymbolEntry("declared", tensor=name)
                equations.append(f"{symbol} == {int(element)}")
        shown = _typed(value.reshape(()) if value.size == 1 else value) if is_short else "as given"
        reason = f"{name} is {shown}"
        found.append(Assumed(" and ".join(equations) or "True", "option", reason=reason))
    return found, symbols


def _typed(value: Array) -> str:
    return f"[{', '.join(map(_typed, value))}]" if value.ndim else str(value[()]).lower()
