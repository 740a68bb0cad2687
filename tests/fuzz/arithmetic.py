"""Random shape arithmetic. A size is an int64 tensor of one element, as exporters write it."""

import numpy as np
from onnx import TensorProto

from tests.fuzz.builder import ints

_LARGEST = 40


def dim(b, x=None, axis=None):
    x = x or b.tensor()
    axis = b.axis(b.rank(x)) if axis is None else axis
    b.keep(lambda values: -values[x].ndim <= axis < values[x].ndim)
    style = b.between(0, 3)
    if style == 0 and b.opset >= 15:
        return b.op("Shape", x, start=axis, end=axis + 1 or None)
    shape = b.op("Shape", x)
    if style == 1:
        return b.op("Slice", shape, ints(axis), ints(axis + 1 or 2**63 - 1))
    if style == 2:
        return b.on_axes("Unsqueeze", b.op("Gather", shape, np.int64(axis)), [0])
    return b.op("Gather", shape, ints(axis))


def size(b, depth=None):
    """Any small integer that is computed from dims. It may be negative."""
    name = _formula(b, b.one_of(0, 1, 1, 2, 2, 3) if depth is None else depth)
    b.keep(lambda values: values[name].size == 1 and abs(values[name].item()) <= _LARGEST)
    return name


def size_or(b, *numbers):
    return size(b) if b.chance(0.35) else ints(b.one_of(*numbers))


def scalar(b, x):
    return b.on_axes("Squeeze", x, [0]) if b.chance() else b.op("Gather", x, np.int64(0))


def as_float(b, x):
    return b.op("Cast", x, to=TensorProto.FLOAT)


def vector(b, parts):
    if any(isinstance(part, str) for part in parts):
        return b.op("Concat", *parts, axis=0)
    return np.concatenate(parts)


def condition(b, depth=1):
    style = b.between(0, 9)
    if style == 0:
        return b.op("Not", condition(b, 0))
    if style == 1 and depth:
        return b.op(b.one_of("And", "Or", "Xor"), condition(b, 0), condition(b, 0))
    relations = ["Equal", "Less", "Greater", *["LessOrEqual", "GreaterOrEqual"] * (b.opset >= 12)]
    return b.op(b.one_of(*relations), _formula(b, depth), _operand(b, 0, 0, 1, 1, 2, 3, 5))


def _operand(b, depth, *numbers):
    return _formula(b, depth) if b.chance(0.4) else ints(b.one_of(*numbers))


def _formula(b, depth):
    if not depth:
        return dim(b)
    kinds = (_sum, _sum, _quotient, _quotient, _extremum, _choice, _floats, _signs, _whole_shape)
    return b.one_of(*kinds, _element, _from_data)(b, depth - 1)


def _sum(b, depth):
    operands = [_formula(b, depth), _operand(b, depth, -2, -1, 1, 1, 2, 3, 7)]
    b.random.shuffle(operands)
    return b.op(b.one_of("Add", "Sub", "Mul"), *operands)


def _quotient(b, depth):
    top, bottom = _formula(b, depth), _operand(b, 0, 2, 2, 3, 4, -2, -3)
    if b.chance(0.6):
        return b.op("Div", top, bottom)
    return b.op("Mod", top, bottom, fmod=b.one_of(0, 0, 1))


def _extremum(b, depth):
    if b.chance(0.25):
        limits = [np.int64(b.between(*r)) if b.chance(0.7) else None for r in ((-1, 3), (2, 6))]
        return b.op("Clip", _formula(b, depth), *limits)
    return b.op(b.one_of("Min", "Max"), _formula(b, depth), _operand(b, depth, 0, 1, 2, 4))


def _choice(b, depth):
    if b.chance(0.2):
        return b.op("Cast", condition(b, depth), to=TensorProto.INT64)
    return b.op("Where", condition(b, depth), _formula(b, depth), _operand(b, depth, -1, 0, 1, 3))


def _floats(b, depth):
    to, dtype = b.one_of((TensorProto.FLOAT, np.float32), (TensorProto.DOUBLE, np.float64))
    x = b.op("Cast", _formula(b, depth), to=to)
    for _ in range(b.one_of(1, 1, 2)):
        other = np.array([b.one_of(0.5, 2, 3, 1.5, 0.25, 0.7, 0.1, 1 / 3, 7, -2)], dtype)
        other = b.op("Cast", dim(b), to=to) if b.chance(0.15) else other
        x = b.op(b.one_of("Mul", "Mul", "Div", "Div", "Add", "Sub"), x, other)
    if rounding := b.one_of("Floor", "Floor", "Ceil", "Ceil", "Round", None, None):
        x = b.op(rounding, x)
    return b.op("Cast", x, to=TensorProto.INT64)


def _signs(b, depth):
    x = _sum(b, depth)
    if b.chance(0.25):
        return b.op("Cast", b.op("Cast", x, to=TensorProto.INT32), to=TensorProto.INT64)
    return b.op(b.one_of("Neg", "Abs", "Sign"), x)


def _from_data(b, _):
    x = b.tensor()
    if b.chance():
        return b.op("ArgMax", b.op("Reshape", x, ints(-1)))
    positive = b.op("Cast", b.op("Greater", x, np.float32(0)), to=TensorProto.INT64)
    return b.op("ReduceSum", b.op("Reshape", positive, ints(-1)))


def _element(b, depth):
    """One element of a vector or matrix that is computed from sizes."""
    v = b.op("Concat", b.op("Shape", b.tensor()), _formula(b, depth), ints(2), axis=0)
    for _ in range(b.between(1, 2)):
        v = b.one_of(
            lambda v: b.op(b.one_of("Add", "Mul", "Div", "Max"), v, _operand(b, 0, 2, 3)),
            lambda v: b.op("Slice", v, ints(-1), ints(-(2**63)), ints(0), ints(b.one_of(-1, -2))),
            lambda v: b.op("CumSum", v, np.int64(0), exclusive=b.between(0, 1)),
            lambda v: b.op("Where", b.op("Equal", v, ints(1)), _operand(b, 0, 4), v),
            lambda v: b.op("ScatterND", v, ints(b.one_of(0, -1))[None], _operand(b, 0, 5)),
            lambda v: b.op("Transpose", b.op("Reshape", b.op("Tile", v, ints(2)), ints(-1, 2))),
            lambda v: b.op("Pad", v, ints(1, b.one_of(0, -1))),
            lambda v: b.op("Pow", v, ints(2)),
            lambda v: b.op("TopK", v, ints(2), outputs=2)[b.between(0, 1)],
            lambda v: b.op("Compress", v, b.op("Greater", v, ints(1))),
            lambda v: b.op("NonZero", b.op("Sub", v, ints(1))),
            lambda v: b.op("ArgMax", v),
        )(v)
        v = v if b.rank(v) == 1 else b.op("Reshape", v, ints(-1))
    return b.op("Gather", v, dim(b) if b.chance(0.1) else ints(b.between(-2, 1)))


def _whole_shape(b, _):
    x = b.tensor()
    if b.chance(0.25):
        return b.op("Reshape", b.op("Size", x), ints(b.one_of(1, -1)))
    b.keep(lambda values: values[x].ndim)
    shape = b.op("Slice", b.op("Shape", x), ints(b.between(-2, 0)), ints(9))
    return b.op(b.one_of("ReduceProd", "ReduceSum", "ReduceMax", "ReduceMin"), shape, keepdims=1)
