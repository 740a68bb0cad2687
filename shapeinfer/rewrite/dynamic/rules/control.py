"""The ways into and out of subgraphs. The steps between them are those of the body."""

from __future__ import annotations

from collections.abc import Sequence

from shapeinfer.graph import INT64
from shapeinfer.graph.facts import pack
from shapeinfer.ops.branches import If
from shapeinfer.ops.loops import Loop
from shapeinfer.ops.scans import Scan
from shapeinfer.rewrite.dynamic.joining import join
from shapeinfer.rewrite.dynamic.layouts import Axes, Axis, Flow
from shapeinfer.rewrite.dynamic.rules.scalars import free_count
from shapeinfer.rewrite.dynamic.rules.slicing import FAR
from shapeinfer.rewrite.dynamic.rules.table import Results
from shapeinfer.rewrite.dynamic.site import Site
from shapeinfer.rewrite.dynamic.stretching import adaptable

_OWN_LOOP = "each row of the batch would need its own loop"


def enter(site: Site) -> Results:
    """The node's operands, as its bodies see them."""
    op = site.op
    if isinstance(op, If):
        condition = site.flow(0)
        site.rigid(condition.axes or (), "each row of the batch would need its own branch")
        if condition.is_sized and len(site.step.inner) < 2:
            site.refuse("a freed size decides its branch, and the other never ran")
    elif isinstance(op, Loop):
        for position in filter(site.has, range(2 + op.carried)):
            site.rigid(site.axes(position) if position < 2 else (), _OWN_LOOP)
            if (size := free_count(site, position)) is not None:
                value = pack([size], (1,) * len(site.axes(position)), INT64)
                site.inputs[position] = Flow(site.axes(position), is_sized=True, value=value)
        count = site.constant(0) if site.has(0) else None
        for body in site.step.inner:
            is_fixed = count is not None and 1 < count.item() < FAR
            site.context.memo["fixed trips", body] = site.names([0]) if is_fixed else ()
        _carry(site, range(2, 2 + op.carried))
    elif isinstance(op, Scan):
        _carry(site, range(op.states))
        return _enter_scan(site)
    else:
        for position in site.present:
            if site.flow(position).load and len(site.flow(position).axes or ()) > 1:
                adaptable(site, position)
    return list(site.inputs)


def _carry(site: Site, positions: range) -> None:
    for position in positions:
        adaptable(site, position)
        flow = site.flow(position)
        site.inputs[position] = Flow(flow.axes, mixed_by=flow.mixed_by)


def _enter_scan(site: Site) -> Results:
    """One more result, after the operands, has the axis of the steps."""
    op, flows = site.op, list(site.inputs)
    places = {p: at % len(site.axes(p)) for p, at in enumerate(op.input_axes, op.states)}
    labels = {
        p: ["t" if k == at else None for k in range(len(site.axes(p)))] for p, at in places.items()
    }
    steps = join(site, labels, strict=["t"])["t"]
    if steps.has_batch:
        site.refuse("it would carry its state from row to row", [steps])
    for position, at in places.items():
        axes = site.axes(position)
        flows[position] = Flow(axes[:at] + axes[at + 1 :], mixed_by=site.flow(position).mixed_by)
    return [*flows, Flow((steps,))]


def leave(site: Site) -> Results:
    """Its operands are the results of `enter`, and then those of each body."""
    op, bodies = site.op, site.step.inner
    count = len(bodies[0].graph.outputs)
    entered = site.inputs[: len(site.inputs) - count * len(bodies)]
    results = [flow or Flow(None) for flow in site.inputs[len(entered) :]]
    if isinstance(op, Loop):
        site.rigid(results[0].axes or (), _OWN_LOOP)
        carried = _carried(site, entered[2 : 2 + op.carried], results[1:])
        limit = entered[0]
        steps = site.sized(limit.value.item()) if limit and limit.value is not None else None
        return [*carried, *_stacked(site, results[1:], len(carried), [0] * count, steps)]
    if isinstance(op, Scan):
        carried, last = _carried(site, entered[: op.states], results), entered[-1]
        assert last is not None and last.axes is not None
        return [*carried, *_stacked(site, results, len(carried), op.output_axes, last.axes[0])]
    if len(bodies) == 1:
        return results
    if any(flow.is_sized for flow in results):
        site.refuse("its branches hand on freed sizes as numbers")
    pairs = zip(results[:count], results[count:])
    return [agreed(site, a, b, "its branches give different shapes") for a, b in pairs]


def agreed(site: Site, a: Flow, b: Flow, why: str) -> Axes | None:
    if not a.is_free and not b.is_free:
        return None
    if a.axes is None or b.axes is None or len(a.axes) != len(b.axes):
        site.refuse(why)
    for p, q in zip(a.axes, b.axes):
        if (p.is_free or q.is_free) and not site.space.agree(p.size, q.size):
            site.refuse(f"{why}: {p.size} and {q.size}", [p, q])
        site.progress += 1
    return tuple(p.depending_on(*q.knobs) for p, q in zip(a.axes, b.axes))


def _carried(
    site: Site, firsts: Sequence[Flow | None], nexts: Sequence[Flow]
) -> list[Axes | Flow | None]:
    return [
        following
        if first is None or (fact and fact.content)
        else agreed(site, first, following, "a carried tensor changes its shape")
        for first, following, fact in zip(firsts, nexts, site.step.writes)
    ]


def _stacked(
    site: Site, flows: Sequence[Flow], first: int, places: Sequence[int], steps: Axis | None
) -> list[Sequence[Axis] | None]:
    results: list[Sequence[Axis] | None] = []
    for output, at in zip(range(first, len(site.step.writes)), places):
        if (axes := flows[output].axes) is None or site.step.writes[output] is None:
            results.append(None)
            continue
        olds = site.old_axes(output)
        at %= len(olds)
        length = steps if steps and steps.old == olds[at].old else olds[at]
        if isinstance(site.op, Loop) and isinstance(length.size, int) and length.old > 1:
            seen = (axis for axis in site.seen(length.old) if not axis.has_batch)
            length = next(seen, length)  # as the loop's bound was read
        results.append([*axes[:at], length, *axes[at:]])
    return results
