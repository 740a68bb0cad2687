"""Quantized and packed tensors."""

from __future__ import annotations

from shapeinfer.errors import ModelError
from shapeinfer.formats.onnx.adapters.windows import window_of
from shapeinfer.formats.onnx.node import OnnxNode
from shapeinfer.formats.onnx.table import adapts, adapts_plainly
from shapeinfer.formats.onnx.tensors import dtype_of
from shapeinfer.graph import Op
from shapeinfer.ops.quantized.linear import DequantizeLinear, DynamicQuantizeLinear, QuantizeLinear
from shapeinfer.ops.quantized.packing import Code, DequantizePacked, Pack, Unpack
from shapeinfer.ops.quantized.products import ConvInteger, MatMulInteger, QLinearConv, QLinearMatMul

# The bytes of one block in each GGUF format, by the elements that it holds.
_GGUF_BYTES = {
    32: {"q4_0": 18, "q4_1": 20, "q5_0": 22, "q5_1": 24, "q8_0": 34, "q8_1": 36}
    | {"iq4_nl": 18, "mxfp4": 17},
    64: {"nvfp4": 36, "q2_0": 18},
    128: {"q1_0": 18},
    256: {"q2_k": 84, "q3_k": 110, "q4_k": 144, "q5_k": 176, "q6_k": 210, "q8_k": 292}
    | {"iq1_s": 50, "iq1_m": 56, "iq2_xxs": 66, "iq2_xs": 74, "iq2_s": 82}
    | {"iq3_xxs": 98, "iq3_s": 110, "iq4_xs": 136, "tq1_0": 54, "tq2_0": 66},
}
_BLOCKS = {
    f"gguf:{name}": (elements, size)
    for elements, formats in _GGUF_BYTES.items()
    for name, size in formats.items()
}

adapts_plainly(
    {
        "DynamicQuantizeLinear": DynamicQuantizeLinear(),
        "MatMulInteger": MatMulInteger(),
        "QLinearMatMul": QLinearMatMul(),
    }
)


@adapts("QuantizeLinear")
def _quantize_linear(node: OnnxNode) -> Op:
    return QuantizeLinear(
        node.attr("axis", 1),
        node.attr("block_size", 0),
        node.dtype("output_dtype"),
        node.flag("saturate", True),
        node.dtype("precision"),
    )


@adapts("DequantizeLinear")
def _dequantize_linear(node: OnnxNode) -> Op:
    axis, block = node.attr("axis", 1), node.attr("block_size", 0)
    return DequantizeLinear(axis, block, node.dtype("output_dtype"))


@adapts("ConvInteger")
def _conv_integer(node: OnnxNode) -> Op:
    return ConvInteger(window_of(node), node.attr("group"))


@adapts("QLinearConv")
def _qlinear_conv(node: OnnxNode) -> Op:
    return QLinearConv(window_of(node), node.attr("group"))


@adapts("DequantizePacked")
def _dequantize_packed(node: OnnxNode) -> Op:
    block = _BLOCKS[node.one_of("format", *_BLOCKS)]
    return DequantizePacked(node.attr("shape"), dtype_of(node.attr("output_dtype", 1)), *block)


def _code(node: OnnxNode) -> Code:
    bits, radix, group = (node.attr(name, None) for name in ("bits", "radix", "group_size"))
    if bits in range(1, 9) and radix is None and group is None:
        return Code(2**bits)
    if bits is None and radix in range(2, 257) and group in range(1, 63) and radix**group < 2**63:
        return Code(radix, group)
    raise ModelError(
        f"{node} needs either bits from 1 to 8, or a radix from 2 to 256 and a group_size with "
        "which a group fits in 63 bits"
    )


@adapts("Pack")
def _pack(node: OnnxNode) -> Op:
    return Pack(_code(node), node.attr("axis", -1), dtype_of(node.attr("output_type", 2)))


@adapts("Unpack")
def _unpack(node: OnnxNode) -> Op:
    return Unpack(_code(node), node.attr("axis", -1))
