"""A large formula with one symbol in place of a part that it repeats."""

from __future__ import annotations

import functools
import heapq
from typing import Any

from shapeinfer.dims import rewrite
from shapeinfer.dims.expr import Atom, Cond, Dim, Kind, Size, Term, parts_of

_LEAST_WEIGHT = 8  # of a part that is worth a symbol


def skeleton(dim: Dim) -> Size:
    """`dim.table.stand_ins` tells what the symbol stands for."""
    found: Size | None = dim.table.cache.get((skeleton, dim))
    if found is None:
        atom = _largest_repeated(dim)
        found = dim.table.cache[skeleton, dim] = dim if atom is None else _without(dim, atom)
    return found


def _largest_repeated(dim: Dim) -> Atom | None:
    """A term outweighs its parts, so each is met after all that hold it."""
    uses: dict[Term, int] = {dim: 1}
    pending: list[tuple[int, int, Term]] = [(-dim.weight, dim.serial, dim)]
    while pending:
        term = heapq.heappop(pending)[2]
        if isinstance(term, Atom) and uses[term] > 1:
            return term
        for part in parts_of(term):
            if isinstance(part, Term) and part.weight >= _LEAST_WEIGHT:
                if part not in uses:
                    heapq.heappush(pending, (-part.weight, part.serial, part))
                uses[part] = uses.get(part, 0) + uses[term]
    return None


def _without(dim: Dim, atom: Atom) -> Size:
    table = dim.table
    if (skeleton, atom) not in table.cache:
        symbol = table.symbol("", Kind.DEFINED, *table.ranges.of(atom.dim))
        table.stand_ins[symbol] = atom
        table.cache[skeleton, atom] = symbol.dim

    @functools.cache
    def visit_term(term: Term) -> Any:
        if term is atom:
            return table.cache[skeleton, atom]
        if term.weight <= atom.weight:
            return term.dim if isinstance(term, Atom) else term
        if isinstance(term, Dim):
            return rewrite.map_atoms(term, visit_term)
        assert isinstance(term, Atom | Cond)
        return rewrite.map_parts(
            term, lambda part: visit_term(part) if isinstance(part, Term) else part
        )

    size: Size = visit_term(dim)
    return size
