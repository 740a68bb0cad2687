"""`run`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from shapeinfer.errors import OptionError
from shapeinfer.formats.files import load
from shapeinfer.graph import Graph
from shapeinfer.graph.feeds import Outputs, checked_feeds, run_graph


def run(
    graph: Any, feeds: Mapping[str, Any] | None = None, *, signature: str | None = None
) -> dict[str, Any]:
    """Run a model on the numpy kernels, and return its outputs by name.

    Args:
        graph: a path, an `onnx.ModelProto`, a TensorFlow `GraphDef`, a `Graph`, or what
            `Result.lower` returns.
        feeds: an array for each input that has no default. A sequence is a list, a map a dict,
            and an empty optional None; outputs come in the same way.
        signature: which of a SavedModel's signatures to run.

    Raises:
        ShapeInferError: a feed is missing or does not fit its input, weights are absent, a node
            has no kernel, or a kernel refuses its inputs.
    """
    from shapeinfer.rewrite.lowering import TypedGraph

    feeds = {} if feeds is None else feeds
    if isinstance(graph, TypedGraph):
        return graph.run(feeds)
    model = load(graph, signature)
    outputs = run_graph(model, checked_feeds(model.inputs, by_own_names(model, feeds)))
    return Outputs(zip(model.outputs, outputs), model)


def by_own_names(graph: Graph, feeds: Any) -> Any:
    """The feeds, with a signature's keys replaced by the names of its inputs."""
    if not graph.nicknames or not isinstance(feeds, Mapping):
        return feeds
    named = {graph.meant(name, graph.inputs): value for name, value in feeds.items()}
    if len(named) < len(feeds):
        raise OptionError("an input is fed twice, by its key and by its name")
    return named
