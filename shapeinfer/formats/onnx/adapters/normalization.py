"""The normalizations."""

from __future__ import annotations

from shapeinfer.formats.onnx.node import OnnxNode
from shapeinfer.formats.onnx.table import adapts, beyond_the_spec
from shapeinfer.graph import FLOAT32, Op
from shapeinfer.ops.elementwise import Map
from shapeinfer.ops.normalization import (
    BatchNorm,
    GroupNorm,
    LayerNorm,
    LocalResponseNorm,
    LpNorm,
    MeanVarianceNorm,
    RmsNorm,
)

# onnxruntime has these before the opsets that brought them.
beyond_the_spec("LayerNormalization", attributes="axis epsilon stash_type")
beyond_the_spec("MeanVarianceNormalization", attributes="across_channels normalize_variance")


@adapts("BatchNormalization")
def _batch_norm(node: OnnxNode) -> Op:
    training = node.flag("training_mode") or any(node.outputs[1:])
    # Before opset 7, the parameters are vectors whatever `spatial` says.
    spatial = node.flag("spatial", True) or node.opset < 7
    return BatchNorm(node.attr("epsilon"), node.attr("momentum"), training, spatial)


@adapts("InstanceNormalization")
def _instance_norm(node: OnnxNode) -> Op:
    return GroupNorm(None, node.attr("epsilon"))


@adapts("GroupNormalization", since=18)
def _group_norm(node: OnnxNode) -> Op:
    return GroupNorm(node.attr("num_groups"), node.attr("epsilon"), scales_groups=node.opset < 21)


@adapts("LayerNormalization")
def _layer_norm(node: OnnxNode) -> Op:
    stash = node.dtype("stash_type") or FLOAT32
    return LayerNorm(node.attr("axis", -1), node.attr("epsilon", 1e-5), stash)


@adapts("RMSNormalization", since=23)
def _rms_norm(node: OnnxNode) -> Op:
    return RmsNorm(node.attr("axis", -1), node.attr("epsilon", 1e-5))


@adapts("LRN")
def _local_response_norm(node: OnnxNode) -> Op:
    return LocalResponseNorm(*map(node.attr, ("size", "alpha", "beta", "bias")))


@adapts("LpNormalization")
def _lp_norm(node: OnnxNode) -> Op:
    return LpNorm(node.attr("axis"), node.attr("p"))


@adapts("MeanVarianceNormalization")
def _early_mean_variance_norm(node: OnnxNode) -> Op:
    axes = (0, 1, 2, 3) if node.flag("across_channels") else (0, 2, 3)
    if node.flag("normalize_variance", True):
        return MeanVarianceNorm(axes)
    return Map(node.op_type, lambda x: x - x.mean(axes, keepdims=True))


@adapts("MeanVarianceNormalization", since=9)
def _mean_variance_norm(node: OnnxNode) -> Op:
    return MeanVarianceNorm(node.attr("axes"), node.attr("epsilon", 1e-9))
