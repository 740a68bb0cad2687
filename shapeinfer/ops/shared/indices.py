"""What indices demand of the axis that they point into."""

from __future__ import annotations

from shapeinfer.dims import Size, all_of
from shapeinfer.solver import Solver, Tensor


def known_span(s: Solver, x: Tensor) -> tuple[Size, Size] | None:
    """The least and greatest element of a small tensor, where sizes alone decide them."""
    span = x.span
    return span if span is not None and s.is_formula(*span) else None


def on_axis(s: Solver, index: Size, size: Size) -> None:
    """One index, counted from either end."""
    inside = all_of(index < size, index >= -size)
    s.require(inside, "the index {} must lie on an axis of size {}", index, size)


def indices_in_range(
    s: Solver, indices: Tensor, size: Size, negative: bool = True, column: int | None = None
) -> None:
    reason = "the indices {} to {} must lie on an axis of size {}"
    s.each_within(indices, -size if negative else 0, size - 1, reason, size, column=column)
