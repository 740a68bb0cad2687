"""Linear algebra that few models use."""

from __future__ import annotations

from shapeinfer.formats.onnx.node import OnnxNode
from shapeinfer.formats.onnx.table import adapts, adapts_plainly
from shapeinfer.graph import Op
from shapeinfer.ops.extended.linalg import Det, GroupedMatMul

adapts_plainly({"Det": Det()})


@adapts("GroupedMatMul")
def _grouped_matmul(node: OnnxNode) -> Op:
    return GroupedMatMul(node.flag("transB"))
