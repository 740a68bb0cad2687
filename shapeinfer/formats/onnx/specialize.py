"""The smallest ONNX model that computes the same at the allowed sizes."""

from __future__ import annotations

import os
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from onnx import ModelProto, TensorProto

from shapeinfer.errors import ModelError
from shapeinfer.formats.onnx import protos
from shapeinfer.formats.onnx.folders import Folder
from shapeinfer.formats.onnx.inlining import without_functions
from shapeinfer.formats.onnx.patched import (
    opset_of,
    patched_model,
    stored_protos,
)
from shapeinfer.formats.onnx.reader import OnnxOrigin, read_model
from shapeinfer.formats.onnx.saving import absent_files, save
from shapeinfer.formats.onnx.spellings import suits_sizes
from shapeinfer.formats.onnx.writer import annotated, source_of
from shapeinfer.graph import Constant, Graph
from shapeinfer.ops.bodies import graphs_in
from shapeinfer.ops.sources import Const
from shapeinfer.rewrite.specializing import relied_on, smallest, unchecked, unenforced
from shapeinfer.rewrite.specializing.folding import bytes_of
from shapeinfer.solution import Solution
from shapeinfer.solution.entries import Assumed, Requirement, Risk

LARGEST_EXTERNAL_BYTES = 64 * 2**10  # a larger weight stays in its file, and is not folded


@dataclass(frozen=True)
class Specialized:
    """A specialized model. On inputs that break one of its three lists, it may run and be wrong."""

    model: ModelProto
    assumptions: list[Assumed]
    unenforced: list[Requirement]  # those of the original that it lacks
    unchecked: list[Risk]  # the same for risks
    _folder: Folder | None

    @property
    def absent_weights(self) -> list[str]:
        return absent_files(self.model, self._folder)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model, with its external weights beside it."""
        save(protos.copied(self.model), self._folder, path)


def specialized(solution: Solution) -> Specialized:
    folder, start = source_of(solution).folder, solution
    if (graph := without_functions(solution.graph)) is not solution.graph:
        start = Solution(graph, solution.options)
    pinned = {
        constant
        for constant in _left_in_place(graph)
        if bytes_of(constant) > LARGEST_EXTERNAL_BYTES
    }
    patched, options = smallest(start, pinned, partial(suits_sizes, opset_of(graph.source.model)))
    again = Solution(read_model(patched_model(patched, graph), folder), options)
    if again.conflicts:
        raise ModelError(f"the model cannot run at these sizes: {again.conflicts[0].summary}")
    lost = unenforced(solution, again), unchecked(start, again)
    return Specialized(annotated(again), relied_on(solution), *lost, folder)


def _left_in_place(graph: Graph) -> Iterator[Constant]:
    """The constants that are sparse, or whose bytes are in an external file."""
    for constant, proto in stored_protos(graph).items():
        if not isinstance(proto, TensorProto) or proto.data_location == TensorProto.EXTERNAL:
            yield constant
    for node in (node for each in graphs_in(graph) for node in each.nodes):
        if isinstance(node.op, Const) and isinstance(node.origin, OnnxOrigin):
            held = (attribute.t for attribute in node.origin.proto.attribute)
            if any(tensor.data_location == TensorProto.EXTERNAL for tensor in held):
                yield node.op.constant
