"""How each op that a rewrite can add is written in ONNX, by opset."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce
from itertools import accumulate
from typing import Any

import numpy as np

from shapeinfer.errors import ModelError
from shapeinfer.formats.onnx.arrays import code_of, tensor_of
from shapeinfer.formats.onnx.emitter import Emitter
from shapeinfer.graph import FLOAT32, Node, Op
from shapeinfer.ops import arithmetic, axes, logical, pooling, reshaping, slicing, sources
from shapeinfer.ops.casts import Cast
from shapeinfer.ops.convolution import Conv
from shapeinfer.ops.gathering import Gather
from shapeinfer.ops.images.resizing import Resize
from shapeinfer.ops.linalg import MatMul
from shapeinfer.ops.padding import Pad
from shapeinfer.ops.powers import Log
from shapeinfer.ops.reductions import Reduce
from shapeinfer.ops.selecting import TopK
from shapeinfer.ops.shared.resampling import Sampling
from shapeinfer.ops.shared.windows import Window

Names = Sequence[str]
Spelling = Callable[[Emitter, Any, Names, Names], Any]
_SPELLINGS: dict[type[Op], Spelling] = {}
_END = 2**63 - 1
_RELATIONS = {
    "==": "Equal",
    "<": "Less",
    ">": "Greater",
    "<=": "LessOrEqual",
    ">=": "GreaterOrEqual",
}
_OPPOSITES = {"!=": "==", "<=": ">", ">=": "<"}


def spell(out: Emitter, node: Node) -> None:
    """Write a node's op as one ONNX node or a few, of which the last has the node's name."""
    if (spelling := _SPELLINGS.get(type(node.op))) is None:
        raise ModelError(f"node {node} was changed, and cannot be written as ONNX")
    before = len(out.proto.node)
    spelling(
        out, node.op, [name or "" for name in node.op.arity.padded([*node.inputs])], node.outputs
    )
    if node.name and len(out.proto.node) > before:
        out.proto.node[-1].name = node.name


def suits_sizes(opset: int, op: Op) -> bool:
    """Whether the opset has the op for int64, in one node or nearly."""
    if isinstance(op, arithmetic.Mod | arithmetic.FloorDiv):
        return opset >= 10
    return opset >= (9 if isinstance(op, logical.Where | logical.Comparison) else 7)


def _spells(*ops: type[Op]) -> Callable[[Spelling], Spelling]:
    def register(spelling: Spelling) -> Spelling:
        _SPELLINGS.update(dict.fromkeys(ops, spelling))
        return spelling

    return register


@_spells(
    arithmetic.Abs, arithmetic.Ceil, arithmetic.Floor, arithmetic.Neg, arithmetic.Reciprocal,
    arithmetic.Round, arithmetic.Sqrt, logical.Not, logical.Where, pooling.GlobalAveragePool,
    pooling.GlobalMaxPool, reshaping.Expand, sources.Identity, sources.Range, MatMul, Log,
)  # fmt: skip
def _by_its_name(out: Emitter, op: Op, x: Names, y: Names) -> None:
    out.node(op.name, x, y)


@_spells(
    arithmetic.Add, arithmetic.Div, arithmetic.Mul, arithmetic.Pow, arithmetic.Sub, logical.And,
    logical.Or, reshaping.Tile,
)  # fmt: skip
def _broadcasting(out: Emitter, op: Op, x: Names, y: Names) -> None:
    out.needs(7, f"a new {op.name}")
    out.node(op.name, x, y)


@_spells(arithmetic.Min, arithmetic.Max)
def _extremum(out: Emitter, op: Op, x: Names, y: Names) -> None:
    """They take integers from opset 12."""
    is_max = isinstance(op, arithmetic.Max)

    def last_step(a: str, b: str) -> tuple[str, list[Any]]:
        if out.opset >= 9:
            return "Where", [out.step("Greater" if is_max else "Less", a, b), a, b]
        out.needs(7, f"a new {op.name}")
        gap = out.step("Abs", out.step("Sub", a, b))
        return "Div", [out.step("Add" if is_max else "Sub", out.step("Add", a, b), gap), 2]

    def of_two(a: str, b: str) -> str:
        op_type, inputs = last_step(a, b)
        return out.step(op_type, *inputs)

    if out.opset >= 12 or len(x) == 1:
        out.node(op.name, x, y)
    else:
        out.node(*last_step(reduce(of_two, x[:-1]), x[-1]), y)


@_spells(arithmetic.Mod)
def _mod(out: Emitter, op: arithmetic.Mod, x: Names, y: Names) -> None:
    """Before opset 10, only of integers."""
    if out.opset >= 10 or op.truncates:
        out.node("Mod", x, y, fmod=int(op.truncates) or None)
        return
    out.needs(7, "a remainder")
    top, bottom = x

    def multiple(of: str) -> str:
        return out.step("Mul", out.step("Div", of, bottom), bottom)

    raised = out.step("Add", out.step("Sub", top, multiple(top)), bottom)
    out.node("Sub", [raised, multiple(raised)], y)


@_spells(arithmetic.FloorDiv)
def _floor_div(out: Emitter, op: Op, x: Names, y: Names) -> None:
    """Of integers."""
    out.node("Div", [out.step("Sub", x[0], out.step("Mod", *x)), x[1]], y)


@_spells(logical.Comparison)
def _comparison(out: Emitter, op: logical.Comparison, x: Names, y: Names) -> None:
    out.needs(7 if op.relation in ("==", "!=") else 9, "comparing integers")
    if op.relation == "!=" or (op.relation in _OPPOSITES and out.opset < 12):
        out.node("Not", [out.step(_RELATIONS[_OPPOSITES[op.relation]], *x)], y)
    else:
        out.node(_RELATIONS[op.relation], x, y)


@_spells(Cast)
def _cast(out: Emitter, op: Cast, x: Names, y: Names) -> None:
    out.needs(6, "a new Cast")
    out.node("Cast", x, y, to=code_of(op.dtype), saturate=None if op.saturate else 0)


@_spells(sources.Const)
def _const(out: Emitter, op: sources.Const, x: Names, y: Names) -> None:
    out.node("Constant", [], y, value=tensor_of(op.eval()))


@_spells(sources.SizeOf)
def _size(out: Emitter, op: Op, x: Names, y: Names) -> None:
    out.node("Size", x, y)


@_spells(sources.ShapeOf)
def _shape(out: Emitter, op: sources.ShapeOf, x: Names, y: Names) -> None:
    if out.opset >= 15:
        out.node("Shape", x, y, start=op.start or None, end=op.end)
    elif op == sources.ShapeOf():
        if out.shape(x[0]) != y[0]:
            out.node("Shape", x, y)
    else:
        _cut(out, out.shape(x[0]), 0, op.start, _END if op.end is None else op.end, y)


def _cut(out: Emitter, x: str, axis: int, start: Any, end: Any, y: Names) -> None:
    """The bounds are numbers, or from opset 10 also the names of vectors."""
    bounds = [bound if isinstance(bound, str) else [bound] for bound in (start, end)]
    if out.opset >= 10:
        out.node("Slice", [x, *bounds, [axis] if axis else ""], y)
    else:
        out.node("Slice", [x], y, starts=bounds[0], ends=bounds[1], axes=[axis])


@_spells(sources.Fill)
def _fill(out: Emitter, op: Op, x: Names, y: Names) -> None:
    value = out.constant(x[1])
    if value is None or out.opset < 9 or value.dtype.hasobject:
        out.node("Expand", [x[1] if value is None else value.reshape(()), x[0]], y)
    else:
        out.node("ConstantOfShape", x[:1], y, value=tensor_of(value.reshape(1)))


@_spells(reshaping.Reshape)
def _reshape(out: Emitter, op: reshaping.Reshape, x: Names, y: Names) -> None:
    if op.allow_zero:
        out.needs(14, "a Reshape to an empty dim")
    if out.opset >= 5:
        out.node("Reshape", x, y, allowzero=int(op.allow_zero) or None)
    else:
        out.node("Reshape", x[:1], y, shape=out.attribute(x[1], "a Reshape's target", 5))


@_spells(reshaping.Flatten, slicing.Concat, Gather)
def _along_an_axis(out: Emitter, op: Any, x: Names, y: Names) -> None:
    out.node(op.name, x, y, axis=op.axis)


@_spells(axes.Transpose)
def _transpose(out: Emitter, op: axes.Transpose, x: Names, y: Names) -> None:
    out.node("Transpose", x, y, perm=op.perm)


@_spells(axes.AddAxes, axes.RemoveAxes, axes.Squeeze, axes.Unsqueeze)
def _axes(out: Emitter, op: Any, x: Names, y: Names) -> None:
    op_type = "Unsqueeze" if isinstance(op, axes.AddAxes | axes.Unsqueeze) else "Squeeze"
    if out.opset >= 13:
        out.node(op_type, [x[0], x[1] if x[1:] else op.axes], y)
    else:
        out.node(op_type, x[:1], y, axes=out.attribute(x[1], "axes", 13) if x[1:] else op.axes)


@_spells(slicing.Slice)
def _slice(out: Emitter, op: Op, x: Names, y: Names) -> None:
    if out.opset >= 10:
        out.node("Slice", x, y)
        return
    starts, ends, where, steps = (out.attribute(name, "a Slice's bounds", 10) for name in x[1:])
    if set(steps or ()) - {1}:
        out.needs(10, "a Slice with a step")
    out.node("Slice", x[:1], y, starts=starts, ends=ends, axes=where)


@_spells(slicing.Split)
def _split(out: Emitter, op: slicing.Split, x: Names, y: Names) -> None:
    if op.uneven and not x[1]:
        out.needs(18, "a Split with a shorter last part")
    if out.opset >= 13:
        count = op.count if out.opset >= 18 and not x[1] else None
        out.node("Split", x, y, axis=op.axis, num_outputs=count)
    elif not x[1] or out.constant(x[1]) is not None or out.opset < 10:
        out.node("Split", x[:1], y, axis=op.axis, split=out.attribute(x[1], "a Split's sizes", 10))
    else:
        sizes = (out.step("Gather", x[1], [part]) for part in range(op.count))
        ends = list(accumulate(sizes, lambda a, b: out.step("Add", a, b)))
        for name, start, end in zip(y, [0, *ends], ends):
            if name:
                _cut(out, x[0], op.axis, start, end, [name])


@_spells(Pad)
def _pad(out: Emitter, op: Pad, x: Names, y: Names) -> None:
    if out.opset >= 11:
        out.node("Pad", x, y, mode=op.mode)
    else:
        out.needs(2, "a new Pad")
        pads, value = (out.attribute(name, "pads", 11) for name in x[1:3])
        out.node("Pad", x[:1], y, mode=op.mode, pads=pads, value=value and float(value[0]))


@_spells(TopK)
def _top_k(out: Emitter, op: TopK, x: Names, y: Names) -> None:
    if not op.largest:
        out.needs(11, "a TopK of the smallest")
    if out.opset >= 10:
        out.node("TopK", x, y, axis=op.axis, largest=None if op.largest else 0)
    else:
        out.node("TopK", x[:1], y, axis=op.axis, k=out.attribute(x[1], "k", 10)[0])


@_spells(Reduce)
def _reduce(out: Emitter, op: Reduce, x: Names, y: Names) -> None:
    op_type = "Reduce" + op.kind.title().replace("_", "")
    since, keeps = 13 if op.kind == "sum" else 18, int(op.keep_dims)
    if out.opset >= since:
        out.node(op_type, x, y, keepdims=keeps, noop_with_empty_axes=int(op.empty_is_noop) or None)
    else:
        out.node(op_type, x[:1], y, keepdims=keeps, axes=out.attribute(x[1], "axes", since))


@_spells(Resize)
def _resize(out: Emitter, op: Resize, x: Names, y: Names) -> None:
    image, roi, scales, sizes = x
    way, usual = op.sampling, Sampling()
    if way == Sampling(way.mode, "asymmetric", "ceil_if_shrinking") and out.opset < 11:
        if sizes:
            out.needs(11, "a Resize to given sizes")
        out.needs(7, "a new Resize")
        if out.opset >= 9:
            out.node("Resize" if out.opset > 9 else "Upsample", [image, scales], y, mode=way.mode)
        else:
            factors = out.attribute(scales, "scales", 9)
            out.node("Upsample", [image], y, mode=way.mode, scales=factors)
        return
    out.needs(18 if op.axes or op.aspect or way.antialias else 11, "this Resize")
    nothing = np.zeros(0, FLOAT32) if out.opset < 13 else ""
    out.node(
        "Resize",
        [image, roi or nothing, scales or nothing, sizes],
        y,
        mode=way.mode,
        coordinate_transformation_mode=way.coordinates,
        nearest_mode=way.rounding,
        cubic_coeff_a=None
        if way.cubic_coefficient == usual.cubic_coefficient
        else way.cubic_coefficient,
        exclude_outside=int(way.exclude_outside) or None,
        extrapolation_value=way.extrapolation or None,
        antialias=int(way.antialias) or None,
        axes=op.axes,
        keep_aspect_ratio_policy=op.aspect and op.aspect.name.lower(),
    )


def _window(window: Window) -> dict[str, Any]:
    return {
        "kernel_shape": window.kernel,
        "strides": window.strides,
        "dilations": window.dilations if set(window.dilations) - {1} else None,
        "pads": window.pads,
        "auto_pad": window.auto_pad and window.auto_pad.name,
        "ceil_mode": int(window.ceil_mode) or None,
    }


@_spells(Conv)
def _conv(out: Emitter, op: Conv, x: Names, y: Names) -> None:
    out.node("Conv", x, y, group=op.group, **_window(op.window))


@_spells(pooling.MaxPool)
def _max_pool(out: Emitter, op: pooling.MaxPool, x: Names, y: Names) -> None:
    out.node("MaxPool", x, y, storage_order=int(op.column_major) or None, **_window(op.window))


@_spells(pooling.AveragePool)
def _average_pool(out: Emitter, op: pooling.AveragePool, x: Names, y: Names) -> None:
    counts = int(op.count_pads) or None
    out.node("AveragePool", x, y, count_include_pad=counts, **_window(op.window))


@_spells(pooling.GlobalLpPool)
def _global_lp_pool(out: Emitter, op: pooling.GlobalLpPool, x: Names, y: Names) -> None:
    out.node("GlobalLpPool", x, y, p=op.p)
