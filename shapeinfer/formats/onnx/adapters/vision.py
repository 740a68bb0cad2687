"""Sampling grids, regions of interest, and image decoding."""

from __future__ import annotations

from shapeinfer.formats.onnx.node import OnnxNode
from shapeinfer.formats.onnx.table import adapts, adapts_plainly
from shapeinfer.graph import UINT8, Op
from shapeinfer.ops.encoded import Decoded
from shapeinfer.ops.images.grids import AffineGrid, GridSample
from shapeinfer.ops.images.regions import MaxRoiPool, RoiAlign

_CHANNELS = {"RGB": 3, "BGR": 3, "Grayscale": 1}

adapts_plainly({"AffineGrid": AffineGrid()}, since=20)


@adapts("GridSample", since=16)
def _grid_sample(node: OnnxNode) -> Op:
    mode = node.one_of("mode", "linear", "nearest", "cubic", "bilinear", "bicubic")
    padding = node.one_of("padding_mode", "zeros", "border", "reflection")
    return GridSample(mode.removeprefix("bi"), padding, node.flag("align_corners"))


@adapts("RoiAlign", since=10)
def _roi_align(node: OnnxNode) -> Op:
    shifts = node.attr("coordinate_transformation_mode", "") == "half_pixel"  # not before opset 16
    size = node.attr("output_height"), node.attr("output_width")
    takes_max = node.one_of("mode", "avg", "max") == "max"
    return RoiAlign(
        *size, node.attr("spatial_scale"), node.attr("sampling_ratio"), takes_max, shifts
    )


@adapts("MaxRoiPool")
def _max_roi_pool(node: OnnxNode) -> Op:
    height, width = node.attr("pooled_shape")
    return MaxRoiPool(height, width, node.attr("spatial_scale"))


@adapts("ImageDecoder", since=20)
def _image_decoder(node: OnnxNode) -> Op:
    return Decoded(
        UINT8, (None, None, _CHANNELS[node.one_of("pixel_format", *_CHANNELS)]), form="an image"
    )
