"""Pooling that counts positions with the channels last."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from shapeinfer.graph import Array
from shapeinfer.ops.pooling import MaxPool


@dataclass(frozen=True)
class MaxPoolInterleaved(MaxPool):
    """Its positions count as if the channels came last, and unless `across_batch`, per sample."""

    with_indices: bool = True
    across_batch: bool = False

    def eval(self, x: Array) -> tuple[Array, Array]:
        y, positions = super().eval(x)
        sample, channel, *place = np.unravel_index(positions, x.shape)
        index = sample * self.across_batch, *place, channel
        return y, np.ravel_multi_index(index, (len(x), *x.shape[2:], x.shape[1]))
