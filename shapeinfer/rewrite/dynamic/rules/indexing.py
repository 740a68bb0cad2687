"""Ops that read or write by index. Indices that an export folded may count rows or positions."""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np

from shapeinfer.dims import Size, same
from shapeinfer.graph import INT64, Array
from shapeinfer.ops.arithmetic import Add, Div, Mul
from shapeinfer.ops.gathering import Gather, GatherElements, GatherND
from shapeinfer.ops.images.grids import GridSample
from shapeinfer.ops.scattering import ScatterElements, ScatterND
from shapeinfer.ops.slicing import Slice
from shapeinfer.rewrite.dynamic.choices import Remedy
from shapeinfer.rewrite.dynamic.editing import Editor
from shapeinfer.rewrite.dynamic.joining import Labels, join
from shapeinfer.rewrite.dynamic.layouts import Axis, batch_axis, quotient
from shapeinfer.rewrite.dynamic.rules.counting import (
    counted_up,
    numbered,
    refuse_table,
    row_numbers,
    slid,
)
from shapeinfer.rewrite.dynamic.rules.regrouping import become_reshape, regrouped
from shapeinfer.rewrite.dynamic.rules.segments import between, from_either_end
from shapeinfer.rewrite.dynamic.rules.table import Results, rule
from shapeinfer.rewrite.dynamic.site import TO_THE_END, Site
from shapeinfer.rewrite.dynamic.stretching import can_stretch, stretch

_FIXED_ROWS = "its indices were written for a fixed number of rows"
_ONE_PLACE = "all rows of the batch would write to one place"


def _fixed_indices(site: Site, indexed: Sequence[Axis]) -> Array | None:
    return site.constant(1) if any(axis.is_free for axis in indexed) else None


def _reads_in_order(indices: Array, axes: Sequence[Axis]) -> bool:
    """Whether indices into these axes, with one number for each, list all elements in order."""
    olds = [axis.old for axis in axes]
    if indices.size != math.prod(olds) * len(olds):
        return False
    listed = indices.reshape(-1, len(olds)) % olds
    return bool((listed == np.indices(olds).reshape(len(olds), -1).T).all())


def _as_reshape(site: Site) -> Results:
    axes = regrouped(site)
    become_reshape(site, axes)
    return [axes]


@rule(Gather, is_source=True)
def _gather(site: Site) -> Results:
    if not any(site.flow(p).is_free for p in (0, 1)) and None in (
        site.flow(0).axes,
        site.flow(1).axes,
    ):
        return []
    data = site.axes(0)
    at = site.op.axis % len(data)
    axis, indices = data[at], _fixed_indices(site, data[at : at + 1])
    takes_all = indices is not None and _reads_in_order(indices, [axis])
    if takes_all and (axis.old > 1 or axis.has_batch):
        if axis.old == 1:
            site.prefer("picked", [axis], Remedy.OWN_AXIS)
            site.doubt("a Gather took row 0 of a batch of 1, and is read as taking each row")
        return _as_reshape(site)
    if _count_rows(site, axis):
        picked = list(site.axes(1))
    elif axis.has_batch:
        picked = _in_each_row(site, axis)
    elif indices is not None:
        picked = slid(site, indices, axis) or _by_position(site, at, indices)
    else:
        counted_up(site, 1)
        picked = list(site.axes(1))
        if site.flow(0).has_batch and site.flow(1).has_batch:
            site.refuse("each row would read with the indices of all rows")
    return [[*data[:at], *picked, *data[at + 1 :]]]


def _by_position(site: Site, at: int, indices: Array) -> list[Axis]:
    """Constant indices into a freed axis: near its front, near its end, or all in reverse."""
    axis = site.axes()[at]
    n, listed = axis.old, indices.ravel().tolist()
    if indices.ndim == 1 and n > 1 and [k % n for k in listed] == list(range(n))[::-1]:
        bounds = np.array([[-1], [-TO_THE_END], [at], [-1]], np.int64)
        site.edit(
            "it becomes a Slice in reverse", lambda e: e.become(Slice(), e.inputs[0], *bounds)
        )
        return [axis]
    sizes: list[Size] = []
    for index in listed:
        if (known := between(axis, index % n, index % n + 1)) and known[1].is_one:
            sizes.append(from_either_end(axis, known[0]))
        elif indices.size > 2 or index not in (0, 1, -1, -2, n - 1):
            refuse_table(site, axis)
        elif index == n - 1 and n > 1:
            if _indices_taken(site) >= set(range(n)):
                site.refuse(f"it unrolls the {n} positions of {axis.size}", [axis], [1])
            sizes.append(-1)
            site.doubt(f"the index {index} into {axis.size} is read as the last", [1])
        else:
            sizes.append(index)
    if not all(map(same, sizes, listed)):
        site.edit(
            f"the indices become {sizes}",
            lambda editor: editor.set(1, editor.tensor(sizes, indices.shape, indices.dtype)),
        )
    return list(site.axes(1))


def _indices_taken(site: Site) -> set[int]:
    """By this Gather and by those beside it."""
    nodes = (node for node in site.readers(site.node.inputs[0]) if node.op == site.op)
    values = (site.scope[node.inputs[1]].value for node in nodes)
    return {index for value in values if value is not None for index in value.ravel().tolist()}


def _count_rows(site: Site, axis: Axis) -> bool:
    """Whether the indices have an offset for each row. They must suit the axis that they index."""
    among, step = site.flow(1).among, site.flow(1).row_step
    if among and not axis.is_free and axis.old == among.old > 1:
        why = f"positions among {among.size} index a fixed size of {axis.size}"
        site.refuse(why, [axis, among], [0])
    if step is None:
        return False
    tails = (Axis.of(axis.factors[k:]) for k in range(len(axis.factors)))
    row = next((tail for tail in tails if tail.old == step.old), Axis.fixed(step.old))
    if not same(row.size, step.size):
        site.refuse(_FIXED_ROWS, [row, step], [1])
    site.outcome.confirmed += step.knobs
    return True


def _in_each_row(site: Site, axis: Axis) -> list[Axis]:
    """Indices into an axis `batch * n` that were written for row 0 move on by `n` a row."""
    rows, flow, indices = axis.factors[0], site.flow(1), site.axes(1)
    if flow.is_sized and flow.has_batch:
        return list(indices)  # they count the rows themselves
    if not rows.is_batch or (axis.is_batch and not flow.has_batch):
        site.refuse("it picks among the rows of the batch", [axis], [1])
    if rows.old > 1:
        site.refuse(_FIXED_ROWS, [axis], [1])
    width, dtype = quotient(axis.size, rows.size), site.fact(1).dtype
    where = batch_axis(indices)
    if where is None or not indices[where].factors[0].is_batch:
        where = _place_for_rows(site, indices)
    listing = indices[where] if indices[where].has_batch else Axis.of([rows], indices[where].knobs)

    def edit(editor: Editor) -> None:
        rank = len(indices) - where
        if listing.is_batch:
            offsets = row_numbers(editor, rows.size, rank, dtype, width)
        else:
            each, step = (
                editor.tensor([size], (), INT64 if dtype is None else dtype)
                for size in (quotient(listing.size, rows.size), width)
            )
            row = editor.add(Div(), row_numbers(editor, listing.size, rank, dtype), each)
            offsets = editor.add(Mul(), row, step)
        editor.set(1, editor.add(Add(), editor.inputs[1], offsets))

    site.edit("each row reads its own part", edit)
    return [listing if k == where else axis for k, axis in enumerate(indices)]


def _place_for_rows(site: Site, axes: Sequence[Axis]) -> int:
    if (where := batch_axis(axes)) is None:
        where = next((k for k, axis in enumerate(axes) if axis.is_one), None)
    if where is None or not (axes[where].is_batch or axes[where].is_one):
        site.refuse("its indices have no axis for the rows of the batch", blame=[1])
    return where


@rule(GatherElements, ScatterElements)
def _by_elements(site: Site) -> Results:
    data, indices = site.axes(0), site.axes(1)
    at = site.op.axis % len(data)
    _count_rows(site, data[at])
    site.mixes([data[at]], [axis for k, axis in enumerate(data) if k != at])
    listed = _fixed_indices(site, [data[at]]) if indices[at].old > 1 else None
    if listed is not None and listed.any():
        refuse_table(site, data[at])
    if not site.flow(0).is_free:
        counted_up(site, 1)
    taken = indices[at]
    for length in data[at].factors if taken.old > 1 and not taken.is_free else ():
        if length.is_free and length.old == taken.old:
            site.doubt(f"it has {taken.old} indices at any size, though {length.size} had as many")
    shared = [
        k if k != at and a.old == b.old else None for k, (a, b) in enumerate(zip(data, indices))
    ]
    own: list[Hashable] = [("own", k) if label is None else label for k, label in enumerate(shared)]
    joined = join(site, {0: shared, 1: own, 2: own}, strict=own)
    if isinstance(site.op, GatherElements):
        return [[joined[label] for label in own]]
    return [[axis if label is None else joined[label] for axis, label in zip(data, shared)]]


@rule(GatherND)
def _gather_nd(site: Site) -> Results:
    data, indices = site.axes(0), site.axes(1)
    shared, depth = site.op.batch_dims, indices[-1].old
    site.rigid(indices[-1:], "each index has {old} numbers, where {size} goes")
    indexed = data[shared : shared + depth]
    listed = _fixed_indices(site, indexed)
    if not shared and listed is not None and _reads_in_order(listed, indexed):
        return _as_reshape(site)
    if shared:
        labels = {p: [*range(shared), *[None] * (len(site.axes(p)) - shared)] for p in (0, 1)}
        join(site, labels, strict=range(shared))
    return [[*_index_axes(site, indexed), *data[shared + depth :]]]


@rule(ScatterND)
def _scatter_nd(site: Site) -> Results:
    depth = site.axes(1)[-1].old
    listing = (site.axes(p)[: len(site.axes(1)) - 1] for p in (2, 1))
    with_rows = next((axes for axes in listing if batch_axis(axes) is not None), None)
    if with_rows and not site.flow(0).has_batch:
        rows = Axis.of(f for axis in with_rows for f in axis.factors if f.is_batch)
        if not can_stretch(site, 0, 0, rows):
            site.refuse(_ONE_PLACE, blame=[0])
        stretch(site, 0, {0: rows})
    data = site.axes(0)
    outer = _index_axes(site, data[:depth])
    site.inputs[1] = replace(site.flow(1), axes=(*outer, site.axes(1)[-1]), load=None)
    lists: list[Hashable] = [("list", k) for k in range(len(outer))]
    inner = list(range(depth, len(data)))
    labels: Labels = {0: [*[None] * depth, *inner], 1: [*lists, None], 2: [*lists, *inner]}
    joined = join(site, labels, strict=[*lists, *inner])
    if any(joined[label].has_batch for label in lists) and batch_axis(data[:depth]) is None:
        site.refuse(_ONE_PLACE)
    return [[*data[:depth], *(joined[k] for k in inner)]]


def _index_axes(site: Site, indexed: Sequence[Axis]) -> list[Axis]:
    """The axes that list the indices of a GatherND or ScatterND, which get each row's number."""
    if (listed := _fixed_indices(site, indexed)) is not None:
        return numbered(site, listed, indexed)
    outer, component = list(site.axes(1)[:-1]), batch_axis(indexed)
    if len(indexed) == 1 and _count_rows(site, indexed[0]):
        return outer
    if component is None or (site.flow(1).is_sized and site.flow(1).has_batch):
        return outer
    rows = indexed[component]
    if len(indexed) == 1 and not rows.is_batch and site.flow(1).has_batch:
        return _in_each_row(site, rows)[:-1]
    if not rows.is_batch or rows.old > 1:
        site.refuse(_FIXED_ROWS, [rows], [1])
    where, dtype = _place_for_rows(site, outer), site.fact(1).dtype
    unit = np.eye(len(indexed), dtype=dtype)[component]

    def edit(editor: Editor) -> None:
        numbers = row_numbers(editor, rows.size, len(outer) - where + 1, dtype)
        editor.set(1, editor.add(Add(), editor.inputs[1], editor.add(Mul(), numbers, unit)))

    site.edit("each row's indices get its number", edit)
    return [rows if k == where else axis for k, axis in enumerate(outer)]


@rule(GridSample)
def _grid_sample(site: Site) -> Results:
    image, grid = site.axes(0), site.axes(1)
    for axis, points in zip(image[2:], grid[1:-1]):
        if axis.is_free and not points.is_free and axis.old == points.old > 1:
            why = f"its grid has {axis.old} points, where the image has {axis.size}"
            site.refuse(why, [axis, points], [1])
    site.mixes(image[2:], image[:2])
    labels = {p: ["rows", *[None] * (len(image) - 1)] for p in (0, 1)}
    return [[join(site, labels, strict=["rows"])["rows"], image[1], *grid[1:-1]]]
