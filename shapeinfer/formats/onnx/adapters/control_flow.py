"""The ops that hold subgraphs."""

from __future__ import annotations

from shapeinfer.errors import ModelError
from shapeinfer.formats.onnx.node import OnnxNode
from shapeinfer.formats.onnx.table import Wired, adapts
from shapeinfer.graph import Op
from shapeinfer.ops.branches import If
from shapeinfer.ops.loops import Loop
from shapeinfer.ops.scans import BatchedScan, Scan, SequenceMap


@adapts("If")
def _if(node: OnnxNode) -> Op:
    return If(*node.graphs("then_branch", "else_branch"))


@adapts("Loop")
def _loop(node: OnnxNode) -> Wired:
    carried = max(len(node.inputs) - 2, 0)
    return Wired(Loop(node.graphs("body")[0], carried), tuple(range(2 + carried)))


@adapts("Scan")
def _batched_scan(node: OnnxNode) -> Op:
    return BatchedScan(_scan_of(node, len(node.inputs) - 1, "directions"))


@adapts("Scan", since=9)
def _scan(node: OnnxNode) -> Op:
    return _scan_of(node, len(node.inputs), "scan_input_directions")


def _scan_of(node: OnnxNode, inputs: int, directions: str) -> Scan:
    scanned = node.attr("num_scan_inputs")
    states = inputs - scanned
    stacked = len(node.outputs) - states
    if not 1 <= scanned <= inputs or stacked < 0:
        raise ModelError(f"{node} has a num_scan_inputs that does not fit its inputs and outputs")

    def each(name: str, count: int) -> tuple[int, ...]:
        entries: tuple[int, ...] = node.attr(name, (0,) * count)
        if len(entries) != count:
            raise ModelError(f"{node} must have {count} entries in {name}")
        return entries

    return Scan(
        node.graphs("body")[0],
        states,
        each("scan_input_axes", scanned),
        each("scan_output_axes", stacked),
        tuple(map(bool, each(directions, scanned))),
        tuple(map(bool, each("scan_output_directions", stacked))),
    )


@adapts("SequenceMap")
def _sequence_map(node: OnnxNode) -> Op:
    return SequenceMap(node.graphs("body")[0], len(node.inputs))
