"""What onnxruntime runs in the default domain: its own copies, and ops that ONNX dropped."""

from __future__ import annotations

from functools import partial

import numpy as np

from shapeinfer.formats.onnx.node import OnnxNode
from shapeinfer.formats.onnx.table import adapts, beyond_the_spec
from shapeinfer.graph import Op
from shapeinfer.ops.activations import affine, scaled_softplus, scaled_tanh
from shapeinfer.ops.elementwise import Map
from shapeinfer.ops.images.regions import Crop
from shapeinfer.ops.slicing import Slice
from shapeinfer.ops.sources import Identity

_CURVES = {"Affine": affine, "ParametricSoftplus": scaled_softplus, "ScaledTanh": scaled_tanh}

beyond_the_spec(*_CURVES, attributes="alpha beta")
beyond_the_spec("ImageScaler", "Scale", attributes="scale bias")
beyond_the_spec("Crop", attributes="border scale")
beyond_the_spec("DynamicSlice", "MemcpyFromHost", "MemcpyToHost", attributes="")

adapts("DynamicSlice")(lambda node: Slice())
adapts("MemcpyFromHost", "MemcpyToHost")(lambda node: Identity())


@adapts(*_CURVES)
def _curve(node: OnnxNode) -> Op:
    alpha, beta = node.attr("alpha", 1.0), node.attr("beta", 0.0)
    return Map(node.op_type, partial(_CURVES[node.op_type], alpha=alpha, beta=beta))


@adapts("ImageScaler", "Scale")
def _scale(node: OnnxNode) -> Op:
    scale, bias = node.attr("scale", 1.0), node.attr("bias", ())
    return Map(node.op_type, lambda x: x * scale + (np.reshape(bias, (-1, 1, 1)) if bias else 0))


@adapts("Crop")
def _crop(node: OnnxNode) -> Op:
    border, size = node.attr("border"), node.attr("scale", ())
    if len(border) != 4 or len(size) not in (0, 2):
        raise ValueError("border must have four numbers, and scale two")
    return Crop(border, size)
