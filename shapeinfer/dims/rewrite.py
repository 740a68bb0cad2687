"""Substitute into formulas, and evaluate them."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Mapping
from typing import Any, overload

import numpy as np

from shapeinfer.dims import division, extrema, logic
from shapeinfer.dims.expr import (
    Atom,
    Choice,
    Compare,
    Cond,
    Dim,
    Extremum,
    Junction,
    Quotient,
    Size,
    Symbol,
    Term,
    Test,
    product,
    total,
)

RELATIONS = {">=": operator.ge, "==": operator.eq, "!=": operator.ne}


def map_atoms(dim: Dim, replace: Callable[[Atom], Size]) -> Size:
    """The polynomial with each of its atoms replaced."""
    if dim.atom:
        return replace(dim.atom)
    replaced = {atom: replace(atom) for monomial in dim.terms for atom in monomial}
    if all(new is atom.dim for atom, new in replaced.items()):
        return dim
    terms = (c * product(replaced[atom] for atom in m) for m, c in dim.terms.items())
    return total(terms) + dim.const


def map_parts(term: Atom | Cond, visit: Callable[[Any], Any]) -> Any:
    """An atom or condition rebuilt from what `visit` makes of its direct parts."""
    if isinstance(term, Quotient):
        bottom = visit(term.bottom)
        # A divisor of 0 stands only where no run gets to, so any value will do.
        return (
            division.floor_div(visit(term.top), bottom) if isinstance(bottom, Dim) or bottom else 0
        )
    if isinstance(term, Extremum):
        return extrema.extremum(term.is_max, map(visit, term.args))
    if isinstance(term, Choice):
        test = visit(term.test)
        if isinstance(test, bool):
            return visit(term.yes if test else term.no)
        return logic.choose(test, visit(term.yes), visit(term.no))
    if isinstance(term, Compare):
        return logic.compare(term.relation, visit(term.dim))
    assert isinstance(term, Junction)
    return logic.junction(term.is_and, map(visit, term.parts))


@overload
def substitute(formula: Test, values: Mapping[Symbol, Size]) -> Test: ...  # type: ignore[overload-overlap]
@overload
def substitute(formula: Size, values: Mapping[Symbol, Size]) -> Size: ...
def substitute(formula: Any, values: Mapping[Symbol, Size]) -> Any:
    @functools.cache
    def visit_term(term: Term) -> Any:
        if not any(symbol in values or symbol.formula for symbol in term.symbols):
            return term.dim if isinstance(term, Atom) else term
        if isinstance(term, Symbol):
            if term.formula is None or term in values:
                return values[term]
            argument = visit(term.formula.argument)
            return term.dim if isinstance(argument, Dim) else term.formula.at(argument)
        if isinstance(term, Dim):
            return map_atoms(term, visit_term)
        assert isinstance(term, Atom | Cond)
        return map_parts(term, visit)

    def visit(part: Any) -> Any:
        return visit_term(part) if isinstance(part, Term) else part

    return visit(formula)


def evaluate(
    formula: Any, values: Mapping[Symbol, Any], memo: dict[Term, Any] | None = None
) -> Any:
    """The value at these integers; arrays of integers give an array.

    A symbol that has a formula, and no value here, takes that of its formula.
    """
    known = {} if memo is None else memo

    def value(term: Any) -> Any:
        if isinstance(term, Symbol):
            if term.formula is None or term in values:
                return values[term]
            return term.formula.evaluate(values)
        if not isinstance(term, Term):
            return term
        if term not in known:
            known[term] = _evaluate(term, value)
        return known[term]

    return value(formula)


def _evaluate(term: Term, value: Callable[[Any], Any]) -> Any:
    if isinstance(term, Dim):
        result = term.const
        for monomial, coefficient in term.terms.items():
            summand = coefficient
            for atom in monomial:
                summand = summand * value(atom)
            result = result + summand
        return result
    if isinstance(term, Compare):
        return RELATIONS[term.relation](value(term.dim), 0)
    if isinstance(term, Junction):
        join = operator.and_ if term.is_and else operator.or_
        return functools.reduce(join, map(value, term.parts))
    if isinstance(term, Quotient):
        bottom = value(term.bottom)
        return value(term.top) // (bottom + (bottom == 0))  # 0 only in a branch not taken
    if isinstance(term, Extremum):
        args = [value(arg) for arg in term.args]
        if any(isinstance(arg, np.ndarray) for arg in args):
            return functools.reduce(np.maximum if term.is_max else np.minimum, args)
        return max(args) if term.is_max else min(args)
    assert isinstance(term, Choice)
    test = value(term.test)
    if isinstance(test, np.ndarray):
        return np.where(test, value(term.yes), value(term.no))
    return value(term.yes if test else term.no)
