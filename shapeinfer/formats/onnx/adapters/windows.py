"""Convolutions and pools."""

from __future__ import annotations

from dataclasses import replace

from shapeinfer.errors import ModelError
from shapeinfer.formats.onnx.node import OnnxNode
from shapeinfer.formats.onnx.table import adapts, adapts_plainly
from shapeinfer.graph import Op
from shapeinfer.ops.convolution import CausalConv, Col2Im, Conv, ConvTranspose, DeformConv
from shapeinfer.ops.pooling import (
    AveragePool,
    GlobalAveragePool,
    GlobalLpPool,
    GlobalMaxPool,
    LpPool,
    MaxPool,
    MaxUnpool,
)
from shapeinfer.ops.shared.windows import AutoPad, Window

adapts_plainly({"GlobalAveragePool": GlobalAveragePool(), "GlobalMaxPool": GlobalMaxPool()})


def window_of(node: OnnxNode) -> Window:
    """The window of a convolution."""
    auto_pad = node.one_of("auto_pad", "NOTSET", "VALID", *AutoPad.__members__)
    return Window(
        node.attr("kernel_shape", ()),
        node.attr("strides", ()),
        node.attr("dilations", ()),
        node.attr("pads", ()) if auto_pad == "NOTSET" else (),
        AutoPad.__members__.get(auto_pad),
    )


def pool_window_of(node: OnnxNode) -> Window:
    window = window_of(node)
    if not window.kernel:
        raise ModelError(f"{node} needs a kernel_shape")
    return replace(window, ceil_mode=node.flag("ceil_mode"), is_picky=True)


@adapts("Conv")
def _conv(node: OnnxNode) -> Op:
    return Conv(window_of(node), node.attr("group"))


@adapts("ConvTranspose")
def _conv_transpose(node: OnnxNode) -> Op:
    padding, shape = node.attr("output_padding", ()), node.attr("output_shape", ())
    return ConvTranspose(window_of(node), node.attr("group"), padding, shape)


@adapts("DeformConv", since=19)
def _deform_conv(node: OnnxNode) -> Op:
    return DeformConv(window_of(node), node.attr("group"), node.attr("offset_group"))


@adapts("CausalConvWithState", since=27)
def _causal_conv(node: OnnxNode) -> Op:
    activation = node.one_of("activation", "none", "silu", "swish")
    return CausalConv(node.attr("dilation", 1), silu=activation != "none")


@adapts("Col2Im", since=18)
def _col2im(node: OnnxNode) -> Op:
    return Col2Im(window_of(node))


@adapts("MaxPool")
def _max_pool(node: OnnxNode) -> Op:
    return MaxPool(pool_window_of(node), node.has_output(1), node.flag("storage_order"))


@adapts("AveragePool")
def average_pool_of(node: OnnxNode) -> Op:
    return AveragePool(pool_window_of(node), node.flag("count_include_pad"))


@adapts("LpPool")
def _lp_pool(node: OnnxNode) -> Op:
    return LpPool(pool_window_of(node), node.attr("p"))


@adapts("GlobalLpPool")
def _global_lp_pool(node: OnnxNode) -> Op:
    return GlobalLpPool(node.attr("p"))


@adapts("MaxUnpool", since=9)
def _max_unpool(node: OnnxNode) -> Op:
    return MaxUnpool(pool_window_of(node))
