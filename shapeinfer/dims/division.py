"""Integer division, with the rewrites that turn a chain of divisions into one."""

from __future__ import annotations

import math

from shapeinfer.dims import extrema, logic, mixing
from shapeinfer.dims.expr import Dim, Extremum, Quotient, Size, lone_atom, product, total
from shapeinfer.dims.factoring import divide_exactly, factorize
from shapeinfer.dims.intervals import bounds


def floor_div(top: Size, bottom: Size) -> Size:
    """Python's `//`. The result holds wherever `bottom` is not 0."""
    if isinstance(bottom, Dim):
        if isinstance(top, Dim) and top.table is not bottom.table:
            return floor_div(*mixing.in_one_table((top, bottom)))
        return _by_formula(top, bottom)
    if not isinstance(top, Dim):
        return top // bottom
    if bottom == 1:
        return top
    if bottom == 0:
        raise ZeroDivisionError("division by zero")
    key = (floor_div, top, bottom)
    found: Size | None = top.table.cache.get(key)
    if found is None:
        found = floor_div(-top, -bottom) if bottom < 0 else _by_constant(top, bottom)
        top.table.cache[key] = found
    return found


def ceil_div(top: Size, bottom: Size) -> Size:
    if isinstance(bottom, int) and bottom > 0:
        return floor_div(top + bottom - 1, bottom)
    return -floor_div(-top, bottom)


def trunc_div(top: Size, bottom: Size) -> Size:
    """Division that rounds toward zero, as in C."""
    if mixing.are_mixed((top, bottom)):
        return trunc_div(*mixing.in_one_table((top, bottom)))
    if (exact := divide_exactly(top, bottom)) is not None:
        return exact
    same_sign = logic.any_of(
        logic.all_of(top >= 0, bottom >= 0), logic.all_of(top <= 0, bottom <= 0)
    )
    if same_sign is True:
        return floor_div(top, bottom)
    return logic.choose(same_sign, floor_div(top, bottom), ceil_div(top, bottom))


def _by_constant(top: Dim, bottom: int) -> Size:
    table = top.table
    whole = {m: c // bottom for m, c in top.terms.items() if not c % bottom}
    if whole or not 0 <= top.const < bottom:
        rest = {m: c for m, c in top.terms.items() if c % bottom}
        outside = table.polynomial(whole, top.const // bottom)
        return outside + floor_div(table.polynomial(rest, top.const % bottom), bottom)
    if (shared := math.gcd(bottom, *top.terms.values())) > 1:
        smaller = {m: c // shared for m, c in top.terms.items()}
        return floor_div(table.polynomial(smaller, top.const // shared), bottom // shared)
    if all(c < 0 for c in top.terms.values()):
        return -floor_div(bottom - 1 - top, bottom)
    low, high = bounds(top)
    if high - low < bottom and low // bottom == high // bottom:
        return int(low // bottom)
    for (inner, *others), coefficient in top.terms.items():
        nested = coefficient == 1 and not others
        if nested and isinstance(inner, Quotient) and isinstance(inner.bottom, int):
            return floor_div(inner.top + (top - inner.dim) * inner.bottom, inner.bottom * bottom)
    atom, factor = lone_atom(top)
    if isinstance(atom, Extremum) and isinstance(atom.args[-1], int):
        parts = [floor_div(factor * arg + top.const, bottom) for arg in atom.args]
        return extrema.extremum(atom.is_max, parts)
    quotient: Quotient = table.intern(Quotient, top, bottom)
    return quotient.dim


def _by_formula(top: Size, bottom: Dim) -> Size:
    if (exact := divide_exactly(top, bottom)) is not None:
        return exact
    if bounds(bottom)[0] >= 0 and (rows := divide_exactly(top + 1, bottom)) is not None:
        return rows - 1  # the row of a grid's last cell
    if isinstance(top, Dim) and len(bottom.terms) == 1 and not bottom.const:
        terms = (top.table.polynomial({m: c}, 0) for m, c in top.terms.items())
        multiples = [q for term in terms if (q := divide_exactly(term, bottom)) is not None]
        if multiples:
            whole = total(multiples)
            return whole + floor_div(top - whole * bottom, bottom)
    scale, factors = factorize(bottom)
    kept: list[Size] = []
    for factor in factors:
        if (smaller := divide_exactly(top, factor)) is None:
            kept.append(factor)
        else:
            top = smaller
    content = factorize(top)[0] if isinstance(top, Dim) else top
    shared = math.gcd(content, scale) * (1 if scale > 0 else -1)
    top, divisor = floor_div(top, shared), product(kept) * (scale // shared)
    if not isinstance(divisor, Dim):
        return floor_div(top, divisor)
    if bounds(top)[0] >= 0 and bounds(divisor - top)[0] > 0:
        return 0
    quotient: Quotient = bottom.table.intern(Quotient, top, divisor)
    return quotient.dim
