"""Repeat an operand along freed axes that it lacks: zero states, class tokens, equal rows."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from shapeinfer.dims import Size, product
from shapeinfer.graph import Array
from shapeinfer.ops.reshaping import Expand, Tile
from shapeinfer.rewrite.dynamic.editing import Editor
from shapeinfer.rewrite.dynamic.layouts import Axis, Factor
from shapeinfer.rewrite.dynamic.site import Site, shown


def _missing(site: Site, have: Axis, want: Axis) -> list[Factor] | None:
    """The freed factors that `want` adds to `have`, if that is all that differs."""
    if have.old != want.old:
        return None
    if not have.is_free:
        return [factor for factor in want.factors if factor.is_free]
    if want.has_batch and not have.has_batch:
        rows = next(factor for factor in want.factors if factor.is_batch)
        if rows.old == 1 and site.space.agree(have.size, want.without_batch().size):
            return [rows]
    return None


def can_stretch(site: Site, position: int, index: int, want: Axis) -> bool:
    missing = _missing(site, site.axes(position)[index], want)
    if missing is None:
        return False
    if all(factor.old == 1 for factor in missing):
        return True
    value = site.constant(position)
    return value is not None and _collapsed(value, index, want) is not None


def _collapsed(value: Array, index: int, want: Axis) -> Array | None:
    """One entry for each freed factor of the axis, if all others repeat it."""
    olds = [factor.old for factor in want.factors]
    split = value.reshape(*value.shape[:index], *olds, *value.shape[index + 1 :])
    first = split[
        (slice(None),) * index + tuple(slice(1 if f.is_free else None) for f in want.factors)
    ]
    if not want.old or not _repeats(split, first):
        return None
    kept = math.prod(factor.old for factor in want.factors if not factor.is_free)
    return first.reshape(*value.shape[:index], kept, *value.shape[index + 1 :])


def _repeats(value: Array, first: Array) -> bool:
    if value.dtype.kind == "f":  # folded products may round each row differently
        return bool(np.allclose(value, first, rtol=1e-6, atol=0, equal_nan=True))
    return bool((value == first).all())


def stretch(site: Site, position: int, want: Mapping[int, Axis], broadcasts: bool = False) -> None:
    """With `broadcasts`, the node stretches an axis of size 1 itself."""
    have = site.axes(position)
    missing = {index: _missing(site, have[index], axis) or [] for index, axis in want.items()}
    value = None
    if any(factor.old > 1 for factors in missing.values() for factor in factors):
        value = site.constant(position)
        for index, axis in want.items():
            assert value is not None
            value = _collapsed(value, index, axis)
        if lengths := [f for fs in missing.values() for f in fs if not f.is_batch and f.old > 1]:
            site.doubt(
                f"a constant is the same at all {lengths[0].old} positions along "
                f"{lengths[0].size}, and is taken to be so at any size",
                [position],
            )
    # Each axis as (size now, repeats) for each of its factors.
    plan: list[list[tuple[Size, Size]]] = [[(axis.size, 1)] for axis in have]
    for index, axis in want.items():
        is_new = [any(factor is lacking for lacking in missing[index]) for factor in axis.factors]
        plan[index] = [(1, f.size) if new else (f.size, 1) for f, new in zip(axis.factors, is_new)]
        if value is not None and (value == value.take([0], index)).all():
            value, plan[index] = value.take([0], index), [(1, axis.size)]
        elif all(is_new):
            plan[index] = [(1, axis.size)]
        if broadcasts and len(plan[index]) == 1:
            plan[index] = [(1, 1)]

    def edit(editor: Editor) -> None:
        operand = editor.inputs[position] if value is None else np.ascontiguousarray(value)
        editor.set(position, _repeated(editor, operand, plan))

    axes = tuple(want.get(index, axis) for index, axis in enumerate(have))
    site.edit(
        f"{'a constant' if site.flow(position).load else 'an operand'} repeats to {shown(axes)}",
        edit,
    )
    site.inputs[position] = replace(site.flow(position), axes=axes, load=None)


def _repeated(editor: Editor, operand: Any, plan: list[list[tuple[Size, Size]]]) -> Any:
    now = [product(size for size, _ in axis) for axis in plan]
    repeats = [product(count for _, count in axis) for axis in plan]
    if all(isinstance(count, int) for count in repeats):
        return operand
    if all(isinstance(count, int) for axis in plan for _, count in axis[1:]):
        is_plain = all(len(axis) == 1 for axis in plan)
        return editor.add(Expand() if is_plain else Tile(), operand, editor.vector(repeats))
    pairs = [pair for axis in plan for pair in axis]
    operand = editor.reshaped(operand, now, [size for size, _ in pairs])
    operand = editor.add(Expand(), operand, editor.vector([count for _, count in pairs]))
    wide = [size * count for size, count in pairs]
    return editor.reshaped(operand, wide, [size * count for size, count in zip(now, repeats)])


def adaptable(site: Site, position: int) -> None:
    """Let later nodes ask for this operand to be stretched, where they cannot do it themselves."""
    flow = site.flow(position)
    if flow.axes is None or site.fact(position).content:
        return
    axes, want = list(flow.axes), {}
    for index, axis in enumerate(axes):
        if not axis.is_free and isinstance(axis.size, int) and (axis.old == 1 or flow.load):
            chosen = site.size(f"stretch {position} {index}", axis)
            axes[index] = chosen.depending_on(*axis.knobs)
            if chosen.is_free:
                if not can_stretch(site, position, index, chosen):
                    site.refuse("a constant differs along a freed axis", [chosen], [position])
                want[index] = chosen
    if want:
        stretch(site, position, want)
    site.inputs[position] = replace(site.flow(position), axes=tuple(axes))
