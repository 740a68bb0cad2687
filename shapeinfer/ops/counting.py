"""Element counts that must agree, stated axis by axis where that says the same."""

from __future__ import annotations

import math
from collections import defaultdict
from fractions import Fraction

from shapeinfer.dims import Dim, Size, Symbol, Test, all_of, evaluate
from shapeinfer.dims.factoring import factorize
from shapeinfer.solver import Solver

_FAR_OUT = 1 << 48  # a size at which rounding no longer shows in a ratio
_LARGEST_BLOCK = 1 << 12


def axis_by_axis(s: Solver, left: list[Size], right: list[Size]) -> Test | None:
    """`h * w == 16 * (h // 4) * (w // 4)` as `h == 4 * (h // 4) and w == 4 * (w // 4)`.

    Where no factor of one product can pass its partner in the other, each must equal it.
    """
    (left_scale, ours), (right_scale, theirs) = _by_symbols(s, left), _by_symbols(s, right)
    if len(ours) < 2 or ours.keys() != theirs.keys() or min(left_scale, right_scale) < 1:
        return None
    ratios = {key: _usual_ratio(ours[key], theirs[key], key) for key in ours}
    if math.prod(ratios.values()) != Fraction(right_scale, left_scale):
        return None
    pairs = [(ours[key] * r.denominator, theirs[key] * r.numerator) for key, r in ratios.items()]
    for ordered in (pairs, [(b, a) for a, b in pairs]):
        if all(s.proves(all_of(low >= 0, low <= high, high >= 1)) for low, high in ordered):
            return all_of(*(a == b for a, b in pairs))
    return None


def _by_symbols(s: Solver, dims: list[Size]) -> tuple[int, dict[tuple[Symbol, ...], Size]]:
    """The product as a number, and one factor for each set of symbols."""
    scale = 1
    groups: dict[tuple[Symbol, ...], Size] = defaultdict(lambda: 1)
    for dim in map(s.simplify, dims):
        number, factors = factorize(dim) if isinstance(dim, Dim) else (dim, [])
        scale *= number
        for factor in factors:
            groups[factor.symbols] *= factor
    return scale, groups


def _usual_ratio(a: Size, b: Size, symbols: tuple[Symbol, ...]) -> Fraction:
    """A guess, which the caller proves or drops."""
    top, bottom = (evaluate(size, dict.fromkeys(symbols, _FAR_OUT)) for size in (a, b))
    return Fraction(top, bottom or 1).limit_denominator(_LARGEST_BLOCK)
