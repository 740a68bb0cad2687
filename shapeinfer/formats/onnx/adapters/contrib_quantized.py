"""The ops that onnxruntime's quantizer emits. Most are a float op between two conversions."""

from __future__ import annotations

from functools import partial

from shapeinfer.formats.onnx.adapters.contrib_fusions import on_image, operand_layouts
from shapeinfer.formats.onnx.adapters.recurrent import lstm_of
from shapeinfer.formats.onnx.adapters.windows import average_pool_of, window_of
from shapeinfer.formats.onnx.contrib import Spelling, contrib, count
from shapeinfer.formats.onnx.node import OnnxNode
from shapeinfer.graph import Op
from shapeinfer.ops.activations import Softmax, leaky_relu, sigmoid
from shapeinfer.ops.arithmetic import Add, Mul
from shapeinfer.ops.elementwise import Map
from shapeinfer.ops.fused.norms import EmbedLayerNorm
from shapeinfer.ops.fused.products import MatMulIntegerToFloat, QuantizedGemm, QuantizedLSTM
from shapeinfer.ops.logical import Where
from shapeinfer.ops.pooling import GlobalAveragePool
from shapeinfer.ops.quantized.linear import (
    DequantizeLinear,
    DynamicQuantizeLinear,
    QuantizeLike,
    QuantizeLinear,
)
from shapeinfer.ops.quantized.products import MatMulInteger16, QLinearConv
from shapeinfer.ops.reductions import Reduce
from shapeinfer.ops.slicing import Concat

_DEQUANTIZE, _QUANTIZE = DequantizeLinear(), QuantizeLike()

contrib("QuantizeLinear")(lambda node: QuantizeLinear(node.attr("axis", 1)))
contrib("DequantizeLinear")(lambda node: DequantizeLinear(node.attr("axis", 1)))
contrib("MatMulIntegerToFloat")(lambda node: MatMulIntegerToFloat())
contrib("MatMulInteger16")(lambda node: MatMulInteger16())
contrib("DynamicQuantizeLSTM")(lambda node: QuantizedLSTM(lstm_of(node)))


def _floats(body: Spelling, triples: list[str]) -> list[str]:
    """Of tensors that are each followed by their scale and zero point."""
    return [body.add(_DEQUANTIZE, triples[i : i + 3]) for i in range(0, len(triples), 3)]


def _unary(node: OnnxNode, op: Op, *extra: object) -> Op:
    body = Spelling(node, 5)
    operands = [*_floats(body, body.inputs[:3]), *extra]
    y = on_image(body, op, operands, node.flag("channels_last"))
    return body.giving(body.add(_QUANTIZE, [y, body.inputs[0], *body.inputs[3:5]]))


_qlinear = partial(contrib, inputs=5)
_qlinear("QLinearSigmoid")(lambda node: _unary(node, Map("Sigmoid", sigmoid)))
_qlinear("QLinearAveragePool")(lambda node: _unary(node, average_pool_of(node)))
_qlinear("QLinearGlobalAveragePool")(lambda node: _unary(node, GlobalAveragePool()))


@_qlinear("QLinearLeakyRelu")
def _leaky_relu(node: OnnxNode) -> Op:
    return _unary(node, Map("LeakyRelu", partial(leaky_relu, alpha=node.attr("alpha", 0.01))))


@_qlinear("QLinearSoftmax")
def _softmax(node: OnnxNode) -> Op:
    return _unary(node, Softmax(node.attr("axis", -1), flattens=node.attr("opset") < 13))


@_qlinear("QLinearReduceMean")
def _reduce_mean(node: OnnxNode) -> Op:
    return _unary(node, Reduce("mean", node.flag("keepdims", True)), node.ints("axes"))


@contrib("QLinearAdd", "QLinearMul", inputs=8)
def _binary(node: OnnxNode) -> Op:
    body = Spelling(node, 8)
    y = body.add(Add() if node.op_type == "QLinearAdd" else Mul(), _floats(body, body.inputs[:6]))
    return body.giving(body.add(_QUANTIZE, [y, body.inputs[0], *body.inputs[6:8]]))


@contrib("QLinearWhere", inputs=9)
def _where(node: OnnxNode) -> Op:
    body = Spelling(node, 9)
    y = body.add(Where(), [body.inputs[0], *_floats(body, body.inputs[1:7])])
    return body.giving(body.add(_QUANTIZE, [y, body.inputs[1], *body.inputs[7:9]]))


@contrib("QLinearConcat")
def _concat(node: OnnxNode) -> Op:
    body = Spelling(node, 5)
    y = body.add(Concat(node.attr("axis")), _floats(body, body.inputs[2:]))
    return body.giving(body.add(_QUANTIZE, [y, body.inputs[2], *body.inputs[:2]]))


@contrib("QLinearConv", inputs=9)
def _conv(node: OnnxNode) -> Op:
    body, op = Spelling(node, 9), QLinearConv(window_of(node), count(node, "group", 1))
    return body.giving(on_image(body, op, body.inputs, node.flag("channels_last")))


@contrib("QGemm")
def _gemm(node: OnnxNode) -> Op:
    return QuantizedGemm(*operand_layouts(node), node.attr("alpha", 1.0))


@contrib("DynamicQuantizeMatMul", inputs=5)
def _dynamic_matmul(node: OnnxNode) -> Op:
    body = Spelling(node, 5)
    x, b, b_scale, b_zero, bias, *_ = body.inputs
    a, a_scale, a_zero = body.add(DynamicQuantizeLinear(), [x], 3)
    operands = [a, b, a_scale, b_scale, a_zero, b_zero, bias]
    return body.giving(body.add(MatMulIntegerToFloat(), operands))


@contrib("QEmbedLayerNormalization", inputs=18)
def _embed_layer_norm(node: OnnxNode) -> Op:
    body = Spelling(node, 18)
    given = body.inputs
    tables = [
        body.add(_DEQUANTIZE, [given[i], given[i + 6], given[i + 11]]) if node.has_input(i) else ""
        for i in range(2, 7)
    ]
    op = EmbedLayerNorm(node.attr("epsilon", 1e-12))
    return body.giving(*body.add(op, [*given[:2], *tables, given[7]], 2))
