"""Steps with sliding windows and resizing."""

import numpy as np

from tests.fuzz.arithmetic import as_float, dim, size, size_or, vector
from tests.fuzz.builder import FLOAT, ints


def _image(b):
    """A tensor with a batch, a fixed number of channels, and one to three spatial axes."""
    x = b.tensor(1, 5)
    if b.rank(x) < 3 or (b.rank(x) < 5 and not 0 < (b.fixed_dim(x, 1) or 0) < 7):
        x = b.on_axes("Unsqueeze", x, [0, 1] if b.rank(x) == 1 or b.chance(0.3) else [1])
    return x, min(b.sample(x).shape[1], 6) or 1, b.rank(x) - 2


def _window(b, count, dilates=True):
    def each(*options):
        return [b.one_of(*options) for _ in range(count)]

    kernel = each(1, 2, 2, 3, 3, 4)
    attributes = {"kernel_shape": kernel, "strides": each(1, 2, 2, 3) if b.chance(0.8) else None}
    if dilates and b.chance(0.25):
        attributes["dilations"] = each(1, 2)
    if b.chance(0.3):
        attributes["auto_pad"] = b.one_of("SAME_UPPER", "SAME_LOWER", "VALID")
    elif b.chance(0.8):
        attributes["pads"] = [b.between(0, size - 1) for size in kernel * 2]
    return kernel, attributes


def conv(b):
    x, channels, count = _image(b)
    kernel, attributes = _window(b, count)
    group = b.one_of(1, 1, channels)
    weights = b.weights(group * b.between(1, 2), channels // group, *kernel)
    return b.op("Conv", x, weights, group=group, **attributes)


def conv_transpose(b):
    x, channels, count = _image(b)
    kernel, attributes = _window(b, count)
    if attributes["strides"] and b.chance(0.4):
        attributes["output_padding"] = [b.between(0, s - 1) for s in attributes["strides"]]
    return b.op("ConvTranspose", x, b.weights(channels, b.between(1, 2), *kernel), **attributes)


def pool(b):
    x, _, count = _image(b)
    if b.chance(0.1):
        return b.op(b.one_of("GlobalAveragePool", "GlobalMaxPool"), x)
    kind, since = b.one_of(("MaxPool", 10), ("MaxPool", 10), ("AveragePool", 19), ("LpPool", 18))
    _, attributes = _window(b, count, dilates=b.opset >= since)
    return b.op(kind, x, ceil_mode=b.one_of(None, 1), **attributes)


def resize(b):
    x = b.tensor(1, 4)
    rank, nothing = b.rank(x), np.empty(0, FLOAT) if b.opset < 13 else None
    axes = b.axes(rank) if b.opset >= 18 and b.chance() else None
    kept = 0 if axes else max(rank - 2, 0)
    count = len(axes) if axes else rank - kept
    mode = b.one_of("nearest", "nearest", "linear")
    if b.chance():
        factors = (b.one_of(0.5, 1, 2, 2, 1.5, 0.75, 0.7, 1 / 3, 1.1) for _ in range(count))
        scales = np.array([*[1] * kept, *factors], FLOAT)
        if b.chance(0.25):
            ratio = b.op("Div", as_float(b, size(b)), as_float(b, dim(b, x, (axes or [-1])[-1])))
            scales = b.op("Concat", scales[:-1], ratio, axis=0)
        return b.op("Resize", x, nothing, scales, axes=axes, mode=mode)
    sizes = [dim(b, x, axis) for axis in range(kept)] + [size_or(b, 1, 4, 5) for _ in range(count)]
    policy = b.one_of(None, None, "not_larger", "not_smaller") if axes else None
    attributes = {"axes": axes, "mode": mode, "keep_aspect_ratio_policy": policy}
    return b.op("Resize", x, nothing, nothing, vector(b, sizes), **attributes)


def blocks(b):
    x = b.tensor(4, 4)
    if b.chance():
        return b.op("SpaceToDepth", x, blocksize=2)
    return b.op("DepthToSpace", b.op("Tile", x, ints(1, b.one_of(2, 4), 1, 1)), blocksize=2)


STEPS = [*[conv, pool, resize] * 2, conv_transpose, blocks]
