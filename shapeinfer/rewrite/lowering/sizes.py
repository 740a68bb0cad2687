"""Symbols in a typed graph: read from the shapes of a run, and put into the ops' attributes."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

from shapeinfer.dims import Dim, Size, Symbol, evaluate, substitute, symbols_of
from shapeinfer.graph import Fact, Op, SequenceOf
from shapeinfer.ops.bodies import bodies_of, with_bodies
from shapeinfer.rewrite.symbols import revealed

Sizes = dict[Symbol, int]


def dims_of(fact: Fact) -> tuple[Size | None, ...]:
    """The sizes that every run shows of a value."""
    return (fact.content.length,) if isinstance(fact.content, SequenceOf) else fact.shape or ()


def bind(sizes: dict[Symbol, Any], pairs: Iterable[tuple[Size | None, Any]]) -> None:
    """Add the symbols that these dims, each with its size in a run or an inference, reveal."""
    pending = [(dim, size) for dim, size in pairs if isinstance(dim, Dim)]
    before = -1
    while before < len(sizes):
        before = len(sizes)
        for dim, size in pending:
            if symbol := revealed(dim, sizes):
                rest = substitute(dim, sizes | {symbol: 0})
                sizes[symbol] = (size - rest) // dim.terms[symbol,]


def value_at(formula: Any, sizes: Sizes) -> Any:
    """None where a symbol has no size."""
    return evaluate(formula, sizes) if all(s in sizes for s in symbols_of(formula)) else None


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
