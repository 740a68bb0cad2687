"""What is known of containers beyond their facts: totals of items, and presence."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from shapeinfer.dims import Kind, Size, Test, same, total
from shapeinfer.graph import OptionalOf, SequenceOf
from shapeinfer.solver.records import Origin
from shapeinfer.solver.solver import Solver
from shapeinfer.solver.tensor import Tensor


@dataclass(frozen=True, eq=False, kw_only=True)
class Summed(SequenceOf):
    """`totals` has, for axes on which the items differ, the sum of their sizes."""

    totals: tuple[Size | None, ...]

    def map_sizes(self, change: Callable[[Any], Any]) -> SequenceOf:
        plain = super().map_sizes(change)
        totals = tuple(n if n is None or isinstance(n, int) else change(n) for n in self.totals)
        if plain is self and all(map(same, totals, self.totals)):
            return self
        return Summed(plain.length, plain.element, totals=totals)


def is_present(s: Solver, optional: Tensor) -> Test:
    """Whether it holds an element. All who ask of one optional get the same condition."""
    content = optional.known.content
    if not isinstance(content, OptionalOf) or content.present is not None:
        return not isinstance(content, OptionalOf) or bool(content.present)
    s.particulars.append(optional)
    source = optional
    while isinstance(source.origin, Tensor):
        source = source.origin
    if (key := (is_present, source)) not in s._named:
        s._named[key] = s._symbol(Kind.VALUE, Origin(s.step, optional), 0, 1)
    return s._named[key] >= 1


def total_along(sequence: SequenceOf, axis: int) -> Size | None:
    """The size that the items have on this axis when they are joined along it."""
    length, dims = sequence.length, sequence.element.shape
    if same(length, 0):
        return 0
    if sequence.blank or dims is None or axis >= len(dims):
        return None
    if (dim := dims[axis]) is not None:
        return None if length is None else dim * length
    if isinstance(sequence, Summed):
        return sequence.totals[axis]
    sizes = [item.shape and item.shape[axis] for item in sequence.items or ()]
    known = [size for size in sizes if size is not None and not isinstance(size, tuple)]
    return total(known) if sizes and len(known) == len(sizes) else None


def with_totals(sequence: SequenceOf, total_of: Callable[[int], Size | None]) -> SequenceOf:
    """`total_of` is asked for each axis that nothing else tells of."""
    if sequence.items is not None or sequence.blank:
        return sequence
    dims = enumerate(sequence.element.shape or ())
    totals = tuple(total_of(axis) if dim is None else None for axis, dim in dims)
    if all(size is None for size in totals):
        return sequence
    return Summed(sequence.length, sequence.element, totals=totals)
