"""The sympy tier: factoring and cancelling where `dims.factoring` finds nothing."""

from __future__ import annotations

from shapeinfer.dims import Dim, Size
from shapeinfer.dims.expr import Atom, all_terms
from shapeinfer.dims.factoring import factorize
from shapeinfer.dims.polynomials import atoms_of, from_poly, to_poly

_MOST_TERMS = 24
_MOST_ATOMS = 8
_MOST_DEGREE = 8


def irreducible_factors(dim: Dim) -> list[Size]:
    """`n*n - 49` gives `n - 7` and `n + 7`, which solves the equation."""
    atoms = atoms_of(dim)
    if not _may_split(dim) or not _is_small(dim, atoms):
        return [dim]
    return [from_poly(factor, atoms) for factor, _ in to_poly(dim, atoms).factor_list()[1]]


def cancel(top: Size, bottom: Size) -> tuple[Size, Size]:
    """The fraction in lowest terms."""
    if not isinstance(top, Dim) or not isinstance(bottom, Dim):
        return top, bottom
    atoms = list(dict.fromkeys([*atoms_of(top), *atoms_of(bottom)]))
    worthwhile = all(any(map(_may_split, factorize(dim)[1])) for dim in (top, bottom))
    if not worthwhile or not _is_small(top, atoms) or not _is_small(bottom, atoms):
        return top, bottom
    _, smaller_top, smaller_bottom = to_poly(top, atoms).cofactors(to_poly(bottom, atoms))
    return from_poly(smaller_top, atoms), from_poly(smaller_bottom, atoms)


def _may_split(dim: Dim) -> bool:
    """A product of two sums has a square in it, or at least four terms with two products."""
    if any(len(set(monomial)) < len(monomial) for monomial in dim.terms):
        return True
    count = len(all_terms(dim))
    composite = any(not count % k for k in range(2, count))
    return composite and sum(len(monomial) > 1 for monomial in dim.terms) >= 4


def _is_small(dim: Dim, atoms: list[Atom]) -> bool:
    degree = max(map(len, dim.terms))
    return len(dim.terms) <= _MOST_TERMS and len(atoms) <= _MOST_ATOMS and degree <= _MOST_DEGREE
