"""The attention ops of the standard domains."""

from __future__ import annotations

from shapeinfer.errors import ModelError
from shapeinfer.formats.onnx.node import OnnxNode
from shapeinfer.formats.onnx.table import adapts
from shapeinfer.graph import Op
from shapeinfer.ops.attention.standard import (
    Attention,
    FlexAttention,
    LinearAttention,
    RotaryEmbedding,
)


@adapts("Attention", since=23)
def _attention(node: OnnxNode) -> Op:
    heads = node.attr("q_num_heads", None), node.attr("kv_num_heads", None)
    return Attention(*heads, pads_mask=node.opset >= 24)


@adapts("FlexAttention", domain="ai.onnx.preview")
def _flex_attention(node: OnnxNode) -> Op:
    names = [name for name in ("score_mod", "prob_mod") if name in node.attributes]
    graphs = dict(zip(names, node.graphs(*names)))
    scale, precision = node.attr("scale", None), node.dtype("softmax_precision")
    return FlexAttention(scale, precision, graphs.get("score_mod"), graphs.get("prob_mod"))


@adapts("LinearAttention", since=27)
def _linear_attention(node: OnnxNode) -> Op:
    rule = node.one_of("update_rule", "gated_delta", "gated", "delta", "linear")
    if (node.has_input(4), node.has_input(5)) != ("gated" in rule, "delta" in rule):
        raise ModelError(f"{node} has decay and beta inputs that do not suit the rule {rule!r}")
    key_heads = node.attr("kv_num_heads")
    value_heads = node.attr("v_num_heads", 0) or key_heads
    return LinearAttention(node.attr("q_num_heads"), key_heads, value_heads)


@adapts("RotaryEmbedding", since=23)
def _rotary_embedding(node: OnnxNode) -> Op:
    return RotaryEmbedding(node.attr("num_heads", None), node.attr("rotary_embedding_dim", 0))
