"""Which ops may be shared between readers, or computed ahead of the run."""

from __future__ import annotations

from shapeinfer.graph import FLOAT32, FLOAT64, DType, Op
from shapeinfer.ops import arithmetic, axes, gathering, logical, reshaping, slicing, sources
from shapeinfer.ops.activations import PRelu, Softmax
from shapeinfer.ops.casts import Cast, CastLike
from shapeinfer.ops.convolution import Conv
from shapeinfer.ops.einsum import Einsum
from shapeinfer.ops.elementwise import Combine, Elementwise, Map
from shapeinfer.ops.images.blocks import DepthToSpace, SpaceToDepth
from shapeinfer.ops.images.resizing import Resize
from shapeinfer.ops.linalg import EyeLike, Gemm, MatMul, Trilu
from shapeinfer.ops.normalization import LayerNorm, LpNorm, RmsNorm
from shapeinfer.ops.padding import Pad
from shapeinfer.ops.reductions import ArgReduce, Cumulative, Reduce
from shapeinfer.ops.scattering import ScatterElements, ScatterND
from shapeinfer.ops.selecting import Compress, NonZero, Unique

# The same elements in the same order, under another shape.
RESHAPING = (
    reshaping.Reshape, reshaping.Flatten, axes.AddAxes, axes.RemoveAxes, axes.Squeeze,
    axes.Unsqueeze,
)  # fmt: skip
# Data decides the size of the result, which the size of the input bounds.
SELECTING = (NonZero, Compress, Unique)
_MOVING = (
    *RESHAPING, Compress, axes.Transpose, reshaping.Expand, reshaping.Tile, slicing.Slice,
    slicing.Split, slicing.Concat, gathering.Gather, gathering.GatherElements, gathering.GatherND,
    sources.Identity, sources.Fill, logical.Where, Pad, Trilu, EyeLike, DepthToSpace, SpaceToDepth,
)  # fmt: skip
# A change in the last bit of a float can change their result by any amount.
_JUMPING = (
    arithmetic.Floor, arithmetic.Ceil, arithmetic.Round, arithmetic.Sign, arithmetic.Mod,
    logical.Comparison, ArgReduce, NonZero, Unique, gathering.OneHot,
)  # fmt: skip
_CORRECTLY_ROUNDED = (
    arithmetic.Add, arithmetic.Sub, arithmetic.Mul, arithmetic.Div, arithmetic.Sqrt,
    arithmetic.Reciprocal,
)  # fmt: skip
_UNROUNDED = (
    arithmetic.Neg, arithmetic.Abs, arithmetic.Min, arithmetic.Max, arithmetic.Clip,
    arithmetic.Relu, Cast, CastLike, ScatterElements, ScatterND,
)  # fmt: skip
_POINTWISE = (Elementwise, Map, Combine, Reduce, Cumulative, PRelu, Resize, sources.Range)
_MIXING = (MatMul, Gemm, Einsum, Conv, Softmax, LayerNorm, RmsNorm, LpNorm)
_PURE = (*_MOVING, *_JUMPING, *_UNROUNDED, *_POINTWISE, *_MIXING, sources.ShapeOf, sources.SizeOf)


def is_pure(op: Op) -> bool:
    """Random ops are not. Nor are quantizing ones: runtimes fuse each with its own neighbours."""
    return isinstance(op, _PURE) and op.has_kernel


def only_moves(op: Op) -> bool:
    return isinstance(op, _MOVING)


def is_integral(dtype: DType | None) -> bool:
    return dtype is not None and dtype.kind in "iub"


def is_exact(op: Op, result: DType) -> bool:
    """Whether every runtime gives the same bits."""
    if is_integral(result) or isinstance(op, (*_MOVING, *_JUMPING, *_UNROUNDED)):
        return True
    if isinstance(op, Reduce):
        return op.kind in ("min", "max")
    return isinstance(op, _CORRECTLY_ROUNDED) and result in (FLOAT32, FLOAT64)


def jumps(op: Op) -> bool:
    return isinstance(op, (*_JUMPING, sources.Range)) or (
        isinstance(op, Cast) and is_integral(op.dtype)
    )


def keeps_ties(op: Op) -> bool:
    """Whether a value right at a jump can come out of it, as from Log and not from MatMul."""
    return is_pure(op) and not isinstance(op, _MIXING)
