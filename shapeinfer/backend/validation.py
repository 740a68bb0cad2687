"""`validate`: run a model at several sizes, and compare every tensor with its fact."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from shapeinfer.api import infer_shapes
from shapeinfer.api.result import Result
from shapeinfer.backend.outcome import Run, Validation
from shapeinfer.backend.running import by_own_names
from shapeinfer.backend.validator import Progress, Validator, fixed_values
from shapeinfer.errors import OptionError
from shapeinfer.graph import Label
from shapeinfer.graph.feeds import checked_feeds

__all__ = ["BACKENDS", "Progress", "Run", "Validation", "validate", "validate_result"]

BACKENDS = ("numpy", "onnxruntime")


def validate(
    graph: Any,
    *,
    backend: str = "numpy",
    feeds: Mapping[str, Any] | None = None,
    inputs: Mapping[str, Sequence[Label]] | None = None,
    outputs: Mapping[str, Sequence[Label]] | None = None,
    sizes: Mapping[str, int] | None = None,
    assume: Iterable[str] | None = None,
    allow_empty: Iterable[str] | None = None,
    freeze_initializers: bool | None = False,
    values: Mapping[str, Any] | None = None,
    signature: str | None = None,
) -> Validation:
    """Infer, run the model at several sizes, and compare the two.

    Args:
        graph: as for `infer_shapes`, whose options this takes too.
        backend: "numpy", or "onnxruntime" for an ONNX model.
        feeds: real values for some or all inputs. They fix the sizes that they show.

    Raises:
        ShapeInferError: the model, an option or a feed is bad. A fact that differs from a run, or
            a run that is refused, is no error: see `Validation.ok`.
    """
    result = infer_shapes(
        graph, inputs, outputs, sizes, assume, allow_empty, freeze_initializers, values, signature
    )
    return validate_result(result, backend, feeds)


def validate_result(
    result: Result,
    backend: str = "numpy",
    feeds: Mapping[str, Any] | None = None,
    progress: Progress | None = None,
) -> Validation:
    """`progress` hears how many nodes have run, and of how many."""
    if backend not in BACKENDS:
        raise OptionError(f"the backend must be {' or '.join(BACKENDS)}, and is {backend!r}")
    graph, solution = result.graph, result.solution
    declared = {name: graph.inputs[name] for name in fixed_values(result)} | solution.inputs
    given = checked_feeds(declared, by_own_names(graph, {} if feeds is None else feeds))
    if twice := [name for name in given if name not in solution.inputs]:
        raise OptionError(f"input {twice[0]!r} has both a value and a feed; drop one")
    report = Validation(backend, len(result.tensors))
    if result.conflicts:
        report.conflicts = [str(conflict) for conflict in result.conflicts]
    else:
        Validator(result, report, given, progress).validate()
    return report
