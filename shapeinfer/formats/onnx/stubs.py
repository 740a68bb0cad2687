"""A subgraph that loads at any sizes, and fails if it ever runs."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from onnx import GraphProto, TensorProto

from shapeinfer.formats.onnx.emitter import Emitter
from shapeinfer.graph import INT64, Fact, Graph, OptionalOf, SequenceOf
from shapeinfer.rewrite.names import Namer


def stub(graph: GraphProto, seed: str, results: Sequence[Fact], opset: int, names: Namer) -> None:
    """Replace the graph's nodes, where the types of its `results` are known.

    It looks `seed`, a tensor of one element, up in an empty table. All else follows from that
    lookup, so that a runtime can tell no rank and fold nothing.
    """
    if len(results) != len(graph.output) or not all(map(_is_typed, results)):
        return
    for field in (
        "node",
        "initializer",
        "sparse_initializer",
        "value_info",
        "quantization_annotation",
    ):
        graph.ClearField(field)
    out = Emitter(Graph(), graph, opset, names, None)
    index, entry = names.fresh("index"), names.fresh("entry")
    out.node("Cast", [seed], [index], to=TensorProto.INT64)
    lookup = out.node("Gather", [np.zeros(0, INT64), index], [entry])
    lookup.name = names.fresh("cannot run at the sizes that this model was written for")
    shape = out.step("Tile", [1], out.step("Reshape", entry, [1]))

    def value(fact: Fact) -> str:
        name = names.fresh("never")
        if fact.content:
            op_type = "Optional" if isinstance(fact.content, OptionalOf) else "SequenceConstruct"
            out.node(op_type, [value(fact.content.element)], [name])
        else:
            filler = "" if fact.dtype == np.dtype(object) else 0
            out.node("Reshape", [np.full(1, filler, fact.dtype), shape], [name])
        return name

    for port, fact in zip(graph.output, results):
        port.name = value(fact)


def _is_typed(fact: Fact) -> bool:
    if isinstance(fact.content, OptionalOf | SequenceOf):
        return _is_typed(fact.content.element)
    return fact.dtype is not None
