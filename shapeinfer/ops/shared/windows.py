"""A window that slides over the spatial axes of a tensor: its relations, and its numpy views."""

from __future__ import annotations

import enum
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from shapeinfer.dims import Size, ceil_div
from shapeinfer.graph import Array
from shapeinfer.ops.shared.relations import window_count
from shapeinfer.solver import Solver


class AutoPad(enum.Enum):
    """Pad for one window a stride. The value is how much of an odd pad goes to the front."""

    SAME_UPPER = 0
    SAME_LOWER = 1


class WindowAxis(NamedTuple):
    stride: int
    dilation: int
    before: int
    after: int

    def reach(self, taps: Any) -> Any:
        """The length that a window of this many taps covers."""
        return self.dilation * (taps - 1) + 1


@dataclass(frozen=True)
class Window:
    """Each tuple has an entry for each spatial axis, or is empty for the default.

    `pads` lists all fronts and then all ends. `auto_pad` replaces it.
    """

    kernel: tuple[int, ...] = ()
    strides: tuple[int, ...] = ()
    dilations: tuple[int, ...] = ()
    pads: tuple[int, ...] = ()
    auto_pad: AutoPad | None = None
    ceil_mode: bool = False
    is_picky: bool = False  # as onnxruntime's pools are, which refuse some valid sizes

    @property
    def rank(self) -> int | None:
        """The number of spatial axes, where the window tells it."""
        return len(self.kernel or self.strides or self.dilations) or len(self.pads) // 2 or None

    def axes(self, rank: int) -> list[WindowAxis]:
        pads, ones = self.pads or (0,) * (2 * rank), (1,) * rank
        columns = self.strides or ones, self.dilations or ones, pads[:rank], pads[rank:]
        return [WindowAxis(*row) for row in zip(*columns, strict=True)]

    # Relations

    def check(self, s: Solver, kernel: Sequence[Size]) -> list[WindowAxis]:
        """The axes, once the window is found to suit a kernel of these sizes."""
        rank = len(kernel)
        lists = self.kernel, self.strides, self.dilations
        if any(len(part) not in (0, rank) for part in lists) or len(self.pads) not in (0, 2 * rank):
            s.reject("the kernel, strides, dilations and pads must suit {} spatial axes", rank)
        if min((*self.kernel, *self.strides, *self.dilations), default=1) < 1:
            s.reject("kernel sizes, strides and dilations must be positive")
        for stated, taps in zip(self.kernel, kernel):
            s.equals(taps, stated, "the weights must have the kernel's size")
        return self.axes(rank)

    def counts(
        self, s: Solver, sizes: Sequence[Size], kernel: Sequence[Size] | None = None
    ) -> list[Size]:
        """How many places the window takes along each axis. Weights bring their own `kernel`."""
        kernel = self.kernel if kernel is None else kernel
        if len(sizes) != len(kernel):
            s.reject("the kernel has {} spatial axes, and the input {}", len(kernel), len(sizes))
        return [
            self._count(s, size, s.simplify(taps), axis)
            for size, taps, axis in zip(sizes, kernel, self.check(s, kernel))
        ]

    def _count(self, s: Solver, size: Size, taps: Size, axis: WindowAxis) -> Size:
        if self.auto_pad is not None:
            return ceil_div(size, axis.stride)
        pads = axis.before, axis.after
        return window_count(s, size, taps, axis.stride, axis.dilation, pads, self.ceil_mode)

    # Kernels

    def padding(self, sizes: Sequence[int], kernel: Sequence[int]) -> list[tuple[int, int]]:
        """What goes before and after each axis, leaving aside the overhang of `ceil_mode`."""
        pairs = []
        for size, taps, axis in zip(sizes, kernel, self.axes(len(sizes)), strict=True):
            if self.auto_pad is None:
                pairs.append((axis.before, axis.after))
                continue
            needed = max(axis.reach(taps) - ((size - 1) % axis.stride + 1), 0)
            before = (needed + self.auto_pad.value) // 2
            pairs.append((before, needed - before))
        return pairs

    def view(self, x: Array, kernel: Sequence[int], fill: Any = 0, overhang: Any = None) -> Array:
        """`x[n, c, *spatial]` as `[n, c, *place, *tap]`, with `fill` in the padding.

        `overhang` is what lies past the padding under `ceil_mode`, if not `fill` too.
        """
        sizes, axes = x.shape[2:], self.axes(x.ndim - 2)
        pads = self.padding(sizes, kernel)
        reaches = [axis.reach(taps) for axis, taps in zip(axes, kernel)]
        x = _pad_spatial(x, pads, fill)
        if self.ceil_mode:
            extra = [
                (0, min(axis.stride - 1, reach - 1 - after))  # no window starts past the input
                for axis, reach, (_, after) in zip(axes, reaches, pads)
            ]
            x = _pad_spatial(x, extra, fill if overhang is None else overhang)
        windows: Array = sliding_window_view(x, reaches, tuple(range(2, x.ndim)))
        steps = [axis.stride for axis in axes] + [axis.dilation for axis in axes]
        return windows[tuple(slice(None, None, step) for step in (1, 1, *steps))]

    def overlap_add(self, windows: Array, sizes: Sequence[int], fronts: Sequence[int]) -> Array:
        """Sum `[n, c, *tap, *place]` into `[n, c, *sizes]`, dropping `fronts` from each axis."""
        rank = len(sizes)
        kernel, counts, axes = windows.shape[2:-rank], windows.shape[-rank:], self.axes(rank)
        full = [a.stride * (n - 1) + a.reach(taps) for a, n, taps in zip(axes, counts, kernel)]
        image = np.zeros((*windows.shape[:2], *full), windows.dtype)
        for tap in np.ndindex(kernel):
            places: Any = (
                slice(k * a.dilation, k * a.dilation + n * a.stride, a.stride)
                for k, a, n in zip(tap, axes, counts)
            )
            image[(..., *places)] += windows[(slice(None), slice(None), *tap)]
        margins = [(-front, size + front - n) for size, front, n in zip(sizes, fronts, full)]
        return _pad_spatial(image, margins, 0)


def _pad_spatial(x: Array, pads: Sequence[tuple[int, int]], fill: Any) -> Array:
    """Pad the axes after the first two. A negative pad crops."""
    if any(pad > 0 for pair in pads for pad in pair):
        grown = [(max(before, 0), max(after, 0)) for before, after in pads]
        x = np.pad(x, [(0, 0), (0, 0), *grown], constant_values=fill)
    return x[(..., *(slice(max(-a, 0), b if b < 0 else None) for a, b in pads))]
