"""Generated models: everyday architectures in the style of exporters, and graphs of any size."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper


class Builder:
    def __init__(self) -> None:
        self.graph = onnx.GraphProto(name="generated")

    def input(self, name: str, dims: Sequence[Any], dtype: int = TensorProto.FLOAT) -> str:
        self.graph.input.append(helper.make_tensor_value_info(name, dtype, dims))
        return name

    def constant(self, value: Any) -> str:
        name = f"c{len(self.graph.initializer)}"
        self.graph.initializer.append(numpy_helper.from_array(np.asarray(value), name))
        return name

    def weight(self, *dims: int) -> str:
        return self.constant(np.zeros(dims, np.float32))

    def __call__(self, op: str, *inputs: Any, **attributes: Any) -> str:
        """Add a node. An input that is no name becomes a constant."""
        names = [x if isinstance(x, str) else self.constant(x) for x in inputs]
        output = f"t{len(self.graph.node)}"
        self.graph.node.append(helper.make_node(op, names, [output], **attributes))
        return output

    def dim(self, x: str, axis: int) -> str:
        return self("Unsqueeze", self("Gather", self("Shape", x), axis), [0])

    def model(self, output: str) -> onnx.ModelProto:
        self.graph.output.append(helper.make_tensor_value_info(output, TensorProto.FLOAT, None))
        opsets = [helper.make_opsetid("", 17)]
        return helper.make_model(self.graph, opset_imports=opsets, ir_version=9)


def decoder(layers: int = 12, heads: int = 2, width: int = 8) -> onnx.ModelProto:
    """A transformer with a position table and a key cache."""
    g = Builder()
    ids = g.input("ids", ["batch", "seq"], TensorProto.INT64)
    caches = [g.input(f"past{i}", ["batch", heads, "past", width // heads]) for i in range(layers)]
    start = g("Gather", g("Shape", caches[0]), 2)
    positions = g("Range", start, g("Add", start, g("Gather", g("Shape", ids), 1)), 1)
    x = g(
        "Add", g("Gather", g.weight(50, width), ids), g("Gather", g.weight(128, width), positions)
    )
    for cache in caches:
        split = g("Concat", g.dim(x, 0), g.dim(x, 1), [heads, -1], axis=0)
        q, k = (
            g(
                "Transpose",
                g("Reshape", g("MatMul", x, g.weight(width, width)), split),
                perm=[0, 2, 1, 3],
            )
            for _ in range(2)
        )
        keys = g("Concat", cache, k, axis=2)
        scores = g("Softmax", g("MatMul", q, g("Transpose", keys, perm=[0, 1, 3, 2])))
        mixed = g("Transpose", g("MatMul", scores, keys), perm=[0, 2, 1, 3])
        merged = g("Reshape", mixed, g("Concat", g.dim(x, 0), g.dim(x, 1), [-1], axis=0))
        x = g("LayerNormalization", g("Add", x, merged), g.weight(width))
    return g.model(x)


def unet(levels: int = 4) -> onnx.ModelProto:
    g = Builder()
    x, skips = g.input("image", ["batch", 2, "height", "width"]), []
    for _ in range(levels):
        skips.append(g("Relu", g("Conv", x, g.weight(2, 2, 3, 3), pads=[1] * 4)))
        x = g("MaxPool", skips[-1], kernel_shape=[2, 2], strides=[2, 2])
    for skip in reversed(skips):
        wide = g("Resize", x, "", np.array([1, 1, 2, 2], np.float32))
        x = g("Conv", g("Concat", wide, skip, axis=1), g.weight(2, 4, 3, 3), pads=[1] * 4)
    return g.model(x)


def resnet50() -> onnx.ModelProto:
    """With its batch norms folded, as exporters write it."""
    g = Builder()

    def conv(x: str, before: int, after: int, size: int, stride: int = 1) -> str:
        weights = g.weight(after, before, size, size), g.weight(after)
        return g("Conv", x, *weights, pads=[size // 2] * 4, strides=[stride] * 2)

    x, wide = g("Relu", conv(g.input("image", ["batch", 3, 224, 224]), 3, 64, 7, 2)), 64
    x = g("MaxPool", x, kernel_shape=[3, 3], pads=[1] * 4, strides=[2, 2])
    for narrow, blocks in ((64, 3), (128, 4), (256, 6), (512, 3)):
        for block in range(blocks):
            stride = 2 if not block and narrow > 64 else 1
            y = g("Relu", conv(g("Relu", conv(x, wide, narrow, 1)), narrow, narrow, 3, stride))
            x = x if block else conv(x, wide, 4 * narrow, 1, stride)
            x, wide = g("Relu", g("Add", x, conv(y, narrow, 4 * narrow, 1))), 4 * narrow
    pooled = g("GlobalAveragePool", x)
    rows = g("Reshape", pooled, g("Concat", g.dim(pooled, 0), [-1], axis=0))
    return g.model(g("Gemm", rows, g.weight(1000, wide), g.weight(1000), transB=1))


def convolutions(count: int = 5) -> onnx.ModelProto:
    g = Builder()
    x, kernel = g.input("audio", ["batch", 1, "samples"]), g.weight(1, 1, 3)
    for _ in range(count):
        x = g("Conv", x, kernel, strides=[2])
    return g.model(x)


def slices(count: int = 12) -> onnx.ModelProto:
    g = Builder()
    x = g.input("x", ["n"])
    for step in range(count):
        x = g("Slice", x, *[([1], [2**62]), ([0], [-1]), ([0], [10_000 - step])][step % 3])
    return g.model(x)


def chain(nodes: int) -> onnx.ModelProto:
    """Each third node makes a dim that no earlier one has."""
    g = Builder()
    x, pads = g.input("x", ["batch", "n"]), g.constant([0, 0, 0, 1])
    for _ in range(nodes // 3):
        x = g("Add", g("Relu", padded := g("Pad", x, pads)), padded)
    return g.model(x)


def wide(nodes: int) -> onnx.ModelProto:
    g = Builder()
    x = g.input("x", ["batch", "n"])
    return g.model(g("Concat", *(g("Neg", g("Relu", x)) for _ in range(nodes // 2)), axis=1))


def many_symbols(nodes: int, symbols: int = 1000) -> onnx.ModelProto:
    g = Builder()
    tips, pads = (
        [g.input(f"x{i}", ["batch", f"n{i}"]) for i in range(symbols)],
        g.constant([0, 0, 0, 1]),
    )
    for _ in range(nodes // symbols // 2):
        tips = [g("Relu", g("Pad", tip, pads)) for tip in tips]
    return g.model(g("Concat", *tips, axis=1))


def broadcasts(symbols: int = 200) -> onnx.ModelProto:
    """Each size may be 1 or that of any other, so no formula of the sum is short."""
    g = Builder()
    x = g.input("x0", ["n0"])
    for i in range(1, symbols):
        x = g("Add", x, g.input(f"x{i}", [f"n{i}"]))
    return g.model(x)


def run_time_slices(count: int = 20) -> onnx.ModelProto:
    g = Builder()
    x = g.input("x", ["n"])
    for i in range(count):
        ends = (g.input(f"{end}{i}", [1], TensorProto.INT64) for end in ("start", "end"))
        x = g("Slice", x, *ends)
    return g.model(x)


def token_merges(count: int = 12) -> onnx.ModelProto:
    """Each step keeps `n - min(4, n // 2)` of `n` tokens."""
    g = Builder()
    x = g.input("x", ["n"])
    for _ in range(count):
        n = g("Shape", x)
        x = g("Slice", x, [0], g("Sub", n, g("Min", g("Div", n, [2]), [4])))
    return g.model(x)


def huge_tensors() -> onnx.ModelProto:
    g = Builder()
    ones = g("Expand", np.float32(1), [10**12])
    steps = g("Cast", g("Range", 0, 10**12, 1), to=TensorProto.FLOAT)
    return g.model(g("Sum", g("ConstantOfShape", [10**12]), ones, steps))


EVERYDAY: dict[str, Callable[[], onnx.ModelProto]] = {
    "decoder": decoder,
    "unet": unet,
    "convolutions": convolutions,
    "slices": slices,
}
