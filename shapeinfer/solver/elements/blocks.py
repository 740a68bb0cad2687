"""Coordinates that fill a box, as exporters write an assignment to a slice."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from shapeinfer.dims import Dim, Size

if TYPE_CHECKING:
    from shapeinfer.solver.elements.probe import Probe
    from shapeinfer.solver.tensor import Tensor


class Edge(NamedTuple):
    """One coordinate of indices that count up from `start` along their `axis`, or stay there."""

    start: Size
    axis: int | None


Block = list[Edge]


def block_of(p: Probe, indices: Tensor) -> Block | None:
    *dims, depth = p.dims(indices)
    if not isinstance(depth, int):
        return None
    place, edges = list(map(p.symbols.position, dims)), []
    for column in range(depth):
        at = p.simplify(p.at(indices, [*place, column]))
        own = p.symbols.own(at)
        axis = next((a for a, i in enumerate(place) if own and i is own[0].dim), None)
        start = at if axis is None else at - place[axis]
        if p.symbols.own(start) or not p.proves(start >= 0):
            return None
        edges.append(Edge(start, axis))
    counting = sorted(edge.axis for edge in edges if edge.axis is not None)
    return edges if counting == [a for a, i in enumerate(place) if isinstance(i, Dim)] else None
