"""What ops with many optional operands ask of them."""

from __future__ import annotations

from collections.abc import Sequence

from shapeinfer.dims import Size
from shapeinfer.graph import DType
from shapeinfer.solver import Rules, Solver, Tensor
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


def with_last_dim(s: Solver, y: Tensor, x: Tensor, size: Size) -> Rules:
    """`y` is like `x` but for its last axis. Use it with `yield from`."""
    s.same_dtype(x, y)
    dims = yield s.given(x.shape, meanwhile=lambda: s.equals(y.rank, x.rank))
    s.equals(y.shape, [*dims[:-1], size])
