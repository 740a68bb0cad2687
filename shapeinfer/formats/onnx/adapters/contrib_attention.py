"""onnxruntime's attention ops, and those that give tokens their positions."""

from __future__ import annotations

from typing import Any

from shapeinfer.formats.onnx.contrib import contrib, count
from shapeinfer.formats.onnx.node import OnnxNode
from shapeinfer.formats.onnx.table import Wired
from shapeinfer.graph import Op
from shapeinfer.ops.attention.grouped import GroupQueryAttention
from shapeinfer.ops.attention.multi_head import MultiHeadAttention
from shapeinfer.ops.attention.packed import (
    PackedAttention,
    PackedMultiHeadAttention,
    RemovePadding,
    RestorePadding,
)
from shapeinfer.ops.attention.paged import PagedAttention, SparseAttention
from shapeinfer.ops.attention.positions import (
    GatedRelativePositionBias,
    MultimodalRotaryEmbedding,
    RelativePositionBias,
    RotaryEmbedding,
    RotateHalves,
)
from shapeinfer.ops.attention.projecting import (
    LongformerAttention,
    QuantizedSelfAttention,
    SelfAttention,
)

contrib("RemovePadding")(lambda node: RemovePadding())
contrib("RestorePadding")(lambda node: RestorePadding())
contrib("GemmaRotaryEmbedding")(lambda node: RotateHalves())


def _multi_head(node: OnnxNode) -> dict[str, Any]:
    return {
        "heads": count(node, "num_heads"),
        "scale": node.attr("scale", 0.0),
        "causal": node.flag("unidirectional"),
        "masked_score": node.attr("mask_filter_value", -10000.0),
    }


def _grouped(node: OnnxNode) -> dict[str, Any]:
    epsilon = node.attr("qk_norm_epsilon", 1e-6)
    return {
        "heads": count(node, "num_heads"),
        "key_heads": count(node, "kv_num_heads"),
        "scale": node.attr("scale", 0.0),
        "rotary": node.flag("do_rotary"),
        "interleaved": node.flag("rotary_interleaved"),
        "causal": node.flag("causal", True) and node.flag("is_causal", True),
        "window": node.attr("local_window_size", -1),
        "softcap": node.attr("softcap", 0.0),
        "norm_epsilons": tuple(node.attr(f"{part}_norm_epsilon", epsilon) for part in "qk"),
    }


def _rotary(node: OnnxNode) -> dict[str, Any]:
    return {
        "heads": count(node, "num_heads", 0, least=0),
        "turning": count(node, "rotary_embedding_dim", 0, least=0),
        "interleaved": node.flag("interleaved"),
        "ragged": node.flag("is_packed_batching"),
    }


@contrib("Attention", "DecoderMaskedSelfAttention", "QAttention")
def _attention(node: OnnxNode) -> Op:
    kind = QuantizedSelfAttention if node.op_type == "QAttention" else SelfAttention
    return kind(
        **_multi_head(node),
        widths=tuple(node.attr("qkv_hidden_sizes", ())),
        fixed_cache=node.flag("past_present_share_buffer"),
        rotary=node.attr("rotary_embedding_dim", 0) if node.flag("do_rotary") else None,
    )


@contrib("LongformerAttention")
def _longformer_attention(node: OnnxNode) -> Op:
    return LongformerAttention(count(node, "num_heads"), window=count(node, "window"))


@contrib("MultiHeadAttention")
def _multi_head_attention(node: OnnxNode) -> Op:
    return MultiHeadAttention(**_multi_head(node))


@contrib("DecoderMaskedMultiHeadAttention", inputs=11)
def _decoder_masked_multi_head_attention(node: OnnxNode) -> Wired:
    op = MultiHeadAttention(**_multi_head(node), one_token=True)
    return Wired(op, (0, 1, 2, 10, 3, 4, 5, 6, 7, 9))


@contrib("PackedAttention")
def _packed_attention(node: OnnxNode) -> Op:
    widths = tuple(node.attr("qkv_hidden_sizes", ()))
    return PackedAttention(**_multi_head(node), widths=widths)


@contrib("PackedMultiHeadAttention")
def _packed_multi_head_attention(node: OnnxNode) -> Op:
    return PackedMultiHeadAttention(**_multi_head(node))


@contrib("GroupQueryAttention")
def _group_query_attention(node: OnnxNode) -> Op:
    is_quantized = node.attr("k_quant_type", "NONE") != "NONE"
    return GroupQueryAttention(
        **_grouped(node),
        sliding_cache=node.flag("sliding_window_cache"),
        cache_bits=node.attr("kv_cache_bit_width", 0) or 8 * is_quantized,
        smooth=node.attr("smooth_softmax", 0) == 1,
        gives_weights=node.attr("qk_output", 0) == 2,
    )


@contrib("SparseAttention")
def _sparse_attention(node: OnnxNode) -> Op:
    return SparseAttention(**_grouped(node), block=count(node, "sparse_block_size"))


@contrib("PagedAttention")
def _paged_attention(node: OnnxNode) -> Op:
    return PagedAttention(
        **_grouped(node),
        latent=node.attr("kv_cache_layout", "") == "LATENT",
        value_size=count(node, "v_head_size", 0, least=0),
        rotary_offset=node.attr("rotary_offset", 0),
    )


@contrib("RotaryEmbedding")
def _rotary_embedding(node: OnnxNode) -> Op:
    return RotaryEmbedding(**_rotary(node))


@contrib("MRotaryEmbedding")
def _multimodal_rotary_embedding(node: OnnxNode) -> Op:
    return MultimodalRotaryEmbedding(
        **_rotary(node),
        sections=node.attr("mrope_section"),
        alternating=node.flag("mrope_layout"),
        scale=node.attr("scale", 1.0),
    )


@contrib("RelativePositionBias")
def _relative_position_bias(node: OnnxNode) -> Op:
    distance = count(node, "max_distance")
    return RelativePositionBias(distance, node.flag("is_bidirectional"))


@contrib("GatedRelativePositionBias")
def _gated_relative_position_bias(node: OnnxNode) -> Op:
    return GatedRelativePositionBias(count(node, "num_heads"))
