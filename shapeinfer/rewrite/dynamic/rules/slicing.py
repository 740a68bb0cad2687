"""Slice: whether a bound counts from the front, from the back, or is another size."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from shapeinfer.dims import Size, ceil_div, same, symbols_of
from shapeinfer.ops.slicing import Slice
from shapeinfer.rewrite.dynamic.choices import ClashError, Remark
from shapeinfer.rewrite.dynamic.evaluating import forward
from shapeinfer.rewrite.dynamic.layouts import Axis, Factor
from shapeinfer.rewrite.dynamic.rules.cutting import ROWS_CUT
from shapeinfer.rewrite.dynamic.rules.general import general
from shapeinfer.rewrite.dynamic.rules.segments import between, from_either_end
from shapeinfer.rewrite.dynamic.rules.table import Results, rule
from shapeinfer.rewrite.dynamic.site import TO_THE_END, Site

TABLE_OFFSET = 2  # tables of positions start at 0, or after a padding entry or two
_LONGEST_MARGIN = 8  # that is more likely a number of its own than a share of the axis
FAR = 10**9  # exporters write at least this for "to the end"


class _Cut(NamedTuple):
    start: Size
    end: Size
    axis: Axis


@rule(Slice, is_source=True)
def _slice(site: Site) -> Results:
    starts, ends = site.elements(1), site.elements(2)
    listed = site.elements(3) if site.has(3) else range(len(starts or ()))
    steps = site.elements(4) if site.has(4) else [1] * len(starts or ())
    if site.flow(0).axes is None or listed is None or steps is None:
        return general(site)
    axes = list(site.axes())
    cut_axes = [site.space.old(k) % len(axes) for k in listed]
    if site.constant(1) is None and not site.flow(1).is_sized:
        _refuse_fixed_trips(site, [axes[k] for k in cut_axes])
        _refuse_offsets(site)
    if starts is None or ends is None or not (site.is_as_read(1) and site.is_as_read(2)):
        return _slice_by_data(site, cut_axes or range(len(axes)))
    olds = site.old_axes()
    for k, (at, step) in enumerate(zip(cut_axes, steps)):
        cut = _Cut(starts[k], ends[k], olds[at])
        starts[k], ends[k], axes[at] = _cut(site, at, cut, site.space.old(step))
    site.set_sizes(1, "the starts become", starts)
    site.set_sizes(2, "the ends become", ends)
    return [axes]


def _refuse_fixed_trips(site: Site, walked: Sequence[Axis]) -> None:
    loop = site.context.memo.get(("fixed trips", site.scope))
    for axis in (axis for axis in walked if loop and axis.is_free):
        why = f"Loop: it walks along {axis.size} in a fixed number of steps"
        raise ClashError(Remark(why, (*(loop or ()), *site.names())), axis.knobs, site.progress)


def _refuse_offsets(site: Site) -> None:
    """A loop looks up where each bag starts, in a list that ends with their total length."""
    axes, dtype = site.axes(), site.fact(0).dtype
    is_list = len(axes) == 1 and axes[0].old > 1 and dtype is not None and dtype.kind == "i"
    offsets = site.constant(0) if is_list else None
    if offsets is not None and offsets[0] == 0 and offsets[-1] > max(len(offsets), 2):
        for axis in site.seen(int(offsets[-1]))[:1]:
            site.refuse(f"a constant lists offsets along {axis.size}", blame=[0])


def _slice_by_data(site: Site, cut: Sequence[int]) -> Results:
    axes, olds = site.axes(), site.old_axes()
    if any(axes[k].has_batch for k in cut) or any(site.flow(p).is_sized for p in (1, 2)):
        site.refuse("only a run can tell its bounds")
    return [[olds[k] if k in cut else axis for k, axis in enumerate(axes)]]


def _cut(site: Site, at: int, cut: _Cut, step: int) -> _Cut:
    space, axis = site.space, site.axes()[at]
    if space.is_free(cut.start) or space.is_free(cut.end):
        return _computed(site, at, cut, step)
    if not axis.is_free:
        return _of_a_table(site, at, cut) if step == 1 else cut
    if step != 1:
        return _strided(site, at, cut, step)
    start, end = space.old(cut.start), space.old(cut.end)
    low, high, _ = slice(start, end).indices(axis.old)
    to_the_end = cut.end if end >= FAR else TO_THE_END
    if axis.old == 1 and not axis.has_batch and high > low and (start < 0 or end < FAR):
        site.doubt(f"a Slice of {axis.size}, which was 1, is read as taking one position")
        return cut
    if (low, high) == (0, axis.old):
        return _Cut(max(start, 0), to_the_end, axis)
    if known := between(axis, low, max(high, low)):
        offset, part = known
        last = to_the_end if high == axis.old else from_either_end(axis, offset + part.size)
        return _Cut(from_either_end(axis, offset), last, part)
    if axis.has_batch:
        site.refuse(ROWS_CUT, [axis])
    if not isinstance(cut.start, int) or not isinstance(cut.end, int):
        return _computed(site, at, cut, step)
    if start < 0 and high == axis.old:
        return _last(site, at, cut._replace(end=to_the_end))
    if start < 0 and end < 0:
        return cut
    return _guessed(site, at, cut, low, high)


def _last(site: Site, at: int, cut: _Cut) -> _Cut:
    """The last positions stay as many, unless a later node asks for a freed size."""
    part = site.size(f"length {at}", cut.axis, lambda wanted: not wanted.has_batch)
    if part.is_free:
        return _Cut(-part.size, cut.end, part)
    for twin in (a for a in site.seen(part.old)[:1] if part.old > 1 and not a.has_batch):
        message = f"a Slice still takes the last {part.old} positions, which may be {twin.size}"
        site.doubt(message, [1], unless=part.knobs[0])
    return cut._replace(axis=part)


def _computed(site: Site, at: int, cut: _Cut, step: int) -> _Cut:
    """The bounds stay as they are, and the op's own rules give the length."""
    axis, facts, space = site.axes()[at], forward(site), site.space
    size = facts[0].shape[at] if facts and facts[0].shape else None
    if size is None:
        site.refuse("it works at the old sizes only")
    if same(size := space.near_old(size), axis.size):
        return cut._replace(axis=axis)
    low, high, _ = slice(space.old(cut.start), space.old(cut.end)).indices(axis.old)
    known = between(axis, low, max(high, low)) if axis.is_free and step == 1 else None
    if known and space.agree(known[1].size, size):
        return cut._replace(axis=known[1])
    if axis.has_batch:
        site.refuse(ROWS_CUT, [axis])
    return cut._replace(axis=site.sized(size).depending_on(*axis.knobs))


def starts_a_table(site: Site, start: Size) -> bool:
    """A later start may be the length of a cache."""
    return (
        isinstance(start, int)
        and 0 <= start <= TABLE_OFFSET
        and not (start > 1 and site.seen(start))
    )


def _of_a_table(site: Site, at: int, cut: _Cut) -> _Cut:
    """The first rows of a longer table can follow a freed size, if a later node asks for it."""
    axis, flow, part = site.axes()[at], site.flow(0), cut.axis
    is_part = isinstance(part.size, int) and 1 < part.old < axis.old
    if is_part and not flow.is_free and not flow.is_sized and starts_a_table(site, cut.start):
        part = site.size(f"length {at}", part, admits=lambda wanted: not wanted.has_batch)
    end = cut.start + part.size if part.is_free else cut.end
    return _Cut(cut.start, end, part.depending_on(*axis.knobs))


def _strided(site: Site, at: int, cut: _Cut, step: int) -> _Cut:
    """Every few elements, or all in reverse. The bounds keep their distance from the ends."""
    axis = site.axes()[at]
    n, start, end = axis.old, site.space.old(cut.start), site.space.old(cut.end)
    if axis.has_batch:
        site.refuse(ROWS_CUT, [axis])
    low, high, _ = slice(start, end, step).indices(n)
    if step > 0:
        first = start if start < 0 else low
        last = TO_THE_END if high == n else high - n if end < 0 or 2 * high > n else high
    else:
        first, last = low - n, -TO_THE_END if high < 0 else high - n if end < 0 else high
    far = site.space.far(axis.size)
    low, high, _ = slice(first, None if abs(last) == TO_THE_END else last, step).indices(far)
    reach = abs(high - low)
    size = ceil_div(axis.size - (far - reach) if 2 * reach > far else reach, abs(step))
    if 0 <= end < n:
        site.doubt(
            f"a strided Slice that ended at {end} of {axis.size} is read as ending at {last}"
        )
    last = end if abs(last) == TO_THE_END and abs(end) >= FAR else last
    return _Cut(first, last, site.sized(size).depending_on(*axis.knobs))


def _guessed(site: Site, at: int, cut: _Cut, low: int, high: int) -> _Cut:
    """A range inside a freed factor. Its length is a choice, and its start follows from that."""
    axis, end = site.axes()[at], site.space.old(cut.end)
    n, length, is_open = axis.old, high - low, end < 0 or end >= FAR
    margin = axis.size - (n - length)
    twins = [a for a in site.seen(length) if symbols_of(a.size) == symbols_of(axis.size)]
    is_long, is_centred = 2 * length > n, low == (n - length) // 2
    if not twins and _is_cut_in_two(site, at, low, high):
        why = f"it cuts {axis.size} in two at {low or high} of {n}, which may be a share of it"
        site.refuse(why, [axis], [1, 2])
    if is_open:
        default = site.sized(margin)
    elif twins and (is_long or (length > 2 and is_centred)):
        default = twins[0]
    elif 2 * length == n and length > 2 and (low == 0 or high == n):
        default = site.sized(axis.size // 2 if low == 0 else axis.size - axis.size // 2)
    elif is_long:
        default = site.sized(margin)
    elif length == 1 and low and _lengths_taken(site, at).count(1) >= n:
        site.refuse(f"it unrolls the {n} positions of {axis.size}", [axis], [1, 2])
    elif low > TABLE_OFFSET and high < n:
        site.refuse(f"it takes the positions {low} to {high} of {axis.size}", [axis], [1, 2])
    else:
        default = cut.axis
    may_stay = not is_long and end >= 0  # or a table would be met by cropping to it
    part = site.size(f"length {at}", default, lambda a: not a.has_batch and (a.is_free or may_stay))
    has_margins = same(part.size, margin)
    first: Size = low
    if low and not has_margins and high == n:
        first = from_either_end(axis, axis.size - part.size)
    elif low and not has_margins and is_centred and part.is_free:
        first = (axis.size - part.size) // 2
    if not (is_open and has_margins and 2 * low < n) and (low or length > 1):
        site.doubt(
            f"a Slice of the positions {low} to {high} of {axis.size} is read as "
            f"{part.size} positions from {first}",
            [1, 2] if low else [2],
            unless=part.knobs[0] if part.is_free and not low else None,
        )
    if has_margins and not (low or is_open or twins):
        trimmed = Factor(length, margin, is_free=True, trimmed=n - length)
        part = Axis.of([trimmed], part.knobs)
    last = high - n if has_margins else first + part.size
    last = (end if is_open else TO_THE_END) if high == n else last
    return _Cut(first, last, part.depending_on(*axis.knobs))


def _is_cut_in_two(site: Site, at: int, low: int, high: int) -> bool:
    """Another Slice takes the rest, and the cut is neither near an end nor in the middle."""
    n, length = site.axes()[at].old, high - low
    is_inside = min(length, n - length) > max(n // 4, _LONGEST_MARGIN) and abs(n - 2 * length) > 1
    return is_inside and (low == 0 or high == n) and n - length in _lengths_taken(site, at)


def _lengths_taken(site: Site, at: int) -> list[int]:
    """How many positions each Slice of the operand takes from this axis."""
    nodes = (node for node in site.readers(site.node.inputs[0]) if isinstance(node.op, Slice))
    shapes = (site.scope[node.outputs[0]].shape for node in nodes)
    return [n for shape in shapes if shape and isinstance(n := shape[at], int)]
