"""Resizing of images `[batch, height, width, channels]` by wide filters."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from shapeinfer.graph import FLOAT32, Array, Op
from shapeinfer.solver import Rules, Solver, Tensor


@dataclass(frozen=True)
class FilteredResize(Op):
    """Each new pixel is a weighted mean of the old ones, by a key of `FILTERS`.

    Without `scale` and `shift`, the image is stretched to fill the result, and a pixel's weight
    is the area that it shares with the new one.
    """

    filter: str = "box"
    antialias: bool = True

    def rules(
        self,
        s: Solver,
        images: Tensor,
        size: Tensor,
        scale: Tensor | None,
        shift: Tensor | None,
        y: Tensor,
    ) -> Rules:
        s.equals(y.dtype, FLOAT32)
        batch, _, _, channels = s.shape(images, 4)
        s.equals(size.shape, [2], "an image has a height and a width")
        s.equals(y.shape, [batch, *(yield s.given(size.elements)), channels])

    def eval(
        self, images: Array, size: Array, scale: Array | None = None, shift: Array | None = None
    ) -> Any:
        matrices = [
            _areas(old, new)
            if scale is None or shift is None
            else self._weights(old, new, scale[axis], shift[axis])
            for axis, (old, new) in enumerate(zip(images.shape[1:3], size.tolist()))
        ]
        return np.einsum("ah,bw,nhwc->nabc", *matrices, images, optimize=True).astype(FLOAT32)

    def _weights(self, old: int, new: int, scale: float, shift: float) -> Array:
        centers = (np.arange(new)[:, None] + 0.5 - shift) / scale
        distances = np.abs(np.arange(old) + 0.5 - centers) * min(scale if self.antialias else 1, 1)
        weights = FILTERS[self.filter](distances) * ((centers >= 0) & (centers <= old))
        totals = weights.sum(1, keepdims=True)
        return np.asarray(weights / np.where(totals, totals, 1))


def _areas(old: int, new: int) -> Array:
    edges, pixels = np.arange(new + 1)[:, None] * old / new, np.arange(old)
    shared = np.minimum(edges[1:], pixels + 1) - np.maximum(edges[:-1], pixels)
    return np.asarray(np.maximum(shared, 0) * new / old)


def _lanczos(radius: int) -> Callable[[Array], Any]:
    return lambda d: np.sinc(d) * np.sinc(d / radius) * (d <= radius)


def _cubic(b: float, c: float) -> Callable[[Array], Any]:
    """The family of Mitchell and Netravali."""
    near = (12 - 9 * b - 6 * c, -18 + 12 * b + 6 * c, 0, 6 - 2 * b)
    far = (-b - 6 * c, 6 * b + 30 * c, -12 * b - 48 * c, 8 * b + 24 * c)
    return lambda d: np.select([d < 1, d < 2], [np.polyval(near, d), np.polyval(far, d)]) / 6


FILTERS: dict[str, Callable[[Array], Any]] = {
    **{f"lanczos{radius}": _lanczos(radius) for radius in (1, 3, 5)},
    "box": lambda d: np.heaviside(0.5 - d, 0.5),
    "gaussian": lambda d: np.exp(-2 * d * d) * (d < 1.5),
    "keyscubic": _cubic(0, 0.5),
    "mitchellcubic": _cubic(1 / 3, 1 / 3),
    "triangle": lambda d: np.maximum(1 - d, 0),
}
