"""Arithmetic that kernels share."""

from __future__ import annotations

import numpy as np

from shapeinfer.graph import FLOAT32, STRING, Array, DType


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
