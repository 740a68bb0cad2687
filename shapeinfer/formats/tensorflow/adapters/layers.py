"""Fake quantization, the fused recurrent cells, and decoding their output."""

from __future__ import annotations

from typing import Any

import numpy as np

from shapeinfer.formats.tensorflow.spelling import Spelling
from shapeinfer.formats.tensorflow.table import adapts
from shapeinfer.graph import FLOAT32, INT64
from shapeinfer.ops.axes import AddAxes, RemoveAxes
from shapeinfer.ops.block_cells import BlockGru, BlockLstm
from shapeinfer.ops.decoding import GreedyCtc
from shapeinfer.ops.fake_quantization import DequantizeRange, FakeQuant, RoundTrip

_LSTM_PORTS = "i cs f o ci co h"
_MODES = {"MIN_COMBINED": "affine", "MIN_FIRST": "anchored", "SCALED": "scaled"}


@adapts("FakeQuantWithMinMaxVars", "FakeQuantWithMinMaxVarsPerChannel", typed=None)
def _fake_quant(node: Spelling, x: str, low: Any, high: Any) -> str:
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
def _round_trip(node: Spelling, x: str, low: str, high: str, bits: Any = None) -> str:
    op = RoundTrip(
        _axis(node),
        node.flag("narrow_range"),
        bits[0] if bits else node.attr("num_bits", 8),
        node.flag("signed_input", True),
        node.flag("range_given", bool(bits)),
        node.choice("round_mode", "HALF_TO_EVEN", "HALF_UP") == "HALF_UP",
    )
    return node.add(op, x, low, high)


@adapts("Dequantize")
def _dequantize(node: Spelling, x: str, low: str, high: str) -> str:
    mode, dtype = _MODES[node.choice("mode", *_MODES)], node.dtype("dtype", FLOAT32)
    op = DequantizeRange(_axis(node), node.flag("narrow_range"), mode, dtype)
    return node.add(op, x, low, high)


@adapts("BlockLSTM", "BlockLSTMV2", ports=_LSTM_PORTS, typed=(1, "T"))
def _lstm(node: Spelling, *inputs: Any) -> list[str]:
    peepholes = node.flag("use_peephole")
    if node.op_type == "BlockLSTMV2":
        op = BlockLstm("ifco", 0.0, node.attr("cell_clip", 0.0), peepholes)
    else:
        op = BlockLstm(
            "icfo", node.attr("forget_bias", 1.0), node.attr("cell_clip", 3.0), peepholes
        )
    return node.add_many(op, 7, *inputs)


@adapts("LSTMBlockCell", ports=_LSTM_PORTS)
def _lstm_cell(node: Spelling, x: str, *others: str) -> list[str]:
    results = _lstm(node, np.array(1, INT64), node.add(AddAxes((0,)), x), *others)
    return [node.add(RemoveAxes((0,)), result) for result in results]


@adapts("GRUBlockCell", ports="r u c h")
def _gru_cell(node: Spelling, *inputs: str) -> list[str]:
    return node.add_many(BlockGru(), 4, *inputs)


@adapts("CTCGreedyDecoder", ports="decoded_indices decoded_values decoded_shape log_probability")
def _greedy_ctc(node: Spelling, scores: str, lengths: str) -> list[str]:
    op = GreedyCtc(node.flag("merge_repeated"), node.attr("blank_index", -1))
    return node.add_many(op, 4, scores, lengths)
