"""Stands in for onnxruntime's `symbolic_shape_infer`, and for its optimiser's helper."""

from shapeinfer.compat.onnxruntime.helper import SymbolicShapeInferenceHelper
from shapeinfer.compat.onnxruntime.inference import SymbolicShapeInference
from shapeinfer.compat.onnxruntime.installing import installed

__all__ = ["SymbolicShapeInference", "SymbolicShapeInferenceHelper", "installed"]
