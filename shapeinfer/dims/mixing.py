"""Formulas of several inferences, in which one name is one symbol."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from shapeinfer.dims import rewrite
from shapeinfer.dims.expr import Size, Symbol, SymbolTable, Term, symbols_of


def are_mixed(formulas: Iterable[Any]) -> bool:
    return len({formula.table for formula in formulas if isinstance(formula, Term)}) > 1


def in_one_table(formulas: Iterable[Any]) -> list[Any]:
    """Each symbol gets the widest bounds that it has in any of the formulas."""
    formulas = list(formulas)
    namesakes: dict[str, list[Symbol]] = {}
    for symbol in (symbol for formula in formulas for symbol in symbols_of(formula)):
        namesakes.setdefault(symbol.name, []).append(symbol)
    table, twins = SymbolTable(), dict[Symbol, Size]()
    for name, symbols in namesakes.items():
        low, high = min(s.low for s in symbols), max(s.high for s in symbols)
        twin = table.symbol(name, symbols[0].kind, low, high)
        twin.label, twin.formula = symbols[0].label, symbols[0].formula
        twins |= dict.fromkeys(symbols, twin.dim)
    return [rewrite.substitute(formula, twins) for formula in formulas]
