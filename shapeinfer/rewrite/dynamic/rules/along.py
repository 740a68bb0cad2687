"""Ops that work along some axes: reductions, norms, running totals and recurrent layers."""

from __future__ import annotations

import functools
from collections.abc import Iterable

from shapeinfer.dims import bare_symbol, symbols_of
from shapeinfer.ops.activations import Softmax
from shapeinfer.ops.fused.norms import SimplifiedLayerNorm
from shapeinfer.ops.fused.products import QuantizedLSTM
from shapeinfer.ops.normalization import (
    BatchNorm,
    GroupNorm,
    LayerNorm,
    LocalResponseNorm,
    LpNorm,
    MeanVarianceNorm,
    RmsNorm,
)
from shapeinfer.ops.pooling import GlobalAveragePool, GlobalPool
from shapeinfer.ops.recurrent import Recurrent
from shapeinfer.ops.reductions import ArgReduce, Cumulative, Reduce
from shapeinfer.ops.reshaping import Expand
from shapeinfer.ops.selecting import ReverseSequence, TopK
from shapeinfer.rewrite.dynamic.choices import Remedy
from shapeinfer.rewrite.dynamic.editing import Editor
from shapeinfer.rewrite.dynamic.joining import join
from shapeinfer.rewrite.dynamic.layouts import ONE, Axis, Tally, merged
from shapeinfer.rewrite.dynamic.rules.general import refuse_single_step
from shapeinfer.rewrite.dynamic.rules.table import TIED, Results, rule
from shapeinfer.rewrite.dynamic.site import Site

_LEAST_SHARE = 3
_LENGTHS, _STATES = 4, (5, 6)  # among the operands of a recurrent layer


def _along(site: Site, indices: Iterable[int]) -> list[int]:
    axes = site.axes()
    mixed = sorted({index % len(axes) for index in indices}) if axes else []
    if mixed == [0, 2, 3] and axes[0].has_batch and axes[3].is_one:
        # Keras spells a layer norm as a batch norm of `[1, all rows, features, 1]`.
        site.prefer("rows as channels", axes[:1], Remedy.PLACE)
    site.mixes([axes[i] for i in mixed], [a for i, a in enumerate(axes) if i not in mixed])
    return mixed


def _reduced(site: Site, indices: Iterable[int], keeps: bool) -> list[Axis]:
    gone = _along(site, indices)
    return [ONE if i in gone else a for i, a in enumerate(site.axes()) if keeps or i not in gone]


@rule(Reduce)
def _reduce(site: Site) -> Results:
    op, axes = site.op, site.axes()
    indices = site.integers(1) if site.has(1) else []
    if not indices and not op.empty_is_noop:
        indices = list(range(len(axes)))
    count = merged([axes[index] for index in indices]) if axes else ONE
    if count.is_free and op.kind in ("sum", "sum_square", "l1", "mean"):
        site.tally = Tally(count, is_mean=op.kind == "mean")
    return [_reduced(site, indices, op.keep_dims)]


@rule(ArgReduce)
def _arg_reduce(site: Site) -> Results:
    site.among = _if_free(site.axes()[site.op.axis])
    return [_reduced(site, [site.op.axis], site.op.keep_dims)]


def _if_free(axis: Axis) -> Axis | None:
    return axis if axis.is_free else None


@rule(GlobalPool)
def _global_pool(site: Site) -> Results:
    if isinstance(site.op, GlobalAveragePool) and (count := merged(site.axes()[2:])).is_free:
        site.tally = Tally(count, is_mean=True)
    return [_reduced(site, range(2, len(site.axes())), keeps=True)]


@rule(Softmax)
def _softmax(site: Site) -> Results:
    axes = site.axes()
    first = site.op.axis % len(axes)
    mixed = _along(site, range(first, len(axes) if site.op.flattens else first + 1))
    keys = {symbol for index in mixed for symbol in symbols_of(axes[index].size)}
    others = (axis for index, axis in enumerate(axes) if index not in mixed)
    refuse_single_step(site, [axis for axis in others if bare_symbol(axis.size) in keys])
    return [axes]


@rule(LpNorm, MeanVarianceNorm, LocalResponseNorm, Cumulative)
def _keeping_the_shape(site: Site) -> Results:
    op = site.op
    if isinstance(op, Cumulative):
        _along(site, site.integers(1))
    else:
        _along(site, op.axes if isinstance(op, MeanVarianceNorm) else [getattr(op, "axis", 1)])
    return [site.axes()]


@rule(LayerNorm, RmsNorm, SimplifiedLayerNorm)
def _layer_norm(site: Site) -> Results:
    axes = site.axes()
    for position in site.present[1:]:
        pairs = zip(reversed(axes), reversed(site.axes(position)))
        site.rigid([a for a, own in pairs if not (own.is_one or own.is_free)], TIED, [position])
    statistics = _reduced(site, range(site.op.axis % len(axes), len(axes)), keeps=True)
    return [axes, statistics, statistics]


@rule(GroupNorm)
def _group_norm(site: Site) -> Results:
    axes = site.axes()
    if site.op.groups is None and axes[1].is_free:  # each channel is normalised alone
        join(site, {0: range(len(axes)), 1: [1], 2: [1]}, strict=[1])
    else:
        site.rigid(axes[1:2], TIED, [1])
    _along(site, range(2, len(axes)))
    return [axes]


@rule(BatchNorm)
def _batch_norm(site: Site) -> Results:
    axes = site.axes()
    if site.op.training:
        _along(site, [0, *range(2, len(axes))])
    is_learned = not site.op.training and site.flow(3).load
    if site.op.spatial and not is_learned and axes[1:] and axes[1].is_free:
        parameters = {position: [1] for position in site.present[1:]}
        axes = (axes[0], join(site, {0: range(len(axes)), **parameters}, strict=[1])[1], *axes[2:])
    else:
        site.rigid(axes[1:2] if site.op.spatial else axes[1:], TIED, [1])
    return [axes]


@rule(TopK)
def _top_k(site: Site) -> Results:
    axes = list(site.axes())
    (at,) = _along(site, [site.op.axis])
    count, given = site.old_axes()[at], site.elements(1)
    if site.flow(1).is_sized and given:
        count = site.sized(given[0])
    elif axes[at].is_free and count.old == axes[at].old > 1:
        count = axes[at]
        site.set_sizes(1, "the count becomes", [count.size])
        site.doubt(f"TopK took all {count.old} elements, and is read as a sort of {count.size}")
    elif axes[at].is_free and count.old >= _LEAST_SHARE and not axes[at].old % count.old:
        site.doubt(f"TopK still takes {count.old}, which may be a share of {axes[at].size}", [1])
    site.among, axes[at] = _if_free(axes[at]), count
    return [axes, axes]


@rule(ReverseSequence)
def _reverse_sequence(site: Site) -> Results:
    op, axes = site.op, site.axes()
    _along(site, [op.time_axis])
    if _is_full_length(site, 1, axes[op.time_axis]):
        size, rows = axes[op.time_axis].size, axes[op.batch_axis].size

        def edit(editor: Editor) -> None:
            editor.set(1, editor.add(Expand(), editor.vector([size]), editor.vector([rows])))

        site.edit(f"the lengths become {size}", edit)
    else:
        join(site, {0: range(len(axes)), 1: [op.batch_axis]}, strict=[op.batch_axis])
    return [axes]


def _is_full_length(site: Site, position: int, steps: Axis) -> bool:
    lengths = site.constant(position) if steps.is_free else None
    return lengths is not None and bool((lengths == steps.old).all())


@rule(Recurrent, QuantizedLSTM)
def _recurrent(site: Site) -> Results:
    is_batch_first = getattr(site.op, "layer", site.op).batch_first
    axes, at = site.axes(), 0 if is_batch_first else 1
    steps, rows, features = axes[1 - at], axes[at], axes[2]
    site.mixes([steps], [rows, features])
    site.rigid([features], TIED, [1])
    state = ["rows" if k == at else None for k in range(3)]
    labels = {0: state, _LENGTHS: state[at : at + 1], **dict.fromkeys(_STATES, state)}
    for position in filter(site.has, (_LENGTHS, *_STATES)):
        own = zip(site.axes(position), labels[position])
        site.rigid([axis for axis, label in own if label is None], TIED, [position])
        if _is_default(site, position, steps, rows):
            what = (
                "the lengths, which were full, go" if position == _LENGTHS else "a zero state goes"
            )
            site.edit(what, functools.partial(_drop, position))
            del labels[position]
    rows = join(site, labels, strict=["rows"])["rows"]
    if isinstance(site.op, QuantizedLSTM):
        site.shares_range()
    directions, width = (
        site.axes(2)[0].settled(),
        site.axes(2)[1 if isinstance(site.op, QuantizedLSTM) else 2],
    )
    if is_batch_first:
        return [[rows, steps, directions, width], *[[rows, directions, width]] * 2]
    return [[steps, directions, rows, width], *[[directions, rows, width]] * 2]


def _is_default(site: Site, position: int, steps: Axis, rows: Axis) -> bool:
    if position == _LENGTHS:
        return _is_full_length(site, position, steps)
    value = site.constant(position) if rows.is_free else None
    return value is not None and not value.any()


def _drop(position: int, editor: Editor) -> None:
    editor.set(position, None)
