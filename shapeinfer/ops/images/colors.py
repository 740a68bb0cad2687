"""Ops on images whose last axis holds red, green and blue."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from shapeinfer.graph import Array
from shapeinfer.ops.shared.bases import Labelled
from shapeinfer.solver import Solver, Tensor


def to_hsv(rgb: Array) -> Array:
    value, spread = rgb.max(-1), np.ptp(rgb, -1)
    red, green, blue = np.moveaxis(rgb, -1, 0) / np.where(spread > 0, spread, np.inf)
    sixths = np.choose(rgb.argmax(-1), [green - blue, blue - red + 2, red - green + 4])
    return np.stack([sixths / 6 % 1, spread / np.where(value > 0, value, np.inf), value], -1)


def to_rgb(hsv: Array) -> Any:
    hue, saturation, value = np.split(hsv, 3, -1)
    turns = (6 * hue + np.array([5, 3, 1])) % 6
    return value * (1 - saturation * np.minimum(turns, 4 - turns).clip(0, 1))


def shift_hue(rgb: Array, delta: Array) -> Any:
    return to_rgb(to_hsv(rgb) + delta * np.array([1, 0, 0]))


def scale_saturation(rgb: Array, factor: Array) -> Any:
    hsv = to_hsv(rgb)
    hsv[..., 1] = np.clip(hsv[..., 1] * factor, 0, 1)
    return to_rgb(hsv)


def scale_contrast(images: Array, factor: Array) -> Any:
    mean = images.mean((-3, -2), keepdims=True)
    return (images - mean) * factor + mean


@dataclass(frozen=True)
class Recolor(Labelled):
    """`kernel` takes the images, and the scalar if there is one."""

    label: str
    kernel: Callable[..., Any]
    channels: int | None = 3

    def rules(self, s: Solver, x: Tensor, amount: Tensor | None, y: Tensor) -> None:
        s.like(y, x)
        s.rank_at_least(x, 1)
        if self.channels is not None:
            s.equals(x.shape[-1], self.channels, "the last axis holds the colors")

    def eval(self, x: Array, amount: Array | None = None) -> Any:
        return (self.kernel(x) if amount is None else self.kernel(x, amount)).astype(x.dtype)
