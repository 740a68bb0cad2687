"""Polynomials in a formula's atoms, to sympy's and back. sympy is imported on first use."""

from __future__ import annotations

from typing import Any

from shapeinfer.dims.expr import Atom, Dim, Size, all_terms, product, total


def atoms_of(dim: Dim) -> list[Atom]:
    return list(dict.fromkeys(atom for monomial in dim.terms for atom in monomial))


def to_poly(dim: Dim, atoms: list[Atom]) -> Any:
    import sympy

    powers = {tuple(map(m.count, atoms)): c for m, c in all_terms(dim).items()}
    return sympy.Poly.from_dict(powers, *sympy.symbols(f"x:{len(atoms)}"), domain="ZZ")


def from_poly(poly: Any, atoms: list[Atom]) -> Size:
    return total(
        int(c) * product(atom.dim for atom, power in zip(atoms, powers) for _ in range(power))
        for powers, c in poly.terms()
    )
