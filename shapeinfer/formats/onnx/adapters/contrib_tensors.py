"""onnxruntime's plain ops on tensors, many of which ONNX has since taken up."""

from __future__ import annotations

import numpy as np

from shapeinfer.formats.onnx.contrib import Spelling, contrib, count, without_rule
from shapeinfer.formats.onnx.node import OnnxNode
from shapeinfer.formats.onnx.table import Wired
from shapeinfer.graph import Op
from shapeinfer.ops.axes import Unfold, Unsqueeze
from shapeinfer.ops.casts import CastLike
from shapeinfer.ops.gathering import Gather, GatherND
from shapeinfer.ops.images.grids import GridSample
from shapeinfer.ops.images.regions import CropAndResize
from shapeinfer.ops.linalg import Distances, Trilu
from shapeinfer.ops.matrices import OfSquare
from shapeinfer.ops.padding import Pad
from shapeinfer.ops.selecting import Unique
from shapeinfer.ops.sources import Range

contrib("ExpandDims")(lambda node: Unsqueeze())
contrib("GatherND")(lambda node: GatherND())
contrib("Inverse")(lambda node: OfSquare("Inverse", np.linalg.inv))
contrib("Pad", inputs=3)(lambda node: Pad(node.attr("mode", "constant")))
contrib("TorchEmbedding", inputs=4)(lambda node: Wired(Gather(), (0, 1)))
contrib("Trilu")(lambda node: Trilu(node.flag("upper", True)))


@contrib("Range", inputs=3)
def _range(node: OnnxNode) -> Op:
    if node.has_input(2):
        return Range()
    body = Spelling(node, 2)
    start, limit, *_ = body.inputs
    step = body.add(CastLike(), [np.array(1), start])
    return body.giving(body.add(Range(), [start, limit, step]))


@contrib("Unique", inputs=1)
def _unique(node: OnnxNode) -> Op:
    body = Spelling(node, 1)
    y, _, inverse, counts = body.add(Unique(sort=False), body.inputs, 4)
    return body.giving(y, inverse, counts)


@contrib("GridSample")
def _grid_sample(node: OnnxNode) -> Op:
    mode = node.attr("mode", "bilinear").removeprefix("bi")
    return GridSample(mode, node.attr("padding_mode", "zeros"), node.flag("align_corners"), 2)


@contrib("CDist")
def _distances(node: OnnxNode) -> Op:
    metric = node.attr("metric", "sqeuclidean")
    if metric not in ("sqeuclidean", "euclidean"):  # the only two that onnxruntime computes
        return without_rule(node)
    return Distances(squared=metric == "sqeuclidean")


@contrib("CropAndResize")
def _crop_and_resize(node: OnnxNode) -> Op:
    mode = "nearest" if node.attr("mode", "bilinear").lower() == "nearest" else "linear"
    return CropAndResize(
        mode, node.attr("extrapolation_value", 0.0), channels_last=False, dtype=None
    )


@contrib("UnfoldTensor")
def _unfold(node: OnnxNode) -> Op:
    return Unfold(node.attr("dim", -1), count(node, "size"), count(node, "step", 1))
