"""The losses."""

from __future__ import annotations

from shapeinfer.formats.onnx.node import OnnxNode
from shapeinfer.formats.onnx.table import adapts
from shapeinfer.graph import Op
from shapeinfer.ops.losses import NegativeLogLikelihood, SoftmaxCrossEntropy


@adapts("NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss", since=12)
def _loss(node: OnnxNode) -> Op:
    op = SoftmaxCrossEntropy if node.op_type == "SoftmaxCrossEntropyLoss" else NegativeLogLikelihood
    return op(reduces=node.one_of("reduction", "mean", "sum", "none") != "none")
