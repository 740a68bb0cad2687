"""Activations, and the other elementwise ops that no shape is computed with."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from shapeinfer.formats.onnx.node import OnnxNode
from shapeinfer.formats.onnx.table import adapts, adapts_plainly, beyond_the_spec
from shapeinfer.graph import BOOL, Array, Op
from shapeinfer.ops import activations
from shapeinfer.ops.activations import Dropout, Gated, PRelu, Softmax
from shapeinfer.ops.elementwise import Combine, Map
from shapeinfer.ops.legacy import ChannelPRelu
from shapeinfer.ops.powers import Log

# Each op's kernel, and the attributes that it takes by name.
_MAPS: dict[str, tuple[Any, ...]] = {
    "Acos": (np.arccos,),
    "Acosh": (np.arccosh,),
    "Asin": (np.arcsin,),
    "Asinh": (np.arcsinh,),
    "Atan": (np.arctan,),
    "Atanh": (np.arctanh,),
    "BitwiseNot": (np.invert,),
    "Celu": (activations.celu, "alpha"),
    "Cos": (np.cos,),
    "Cosh": (np.cosh,),
    "Elu": (activations.elu, "alpha"),
    "Erf": (activations.erf,),
    "Exp": (np.exp,),
    "Expm1": (np.expm1,),
    "HardSigmoid": (activations.hard_sigmoid, "alpha", "beta"),
    "HardSwish": (activations.hard_swish,),
    "LeakyRelu": (activations.leaky_relu, "alpha"),
    "Log1p": (np.log1p,),
    "Mish": (activations.mish,),
    "Selu": (activations.selu, "alpha", "gamma"),
    "Shrink": (activations.shrink, "bias", "lambd"),
    "Sigmoid": (activations.sigmoid,),
    "Sin": (np.sin,),
    "Sinh": (np.sinh,),
    "Softplus": (activations.softplus,),
    "Softsign": (activations.softsign,),
    "Tan": (np.tan,),
    "Tanh": (np.tanh,),
}
_ALONG_AN_AXIS = {
    "Hardmax": activations.hardmax,
    "LogSoftmax": activations.log_softmax,
    "Softmax": activations.softmax,
}

adapts_plainly(
    {
        "BitwiseAnd": Combine("BitwiseAnd", np.bitwise_and),
        "BitwiseOr": Combine("BitwiseOr", np.bitwise_or),
        "BitwiseXor": Combine("BitwiseXor", np.bitwise_xor),
        "IsNaN": Map("IsNaN", np.isnan, BOOL),
        "Log": Log(),
    }
)
adapts_plainly({"PRelu": ChannelPRelu()})
adapts_plainly({"PRelu": PRelu()}, since=7)
beyond_the_spec("ThresholdedRelu", attributes="alpha")  # onnxruntime has it before opset 10


@adapts(*_MAPS)
def _map(node: OnnxNode) -> Op:
    kernel, *names = _MAPS[node.op_type]
    return Map(node.op_type, partial(kernel, **{name: node.attr(name) for name in names}))


@adapts("ThresholdedRelu")
def _thresholded_relu(node: OnnxNode) -> Op:
    return Map(node.op_type, partial(activations.thresholded_relu, alpha=node.attr("alpha", 1.0)))


@adapts(*_ALONG_AN_AXIS)
def _softmax(node: OnnxNode) -> Op:
    return Softmax(node.attr("axis"), _ALONG_AN_AXIS[node.op_type], flattens=node.opset < 13)


@adapts("Gelu", "GeGLU")
def _gelu(node: OnnxNode) -> Op:
    exact = node.one_of("approximate", "none", "tanh") == "none"
    kernel = activations.gelu if exact else activations.gelu_tanh
    return Map("Gelu", kernel) if node.op_type == "Gelu" else Gated(kernel)


@adapts("Swish", "SwiGLU")
def _swish(node: OnnxNode) -> Op:
    kernel = partial(activations.swish, alpha=node.attr("alpha", 1.0))
    return Map("Swish", kernel) if node.op_type == "Swish" else Gated(kernel)


@adapts("IsInf")
def _is_inf(node: OnnxNode) -> Op:
    negative, positive = node.flag("detect_negative"), node.flag("detect_positive")

    def is_inf(x: Array) -> Any:
        return np.isinf(x) & np.where(x < 0, negative, positive)

    return Map("IsInf", is_inf, BOOL)


@adapts("BitShift")
def _bit_shift(node: OnnxNode) -> Op:
    left = node.one_of("direction", "LEFT", "RIGHT") == "LEFT"
    return Combine("BitShift", np.left_shift if left else np.right_shift)


@adapts("Dropout")
def _dropout(node: OnnxNode) -> Op:
    return Dropout(node.attr("seed", None), bool_mask=node.opset >= 10)
