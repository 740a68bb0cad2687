"""Axes that are several others laid end to end, and what cutting them gives."""

from __future__ import annotations

import math
from collections.abc import Sequence

from shapeinfer.dims import Size, same, total
from shapeinfer.rewrite.dynamic.layouts import Axis, Factor, alike, knobs_of


def _lead(axis: Axis) -> tuple[Factor, tuple[Factor, ...]]:
    """Its fixed outermost factor, and the others."""
    if axis.factors and not axis.factors[0].is_free:
        return axis.factors[0], axis.factors[1:]
    return Factor(1, 1), axis.factors


def end_to_end(axes: Sequence[Axis], is_padded: bool = False) -> Axis | None:
    """None where the rows of a batch would lie at uneven distances."""
    knobs = knobs_of(axes)
    axes = [axis for axis in axes if not same(axis.size, 0)] or axes[:1]
    if len(axes) == 1:
        return axes[0].depending_on(*knobs)
    leads, rests = zip(*map(_lead, axes))
    if all(alike(rest, rests[0]) for rest in rests):
        count = Factor(sum(lead.old for lead in leads), total(lead.size for lead in leads))
        return Axis.of([count, *rests[0]], knobs)
    if any(axis.has_batch for axis in axes):
        return None
    parts = tuple(part.settled() for axis in axes for part in _parts(axis))
    old, size = sum(axis.old for axis in axes), total(axis.size for axis in axes)
    return Axis.of([Factor(old, size, True, parts=parts, is_padded=is_padded)], knobs)


def _parts(axis: Axis) -> tuple[Axis, ...]:
    return (len(axis.factors) == 1 and axis.factors[0].parts) or (axis,)


def between(axis: Axis, start: int, end: int) -> tuple[Size, Axis] | None:
    """The new start and the axis of the old range, if it cuts through no freed factor."""
    pieces: list[Axis] = []
    offset: Size = 0
    position = 0
    for part in _parts(axis):
        lead, rest = _lead(part)
        unit = math.prod(factor.old for factor in rest)
        low, high = (min(max(bound - position, 0), part.old) for bound in (start, end))
        is_whole = {low, high} <= {0, part.old}
        if not is_whole and (low % unit or high % unit or not isinstance(lead.size, int)):
            return None
        offset += part.size if low == part.old else Axis.of(rest).size * (low // unit)
        if high > low:
            count = (high - low) // unit
            pieces.append(part if is_whole else Axis.of([Factor(count, count), *rest]))
        position += part.old
    joined = end_to_end(pieces) if pieces else Axis.fixed(0)
    return None if joined is None else (offset, joined.depending_on(*axis.knobs))


def from_either_end(axis: Axis, position: Size) -> Size:
    """A position as a number if it can be one, counted from the back if need be."""
    back = position - axis.size
    return back if not isinstance(position, int) and isinstance(back, int) and back else position
