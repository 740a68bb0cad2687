"""Exact shape formulas, accepted input sizes and blame for ONNX and TensorFlow graphs."""

import importlib
from typing import TYPE_CHECKING, Any

from shapeinfer import aliases

if TYPE_CHECKING:
    from shapeinfer.api import infer_shapes
    from shapeinfer.api.freeing import make_dynamic
    from shapeinfer.api.result import Result
    from shapeinfer.backend.running import run
    from shapeinfer.backend.validation import validate
    from shapeinfer.dims import Cond, Dim
    from shapeinfer.errors import ShapeInferError
    from shapeinfer.formats.custom import custom_op
    from shapeinfer.graph import Fact, Graph, Op, Operand
    from shapeinfer.solver import Rules, Solver, Tensor

    __version__: str

__all__ = [
    "Cond",
    "Dim",
    "Fact",
    "Graph",
    "Op",
    "Operand",
    "Result",
    "Rules",
    "ShapeInferError",
    "Solver",
    "Tensor",
    "custom_op",
    "infer_shapes",
    "make_dynamic",
    "run",
    "validate",
]

# Imported on first use, so that the command is in charge (of Ctrl-C, too) before onnx loads.
_HOMES = {
    "api": ("infer_shapes",),
    "api.freeing": ("make_dynamic",),
    "backend.running": ("run",),
    "backend.validation": ("validate",),
    "dims": ("Cond", "Dim"),
    "errors": ("ShapeInferError",),
    "formats.custom": ("custom_op",),
    "graph": ("Fact", "Graph", "Op", "Operand"),
    "api.result": ("Result",),
    "solver": ("Rules", "Solver", "Tensor"),
}

aliases.install()


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(importlib.import_module(f"{__name__}.{module}"), name)
    if name == "__version__":
        return importlib.import_module("importlib.metadata").version(__name__)
    if name in ("dims", "errors", "limits"):
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return list(__all__)
