"""A Squeeze without axes drops a batch of 1, and keeps any other. So the ranks after it change."""

from __future__ import annotations

from collections.abc import Sequence

from shapeinfer.dims import Size, same
from shapeinfer.graph import Declared, Graph, Node
from shapeinfer.ops.axes import RemoveAxes, Squeeze
from shapeinfer.ops.sources import Identity
from shapeinfer.rewrite import Patch
from shapeinfer.solution import Solution


def keeping_rows(fixed: Solution, places: dict[Node, int]) -> Graph:
    """The graph in which each of these Squeezes leaves the axis at its place."""
    patch = Patch(fixed.graph)
    for node, place in places.items():
        dims = enumerate(fixed[node.inputs[0]].shape or ())
        gone = tuple(
            axis for axis, dim in dims if dim is not None and same(dim, 1) and axis != place
        )
        patch.replace(node, RemoveAxes(gone) if gone else Identity(), node.inputs[:1])
    for name, declared in fixed.graph.stored.items():
        if name in fixed and name not in fixed.graph.inputs and not declared.container:
            patch.declare(name, Declared(declared.dtype, None))
    return patch.apply()


def grown_outputs(fixed: Solution, kept: Solution) -> list[str] | None:
    """The outputs that have gained an axis. None if more has changed than axes of size 1."""
    shapes = {name: (fixed[name].shape, kept[name].shape) for name in kept.tensors if name in fixed}
    if kept.conflicts or any(_long(old) != _long(new) for old, new in shapes.values()):
        return None
    grown = [name for name in fixed.graph.outputs if fixed[name].rank != kept[name].rank]
    is_bare = all(len(_long(fixed[name].shape)) == fixed[name].rank for name in grown)
    return grown if is_bare else None


def _long(shape: Sequence[Size | None] | None) -> list[str]:
    return [text for text in map(str, shape or ()) if text != "1"]


def squeezed(graph: Graph, outputs: Sequence[str]) -> Graph:
    """These outputs lose their batch where it is 1, as they did."""
    patch = Patch(graph)
    for name in outputs:
        patch.redirect_output(name, patch.add(Squeeze(), [name]))
        patch.declare(name, Declared(graph.stored.get(name, Declared()).dtype, None))
    return patch.apply()
