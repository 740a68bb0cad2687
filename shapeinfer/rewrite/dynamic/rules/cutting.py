"""Concat and Split."""

from __future__ import annotations

import itertools
from dataclasses import replace

from shapeinfer.dims import Size, ceil_div, same, total
from shapeinfer.ops.slicing import Concat, Split
from shapeinfer.rewrite.dynamic.choices import Remedy
from shapeinfer.rewrite.dynamic.joining import join
from shapeinfer.rewrite.dynamic.layouts import Axis, quotient
from shapeinfer.rewrite.dynamic.rules.segments import between, end_to_end
from shapeinfer.rewrite.dynamic.rules.table import Results, rule
from shapeinfer.rewrite.dynamic.site import Site, shown

ROWS_CUT = "it would cut through the rows of the batch"


@rule(Concat)
def _concat(site: Site) -> Results:
    rank = len(site.old_axes())
    at = site.op.axis % rank
    labels = [None if k == at else k for k in range(rank)]
    joined = join(site, dict.fromkeys(site.present, labels), strict=labels)
    parts = [site.axes(position)[at] for position in site.present]
    if any(part.has_batch for part in parts) and any(axis.has_batch for axis in joined.values()):
        site.refuse("its operands hold the rows of the batch in different axes")
    if (whole := end_to_end(parts)) is None:
        site.refuse("it joins the rows of the batch to something else", parts, site.present)
    return [[whole if k == at else joined[k] for k in range(rank)]]


@rule(Split)
def _split(site: Site) -> Results:
    axes = site.axes()
    at = site.op.axis % len(axes)
    whole = axes[at]
    parts = _parts(site, whole, [site.old_axes(k)[at] for k in range(site.op.count)])
    sizes = [part.size for part in parts]
    if site.has(1):
        if whole.is_free or site.flow(1).is_sized:
            site.set_sizes(1, "the sizes become", sizes)
    elif whole.is_free and not all(same(size, sizes[0]) for size in sizes):
        site.set_op("it states its sizes", replace(site.op, uneven=False))
        site.set_sizes(1, "the sizes become", sizes)
    return [[*axes[:at], part, *axes[at + 1 :]] for part in parts]


def _parts(site: Site, whole: Axis, olds: list[Axis]) -> list[Axis]:
    if not whole.is_free:
        return [old.depending_on(*whole.knobs) for old in olds]
    ends = itertools.pairwise(itertools.accumulate((old.old for old in olds), initial=0))
    if all(cuts := [between(whole, start, end) for start, end in ends]):
        return [cut[1] for cut in cuts if cut]
    if whole.has_batch:
        site.refuse(ROWS_CUT, [whole])
    given = site.elements(1) if site.has(1) and site.flow(1).is_sized else None
    if given and site.space.agree(total(given), whole.size):
        return [site.sized(size) for size in given]
    return _shares(site, whole, olds)


def _shares(site: Site, whole: Axis, olds: list[Axis]) -> list[Axis]:
    """Equal parts stay equal. Of others, the largest takes what is new."""
    count, numbers = len(olds), [old.old for old in olds]
    if count > 2 and max(numbers) == 1:
        site.refuse(f"it unrolls the {count} positions of {whole.size}", [whole])
    ways: list[list[Size]] = []
    if len(set(numbers)) == 1:
        ways.append([quotient(whole.size, count)] * count)
    elif not site.has(1):
        chunk = ceil_div(whole.size, count)
        ways.append([*[chunk] * (count - 1), whole.size - chunk * (count - 1)])
    for free in sorted(range(count), key=lambda k: -numbers[k])[: 2 * site.has(1)]:
        rest = whole.size - total(old.size for k, old in enumerate(olds) if k != free)
        ways.append([rest if k == free else old.size for k, old in enumerate(olds)])
    sizes, knob = site.choose("shares", [(way, Remedy.RESIZE) for way in ways])
    if site.has(1):
        site.doubt(f"{whole.size} was split into {numbers}, which is read as {shown(sizes)}", [1])
    return [site.sized(size).depending_on(knob, *whole.knobs) for size in sizes]
