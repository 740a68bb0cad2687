"""onnxruntime's fused norms and activations, its experts, and its weights of a few bits."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from shapeinfer.formats.onnx.contrib import Spelling, contrib, count
from shapeinfer.formats.onnx.node import OnnxNode
from shapeinfer.formats.onnx.table import Wired
from shapeinfer.graph import FLOAT32, Array, Op
from shapeinfer.ops.activations import Dropout, Gated, gelu, gelu_tanh, relu, swish
from shapeinfer.ops.elementwise import Map
from shapeinfer.ops.fused import biased, experts, norms
from shapeinfer.ops.normalization import RmsNorm
from shapeinfer.ops.quantized.blockwise import (
    FP4,
    NF4,
    GatherBlockQuantized,
    MatMulBnb4,
    MatMulNBits,
    MatMulSmallFloats,
)

_ACTIVATIONS: dict[str, Callable[[Array], Any]] = {
    "geglu": gelu_tanh,
    "gelu": gelu_tanh,
    "identity": np.asarray,
    "relu": relu,
    "relu2": lambda x: relu(x) ** 2,
    "silu": swish,
}

contrib("Gelu")(lambda node: Map("Gelu", gelu))
contrib("QuickGelu")(lambda node: Map("QuickGelu", partial(swish, alpha=node.attr("alpha", 1.702))))
contrib("BiasGelu", inputs=2)(lambda node: biased.Biased(gelu))
contrib("FastGelu", inputs=2)(lambda node: biased.Biased(gelu_tanh))
contrib("BiasAdd")(lambda node: biased.Biased())
contrib("BiasSplitGelu")(lambda node: biased.BiasSplitGelu())
contrib("BiasDropout")(lambda node: biased.BiasDropout(Dropout(node.attr("seed", None))))
contrib("GatedAdd")(lambda node: biased.GatedAdd())
contrib("ScaledSiLU")(lambda node: biased.ScaledSiLU(node.attr("alpha", 1.0)))


@contrib("BiasSoftmax")
def _bias_softmax(node: OnnxNode) -> Op:
    return biased.BiasSoftmax(node.attr("axis", 1), node.flag("is_inner_broadcast"))


@contrib("SwiGLU")
def _swiglu(node: OnnxNode) -> Op:
    limit = node.attr("limit", 0.0)
    return _clamped_swiglu(node, limit if limit > 0 else math.inf)


def _clamped_swiglu(node: OnnxNode, limit: float) -> biased.SwiGLU:
    alpha, beta = node.attr("activation_alpha", 1.0), node.attr("activation_beta", 0.0)
    return biased.SwiGLU(alpha, beta, limit, node.flag("swiglu_limit_after_activation"))


@contrib("SimplifiedLayerNormalization", domain="")
def _simplified_layer_norm(node: OnnxNode) -> Op:
    stash = node.dtype("stash_type") or FLOAT32
    return norms.SimplifiedLayerNorm(node.attr("axis", -1), node.attr("epsilon", 1e-5), stash)


@contrib("SkipLayerNormalization")
def _skip_layer_norm(node: OnnxNode) -> Op:
    return norms.SkipLayerNorm(node.attr("epsilon", 1e-12))


@contrib("SkipSimplifiedLayerNormalization", inputs=4)
def _skip_rms_norm(node: OnnxNode) -> Wired:
    op = norms.SkipLayerNorm(node.attr("epsilon", 1e-12), centered=False)
    return Wired(op, (0, 1, 2, None, 3))


@contrib("EmbedLayerNormalization")
def _embed_layer_norm(node: OnnxNode) -> Op:
    return norms.EmbedLayerNorm(node.attr("epsilon", 1e-12))


@contrib("GroupNorm", "SkipGroupNorm")
def _group_norm(node: OnnxNode) -> Op:
    groups, epsilon = count(node, "groups"), node.attr("epsilon", 1e-5)
    channels_last = node.flag("channels_last", True)
    return norms.SkipGroupNorm(groups, epsilon, channels_last, node.flag("activation"))


@contrib("GatedRMSNorm")
def _gated_rms_norm(node: OnnxNode) -> Op:
    silu = node.attr("activation", "silu") != "sigmoid"
    return norms.GatedRMSNorm(node.attr("epsilon", 1e-5), silu)


def _experts(node: OnnxNode) -> dict[str, Any]:
    name = node.attr("activation_type", "relu")
    swiglu = _clamped_swiglu(node, node.attr("swiglu_limit", math.inf))
    return {
        "chosen": count(node, "k", 1),
        "normalizes": node.flag("normalize_routing_weights"),
        "activation": swiglu if name == "swiglu" else _ACTIVATIONS[name],
        "fusion": node.attr("swiglu_fusion", 0) if name.endswith("glu") else 0,
        "sparse_mixer": node.flag("use_sparse_mixer"),
    }


@contrib("MoE")
def _mixture_of_experts(node: OnnxNode) -> Op:
    return experts.MixtureOfExperts(**_experts(node))


@contrib("QMoE")
def _quantized_mixture_of_experts(node: OnnxNode) -> Op:
    shared = count(node, "expert_weight_bits", 4)
    bits = tuple(count(node, f"fc{layer}_expert_weight_bits", shared) for layer in (1, 2, 3))
    is_integer = node.attr("quant_type", "int") == "int"
    return experts.QuantizedMixtureOfExperts(**_experts(node), bits=bits if is_integer else None)


def _matrix(node: OnnxNode) -> tuple[int, int, int]:
    return count(node, "K", least=0), count(node, "N", least=0), count(node, "block_size")


@contrib("MatMulNBits")
def _matmul_n_bits(node: OnnxNode) -> Op:
    return MatMulNBits(*_matrix(node), count(node, "bits", 4))


def _normalized(node: OnnxNode, body: Spelling, epsilon: float) -> list[str]:
    """The first input after the RMS norm that the next two describe, and its sum with the skip."""
    (x, skip, scale, *_), epsilon = body.inputs, node.attr("epsilon", epsilon)
    if node.has_input(1):
        return body.add(norms.SkipLayerNorm(epsilon, centered=False), [x, skip, scale], 4)[::3]
    return [body.add(RmsNorm(-1, epsilon), [x, scale]) if node.has_input(2) else x]


def _projected(node: OnnxNode, body: Spelling, x: str, *widths: str) -> list[str]:
    """One product for each attribute in `widths`, whose weights, scales and bias are inputs."""
    results, operands = [], body.inputs[3:]
    for width, weights, scales, bias in zip(widths, *(operands[i::3] for i in range(3))):
        sizes = count(node, "K"), count(node, width), count(node, "block_size")
        op = MatMulNBits(*sizes, count(node, "bits", 4))
        results.append(body.add(op, [x, weights, scales, None, None, bias]))
    return results


@contrib("MatMulNBitsQkv", inputs=12)
def _matmul_n_bits_qkv(node: OnnxNode) -> Op:
    body = Spelling(node, 12)
    x, *total = _normalized(node, body, 1e-6)
    return body.giving(*_projected(node, body, x, "Nq", "Nkv", "Nkv"), *total)


@contrib("MatMulNBitsMlp", inputs=9)
def _matmul_n_bits_mlp(node: OnnxNode) -> Op:
    body = Spelling(node, 9)
    x, *total = _normalized(node, body, 1e-5)
    gated = Gated(_ACTIVATIONS[node.attr("activation")])
    return body.giving(body.add(gated, _projected(node, body, x, "N", "N")), *total)


@contrib("MatMulBnb4")
def _matmul_bnb4(node: OnnxNode) -> Op:
    levels = NF4 if node.attr("quant_type") else FP4
    return MatMulBnb4(*_matrix(node), levels, node.flag("transB", True))


@contrib("MatMulBlockQuantizedFp4Weight")
def _matmul_fp4(node: OnnxNode) -> Wired:
    op = MatMulSmallFloats(count(node, "block_size", 16), paired=True)
    return Wired(op, (0, 1, 2, 3, None, 5))


@contrib("MatMulBlockQuantizedFp8Weight", inputs=5)
def _matmul_fp8(node: OnnxNode) -> Wired:
    op = MatMulSmallFloats(count(node, "block_size", 128), paired=False)
    return Wired(op, (0, 1, 2, None, 3, 4))


@contrib("GatherBlockQuantized")
def _gather_block_quantized(node: OnnxNode) -> Op:
    axes = node.attr("gather_axis", 0), node.attr("quantize_axis", 1)
    block = count(node, "block_size", 128, least=0)
    return GatherBlockQuantized(*axes, block, count(node, "bits", 4))
