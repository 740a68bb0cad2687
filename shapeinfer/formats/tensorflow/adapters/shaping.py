"""Shapes, and the ops that rearrange, cut and join tensors."""

from __future__ import annotations

import numpy as np

from shapeinfer.formats.tensorflow.spelling import Spelling, ints
from shapeinfer.formats.tensorflow.table import adapts, adapts_plainly
from shapeinfer.graph import INT32, INT64
from shapeinfer.ops.arithmetic import Add, Sub
from shapeinfer.ops.assertions import EnsureShape
from shapeinfer.ops.axes import AddAxes, RemoveAxes, Reverse, Roll, Squeeze, Transpose, Unsqueeze
from shapeinfer.ops.casts import Cast
from shapeinfer.ops.containers.variables import Variable
from shapeinfer.ops.elementwise import Map
from shapeinfer.ops.gathering import Gather
from shapeinfer.ops.images.blocks import BatchToSpace, SpaceToBatch
from shapeinfer.ops.logical import Comparison, Where
from shapeinfer.ops.padding import Pad
from shapeinfer.ops.reductions import Reduce
from shapeinfer.ops.reshaping import ExpandOneWay, Reshape, ReshapeEmpty, Tile
from shapeinfer.ops.shared.numerics import zero_of
from shapeinfer.ops.slicing import Concat, Split
from shapeinfer.ops.sources import (
    CommonShape,
    DirectedRange,
    Fill,
    Identity,
    LinSpace,
    RankOf,
    ShapeOf,
    SizeOf,
)
from shapeinfer.ops.subscripts import SliceBySize, StridedSlice, StridedUpdate, Subscript

_IDENTITY = Identity()
_COPIES = ("CheckNumerics", "CheckNumericsV2", "Copy", "DeepCopy", "GuaranteeConst", "Identity")
_MASKS = ("begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask")

adapts_plainly(dict.fromkeys((*_COPIES, "PreventGradient", "Snapshot", "StopGradient"), _IDENTITY))
adapts_plainly(
    {
        "BatchToSpaceND": BatchToSpace(),
        "BroadcastArgs": CommonShape(),
        "BroadcastTo": ExpandOneWay(),
        "ExpandDims": Unsqueeze(),
        "InvertPermutation": Map("InvertPermutation", np.argsort),
        "LinSpace": LinSpace(),
        "Rank": RankOf(),
        "Reshape": ReshapeEmpty(),
        "ReverseV2": Reverse(),
        "Roll": Roll(),
        "Slice": SliceBySize(),
        "SpaceToBatchND": SpaceToBatch(),
        "Tile": Tile(),
    }
)
adapts_plainly({"Fill": Fill()}, (1, "T"))
adapts_plainly({"PlaceholderWithDefault": _IDENTITY}, (0, "dtype"))
adapts_plainly({"Range": DirectedRange()}, (0, "Tidx"))


@adapts("IdentityN", typed=None)
def _identities(node: Spelling, *inputs: str) -> tuple[str, ...]:
    return inputs


@adapts("Print")
def _print(node: Spelling, x: str, *printed: str) -> str:
    return node.add(_IDENTITY, x)


@adapts("EnsureShape")
def _ensure_shape(node: Spelling, x: str) -> str:
    return node.add(_IDENTITY if (dims := node.sizes("shape")) is None else EnsureShape(dims), x)


@adapts("Shape", "ShapeN")
def _shape(node: Spelling, *inputs: str) -> list[str]:
    return [node.add(ShapeOf(dtype=node.dtype("out_type", INT32)), x) for x in inputs]


@adapts("Size")
def _size(node: Spelling, x: str) -> str:
    return node.add(SizeOf(node.dtype("out_type", INT32)), x)


@adapts("ZerosLike", "OnesLike")
def _filled_like(node: Spelling, x: str) -> str:
    value = node.number(1) if node.op_type == "OnesLike" else zero_of(node.dtype("T"))
    return node.add(Fill(), node.add(ShapeOf(), x), value)


@adapts("Empty", typed=None)
def _empty(node: Spelling, shape: str) -> str:
    zeros = node.add(Fill(), shape, zero_of(node.dtype("dtype")))
    return zeros if node.flag("init") else node.add(Variable(), zeros)  # any elements will do


@adapts("Squeeze")
def _squeeze(node: Spelling, x: str) -> str:
    axes = tuple(dict.fromkeys(node.attr("squeeze_dims", ())))
    return node.add(RemoveAxes(axes) if axes else Squeeze(), x)


@adapts("Transpose", "ConjugateTranspose", settings=(1,))
def _transpose(node: Spelling, x: str, perm: list[int]) -> str:
    if node.op_type != "Transpose" and node.dtype("T").kind == "c":
        x = node.add(Map("Conj", np.conj), x)
    return node.add(Transpose(tuple(perm)), x)


@adapts("ConcatV2", settings=(-1,))
def _concat(node: Spelling, *inputs: list[int]) -> str:
    *parts, (axis,) = inputs
    return node.add(Concat(axis), *parts)


@adapts("Concat", settings=(0,), typed=(1, "T"))
def _concat_axis_first(node: Spelling, axis: list[int], *parts: str) -> str:
    return node.add(Concat(*axis), *parts)


@adapts("Pack")
def _pack(node: Spelling, *parts: str) -> str:
    axis = node.attr("axis", 0)
    lift = AddAxes((axis,))
    lifted = [node.add(lift, part) for part in parts]
    return lifted[0] if len(parts) == 1 else node.add(Concat(axis), *lifted)


@adapts("Unpack")
def _unpack(node: Spelling, x: str) -> list[str]:
    axis, count = node.attr("axis", 0), node.count("num")
    drop = RemoveAxes((axis,))
    parts = node.add_many(Split(axis, count), count, x) if count else []
    return [node.add(drop, part) for part in parts]


@adapts("Split", settings=(0,), typed=(1, "T"))
def _split(node: Spelling, axis: list[int], x: str) -> list[str]:
    count = node.count("num_split")
    return node.add_many(Split(axis[0], count), count, x)


@adapts("SplitV", settings=(2,))
def _split_by_sizes(node: Spelling, x: str, sizes: str, axis: list[int]) -> list[str]:
    """A size of -1 takes what the others leave."""
    count, sizes = node.count("num_split"), node.add(Cast(INT64), sizes)
    whole = node.add(Gather(), node.add(ShapeOf(), x), ints(*axis))
    excess = node.add(Sub(), whole, node.add(Reduce("sum"), sizes))
    is_rest = node.add(Comparison("=="), sizes, ints(-1))
    sizes = node.add(Where(), is_rest, node.add(Add(), sizes, excess), sizes)
    return node.add_many(Split(axis[0], count), count, x, sizes)


@adapts("StridedSlice", "TensorStridedSliceUpdate")
def _strided_slice(node: Spelling, *inputs: str) -> str:
    subscript = Subscript(*(int(node.attr(mask, 0)) for mask in _MASKS))
    op = StridedSlice if node.op_type == "StridedSlice" else StridedUpdate
    return node.add(op(subscript), *inputs)


@adapts("Pad", "PadV2", "MirrorPad")
def _pad(node: Spelling, x: str, pairs: str, value: str | None = None) -> str:
    mode = node.one_of("mode", "CONSTANT", "REFLECT", "SYMMETRIC").lower()
    columns = node.add(Transpose((1, 0)), node.add(EnsureShape((None, 2)), pairs))
    return node.add(Pad(mode), x, node.add(Reshape(), columns, ints(-1)), value)


@adapts("Reverse", settings=(1,))
def _reverse_by_flags(node: Spelling, x: str, flags: list[int]) -> str:
    return node.add(Reverse(), x, np.flatnonzero(flags))


@adapts("SpaceToBatch", "BatchToSpace")
def _square_blocks(node: Spelling, x: str, margins: str) -> str:
    op = SpaceToBatch() if node.op_type == "SpaceToBatch" else BatchToSpace()
    return node.add(op, x, ints(*[node.attr("block_size")] * 2), margins)
