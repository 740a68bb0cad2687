"""onnxruntime's ops for decoders with several residual streams, and with selected keys."""

from __future__ import annotations

import ml_dtypes
import numpy as np

from shapeinfer.formats.onnx.contrib import contrib, count
from shapeinfer.formats.onnx.node import OnnxNode
from shapeinfer.formats.onnx.table import Wired
from shapeinfer.graph import Op
from shapeinfer.ops.attention import selected
from shapeinfer.ops.fused import hyper_connections as streams


def _branches(node: OnnxNode) -> int:
    return count(node, "num_branches", 0, least=0)


contrib("HyperConnectionPostMix")(lambda node: streams.FeedStreams(_branches(node)))


@contrib("BranchwiseRMSNorm")
def _norm(node: OnnxNode) -> Op:
    return streams.StreamNorm(_branches(node), node.attr("epsilon", 1e-5))


@contrib("HyperConnectionPreMix")
def _join(node: OnnxNode) -> Op:
    return streams.JoinStreams(_branches(node), node.attr("reduction_scale", 1.0))


@contrib("HyperConnectionLowRankMix")
def _low_rank_mix(node: OnnxNode) -> Op:
    factors = (node.attr(n, 1.0) for n in ("reduction_scale", "silu_alpha", "gate_div", "gate_mul"))
    return streams.LowRankStreamMix(
        count(node, "num_branches"), node.attr("epsilon", 1e-5), *factors
    )


def _heads(node: OnnxNode) -> tuple[int, int]:
    return count(node, "num_heads"), count(node, "kv_num_heads")


@contrib("DynamicSparseAttention", inputs=20)
def _attention(node: OnnxNode) -> Wired:
    dtype = np.dtype(ml_dtypes.bfloat16) if node.flag("output_bf16") else None
    return Wired(selected.SelectedAttention(*_heads(node), dtype), (0, 1, 2, 3, 4, 7, 8, 10))


@contrib("SparsePagedAttention", inputs=22)
def _paged_attention(node: OnnxNode) -> Wired:
    return Wired(selected.SelectedPagedAttention(*_heads(node)), (0, 1, 2, 3, 4, 9))


def _capacity(node: OnnxNode) -> int:
    if node.one_of("policy_mode", "qsa", "csa") == "csa":
        return count(node, "index_topk")
    return count(node, "token_budget") + count(node, "compress_ratio") - 1


@contrib("SparseAttentionIndexer", inputs=14)
def _indexer(node: OnnxNode) -> Wired:
    return Wired(selected.Indexer(_capacity(node), count(node, "compress_ratio")), (0, 7, 12, 13))


@contrib("PackedSparseAttentionIndexer", inputs=22)
def _packed_indexer(node: OnnxNode) -> Wired:
    capacity = count(node, "max_output_entries") if node.has_input(18) else _capacity(node)
    updates = count(node, "state_update_capacity", 0, least=0)
    return Wired(selected.PackedIndexer(capacity, updates), (0, 12, 13, 14, 15))
