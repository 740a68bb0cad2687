"""onnxruntime's layers of linear-attention models."""

from __future__ import annotations

from typing import Any

from shapeinfer.formats.onnx.contrib import contrib, count, without_rule
from shapeinfer.formats.onnx.node import OnnxNode
from shapeinfer.graph import Op
from shapeinfer.ops.attention.linear import (
    CausalConvWithState,
    GatedDeltaNet,
    LinearAttentionGate,
    PackedCausalConv,
    PackedLinearAttention,
)
from shapeinfer.ops.convolution import CausalConv

_GATES = {"qwen": "softplus", "kda": "sigmoid"}  # other names for the same
_CUDA_SETTINGS = ("state_length", "input_channel_offset", "input_channels")

contrib("LinearAttentionGate")(lambda node: LinearAttentionGate())


def _delta_rule(node: OnnxNode) -> dict[str, Any]:
    rule, scale = node.attr("update_rule", "gated_delta"), node.attr("scale", 0.0)
    return {"scale": scale, "decays": "gated" in rule, "corrects": "delta" in rule}


@contrib("LinearAttention")
def _linear_attention(node: OnnxNode) -> Op:
    return PackedLinearAttention(
        **_delta_rule(node),
        heads=count(node, "q_num_heads"),
        value_heads=count(node, "kv_num_heads"),
        window=count(node, "state_window", 0, least=0),
    )


@contrib("GatedDeltaNet")
def _gated_delta_net(node: OnnxNode) -> Op:
    gate = node.attr("gate_activation", "none")
    return GatedDeltaNet(
        **_delta_rule(node),
        gate=_GATES.get(gate, gate),
        gate_floor=node.attr("gate_lower_bound", -5.0),
        squashes_rate=node.attr("beta_activation", "none") == "sigmoid",
        normalizes=node.flag("qk_l2_norm"),
        captured=count(node, "state_update_capacity", 0, least=0),
    )


def _conv(node: OnnxNode) -> CausalConv:
    return CausalConv(count(node, "dilation", 1), silu=node.attr("activation", "none") != "none")


@contrib("VarlenCausalConvWithState")
def _packed_causal_conv(node: OnnxNode) -> Op:
    return PackedCausalConv(_conv(node), count(node, "state_update_capacity", 0, least=0))


@contrib("CausalConvWithState")
def _causal_conv(node: OnnxNode) -> Op:
    channels_last = node.flag("channels_last")
    one_layout = node.attr("state_channels_last", -1) in (-1, channels_last)
    if node.attr("ndim", 1) != 1 or not one_layout or any(map(node.flag, _CUDA_SETTINGS)):
        return without_rule(node)
    window = count(node, "state_window", 0, least=0)
    return CausalConvWithState(_conv(node), channels_last, window)
