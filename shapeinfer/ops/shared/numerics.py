"""Arithmetic that kernels share."""

from __future__ import annotations

import numpy as np

from shapeinfer.graph import FLOAT32, FLOAT64, STRING, Array, DType


def widened(x: Array) -> Array:
    """Floats narrower than 32 bits as float32, in which runtimes compute on them."""
    return x.astype(FLOAT32) if "float" in x.dtype.name and x.dtype.itemsize < 4 else x


def log_sum_exp(x: Array, axis: int | tuple[int, ...], keepdims: bool = True) -> Array:
    x = x.astype(np.promote_types(x.dtype, FLOAT32), copy=False)
    peak = np.max(x, axis, keepdims=True, initial=-np.inf)
    peak = np.where(np.isfinite(peak), peak, 0)
    y: Array = np.log(np.sum(np.exp(x - peak), axis, keepdims=True)) + peak
    return y if keepdims else np.squeeze(y, axis)


def zero_of(dtype: DType) -> Array:
    """What ops fill with: 0, False, or the empty string."""
    return np.array("", dtype) if dtype == STRING else np.zeros((), dtype)


def as_float(x: Array) -> Array:
    """As `widened`, but integers become float32 too."""
    return x if x.dtype == FLOAT64 else x.astype(FLOAT32, copy=False)


def added(x: Array, *terms: Array | None) -> Array:
    """The sum of the terms that are present."""
    return sum((as_float(term) for term in terms if term is not None), as_float(x))


def along_axis(vector: Array, axis: int, rank: int) -> Array:
    """Shaped so that it broadcasts along `axis` of a tensor of this rank."""
    return vector.reshape(vector.size, *[1] * (rank - 1 - axis % rank))


def overlaps(low: Array, high: Array, box: int, others: Array) -> Array:
    """The intersection over the union of one box with others, from each box's two corners."""
    sides = np.minimum(high[others], high[box]) - np.maximum(low[others], low[box])
    shared = np.prod(np.maximum(sides, 0), 1)
    areas = np.prod(high[others] - low[others], 1) + np.prod(high[box] - low[box])
    return np.asarray(shared / (areas - shared))
