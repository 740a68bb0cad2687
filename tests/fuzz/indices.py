"""Steps that compute indices from ranges, masks and inputs, and read or write with them."""

import numpy as np
import onnx
from onnx import TensorProto

from tests.fuzz.arithmetic import dim, scalar, size, size_or, vector
from tests.fuzz.builder import FLOAT, ints

_INT64, _FLOAT = TensorProto.INT64, TensorProto.FLOAT
_NARROW = (TensorProto.INT32, TensorProto.INT8, TensorProto.UINT8, TensorProto.INT16)


def _number(b, *choices):
    return np.int64(b.one_of(*choices))


def _source(b):
    style = b.between(0, 8)
    if style == 0:
        ones = onnx.numpy_helper.from_array(ints(b.one_of(1, 1, 2)))
        filled = b.op("ConstantOfShape", size(b), value=ones)
        return b.op("NonZero", filled) if b.chance() else _counted(b, filled)
    if style == 1:
        mask = b.op("Greater", b.tensor(1, 2), np.float32(0))
        return (
            b.op("NonZero", mask) if b.chance(0.3) else _counted(b, b.op("Cast", mask, to=_INT64))
        )
    if style == 2:
        end = b.op("Cast", scalar(b, size(b)), to=_FLOAT)
        floats = b.op("Range", np.float32(b.one_of(0, 1)), end, np.float32(b.one_of(1, 1, 0.5)))
        return b.op("Cast", floats, to=_INT64)
    if style == 3 and "ids" in next(iter(b.lanes.values())):
        return "ids"
    if style == 4:
        table = np.arange(40) if b.chance() else np.arange(40) * 7 % 5
        return b.op("Slice", table.astype(np.int64), size_or(b, 0, 0, 2), size(b))
    start = size_or(b, 0, 0, 0, 1, -2)
    return b.op("Range", scalar(b, start), scalar(b, size(b)), _number(b, 1, 1, 1, 2))


def _counted(b, x):
    flags = {"exclusive": int(b.chance(0.3)), "reverse": int(b.chance(0.2))}
    return b.op("CumSum", x, np.int64(-1), **flags)


def _changed(b, x):
    style = b.between(0, 13)
    if style <= 1:
        other = b.one_of(_number(b, 1, 2, 3, -1, -2), scalar(b, size(b)))
        return b.op(b.one_of("Add", "Sub", "Sub", "Mul", "Div", "Mod", "Min", "Max"), x, other)
    if style == 2:
        return b.op(
            b.one_of("Add", "Sub", "Sub", "Mul"), b.on_axes("Unsqueeze", x, [-1]), _source(b)
        )
    if style == 3:
        flat = [b.op("Reshape", part, ints(-1)) for part in (x, b.one_of(ints(0, 3), _source(b)))]
        return b.op("Concat", *flat[:: b.one_of(1, -1)], axis=0)
    if style == 4:
        return b.op(b.one_of("Neg", "Abs"), x)
    if style == 5:
        small = b.op("Less", x, _number(b, 1, 3))
        return b.op("Where", small, *b.random.sample([x, _number(b, 0, 2, 5)], 2))
    if style == 6:
        wide = b.op("Mul", x, _number(b, 1, 1, 50))
        return b.op("Cast", b.op("Cast", wide, to=b.one_of(*_NARROW)), to=_INT64)
    if style == 7:
        floats = b.op("Cast", x, to=_FLOAT)
        floats = b.op(b.one_of("Mul", "Div", "Add"), floats, np.float32(b.one_of(0.5, 0.7, 2, 3)))
        floats = b.op(b.one_of("Floor", "Ceil", "Abs", "Identity", "Sigmoid"), floats)
        return b.op("Cast", floats, to=_INT64)
    if style == 8:
        bounds = (size_or(b, 0, 1, -2, -1), size_or(b, 3, -1, 99, -99), ints(-1))
        return b.op("Slice", x, *bounds, ints(b.one_of(1, 1, 2, -1)))
    if style == 9:
        return b.op("Reshape", x, b.one_of(ints(-1), ints(-1, 2), ints(1, -1)))
    if style == 10:
        return b.op("Tile", x, ints(*[2] * b.rank(x))) if b.chance() else b.op("Transpose", x)
    if style == 11:
        kind = b.one_of("ReduceMax", "ReduceMin", "ReduceSum")
        return b.on_axes(kind, x, [-1], 13 if kind == "ReduceSum" else 18, keepdims=1)
    if style == 12:
        return b.op("Gather", x, b.one_of(ints(-1), ints(0), _source(b)), axis=-1)
    return b.op("Pad", x, ints(*[1] * 2 * b.rank(x)), _number(b, 0, 4))


def indices(b):
    x = _source(b)
    for _ in range(b.one_of(0, 1, 1, 2, 3)):
        x = _changed(b, x)
    return x


def lookup(b):
    table = b.constant(b.weights(b.one_of(5, 8, 12, 31))) if b.chance() else b.tensor()
    return b.op("Gather", table, indices(b), axis=b.axis(b.rank(table)))


def by_coordinates(b):
    x = b.tensor(2, 3) if b.chance() else b.constant(b.weights(6, 12))
    first = b.op("Reshape", indices(b), ints(-1, 1))
    rows = b.op("Concat", *b.random.sample([first, _column_like(b, first)], 2), axis=1)
    picked = b.op("GatherND", x, rows)
    return picked if b.chance() else b.op("ScatterND", x, rows, picked)


def _column_like(b, column):
    if b.chance():
        return b.op("Expand", ints(b.one_of(0, 1, -1)), b.op("Shape", column))
    return b.op(b.one_of("Div", "Mod", "Add"), column, _number(b, 2, 3))


def end_as_size(b):
    flat = b.op("Reshape", indices(b), ints(-1))
    end = b.op("Gather", flat, ints(b.one_of(-1, 0)))
    one = onnx.numpy_helper.from_array(np.ones(1, FLOAT))
    return b.op("ConstantOfShape", vector(b, [end, dim(b, flat, 0)]), value=one)


STEPS = [lookup, lookup, lookup, by_coordinates, end_as_size]
