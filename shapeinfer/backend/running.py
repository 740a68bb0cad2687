"""`run`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from shapeinfer.backend.feeds import checked_feeds
from shapeinfer.errors import OptionError
from shapeinfer.formats.files import load
from shapeinfer.graph import Graph
from shapeinfer.graph.execute import Observer, execute, stored_value


class Outputs(dict[str, Any]):
    """A graph's outputs by name. As in TensorFlow, `node` means `node:0`."""

    def __missing__(self, name: str) -> Any:
        if f"{name}:0" not in self:
            raise KeyError(name)
        return self[f"{name}:0"]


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
    feeds = {} if feeds is None else feeds
    model = load(graph)
    outputs = run_graph(model, checked_feeds(model.inputs, feeds))
    return Outputs(zip(model.outputs, outputs))


def run_graph(graph: Graph, feeds: Mapping[str, Any], observe: Observer | None = None) -> list[Any]:
    """The outputs for feeds that are already checked."""
    missing = [
        name
        for name, declared in graph.inputs.items()
        if name not in feeds and name not in graph.defaults and declared.container != "optional"
    ]
    if missing:
        more = f" and {len(missing) - 5} more" if len(missing) > 5 else ""
        raise OptionError(f"no feed for input {', '.join(map(repr, missing[:5]))}{more}")
    defaults = {n: stored_value(n, c) for n, c in graph.defaults.items() if n not in feeds}
    return execute(graph, [feeds.get(name, defaults.get(name)) for name in graph.inputs], observe)
