"""Sequences of tensors, which go by the axes of their elements."""

from __future__ import annotations

from shapeinfer.ops.containers.sequence_parts import ConcatFromSequence, SplitToSequence
from shapeinfer.ops.containers.sequences import (
    SequenceAt,
    SequenceConstruct,
    SequenceErase,
    SequenceInsert,
    SequenceLength,
)
from shapeinfer.ops.ml.features import ZipMap
from shapeinfer.rewrite.dynamic.layouts import Flow
from shapeinfer.rewrite.dynamic.rules.control import agreed
from shapeinfer.rewrite.dynamic.rules.table import Results, rule
from shapeinfer.rewrite.dynamic.site import Site


@rule(SplitToSequence)
def _split(site: Site) -> Results:
    axes, olds = list(site.axes()), site.old_axes()
    at = site.op.axis % len(axes)
    site.rigid([axes[at]], "it unrolls the {old} positions of {size}")
    axes[at : at + 1] = [olds[at]] if len(olds) == len(axes) else []
    return [axes]


@rule(SequenceAt, SequenceErase)
def _element(site: Site) -> Results:
    return [site.flow(0).axes]


@rule(SequenceConstruct, SequenceInsert)
def _collect(site: Site) -> Results:
    positions = site.present if isinstance(site.op, SequenceConstruct) else [0, 1]
    flows = [flow for flow in map(site.flow, positions) if flow.axes is not None]
    if not any(flow.is_free for flow in flows):
        return []
    for flow in flows[1:]:
        if flow.is_free == flows[0].is_free or isinstance(site.op, SequenceConstruct):
            agreed(site, flows[0], flow, "the tensors of a sequence differ")
    mixed_by = frozenset[str]().union(*(flow.mixed_by for flow in flows))
    return [Flow(next(flow.axes for flow in flows if flow.is_free), mixed_by=mixed_by)]


@rule(ConcatFromSequence)
def _concat(site: Site) -> Results:
    if not site.flow(0).is_free:
        return []
    axes, olds = list(site.axes()), site.old_axes()
    at = site.op.axis % len(olds)
    if not site.op.new_axis:
        site.rigid([axes.pop(at)], "it joins an unknown number of tensors along {size}")
    return [[*axes[:at], olds[at], *axes[at:]]]


@rule(SequenceLength, ZipMap)
def _without_axes(site: Site) -> Results:
    return []
