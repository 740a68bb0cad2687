"""Pads that an export turned into numbers: TensorFlow's SAME, and filling up to a multiple."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from shapeinfer.dims import Dim, Size, ceil_div, maximum, same
from shapeinfer.dims.factoring import factorize
from shapeinfer.graph import Node
from shapeinfer.ops.axes import Transpose
from shapeinfer.ops.convolution import Conv
from shapeinfer.ops.padding import Pad
from shapeinfer.ops.pooling import AveragePool, LpPool, MaxPool
from shapeinfer.ops.quantized.products import ConvInteger, QLinearConv
from shapeinfer.ops.shared.windows import AutoPad, Window
from shapeinfer.rewrite.dynamic.layouts import Axis
from shapeinfer.rewrite.dynamic.rules.general import general
from shapeinfer.rewrite.dynamic.rules.segments import end_to_end
from shapeinfer.rewrite.dynamic.rules.table import Results, rule
from shapeinfer.rewrite.dynamic.site import Site
from shapeinfer.solution import Scope

CONVOLUTIONS = (Conv, ConvInteger, QLinearConv)
POOLS = (MaxPool, AveragePool, LpPool)
_SAME_DOUBT = (
    "the pads of strided windows are read as TensorFlow's SAME, which depends on the size; "
    "fixed pads would differ at sizes that the stride does not divide"
)


def weights_at(node: Node) -> int:
    return 3 if isinstance(node.op, QLinearConv) else 1


def kernel_of(scope: Scope, node: Node) -> tuple[Any, ...]:
    op: Any = node.op
    return tuple(op.window.kernel or (scope[node.inputs[weights_at(node)]].shape or ())[2:])


def window_of(site: Site) -> Window:
    """The node's window, with SAME where the export has turned that into numbers."""
    window: Window = site.op.window
    is_free = any(axis.is_free and not axis.has_batch for axis in site.axes()[2:])
    is_lopsided = _lopsided(site.scope, site.node, window.pads) if is_free else None
    if is_lopsided and not _pads_same(site):
        site.doubt("uneven pads of a strided window stay, though they may be TensorFlow's SAME")
    elif is_lopsided is not None and _pads_same(site):
        window = replace(window, pads=(), auto_pad=AutoPad.SAME_UPPER)
        site.set_op("the pads become SAME", replace(site.op, window=window))
        site.doubt(_SAME_DOUBT)
    return window


def _own_pads(node: Node) -> Sequence[int]:
    return node.op.window.pads if isinstance(node.op, (*CONVOLUTIONS, *POOLS)) else ()


def _lopsided(scope: Scope, node: Node, pads: Sequence[Size], shape: Any = None) -> bool | None:
    """None unless the pads are what SAME gives for the node's strided window."""
    if not isinstance(node.op, (*CONVOLUTIONS, *POOLS)):
        return None
    window, kernel = node.op.window, kernel_of(scope, node)
    sizes: Any = (shape or scope[node.inputs[0]].shape or ())[2:]
    if window.auto_pad or window.ceil_mode or max(window.dilations, default=1) > 1:
        return None
    if not all(isinstance(n, int) for n in (*sizes, *kernel, *pads)) or len(sizes) != len(kernel):
        return None
    if max(window.strides, default=1) == 1 or not any(pads):
        return None
    fronts, backs = zip(*replace(window, auto_pad=AutoPad.SAME_UPPER).padding(sizes, kernel))
    return fronts != backs if [*fronts, *backs] == list(pads) else None


def _padded_for(site: Site, node: Node) -> tuple[Node, bool] | None:
    """The strided window for which a Pad adds what SAME would, and whether that is lopsided."""
    scope = site.scope
    pads, shape = scope[node.inputs[1]].value, scope[node.inputs[0]].shape
    if pads is None or shape is None or pads.size != 2 * len(shape):
        return None
    front, back = pads.reshape(2, -1).tolist()
    for reader in site.readers(node.outputs[0]):
        found = _lopsided(scope, reader, front[2:] + back[2:], shape)
        if found is not None and not any(_own_pads(reader)):
            return reader, found
    return None


def _pads_same(site: Site) -> bool:
    """Even pads are also PyTorch's. One lopsided pair tells how the model pads.

    That is not so where the channels come first and the first window has no stride: some such
    networks write one fixed pad before each later stride.
    """
    key, scope = ("same", site.scope), site.scope
    if key not in site.context.memo:
        is_lopsided = any(
            (_padded_for(site, node) or (node, False))[1]
            if isinstance(node.op, Pad)
            else _lopsided(scope, node, _own_pads(node))
            for node in scope.nodes
        )
        site.context.memo[key] = is_lopsided and _starts_as_same_does(scope)
    return bool(site.context.memo[key])


def _starts_as_same_does(scope: Scope) -> bool:
    for node in scope.nodes:
        if isinstance(node.op, Transpose):
            return True
        if isinstance(node.op, (*CONVOLUTIONS, *POOLS)):
            return max(node.op.window.strides, default=1) > 1
    return False


@rule(Pad)
def _pad(site: Site) -> Results:
    pads, axes, space = site.elements(1), list(site.axes()), site.space
    if pads is None or not site.is_as_read(1):
        return general(site)
    listed = [k % len(axes) for k in (site.integers(3) if site.has(3) else range(len(axes)))]
    olds, reader = site.old_axes(), _padded_for(site, site.node)
    for at, k in enumerate(listed):
        axis, before, after = axes[k], pads[at], pads[at + len(listed)]
        if same(before, 0) and same(after, 0):
            continue
        if axis.has_batch:
            site.refuse("it would pad the rows of the batch", [axis])
        if not isinstance(before, int) or not isinstance(after, int) or min(before, after) < 0:
            axes[k] = site.sized(axis.size + before + after)
        elif not axis.is_free:
            axes[k] = olds[k]
        elif reader and _pads_same(site):
            before, after = _same_margins(site, reader[0], k - 2, axis.size)
            axes[k] = space.axis(axis.size + before + after)
            site.doubt(_SAME_DOUBT)
        else:
            axes[k] = _padded(site, k, axis, before, after)
            added = axes[k].size - axis.size
            before = added // 2 if before and not same(added, before + after) else before
            after = added - before
        axes[k] = axes[k].depending_on(*axis.knobs)
        pads[at], pads[at + len(listed)] = before, after
    site.set_sizes(1, "the pads become", pads)
    return [axes]


def _same_margins(site: Site, reader: Node, k: int, size: Size) -> tuple[Size, Size]:
    op: Any = reader.op
    stride, taps = op.window.strides[k], kernel_of(site.scope, reader)[k]
    needed = (ceil_div(size, stride) - 1) * stride + taps - size
    needed = needed if taps >= stride else maximum(needed, 0)
    return needed // 2, needed - needed // 2


def _padded(site: Site, k: int, axis: Axis, before: int, after: int) -> Axis:
    """The pads stay, unless a later node asks for a size that they fill up to."""
    plain = end_to_end([Axis.fixed(before), axis.settled(), Axis.fixed(after)], after > 0)
    assert plain is not None
    if not after or before not in (0, (before + after) // 2) or before == after:
        return plain
    alike = (a for a in site.seen(plain.old) if site.space.agree(a.size, plain.size))
    # A size that was rounded down to a multiple is filled up to what it was before.
    is_multiple = isinstance(axis.size, Dim) and factorize(axis.size)[0] > before + after
    default = next((a for a in alike if is_multiple and not same(a.size, plain.size)), plain)
    chosen = site.size(
        f"padded {k}", default, lambda wanted: wanted.is_free and not wanted.has_batch
    )
    if same(chosen.size, plain.size):
        site.doubt(f"a pad of {after} after {axis.size} stays, though it may fill up to some size")
    else:
        site.doubt(f"a pad of {after} after {axis.size} is read as filling up to {chosen.size}")
    return chosen
