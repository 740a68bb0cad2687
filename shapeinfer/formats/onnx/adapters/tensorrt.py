"""TensorRT's plugins for non-maximum suppression. They serve in any domain."""

from __future__ import annotations

from typing import Any

from shapeinfer.formats.onnx.contrib import contrib
from shapeinfer.formats.onnx.node import OnnxNode
from shapeinfer.graph import Op
from shapeinfer.ops.images.detections import DetectionIndices, Detections


def _number(node: OnnxNode, name: str, default: Any = None) -> Any:
    """Exporters write a plugin's field as a number, or as a list of one."""
    value = node.attr(name) if default is None else node.attr(name, default)
    (number,) = value if isinstance(value, tuple) else (value,)
    if not isinstance(number, int | float):
        raise ValueError(f"{name} must be a number")
    return number


def _limit(node: OnnxNode, name: str) -> int:
    if (limit := _number(node, name)) < 1 or limit != int(limit):
        raise ValueError(f"{name} must be a positive integer, and is {limit}")
    return int(limit)


@contrib("EfficientNMS_TRT", domain="")
def _efficient(node: OnnxNode) -> Op:
    return Detections(
        _limit(node, "max_output_boxes"),
        _number(node, "score_threshold", 0.0),
        _number(node, "iou_threshold", 0.5),
        _number(node, "background_class", -1),
        across_classes=bool(_number(node, "class_agnostic", 0)),
        logits=bool(_number(node, "score_activation", 0)),
        centered=bool(_number(node, "box_coding", 0)),
    )


@contrib("EfficientNMS_ONNX_TRT", domain="")
def _efficient_indices(node: OnnxNode) -> Op:
    return DetectionIndices(_limit(node, "max_output_boxes_per_class"))


@contrib("BatchedNMS_TRT", "BatchedNMSDynamic_TRT", inputs=2, domain="")
def _batched(node: OnnxNode) -> Op:
    in_pixels = not _number(node, "isNormalized", 1) and _number(node, "caffeSemantics", 1)
    return Detections(
        _limit(node, "keepTopK"),
        _number(node, "scoreThreshold", 0.0),
        _number(node, "iouThreshold", 0.5),
        _number(node, "backgroundLabelId", -1),
        per_class=_number(node, "topK", 0) or None,
        margin=int(bool(in_pixels)),
        clip=bool(_number(node, "clipBoxes", 1)),
        float_classes=True,
        flat_counts=node.op_type == "BatchedNMS_TRT",
    )
