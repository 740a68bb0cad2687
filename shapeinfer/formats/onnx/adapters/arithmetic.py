"""Arithmetic, comparisons and casts: the elementwise ops that shapes are computed with."""

from __future__ import annotations

import numpy as np

from shapeinfer.formats.onnx.node import OnnxNode
from shapeinfer.formats.onnx.table import Wired, adapts, adapts_plainly
from shapeinfer.formats.onnx.tensors import dtype_of
from shapeinfer.graph import Op
from shapeinfer.ops import arithmetic, logical
from shapeinfer.ops.casts import Cast, CastLike

BINARY: dict[str, Op] = {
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

adapts_plainly(BINARY, since=7)
adapts_plainly(
    {
        "Abs": arithmetic.Abs(),
        "CastLike": CastLike(),
        "Ceil": arithmetic.Ceil(),
        "Floor": arithmetic.Floor(),
        "Max": arithmetic.Max(),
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


@adapts("Mod")
def _mod(node: OnnxNode) -> Op:
    return arithmetic.Mod(truncates=node.flag("fmod"))


@adapts("Clip")
def _clip_by_attributes(node: OnnxNode) -> Wired:
    bounds = (node.attr(name) if name in node.attributes else None for name in ("min", "max"))
    return Wired(arithmetic.Clip(), (0, *(b if b is None else np.array(b) for b in bounds)))


@adapts("Cast", since=6)
def _cast(node: OnnxNode) -> Op:
    return Cast(dtype_of(node.attr("to")))
