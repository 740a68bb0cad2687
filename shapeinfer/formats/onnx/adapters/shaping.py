"""Constants, shapes, and the ops that rearrange elements."""

from __future__ import annotations

import numpy as np

from shapeinfer.errors import ModelError
from shapeinfer.formats.onnx.node import OnnxNode
from shapeinfer.formats.onnx.table import Wired, adapts, adapts_plainly
from shapeinfer.graph import FLOAT32, INT64, STRING, Constant, Op
from shapeinfer.ops.axes import AddAxes, RemoveAxes, Squeeze, Transpose, Unsqueeze
from shapeinfer.ops.legacy import TileAxis
from shapeinfer.ops.reshaping import Expand, Flatten, Reshape, Tile
from shapeinfer.ops.selecting import NonZero
from shapeinfer.ops.slicing import Concat, Slice, Split
from shapeinfer.ops.sources import Const, Fill, Identity, Range, ShapeOf, SizeOf

_LITERALS = {"int": INT64, "float": FLOAT32, "string": STRING}

adapts_plainly(
    {
        "Expand": Expand(),
        "Identity": Identity(),
        "NonZero": NonZero(scalar_as_vector=True),
        "Range": Range(),
        "Size": SizeOf(),
    }
)
adapts_plainly({"Tile": TileAxis()})
adapts_plainly({"Tile": Tile()}, since=6)
adapts_plainly({"Slice": Slice()}, since=10)
adapts_plainly({"Squeeze": Squeeze(), "Unsqueeze": Unsqueeze()}, since=13)


@adapts("Constant")
def _constant(node: OnnxNode) -> Op:
    names = [name for name in node.attributes if "value" in name]
    if len(names) != 1:
        raise ModelError(f"{node} must have exactly one value attribute")
    value = node.attr(names[0])
    if not isinstance(value, Constant):
        dtype = _LITERALS[names[0].removeprefix("value_").removesuffix("s")]
        value = Constant.of(np.array(value, dtype))
    return Const(value)


@adapts("ConstantOfShape")
def _constant_of_shape(node: OnnxNode) -> Wired:
    return Wired(Fill(), (0, node.attr("value", np.zeros((), FLOAT32))))


@adapts("Shape")
def _shape(node: OnnxNode) -> Op:
    return ShapeOf(node.attr("start", 0), node.attr("end", None))


@adapts("Reshape")
def _reshape_by_attribute(node: OnnxNode) -> Wired:
    return Wired(Reshape(), (0, node.ints("shape")))


@adapts("Reshape", since=5)
def _reshape(node: OnnxNode) -> Op:
    return Reshape(node.flag("allowzero"))


@adapts("Flatten")
def _flatten(node: OnnxNode) -> Op:
    return Flatten(node.attr("axis"))


@adapts("Transpose")
def _transpose(node: OnnxNode) -> Op:
    return Transpose(node.attr("perm", None))


@adapts("Squeeze")
def _squeeze_by_attribute(node: OnnxNode) -> Op:
    axes = node.attr("axes", ())
    return RemoveAxes(axes) if axes else Squeeze()


@adapts("Unsqueeze")
def _unsqueeze_by_attribute(node: OnnxNode) -> Op:
    return AddAxes(node.attr("axes"))


@adapts("Slice")
def _slice_by_attributes(node: OnnxNode) -> Wired:
    return Wired(Slice(), (0, node.ints("starts"), node.ints("ends"), node.ints("axes")))


@adapts("Concat")
def _concat(node: OnnxNode) -> Op:
    return Concat(node.attr("axis", 1))


@adapts("Split")
def _split(node: OnnxNode) -> Op | Wired:
    count = node.attr("num_outputs", len(node.outputs))
    op = Split(node.attr("axis", 0), count, uneven="num_outputs" in node.attributes)
    return Wired(op, (0, node.ints("split"))) if node.attr("split", ()) else op
