"""The functions and results that programs use."""

from shapeinfer.api.inferring import infer, infer_shapes
from shapeinfer.api.result import Result

__all__ = ["Result", "infer", "infer_shapes"]
