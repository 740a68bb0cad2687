"""Dims that are given channels last to a model that takes them first, or the other way round."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from shapeinfer.errors import ShapeInferError
from shapeinfer.graph import Graph
from shapeinfer.options import Dims, clean_label
from shapeinfer.solution.baked import collapsed
from shapeinfer.solver.inference import Inference
from shapeinfer.words import flag, typed_dims

_SPATIAL = {3: "L", 4: "HW", 5: "DHW"}
_MOST_CHANNELS = 4  # of an input whose rank does not tell that it is an image


def layout_hint(inference: Inference) -> str:
    """Only where the other order is tried, and ends all conflicts."""
    given = {n: dims for n, dims in inference.options.inputs.items() if len(dims) in _SPATIAL}
    for turn in (_channels_first, _channels_last):
        each = [
            {name: turn(dims)}
            for name, dims in given.items()
            if _has_channels(dims, turn) and not _is_as_declared(inference.graph, name, dims, turn)
        ]
        together = {name: dims for one in each for name, dims in one.items()}
        for turned in [together] * (len(each) > 1) + each[:2]:
            if _runs(inference, turned):
                axes = _SPATIAL[len(next(iter(turned.values())))]
                said, taken = (f"N{axes}C", f"NC{axes}")[:: 1 if turn is _channels_first else -1]
                flags = " ".join(flag("input", f"{n}={typed_dims(d)}") for n, d in turned.items())
                return f"the dims look like {said}, and the model takes {taken}: {flags}"
    return ""


def _channels_first(dims: Dims) -> Dims:
    return (dims[0], dims[-1], *dims[1:-1])


def _channels_last(dims: Dims) -> Dims:
    return (dims[0], *dims[2:], dims[1])


def _has_channels(dims: Dims, turn: Callable[[Dims], Dims]) -> bool:
    channels = dims[-1 if turn is _channels_first else 1]
    is_number = isinstance(channels, int) and turn(dims) != dims
    return is_number and (len(dims) > 3 or channels <= _MOST_CHANNELS)  # type: ignore[operator]


def _is_as_declared(graph: Graph, name: str, dims: Dims, turn: Callable[[Dims], Dims]) -> bool:
    """Whether the given order meets the file's numbers, and the other would not."""
    declared = graph.inputs[graph.input_named(name)].shape or ()

    def meets(order: Dims) -> bool:
        return all(a == b for a, b in zip(map(clean_label, declared), order) if isinstance(a, int))

    return meets(dims) and not meets(turn(dims))


def _runs(inference: Inference, turned: dict[str, Dims]) -> bool:
    options = replace(inference.options, inputs={**inference.options.inputs, **turned})
    try:
        other = Inference(inference.graph, options, inference.distrusted)
    except ShapeInferError:
        return False
    is_better = inference.solver.conflicts or len(collapsed(other)) < len(collapsed(inference))
    return bool(is_better) and not other.solver.conflicts
