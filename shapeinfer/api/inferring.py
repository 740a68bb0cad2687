"""`infer_shapes`."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from shapeinfer import collector
from shapeinfer.api.result import Result
from shapeinfer.formats.files import load
from shapeinfer.formats.onnx.table import load_all
from shapeinfer.graph import Label
from shapeinfer.options import Options
from shapeinfer.solution import Solution


def infer_shapes(
    graph: Any,
    inputs: Mapping[str, Sequence[Label]] | None = None,
    outputs: Mapping[str, Sequence[Label]] | None = None,
    sizes: Mapping[str, int] | None = None,
    assume: Iterable[str] | None = None,
    allow_empty: Iterable[str] | None = None,
    freeze_initializers: bool | None = False,
    values: Mapping[str, Any] | None = None,
    signature: str | None = None,
) -> Result:
    """The formula of every tensor, the sizes that the model accepts, and what stands in the way.

    Args:
        graph: a path, an `onnx.ModelProto`, a TensorFlow `GraphDef`, or a `Graph`.
        inputs: dims that replace what the file declares. None is an anonymous dim.
        outputs: dims of any computed tensor. They flow backwards.
        sizes: numbers for symbols, by label.
        assume: conditions on the input symbols, such as `"h % 32 == 0"`.
        allow_empty: symbols that may be 0. All other input dims are at least 1.
        freeze_initializers: treat initializers that are also inputs as constants.
        values: values for inputs, such as a flag. One number fills a tensor of one element.
        signature: which of a SavedModel's signatures to read.

    Raises:
        ShapeInferError: the file is unreadable or malformed, or an option is bad. A model that
            cannot run is no error: see `Result.conflicts`.
    """
    options = Options.checked(
        inputs, outputs, sizes, assume, allow_empty, freeze_initializers, values, signature
    )
    with collector.paused():
        load_all()  # the first call of a process pays for all imports, and later ones for none
        return infer(graph, options)


def infer(graph: Any, options: Options) -> Result:
    """The same for a process that reads one model, and so imports only the ops that it has."""
    return Result(Solution(load(graph, options.signature), options))
