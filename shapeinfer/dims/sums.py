"""Conditions that speak of several symbols only through one sum of them, such as `past + seq`."""

from __future__ import annotations

import math

from shapeinfer.dims.expr import Cond, Junction, Test, total
from shapeinfer.dims.intervals import Ranges
from shapeinfer.dims.logic import all_of
from shapeinfer.dims.periodic import Domain
from shapeinfer.dims.rewrite import substitute

_MOST_SUMMED = 4


def by_their_sum(cond: Cond, ranges: Ranges) -> Test | None:
    """The same condition in fewer words, as the set of sizes that the sum may have."""
    parts = cond.parts if isinstance(cond, Junction) else ()
    if len(cond.symbols) > _MOST_SUMMED or any(p.symbols != cond.symbols for p in parts):
        return None
    first, *others = cond.symbols
    rest = total(symbol.dim for symbol in others)
    whole = first.dim + rest
    low, high = ranges.of(whole)
    # The first symbol stands for the sum, so its own bounds must hold of the sum too.
    if not first.low <= low <= high <= first.high:
        return None
    alone = substitute(cond, {first: first.dim - rest})
    if not isinstance(alone, Cond) or alone.symbols != (first,):
        return None
    if (sizes := Domain(low, high).where(alone)) is None:
        return None
    if sizes.is_empty:
        return False
    tests = sizes.conditions(whole)
    shorter = all_of(*(tests[1:] if sizes.low == low > -math.inf else tests))
    return None if isinstance(shorter, Cond) and shorter.weight >= cond.weight else shorter
