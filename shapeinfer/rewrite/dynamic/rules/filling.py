"""Ops that make axes from numbers: each number may be a freed size."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from shapeinfer.dims import Size, same, symbols_of
from shapeinfer.graph import INT64
from shapeinfer.ops.convolution import Col2Im
from shapeinfer.ops.images.grids import AffineGrid
from shapeinfer.ops.images.resizing import Resize
from shapeinfer.ops.pooling import MaxUnpool
from shapeinfer.ops.random import Random
from shapeinfer.ops.reshaping import Expand, Tile
from shapeinfer.ops.signal import DFT
from shapeinfer.ops.sources import Fill, Range
from shapeinfer.rewrite.dynamic.editing import Editor
from shapeinfer.rewrite.dynamic.evaluating import forward, results_like
from shapeinfer.rewrite.dynamic.layouts import ONE, Axis, knobs_of, merged
from shapeinfer.rewrite.dynamic.rules.general import general
from shapeinfer.rewrite.dynamic.rules.padding import is_converted
from shapeinfer.rewrite.dynamic.rules.slicing import starts_a_table
from shapeinfer.rewrite.dynamic.rules.table import Results, rule
from shapeinfer.rewrite.dynamic.site import Site, shown
from shapeinfer.rewrite.dynamic.stretching import can_stretch, stretch

_LEAST_TELLING = 3  # a smaller number is taken for a length only if a later node asks for that
_SCALE_BOTTOM = 4096
_ASPECT_SLACK = 0.1  # for sides that were rounded to whole patches


def _baked(
    site: Site,
    place: int,
    given: Size,
    beside: Sequence[Axis],
    like: Axis = ONE,
    leads: bool = False,
) -> Axis:
    """What a number means that gives an axis its size. `place` counts from the last axis.

    `beside` are the tensor's other axes, and `like` is the one that is resized to it. Only a
    number that `leads` the shape is taken for the batch before a later node asks for that.
    """
    if not isinstance(given, int):
        return site.sized(given)
    has_batch = any(axis.has_batch for axis in beside)
    may_be_rows = leads and given > 1 and not has_batch
    known = [
        a for a in site.seen(given) if (may_be_rows if a.has_batch else given >= _LEAST_TELLING)
    ]
    taken = {factor.size for axis in beside for factor in axis.factors}
    known.sort(key=lambda a: (not site.context.sightings.stood_at(a, place), a.size in taken))
    if like.is_free:
        known = [a for a in site.seen(given) if symbols_of(a.size) == symbols_of(like.size)]
        if not given % like.old:
            known.append(site.sized(like.size * (given // like.old)))
        elif given > 1 and not like.old % given:
            known.append(site.sized(like.size // (like.old // given)))
    default = known[0] if known else Axis.fixed(given)
    axis = site.size(f"size {place}", default, lambda wanted: not (has_batch and wanted.has_batch))
    kind, holder = site.step.shown.kind, site.present[-1:]
    if axis.is_free and given > 1:
        site.doubt(f"the size {given} in {kind} is read as {axis.size}", holder, axis.knobs[0])
    elif like.is_free and not axis.is_free:
        site.doubt(f"{kind} still makes {given} of {like.size}, at any size", holder)
    return axis


def _all_baked(site: Site, sizes: Sequence[Size]) -> list[Axis]:
    axes: list[Axis] = []
    for place, size in enumerate(sizes, -len(sizes)):
        axes.append(_baked(site, place, size, axes, leads=not axes and isinstance(site.op, Random)))
    return axes


def _stated(site: Site, position: int) -> list[Size] | None:
    return site.elements(position) if site.has(position) and site.is_as_read(position) else None


@rule(Fill, Random, is_source=True)
def _fill(site: Site) -> Results:
    if (sizes := _stated(site, 0)) is None:
        return general(site)
    dtype = site.scope[site.node.outputs[0]].dtype
    if len(sizes) == 1 and isinstance(sizes[0], int) and dtype == INT64:  # it may be a shape
        axes = [site.size("size", Axis.fixed(sizes[0]))]
    else:
        axes = _all_baked(site, sizes)
    site.set_sizes(0, "the shape becomes", [axis.size for axis in axes])
    return [axes]


@rule(Expand, is_source=True)
def _expand(site: Site) -> Results:
    if (sizes := _stated(site, 1)) is None or site.flow(0).axes is None:
        return general(site)
    olds, space = site.old_axes(), site.space
    source = [*[ONE] * (len(olds) - len(site.axes())), *site.axes()]
    axes, target = list(source), [*[1] * (len(olds) - len(sizes)), *sizes]
    is_changed, wants = False, dict[int, Axis]()
    for k, (axis, size) in enumerate(zip(source, list(target))):
        if axis.is_one:
            axes[k] = _baked(site, k - len(olds), size, axes, leads=not k).depending_on(*axis.knobs)
            target[k] = axes[k].size if axes[k].is_free else size
        elif axis.old != olds[k].old:
            site.rigid([axis], f"it broadcasts {{size}}, which was 1, to {olds[k].old}")
            axes[k] = olds[k]
        elif not same(size, 1) and not space.agree(size, axis.size):
            own = k + len(site.axes()) - len(olds)
            if (
                space.is_free(size)
                and site.flow(0).load
                and can_stretch(site, 0, own, site.sized(size))
            ):
                axes[k] = wants[own] = site.sized(size)
                continue
            if space.is_free(size) and not axis.is_free:
                why = f"a fixed size of {axis.size} must become {size}"
                site.refuse(why, [axis, site.sized(size)], [0])
            target[k] = 1
        is_changed |= not same(target[k], size)
    if wants:
        stretch(site, 0, wants, broadcasts=True)
    if is_changed:
        kept = (not a.is_one and a.old == old.old and not wants for a, old in zip(source, olds))
        site.set_sizes(1, "the shape becomes", [1 if k else size for size, k in zip(target, kept)])
    return [axes]


@rule(Tile, is_source=True)
def _tile(site: Site) -> Results:
    if (counts := _stated(site, 1)) is None or site.flow(0).axes is None:
        return general(site)
    axes = list(site.axes())
    for k, (axis, count) in enumerate(zip(site.axes(), counts)):
        if axis.is_one:
            times = _baked(site, k - len(axes), count, axes, leads=not k)
        elif isinstance(count, int) and not axis.has_batch:
            times = site.size(f"times {k}", Axis.fixed(count))
        else:
            times = site.sized(count)
        axes[k], counts[k] = merged([times, axis]), times.size if times.is_free else count
    site.set_sizes(1, "the repeats become", counts)
    return [axes]


@rule(Range, is_source=True)
def _range(site: Site) -> Results:
    numbers = [elements[0] for position in range(3) if (elements := _stated(site, position))]
    if any(site.flow(position).is_sized for position in range(3)) or len(numbers) < 3:
        return general(site)
    if not all(isinstance(n, int | float) and n == int(n) for n in numbers):
        return []
    start, _, step = (int(site.space.old(n)) for n in numbers)
    count = site.old_axes()[0]
    if step < 1 or not starts_a_table(site, start):
        return []
    axis = _baked(site, -1, count.size, []) if step == 1 else site.size("count", count)
    if axis.is_free:
        site.set_sizes(1, "the limit becomes", [start + step * axis.size])
    return [[axis]]


@rule(Resize, is_source=True)
def _resize(site: Site) -> Results:
    if site.flow(0).axes is None:
        return []
    axes, olds, space = list(site.axes()), site.old_axes(), site.space
    listed = [k % len(axes) for k in site.op.axes or range(len(axes))]
    for k in listed:
        if axes[k].has_batch and axes[k].old != olds[k].old:
            site.refuse("it would mix the rows of the batch", [axes[k]])
    if not (sizes := _stated(site, 3)) or site.op.aspect is not None:
        return _by_scales(site, listed)
    for at, (k, size) in enumerate(zip(listed, sizes)):
        axis, is_kept = axes[k], axes[k].old == olds[k].old
        if space.is_free(size) and is_kept and site.sized(size).has_batch:
            size = axis.size  # a batch of 1, borrowed from another shape as the number 1
        elif space.is_free(size) and not space.agree(size, axis.size):
            axes[k] = site.sized(size)
        elif not isinstance(size, int) and not space.is_free(size) and not axis.has_batch:
            axes[k] = olds[k]
        elif is_kept and axis.is_free and not axis.has_batch and isinstance(size, int):
            axes[k] = site.size(f"size {k}", axis, lambda wanted: not wanted.has_batch)
        elif not is_kept or (k > 1 and not axis.is_free):
            axes[k] = _baked(site, k - len(axes), size, axes[:k], axis)
        sizes[at] = axes[k].size if axes[k].is_free else size
    _refuse_kept_aspect(site, axes)
    site.set_sizes(3, "the sizes become", sizes)
    return [axes]


def _refuse_kept_aspect(site: Site, axes: Sequence[Axis]) -> None:
    """A fixed target that happens to have the sides' ratio was more likely computed from them."""
    pairs = [(a, b) for a, b in zip(site.axes(), axes) if a.is_free and not b.is_free]
    if len(pairs) == 2 and all(target.old > _LEAST_TELLING for _, target in pairs):
        before, after = (math.log(a.old / b.old) for a, b in zip(*pairs))
        if abs(before - after) < min(_ASPECT_SLACK, abs(before) / 2):
            why = "its target has the ratio of the old sides, and the file lacks how it was found"
            site.refuse(why, [target for _, target in pairs], [3])


def _by_scales(site: Site, listed: list[int]) -> Results:
    given = _stated(site, 2) or []
    scales = [scale for scale in given if isinstance(scale, float)]
    if not scales or len(scales) < len(given) or site.flow(2).is_sized:
        return general(site)
    axes, olds = list(site.axes()), site.old_axes()
    for k, scale in zip(listed, scales):
        axis, ratio = axes[k], Fraction(scale).limit_denominator(_SCALE_BOTTOM)
        if scale != 1 and axis.has_batch:
            site.refuse("it would mix the rows of the batch", [axis])
        if scale != 1 and axis.is_one:  # a single cell is spread over some other map
            axes[k] = _baked(site, k - len(axes), olds[k].size, axes[:k]).depending_on(*axis.knobs)
        elif scale != 1:
            size = axis.size * ratio.numerator // ratio.denominator
            axes[k] = (site.sized(size) if axis.is_free else olds[k]).depending_on(*axis.knobs)
        if axis.is_free and 1 not in (ratio.numerator, ratio.denominator):
            site.doubt(f"Resize keeps the scale {scale:g}, which may be a ratio of sizes", [2])
        elif axis.is_free and scale != 1 and is_converted(site):  # it writes sizes as scales
            for twin in site.seen(axes[k].old)[-1:]:
                if not same(twin.size, axes[k].size) and site.space.agree(twin.size, axes[k].size):
                    site.doubt(f"Resize keeps its scale, though it may make {twin.size}", [2])
    if any(axis.is_free and source.is_one for axis, source in zip(axes, site.axes())):
        site.edit(f"it resizes to {shown(axes)}", functools.partial(_resize_to, axes, listed))
    return [axes]


def _resize_to(axes: Sequence[Axis], listed: list[int], editor: Editor) -> None:
    editor.set(2, np.zeros(0, np.float32))
    editor.set(3, editor.vector([axes[k].size for k in listed]))


_SIZE_OPERANDS = {AffineGrid: 1, Col2Im: 1, MaxUnpool: 2}


@rule(*_SIZE_OPERANDS)
def _with_a_shape(site: Site) -> Results:
    position = _SIZE_OPERANDS[type(site.op)]
    if (sizes := _stated(site, position)) is None:
        return general(site)
    outer = [] if isinstance(site.op, Col2Im) else [site.axes()[0], site.sized(sizes[1])]
    axes = [*outer, *_all_baked(site, sizes[len(outer) :])]
    facts = forward(site, {position: [axis.size for axis in axes]})
    if facts is None:
        site.refuse("it works at the old sizes only", [*site.axes(), *axes], [position])
    site.set_sizes(position, "the shape becomes", [axis.size for axis in axes])
    knobs = knobs_of(axes[len(outer) :])
    return [[a.depending_on(*knobs) for a in each or ()] for each in results_like(site, facts)]


@rule(DFT)
def _fourier(site: Site) -> Results:
    axes, length = site.axes(), _stated(site, 1)
    at = site.integers(2)[0] % len(axes) if site.has(2) else len(axes) - 2
    site.mixes([axes[at]], axes[:at])
    values: dict[int, Sequence[Size]] = {}
    if axes[at].is_free and length and isinstance(length[0], int):
        values[1] = [_baked(site, at - len(axes), length[0], axes[:at], axes[at]).size]
        site.set_sizes(1, "the length becomes", values[1])
    if (facts := forward(site, values)) is None:
        site.refuse("it works at the old sizes only")
    return results_like(site, facts)
