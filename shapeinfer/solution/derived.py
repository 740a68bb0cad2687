"""Symbols that stand for a formula of others: the defined ones, and some that are rounded."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from shapeinfer.dims import Kind, Symbol, evaluate, symbols_of


def formula_of(symbol: Symbol) -> Any:
    if symbol.kind is Kind.DEFINED:
        return symbol.origin.definition
    return getattr(symbol.origin, "formula", None) if symbol.kind is Kind.ROUNDED else None


def _behind(symbols: Iterable[Symbol]) -> list[Symbol]:
    """These symbols, and all that define or bound them."""
    found = list(dict.fromkeys(symbols))
    seen = set(found)
    for symbol in found:
        if symbol.kind is not Kind.INPUT and symbol.origin:
            formula = formula_of(symbol)
            parts = symbols_of(symbol.origin.at_most) if formula is None else formula.symbols
            found += [part for part in parts if part not in seen]
            seen.update(parts)
    return found


def inputs_behind(symbols: Iterable[Symbol]) -> list[Symbol]:
    return [symbol for symbol in _behind(symbols) if symbol.kind is Kind.INPUT]


def is_decided(formula: Any) -> bool:
    """Whether the input sizes alone give it a value."""
    symbols = _behind(symbols_of(formula))
    return all(s.kind is Kind.INPUT or formula_of(s) is not None for s in symbols)


class Values(dict[Symbol, Any]):
    """Sizes of the input symbols, from which those of the others follow."""

    def __missing__(self, symbol: Symbol) -> Any:
        formula = formula_of(symbol)
        self[symbol] = evaluate(formula, self)
        return self[symbol]
