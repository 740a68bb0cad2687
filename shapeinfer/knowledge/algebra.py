"""The sympy tier: factoring and cancelling where `dims.factoring` finds nothing."""

from __future__ import annotations

from typing import Any

from shapeinfer.dims import Dim, Size, product, total
from shapeinfer.dims.expr import Atom, all_terms
from shapeinfer.dims.factoring import factorize

_MOST_TERMS = 24
_MOST_ATOMS = 8
_MOST_DEGREE = 8


def irreducible_factors(dim: Dim) -> list[Size]:
    """`n*n - 49` gives `n - 7` and `n + 7`, which solves the equation."""
    atoms = _atoms(dim)
    if not _may_split(dim) or not _is_small(dim, atoms):
        return [dim]
    return [_to_dim(factor, atoms) for factor, _ in _to_poly(dim, atoms).factor_list()[1]]


def cancel(top: Size, bottom: Size) -> tuple[Size, Size]:
    """The fraction in lowest terms."""
    if not isinstance(top, Dim) or not isinstance(bottom, Dim):
        return top, bottom
    atoms = list(dict.fromkeys([*_atoms(top), *_atoms(bottom)]))
    worthwhile = all(any(map(_may_split, factorize(dim)[1])) for dim in (top, bottom))
    if not worthwhile or not _is_small(top, atoms) or not _is_small(bottom, atoms):
        return top, bottom
    _, smaller_top, smaller_bottom = _to_poly(top, atoms).cofactors(_to_poly(bottom, atoms))
    return _to_dim(smaller_top, atoms), _to_dim(smaller_bottom, atoms)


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


def _atoms(dim: Dim) -> list[Atom]:
    return list(dict.fromkeys(atom for monomial in dim.terms for atom in monomial))


def _to_poly(dim: Dim, atoms: list[Atom]) -> Any:
    import sympy

    powers = {tuple(map(m.count, atoms)): c for m, c in all_terms(dim).items()}
    return sympy.Poly.from_dict(powers, *sympy.symbols(f"x:{len(atoms)}"), domain="ZZ")


def _to_dim(poly: Any, atoms: list[Atom]) -> Size:
    return total(
        int(c) * product(atom.dim for atom, power in zip(atoms, powers) for _ in range(power))
        for powers, c in poly.terms()
    )
