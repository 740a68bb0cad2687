"""Make the operands of a node agree on the axes that they share."""

from __future__ import annotations

from collections.abc import Container, Hashable, Mapping, Sequence
from dataclasses import replace

from shapeinfer.dims import same
from shapeinfer.rewrite.dynamic.choices import Remedy
from shapeinfer.rewrite.dynamic.layouts import ONE, Axis, batch_axis, before_batch, knobs_of
from shapeinfer.rewrite.dynamic.site import Site
from shapeinfer.rewrite.dynamic.stretching import can_stretch, stretch

Labels = Mapping[int, Sequence[Hashable]]


def from_the_end(site: Site, positions: Sequence[int]) -> dict[int, list[Hashable]]:
    """Labels as broadcasting pairs the axes."""
    return {p: [*range(-len(site.axes(p)), 0)] for p in positions if site.has(p)}


def broadcast(site: Site, positions: Sequence[int]) -> list[Axis]:
    joined = join(site, from_the_end(site, positions))
    return [joined[label] for label in range(-len(joined), 0)]


def join(
    site: Site, labels: Labels, strict: Container[Hashable] = (), summed: Container[Hashable] = ()
) -> dict[Hashable, Axis]:
    """One axis for each label, as in an einsum. An axis labelled None joins nothing.

    A size of 1 broadcasts, unless the label is `strict` or `summed`. Operands that repeat along a
    freed axis are stretched to it, unless it is summed: that would change the sum.
    """
    labels = {position: names for position, names in labels.items() if site.has(position)}
    _align_rows(site, labels)
    members: dict[Hashable, list[tuple[int, int]]] = {}
    for position, names in labels.items():
        for index, label in enumerate(names):
            if label is not None:
                members.setdefault(label, []).append((position, index))
    joined: dict[Hashable, Axis] = {}
    wants: dict[int, dict[int, Axis]] = {}
    for label, places in members.items():
        if label not in strict and label not in summed:
            places = [(p, i) for p, i in places if not site.axes(p)[i].is_one] or places[:1]
        axes = [site.axes(position)[index] for position, index in places]
        lead = max(axes, key=lambda a: (a.has_batch, a.is_free, not a.knobs, len(a.factors)))
        for (position, index), axis in zip(places, axes):
            differs = lead.is_free and _differs(site, axis, lead, (position, index))
            if differs and _is_stretched(site, position, index, lead, label in summed):
                wants.setdefault(position, {})[index] = lead
            site.progress += 1
        joined[label] = _common(site, lead, [a for a in axes if a.is_free == lead.is_free])
    for position, want in wants.items():
        broadcasts = not any(labels[position][index] in strict for index in want)
        stretch(site, position, want, broadcasts)
    return joined


def _common(site: Site, lead: Axis, axes: list[Axis]) -> Axis:
    """Axes that agree bear out each other's choices."""
    if len(axes) == 1 or not any(axis.knobs for axis in axes):
        return lead
    knobs = knobs_of(axes)
    confirmed = [k for k in knobs if not all(k in axis.knobs for axis in axes)]
    site.outcome.confirmed += confirmed
    if any(factor.is_free and not factor.is_batch for factor in lead.factors):
        site.outcome.matched += confirmed
    is_settled = not lead.is_one and not all(axis.knobs for axis in axes)
    return replace(lead, knobs=() if is_settled else knobs)


def _differs(site: Site, axis: Axis, lead: Axis, place: tuple[int, int]) -> bool:
    if not site.space.agree(axis.size, lead.size):
        return True
    if not same(axis.size, lead.size):  # they round differently, which costs a requirement
        site.prefer(f"round {place}", [axis, lead], Remedy.WANTED)
    return False


def _is_stretched(site: Site, position: int, index: int, lead: Axis, is_summed: bool) -> bool:
    axis, flow, key = site.axes(position)[index], site.flow(position), f"{position} {index}"
    if not is_summed and can_stretch(site, position, index, lead):
        if flow.load is None or lead.old == 1:
            site.prefer(f"stretch {key}", [axis], Remedy.WANTED, [lead])
        return True
    name = flow.sources[-1] if flow.sources else site.node.inputs[position]
    if axis.is_free:
        why = f"the sizes {lead.size} and {axis.size} must agree"
    elif axis.old != lead.old:
        why = f"the size {lead.size} was broadcast to {axis.size}"
    elif name in site.scope.graph.inputs and site.scope.parent is None:
        why = f"{lead.size} must agree with input {name}, whose dims are not freed"
    elif flow.load is None:
        why = f"{lead.size} must agree with a fixed size of {axis.size}"
    elif flow.load() is None:
        why = f"a constant, whose bytes are absent, has {axis.size} entries where {lead.size} goes"
    else:
        why = f"a constant holds values for {axis.size} positions, where {lead.size} goes"
    site.protest(f"clash {key}", why, [axis, lead], [position])
    return False


def _align_rows(site: Site, labels: Labels) -> None:
    """A batch of 1 may sit at different places in the operands. Move it to one."""
    places = {}
    for position, names in labels.items():
        axes = site.axes(position)
        if (index := batch_axis(axes)) is not None and names[index] is not None:
            places[position] = index, (names[index], before_batch(axes[index : index + 1]).old)
    if len({place for _, place in places.values()}) < 2:
        return
    rows = {position: site.axes(position)[index] for position, (index, _) in places.items()}
    axes = tuple(rows.values())
    is_hidden = any(f.is_batch and f.old == 1 for f in axes[0].factors)
    if not is_hidden or not knobs_of(axes):
        if len({label for _, (label, _) in places.values()}) < len(places):
            site.refuse("its operands hold the rows of the batch in different orders", axes)
        return  # the graph itself pairs each row with the others
    owners = ([p for p in places if label in labels[p]] for _, (label, _) in places.values())
    if all(axis.is_batch for axis in axes) and all(len(own) == 1 for own in owners):
        return  # an outer product of rows
    site.prefer("rows", axes, Remedy.PLACE)
    for lead in sorted(places, key=lambda position: len(rows[position].knobs)):
        label = places[lead][1][0]
        others = [p for p in places if places[p][1] != places[lead][1]]
        wants = {p: _with_rows(site.axes(p), labels[p], label, rows[lead]) for p in others}
        if all(wants.values()):
            for position, want in wants.items():
                _move(site, position, want)
            return
    site.refuse("its operands hold the rows of the batch in different axes", axes)


def _with_rows(
    axes: Sequence[Axis], names: Sequence[Hashable], label: Hashable, rows: Axis
) -> list[Axis]:
    """The operand with the batch as in `rows`, or nothing if it has no such axis."""
    if label not in names:
        return []
    want = [axis.without_batch() if axis.has_batch else axis for axis in axes]
    index = list(names).index(label)
    if want[index].old != rows.old:
        return []
    want[index] = rows
    low, high = sorted((before_batch(axes).old, before_batch(want).old))
    return [] if high % low else [axis if axis.factors else ONE for axis in want]


def _move(site: Site, position: int, want: list[Axis]) -> None:
    have = site.axes(position)
    site.edit(
        "the batch of an operand moves to where the other has it",
        lambda editor: editor.set(position, editor.moved(editor.inputs[position], have, want)),
    )
    site.inputs[position] = replace(site.flow(position), axes=tuple(want))
