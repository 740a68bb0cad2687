"""Ops that read, write, pad or select elements by position."""

from __future__ import annotations

import numpy as np

from shapeinfer.formats.onnx.node import OnnxNode
from shapeinfer.formats.onnx.table import Wired, adapts
from shapeinfer.graph import Op
from shapeinfer.ops.gathering import Gather, GatherElements, GatherND, OneHot
from shapeinfer.ops.padding import CenterCropPad, Pad
from shapeinfer.ops.scattering import ScatterElements, ScatterND, TensorScatter
from shapeinfer.ops.selecting import Compress, NonMaxSuppression, ReverseSequence, TopK, Unique


def _reduction(node: OnnxNode) -> str:
    return node.one_of("reduction", "none", "add", "mul", "max", "min", "mean")


@adapts("Gather")
def _gather(node: OnnxNode) -> Op:
    return Gather(node.attr("axis"))


@adapts("GatherElements")
def _gather_elements(node: OnnxNode) -> Op:
    return GatherElements(node.attr("axis"))


@adapts("GatherND")
def _gather_nd(node: OnnxNode) -> Op:
    return GatherND(node.attr("batch_dims", 0))


@adapts("OneHot")
def _one_hot(node: OnnxNode) -> Op:
    return OneHot(node.attr("axis"))


@adapts("ScatterND")
def _scatter_nd(node: OnnxNode) -> Op:
    return ScatterND(_reduction(node))


@adapts("Scatter", "ScatterElements")
def _scatter_elements(node: OnnxNode) -> Op:
    return ScatterElements(node.attr("axis"), _reduction(node))


@adapts("TensorScatter")
def _tensor_scatter(node: OnnxNode) -> Op:
    circular = node.one_of("mode", "linear", "circular") == "circular"
    return TensorScatter(node.attr("axis", -2), circular)


@adapts("Pad")
def _pad_by_attributes(node: OnnxNode) -> Wired:
    pads = node.ints("paddings" if node.opset < 2 else "pads")
    return Wired(_pad(node), (0, pads, np.array(node.attr("value"))))


@adapts("Pad", since=11)
def _pad(node: OnnxNode) -> Op:
    return Pad(node.one_of("mode", "constant", "reflect", "edge", "wrap"))


@adapts("CenterCropPad")
def _center_crop_pad(node: OnnxNode) -> Op:
    return CenterCropPad(node.attr("axes", None))


@adapts("Compress")
def _compress(node: OnnxNode) -> Op:
    return Compress(node.attr("axis", None))


@adapts("TopK")
def _top_k_by_attribute(node: OnnxNode) -> Wired:
    return Wired(TopK(node.attr("axis")), (0, node.ints("k")))


@adapts("TopK", since=10)
def _top_k(node: OnnxNode) -> Op:
    return TopK(node.attr("axis"), node.flag("largest", True))


@adapts("Unique")
def _unique(node: OnnxNode) -> Op:
    return Unique(node.attr("axis", None), node.flag("sorted"))


@adapts("ReverseSequence")
def _reverse_sequence(node: OnnxNode) -> Op:
    return ReverseSequence(node.attr("batch_axis"), node.attr("time_axis"))


@adapts("NonMaxSuppression")
def _non_max_suppression(node: OnnxNode) -> Op:
    return NonMaxSuppression(node.flag("center_point_box"))
