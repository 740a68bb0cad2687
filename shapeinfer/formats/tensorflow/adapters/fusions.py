"""Nodes that TensorFlow's optimizers make of several others."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from shapeinfer.formats.tensorflow.adapters.images import resized
from shapeinfer.formats.tensorflow.adapters.windows import Layout, convolution
from shapeinfer.formats.tensorflow.spelling import Spelling
from shapeinfer.formats.tensorflow.table import ADAPTERS, adapts
from shapeinfer.ops.activations import PRelu, gelu, gelu_tanh, leaky_relu
from shapeinfer.ops.arithmetic import Add
from shapeinfer.ops.elementwise import Map
from shapeinfer.ops.normalization import BatchNorm
from shapeinfer.ops.shared.resampling import Sampling

_PLAIN = ("Elu", "Relu", "Relu6", "Sigmoid", "Tanh")
_GELUS = {"GeluApproximate": gelu_tanh, "GeluExact": gelu}


def _spell(node: Spelling, op_type: str, *inputs: str) -> str:
    """What a node of another type, with the same attributes, would do."""
    return str(ADAPTERS[op_type].adapter(node, *inputs))


def _finished(node: Spelling, y: str, operands: Sequence[str]) -> str:
    """Each of the fused ops takes its own operands in turn."""
    take = iter(operands)
    for name in node.attr("fused_ops", ()):
        if name == "BiasAdd":
            y = _spell(node, name, y, next(take, ""))
        elif name in ("Add", "AddV2", "Prelu"):
            y = node.add(PRelu() if name == "Prelu" else Add(), y, next(take, ""))
        elif name == "FusedBatchNorm":
            y = Layout(node, 4).apply(BatchNorm(node.attr("epsilon", 1e-4)), y, *operands[:4])
        elif name == "LeakyRelu":
            kernel = partial(leaky_relu, alpha=node.attr("leakyrelu_alpha", 0.2))
            y = node.add(Map(name, kernel), y)
        elif name in _GELUS:
            y = node.add(Map(name, _GELUS[name]), y)
        elif name in _PLAIN:
            y = _spell(node, name, y)
        else:
            raise NotImplementedError
    return y


@adapts("_FusedConv2D", "_FusedDepthwiseConv2dNative")
def _fused_convolution(node: Spelling, x: str, w: str, *operands: str) -> str:
    if node.attr("filter_format", "HWIO") != "HWIO":
        raise NotImplementedError
    return _finished(node, convolution(node, x, w), operands)


@adapts("_FusedMatMul")
def _fused_matmul(node: Spelling, a: str, b: str, *operands: str) -> str:
    return _finished(node, _spell(node, "MatMul", a, b), operands)


@adapts("FusedPadConv2D")
def _padded_convolution(node: Spelling, x: str, pads: str, w: str) -> str:
    return convolution(node, _spell(node, "MirrorPad", x, pads), w)


@adapts("FusedResizeAndPadConv2D")
def _resized_convolution(node: Spelling, x: str, size: str, pads: str, w: str) -> str:
    coordinates = "align_corners" if node.flag("resize_align_corners") else "asymmetric"
    return _padded_convolution(
        node, resized(node, x, size, Sampling("linear", coordinates)), pads, w
    )
