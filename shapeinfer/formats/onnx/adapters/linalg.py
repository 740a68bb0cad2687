"""Matrix products, and other linear algebra."""

from __future__ import annotations

from shapeinfer.formats.onnx.node import OnnxNode
from shapeinfer.formats.onnx.table import adapts, adapts_plainly
from shapeinfer.graph import Op
from shapeinfer.ops.einsum import Einsum
from shapeinfer.ops.linalg import EyeLike, Gemm, GroupedMatMul, MatMul, Trilu
from shapeinfer.ops.matrices import Det

adapts_plainly({"MatMul": MatMul(), "Det": Det()})


@adapts("Gemm")
def _gemm(node: OnnxNode) -> Op:
    transposes = node.flag("transA"), node.flag("transB")
    return Gemm(*transposes, node.attr("alpha"), node.attr("beta"), any_rank=node.opset >= 29)


@adapts("Trilu")
def _trilu(node: OnnxNode) -> Op:
    return Trilu(node.flag("upper"))


@adapts("EyeLike")
def _eye_like(node: OnnxNode) -> Op:
    return EyeLike(node.attr("k"), node.dtype("dtype"))


@adapts("Einsum")
def _einsum(node: OnnxNode) -> Op:
    return Einsum(node.attr("equation"))


@adapts("GroupedMatMul")
def _grouped_matmul(node: OnnxNode) -> Op:
    return GroupedMatMul(node.flag("transB"))
