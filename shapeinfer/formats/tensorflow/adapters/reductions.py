"""Reductions and running totals."""

from __future__ import annotations

from shapeinfer.formats.tensorflow.spelling import Spelling
from shapeinfer.formats.tensorflow.table import adapts
from shapeinfer.graph import INT64
from shapeinfer.ops.reductions import ArgReduce, Cumulative, Reduce

_RUNNING = {"Cumprod": "prod", "Cumsum": "sum", "CumulativeLogsumexp": "log_sum_exp"}


def _reduce(node: Spelling, x: str, axes: str) -> str:
    kind = "l2" if node.op_type == "EuclideanNorm" else node.op_type.lower()
    return node.add(Reduce(kind, node.flag("keep_dims"), empty_is_noop=True), x, axes)


adapts("EuclideanNorm", "Max", "Mean", "Min", "Prod", "Sum")(_reduce)
adapts("All", "Any", typed=None)(_reduce)


@adapts("ArgMax", "ArgMin", settings=(1,))
def _arg_reduce(node: Spelling, x: str, axis: list[int]) -> str:
    dtype = node.dtype("output_type", INT64)
    return node.add(ArgReduce(node.op_type == "ArgMax", axis[0], keep_dims=False, dtype=dtype), x)


@adapts(*_RUNNING)
def _running(node: Spelling, x: str, axis: str) -> str:
    op = Cumulative(_RUNNING[node.op_type], node.flag("exclusive"), node.flag("reverse"))
    return node.add(op, x, axis)
