"""The domain ai.onnx.preview.training."""

from __future__ import annotations

from shapeinfer.formats.onnx.node import OnnxNode
from shapeinfer.formats.onnx.table import adapts, adapts_plainly
from shapeinfer.graph import Op
from shapeinfer.ops.optimizers import Gradient, Optimizer

_DOMAIN = "ai.onnx.preview.training"
_STATES = {"Adagrad": 1, "Adam": 2, "Momentum": 1}

adapts_plainly({name: Optimizer(name, states) for name, states in _STATES.items()}, _DOMAIN)


@adapts("Gradient", domain=_DOMAIN)
def _gradient(node: OnnxNode) -> Op:
    return Gradient(len(node.attr("xs")))
