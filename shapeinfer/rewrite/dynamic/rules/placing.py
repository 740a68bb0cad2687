"""Find a place in a new shape for the freed factors that were 1, above all a batch of 1.

Such a factor keeps its place in the order of the elements where it can. The batch may also
move, since optimisers drop a Transpose that only moves an axis of size 1.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from shapeinfer.dims import Size, product
from shapeinfer.rewrite.dynamic.choices import Remedy
from shapeinfer.rewrite.dynamic.layouts import Axis, Factor, quotient
from shapeinfer.rewrite.dynamic.site import Site

_MOST_OPTIONS = 24


class _Hidden(NamedTuple):
    factor: Factor
    axis: Axis  # the one that it comes from
    kept_at: int | None  # where the op is known to put that axis
    before: int  # the old size of all that is outside it
    outside: Size  # the new size of the same, without hidden factors


class _Slot(NamedTuple):
    axis: int
    offset: int  # the old size of what is outside it, within the axis


def placed(
    site: Site, source: Sequence[Axis], dealt: list[Axis], keeps: Mapping[int, int]
) -> list[Axis]:
    """`keeps` maps the axes that the op is known to keep to their new positions."""
    axes = list(dealt)
    by_place = itertools.groupby(_hidden(source, keeps), lambda one: one.before)
    # Inner factors first, so that outer ones go in front of them within an axis.
    for group in reversed([list(group) for _, group in by_place]):
        ways = _ways(source, dealt, axes, group)[:_MOST_OPTIONS]
        if not ways:
            site.refuse(f"its result has no axis for {group[0].factor.size}", source)
        is_alone = [all(dealt[slot.axis].is_one for slot in way) for way in ways]
        remedies = [Remedy.OWN_AXIS if alone else Remedy.MERGE for alone in is_alone]
        slots, knob = site.choose(f"place {group[0].before}", list(zip(ways, remedies)))
        is_open = len(ways) > 1 and any(one.kept_at is None or one.axis.knobs for one in group)
        for one, slot in reversed(list(zip(group, slots))):
            if is_open and not one.factor.is_batch:
                message = f"{one.factor.size} was 1, so its place in a new shape is a guess"
                site.doubt(message, unless=knob)
            outside = quotient(one.outside, product(axis.size for axis in dealt[: slot.axis]))
            filled = _inserted(site, axes[slot.axis], one.factor, slot.offset, outside)
            axes[slot.axis] = filled.depending_on(*one.axis.knobs, *[knob] * is_open)
    return axes


def _hidden(source: Sequence[Axis], keeps: Mapping[int, int]) -> list[_Hidden]:
    found, before = [], 1
    outside: Size = 1
    for index, axis in enumerate(source):
        for factor in axis.factors:
            if factor.is_hidden:
                found.append(_Hidden(factor, axis, keeps.get(index), before, outside))
            else:
                before, outside = before * factor.old, outside * factor.size
    return found


def _ways(
    source: Sequence[Axis], dealt: list[Axis], filled: list[Axis], group: list[_Hidden]
) -> list[tuple[_Slot, ...]]:
    """A slot for each factor of the group, the most natural way first."""
    before = group[0].before
    starts = [math.prod(axis.old for axis in dealt[:k]) for k in range(len(dealt))]
    in_order = [
        _Slot(k, before // start)
        for k, (start, axis) in enumerate(zip(starts, dealt))
        if not before % start and _can_split(axis, before // start)
    ]
    ways = list(itertools.combinations_with_replacement(in_order, len(group)))
    ways.sort(key=lambda slots: _rank(list(zip(group, slots)), dealt))
    rows = next((k for k, one in enumerate(group) if one.factor.is_batch), None)
    if rows is None or (not ways and len(group) > 1):
        return ways
    moves, others = _moves(filled, starts, before), ways[0] if ways else ()
    moved = [(*others[:rows], slot, *others[rows + 1 :]) for slot in moves]
    is_homeless = not ways or not dealt[ways[0][rows].axis].is_one
    is_turned = group[rows].axis.is_batch and _only_moves_ones(source, dealt)
    if is_homeless and is_turned and moves and filled[moves[0].axis].is_one:
        return [moved[0], *ways, *moved[1:]]
    return [*ways, *moved]


def _only_moves_ones(source: Sequence[Axis], dealt: Sequence[Axis]) -> bool:
    olds = [[axis.old for axis in axes if axis.old != 1] for axes in (source, dealt)]
    return olds[0] == olds[1] and len(dealt) >= len(source)


def _rank(pairs: list[tuple[_Hidden, _Slot]], dealt: list[Axis]) -> tuple[int, ...]:
    """Lower is more natural: in the axis that it was in, else alone, and not among features."""
    strays = sum(one.kept_at not in (None, slot.axis) for one, slot in pairs)
    merged = [(one, slot) for one, slot in pairs if not dealt[slot.axis].is_one]
    neighbours = [(p, q, a.axis == b.axis) for (p, a), (q, b) in itertools.pairwise(pairs)]
    crowded = sum(
        1 + 2 * (p.factor.is_batch or q.factor.is_batch) for p, q, met in neighbours if met
    )
    torn = sum(p.axis is q.axis and not met for p, q, met in neighbours if merged)
    last = sum(one.factor.is_batch and slot.axis == len(dealt) - 1 for one, slot in merged)
    sides = (s.axis if h.factor.is_batch and dealt[s.axis].is_one else -s.axis for h, s in pairs)
    return strays, len(merged), torn, crowded, last, *sides


def _moves(filled: list[Axis], starts: list[int], before: int) -> list[_Slot]:
    """Other places for the batch: axes of size 1, and then the nearest ends of others."""
    slots = [_Slot(k, offset) for k, axis in enumerate(filled) for offset in sorted({1, axis.old})]
    spans = {slot: sorted((starts[slot.axis] * slot.offset, before)) for slot in slots}
    far = {
        slot: high // low for slot, (low, high) in spans.items() if low < high and not high % low
    }
    return sorted(far, key=lambda slot: (not filled[slot.axis].is_one, far[slot], slot.axis))


def _can_split(axis: Axis, offset: int) -> bool:
    """Whether a factor can go at this offset, which must not cut a freed one."""
    start = 1
    for factor in axis.factors:
        if start < offset < start * factor.old:
            return not factor.is_free and not offset % start and not start * factor.old % offset
        start *= factor.old
    return offset <= start


def _inserted(site: Site, axis: Axis, hidden: Factor, offset: int, outside: Size) -> Axis:
    factors, start = list(axis.factors), 1
    for at, factor in enumerate(axis.factors):
        if start == offset:
            return Axis.of([*factors[:at], hidden, *factors[at:]], axis.knobs)
        if start * factor.old > offset:
            old, size = offset // start, quotient(outside, product(f.size for f in factors[:at]))
            size = size if not isinstance(factor.size, int) and site.space.old(size) == old else old
            inner = Factor(factor.old // old, quotient(factor.size, size))
            factors[at : at + 1] = [Factor(old, size), hidden, inner]
            return Axis.of(factors, axis.knobs)
        start *= factor.old
    return Axis.of([*factors, hidden], axis.knobs)
