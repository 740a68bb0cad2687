"""Ops on the last two axes: transposes, bands, diagonals, determinants and factors."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from shapeinfer.dims import Size, minimum
from shapeinfer.graph import Array, Op, Operand, Shape
from shapeinfer.ops.shared.bases import Labelled, Waits
from shapeinfer.ops.shared.numerics import widened, zero_of
from shapeinfer.solver import Rules, Solver, Tensor


def _matrices(s: Solver, x: Tensor, y: Tensor) -> Waits[Shape]:
    s.equals(y.dtype, x.dtype)
    s.rank_at_least(x, 2)
    dims: Shape = yield s.given(x.shape)
    return dims


def _diagonal_length(rows: Size, columns: Size, k: int) -> Size:
    return minimum(rows + min(k, 0), columns - max(k, 0))


@dataclass(frozen=True)
class Adjoint(Op):
    """The conjugate transpose of each matrix."""

    def rules(self, s: Solver, x: Tensor, y: Tensor) -> Rules:
        s.equals(y.rank, x.rank)
        *batch, rows, columns = yield from _matrices(s, x, y)
        s.equals(y.shape, [*batch, columns, rows])

    def eval(self, x: Array) -> Array:
        return (x.conj() if x.dtype.kind == "c" else x).swapaxes(-1, -2)


@dataclass(frozen=True)
class Band(Op):
    """Keep this many diagonals below the main one and above it; all, where negative."""

    def rules(self, s: Solver, x: Tensor, below: Tensor, above: Tensor, y: Tensor) -> None:
        s.like(y, x)
        s.rank_at_least(x, 2)
        for count in (below, above):
            s.equals(count.shape, [], "a number of diagonals is a scalar")

    def eval(self, x: Array, below: Array, above: Array) -> Array:
        rows, columns = np.arange(x.shape[-2])[:, None], np.arange(x.shape[-1])
        kept = ((below < 0) | (rows - columns <= below)) & ((above < 0) | (columns - rows <= above))
        return np.where(kept, x, zero_of(x.dtype))


@dataclass(frozen=True)
class DiagonalOf(Op):
    k: int = 0

    def rules(self, s: Solver, x: Tensor, y: Tensor) -> Rules:
        *batch, rows, columns = yield from _matrices(s, x, y)
        s.equals(y.shape, [*batch, _diagonal_length(rows, columns, self.k)])

    def eval(self, x: Array) -> Array:
        return x.diagonal(self.k, -2, -1)


@dataclass(frozen=True)
class SetDiagonal(Op):
    k: int = 0

    def rules(self, s: Solver, x: Tensor, diagonal: Tensor, y: Tensor) -> Rules:
        s.like(y, x)
        *batch, rows, columns = yield from _matrices(s, x, diagonal)
        length = _diagonal_length(rows, columns, self.k)
        s.equals(diagonal.shape, [*batch, length], "the diagonal must fit the matrices")

    def eval(self, x: Array, diagonal: Array) -> Array:
        y, steps = x.copy(), np.arange(diagonal.shape[-1])
        y[..., steps - min(self.k, 0), steps + max(self.k, 0)] = diagonal
        return y


@dataclass(frozen=True)
class FromDiagonal(Op):
    """Matrices of `fill` but for diagonal `k`. Without sizes they are square, else smallest."""

    k: int = 0
    rows: int | None = None
    columns: int | None = None

    def rules(self, s: Solver, diagonal: Tensor, fill: Tensor, y: Tensor) -> Rules:
        s.same_dtype(diagonal, fill, y)
        s.rank_at_least(diagonal, 1)
        *batch, length = yield s.given(diagonal.shape)
        s.equals(y.shape, [*batch, *self._sizes(length)])

    def _sizes(self, length: Any) -> tuple[Any, Any]:
        if self.rows is None and self.columns is None:
            return length + abs(self.k), length + abs(self.k)
        return (
            length - min(self.k, 0) if self.rows is None else self.rows,
            length + max(self.k, 0) if self.columns is None else self.columns,
        )

    def eval(self, diagonal: Array, fill: Array) -> Array:
        shape = *diagonal.shape[:-1], *self._sizes(diagonal.shape[-1])
        return SetDiagonal(self.k).eval(np.broadcast_to(fill, shape), diagonal)


@dataclass(frozen=True)
class OfSquare(Labelled):
    """A function from square matrices to others of their size, such as the inverse."""

    label: str
    kernel: Callable[[Array], Any]

    def rules(self, s: Solver, x: Tensor, y: Tensor) -> None:
        s.like(y, x)
        s.rank_at_least(x, 2)
        s.equals(x.shape[-1], x.shape[-2], "the matrices must be square")
        s.may_fail("the matrices in {} must not be singular", x)

    def cost(self, *_: Operand) -> None:
        """The count depends on the runtime's algorithm."""

    def eval(self, x: Array) -> Any:
        return self.kernel(widened(x)).astype(x.dtype)


@dataclass(frozen=True)
class Svd(Op):
    """The singular values, and the left and right vectors as columns."""

    full: bool = False
    outputs = 3

    def rules(self, s: Solver, x: Tensor, values: Tensor, u: Tensor, v: Tensor) -> Rules:
        s.same_dtype(x, u, v)
        *batch, rows, columns = yield from _matrices(s, x, values)
        s.equals(values.shape, [*batch, count := minimum(rows, columns)])
        for vectors, size in ((u, rows), (v, columns)):
            s.equals(vectors.shape, [*batch, size, size if self.full else count])

    def cost(self, *_: Operand) -> None:
        """The count depends on the runtime's algorithm."""

    def eval(self, x: Array) -> tuple[Array, ...]:
        u, values, v = np.linalg.svd(x, self.full)
        return values.astype(x.dtype), u, Adjoint().eval(v)


@dataclass(frozen=True)
class Qr(Op):
    full: bool = False
    outputs = 2

    def rules(self, s: Solver, x: Tensor, q: Tensor, r: Tensor) -> Rules:
        s.same_dtype(x, r)
        *batch, rows, columns = yield from _matrices(s, x, q)
        inner = rows if self.full else minimum(rows, columns)
        s.equals(q.shape, [*batch, rows, inner])
        s.equals(r.shape, [*batch, inner, columns])

    def cost(self, *_: Operand) -> None:
        """The count depends on the runtime's algorithm."""

    def eval(self, x: Array) -> tuple[Array, ...]:
        return tuple(np.linalg.qr(x, "complete" if self.full else "reduced"))


@dataclass(frozen=True)
class Det(Op):
    def rules(self, s: Solver, x: Tensor, y: Tensor) -> Rules:
        s.equals(y.dtype, x.dtype)
        s.rank_at_least(x, 2)
        s.equals(x.rank, y.rank + 2)
        *batch, rows, columns = yield s.given(x.shape)
        s.equals(rows, columns, "a determinant needs a square matrix")
        s.equals(y.shape, batch)

    def cost(self, *_: Operand) -> None:
        """The count depends on the runtime's algorithm."""

    def eval(self, x: Array) -> Any:
        return np.asarray(np.linalg.det(widened(x))).astype(x.dtype)
