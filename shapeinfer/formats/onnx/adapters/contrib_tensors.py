"""onnxruntime's plain ops on tensors, many of which ONNX has since taken up."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from shapeinfer.formats.onnx.adapters.windows import window_of
from shapeinfer.formats.onnx.contrib import Spelling, contrib, count, once_known, without_rule
from shapeinfer.formats.onnx.node import OnnxNode
from shapeinfer.formats.onnx.table import Wired
from shapeinfer.graph import FLOAT32, Op
from shapeinfer.ops.activations import gelu_tanh, relu
from shapeinfer.ops.arithmetic import Mul
from shapeinfer.ops.axes import Unfold, Unsqueeze
from shapeinfer.ops.casts import Cast, CastLike
from shapeinfer.ops.convolution import ConvTranspose
from shapeinfer.ops.elementwise import Map
from shapeinfer.ops.gathering import Gather, GatherND
from shapeinfer.ops.images.grids import GridSample
from shapeinfer.ops.images.regions import CropAndResize
from shapeinfer.ops.linalg import Distances, Gemm, Trilu
from shapeinfer.ops.matrices import OfSquare
from shapeinfer.ops.padding import Pad
from shapeinfer.ops.selecting import Unique
from shapeinfer.ops.sources import Range

contrib("AllReduce")(lambda node: Map("AllReduce"))  # other devices hold the other terms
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


@contrib("ConvTransposeWithDynamicPads", inputs=4)
def _conv_transpose(node: OnnxNode) -> Op | Wired:
    op = ConvTranspose(window_of(node), count(node, "group", 1), node.attr("output_padding", ()))
    if not node.has_input(2) or op.window.auto_pad or node.attr("auto_pad", "") == "VALID":
        return Wired(op, (0, 1, 3))
    return once_known(
        node, (2,), (0, 1, 3), lambda pads: replace(op, window=replace(op.window, pads=pads))
    )


@contrib("GemmFloat8", inputs=6)
def _gemm_float8(node: OnnxNode) -> Op:
    body = Spelling(node, 6)

    def scaled(x: str, scale: int) -> str:
        return body.add(Mul(), [x, body.inputs[scale]]) if node.has_input(scale) else x

    a, b = (scaled(body.add(Cast(FLOAT32), [body.inputs[k]]), k + 3) for k in (0, 1))
    beta = node.attr("beta", 0.0)
    bias = body.add(Cast(FLOAT32), [body.inputs[2]]) if node.has_input(2) and beta else None
    gemm = Gemm(node.flag("transA"), node.flag("transB"), node.attr("alpha", 1.0), beta)
    y = body.add(gemm, [a, b, bias])
    if (activation := node.one_of("activation", "NONE", "RELU", "GELU")) != "NONE":
        y = body.add(Map(activation, gelu_tanh if activation == "GELU" else relu), [y])
    return body.giving(body.add(Cast(node.dtype("dtype") or FLOAT32), [scaled(y, 5)]))
