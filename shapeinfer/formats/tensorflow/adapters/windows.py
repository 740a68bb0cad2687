"""Convolution, pooling and normalization. The ops have their channels first, as in ONNX."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from shapeinfer.formats.tensorflow.spelling import Spelling
from shapeinfer.formats.tensorflow.table import adapts
from shapeinfer.graph import INT64, Array, Op
from shapeinfer.ops.arithmetic import Add, Div, Max, Mul, Sub
from shapeinfer.ops.axes import Transpose
from shapeinfer.ops.casts import Cast, CastLike
from shapeinfer.ops.convolution import ConvGradient, Dilate, GroupedConv, Patches
from shapeinfer.ops.images.blocks import DepthToSpace, SpaceToDepth
from shapeinfer.ops.normalization import BatchNorm, LocalResponseNorm
from shapeinfer.ops.pooling import AveragePool, MaxPool, MaxPoolInterleaved
from shapeinfer.ops.shared.windows import AutoPad, Window
from shapeinfer.ops.sources import Fill, ShapeOf, SizeOf, Unknown

_FORMATS = ("NHWC", "NCHW", "NDHWC", "NCDHW", "CHANNELS_LAST", "CHANNELS_FIRST")
_NORM_PORTS = "y batch_mean batch_variance reserve_space_1 reserve_space_2"


class Layout:
    """Where a node's tensors have their channels."""

    def __init__(self, node: Spelling, rank: int) -> None:
        if node.attr("data_format", "") == "NCHW_VECT_C":
            raise NotImplementedError
        name = node.one_of("data_format", *_FORMATS)
        self.node, self.rank = node, rank
        self.channels_last = name.endswith(("C", "LAST"))

    def inward(self, x: str) -> str:
        perm = (0, self.rank - 1, *range(1, self.rank - 1))
        return self.node.add(Transpose(perm), x) if self.channels_last else x

    def outward(self, y: str) -> str:
        perm = (0, *range(2, self.rank), 1)
        return self.node.add(Transpose(perm), y) if self.channels_last else y

    def apply(self, op: Op, x: str, *others: str) -> str:
        return self.outward(self.node.add(op, self.inward(x), *others))

    def weights(self, w: str) -> str:
        """From `[*kernel, inputs, outputs]` to `[outputs, inputs, *kernel]`."""
        return self.node.add(Transpose((self.rank - 1, self.rank - 2, *range(self.rank - 2))), w)

    def window(self, kernel: Sequence[int] = (), strides: Sequence[int] = ()) -> Window:
        node = self.node
        padding = node.one_of("padding", "", "VALID", "SAME", "EXPLICIT") or node.attr("padding")
        pads = node.attr("explicit_paddings") if padding == "EXPLICIT" else ()
        return Window(
            self._spatial(kernel, 1),
            self._spatial(strides or node.attr("strides"), 1),
            self._spatial(node.attr("dilations", node.attr("rates", ())), 1),
            self._spatial(pads[::2], 0) + self._spatial(pads[1::2], 0),
            AutoPad.SAME_UPPER if padding == "SAME" else None,
        )

    def _spatial(self, numbers: Sequence[int], neutral: int) -> tuple[int, ...]:
        """Attributes have entries for the batch and the channels too."""
        if not numbers:
            return ()
        if len(numbers) != self.rank:
            raise ValueError(f"{list(numbers)} is not one number for each of {self.rank} axes")
        if {numbers[0], numbers[-1 if self.channels_last else 1]} != {neutral}:
            raise NotImplementedError  # a window across samples or channels
        return tuple(map(int, numbers[1:-1] if self.channels_last else numbers[2:]))


def _layout(node: Spelling) -> Layout:
    return Layout(node, 5 if "3D" in node.op_type or "Volume" in node.op_type else 4)


@adapts("Conv2D", "Conv3D", "DepthwiseConv2dNative")
def convolution(node: Spelling, x: str, w: str) -> str:
    layout = _layout(node)
    op = GroupedConv(layout.window(), depthwise="Depthwise" in node.op_type)
    return layout.apply(op, x, layout.weights(w))


@adapts("Conv")
def _convolution_of_any_rank(node: Spelling, x: str, w: str) -> str:
    if node.attr("batch_dims", 1) != 1:
        raise NotImplementedError
    layout = Layout(node, len(node.attr("strides")))
    return layout.apply(GroupedConv(layout.window()), x, layout.weights(w))


@adapts(
    "Conv2DBackpropInput",
    "Conv3DBackpropInputV2",
    "DepthwiseConv2dNativeBackpropInput",
    typed=(2, "T"),
)
def _transposed(node: Spelling, shape: str, w: str, x: str) -> str:
    layout = _layout(node)
    op = ConvGradient(layout.window(), "Depthwise" in node.op_type, layout.channels_last)
    return layout.outward(node.add(op, shape, layout.weights(w), layout.inward(x)))


@adapts("Conv2DBackpropInputV2", "Conv3DBackpropInput")
def _transposed_like(node: Spelling, like: str, w: str, x: str) -> str:
    return _transposed(node, node.add(ShapeOf(), like), w, x)


@adapts("Dilation2D")
def _dilation(node: Spelling, x: str, w: str) -> str:
    layout = _layout(node)
    return layout.apply(Dilate(layout.window()), x, node.add(Transpose((2, 0, 1)), w))


@adapts("ExtractImagePatches", "ExtractVolumePatches")
def _patches(node: Spelling, x: str) -> str:
    layout = _layout(node)
    return layout.apply(Patches(layout.window(node.attr("ksizes"))), x)


@adapts("AvgPool", "AvgPool3D", "MaxPool", "MaxPool3D")
def _pool(node: Spelling, x: str) -> str:
    layout, op = _layout(node), MaxPool if "Max" in node.op_type else AveragePool
    return layout.apply(op(layout.window(node.attr("ksize"))), x)


@adapts("MaxPoolV2", settings=(1, 2))
def _pool_by_inputs(node: Spelling, x: str, kernel: list[int], strides: list[int]) -> str:
    layout = _layout(node)
    return layout.apply(MaxPool(layout.window(kernel, strides)), x)


@adapts("MaxPoolWithArgmax", ports="output argmax")
def _pool_with_positions(node: Spelling, x: str) -> list[str]:
    layout = _layout(node)
    window, across = layout.window(node.attr("ksize")), node.flag("include_batch_in_index")
    results = node.add_many(MaxPoolInterleaved(window, across_batch=across), 2, layout.inward(x))
    y, positions = map(layout.outward, results)
    return [y, node.add(Cast(node.dtype("Targmax", INT64)), positions)]


@adapts("DepthToSpace", "SpaceToDepth")
def _shuffle_blocks(node: Spelling, x: str) -> str:
    op = DepthToSpace if node.op_type == "DepthToSpace" else SpaceToDepth
    return _layout(node).apply(op(node.attr("block_size")), x)


@adapts("LRN")
def _local_response(node: Spelling, x: str) -> str:
    size = 2 * node.attr("depth_radius", 5) + 1
    alpha, beta, bias = node.attr("alpha", 1.0), node.attr("beta", 0.5), node.attr("bias", 1.0)
    return _layout(node).apply(LocalResponseNorm(size, alpha * size, beta, bias), x)


@adapts("BatchNormWithGlobalNormalization")
def _global_norm(node: Spelling, x: str, mean: str, variance: str, bias: str, scale: str) -> str:
    if not node.flag("scale_after_normalization"):
        scale = node.add(Fill(), node.add(ShapeOf(), scale), node.number(1))
    op = BatchNorm(node.attr("variance_epsilon"))
    return _layout(node).apply(op, x, scale, bias, mean, variance)


@adapts("FusedBatchNormV3", ports=f"{_NORM_PORTS} reserve_space_3")
@adapts("FusedBatchNorm", "FusedBatchNormV2", ports=_NORM_PORTS)
def _batch_norm(node: Spelling, x: str, scale: str, bias: str, *running: str) -> list[str]:
    """The outputs after the first differ between devices, and are there only where read."""
    layout = Layout(node, 5 if "D" in node.attr("data_format", "") else 4)
    epsilon, (mean, variance) = node.attr("epsilon", 1e-4), running
    if not node.flag("is_training", True):
        y = layout.apply(BatchNorm(epsilon), x, scale, bias, mean, variance)
        outputs = [y, mean, variance, mean, variance]
    else:
        op = BatchNorm(epsilon, training=True)
        y, _, _, *batch = node.add_many(op, 5, layout.inward(x), scale, bias, scale, scale)
        statistics = _updated(node, x, running, batch) if node.ports_read > 1 else []
        outputs = [layout.outward(y), *statistics, *batch]
    if node.ports_read > len(outputs):
        outputs.append(node.add(Unknown(node.op_type)))
    return outputs[: max(node.ports_read, 1)]


def _updated(node: Spelling, x: str, running: Sequence[str], batch: list[str]) -> list[str]:
    """The running mean and variance after this batch, whose variance counts as an unbiased one."""

    def like(value: str | Array) -> str:
        return node.add(CastLike(), value, batch[0])

    count = node.add(Div(), node.add(SizeOf(), x), node.add(SizeOf(), batch[0]))
    free = node.add(Max(), node.add(Sub(), count, np.array(1, INT64)), np.array(1, INT64))
    fresh = [batch[0], node.add(Mul(), batch[1], node.add(Div(), like(count), like(free)))]
    share = node.attr("exponential_avg_factor", 1.0)
    if share == 1:
        return fresh  # the running ones may then be empty
    steps = (node.add(Sub(), new, old) for new, old in zip(fresh, running))
    weight = like(np.array(share))
    return [node.add(Add(), old, node.add(Mul(), d, weight)) for old, d in zip(running, steps)]
