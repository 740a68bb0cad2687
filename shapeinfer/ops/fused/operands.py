"""What the fused ops ask of their many optional operands."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from shapeinfer.dims import Size
from shapeinfer.graph import FLOAT32, FLOAT64, Array, DType
from shapeinfer.solver import Solver, Tensor
from shapeinfer.solver.records import Rejected


def shaped(s: Solver, dims: Sequence[Size | None], reason: str, *tensors: Tensor | None) -> None:
    """Each tensor that is present has these dims. None stands for any size."""
    for tensor in tensors:
        if tensor is not None:
            s.equals(s.shape(tensor, len(dims)), dims, reason)


def typed(s: Solver, dtype: DType, *tensors: Tensor | None) -> None:
    for tensor in tensors:
        if tensor is not None:
            s.equals(tensor.dtype, dtype)


def single(s: Solver, *tensors: Tensor | None) -> None:
    for tensor in tensors:
        if tensor is not None and not s.require(tensor.size == 1, "{} must be one number", tensor):
            raise Rejected


def together(s: Solver, what: str, *tensors: Tensor | None) -> None:
    if len({tensor is None for tensor in tensors}) > 1:
        s.reject("{} must be given together or not at all", what)


def wide(x: Array) -> Array:
    """In the float type that kernels compute in."""
    return x if x.dtype == FLOAT64 else x.astype(FLOAT32, copy=False)


def added(x: Array, *terms: Array | None) -> Array:
    """The sum of the terms that are present."""
    return sum((wide(term) for term in terms if term is not None), wide(x))


def softmax(x: Array, floor: Array | float = -np.inf) -> Array:
    """Over the last axis, with 0 for a row that is all masked. `floor` is one more logit."""
    top = np.maximum(x.max(-1, keepdims=True, initial=np.finfo(x.dtype).min), floor)
    weights = np.exp(x - top)
    total = weights.sum(-1, keepdims=True) + np.exp(floor - top)
    return np.asarray(weights / np.where(total == 0, 1, total), x.dtype)


def rms_normalized(x: Array, weight: Array, epsilon: float) -> Array:
    x = wide(x)
    return np.asarray(x / np.sqrt(np.mean(x * x, -1, keepdims=True) + epsilon) * wide(weight))
