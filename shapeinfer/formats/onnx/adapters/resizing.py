"""Resize, its older forms, and the ops that trade channels for resolution."""

from __future__ import annotations

import numpy as np

from shapeinfer.formats.onnx.node import OnnxNode
from shapeinfer.formats.onnx.table import Wired, adapts
from shapeinfer.graph import FLOAT32, Op
from shapeinfer.ops.images.blocks import DepthToSpace, SpaceToDepth
from shapeinfer.ops.images.resizing import Aspect, Resize
from shapeinfer.ops.shared.resampling import COORDINATES, ROUNDINGS, Sampling

_ASPECTS = {"stretch": None, "not_larger": Aspect.NOT_LARGER, "not_smaller": Aspect.NOT_SMALLER}


@adapts("Upsample")
@adapts("Resize", since=10)
def _resize_by_scales(node: OnnxNode) -> Wired:
    mode = node.one_of("mode", "nearest", "linear", "bilinear").removeprefix("bi")
    op = Resize(Sampling(mode, "asymmetric", "ceil_if_shrinking"))
    if node.opset >= 9:
        return Wired(op, (0, None, 1))
    if node.opset >= 7:
        scales = node.attr("scales")
    else:
        scales = 1, 1, node.attr("height_scale"), node.attr("width_scale")
    return Wired(op, (0, None, np.array(scales, FLOAT32)))


@adapts("Resize", since=11)
def _resize(node: OnnxNode) -> Op:
    sampling = Sampling(
        node.one_of("mode", "nearest", "linear", "cubic"),
        node.one_of("coordinate_transformation_mode", *COORDINATES),
        node.one_of("nearest_mode", *ROUNDINGS),
        node.attr("cubic_coeff_a"),
        node.flag("exclude_outside"),
        node.flag("antialias"),
        node.attr("extrapolation_value"),
    )
    aspect = _ASPECTS[node.one_of("keep_aspect_ratio_policy", *_ASPECTS)]
    return Resize(sampling, node.attr("axes", ()), aspect)


@adapts("DepthToSpace", "SpaceToDepth")
def _block_shuffle(node: OnnxNode) -> Op:
    op = DepthToSpace if node.op_type == "DepthToSpace" else SpaceToDepth
    return op(node.attr("blocksize"), node.one_of("mode", "DCR", "CRD") == "CRD")
