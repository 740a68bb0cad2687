"""Exact division and cheap factoring of polynomials. Harder cases go to sympy."""

from __future__ import annotations

import math
from collections import Counter

from shapeinfer.dims.expr import (
    Atom,
    Dim,
    Monomial,
    Size,
    all_terms,
    by_serial,
    from_terms,
    monomial_order,
)


def divide_exactly(top: Size, bottom: Size) -> Size | None:
    """The polynomial `q` with `q * bottom == top`, if there is one."""
    if not isinstance(top, Dim):
        if isinstance(bottom, Dim):
            return None if top else 0
        return top // bottom if bottom and not top % bottom else None
    divisor: dict[Monomial, int] = all_terms(bottom) if isinstance(bottom, Dim) else {(): bottom}
    lead = max(divisor, key=monomial_order)
    if not divisor[lead]:
        return None
    remainder = dict(all_terms(top))
    quotient: dict[Monomial, int] = {}
    while remainder:
        head = max(remainder, key=monomial_order) if len(divisor) > 1 else next(iter(remainder))
        factor = _without(head, lead)
        if factor is None or remainder[head] % divisor[lead]:
            return None
        scale = quotient[factor] = remainder[head] // divisor[lead]
        for monomial, coefficient in divisor.items():
            key = tuple(sorted(monomial + factor, key=by_serial))
            if left := remainder.get(key, 0) - scale * coefficient:
                remainder[key] = left
            else:
                del remainder[key]
    return from_terms(top.table, quotient)


def factorize(dim: Dim) -> tuple[int, list[Dim]]:
    """An integer and the factors: shared atoms, polynomials in one atom, and what is left."""
    key = (factorize, dim)
    found: tuple[int, list[Dim]] | None = dim.table.cache.get(key)
    if found is None:
        found = dim.table.cache[key] = _factorize(dim)
    return found


def _factorize(dim: Dim) -> tuple[int, list[Dim]]:
    terms = all_terms(dim)
    content = math.gcd(*terms.values()) * (1 if terms[max(terms, key=monomial_order)] > 0 else -1)
    shared = Counter(next(iter(terms)))
    for monomial in terms:
        shared &= Counter(monomial)
    atoms = tuple(shared.elements())
    factors = [atom.dim for atom in atoms]
    reduced = {_without(m, atoms) or (): c // content for m, c in terms.items()}
    rest = from_terms(dim.table, reduced)
    if isinstance(rest, Dim) and any(len(monomial) > 1 for monomial in rest.terms):
        for atom in dict.fromkeys(atom for m in rest.terms if len(m) > 1 for atom in m):
            factor = _polynomial_in(atom, rest)
            if isinstance(factor, Dim) and (other := divide_exactly(rest, factor)) is not None:
                factors.append(factor)
                rest = other
                if not isinstance(rest, Dim):
                    break
    return (content, [*factors, rest]) if isinstance(rest, Dim) else (content * rest, factors)


def _polynomial_in(atom: Atom, dim: Dim) -> Size:
    """The only candidate for a factor of `dim` that holds `atom` and nothing else."""
    groups: dict[Monomial, dict[Monomial, int]] = {}
    for monomial, coefficient in all_terms(dim).items():
        others = tuple(a for a in monomial if a is not atom)
        groups.setdefault(others, {})[(atom,) * (len(monomial) - len(others))] = coefficient
    first = next(iter(groups.values()))
    if any(group.keys() != first.keys() for group in groups.values()):
        return 1
    content = math.gcd(*first.values()) * (1 if first[max(first, key=len)] > 0 else -1)
    return from_terms(dim.table, {m: c // content for m, c in first.items()})


def _without(monomial: Monomial, atoms: Monomial) -> Monomial | None:
    rest = list(monomial)
    for atom in atoms:
        if atom not in rest:
            return None
        rest.remove(atom)
    return tuple(rest)
