"""Ops that cut regions out of images."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from shapeinfer.dims import all_of
from shapeinfer.graph import FLOAT32, INT32, INT64, Array, DType, Op
from shapeinfer.ops.shared.indices import indices_in_range
from shapeinfer.ops.shared.numerics import widened
from shapeinfer.ops.shared.operands import shaped, typed
from shapeinfer.ops.shared.relations import with_dim
from shapeinfer.ops.shared.resampling import Sampling, Stretch
from shapeinfer.solver import Rules, Solver, Tensor


@dataclass(frozen=True)
class RoiAlign(Op):
    """Resample boxes, each from the image that `sources` names, to one size."""

    height: int
    width: int
    scale: float = 1.0  # from the boxes' coordinates to the image's
    samples: int = 0  # along each side of a bin; 0: about one a pixel
    takes_max: bool = False
    shifts: bool = True  # by half a pixel. Without that, a box is at least one pixel large.

    def rules(self, s: Solver, x: Tensor, boxes: Tensor, sources: Tensor, y: Tensor) -> None:
        s.same_dtype(x, boxes, y)
        s.equals(sources.dtype, INT64)
        (batch, channels, _, _), (count, corners) = s.shape(x, 4), s.shape(boxes, 2)
        s.equals(corners, 4, "a box has four coordinates")
        s.equals(sources.shape, [count], "each box is in one image")
        indices_in_range(s, sources, batch, negative=False)
        s.equals(y.shape, [count, channels, self.height, self.width])

    def eval(self, x: Array, boxes: Array, sources: Array) -> Array:
        y = np.zeros((len(boxes), x.shape[1], self.height, self.width), x.dtype)
        corners = widened(boxes) * np.float32(self.scale) - np.float32(self.shifts / 2)
        for pooled, (left, top, right, bottom), source in zip(y, corners, sources, strict=True):
            if source < 0:
                raise IndexError(f"there is no image {source}")
            rows, row_weights = self._taps(top, bottom, self.height, x.shape[2])
            columns, column_weights = self._taps(left, right, self.width, x.shape[3])
            if rows.size and columns.size:
                # As in the spec, the maximum is that of the weighted taps, not of the samples.
                taps = x[source][:, rows[:, None, :, None], columns[None, :, None, :]]
                taps = taps * (row_weights[:, None, :, None] * column_weights[None, :, None, :])
                pooled[...] = taps.max((3, 4)) if self.takes_max else 4 * taps.mean((3, 4))
        return y

    def _taps(self, start: float, stop: float, bins: int, size: int) -> tuple[Array, Array]:
        """For each bin, the two pixels beside each of its samples, and their weights."""
        step = (stop - start if self.shifts else max(stop - start, 1)) / bins
        count = self.samples if self.samples > 0 else max(math.ceil(step), 0)
        at = start + (np.arange(bins)[:, None] + (np.arange(count) + 0.5) / max(count, 1)) * step
        inside, at = (at >= -1) & (at <= size), at.clip(0, size - 1)
        low = at.astype(int)
        pixels = np.hstack([low, np.minimum(low + 1, size - 1)])
        return pixels, np.hstack([inside * (low + 1 - at), inside * (at - low)])


@dataclass(frozen=True)
class MaxRoiPool(Op):
    """Max-pool boxes `[image, x1, y1, x2, y2]` to one size."""

    height: int
    width: int
    scale: float = 1.0  # from the boxes' coordinates to the image's

    def rules(self, s: Solver, x: Tensor, boxes: Tensor, y: Tensor) -> None:
        s.same_dtype(x, boxes, y)
        count, fields = s.shape(boxes, 2)
        s.equals(fields, 5, "a box has an image and four coordinates")
        s.may_fail("each box in {} must name an image of the batch", boxes)
        s.equals(y.shape, [count, s.shape(x, 4)[1], self.height, self.width])

    def eval(self, x: Array, boxes: Array) -> Array:
        y = np.zeros((len(boxes), x.shape[1], self.height, self.width), x.dtype)
        scaled = boxes[:, 1:].astype(np.float32) * np.float32(self.scale)
        corners = np.trunc(scaled + np.copysign(0.5, scaled)).astype(int).tolist()
        for pooled, source, (left, top, right, bottom) in zip(y, boxes[:, 0], corners):
            rows, columns = _bins(top, bottom, self.height), _bins(left, right, self.width)
            for i, j in np.ndindex(self.height, self.width):
                if (region := x[int(source), :, rows[i], columns[j]]).size:
                    pooled[:, i, j] = region.max((1, 2))
        return y


def _bins(first: int, last: int, count: int) -> list[slice]:
    """Slices, which may overlap, that cover `first` to `last` in `count` even parts."""
    step = np.float32(max(last - first + 1, 1) / count)
    edges = np.arange(count + 1, dtype=np.float32) * step
    starts, stops = first + np.floor(edges[:-1]), first + np.ceil(edges[1:])
    return [slice(max(int(a), 0), max(int(b), 0)) for a, b in zip(starts, stops)]


@dataclass(frozen=True)
class CropAndResize(Op):
    """Boxes `[top, left, bottom, right]`, in shares of their image's size, sampled on one grid."""

    mode: str = "linear"  # or "nearest"
    outside: float = 0.0
    channels_last: bool = True
    dtype: DType | None = FLOAT32  # of the boxes and the result; None: the images'

    def rules(
        self, s: Solver, x: Tensor, boxes: Tensor, sources: Tensor, size: Tensor, y: Tensor
    ) -> Rules:
        s.equals(y.dtype, x.dtype if self.dtype is None else self.dtype)
        s.same_dtype(y, boxes)
        typed(s, INT32, sources, size)
        (count,), axis = s.shape(sources, 1), 3 if self.channels_last else 1
        shaped(s, [count, 4], "each box has four sides and one image", boxes)
        indices_in_range(s, sources, s.shape(x, 4)[0], negative=False)
        shaped(s, [2], "a crop has a height and a width", size)
        s.equals(y.shape, with_dim([count, *s.shape(y, 4)[1:]], axis, s.shape(x, 4)[axis]))
        sizes = yield s.given(size.elements)
        s.equals(y.shape, [None, *sizes, None] if self.channels_last else [None, None, *sizes])

    def eval(self, x: Array, boxes: Array, sources: Array, size: Array) -> Array:
        sampling = Sampling(
            self.mode, "tf_crop_and_resize", "round_prefer_ceil", extrapolation=self.outside
        )
        images, sizes = x if self.channels_last else np.moveaxis(x, 1, 3), size.tolist()
        dtype = x.dtype if self.dtype is None else self.dtype
        y = np.empty((len(boxes), *sizes, images.shape[3]), dtype)
        for crop, box, source in zip(y, boxes.tolist(), sources, strict=True):
            image = images[source].astype(dtype)
            axes = {a: Stretch(image.shape[a], sizes[a], None, box[a], box[a + 2]) for a in (0, 1)}
            crop[...] = sampling.resample(image, axes)
        return y if self.channels_last else np.moveaxis(y, 3, 1)


@dataclass(frozen=True)
class Crop(Op):
    """Cuts `border` (left, top, right, bottom) off an image, or keeps `size` from its corner."""

    border: tuple[int, ...]
    size: tuple[int, ...] = ()

    def rules(self, s: Solver, x: Tensor, y: Tensor) -> None:
        s.same_dtype(x, y)
        (batch, channels, height, width), (left, top, right, bottom) = s.shape(x, 4), self.border
        rows, columns = self.size or (height - top - bottom, width - left - right)
        fits = all_of(top + rows <= height, left + columns <= width)
        s.require(fits, "the crop must lie inside the image")
        s.equals(y.shape, [batch, channels, rows, columns])

    def eval(self, x: Array) -> Array:
        left, top, right, bottom = self.border
        rows, columns = self.size or (x.shape[2] - top - bottom, x.shape[3] - left - right)
        return x[:, :, top : top + rows, left : left + columns]
