"""Resizing, colors, and the ops of object detectors."""

from __future__ import annotations

import numpy as np

from shapeinfer.formats.tensorflow.spelling import Spelling, ints
from shapeinfer.formats.tensorflow.table import adapts, adapts_plainly
from shapeinfer.graph import FLOAT32, INT32, INT64, Array
from shapeinfer.ops.arithmetic import Sub
from shapeinfer.ops.assertions import EnsureShape
from shapeinfer.ops.axes import AddAxes
from shapeinfer.ops.casts import Cast
from shapeinfer.ops.gathering import Gather
from shapeinfer.ops.images import colors
from shapeinfer.ops.images.regions import CropAndResize
from shapeinfer.ops.images.resizing import Resize
from shapeinfer.ops.images.suppression import CombinedSuppression, SoftSuppression
from shapeinfer.ops.images.wide_filters import FILTERS, FilteredResize
from shapeinfer.ops.padding import Pad
from shapeinfer.ops.selecting import NonMaxSuppression
from shapeinfer.ops.shared.resampling import Sampling
from shapeinfer.ops.slicing import Concat
from shapeinfer.ops.sources import ShapeOf, SizeOf

_RECOLORINGS = (
    colors.Recolor("AdjustContrastv2", colors.scale_contrast, channels=None),
    colors.Recolor("AdjustHue", colors.shift_hue),
    colors.Recolor("AdjustSaturation", colors.scale_saturation),
    colors.Recolor("HSVToRGB", colors.to_rgb),
    colors.Recolor("RGBToHSV", colors.to_hsv),
)

adapts_plainly({op.label: op for op in _RECOLORINGS})


def resized(node: Spelling, x: str, size: str, sampling: Sampling) -> str:
    images = node.add(EnsureShape((None,) * 4), x)
    return node.add(Resize(sampling, (1, 2)), images, None, None, size)


def _coordinates(node: Spelling, half_pixel: str) -> str:
    if node.flag("half_pixel_centers"):
        return half_pixel
    return "align_corners" if node.flag("align_corners") else "asymmetric"


@adapts("ResizeNearestNeighbor")
def _nearest(node: Spelling, x: str, size: str) -> str:
    rounding = "round_prefer_ceil" if node.flag("align_corners") else "floor"
    sampling = Sampling("nearest", _coordinates(node, "tf_half_pixel_for_nn"), rounding)
    return resized(node, x, size, sampling)


@adapts("ResizeBilinear", "ResizeBicubic")
def _interpolate(node: Spelling, x: str, size: str) -> str:
    sampling = Sampling("linear", coordinates := _coordinates(node, "half_pixel"))
    if node.op_type == "ResizeBicubic":
        centred = coordinates == "half_pixel"
        coefficient = -0.5 if centred else -0.75
        sampling = Sampling(
            "cubic", coordinates, cubic_coefficient=coefficient, exclude_outside=centred
        )
    return resized(node, node.add(Cast(FLOAT32), x), size, sampling)


@adapts("ResizeArea")
def _area(node: Spelling, x: str, size: str) -> str:
    if node.flag("align_corners"):
        raise NotImplementedError
    return node.add(FilteredResize(), x, size)


@adapts("ScaleAndTranslate")
def _scale_and_translate(node: Spelling, *inputs: str) -> str:
    op = FilteredResize(
        node.one_of("kernel_type", "lanczos3", *FILTERS), node.flag("antialias", True)
    )
    return node.add(op, *inputs)


@adapts("CropAndResize")
def _crop_and_resize(node: Spelling, *inputs: str) -> str:
    mode = node.one_of("method", "bilinear", "nearest").removeprefix("bi")
    return node.add(CropAndResize(mode, node.attr("extrapolation_value", 0.0)), *inputs)


@adapts("NonMaxSuppression", "NonMaxSuppressionV2", "NonMaxSuppressionV3", typed=None)
def _suppress(node: Spelling, boxes: str, scores: str, limit: str, *thresholds: str | Array) -> str:
    thresholds = thresholds or (np.array(node.attr("iou_threshold", 0.5), FLOAT32),)
    boxes, scores = node.add(AddAxes((0,)), boxes), node.add(AddAxes((0, 1)), scores)
    rows = node.add(NonMaxSuppression(), boxes, scores, limit, *thresholds)
    return node.add(Cast(INT32), node.add(Gather(1), rows, np.array(2)))


@adapts("NonMaxSuppressionV4", ports="selected_indices valid_outputs")
def _suppress_and_count(node: Spelling, boxes: str, scores: str, *numbers: str) -> list[str]:
    return _counted(node, numbers[0], [_suppress(node, boxes, scores, *numbers)])


@adapts("NonMaxSuppressionV5", ports="selected_indices selected_scores valid_outputs")
def _suppress_softly(node: Spelling, *inputs: str) -> list[str]:
    return _counted(node, inputs[2], node.add_many(SoftSuppression(), 2, *inputs))


def _counted(node: Spelling, limit: str, picks: list[str]) -> list[str]:
    count = node.add(SizeOf(INT32), picks[0])
    if node.flag("pad_to_max_output_size"):
        missing = node.add(Sub(), node.add(Cast(INT64), limit), node.add(ShapeOf(), picks[0]))
        pads = node.add(Concat(0), ints(0), missing)
        picks = [node.add(Pad(), pick, pads) for pick in picks]
    return [*picks, count]


@adapts(
    "CombinedNonMaxSuppression",
    ports="nmsed_boxes nmsed_scores nmsed_classes valid_detections",
    typed=None,
)
def _suppress_all_classes(node: Spelling, *inputs: str) -> list[str]:
    op = CombinedSuppression(node.flag("pad_per_class"), node.flag("clip_boxes", True))
    return node.add_many(op, 4, *inputs)
