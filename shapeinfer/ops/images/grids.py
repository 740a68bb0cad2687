"""Reading images at the points of a grid."""

from __future__ import annotations

import itertools
from dataclasses import dataclass

import numpy as np

from shapeinfer.dims import any_of
from shapeinfer.graph import INT64, Array, Op
from shapeinfer.ops.shared.numerics import widened
from shapeinfer.ops.shared.relations import image_rank
from shapeinfer.ops.shared.resampling import Sampling
from shapeinfer.solver import Rules, Solver, Tensor


@dataclass(frozen=True)
class GridSample(Op):
    """Read `[n, c, *spatial]` at the points `[n, *places, coordinate]`."""

    mode: str = "linear"  # or "nearest", or "cubic"
    padding: str = "zeros"  # or "border", or "reflection"
    align_corners: bool = False  # -1 and 1 are the centres of the outer pixels, not their edges
    spatial: int | None = None  # the number of spatial axes, where it is fixed

    def rules(self, s: Solver, x: Tensor, grid: Tensor, y: Tensor) -> Rules:
        s.equals(y.dtype, x.dtype)
        rank = yield from image_rank(s, self.spatial, x, grid, y)
        (batch, channels, *_), (grids, *places, width) = s.shape(x, rank), s.shape(grid, rank)
        s.equals(grids, batch, "each image has one grid")
        s.equals(width, rank - 2, "a point has one coordinate for each spatial axis")
        s.equals(y.shape, [batch, channels, *places])

    def eval(self, x: Array, grid: Array) -> Array:
        pixels = np.moveaxis(widened(x), 1, -1)
        images = np.arange(len(x)).reshape(len(grid), *[1] * (x.ndim - 2))
        points = np.moveaxis(grid.astype(float), -1, 0)[::-1]  # the last axis is listed first
        axes = [zip(*self._taps(at, size)) for at, size in zip(points, x.shape[2:], strict=True)]
        y = np.zeros((*grid.shape[:-1], x.shape[1]))
        for corner in itertools.product(*axes):
            indices, weights = zip(*corner)
            y += pixels[(images, *indices)] * np.prod(weights, 0)[..., None]
        return np.moveaxis(y, -1, 1).astype(x.dtype)

    def _taps(self, points: Array, size: int) -> tuple[Array, Array]:
        margin = 0 if self.align_corners else 1
        extent = size - 1 + margin
        sources = ((points + 1) * extent - margin) / 2
        if self.mode == "nearest":
            taps, weights = np.rint(sources).astype(int)[None], np.ones((1, *sources.shape))
        else:
            taps, weights = Sampling(self.mode).weighted_taps(sources)
        if self.padding == "zeros":
            weights = weights * ((taps >= 0) & (taps < size))
        elif self.padding == "reflection":
            taps = taps % max(2 * extent, 1)
            taps = np.minimum(taps, 2 * extent - margin - taps)
        return taps.clip(0, size - 1), weights


@dataclass(frozen=True)
class AffineGrid(Op):
    """The points at which affine maps sample images of the shape `size`."""

    def rules(self, s: Solver, maps: Tensor, size: Tensor, grid: Tensor) -> Rules:
        s.equals(grid.dtype, maps.dtype)
        s.equals(size.dtype, INT64)
        batch, spatial, columns = s.shape(maps, 3)
        s.equals(size.shape, [spatial + 2], "the size lists batch, channels and spatial axes")
        s.equals(columns, spatial + 1, "an affine map has one more column than rows")
        s.require(any_of(spatial == 2, spatial == 3), "there are 2 or 3 spatial axes")
        s.equals(grid.rank, spatial + 2)
        images, _, *places = yield s.given(size.elements)
        s.require(images == batch, "{} images need as many maps, and have {}", images, batch)
        s.equals(grid.shape, [batch, *places, spatial])
