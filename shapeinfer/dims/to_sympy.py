"""Formulas as sympy expressions. Importing this module imports sympy, which is slow."""

from __future__ import annotations

import math
from typing import Any

import sympy

from shapeinfer.dims.expr import Choice, Compare, Dim, Extremum, Junction, Quotient, Symbol, Term


def to_sympy(term: Term | int) -> Any:
    if isinstance(term, Symbol):
        signs = (
            {"positive": True} if term.low > 0 else {"nonnegative": True} if not term.low else {}
        )
        return sympy.Symbol(term.name, integer=True, **signs)
    if isinstance(term, Dim):
        terms = (c * math.prod(map(to_sympy, m)) for m, c in term.terms.items())
        return sympy.Add(term.const, *terms)
    if isinstance(term, Quotient):
        return sympy.floor(to_sympy(term.top) / to_sympy(term.bottom))
    if isinstance(term, Extremum):
        return (sympy.Max if term.is_max else sympy.Min)(*map(to_sympy, term.args))
    if isinstance(term, Choice):
        return sympy.Piecewise((to_sympy(term.yes), to_sympy(term.test)), (to_sympy(term.no), True))
    if isinstance(term, Compare):
        return sympy.Rel(to_sympy(term.dim), 0, term.relation)
    if isinstance(term, Junction):
        return (sympy.And if term.is_and else sympy.Or)(*map(to_sympy, term.parts))
    return sympy.true if term is True else sympy.false if term is False else sympy.Integer(term)
