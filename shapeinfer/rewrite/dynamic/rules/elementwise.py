"""Ops that work element by element."""

from __future__ import annotations

from shapeinfer.dims import same
from shapeinfer.ops.activations import Dropout, PRelu
from shapeinfer.ops.arithmetic import Sub
from shapeinfer.ops.casts import BitCast, Cast, CastLike
from shapeinfer.ops.elementwise import Combine, Elementwise, Map
from shapeinfer.ops.gathering import OneHot
from shapeinfer.ops.legacy import Aligned, ChannelPRelu
from shapeinfer.ops.linalg import EyeLike, Trilu
from shapeinfer.ops.quantized.linear import (
    DequantizeLinear,
    DynamicQuantizeLinear,
    QuantizeLike,
    QuantizeLinear,
)
from shapeinfer.ops.random import RandomLike
from shapeinfer.ops.sources import Identity
from shapeinfer.rewrite.dynamic.joining import broadcast, join
from shapeinfer.rewrite.dynamic.rules.counting import recount
from shapeinfer.rewrite.dynamic.rules.scalars import doubt_numbers, read_numbers
from shapeinfer.rewrite.dynamic.rules.table import TIED, Results, rule
from shapeinfer.rewrite.dynamic.site import Site


@rule(Elementwise, Map, Combine, PRelu, is_source=True)
def _broadcasting(site: Site) -> Results:
    if len(site.present) == 1:
        return [site.flow(0).axes]
    recount(site)
    read_numbers(site)
    if isinstance(site.op, Sub):
        _refuse_lost_mean(site)
    return [broadcast(site, site.present) if site.is_reached else None]


def _refuse_lost_mean(site: Site) -> None:
    """Nobody subtracts a tensor from itself, or its sum: an axis of 1 has hidden a mean."""
    tally = site.flow(1).tally
    for axis in site.flow(0).axes or ():
        is_summed = tally and not tally.is_mean and same(tally.count.size, axis.size)
        if axis.is_free and axis.old == 1 and (is_summed or len(set(site.node.inputs)) == 1):
            site.refuse(f"{axis.size} was 1, and the export has dropped a mean over it", [axis])


@rule(Identity)
def _identity(site: Site) -> Results:
    return [site.flow(0)]


@rule(Cast, CastLike, BitCast, Dropout, RandomLike, QuantizeLike, ChannelPRelu)
def _like_the_first(site: Site) -> Results:
    site.tally = site.flow(0).tally
    return [site.flow(0).axes] * len(site.node.outputs)


@rule(Trilu, EyeLike)
def _by_position(site: Site) -> Results:
    axes = site.axes()
    site.mixes(axes[-2:], axes[:-2])
    doubt_numbers(site, site.present[1:])
    return [axes]


@rule(Aligned)
def _aligned(site: Site) -> Results:
    rank, other = len(site.axes(0)), len(site.axes(1))
    start = rank - other if site.op.axis is None else site.op.axis % rank
    joined = join(site, {0: range(rank), 1: range(start, start + other)})
    return [[joined[axis] for axis in range(rank)]]


@rule(QuantizeLinear, DequantizeLinear)
def _quantizing(site: Site) -> Results:
    axes, scales = site.axes(0), site.axes(1)
    if len(scales) == 1 and not scales[0].is_one and not scales[0].is_free:
        site.rigid([axes[site.op.axis]], TIED, [1])
    elif len(scales) > 1:
        site.rigid([axis for axis, scale in zip(axes, scales) if not scale.is_free], TIED, [1])
    return [axes]


@rule(DynamicQuantizeLinear)
def _quantizing_dynamically(site: Site) -> Results:
    site.shares_range()
    return [site.axes()]


@rule(OneHot)
def _one_hot(site: Site) -> Results:
    axes, olds, depth = list(site.axes()), site.old_axes(), site.elements(1)
    at = site.op.axis % len(olds)
    classes = site.sized(depth[0]) if site.flow(1).is_sized and depth else olds[at]
    if (classes := site.size("depth", classes)).is_free:
        site.set_sizes(1, "the depth becomes", [classes.size])
    return [[*axes[:at], classes, *axes[at:]]]
