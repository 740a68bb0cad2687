"""Matrix products, diagonals and factors."""

from __future__ import annotations

from typing import Any

import numpy as np

from shapeinfer.formats.tensorflow.spelling import Spelling, ints
from shapeinfer.formats.tensorflow.table import adapts, adapts_plainly
from shapeinfer.ops.casts import Cast
from shapeinfer.ops.einsum import Einsum
from shapeinfer.ops.elementwise import Combine
from shapeinfer.ops.linalg import Gemm, MatMul
from shapeinfer.ops.matrices import (
    Adjoint,
    Band,
    Det,
    DiagonalOf,
    FromDiagonal,
    OfSquare,
    Qr,
    SetDiagonal,
    Svd,
)
from shapeinfer.ops.reshaping import Reshape
from shapeinfer.ops.slicing import Concat
from shapeinfer.ops.sources import ShapeOf

_INVERSE = OfSquare("MatrixInverse", np.linalg.inv)

adapts_plainly(
    {
        "Cholesky": OfSquare("Cholesky", np.linalg.cholesky),
        "Cross": Combine("Cross", np.cross),
        "MatrixBandPart": Band(),
        "MatrixDeterminant": Det(),
        "MatrixDiagPart": DiagonalOf(),
        "MatrixSetDiag": SetDiagonal(),
    }
)


@adapts("MatMul")
def _matmul(node: Spelling, a: str, b: str) -> str:
    return node.add(Gemm(node.flag("transpose_a"), node.flag("transpose_b")), a, b)


@adapts("BatchMatMul", "BatchMatMulV2")
def _batch_matmul(node: Spelling, a: str, b: str) -> str:
    a = node.add(Adjoint(), a) if node.flag("adj_x") else a
    b = node.add(Adjoint(), b) if node.flag("adj_y") else b
    return node.add(MatMul(), a, b)


@adapts("BatchMatMulV3", typed=(0, "Ta"))
def _mixed_matmul(node: Spelling, a: str, b: str) -> str:
    cast = Cast(node.dtype("Tout"))
    return _batch_matmul(node, node.add(cast, a), node.add(cast, b))


@adapts("Einsum")
def _einsum(node: Spelling, *operands: str) -> str:
    return node.add(Einsum(node.attr("equation")), *operands)


@adapts("MatrixInverse")
def _inverse(node: Spelling, x: str) -> str:
    return node.add(_INVERSE, node.add(Adjoint(), x) if node.flag("adjoint") else x)


@adapts("MatrixSolve")
def _solve(node: Spelling, x: str, right: str) -> str:
    return node.add(MatMul(), _inverse(node, x), right)


@adapts("MatrixTriangularSolve")
def _solve_triangle(node: Spelling, x: str, right: str) -> str:
    below, above = (-1, 0) if node.flag("lower", True) else (0, -1)
    return _solve(node, node.add(Band(), x, np.array(below), np.array(above)), right)


@adapts("Svd", ports="s u v")
def _svd(node: Spelling, x: str) -> list[str]:
    """Unless they are computed, the vectors' shapes differ between devices."""
    results = node.add_many(Svd(node.flag("full_matrices")), 3, x)
    return results if node.flag("compute_uv", True) else results[:1]


@adapts("Qr", ports="q r")
def _qr(node: Spelling, x: str) -> list[str]:
    return node.add_many(Qr(node.flag("full_matrices")), 2, x)


@adapts("Diag")
def _from_flat_diagonal(node: Spelling, x: str) -> str:
    square = _from_main_diagonal(node, node.add(Reshape(), x, ints(-1)))
    shape = node.add(ShapeOf(), x)
    return node.add(Reshape(allow_zero=True), square, node.add(Concat(0), shape, shape))


def _one_diagonal(k: list[int]) -> int:
    if k[0] != k[-1]:
        raise NotImplementedError  # a band of several
    return k[0]


@adapts("MatrixDiag")
def _from_main_diagonal(node: Spelling, diagonal: str) -> str:
    return node.add(FromDiagonal(), diagonal, node.number(0))


@adapts("MatrixDiagV2", "MatrixDiagV3", settings=(1, 2, 3))
def _from_diagonal(node: Spelling, diagonal: str, k: list[int], *rest: Any) -> str:
    (rows,), (columns,), fill = rest
    sizes = (None if size == -1 else size for size in (rows, columns))
    return node.add(FromDiagonal(_one_diagonal(k), *sizes), diagonal, fill)


@adapts("MatrixDiagPartV2", "MatrixDiagPartV3", settings=(1,))
def _diagonal_of(node: Spelling, x: str, k: list[int], fill: str) -> str:
    return node.add(DiagonalOf(_one_diagonal(k)), x)


@adapts("MatrixSetDiagV2", "MatrixSetDiagV3", settings=(2,))
def _set_diagonal(node: Spelling, x: str, diagonal: str, k: list[int]) -> str:
    return node.add(SetDiagonal(_one_diagonal(k)), x, diagonal)
