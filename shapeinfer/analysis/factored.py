"""Costs written short, in the formula language of the reports."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable

from shapeinfer.dims import Dim, Size, product
from shapeinfer.dims.expr import Atom, Extremum, Monomial, Symbol, all_terms, from_terms
from shapeinfer.dims.factoring import divide_exactly, factorize
from shapeinfer.dims.polynomials import atoms_of, from_poly, to_poly

_MOST_TERMS = 16  # of a polynomial that goes to sympy
_MOST_ATOMS = 4

Names = Callable[[Atom], "str | None"]


def factored(size: Size, names: Names = lambda atom: None) -> str:
    """A product where the formula is one, with what the terms of each sum share pulled out."""
    if not isinstance(size, Dim):
        return str(size)
    if size.atom:
        return _atom(size.atom, names)
    found = factorize(size)[1]
    factors = [part for factor in found for part in _irreducible(factor)]
    rest = divide_exactly(size, product(factors))
    if not isinstance(rest, int) or rest < 0 or (rest == 1 and len(factors) == 1):
        return _sum(size, names)
    texts = sorted((_factor(part, names) for part in factors), key=lambda t: (t[0] == "(", t))
    return " * ".join([str(rest)] * (rest != 1) + texts)


def _atom(atom: Atom, names: Names) -> str:
    if name := names(atom):
        return name
    if isinstance(atom, Extremum):
        args = sorted((not isinstance(arg, Dim), factored(arg, names)) for arg in atom.args)
        return f"{'max' if atom.is_max else 'min'}({', '.join(text for _, text in args)})"
    return str(atom.dim)


def _factor(dim: Dim, names: Names) -> str:
    if dim.atom and (isinstance(dim.atom, Symbol | Extremum) or names(dim.atom)):
        return _atom(dim.atom, names)
    return f"({_sum(dim, names)})"


def _sum(dim: Dim, names: Names) -> str:
    """Horner's scheme: the terms that share the most frequent atom make one product."""
    if dim.atom:
        return _atom(dim.atom, names)
    terms: dict[Monomial, int] = dict(all_terms(dim))
    parts = []
    while terms:
        counts = Counter(atom for monomial in terms for atom in dict.fromkeys(monomial))
        atom, count = counts.most_common(1)[0] if counts else (None, 0)
        shared = [m for m in terms if atom in m] if count > 1 else [max(terms, key=len)]
        group = {monomial: terms.pop(monomial) for monomial in shared}
        sign = -1 if all(c < 0 for c in group.values()) else 1
        parts.append((sign, _group(from_terms(dim.table, group) * sign, names)))
    (sign, first), *others = sorted(parts, key=lambda part: part[0] < 0)
    return "-" * (sign < 0) + first + "".join(f" {'-+'[s > 0]} {text}" for s, text in others)


def _group(size: Size, names: Names) -> str:
    """Terms that share an atom, as a product."""
    if not isinstance(size, Dim):
        return str(size)
    terms = all_terms(size)
    shared = Counter(next(iter(terms)))
    for monomial in terms:
        shared &= Counter(monomial)
    scale, atoms = math.gcd(*terms.values()), [atom.dim for atom in shared.elements()]
    rest = divide_exactly(size, scale * product(atoms))
    texts = sorted((_factor(atom, names) for atom in atoms), key=lambda t: (t[0] == "(", t))
    texts += [_factor(rest, names)] if isinstance(rest, Dim) else []
    return " * ".join([str(scale)] * (scale != 1) + texts)


def _irreducible(dim: Dim) -> list[Dim]:
    """sympy is slow to import, so it gets only what may still be a product."""
    terms, atoms = all_terms(dim), atoms_of(dim)
    for atom in atoms:
        powers = Counter(monomial.count(atom) for monomial in terms)
        # `a*x + b` splits only where `a` and `b` share a factor, and one of them is one term.
        if max(powers) == 1 and 1 in (powers[0], powers[1]):
            return [dim]
    if len(terms) > _MOST_TERMS or len(atoms) > _MOST_ATOMS:
        return [dim]
    found = []
    for factor, times in to_poly(dim, atoms).factor_list()[1]:
        part = from_poly(factor, atoms)
        assert isinstance(part, Dim)
        found += [part] * times
    return found
