"""Write a GraphDef or a SavedModel back, with what was inferred as `_output_shapes`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

from google.protobuf import text_format
from tensorboard.compat.proto.graph_pb2 import GraphDef
from tensorboard.compat.proto.tensor_shape_pb2 import TensorShapeProto

from shapeinfer.errors import OptionError
from shapeinfer.formats import suffixes
from shapeinfer.formats.atomic import write_atomically
from shapeinfer.formats.tensorflow import saved_model
from shapeinfer.formats.tensorflow.conditionals import CONDITIONAL
from shapeinfer.formats.tensorflow.frames import FRAME
from shapeinfer.formats.tensorflow.nodes import Index, node_of, owner
from shapeinfer.formats.tensorflow.reader import TensorFlowSource
from shapeinfer.formats.tensorflow.table import ADAPTERS
from shapeinfer.graph import Fact, Graph, Node
from shapeinfer.ops.branches import If
from shapeinfer.ops.loops import Loop
from shapeinfer.solution import Scope, Solution

_SHAPES = "_output_shapes"


def write(solution: Solution, path: Path) -> None:
    """A SavedModel if the model is one and `path` names one, else a GraphDef."""
    graph, facts, kept = solution.graph, solution.tensors, _before_dead_code(solution)
    source = _source(graph)
    model = source.saved_model
    if model and (file := saved_model.file_meant(path, model.folder)):
        nodes = {node.name for node in source.graph_def.node}
        index = Index(map(node_of, source.graph_def.node))
        own = {node.name for node in index.ancestors(model.outputs)}
        shared = {node.name for node in index.ancestors(model.other_outputs)}
        saved_model.save(model, annotated(graph, facts, {*kept, *shared, *(nodes - own)}), file)
    elif path.suffix.lower() in suffixes.TEXT:
        write_atomically(path, text_format.MessageToString(annotated(graph, facts, kept)).encode())
    else:
        write_atomically(path, annotated(graph, facts, kept).SerializeToString(deterministic=True))


def annotated(graph: Graph, facts: Mapping[str, Fact], kept: Collection[str] = ()) -> Any:
    """A copy of the GraphDef, in which the nodes named in `kept` stay as they are.

    A dim that is no number has the size -1, and its formula as name.
    """
    proto = GraphDef.FromString(_source(graph).graph_def.SerializeToString())
    counts = Counter(map(owner, (*graph.inputs, *graph.computed())))
    # TensorFlow refuses a list of the wrong length, and only a rule tells the right one.
    uncounted = {node.name for node in graph.nodes if node.op.lacks_rules}
    for node in proto.node:
        first = f"{node.name}:0"
        if node.name in kept or not _admits_default(graph, first, facts.get(first)):
            continue
        stored = node.attr[_SHAPES].list.shape[:] if _SHAPES in node.attr else []
        count = len(stored) if node.name in uncounted else counts[node.name]
        if not count:
            if node.name not in uncounted and _SHAPES in node.attr:
                del node.attr[_SHAPES]  # it may speak of other input sizes
            continue
        count = max(count, sum(ADAPTERS[node.op].widths(node.attr)) if node.op in ADAPTERS else 0)
        shapes = [_shape(facts.get(f"{node.name}:{number}")) for number in range(count)]
        node.attr[_SHAPES].Clear()
        node.attr[_SHAPES].list.shape.extend(shapes)
        if first in graph.inputs and node.op.startswith("Placeholder"):
            node.attr["shape"].shape.CopyFrom(shapes[0])
    return proto


def _source(graph: Graph) -> TensorFlowSource:
    if not isinstance(graph.source, TensorFlowSource):
        raise OptionError("only a graph that was read from TensorFlow can be written as a GraphDef")
    return graph.source


def _admits_default(graph: Graph, name: str, fact: Fact | None) -> bool:
    """TensorFlow refuses a placeholder whose shape contradicts its default."""
    if name not in graph.defaults or fact is None or fact.shape is None:
        return True
    dims = graph.defaults[name].shape
    fitting = [not isinstance(dim, int) or dim == size for dim, size in zip(fact.shape, dims)]
    return len(fact.shape) == len(dims) and all(fitting)


def _before_dead_code(solution: Solution) -> set[str]:
    """The nodes from which a branch or a loop that never runs would learn new sizes.

    On import, TensorFlow checks the shapes behind every Switch, whether or not they can run.
    """
    graph, main = solution.graph, solution.main
    declared = {name: port.shape for name, port in graph.inputs.items() if name in solution.tensors}
    if all(_numbers(solution[name].shape) == _numbers(dims) for name, dims in declared.items()):
        return set()
    holders = [node for node in main.nodes if _has_dead_code(main, node)]
    index = Index(map(node_of, _source(graph).graph_def.node))
    return {node.name for node in index.ancestors(n for node in holders for n in node.inputs)}


def _has_dead_code(scope: Scope, node: Node) -> bool:
    if node.kind not in (CONDITIONAL, FRAME):
        return False
    scopes = [below for inner in scope.inner(node) for below in inner.walk()]
    places = [(scope, node), *((inner, each) for inner in scopes for each in inner.nodes)]
    return any(
        len(where.inner(each)) < (2 if isinstance(each.op, If) else 1)
        for where, each in places
        if isinstance(each.op, If | Loop)
    )


def _numbers(dims: Sequence[object] | None) -> list[int | None] | None:
    return None if dims is None else [dim if isinstance(dim, int) else None for dim in dims]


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
