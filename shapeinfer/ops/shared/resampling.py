"""The kernel of every resize: interpolation along one axis at a time."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from shapeinfer.graph import Array
from shapeinfer.ops.shared.numerics import along_axis, widened


class Stretch(NamedTuple):
    """How one axis changes."""

    old: int
    new: int
    scale: float | None = None  # None: exactly new / old
    start: float = 0.0  # the region that "tf_crop_and_resize" reads, as shares of the axis
    end: float = 1.0

    @property
    def factor(self) -> float:
        return self.new / self.old if self.scale is None else self.scale

    def unscaled(self, positions: Array) -> Array:
        return positions * self.old / self.new if self.scale is None else positions / self.scale


def _half_pixel(i: Array, axis: Stretch) -> Array:
    return axis.unscaled(i + 0.5) - 0.5


def _cropped(i: Array, axis: Stretch) -> Array:
    share = i / (axis.new - 1) if axis.new > 1 else i + 0.5
    return (axis.start + share * (axis.end - axis.start)) * (axis.old - 1)


# Where on the old axis each position of the new one lies.
COORDINATES: dict[str, Callable[[Array, Stretch], Array]] = {
    "half_pixel": _half_pixel,
    "half_pixel_symmetric": lambda i, a: _half_pixel(i, a) + (a.old - a.new / a.factor) / 2,
    "pytorch_half_pixel": lambda i, a: _half_pixel(i, a) if a.new > 1 else i,
    "align_corners": lambda i, a: i * (a.old - 1) / max(a.new - 1, 1),
    "asymmetric": lambda i, a: a.unscaled(i),
    "tf_half_pixel_for_nn": lambda i, a: a.unscaled(i + 0.5),
    "tf_crop_and_resize": _cropped,
}
ROUNDINGS: dict[str, Callable[[Array, Stretch], Array]] = {
    "round_prefer_floor": lambda x, _: np.ceil(x - 0.5),
    "round_prefer_ceil": lambda x, _: np.floor(x + 0.5),
    "floor": lambda x, _: np.floor(x),
    "ceil": lambda x, _: np.ceil(x),
    "ceil_if_shrinking": lambda x, a: np.ceil(x) if a.factor < 1 else np.floor(x),
}


@dataclass(frozen=True)
class Sampling:
    mode: str = "nearest"  # or "linear", or "cubic"
    coordinates: str = "half_pixel"  # a key of COORDINATES
    rounding: str = "round_prefer_floor"  # a key of ROUNDINGS, for "nearest"
    cubic_coefficient: float = -0.75
    exclude_outside: bool = False  # taps past the edge get no weight, instead of the edge's value
    antialias: bool = False
    extrapolation: float = 0.0  # outside the input, for "tf_crop_and_resize"

    @property
    def crops(self) -> bool:
        return self.coordinates == "tf_crop_and_resize"

    def resample(self, x: Array, stretches: dict[int, Stretch]) -> Array:
        """`x`, in its own dtype, with each of these axes stretched."""
        shape = [stretches[a].new if a in stretches else n for a, n in enumerate(x.shape)]
        if 0 in shape:
            return np.empty(shape, x.dtype)
        y, outside = x, np.zeros((), bool)
        if self.mode != "nearest":
            y = x.astype(float) if x.dtype.kind in "iu" else widened(x)
        for axis, stretch in stretches.items():
            positions = np.arange(stretch.new, dtype=float)
            sources = COORDINATES[self.coordinates](positions, stretch)
            if stretch.new != stretch.old or not np.allclose(sources, positions, 0, 1e-9):
                y = self._along(y, axis, sources, stretch)
            if self.crops:
                outside = outside | along_axis(
                    (sources < 0) | (sources > stretch.old - 1), axis, x.ndim
                )
        if outside.any():
            y = np.where(outside, np.array(self.extrapolation).astype(y.dtype), y)
        if y.dtype != x.dtype and x.dtype.kind in "iu":
            y = np.rint(y).clip(np.iinfo(x.dtype).min, np.iinfo(x.dtype).max)
        return y.astype(x.dtype, copy=False)

    def _along(self, x: Array, axis: int, sources: Array, stretch: Stretch) -> Array:
        if self.mode == "nearest":
            nearest = ROUNDINGS[self.rounding](sources, stretch)
            return x.take(nearest.astype(int), axis, mode="clip")
        squeeze = min(stretch.factor, 1) if self.antialias else 1
        taps, weights = self.weighted_taps(sources, squeeze)
        if self.exclude_outside:
            weights *= (taps >= 0) & (taps < stretch.old)
        weights = (weights / np.where(weights.any(0), weights.sum(0), 1)).astype(x.dtype)
        terms = (
            x.take(t, axis, mode="clip") * along_axis(w, axis, x.ndim)
            for t, w in zip(taps, weights)
        )
        return np.asarray(sum(terms, next(terms)))

    def weighted_taps(self, sources: Array, squeeze: float = 1) -> tuple[Array, Array]:
        """The indices that each position is interpolated from, and their weights: `[tap, ...]`."""
        radius = int(np.ceil((1 if self.mode == "linear" else 2) / squeeze))
        taps = np.add.outer(np.arange(1 - radius, 1 + radius), np.floor(sources).astype(int))
        distance, a = np.abs(taps - sources) * squeeze, self.cubic_coefficient
        if self.mode == "linear":
            return taps, np.maximum(1 - distance, 0)
        near = (distance - 1) * ((a + 2) * distance**2 - distance - 1)
        far = a * (distance - 1) * (distance - 2) ** 2
        return taps, np.select([distance <= 1, distance < 2], [near, far])
