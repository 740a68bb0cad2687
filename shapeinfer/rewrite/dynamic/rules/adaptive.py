"""Pooling to a fixed number of cells, which an export turns into a window of a fixed size."""

from __future__ import annotations

from typing import Any

import numpy as np

from shapeinfer.dims import Size, ceil_div
from shapeinfer.graph import DType, Node
from shapeinfer.ops.arithmetic import Div, Sub
from shapeinfer.ops.axes import Transpose
from shapeinfer.ops.casts import Cast
from shapeinfer.ops.linalg import MatMul
from shapeinfer.ops.logical import Comparison
from shapeinfer.ops.pooling import AveragePool, GlobalPool, MaxPool
from shapeinfer.ops.reductions import Reduce
from shapeinfer.ops.sources import Range
from shapeinfer.rewrite.dynamic.editing import Editor
from shapeinfer.rewrite.dynamic.rules.table import Results
from shapeinfer.rewrite.dynamic.site import Site

_FEW = 8


def _cells(site: Site, node: Node) -> tuple[Any, ...] | None:
    """The size of a pool's result, if its window is what adaptive pooling to it would have."""
    if not isinstance(node.op, AveragePool | MaxPool | GlobalPool | Reduce):
        return None
    sizes, cells = ((site.scope[n].shape or ())[2:] for n in (node.inputs[0], node.outputs[0]))
    if isinstance(node.op, GlobalPool | Reduce):
        return cells if cells == (1,) * len(sizes) else None
    window = node.op.window
    for size, count, taps, way in zip(sizes, cells, window.kernel, window.axes(len(sizes))):
        if not isinstance(size, int) or not isinstance(count, int) or way.before or way.after:
            return None
        stride = size // count
        if taps != size - (count - 1) * stride or (count > 1 and way.stride != stride):
            return None
    return cells


def is_adaptive(site: Site) -> bool:
    """Whether it averages single elements, which nobody writes, or is a level of a pyramid."""
    if isinstance(site.op, AveragePool) and set(site.op.window.kernel) == {1}:
        return _cells(site, site.node) is not None
    grids = {cells for node in site.readers(site.node.inputs[0]) if (cells := _cells(site, node))}
    return _cells(site, site.node) is not None and len(grids) > 1 and max(min(grids)) <= 2


def few_cells(site: Site) -> list[Size] | None:
    """The cells of an average whose wide windows tile a freed axis a few times."""
    op, cells = site.op, _cells(site, site.node)
    if not isinstance(op, AveragePool) or op.window.ceil_mode or op.window.auto_pad or not cells:
        return None
    for axis, taps, count in zip(site.axes()[2:], op.window.kernel, cells):
        if axis.is_free and taps > 2 and 1 < count <= _FEW and axis.old == taps * count:
            return list(cells)
    return None


def adaptive_pool(site: Site) -> Results:
    axes, olds, dtype = site.axes(), site.old_axes(), site.fact(0).dtype
    cells = [axis.size for axis in olds[2:]]
    if not isinstance(site.op, AveragePool) or len(axes) > 4 or dtype is None:
        site.refuse(f"it pools to {cells} cells, which no window of a fixed size does")

    def edit(editor: Editor) -> None:
        across = _averaging(editor, axes[-1].size, olds[-1].old, dtype)
        editor.become(MatMul(), editor.inputs[0], editor.add(Transpose((1, 0)), across))
        if len(axes) == 4:
            down = _averaging(editor, axes[2].size, olds[2].old, dtype)
            editor.become(MatMul(), down, editor.add(editor.op, *editor.inputs))

    site.edit(f"it averages over {cells} cells, by products with weights", edit)
    site.doubt(f"a pool is read as adaptive, to {cells} cells")
    return [[*axes[:2], *olds[2:]]]


def _averaging(editor: Editor, size: Size, cells: int, dtype: DType) -> str:
    """A matrix `[cells, size]`. Cell `i` reaches from `i * size / cells` to the next, outwards."""
    starts = editor.tensor([size * i // cells for i in range(cells)], (cells, 1), dtype)
    ends = editor.tensor([ceil_div(size * (i + 1), cells) for i in range(cells)], (cells, 1), dtype)
    places = editor.add(Range(), np.array(0), editor.tensor([size], ()), np.array(1))
    places = editor.add(Cast(dtype), places)
    below = [
        editor.add(Cast(dtype), editor.add(Comparison("<"), places, b)) for b in (ends, starts)
    ]
    return editor.add(Div(), editor.add(Sub(), *below), editor.add(Sub(), ends, starts))
