"""Exact square roots of polynomials."""

from __future__ import annotations

import math

from shapeinfer.dims.expr import Dim, Size, all_terms, from_terms, monomial_order
from shapeinfer.dims.factoring import divide_exactly


def square_root(square: Size) -> Size | None:
    """A polynomial whose square this is, if there is one. Its value may be negative."""
    if not isinstance(square, Dim):
        return root if square >= 0 and (root := math.isqrt(square)) ** 2 == square else None
    monomial = max(square.terms, key=monomial_order)
    factor = square_root(square.terms[monomial])
    if not isinstance(factor, int) or monomial[::2] != monomial[1::2]:
        return None
    found = first = from_terms(square.table, {monomial[::2]: factor})
    # As in long division, each step cancels the leading term of what is left.
    for _ in all_terms(square):
        if (step := divide_exactly(_leading(square - found * found), 2 * first)) is None:
            return None
        found += step
    return found if (found * found == square) is True else None


def _leading(size: Size) -> Size:
    if not isinstance(size, Dim):
        return size
    monomial = max(size.terms, key=monomial_order)
    return from_terms(size.table, {monomial: size.terms[monomial]})
