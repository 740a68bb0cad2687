"""Matrix products, and other ops on the last two axes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from shapeinfer.dims import Size, all_of, choose, maximum
from shapeinfer.graph import FLOAT64, Array, DType, Op, Operand
from shapeinfer.ops.shared.indices import indices_in_range
from shapeinfer.ops.shared.numerics import widened, zero_of
from shapeinfer.ops.shared.operands import shaped
from shapeinfer.ops.shared.relations import broadcast_shapes, broadcasts_to
from shapeinfer.solver import Rules, Solver, Tensor

_INNER = "the inner sizes of a matrix product must agree"


def matmul_shape(s: Solver, a: Sequence[Size], b: Sequence[Size]) -> list[Size]:
    """The dims of numpy's `a @ b`."""
    if not a or not b:
        s.reject("a matrix product takes no scalar")
    s.equals(a[-1], b[-2] if len(b) > 1 else b[0], _INNER)
    return [*broadcast_shapes(s, a[:-2], b[:-2]), *a[-2:-1], *b[1:][-1:]]


def matmul_rank(s: Solver, a: Tensor, b: Tensor, y: Tensor) -> None:
    s.rank_at_least(a, 1)
    s.rank_at_least(b, 1)
    is_stacked = all_of(a.rank > 2, b.rank > 2)
    s.equals(y.rank, choose(is_stacked, maximum(a.rank, b.rank), a.rank + b.rank - 2))


def matmul(s: Solver, a: Tensor, b: Tensor, y: Tensor) -> Rules:
    """`y` has the shape of `a @ b`, whichever ranks are known. Use it with `yield from`."""
    left, right = yield s.given(a.shape, b.shape, meanwhile=lambda: matmul_rank(s, a, b, y))
    s.equals(y.shape, matmul_shape(s, left, right))


def matmul_cost(a: Operand, y: Operand) -> Size:
    return y.size * a.shape[-1]


@dataclass(frozen=True)
class MatMul(Op):
    def rules(self, s: Solver, a: Tensor, b: Tensor, y: Tensor) -> Rules:
        s.same_dtype(a, b, y)
        yield from matmul(s, a, b, y)

    def cost(self, a: Operand, b: Operand, y: Operand) -> Size:
        return matmul_cost(a, y)

    def eval(self, a: Array, b: Array) -> Any:
        return np.asarray(widened(a) @ widened(b)).astype(a.dtype, copy=False)


@dataclass(frozen=True)
class Gemm(Op):
    """`alpha * a @ b + beta * c` of matrices, either of which may come transposed.

    With `any_rank`, `a` may be a vector, or a stack of matrices.
    """

    transpose_a: bool = False
    transpose_b: bool = False
    alpha: float = 1.0
    beta: float = 1.0
    any_rank: bool = False

    def rules(self, s: Solver, a: Tensor, b: Tensor, c: Tensor | None, y: Tensor) -> Rules:
        s.same_dtype(a, b, c, y)
        right = s.shape(b, 2)[:: -1 if self.transpose_b else 1]
        s.equals(y.rank, a.rank)
        left = (yield s.given(a.shape)) if self.any_rank else s.shape(a, 2)
        if self.transpose_a:
            left = left[:-2] + left[-2:][::-1]
        s.equals(y.shape, dims := matmul_shape(s, left, right))
        if c is not None:
            broadcasts_to(s, (yield s.given(c.shape)), dims, "the bias")

    def cost(self, a: Operand, b: Operand, c: Operand | None, y: Operand) -> Size:
        return y.size * b.shape[1 if self.transpose_b else 0]

    def eval(self, a: Array, b: Array, c: Array | None = None) -> Any:
        left = a.swapaxes(-1, -2) if self.transpose_a and a.ndim > 1 else a
        y = widened(left) @ widened(b.T if self.transpose_b else b)
        if self.alpha != 1:
            y = y * self.alpha
        if c is not None and self.beta:
            y = y + np.broadcast_to(c if self.beta == 1 else widened(c) * self.beta, y.shape)
        return y.astype(a.dtype, copy=False)


@dataclass(frozen=True)
class Trilu(Op):
    """Keep the triangle above diagonal `k`, or the one below it, that diagonal included."""

    upper: bool = True

    def rules(self, s: Solver, x: Tensor, k: Tensor | None, y: Tensor) -> None:
        s.like(y, x)
        s.rank_at_least(x, 2)
        if k is not None:
            s.equals(k.size, 1, "the diagonal is one number")

    def eval(self, x: Array, k: Array | None = None) -> Any:
        distance = np.arange(x.shape[-1]) - np.arange(x.shape[-2])[:, None]
        diagonal = 0 if k is None else k.item()
        kept = distance >= diagonal if self.upper else distance <= diagonal
        return np.where(kept, x, zero_of(x.dtype))


@dataclass(frozen=True)
class EyeLike(Op):
    """Ones on diagonal `k`. Without a `dtype`, the input's."""

    k: int = 0
    dtype: DType | None = None

    def rules(self, s: Solver, x: Tensor, y: Tensor) -> None:
        s.equals(y.dtype, x.dtype if self.dtype is None else self.dtype)
        s.equals(y.shape, s.shape(x, 2))

    def eval(self, x: Array) -> Any:
        rows, columns = x.shape
        return np.eye(rows, columns, self.k, x.dtype if self.dtype is None else self.dtype)


@dataclass(frozen=True)
class GroupedMatMul(Op):
    """Each row times the matrices that its row of `groups` selects."""

    transpose_b: bool = False

    def rules(
        self, s: Solver, x: Tensor, weights: Tensor, groups: Tensor, bias: Tensor | None, y: Tensor
    ) -> None:
        s.same_dtype(x, weights, bias, y)
        count, *matrix = s.shape(weights, 3)
        rows, columns = matmul_shape(s, s.shape(x, 2), matrix[:: -1 if self.transpose_b else 1])
        s.equals(s.shape(groups, 2)[0], rows, "each row has its own groups")
        indices_in_range(s, groups, count, negative=False)
        if bias is not None:
            s.equals(bias.shape, [count, columns], "each group has one row of bias")
        s.equals(y.shape, [rows, groups.shape[1], columns])

    def cost(self, x: Operand, *rest: Operand) -> Size:
        return matmul_cost(x, rest[-1])

    def eval(self, x: Array, weights: Array, groups: Array, bias: Array | None = None) -> Any:
        matrices = weights.swapaxes(1, 2) if self.transpose_b else weights
        y = np.zeros((*groups.shape, matrices.shape[2]), x.dtype)
        for group in np.unique(groups):
            rows, slots = np.nonzero(groups == group)
            products = widened(x[rows]) @ widened(matrices[group])
            y[rows, slots] = products if bias is None else products + widened(bias[group])
        return y


@dataclass(frozen=True)
class Distances(Op):
    """Between each row of one matrix and each of another."""

    squared: bool = True

    def rules(self, s: Solver, a: Tensor, b: Tensor, y: Tensor) -> None:
        s.same_dtype(a, b, y)
        rows, width = s.shape(a, 2)
        shaped(s, [None, width], "the rows have one length", b)
        s.equals(y.shape, [rows, b.shape[0]])

    def cost(self, a: Operand, b: Operand, y: Operand) -> Size:
        return matmul_cost(a, y)

    def eval(self, a: Array, b: Array) -> Array:
        left, right = a.astype(FLOAT64), b.astype(FLOAT64)
        squares = (left**2).sum(1)[:, None] + (right**2).sum(1) - 2 * left @ right.T
        return np.asarray(np.maximum(squares, 0) ** (1 if self.squared else 0.5), a.dtype)
