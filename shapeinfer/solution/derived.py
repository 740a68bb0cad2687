"""Symbols that stand for a formula of others: the defined ones, and some that are rounded."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from shapeinfer.dims import (
    Kind,
    Symbol,
    Test,
    all_of,
    any_of,
    evaluate,
    maximum,
    minimum,
    symbols_of,
)

_BITS = 63


def formula_of(symbol: Symbol) -> Any:
    if symbol.kind is Kind.DEFINED:
        return symbol.origin.definition
    return symbol.formula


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


def definitions(formulas: Iterable[Any]) -> list[Test]:
    """Conditions that leave each such symbol in the formulas no value but its own."""
    symbols = _behind(symbol for formula in formulas for symbol in symbols_of(formula))
    return [_definition(symbol) for symbol in symbols if formula_of(symbol) is not None]


def _definition(symbol: Symbol) -> Test:
    """It gives a value at every size, or else it would rule out those that are to be tested."""
    formula, own = formula_of(symbol), symbol.dim
    if symbol.kind is Kind.DEFINED:
        return all_of(own == maximum(formula, 0))
    if formula.function == "isqrt":
        x = maximum(formula.argument, 0)
        return all_of(own * own <= x, x <= own * (own + 2))
    if formula.function == "ilog2":
        x = maximum(formula.argument, 1)
        cases = (all_of(own == k, x >= 1 << k, x < 2 << k) for k in range(_BITS))
        return any_of(*cases, all_of(own >= _BITS, x >= 1 << _BITS))
    x = minimum(maximum(formula.argument, 0), _BITS - 1)
    return any_of(*(all_of(x == k, own == formula.at(k)) for k in range(_BITS)))


def is_decided(formula: Any) -> bool:
    """Whether the input sizes alone give it a value."""
    symbols = _behind(symbols_of(formula))
    return all(s.kind is Kind.INPUT or formula_of(s) is not None for s in symbols)


def derived_sizes(formulas: Iterable[Any], sizes: Mapping[Symbol, int]) -> dict[Symbol, int]:
    """The value of each such symbol in the formulas that these input sizes decide."""
    values = Values(sizes)
    symbols = _behind(symbol for formula in formulas for symbol in symbols_of(formula))
    derived = (s for s in symbols if s.kind is not Kind.INPUT and is_decided(s.dim))
    return {s: values[s] for s in derived if sizes.keys() >= set(inputs_behind([s]))}


class Values(dict[Symbol, Any]):
    """Sizes of the input symbols, from which those of the others follow."""

    def __missing__(self, symbol: Symbol) -> Any:
        formula = formula_of(symbol)
        is_defined = symbol.kind is Kind.DEFINED
        size = evaluate(formula if is_defined else formula.argument, self)
        self[symbol] = size if is_defined else formula.at(size)
        return self[symbol]
