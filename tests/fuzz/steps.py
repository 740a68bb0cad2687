"""Steps that move elements. Each adds a few nodes to a builder and returns a float tensor."""

import numpy as np
import onnx

from tests.fuzz.arithmetic import as_float, dim, scalar, size, size_or, vector
from tests.fuzz.builder import FLOAT, ints

_FAR = (2**63 - 1, 2**31 - 1, 10**9, -(2**63), -(2**63) + 1, -(2**31))


def slice_(b, x=None, axes=None):
    x = x or b.tensor()
    axes = axes or b.axes(b.rank(x))
    starts = [size_or(b, 0, 0, 1, 2, -1, -2, -5, 6, b.one_of(*_FAR)) for _ in axes]
    ends = [size_or(b, 0, 1, 3, 8, -1, -2, -7, _FAR[0], _FAR[0], b.one_of(*_FAR)) for _ in axes]
    steps = [size(b) if b.chance(0.1) else ints(b.one_of(1, 1, 2, 3, -1, -1, -2)) for _ in axes]
    steps = vector(b, steps) if b.chance(0.6) else None
    return b.op("Slice", x, vector(b, starts), vector(b, ends), ints(*axes), steps)


def reshape(b):
    """Keep, merge and split dims, then write one as -1."""
    x = b.tensor()
    left, parts = list(range(b.rank(x))), []
    if b.chance(0.3):
        b.random.shuffle(left)
    while left:
        axis, style = left.pop(0), b.between(0, 5)
        if style == 0 and left:
            parts.append(b.op("Mul", dim(b, x, axis), dim(b, x, left.pop(0))))
        elif style == 1:
            factor = size_or(b, 1, 2, 2, 3)
            parts += [b.op("Div", dim(b, x, axis), factor), factor]
        elif style == 2 and axis == len(parts):
            parts.append(ints(0))
        elif style == 3 and b.fixed_dim(x, axis) is not None:
            parts.append(ints(b.fixed_dim(x, axis)))
        else:
            parts.append(dim(b, x, axis))
    if b.chance(0.6):
        start = b.between(0, len(parts) - 1)
        parts[start : start + b.between(0, 2)] = [ints(-1)]
    allowzero = 1 if b.opset >= 14 and b.chance(0.25) else None
    return b.op("Reshape", x, vector(b, parts), allowzero=allowzero)


def reshape_like(b):
    x, other = b.tensor(), b.random.choice(b.pool)
    if b.chance():
        return b.op("Reshape", x, b.op("Shape", other))
    parts = [size_or(b, 0, 1, 2, 3), ints(-1)]
    return b.op("Reshape", x, vector(b, parts[:: b.one_of(1, -1)]))


def axes(b):
    x = b.tensor(0, 4)
    rank, style = b.rank(x), b.between(0, 5)
    if style == 0:
        return b.op("Flatten", x, axis=b.between(-rank, rank))
    if style == 1:
        return b.on_axes("Squeeze", x, b.axes(rank, 1) if b.chance(0.8) else None)
    if style == 2 or not rank:
        return b.on_axes("Unsqueeze", x, b.axes(rank + 1))
    return b.op("Transpose", x, perm=b.random.sample(range(rank), rank) if b.chance(0.8) else None)


def broadcast(b):
    x, y, z = b.tensor(0), b.random.choice(b.pool), b.random.choice(b.pool)
    if b.chance(0.2):
        return b.op("Where", b.op("Greater", x, np.float32(0)), y, z)
    if b.chance(0.2):
        return b.op(b.one_of("Sum", "Max", "Min"), x, y, z)
    return b.op(b.one_of("Add", "Sub"), x, y)


def concat(b):
    x = b.tensor()
    axis = b.axis(b.rank(x))
    others = [
        b.tensor(b.rank(x), b.rank(x)) if b.chance() else slice_(b, x, [axis])
        for _ in range(b.one_of(1, 1, 2))
    ]
    return b.op("Concat", x, *others, axis=axis)


def split(b):
    x = b.tensor()
    axis, count = b.axis(b.rank(x)), b.between(2, 3)
    if b.opset >= 13 and b.chance():
        first = size_or(b, 0, 1, 2)
        sizes = vector(b, [first, b.op("Sub", dim(b, x, axis), first)])
        return b.one_of(*b.op("Split", x, sizes, axis=axis, outputs=2))
    uneven = count if b.opset >= 18 else None
    return b.one_of(*b.op("Split", x, axis=axis, num_outputs=uneven, outputs=count))


def pad(b):
    x = b.tensor()
    chosen = b.axes(b.rank(x)) if b.opset >= 18 and b.chance() else None
    count = 2 * len(chosen or range(b.rank(x)))
    pads = [size_or(b, 1, 2, 3, -1, -2) if b.chance(0.4) else ints(0) for _ in range(count)]
    mode = b.one_of("constant", "constant", "edge", "reflect", "wrap")
    return b.op("Pad", x, vector(b, pads), None, chosen and ints(*chosen), mode=mode)


def pad_to_multiple(b):
    x = b.tensor()
    axis, unit = b.between(0, b.rank(x) - 1), ints(b.between(2, 4))
    missing = b.op("Mod", b.op("Sub", unit, b.op("Mod", dim(b, x, axis), unit)), unit)
    pads = [ints(0)] * 2 * b.rank(x)
    pads[b.rank(x) + axis] = missing
    return b.op("Pad", x, vector(b, pads))


def gather(b):
    x = b.tensor()
    axis, style = b.axis(b.rank(x)), b.between(0, 3)
    if style == 0:
        indices = b.one_of(np.int64(0), np.int64(-1), ints(0, 1), ints(-2), ints(0, 2, 1)[None])
    elif style == 1:
        indices = b.op("Sub", size(b), ints(1))
    elif style == 2:
        indices = _range(b)
    else:
        return b.op("GatherElements", x, b.op("ArgMax", x, axis=axis), axis=axis)
    return b.op("Gather", x, indices, axis=axis)


def tile(b):
    x = b.tensor()
    repeats = [ints(1)] * b.rank(x)
    for axis in b.axes(b.rank(x)):
        repeats[axis] = size_or(b, 0, 2, 2, 3)
    return b.op("Tile", x, vector(b, repeats))


def expand(b):
    x = b.tensor(0, 4)
    if b.chance(0.4):
        return b.op("Expand", x, b.op("Shape", b.random.choice(b.pool)))
    parts = [size_or(b, 1, 1, 1, -1, 3) for _ in range(b.between(1, 2))]
    shape = vector(b, parts + [ints(b.one_of(1, -1))] * b.between(0, b.rank(x)))
    return b.op("Expand", x, b.op("Where", b.op("Equal", shape, np.int64(-1)), np.int64(1), shape))


def fill(b):
    shape = vector(b, [size_or(b, 1, 2, 3) for _ in range(b.between(1, 3))])
    value = onnx.numpy_helper.from_array(np.array([b.between(0, 1)], FLOAT))
    return b.op("ConstantOfShape", shape, value=value)


def _range(b):
    start, step = size_or(b, 0, 0, 0, 1, -2, 9), size_or(b, 1, 1, 1, 2, 3, -1, -2)
    return b.op("Range", *(scalar(b, part) for part in (start, size(b), step)))


def range_(b):
    if b.chance(0.6):
        return as_float(b, _range(b))
    start, step = np.float32(b.one_of(0, 0.5, 9)), np.float32(b.one_of(1, 0.5, 1.5, 0.3, -1, -2.5))
    return b.op("Range", start, as_float(b, scalar(b, size(b))), step)


def reduce(b):
    x = b.tensor()
    keepdims = b.between(0, 1)
    if b.chance(0.2):
        kind = b.one_of("ArgMax", "ArgMin")
        return as_float(b, b.op(kind, x, axis=b.axis(b.rank(x)), keepdims=keepdims))
    kind = b.one_of("ReduceSum", "ReduceMax", "ReduceMin", "ReduceMean", "ReduceL1")
    since = 13 if kind == "ReduceSum" else 18
    chosen = b.axes(b.rank(x)) if b.chance(0.85) else None
    noop = b.between(0, 1) if b.opset >= since else None
    return b.on_axes(kind, x, chosen, since, keepdims=keepdims, noop_with_empty_axes=noop)


def matmul(b):
    x = b.tensor()
    if b.rank(x) == 2 and b.chance():
        return b.op("Gemm", x, b.tensor(2, 2), transA=b.between(0, 1), transB=b.between(0, 1))
    if b.rank(x) >= 2 and b.chance():
        *batch, rows, columns = range(b.rank(x))
        return b.op("MatMul", x, b.op("Transpose", x, perm=[*batch, columns, rows]))
    return b.op("MatMul", x, b.random.choice(b.pool))


def select(b):
    """Sizes that data decides."""
    x = b.tensor()
    style, axis = b.between(0, 4), b.axis(b.rank(x))
    if style == 0:
        return b.op("Unique", x, axis=b.one_of(None, axis))
    mask = b.op("Greater", x, np.float32(0))
    if style == 1:
        return b.op("Compress", x, b.op("Reshape", mask, ints(-1)))
    where = b.op("NonZero", mask)
    return as_float(b, where) if style == 2 else b.op("GatherND", x, b.op("Transpose", where))


def top_k(b):
    x = b.tensor()
    axis, k = b.axis(b.rank(x)), size_or(b, 0, 1, 2, 3)
    k = b.op("Min", k, dim(b, x, axis)) if b.chance() else k
    return b.op("TopK", x, k, axis=axis, largest=b.between(0, 1), outputs=2)[0]


def one_hot(b):
    indices = _range(b)
    depth = b.op("Max", size(b), ints(1))
    return b.op("OneHot", indices, depth, np.array([0, 1], FLOAT), axis=b.axis(2))


def sequence(b):
    x = b.tensor()
    axis = b.axis(b.rank(x))
    if b.chance():
        parts = b.op("SplitToSequence", x, axis=axis, keepdims=b.between(0, 1))
    else:
        parts = b.op("SplitToSequence", x, scalar(b, size_or(b, 1, 2, 3)), axis=axis)
    if b.chance(0.3):
        parts = b.op("SequenceErase", parts, b.one_of(None, np.int64(0)))
    if b.chance(0.3):
        parts = b.op("SequenceInsert", parts, x, b.one_of(None, np.int64(0)))
    if b.chance():
        return b.op("SequenceAt", parts, scalar(b, size_or(b, 0, 1, -1)))
    return b.op("ConcatFromSequence", parts, axis=b.one_of(0, axis), new_axis=b.one_of(0, 0, 1))


STEPS = [
    *[slice_, reshape] * 3,
    *[axes, broadcast, concat, pad, gather] * 2,
    *(reshape_like, split, pad_to_multiple, tile, expand, fill, range_, reduce, matmul),
    *(select, top_k, one_hot, sequence),
]
