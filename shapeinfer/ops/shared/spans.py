"""The least and greatest elements of index tensors, and what they demand of the indexed axis."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from shapeinfer import limits
from shapeinfer.dims import Dim, Kind, Size, all_of, any_of, choose, maximum, minimum, same
from shapeinfer.graph import INT32, INT64, Array
from shapeinfer.graph.facts import pack
from shapeinfer.solver import Solver, Tensor


def known_span(s: Solver, x: Tensor) -> tuple[Size, Size] | None:
    """The least and greatest element, where they depend on no value that only a run can tell."""
    span = x.span
    return None if span is None or s.mentions(span, Kind.VALUE) else span


def ranges_between(s: Solver, y: Tensor, one: Size, other: Size) -> None:
    """The two extremes of `y`, in either order. Narrow integers may wrap, and get no span."""
    if y.known.dtype in (INT32, INT64) and not s.mentions((one, other), Kind.VALUE):
        s.span(y, minimum(one, other), maximum(one, other))


def filled_with(s: Solver, y: Tensor, element: Size) -> None:
    if not is_small(y):
        ranges_between(s, y, element, element)
    elif y.known.dtype in (INT32, INT64):
        shape: Any = y.shape
        s.equals(y.value, pack([s.simplify(element)] * math.prod(shape), shape, y.known.dtype))


def runs_joined(s: Solver, y: Tensor, parts: list[Tensor]) -> None:
    """The elements of a small vector that is made of runs of one number, whose lengths vary."""
    spans = [part.span for part in parts]
    runs = [(part.size, span[0]) for part, span in zip(parts, spans) if span and same(*span)]
    if len(runs) < len(parts) or y.known.dtype not in (INT32, INT64):
        return
    shape: Any = y.shape
    start: Size = 0
    elements = [runs[0][1]] * shape[0]
    for length, number in runs:
        elements = [s.simplify(choose(i < start, old, number)) for i, old in enumerate(elements)]
        start += length
    s.equals(y.value, pack(elements, shape, y.known.dtype))


def _progression(value: Array | None, axis: int) -> tuple[int, int] | None:
    """The start and step of an integer constant that counts along `axis`, alike in every row."""
    if value is None or value.dtype not in (INT32, INT64) or not value.size:
        return None
    rows = np.moveaxis(value, axis, -1).reshape(-1, value.shape[axis])
    start, step = int(rows[0, 0]), int(rows[0, min(1, rows.shape[1] - 1)]) - int(rows[0, 0])
    counts = rows[0].tolist() == [start + step * index for index in range(rows.shape[1])]
    return (start, step) if counts and (rows == rows[0]).all() else None


def each_on_axis(s: Solver, indices: Iterable[Size], size: Size) -> None:
    """Every index whose value is known lies on an axis of this size, counted from either end."""
    formulas: list[Size] = []
    numbers: list[int] = []
    for index in indices:
        if not isinstance(index, Dim):
            numbers.append(int(index))
        elif not s.mentions([index], Kind.VALUE):
            formulas.append(index)
    if numbers:
        formulas += [max(numbers), min(numbers)]
    for index in formulas:
        inside = all_of(index < size, index >= -size)
        if not s.require(inside, "the index {} must lie on an axis of size {}", index, size):
            return


def counts_through(s: Solver, y: Tensor, x: Tensor, axis: int, first: Size, last: Size) -> None:
    """`y` holds elements of `x` from position `first` to `last` of `axis`, both included."""
    if not is_small(y) and (counting := _progression(x.known.value, axis)):
        start, step = counting
        ranges_between(s, y, start + step * first, start + step * last)


def indices_in_range(s: Solver, indices: Tensor, size: Size, negative: bool = True) -> None:
    """Every index whose value is known lies on an axis of this size."""
    span = known_span(s, indices)
    if span is None or not isinstance(indices.shape, tuple):
        return
    low, high = span
    inside = all_of(high < size, low >= (-size if negative else 0))
    empty = any_of(*(dim == 0 for dim in indices.shape))
    reason = "the indices {} to {} must lie on an axis of size {}"
    s.require(any_of(empty, inside), reason, low, high, size)


def keep_span(s: Solver, y: Tensor, x: Tensor) -> None:
    """Unless `y` is empty, it holds every element of `x` and no other."""
    if not is_small(y) and (span := known_span(s, x)):
        s.span(y, *span)


def is_small(tensor: Tensor) -> bool:
    """Whether each element can be a formula of its own, which says more than a span."""
    dims = tensor.shape
    if not isinstance(dims, tuple) or not all(isinstance(dim, int) for dim in dims):
        return False
    return bool(tensor.size <= limits.SYMBOLIC_ELEMENTS)
