"""onnxruntime's fusions of convolutions and matrix products, and its other image layouts."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from shapeinfer.formats.onnx.adapters.windows import average_pool_of, pool_window_of, window_of
from shapeinfer.formats.onnx.contrib import DOMAIN, Spelling, contrib, count
from shapeinfer.formats.onnx.node import OnnxNode
from shapeinfer.graph import Op
from shapeinfer.ops import activations
from shapeinfer.ops.activations import Softmax
from shapeinfer.ops.axes import MoveAxis
from shapeinfer.ops.convolution import Conv
from shapeinfer.ops.elementwise import Map
from shapeinfer.ops.fused.biased import Biased
from shapeinfer.ops.fused.products import OperandLayout, ScaledMatMul
from shapeinfer.ops.images.channel_blocks import BlockChannels, UnblockChannels, UpsampleBlocked
from shapeinfer.ops.linalg import Gemm, MatMul
from shapeinfer.ops.pooling import GlobalAveragePool, GlobalMaxPool, MaxPool
from shapeinfer.ops.recurrent import ACTIVATIONS

_BLOCKED = f"{DOMAIN}.nchwc"

# Each function, and the defaults of its parameters.
_ACTIVATIONS: dict[str, tuple[Callable[..., Any], tuple[float, ...]]] = ACTIVATIONS | {
    "": (np.asarray, ()),
    "clip": (np.clip, (-np.inf, np.inf)),
    "gelu": (activations.gelu, ()),
    "hardswish": (activations.hard_swish, ()),
    "parametricsoftplus": (activations.scaled_softplus, (1, 1)),
    "selu": (activations.selu, (1.6732632, 1.050701)),
}


def _activation(node: OnnxNode) -> Op:
    name = node.attr("activation", "")
    if name == "Softmax":
        return Softmax(node.attr("activation_axis", -1))
    if name.lower() not in _ACTIVATIONS:
        return Map(name)  # every activation keeps the shape
    kernel, defaults = _ACTIVATIONS[name.lower()]
    named = (node.attr(f"activation_{letter}", None) for letter in ("alpha", "beta", "gamma"))
    given = iter(node.attr("activation_params", None) or [p for p in named if p is not None])
    parameters = [next(given, default) for default in defaults]
    return Map(name or "Identity", lambda x: kernel(x, *parameters))


def on_image(body: Spelling, op: Op, inputs: list[Any], channels_last: bool) -> str:
    """The output of an op whose first input and whose output have their channels on axis 1."""
    if not channels_last:
        return body.add(op, inputs)
    image = body.add(MoveAxis(-1, 1), inputs[:1])
    return body.add(MoveAxis(1, -1), [body.add(op, [image, *inputs[1:]])])


@contrib("Conv", inputs=4, domain=_BLOCKED)
@contrib("FusedConv", "NhwcFusedConv", "NhwcConv", inputs=4)
def _fused_conv(node: OnnxNode) -> Op:
    body = Spelling(node, 4)
    x, w, bias, residual, *_ = body.inputs
    if node.op_type == "NhwcConv":
        w = body.add(MoveAxis(-1, 1), [w])
    conv = Conv(window_of(node), count(node, "group", 1))
    y = on_image(body, conv, [x, w, bias], node.op_type.startswith("Nhwc"))
    if node.has_input(3):
        y = body.add(Biased(), [y, None, residual])
    return body.giving(body.add(_activation(node), [y]))


@contrib("NhwcMaxPool", inputs=1)
def _nhwc_max_pool(node: OnnxNode) -> Op:
    body = Spelling(node, 1)
    return body.giving(on_image(body, MaxPool(pool_window_of(node)), body.inputs, True))


@contrib("FusedGemm", inputs=3)
def _fused_gemm(node: OnnxNode) -> Op:
    body = Spelling(node, 3)
    factors = node.attr("alpha", 1.0), node.attr("beta", 1.0)
    y = body.add(Gemm(node.flag("transA"), node.flag("transB"), *factors), body.inputs)
    return body.giving(body.add(_activation(node), [y]))


def operand_layouts(node: OnnxNode) -> tuple[OperandLayout, OperandLayout]:
    left, right = (OperandLayout(node.flag(f"trans{x}"), node.flag(f"transBatch{x}")) for x in "AB")
    return left, right


@contrib("FusedMatMul", "TransposeMatMul")
def _fused_matmul(node: OnnxNode) -> Op:
    return ScaledMatMul(*operand_layouts(node), node.attr("alpha", 1.0))


@contrib("FusedMatMulActivation", inputs=2)
def _fused_matmul_activation(node: OnnxNode) -> Op:
    body = Spelling(node, 2)
    return body.giving(body.add(_activation(node), [body.add(_fused_matmul(node), body.inputs)]))


@contrib("GemmFastGelu", inputs=3)
def _gemm_fast_gelu(node: OnnxNode) -> Op:
    body = Spelling(node, 3)
    y = body.add(MatMul(), body.inputs[:2])
    return body.giving(body.add(Biased(activations.gelu_tanh), [y, body.inputs[2]]))


contrib("AveragePool", domain=_BLOCKED)(average_pool_of)
contrib("GlobalAveragePool", domain=_BLOCKED)(lambda node: GlobalAveragePool())
contrib("GlobalMaxPool", domain=_BLOCKED)(lambda node: GlobalMaxPool())
contrib("MaxPool", domain=_BLOCKED)(lambda node: MaxPool(pool_window_of(node)))
contrib("Upsample", domain=_BLOCKED)(lambda node: UpsampleBlocked(node.attr("scales")))


@contrib("ReorderInput", inputs=1, domain=_BLOCKED)
def _reorder_input(node: OnnxNode) -> Op:
    body = Spelling(node, 1)
    x = body.add(MoveAxis(-1 if node.flag("channels_last") else 1, 1), body.inputs)
    return body.giving(body.add(BlockChannels(), [x]))


@contrib("ReorderOutput", inputs=1, domain=_BLOCKED)
def _reorder_output(node: OnnxNode) -> Op:
    body = Spelling(node, 1)
    y = body.add(UnblockChannels(count(node, "channels")), body.inputs)
    return body.giving(body.add(MoveAxis(1, -1 if node.flag("channels_last") else 1), [y]))
