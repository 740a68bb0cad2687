"""`run`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from shapeinfer.formats.files import load
from shapeinfer.graph.feeds import Outputs, checked_feeds, run_graph


def run(graph: Any, feeds: Mapping[str, Any] | None = None) -> dict[str, Any]:
    """Run a model on the numpy kernels, and return its outputs by name.

    Args:
        graph: a path, an `onnx.ModelProto`, a TensorFlow `GraphDef`, a `Graph`, or what
            `Result.lower` returns.
        feeds: an array for each input that has no default. A sequence is a list, a map a dict,
            and an empty optional None; outputs come in the same way.

    Raises:
        ShapeInferError: a feed is missing or does not fit its input, weights are absent, a node
            has no kernel, or a kernel refuses its inputs.
    """
    from shapeinfer.typed import TypedGraph

    feeds = {} if feeds is None else feeds
    if isinstance(graph, TypedGraph):
        return graph.run(feeds)
    model = load(graph)
    outputs = run_graph(model, checked_feeds(model.inputs, feeds))
    return Outputs(zip(model.outputs, outputs))
