"""The rule for all ops without one of their own: ask the solver what the new shapes give."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from shapeinfer.graph import Op
from shapeinfer.ops.attention.grouped import Grouped
from shapeinfer.ops.attention.heads import MultiHead
from shapeinfer.ops.attention.standard import Attention
from shapeinfer.ops.selecting import Compress, NonMaxSuppression, NonZero, Unique
from shapeinfer.ops.sources import Const, ShapeOf, SizeOf
from shapeinfer.rewrite.dynamic.evaluating import forward, results_like
from shapeinfer.rewrite.dynamic.layouts import Axis, Flow, batch_axis
from shapeinfer.rewrite.dynamic.rules.scalars import doubt_numbers, read_factor
from shapeinfer.rewrite.dynamic.rules.table import Results, rule
from shapeinfer.rewrite.dynamic.site import Site
from shapeinfer.rewrite.dynamic.stretching import can_stretch, stretch


@rule(Op)
def general(site: Site) -> Results:
    """The op is taken to treat each row alone, which the check on real runs then tests."""
    flows = [site.flow(position) for position in site.present]
    if not any(flow.is_free or flow.is_sized for flow in flows):
        return []
    if site.op.lacks_rules:
        site.refuse("there is no rule for this op, so what it does at other sizes is unknown")
    rows = next((a for flow in flows for a in flow.axes or () if a.has_batch), None)
    operands = list(site.inputs)
    for stretched in _attempts(site, rows):
        for position, index in stretched.items():
            axes = [rows if rows and k == index else a for k, a in enumerate(site.axes(position))]
            site.inputs[position] = replace(site.flow(position), axes=tuple(axes))
        facts = forward(site)
        site.inputs[:] = operands
        if facts is not None:
            break
    else:
        site.refuse("it works at the old sizes only", blame=_tables(site))
    for position, index in stretched.items():
        stretch(site, position, {index: rows} if rows else {})
    results = results_like(site, facts)
    if rows and not any(axis.has_batch for axes in results for axis in axes or ()):
        site.refuse("its results have no axis for the rows of the batch")
    doubt_numbers(site, site.present)
    read_factor(site)
    return results


def _attempts(site: Site, rows: Axis | None) -> Iterator[dict[int, int]]:
    """Which operands to repeat for each row, and along which axis.

    None; each alone; those that may be states; all.
    """
    yield {}
    if rows is None:
        return
    having = next(site.axes(p) for p in site.present if site.flow(p).has_batch)
    lacking = [p for p in site.present if site.flow(p).axes and not site.flow(p).has_batch]
    places = {p: (len(site.axes(p)) == len(having) and batch_axis(having)) or 0 for p in lacking}
    able = {p: index for p, index in places.items() if can_stretch(site, p, index, rows)}
    yield from ({position: index} for position, index in able.items())
    yield {position: index for position, index in able.items() if len(site.axes(position)) > 1}
    yield able


def _tables(site: Site) -> list[int]:
    """The operands with an axis as long as a freed one."""
    olds = {a.old for p in site.present for a in site.flow(p).axes or () if a.is_free}
    return [p for p in site.present if any(a.old in olds for a in site.flow(p).axes or ())]


@rule(Attention, Grouped, MultiHead)
def _attention(site: Site) -> Results:
    refuse_single_step(site, site.axes()[1:])
    return general(site)


def refuse_single_step(site: Site, queries: Sequence[Axis]) -> None:
    for factor in (factor for axis in queries for factor in axis.factors):
        if factor.is_hidden and not factor.is_batch and factor.size in site.space.inputs:
            why = f"{factor.size} was 1, so the file has no mask or positions for more steps"
            site.refuse(why, queries)


@rule(NonZero, Compress, Unique, NonMaxSuppression)
def _selecting(site: Site) -> Results:
    if any(site.flow(position).has_batch for position in site.present):
        site.refuse("it lists what it finds in all rows together, so they cannot be told apart")
    return general(site)


@rule(ShapeOf, SizeOf)
def _measuring(site: Site) -> Results:
    return []


@rule(Const, is_source=True)
def _constant(site: Site) -> Results:
    name = site.node.outputs[0]
    return [Flow(tuple(site.old_axes()), load=site.op.constant.load, sources=(name,))]
