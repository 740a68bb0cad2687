"""Ops that give the same elements another shape or order."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from shapeinfer.dims import Size, product, same
from shapeinfer.ops.axes import AddAxes, RemoveAxes, Squeeze, Transpose, Unsqueeze
from shapeinfer.ops.images.blocks import DepthToSpace, SpaceToDepth
from shapeinfer.ops.linalg import MatMul
from shapeinfer.ops.reshaping import Flatten, Reshape
from shapeinfer.ops.sources import Identity
from shapeinfer.rewrite.dynamic.choices import Remedy
from shapeinfer.rewrite.dynamic.editing import Editor
from shapeinfer.rewrite.dynamic.layouts import ONE, Axis, Factor, before_batch, merged, quotient
from shapeinfer.rewrite.dynamic.rules.placing import placed
from shapeinfer.rewrite.dynamic.rules.splitting import Dealer
from shapeinfer.rewrite.dynamic.rules.table import Results, rule
from shapeinfer.rewrite.dynamic.site import Site, shown


def regrouped(
    site: Site, stated: Sequence[Size] | None = None, keeps: Mapping[int, int] | None = None
) -> list[Axis]:
    """The first operand's factors in the shape of the result."""
    source, olds = site.axes(), site.old_axes()
    if not all(axis.old for axis in olds):
        if site.flow(0).is_free:
            site.refuse("it reshapes an empty tensor, whose axes cannot be followed")
        return olds
    site.tally = site.flow(0).tally
    axes = placed(site, source, Dealer(site, olds, stated).deal(source), keeps or {})
    if ones := [knob for axis in source if axis.is_one for knob in axis.knobs]:
        at = next((k for k, axis in enumerate(axes) if axis.is_one), 0)
        axes[at : at + 1] = [axis.depending_on(*ones) for axis in axes[at : at + 1]]
    return axes


def become_reshape(site: Site, axes: Sequence[Axis]) -> None:
    source = site.axes()

    def edit(editor: Editor) -> None:
        op, inputs = editor.moving(editor.inputs[0], source, axes)
        editor.become(op, *inputs)

    if _moves_batch(site, axes):
        site.edit(f"a Transpose moves the batch, from {shown(source)} to {shown(axes)}", edit)
    elif isinstance(site.op, Reshape):
        site.edit(f"the target becomes {shown(axes)}", edit)
    else:
        site.edit(f"it becomes a Reshape to {shown(axes)}", edit)


def _moves_batch(site: Site, axes: Sequence[Axis]) -> bool:
    return site.flow(0).has_batch and before_batch(site.axes()).old != before_batch(axes).old


@rule(Reshape)
def _reshape(site: Site) -> Results:
    stated, flow = site.elements(1), site.flow(0)
    if not flow.is_free and (stated is None or flow.axes is None):
        return []
    if stated is None and not site.flow(1).is_sized:
        site.refuse(f"only a run can tell its target {site.node.inputs[1]}")
    axes = regrouped(site, stated)
    _doubt_single_chunk(site, axes)
    if flow.is_free or site.flow(1).is_sized:
        is_right = stated is not None and site.is_as_read(1) and _gives(site, stated, axes)
        if not is_right or _moves_batch(site, axes):
            become_reshape(site, axes)
    return [axes]


def _doubt_single_chunk(site: Site, axes: Sequence[Axis]) -> None:
    """`[t, c]` as `[1, t, c]` before a product has a single head, or a single chunk."""
    source = site.axes()
    if len(source) == 3 and len(axes) == 4 and axes[1].is_one and source[1].is_free:
        readers = site.readers(site.node.outputs[0])
        if same(axes[2].size, source[1].size) and any(isinstance(n.op, MatMul) for n in readers):
            site.doubt(f"{source[1].size} stays whole, though it may have been one chunk", [1])


def _gives(site: Site, stated: Sequence[Size], axes: Sequence[Axis]) -> bool:
    source = site.axes()
    for index, (size, axis) in enumerate(zip(stated, axes)):
        if same(size, 0) and not site.op.allow_zero:
            size = source[index].size
        if not same(size, -1) and not site.space.agree(size, axis.size):
            return False
    # Beside a -1, an uneven split would run, and pair the wrong elements.
    known = {factor.size for axis in source for factor in axis.factors}
    free = [factor.size for axis in axes for factor in axis.factors if factor.is_free]
    is_even = same(*(product(axis.size for axis in each) for each in (source, axes)))
    return (
        is_even or len(free) < 2 or known.issuperset(free) or not any(same(s, -1) for s in stated)
    )


@rule(Flatten)
def _flatten(site: Site) -> Results:
    axes, at = site.axes(), site.op.axis
    keeps = {k: int(k >= len(axes[:at])) for k in range(len(axes))}
    return [_unless_moved(site, [merged(axes[:at]), merged(axes[at:])], keeps)]


@rule(Unsqueeze, AddAxes)
def _unsqueeze(site: Site) -> Results:
    source = site.axes()
    listed = site.op.axes if isinstance(site.op, AddAxes) else site.integers(1)
    rank = len(source) + len(listed)
    kept = [k for k in range(rank) if k not in listed and k - rank not in listed]
    plain = [source[kept.index(k)] if k in kept else ONE for k in range(rank)]
    return [_unless_moved(site, plain, dict(enumerate(kept)))]


def _unless_moved(site: Site, plain: list[Axis], keeps: dict[int, int]) -> list[Axis]:
    """The op's own result, unless the search gives a batch that was merged another place."""
    site.tally = site.flow(0).tally
    if not any(axis.has_batch and axis.knobs and not axis.is_batch for axis in plain):
        return plain
    axes = regrouped(site, keeps=keeps)
    is_plain = all(site.space.agree(a.size, b.size) for a, b in zip(axes, plain))
    if _moves_batch(site, axes) or not is_plain:
        become_reshape(site, axes)
    return axes


@rule(Squeeze, RemoveAxes)
def _squeeze(site: Site) -> Results:
    source = site.axes()
    listed = site.op.axes if isinstance(site.op, RemoveAxes) else site.has(1) and site.integers(1)
    ones = [k for k, axis in enumerate(source) if same(site.space.was(axis.size), 1)]
    gone = sorted({k % len(source) for k in listed}) if listed else ones
    kept = [k for k in range(len(source)) if k not in gone]
    site.tally = site.flow(0).tally
    for axis in (source[k] for k in gone):
        if axis.is_free and not axis.is_batch:
            site.refuse(f"it drops an axis that was 1, and is now {axis.size}", [axis], [1])
    if rows := [source[k] for k in gone if source[k].is_batch]:
        site.prefer("squeezed", rows, Remedy.OWN_AXIS)
        axes = regrouped(site, keeps={k: at for at, k in enumerate(kept)})
        become_reshape(site, axes)
        return [axes]
    if not listed and site.flow(0).is_free:  # or it would drop a freed axis where that is 1
        op = RemoveAxes(tuple(gone)) if gone else Identity()
        if site.flow(0).has_batch:
            site.doubt("a Squeeze of all axes of size 1 keeps the batch, also where that is 1")
        site.edit("it names its axes", lambda editor: editor.become(op, editor.inputs[0]))
    return [[source[k] for k in kept]]


@rule(Transpose)
def _transpose(site: Site) -> Results:
    axes = site.axes()
    site.tally = site.flow(0).tally
    return [axes[::-1] if site.op.perm is None else [axes[k] for k in site.op.perm]]


@rule(DepthToSpace, SpaceToDepth)
def _blocks(site: Site) -> Results:
    rows, channels, *spatial = site.axes()
    site.mixes(spatial, [rows, channels])
    block, grows = site.op.block, isinstance(site.op, DepthToSpace)
    sizes = [axis.size * block if grows else quotient(axis.size, block) for axis in spatial]
    scaled = [site.sized(size).depending_on(*axis.knobs) for size, axis in zip(sizes, spatial)]
    if not channels.is_free:
        return [[rows, site.old_axes()[1], *scaled]]
    # Converters from TensorFlow turn the batch into channels to spell SpaceToBatch.
    order = -1 if site.op.channel_major else 1
    if not grows:
        return [[rows, merged([Axis.fixed(block**2), channels][::order]), *scaled]]
    outer, *rest = channels.factors[::order]
    if outer.is_free or outer.old % block**2:
        site.refuse(f"it would spread {channels.size} over the image", [channels])
    left = Factor(outer.old // block**2, quotient(outer.size, block**2))
    return [[rows, Axis.of([left, *rest][::order], channels.knobs), *scaled]]
