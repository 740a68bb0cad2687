"""Convolutions and pools."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from shapeinfer.dims import Size, ceil_div, same
from shapeinfer.ops.convolution import ConvTranspose
from shapeinfer.ops.pooling import (
    GlobalAveragePool,
    GlobalLpPool,
    GlobalMaxPool,
    LpPool,
    MaxPool,
    MaxUnpool,
)
from shapeinfer.ops.reductions import Reduce
from shapeinfer.ops.shared.windows import Window
from shapeinfer.rewrite.dynamic.editing import Editor
from shapeinfer.rewrite.dynamic.evaluating import forward
from shapeinfer.rewrite.dynamic.layouts import ONE, Axis, merged
from shapeinfer.rewrite.dynamic.rules.adaptive import adaptive_pool, few_cells, is_adaptive
from shapeinfer.rewrite.dynamic.rules.padding import (
    CONVOLUTIONS,
    POOLS,
    kernel_of,
    weights_at,
    window_of,
)
from shapeinfer.rewrite.dynamic.rules.table import Results, rule
from shapeinfer.rewrite.dynamic.site import Site


def _slid(site: Site, window: Window, whole: Sequence[int] = ()) -> list[Axis]:
    """The spatial axes of the result."""
    spatial = site.axes()[2:]
    olds, kernel = site.old_axes()[2:], kernel_of(site.scope, site.node)
    axes = []
    for k, (axis, taps, way) in enumerate(zip(spatial, kernel, window.axes(len(spatial)))):
        if k in whole:
            axes.append(ONE)
        elif same(taps, 1) and way.stride == 1 and not way.before and not way.after:
            axes.append(axis)
        elif not axis.is_free:
            axes.append(olds[k].depending_on(*axis.knobs))
        elif axis.has_batch:
            site.refuse("its window would slide over the rows of the batch", [axis])
        elif same(size := _count(site, window, k, taps), axis.size):
            axes.append(axis)
        else:
            axes.append(site.space.axis(size).depending_on(*axis.knobs))
            if axes[-1].is_free and axes[-1].old == 1 < axis.old:
                site.doubt(f"{size} was 1, so the export may lack what worked along it")
    return axes


def _count(site: Site, window: Window, k: int, taps: Size) -> Size:
    size, way = site.axes()[2 + k].size, window.axes(len(site.axes()) - 2)[k]
    if isinstance(site.op, ConvTranspose) or (window.ceil_mode and window.auto_pad is None):
        facts = forward(site)
        count = facts[0].shape[2 + k] if facts and facts[0].shape else None
        if count is None:
            site.refuse("it works at the old sizes only")
        return site.space.near_old(count)
    if window.auto_pad is not None:
        return ceil_div(size, way.stride)
    room: Size = size + way.before + way.after - way.reach(taps)
    return room // way.stride + 1


@rule(*CONVOLUTIONS, ConvTranspose)
def _convolution(site: Site) -> Results:
    rows, channels, *spatial = site.axes()
    weights = weights_at(site.node)
    site.rigid(site.axes(weights), "its weights are computed, and would have the size {size}")
    site.rigid([channels], "its weights are for {old} channels, where {size} goes", [weights])
    is_transposed = isinstance(site.op, ConvTranspose)
    if is_transposed and site.op.output_shape:
        site.rigid(spatial, "it states the size of its result, where {size} goes")
    axes = _slid(site, site.op.window if is_transposed else window_of(site))
    for axis, taps, slid in zip(spatial, site.axes(weights)[2:], axes):
        if axis.is_free and axis.old == taps.old > 1 and slid.old == 1:
            site.doubt(f"a kernel covered all of {axis.size}, and now slides along it", [weights])
    return [[rows, site.old_axes()[1], *axes]]


@rule(*POOLS)
def _pool(site: Site) -> Results:
    rows, channels, *spatial = site.axes()
    indices = [name for name in site.node.outputs[1:] if name and site.readers(name)]
    readers = [node for name in indices for node in site.readers(name)]
    if rows.has_batch and not all(isinstance(node.op, MaxUnpool) for node in readers):
        site.mixes([rows])  # the indices count through all rows
    site.among = merged(site.axes()) if site.flow(0).is_free else None
    whole = [] if any(site.node.outputs[1:]) else _covered(site)
    if whole:
        site.edit("its window covers the whole input", functools.partial(_pool_whole, site, whole))
        sizes = [spatial[k].size for k in whole]
        site.doubt(f"a pooling window that covered all of {sizes} is read as global")
    elif any(axis.is_free and not axis.has_batch for axis in spatial) and is_adaptive(site):
        return adaptive_pool(site)
    axes = [rows, channels, *_slid(site, site.op.window if whole else window_of(site), whole)]
    if cells := few_cells(site):
        knob = site.toss_up(f"its window may be fixed, or may have been fitted to {cells} cells")
        axes[2:] = [axis.depending_on(knob) if axis.is_free else axis for axis in axes[2:]]
    return [axes, axes]


def _covered(site: Site) -> list[int]:
    """The freed axes that one window covers, unless the same pool slides elsewhere."""
    window, spatial, olds = site.op.window, site.axes()[2:], site.old_axes()[2:]
    whole = [
        k
        for k, (axis, way) in enumerate(zip(spatial, window.axes(len(spatial))))
        if axis.is_free and not axis.has_batch and axis.old == window.kernel[k]
        if way.dilation == 1 and not way.before and not way.after and olds[k].is_one
    ]
    for node in site.scope.nodes if whole else ():
        if type(node.op) is type(site.op) and node.op == site.op:
            shape = site.scope[node.outputs[0]].shape or ()
            if not all(same(shape[2 + k], 1) for k in whole):
                return []
    return whole


def _pool_whole(site: Site, whole: list[int], editor: Editor) -> None:
    op, spatial = site.op, site.axes()[2:]
    window, ways = op.window, op.window.axes(len(spatial))
    others = [k for k in range(len(spatial)) if k not in whole]
    if all(spatial[k].is_one and window.kernel[k] == 1 for k in others):
        pool = GlobalLpPool(op.p) if isinstance(op, LpPool) else None
        editor.op = pool or (GlobalMaxPool() if isinstance(op, MaxPool) else GlobalAveragePool())
        return
    kind = f"l{op.p}" if isinstance(op, LpPool) else "max" if isinstance(op, MaxPool) else "mean"
    reduce, axes = Reduce(kind, True, False), np.array(whole, np.int64) + 2
    if all(window.kernel[k] == 1 and ways[k] == (1, 1, 0, 0) for k in others):
        editor.become(reduce, editor.inputs[0], axes)
    else:
        kernel = tuple(1 if k in whole else taps for k, taps in enumerate(window.kernel))
        reduced = editor.add(reduce, editor.inputs[0], axes)
        editor.become(replace(op, window=replace(window, kernel=kernel)), reduced)
