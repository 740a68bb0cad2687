"""Random tensors."""

from __future__ import annotations

import numpy as np

from shapeinfer.formats.onnx.node import OnnxNode
from shapeinfer.formats.onnx.table import Wired, adapts
from shapeinfer.formats.onnx.tensors import dtype_of
from shapeinfer.graph import Op
from shapeinfer.ops.random import Bernoulli, Distribution, Multinomial, Random, RandomLike


def _seed(node: OnnxNode) -> int:
    """ONNX's seed is any float, and numpy's an integer that is not negative."""
    return int(np.float32(node.attr("seed", 0.0)).view(np.uint32))


def _distribution(node: OnnxNode) -> Distribution:
    if "Normal" in node.op_type:
        return Distribution("normal", (node.attr("mean"), node.attr("scale")), _seed(node))
    return Distribution("uniform", (node.attr("low"), node.attr("high")), _seed(node))


@adapts("RandomNormal", "RandomUniform")
def _random(node: OnnxNode) -> Wired:
    return Wired(Random(_distribution(node), dtype_of(node.attr("dtype"))), (node.ints("shape"),))


@adapts("RandomNormalLike", "RandomUniformLike")
def _random_like(node: OnnxNode) -> Op:
    return RandomLike(_distribution(node), node.dtype("dtype"))


@adapts("Bernoulli")
def _bernoulli(node: OnnxNode) -> Op:
    return Bernoulli(Distribution(seed=_seed(node)), node.dtype("dtype"))


@adapts("Multinomial")
def _multinomial(node: OnnxNode) -> Op:
    return Multinomial(node.attr("sample_size"), dtype_of(node.attr("dtype")), _seed(node))
