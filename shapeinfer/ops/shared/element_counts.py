"""Element counts that must agree, stated axis by axis where that says the same."""

from __future__ import annotations

import math
from collections.abc import Sequence
from fractions import Fraction

from shapeinfer.dims import Dim, Size, Symbol, Test, all_of, evaluate, product, same
from shapeinfer.dims.factoring import factorize
from shapeinfer.graph import Shape
from shapeinfer.solver import Solver

_FAR_OUT = 1 << 48  # a size at which rounding no longer shows in a ratio
_LARGEST_BLOCK = 1 << 12


def _axis_by_axis(s: Solver, left: list[Size], right: list[Size]) -> Test | None:
    """`h * w == 16 * (h // 4) * (w // 4)` as `h == 4 * (h // 4) and w == 4 * (w // 4)`.

    Where no factor of one product can pass its partner in the other, each must equal it.
    """
    (left_scale, ours), (right_scale, theirs) = _factors(s, left), _factors(s, right)
    if left_scale == right_scale >= 1 and len(ours) == len(theirs) > 1:
        for lower, upper in ((ours, theirs), (theirs, ours)):
            if (each := _factor_by_factor(s, lower, upper)) is not None:
                return each
    groups = _related([*ours, *theirs])
    if len(groups) < 2 or min(left_scale, right_scale) < 1:
        return None
    pairs, scale = [], Fraction(1)
    for group in groups:
        a, b = (product(f for f in side if f.symbols[0] in group) for side in (ours, theirs))
        scale *= (ratio := _usual_ratio(a, b, group))
        pairs.append((a * ratio.denominator, b * ratio.numerator))
    if scale != Fraction(right_scale, left_scale):
        return None
    for ordered in (pairs, [(b, a) for a, b in pairs]):
        if all(s.proves(all_of(low >= 0, low <= high, high >= 1)) for low, high in ordered):
            return all_of(*(a == b for a, b in pairs))
    return None


def _factor_by_factor(s: Solver, lower: list[Dim], upper: list[Dim]) -> Test | None:
    """For factors that share symbols, as `n * t` and `max(n, m) * max(t, u)` do."""
    left, tests = list(upper), []
    for low in lower:
        akin = (i for i, high in enumerate(left) if set(low.symbols) <= set(high.symbols))
        partner = next((i for i in akin if s.proves(all_of(low >= 1, low <= left[i]))), None)
        if partner is None:
            return None
        tests.append(low == left.pop(partner))
    return all_of(*tests)


def _factors(s: Solver, dims: list[Size]) -> tuple[int, list[Dim]]:
    parts = [factorize(d) if isinstance(d, Dim) else (d, []) for d in map(s.simplify, dims)]
    return math.prod(number for number, _ in parts), [f for _, factors in parts for f in factors]


def _related(factors: list[Dim]) -> list[set[Symbol]]:
    """The symbols, in groups that no factor spans."""
    groups: list[set[Symbol]] = []
    for factor in factors:
        own = set(factor.symbols)
        merged = own.union(*(group for group in groups if group & own))
        groups = [*(group for group in groups if not group & own), merged]
    return groups


def _usual_ratio(a: Size, b: Size, symbols: set[Symbol]) -> Fraction:
    """A guess, which the caller proves or drops."""
    top, bottom = (evaluate(size, dict.fromkeys(symbols, _FAR_OUT)) for size in (a, b))
    return Fraction(top, bottom or 1).limit_denominator(_LARGEST_BLOCK)


def same_count(s: Solver, before: Shape, after: Shape) -> None:
    """Two shapes hold the same number of elements."""
    left, right = cancel_dims(s, before, after)
    reason = "{} and {} must hold the same number of elements"
    if (whole := product(left) == product(right)) is True:
        return
    parts = _axis_by_axis(s, left, right)
    # The whole equation may settle a dim, such as a size that copies another where it is 0.
    if parts is None and s.require(whole, reason, before, after):
        parts = _axis_by_axis(s, left, right)
    if parts is not None:
        s.require(parts, reason, before, after)


def cancel_dims(s: Solver, a: Sequence[Size], b: Sequence[Size]) -> tuple[list[Size], list[Size]]:
    """Both lists without the dims that they share, if those are not 0."""
    left, right = [], list(b)
    for dim in a:
        twin = next((i for i, other in enumerate(right) if same(dim, other)), None)
        if twin is not None and s.proves(dim >= 1):
            del right[twin]
        else:
            left.append(dim)
    return left, right
