"""The element of a known array at an index that is a formula."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from shapeinfer.dims import (
    Cond,
    Dim,
    Real,
    Size,
    maximum,
    minimum,
    same,
)
from shapeinfer.graph import Array
from shapeinfer.solver.elements.intervals import Between
from shapeinfer.solver.elements.numbers import Numbers, exact_up_to

_MOST_LISTED = 8  # elements of a constant that are told apart by their position


def picked(p: Numbers, array: Array, index: list[Size]) -> Any:
    if any(isinstance(at, int) and not 0 <= at < n for at, n in zip(index, array.shape)):
        return None
    chosen: Any = (*(at if isinstance(at, int) else slice(None) for at in index), ...)
    part, free = array[chosen], [at for at in index if not isinstance(at, int)]
    if not part.size or part.dtype.kind not in "iubfO":
        return None
    first = p.simplify(part.ravel()[:1].tolist()[0])
    elements = part.ravel().tolist() if part.dtype.hasobject else []
    if all(same(e, elements[0]) for e in elements) if elements else (part == first).all():
        return first
    if isinstance(first, Real | float):
        return _picked_float(part, free)
    if not isinstance(first, bool | Cond) and (line := _line(part, free)) is not None:
        return p.simplify(line)
    if part.size <= _MOST_LISTED:
        return _listed(p, part, free)
    if isinstance(first, bool | Cond):
        return None
    if elements:
        return p.within(p.simplify(minimum(*elements)), p.simplify(maximum(*elements)))
    return p.within(int(part.min()), int(part.max()))


def _picked_float(part: Array, free: list[Dim]) -> Any:
    if part.dtype.hasobject or not np.isfinite(part).all():
        return None
    whole = part.astype(np.int64)
    if (whole == part).all() and (line := _line(whole, free)) is not None:
        return Real(line, 1, exact_up_to(part.dtype))
    return Between(float(part.min()), float(part.max()))


def _listed(p: Numbers, part: Array, free: list[Dim], row: int = 0) -> Any:
    def here() -> Any:
        return picked(p, part, [row, *free[1:]])

    if row == len(part) - 1:
        return here()
    p.symbols.mark(free[0], row + 1)
    return p.either(free[0] <= row, here, lambda: _listed(p, part, free, row + 1))


def _line(part: Array, free: list[Dim]) -> Size | None:
    """The formula of integers that grow evenly along each axis."""
    is_small = not part.dtype.hasobject and max(-int(part.min()), int(part.max())) < 1 << 31
    wide = part.astype(np.int64 if is_small else object)
    first, *nexts = (
        wide.ravel()[[at]].tolist()[0]
        for at in (0, *(math.prod(part.shape[a + 1 :]) * (n > 1) for a, n in enumerate(part.shape)))
    )
    steps = [element - first for element in nexts]
    if not all(isinstance(step, int) for step in steps):
        return None
    grids: Any = np.indices(part.shape, sparse=True)
    rest = wide - sum(step * grid.astype(wide.dtype) for step, grid in zip(steps, grids))
    if not ((rest == first).all() if is_small else all(same(e, first) for e in rest.flat)):
        return None
    line: Size = first + sum(step * at for step, at in zip(steps, free))
    return line
