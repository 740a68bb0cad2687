"""Write a GraphDef back, with what was inferred as `_output_shapes`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from google.protobuf import text_format
from tensorboard.compat.proto.graph_pb2 import GraphDef
from tensorboard.compat.proto.tensor_shape_pb2 import TensorShapeProto

from shapeinfer.errors import OptionError
from shapeinfer.formats.atomic import write_atomically
from shapeinfer.formats.tensorflow.nodes import owner
from shapeinfer.formats.tensorflow.reader import TensorFlowSource
from shapeinfer.formats.tensorflow.table import ADAPTERS
from shapeinfer.graph import Fact, Graph

_SHAPES = "_output_shapes"


def write(graph: Graph, facts: Mapping[str, Fact], path: Path) -> None:
    """As text where the name ends in `.pbtxt`."""
    proto = annotated(graph, facts)
    if path.suffix == ".pbtxt":
        write_atomically(path, text_format.MessageToString(proto).encode())
    else:
        write_atomically(path, proto.SerializeToString(deterministic=True))


def annotated(graph: Graph, facts: Mapping[str, Fact]) -> Any:
    """A copy of the GraphDef. A dim that is no number has the size -1, and its formula as name."""
    if not isinstance(graph.source, TensorFlowSource):
        raise OptionError("only a graph that was read from TensorFlow can be written as a GraphDef")
    proto = GraphDef.FromString(graph.source.graph_def.SerializeToString())
    counts = Counter(map(owner, (*graph.inputs, *graph.computed())))
    # TensorFlow refuses a list of the wrong length, and only a rule tells the right one.
    uncounted = {node.name for node in graph.nodes if node.op.lacks_rules}
    for node in proto.node:
        stored = node.attr[_SHAPES].list.shape[:] if _SHAPES in node.attr else []
        count = len(stored) if node.name in uncounted else counts[node.name]
        if not count:
            if node.name not in uncounted and _SHAPES in node.attr:
                del node.attr[_SHAPES]  # it may speak of other input sizes
            continue
        count = max(count, len(ADAPTERS[node.op].ports) if node.op in ADAPTERS else 0)
        shapes = [_shape(facts.get(f"{node.name}:{number}")) for number in range(count)]
        node.attr[_SHAPES].Clear()
        node.attr[_SHAPES].list.shape.extend(shapes)
        if f"{node.name}:0" in graph.inputs and node.op.startswith("Placeholder"):
            node.attr["shape"].shape.CopyFrom(shapes[0])
    return proto


def _shape(fact: Fact | None) -> Any:
    if fact is None or fact.shape is None:
        return TensorShapeProto(unknown_rank=True)
    shape = TensorShapeProto()
    for dim in fact.shape:
        if isinstance(dim, int):
            shape.dim.add(size=dim)
        else:
            shape.dim.add(size=-1, name="" if dim is None else str(dim))
    return shape
