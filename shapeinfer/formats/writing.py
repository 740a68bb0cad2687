"""Write a solved model back, in the format that it was read from."""

from __future__ import annotations

import os
from pathlib import Path

from shapeinfer.errors import OptionError
from shapeinfer.formats.onnx.reader import OnnxSource
from shapeinfer.graph import Graph
from shapeinfer.solution import Solution


def save(solution: Solution, path: str | os.PathLike[str]) -> None:
    graph = solution.graph
    if graph.source is None or isinstance(graph.source, OnnxSource):
        from shapeinfer.formats.onnx.writer import write

        write(solution, path)
    elif solution.options.values:
        raise OptionError("a TensorFlow graph cannot be written with values for its inputs")
    else:
        from shapeinfer.formats.tensorflow import writer

        writer.write(solution, Path(path))


def absent_weights(graph: Graph) -> list[str]:
    """The external data files that a written model refers to, and that were not at hand."""
    from shapeinfer.formats.onnx.saving import absent_files

    source = graph.source
    return absent_files(source.model, source.folder) if isinstance(source, OnnxSource) else []
