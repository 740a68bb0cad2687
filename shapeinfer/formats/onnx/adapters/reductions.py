"""Reductions and running totals."""

from __future__ import annotations

import numpy as np

from shapeinfer.formats.onnx.node import OnnxNode
from shapeinfer.formats.onnx.table import Wired, adapts
from shapeinfer.graph import Op
from shapeinfer.ops.reductions import ArgReduce, Cumulative, Reduce

_REDUCTIONS = {
    "ReduceL1": "l1",
    "ReduceL2": "l2",
    "ReduceLogSum": "log_sum",
    "ReduceLogSumExp": "log_sum_exp",
    "ReduceMax": "max",
    "ReduceMean": "mean",
    "ReduceMin": "min",
    "ReduceProd": "prod",
    "ReduceSum": "sum",
    "ReduceSumSquare": "sum_square",
}


@adapts(*_REDUCTIONS)
def _reduce(node: OnnxNode) -> Op | Wired:
    op = Reduce(_REDUCTIONS[node.op_type], node.flag("keepdims"), node.flag("noop_with_empty_axes"))
    return Wired(op, (0, node.ints("axes"))) if "axes" in node.attributes else op


@adapts("ArgMax", "ArgMin")
def _arg_reduce(node: OnnxNode) -> Op:
    is_max, last_wins = node.op_type == "ArgMax", node.flag("select_last_index")
    return ArgReduce(is_max, node.attr("axis"), node.flag("keepdims"), last_wins)


@adapts("CumSum", "CumProd")
def _cumulative(node: OnnxNode) -> Op:
    kind = "sum" if node.op_type == "CumSum" else "prod"
    return Cumulative(kind, node.flag("exclusive"), node.flag("reverse"))


@adapts("LogCumSumExp")
def _log_cum_sum_exp(node: OnnxNode) -> Wired:
    return Wired(Cumulative("log_sum_exp"), (0, np.array(node.attr("axis", 0), np.int64)))
