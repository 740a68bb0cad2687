"""Exact shape formulas, accepted input sizes and blame for ONNX and TensorFlow graphs."""

from shapeinfer.api import infer_shapes
from shapeinfer.backend.running import run
from shapeinfer.backend.validation import validate
from shapeinfer.dims import Cond, Dim
from shapeinfer.errors import ShapeInferError
from shapeinfer.formats.custom import custom_op
from shapeinfer.graph import Fact, Graph, Op
from shapeinfer.report.result import Result
from shapeinfer.solver import Rules, Solver, Tensor

__all__ = [
    "Cond",
    "Dim",
    "Fact",
    "Graph",
    "Op",
    "Result",
    "Rules",
    "ShapeInferError",
    "Solver",
    "Tensor",
    "custom_op",
    "infer_shapes",
    "run",
    "validate",
]
