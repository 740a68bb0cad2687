"""Quotients as a reshape with -1 gives them: the divisor may be a size, and nothing is left."""

from __future__ import annotations

from typing import TYPE_CHECKING

from shapeinfer.dims import Test
from shapeinfer.dims.expr import Compare, Quotient, Term, divisors_of
from shapeinfer.dims.factoring import divide_exactly
from shapeinfer.dims.logic import compare
from shapeinfer.dims.polynomials import atoms_of

if TYPE_CHECKING:
    from shapeinfer.knowledge.knowledge import Knowledge


def divides_by_a_size(formula: Term | int) -> bool:
    """Whether a divisor in it is no number, and so may be 0."""
    return bool(divisors_of(formula))


def multiplied_out(known: Knowledge, test: Compare) -> Test | None:
    """`a*n // b == n` as `a*n == b*n`, where the division is known to leave no remainder."""
    dim = test.dim
    for atom in atoms_of(dim):
        if isinstance(atom, Quotient) and _is_exact(known, atom):
            with_it = dim.table.polynomial({m: c for m, c in dim.terms.items() if atom in m}, 0)
            slope = divide_exactly(with_it, atom.dim)
            if slope is not None and all(monomial.count(atom) <= 1 for monomial in dim.terms):
                return compare(test.relation, slope * atom.top + (dim - with_it) * atom.bottom)
    return None


def _is_exact(known: Knowledge, quotient: Quotient) -> bool:
    if not (relations := known.relations.get(quotient.symbols[0])):
        return False
    exact = quotient.top == quotient.bottom * quotient.dim
    is_known = any(exact is relation for relation in relations)
    return is_known and known.ranges.of(quotient.bottom)[0] >= 1
