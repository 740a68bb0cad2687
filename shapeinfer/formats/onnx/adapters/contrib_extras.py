"""onnxruntime's general ops, and those that generate text."""

from __future__ import annotations

from functools import partial

import numpy as np

from shapeinfer.formats.onnx.adapters.contrib_table import Spelling, contrib, count, without_rule
from shapeinfer.formats.onnx.node import OnnxNode
from shapeinfer.formats.onnx.table import Wired
from shapeinfer.graph import Op
from shapeinfer.ops.axes import Unsqueeze
from shapeinfer.ops.casts import CastLike
from shapeinfer.ops.elementwise import Map
from shapeinfer.ops.fused import extras, generation
from shapeinfer.ops.gathering import Gather, GatherND
from shapeinfer.ops.linalg import Trilu
from shapeinfer.ops.padding import Pad
from shapeinfer.ops.selecting import Unique
from shapeinfer.ops.sources import Range
from shapeinfer.ops.vision import GridSample

contrib("ExpandDims")(lambda node: Unsqueeze())
contrib("GatherND")(lambda node: GatherND())
contrib("Inverse")(lambda node: extras.Inverse())
contrib("Pad", inputs=3)(lambda node: Pad(node.attr("mode", "constant")))
contrib("TorchEmbedding", inputs=4)(lambda node: Wired(Gather(), (0, 1)))
contrib("Trilu")(lambda node: Trilu(node.flag("upper", True)))
contrib("DynamicTimeWarping")(lambda node: generation.DynamicTimeWarping())
contrib("NGramRepeatBlock")(lambda node: generation.BlockRepeats(count(node, "ngram_size")))
contrib("GreedySearch", "Sampling", inputs=9)(lambda node: Wired(generation.GreedySearch(), (0, 1)))


@contrib("BeamSearch", "WhisperBeamSearch", inputs=15)
def _beam_search(node: OnnxNode) -> Wired:
    return Wired(generation.BeamSearch(), (0, 1, 4, 5))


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
    return extras.Distances(squared=metric == "sqeuclidean")


@contrib("CropAndResize")
def _crop_and_resize(node: OnnxNode) -> Op:
    nearest = node.attr("mode", "bilinear").lower() == "nearest"
    return extras.CropAndResize(nearest, node.attr("extrapolation_value", 0.0))


@contrib("UnfoldTensor")
def _unfold(node: OnnxNode) -> Op:
    return extras.Unfold(node.attr("dim", -1), count(node, "size"), count(node, "step", 1))


@contrib("MurmurHash3")
def _murmur_hash(node: OnnxNode) -> Op:
    dtype = np.dtype("uint32" if node.flag("positive", True) else "int32")
    return Map("MurmurHash3", partial(extras.murmur_hash, seed=node.attr("seed", 0)), dtype)


@contrib("Tokenizer")
def _tokenizer(node: OnnxNode) -> Op:
    cuts = node.attr("tokenexp", ""), node.attr("separators", ())
    shortest = count(node, "mincharnum")
    return extras.Tokenizer(node.attr("pad_value"), *cuts, shortest, node.flag("mark"))
