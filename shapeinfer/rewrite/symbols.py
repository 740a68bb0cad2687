"""Which symbols a tensor's shape tells."""

from __future__ import annotations

from collections.abc import Container

from shapeinfer.dims import Dim, Size, Symbol, symbols_of


def revealed(dim: Size | None, known: Container[Symbol]) -> Symbol | None:
    """The one symbol of a dim that is not known yet, if the dim is linear in it."""
    unknown = [symbol for symbol in symbols_of(dim) if symbol not in known]
    if len(unknown) != 1 or not isinstance(dim, Dim):
        return None
    (symbol,) = unknown
    holders = [m for m in dim.terms if any(symbol in atom.symbols for atom in m)]
    return symbol if holders == [(symbol,)] else None
