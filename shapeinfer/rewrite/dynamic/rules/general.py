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
from shapeinfer.rewrite.dynamic.layouts import Axis, Flow
from shapeinfer.rewrite.dynamic.rules.scalars import doubt_numbers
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
        for position, axis in stretched.items():
            axes = (axis, *site.axes(position)[1:])
            site.inputs[position] = replace(site.flow(position), axes=axes)
        facts = forward(site)
        site.inputs[:] = operands
        if facts is not None:
            break
    else:
        site.refuse("it works at the old sizes only", blame=_tables(site))
    for position, axis in stretched.items():
        stretch(site, position, {0: axis})
    results = results_like(site, facts)
    if rows and not any(axis.has_batch for axes in results for axis in axes or ()):
        site.refuse("its results have no axis for the rows of the batch")
    doubt_numbers(site, site.present)
    return results


def _attempts(site: Site, rows: Axis | None) -> Iterator[dict[int, Axis]]:
    """Which operands to repeat for each row: none, each alone, those that may be states, all."""
    yield {}
    if rows is not None:
        lacking = [p for p in site.present if site.flow(p).axes and not site.flow(p).has_batch]
        able = [position for position in lacking if can_stretch(site, position, 0, rows)]
        yield from ({position: rows} for position in able)
        yield {position: rows for position in able if len(site.axes(position)) > 1}
        yield dict.fromkeys(able, rows)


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
