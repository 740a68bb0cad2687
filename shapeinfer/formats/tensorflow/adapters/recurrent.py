"""The fused recurrent cells, and decoding their output."""

from __future__ import annotations

import numpy as np

from shapeinfer.formats.tensorflow.spelling import Spelling
from shapeinfer.formats.tensorflow.table import adapts
from shapeinfer.graph import INT64, Array
from shapeinfer.ops.axes import AddAxes, RemoveAxes
from shapeinfer.ops.decoding import GreedyCtc
from shapeinfer.ops.recurrent import BlockGru, BlockLstm

_LSTM_PORTS = "i cs f o ci co h"


@adapts("BlockLSTM", "BlockLSTMV2", ports=_LSTM_PORTS, typed=(1, "T"))
def _lstm(node: Spelling, *inputs: str | Array) -> list[str]:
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
