"""Symbols in a typed graph: read from the shapes of a run, and put into the ops' attributes."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable
from dataclasses import replace
from typing import Any

from shapeinfer.dims import Dim, Size, Symbol, evaluate, symbols_of
from shapeinfer.graph import Fact, Graph, Op, SequenceOf

Sizes = dict[Symbol, int]


def dims_of(fact: Fact) -> tuple[Size | None, ...]:
    """The sizes that every run shows of a value."""
    return (fact.content.length,) if isinstance(fact.content, SequenceOf) else fact.shape or ()


def revealed(dim: Size | None, known: Container[Symbol]) -> Symbol | None:
    """The one symbol of a dim that is not known yet, if the dim is linear in it."""
    unknown = [symbol for symbol in symbols_of(dim) if symbol not in known]
    if len(unknown) != 1 or not isinstance(dim, Dim):
        return None
    (symbol,) = unknown
    holders = [m for m in dim.terms if any(symbol in atom.symbols for atom in m)]
    return symbol if holders == [(symbol,)] else None


def bind(sizes: Sizes, pairs: Iterable[tuple[Size | None, int]]) -> None:
    """Add the symbols that these dims, each with its size in a run, reveal."""
    pending = [(dim, size) for dim, size in pairs if isinstance(dim, Dim)]
    before = -1
    while before < len(sizes):
        before = len(sizes)
        for dim, size in pending:
            if symbol := revealed(dim, sizes):
                rest = evaluate(dim, sizes | {symbol: 0})
                sizes[symbol] = (size - rest) // dim.terms[symbol,]


def value_at(formula: Any, sizes: Sizes) -> Any:
    """None where a symbol has no size."""
    return evaluate(formula, sizes) if all(s in sizes for s in symbols_of(formula)) else None


def bodies_of(op: Op) -> dict[str, Graph]:
    return {name: value for name, value in op.attributes.items() if isinstance(value, Graph)}


def with_bodies(op: Any, bodies: dict[str, Graph]) -> Op:
    changed: Op = replace(op, **bodies) if bodies else op
    return changed


def map_sizes(op: Op, change: Callable[[Any], Any]) -> Op:
    """`Op.map_sizes`, through its subgraphs too."""
    bodies = {
        name: replace(body, nodes=[replace(n, op=map_sizes(n.op, change)) for n in body.nodes])
        for name, body in bodies_of(op).items()
    }
    return with_bodies(op.map_sizes(change), bodies)


def symbols_in(op: Op) -> list[Symbol]:
    found: list[Symbol] = []

    def note(formula: Any) -> Any:
        found.extend(symbols_of(formula))
        return formula

    map_sizes(op, note)
    return found
