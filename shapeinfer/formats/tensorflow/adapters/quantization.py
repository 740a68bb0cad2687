"""Quantization by a range of floats."""

from __future__ import annotations

import numpy as np

from shapeinfer.formats.tensorflow.spelling import Spelling
from shapeinfer.formats.tensorflow.table import adapts
from shapeinfer.graph import FLOAT32, Array
from shapeinfer.ops.quantized.ranged import DequantizeRange, FakeQuant, RoundTrip

_MODES = {"MIN_COMBINED": "affine", "MIN_FIRST": "anchored", "SCALED": "scaled"}


@adapts("FakeQuantWithMinMaxVars", "FakeQuantWithMinMaxVarsPerChannel", typed=None)
def _fake_quant(node: Spelling, x: str, low: str | Array, high: str | Array) -> str:
    axis = -1 if "PerChannel" in node.op_type else None
    op = FakeQuant(axis, node.flag("narrow_range"), node.attr("num_bits", 8))
    return node.add(op, x, low, high)


@adapts("FakeQuantWithMinMaxArgs", typed=None)
def _fake_quant_by_attributes(node: Spelling, x: str) -> str:
    low, high = node.attr("min", -6.0), node.attr("max", 6.0)
    return _fake_quant(node, x, np.array(low, FLOAT32), np.array(high, FLOAT32))


def _axis(node: Spelling) -> int | None:
    axis: int = node.attr("axis", -1)
    return None if axis == -1 else axis


@adapts("QuantizeAndDequantizeV3", settings=(3,))
@adapts("QuantizeAndDequantizeV2", "QuantizeAndDequantizeV4")
def _round_trip(node: Spelling, x: str, low: str, high: str, bits: list[int] | None = None) -> str:
    op = RoundTrip(
        _axis(node),
        node.flag("narrow_range"),
        bits[0] if bits else node.attr("num_bits", 8),
        node.flag("signed_input", True),
        node.flag("range_given", bool(bits)),
        node.one_of("round_mode", "HALF_TO_EVEN", "HALF_UP") == "HALF_UP",
    )
    return node.add(op, x, low, high)


@adapts("Dequantize")
def _dequantize(node: Spelling, x: str, low: str, high: str) -> str:
    mode, dtype = _MODES[node.one_of("mode", *_MODES)], node.dtype("dtype", FLOAT32)
    op = DequantizeRange(_axis(node), node.flag("narrow_range"), mode, dtype)
    return node.add(op, x, low, high)
