"""Arithmetic, comparisons and casts: the elementwise ops that shapes are computed with."""

from __future__ import annotations

import numpy as np
from onnx import TensorProto

from shapeinfer.formats.onnx.node import OnnxNode
from shapeinfer.formats.onnx.table import Wired, adapts, adapts_plainly
from shapeinfer.formats.onnx.tensors import dtype_of
from shapeinfer.graph import Op
from shapeinfer.ops import arithmetic, logical
from shapeinfer.ops.casts import BitCast, Cast, CastLike
from shapeinfer.ops.elementwise import Elementwise
from shapeinfer.ops.legacy import Aligned
from shapeinfer.ops.shared.conversion import ROUND_MODES

_BINARY: dict[str, Elementwise] = {
    "Add": arithmetic.Add(),
    "Sub": arithmetic.Sub(),
    "Mul": arithmetic.Mul(),
    "Div": arithmetic.Div(),
    "Pow": arithmetic.Pow(),
    "And": logical.And(),
    "Or": logical.Or(),
    "Xor": logical.Xor(),
    "Equal": logical.Comparison("=="),
    "Less": logical.Comparison("<"),
    "Greater": logical.Comparison(">"),
    "LessOrEqual": logical.Comparison("<="),
    "GreaterOrEqual": logical.Comparison(">="),
}

adapts_plainly({**_BINARY}, since=7)
adapts_plainly(
    {
        "Abs": arithmetic.Abs(),
        "Ceil": arithmetic.Ceil(),
        "Floor": arithmetic.Floor(),
        "Max": arithmetic.Max(),
        "Mean": arithmetic.Mean(),
        "Min": arithmetic.Min(),
        "Neg": arithmetic.Neg(),
        "Not": logical.Not(),
        "Reciprocal": arithmetic.Reciprocal(),
        "Relu": arithmetic.Relu(),
        "Round": arithmetic.Round(),
        "Sign": arithmetic.Sign(),
        "Sqrt": arithmetic.Sqrt(),
        "Sum": arithmetic.Sum(),
        "Where": logical.Where(),
    }
)
adapts_plainly({"Clip": arithmetic.Clip()}, since=11)


@adapts(*_BINARY)
def _binary_by_attributes(node: OnnxNode) -> Op:
    op = _BINARY[node.op_type]
    return Aligned(op, node.attr("axis", None)) if node.flag("broadcast") else op


@adapts("Mod")
def _mod(node: OnnxNode) -> Op:
    return arithmetic.Mod(truncates=node.flag("fmod"))


@adapts("Clip")
def _clip_by_attributes(node: OnnxNode) -> Wired:
    bounds = (node.attr(name) if name in node.attributes else None for name in ("min", "max"))
    return Wired(arithmetic.Clip(), (0, *(b if b is None else np.array(b) for b in bounds)))


@adapts("Cast")
def _cast_by_name(node: OnnxNode) -> Op:
    return Cast(dtype_of(TensorProto.DataType.Value(node.attr("to").upper())))


@adapts("Cast", "CastLike", since=6)
def _cast(node: OnnxNode) -> Op:
    options = node.flag("saturate", True), node.one_of("round_mode", *ROUND_MODES)
    if node.op_type == "CastLike":
        return CastLike(*options)
    return Cast(dtype_of(node.attr("to")), *options)


@adapts("BitCast")
def _bit_cast(node: OnnxNode) -> Op:
    return BitCast(dtype_of(node.attr("to")))
