"""Integer constants that only count along an axis, and so can be counted anew at any size."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NoReturn

import numpy as np

from shapeinfer.dims import Size
from shapeinfer.graph import INT64, Array, DType
from shapeinfer.ops.arithmetic import Add, Mul
from shapeinfer.ops.axes import AddAxes
from shapeinfer.ops.casts import Cast
from shapeinfer.ops.logical import Comparison
from shapeinfer.ops.reshaping import Expand
from shapeinfer.ops.sources import Range
from shapeinfer.rewrite.dynamic.editing import Editor
from shapeinfer.rewrite.dynamic.layouts import ONE, Axis
from shapeinfer.rewrite.dynamic.rules.slicing import starts_a_table
from shapeinfer.rewrite.dynamic.site import Site, shown


def refuse_table(site: Site, axis: Axis) -> NoReturn:
    site.refuse(f"a constant lists positions among {axis.old}, where {axis.size} goes", [axis], [1])


def row_numbers(editor: Editor, count: Size, rank: int, dtype: DType | None, step: Size = 1) -> str:
    """`0, step, 2*step, ...` along the first of `rank` axes."""
    numbers = editor.add(Range(), *(editor.tensor([size], ()) for size in (0, count * step, step)))
    if rank > 1:
        numbers = editor.add(AddAxes(tuple(range(1, rank))), numbers)
    return numbers if dtype is None or dtype == INT64 else editor.add(Cast(dtype), numbers)


def _counted(site: Site, position: int, value: Array, free: dict[int, tuple[Axis, Array]]) -> None:
    """Rebuild the operand from its first entry along each freed axis, and the step there."""
    first = value[tuple(slice(1 if k in free else None) for k in range(value.ndim))]
    axes = tuple(free[k][0] if k in free else a for k, a in enumerate(site.axes(position)))

    def edit(editor: Editor) -> None:
        result: Any = np.ascontiguousarray(first)
        for k, (axis, step) in free.items():
            if not step.any():
                repeats = [axis.size if j == k else 1 for j in range(value.ndim)]
                result = editor.add(Expand(), result, editor.vector(repeats))
                continue
            numbers = row_numbers(editor, axis.size, value.ndim - k, value.dtype)
            if (step != 1).any():
                numbers = editor.add(Mul(), numbers, step)
            result = editor.add(Add(), result, numbers)
        editor.set(position, result)

    site.edit(f"constant indices are counted anew, as {shown(axes)}", edit)
    site.inputs[position] = replace(site.flow(position), axes=axes, load=None)


def counted_up(site: Site, position: int) -> None:
    """Let later nodes ask for more of the positions `0, 1, 2, ...`, or for more equal rows."""
    flow = site.flow(position)
    if flow.load is None or flow.axes is None:
        return
    axes = [
        site.size(f"count {position} {k}", axis) if axis.old > 1 and not axis.knobs else axis
        for k, axis in enumerate(flow.axes)
    ]
    if asked := [k for k, axis in enumerate(axes) if axis.is_free]:
        if (value := site.constant(position)) is None:
            refuse_table(site, axes[asked[0]])
        _counted(
            site, position, value, {k: (axes[k], _step(site, value, k, axes[k])) for k in asked}
        )
    site.inputs[position] = replace(site.flow(position), axes=tuple(axes))


def _step(site: Site, value: Array, k: int, axis: Axis) -> Array:
    steps, start = np.diff(value, axis=k), int(value.min())
    if steps.any():
        is_plain = len(axis.factors) == 1 and not axis.has_batch and axis.old > 2
        is_count = (steps == 1).all() and value.max() == start + axis.old - 1
        if not (is_plain and is_count and starts_a_table(site, start)):
            refuse_table(site, axis)
        site.doubt(
            f"the indices from {start} to {value.max()} are read as {axis.size} positions", [1]
        )
    return np.array(steps.any(), value.dtype)


def slid(site: Site, indices: Array, axis: Axis) -> list[Axis] | None:
    """Indices `window * stride + tap` that sweep a whole axis, as unfolding leaves them.

    The windows must outnumber the taps and lie no closer than they, or either could be the other.
    """
    if indices.ndim != 2 or min(indices.shape) < 2 or indices.shape[0] == indices.shape[1]:
        return None
    k = int(np.argmax(indices.shape))
    table = np.moveaxis(indices, k, 0)
    count, taps, stride = *table.shape, int(table[1, 0])
    is_sweep = stride > 0 and count == (axis.old - taps) // stride + 1
    if not is_sweep or (table != np.arange(count)[:, None] * stride + np.arange(taps)).any():
        return None
    windows = site.sized((axis.size - taps) // stride + 1).depending_on(*axis.knobs)
    site.doubt(f"constant indices are read as {windows.size} windows of {taps}", [1])
    _counted(site, 1, indices, {k: (windows, np.array(stride, indices.dtype))})
    return list(site.axes(1))


def numbered(site: Site, indices: Array, indexed: Sequence[Axis]) -> list[Axis]:
    """Constant indices for GatherND or ScatterND, whose numbers run through whole freed axes."""
    outer = site.axes(1)[:-1]
    free: dict[int, tuple[Axis, Array]] = {}
    for component, axis in enumerate(indexed):
        if not axis.is_free:
            continue
        numbers = indices[..., component] % axis.old
        unit = np.eye(len(indexed), dtype=indices.dtype)[component]
        for k, listing in enumerate(outer):
            is_alike = k not in free and listing.old == axis.old and not numbers.take([0], k).any()
            if is_alike and (np.diff(indices, axis=k) == unit).all():
                free[k] = axis, unit
                break
        else:
            if axis.has_batch or numbers.any():
                refuse_table(site, axis)
    if free:
        _counted(site, 1, indices, free)
    return list(site.axes(1)[:-1])


def recount(site: Site) -> None:
    """For an elementwise op: integer constants that number the rows, or a length's positions."""
    for position in (0, 1) if isinstance(site.op, Add | Comparison) else ():
        flow, other_flow, dtype = site.flow(position), site.flow(1 - position), site.fact(0).dtype
        if other_flow.load or other_flow.axes is None:
            continue
        if flow.load is None or dtype is None or dtype.kind != "i":
            continue
        long = [k for k, axis in enumerate(flow.axes or ()) if axis.old > 1]
        value = site.constant(position) if len(long) == 1 else None
        if value is None or value.flat[0] or (step := int(value.flat[1])) < 1:
            continue
        if (value.ravel() == np.arange(value.size) * step).all():
            other = site.axes(1 - position)
            place = long[0] - value.ndim
            beside = other[place] if len(other) >= -place else ONE
            if isinstance(site.op, Add) and beside.old == value.size and step > 1:
                _row_offsets(site, position, place, beside, step)
            elif step == 1 and value.size > 2 and isinstance(site.op, Comparison):
                _positions(site, position, long[0], value, beside)


def _row_offsets(site: Site, position: int, place: int, rows: Axis, step: int) -> None:
    """`arange(batch) * n` turns each row's own indices into indices among those of all rows."""
    lengths = [axis for axis in site.seen(step) if not axis.has_batch]
    if (rows.is_free and not rows.is_batch) or not (rows.is_free or lengths):
        return
    width = site.size("step", next(iter(lengths), Axis.fixed(step)), lambda a: not a.has_batch)
    site.row_step, axes, dtype = width, list(site.axes(position)), site.fact(position).dtype
    if rows.is_free or width.is_free:
        axes[place] = rows
        site.edit(
            f"each row's offset becomes its number times {width.size}",
            lambda e: e.set(position, row_numbers(e, rows.size, -place, dtype, width.size)),
        )
        message = f"the numbers 0, {step}, ... are read as offsets of {width.size} for each row"
        site.doubt(message, [position], unless=width.knobs[0])
        site.inputs[position] = replace(site.flow(position), axes=tuple(axes), load=None)


def _positions(site: Site, position: int, k: int, value: Array, beside: Axis) -> None:
    """`arange(n) < lengths` makes a mask, which a later node may ask to have at another size."""
    axes = list(site.axes(position))
    default = beside if beside.old == value.size and not beside.has_batch else axes[k]
    axes[k] = site.size("positions", default, lambda a: len(a.factors) == 1 and not a.has_batch)
    if axes[k].is_free:
        _counted(site, position, value, {k: (axes[k], np.array(1, value.dtype))})
    site.inputs[position] = replace(site.flow(position), axes=tuple(axes), load=None)
