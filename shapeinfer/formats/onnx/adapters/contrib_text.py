"""onnxruntime's ops that split, hash and generate text."""

from __future__ import annotations

from functools import partial

import numpy as np

from shapeinfer.formats.onnx.contrib import contrib, count
from shapeinfer.formats.onnx.node import OnnxNode
from shapeinfer.formats.onnx.table import Wired
from shapeinfer.graph import Op
from shapeinfer.ops.decoding import BeamSearch, BlockRepeats, DynamicTimeWarping, GreedySearch
from shapeinfer.ops.elementwise import Map
from shapeinfer.ops.shared.hashing import murmur_hash
from shapeinfer.ops.text import Tokenizer

contrib("DynamicTimeWarping")(lambda node: DynamicTimeWarping())
contrib("NGramRepeatBlock")(lambda node: BlockRepeats(count(node, "ngram_size")))
contrib("GreedySearch", "Sampling", inputs=9)(lambda node: Wired(GreedySearch(), (0, 1)))


@contrib("BeamSearch", "WhisperBeamSearch", inputs=15)
def _beam_search(node: OnnxNode) -> Wired:
    return Wired(BeamSearch(), (0, 1, 4, 5))


@contrib("MurmurHash3")
def _murmur_hash(node: OnnxNode) -> Op:
    dtype = np.dtype("uint32" if node.flag("positive", True) else "int32")
    return Map("MurmurHash3", partial(murmur_hash, seed=node.attr("seed", 0)), dtype)


@contrib("Tokenizer")
def _tokenizer(node: OnnxNode) -> Op:
    cuts = node.attr("tokenexp", ""), node.attr("separators", ())
    shortest = count(node, "mincharnum")
    return Tokenizer(node.attr("pad_value"), *cuts, shortest, node.flag("mark"))
