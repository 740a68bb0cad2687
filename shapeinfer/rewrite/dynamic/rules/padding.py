"""Pads that an export turned into numbers: TensorFlow's SAME, and filling up to a multiple."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from shapeinfer.dims import Dim, Size, ceil_div, maximum, same
from shapeinfer.dims.factoring import factorize
from shapeinfer.graph import Node, Op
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
    if is_lopsided is None:
        return window
    is_padded = any(window.pads)
    if not is_padded and not _would_pad(site.scope, site.node):
        return window
    if is_converted(site) or (is_padded and _pads_same(site)):
        window = replace(window, pads=(), auto_pad=AutoPad.SAME_UPPER)
        site.set_op("the pads become SAME", replace(site.op, window=window))
        site.doubt(_SAME_DOUBT)
    elif is_lopsided:
        site.doubt("uneven pads of a strided window stay, though they may be TensorFlow's SAME")
    return window


def _would_pad(scope: Scope, node: Node) -> bool:
    return any(not same(taps, 1) for taps in kernel_of(scope, node))


def is_converted(site: Site) -> bool:
    """Whether the file states pads only where the source said SAME, even if they are all 0.

    Such a file turns its channels to the front or has lopsided pads, and leaves out the defaults
    of some window. PyTorch states them all, so that its pads tell nothing.
    """
    key = ("converted", site.scope)
    if key not in site.context.memo:
        ops = [node.op for node in site.scope.nodes]
        is_terse = any(
            not op.window.auto_pad
            and not (op.window.pads and (op.window.dilations or isinstance(op, AveragePool)))
            for op in ops
            if isinstance(op, (*CONVOLUTIONS, *POOLS))
        )
        is_turned = isinstance(_first_window_or_turn(site.scope), Transpose)
        is_same = _pads_same(site)
        site.context.memo[key] = (is_terse and (is_turned or is_same)) or (is_turned and is_same)
    return bool(site.context.memo[key])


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
    if max(window.strides, default=1) == 1 or not pads:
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
        if found is not None and pads.any() and not any(_own_pads(reader)):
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
        first: Any = _first_window_or_turn(scope)
        site.context.memo[key] = is_lopsided and (
            isinstance(first, Transpose) or max(first.window.strides, default=1) > 1
        )
    return bool(site.context.memo[key])


def _first_window_or_turn(scope: Scope) -> Op | None:
    kinds = (Transpose, *CONVOLUTIONS, *POOLS)
    return next((node.op for node in scope.nodes if isinstance(node.op, kinds)), None)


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
            if axis.is_free and not axis.has_batch and axis.old > 1:
                axes[k] = _unpadded(site, k, axis)
                pads[at + len(listed)] = axes[k].size - axis.size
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
        site.doubt(f"a pad of {after} after {axis.size} stays, though it may fill it up", [1])
    else:
        site.doubt(
            f"a pad of {after} after {axis.size} is read as filling up to {chosen.size}", [1]
        )
    return chosen


def _unpadded(site: Site, k: int, axis: Axis) -> Axis:
    """A pad of 0 may have been computed. It fills up to a size that a later node asks for."""

    def fills_up(wanted: Axis) -> bool:
        is_rounded_down = isinstance(axis.size, Dim) and factorize(axis.size)[0] > 1
        return is_rounded_down and site.space.agree(wanted.size, axis.size)

    chosen = site.size(f"padded {k}", axis, fills_up)
    if not same(chosen.size, axis.size):
        site.doubt(f"a pad of 0 after {axis.size} is read as filling up to {chosen.size}", [1])
    return chosen.depending_on(*axis.knobs)
