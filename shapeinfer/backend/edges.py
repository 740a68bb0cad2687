"""Conditions on the sizes that some run should meet, because wrong rules hide behind them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Any

from shapeinfer.api.result import Result
from shapeinfer.backend.search import roots
from shapeinfer.dims import Cond, Size, Symbol, Test, all_of, negate
from shapeinfer.dims.expr import Compare, Extremum, Junction, Quotient, Term, parts_of
from shapeinfer.graph import Fact, SequenceOf

_EVERY_REMAINDER = 4  # of a divisor up to this; of a larger one, those next to a multiple
_VARIED_SYMBOLS = 6
_BEYOND_SMALL = 33


def formula_edges(result: Result, symbols: Sequence[Symbol]) -> list[Cond]:
    """Each side of every `min`, `max`, division, conditional and requirement."""
    formulas: list[Any] = [entry.test for entry in result.requires]
    for fact in dict.fromkeys(result.tensors.values()):
        formulas += _formulas(fact)
    for entry in result.symbols.values():
        formulas += (entry.min, entry.max, entry.definition)
    return _over(symbols, (side for term in _terms(formulas) for side in _sides(term)))


def plain_edges(symbols: Sequence[Symbol]) -> list[Cond]:
    """What no formula can point to, where a rule lacks a division, a `min` or a requirement."""
    dims = [symbol.dim for symbol in symbols[:_VARIED_SYMBOLS]]
    tests = [all_of(dim % 2 == rest, dim > 1) for dim in dims for rest in (0, 1)]
    tests += [all_of(a > b, b > 1) for pair in pairwise(dims) for a, b in (pair, pair[::-1])]
    return _over(symbols, [*tests, *(dim >= _BEYOND_SMALL for dim in dims)])


def _over(symbols: Sequence[Symbol], tests: Iterable[Test]) -> list[Cond]:
    chosen = set(symbols)
    undecided = (test for test in tests if isinstance(test, Cond))
    return [test for test in dict.fromkeys(undecided) if chosen.issuperset(roots(test))]


def _formulas(fact: Fact) -> Iterator[Any]:
    yield from (*(fact.shape or ()), *(fact.span or ()))
    if fact.value is not None and fact.value.dtype.hasobject:
        yield from fact.value.flat
    if isinstance(fact.content, SequenceOf):
        yield fact.content.length
    if fact.content is not None:
        yield from _formulas(fact.content.element)


def _terms(formulas: Sequence[Any]) -> Iterator[Term]:
    """The formulas and all their parts, each once."""
    seen: set[int] = set()
    pending = list(reversed(formulas))
    while pending:
        term = pending.pop()
        if isinstance(term, Term) and id(term) not in seen:
            seen.add(id(term))
            yield term
            pending += () if isinstance(term, Symbol) else parts_of(term)


def _sides(term: Term) -> Iterator[Test]:
    match term:
        case Extremum(args=args, is_max=is_max):
            for place, winner in enumerate(args):
                others = args[:place] + args[place + 1 :]
                yield all_of(*(winner > o if is_max else winner < o for o in others))
        case Quotient(top=top, bottom=bottom):
            rests: Iterable[Size] = (0, 1, bottom - 1)
            if isinstance(bottom, int) and 0 < bottom <= _EVERY_REMAINDER:
                rests = range(bottom)
            for rest in rests:
                yield all_of(top % bottom == rest, top >= bottom)
            yield top < bottom
        case Junction(parts=parts, is_and=is_and):
            for part in parts:  # it alone decides
                yield all_of(*(p if (p is part) != is_and else negate(p) for p in parts))
        case Compare(dim=dim, relation=relation):
            yield from (dim == 0, dim > 0, dim == -1 if relation == ">=" else dim < 0)
