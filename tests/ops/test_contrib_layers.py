"""onnxruntime's fused norms, activations, products, experts and stateful layers."""

import ml_dtypes
import numpy as np
import pytest

from tests.comparing import assert_same
from tests.ops.contrib_nodes import SIZES, Fed, Node, ints, stored
from tests.oracle import check

X = "b s 8"
IDS = ints("b s", lambda s, **_: np.arange(s) % 2)
TABLES = ["9 8", "6 8", "2 8", "8", "8"]
EXPERTS = [X, "b*s 3"]
IMAGE = "b 4 s+2 t+2"
STEPS = ["b s 8", "b s 8", "b s 12"]
STARTS = np.int32([0, 2, 7])
DELTA = ["b s 2 4", "b s 2 4", "b s 4 3", None, "b s 4", "b s 4", "b 4 3 4"]

ON_THE_CPU = [
    Node("SimplifiedLayerNormalization", [X, "8"], 2).standard(),
    Node("SimplifiedLayerNormalization", [Fed(X, "float16"), "s 8"], 2, axis=1).standard(),
    Node("LayerNormalization", [X, "8", "8"], 3).standard(),
    Node("SkipLayerNormalization", [X, X, "8", "8", "8"], 4),
    Node("SkipLayerNormalization", [X, "1 s 8", "8"], [1, 0, 0, 1], epsilon=0.1),
    Node("SkipLayerNormalization", [X, "s 8", "8"]),
    Node("SkipSimplifiedLayerNormalization", ["s 8", "s 8", "8", "8"], [1, 0, 1, 1]),
    Node("EmbedLayerNormalization", [IDS, IDS, *TABLES, ints("b s", 1)], 3),
    Node(
        "EmbedLayerNormalization",
        [IDS, None, "9 8", "2 8", None, "8", "8", None, ints("1 s", 1)],
        2,
    ),
    Node("GatedRMSNorm", [X, "4", X]),
    Node("GatedRMSNorm", [X, "8", X], activation="sigmoid"),
    Node("Gelu", [X]),
    Node("QuickGelu", [X], alpha=0.7),
    Node("FastGelu", [X]),
    Node("FastGelu", [X, "8"]),
    Node("BiasGelu", [X, "8"]),
    Node("ScaledSiLU", [X, ""]),
    Node("ScaledSiLU", [X], alpha=3.0),
    Node("GatedAdd", [X, X, "b s 1"]),
    Node("FusedMatMul", ["b s t", "p s"], transA=1, transB=1, alpha=0.5),
    Node("FusedMatMul", ["s b 3 t", "t b 1 p"], transBatchA=1, transBatchB=1),
    Node("FusedMatMul", ["t b s", "b t p"], transBatchA=1, transA=1),
    Node("FusedMatMul", ["t", "b t p"], transA=1),
    Node("TransposeMatMul", ["b s t", "t"], transB=1),
    Node("FusedGemm", ["s t", "p t", "p"], transB=1, activation="LeakyRelu", activation_alpha=0.3),
    Node("FusedConv", [IMAGE, "6 2 3 3", "6"], group=2, strides=[2, 1], activation="Relu"),
    Node(
        "FusedConv",
        [IMAGE, "6 4 3 3", None, "b 6 s t"],
        activation="Clip",
        activation_params=[-1.0, 0.5],
    ),
    Node("FusedConv", [IMAGE, "6 4 1 1"], activation="HardSigmoid", activation_params=[0.3, 0.4]),
    Node("MoE", [*EXPERTS, "3 6 8", "3 6", "3 8 6", "3 8"], k=2, normalize_routing_weights=1),
    Node("MoE", ["s 8", "s 3", "3 6 8", None, "3 8 6"], activation_type="gelu"),
    Node(
        "MoE",
        [*EXPERTS, "3 12 8", "3 12", "3 8 6"],
        k=2,
        activation_type="swiglu",
        swiglu_fusion=1,
        swiglu_limit=0.7,
        activation_alpha=1.7,
        activation_beta=1.0,
    ),
    Node("LinearAttentionGate", [X, "8", "8", X], 2),
    Node("LinearAttention", STEPS, 2, q_num_heads=2, kv_num_heads=2, update_rule="linear"),
    Node(
        "LinearAttention", [*STEPS, "b 4 4 3", "b s 4", "b s 4"], 2, q_num_heads=2, kv_num_heads=4
    ),
    Node(
        "LinearAttention",
        ["b s 16", *STEPS[1:], None, X, "b s 1"],
        2,
        q_num_heads=4,
        kv_num_heads=2,
    ),
    Node("CausalConvWithState", ["b 4 s", "4 1 3", "4", "b 4 4"], 2, activation="silu", dilation=2),
    Node("CausalConvWithState", ["b s 2 3", "6 1 3", None, "b 2 2 3"], 2, channels_last=1),
    Node(
        "VarlenCausalConvWithState",
        ["7 4", "4 1 3", STARTS, "4", "2 4 2", ints("2", 2)],
        3,
        state_update_capacity=3,
    ),
    Node("GatedDeltaNet", DELTA, 2),
    Node("GatedDeltaNet", [*DELTA, "4", "4"], 2, gate_activation="softplus", qk_l2_norm=1),
    Node("GatedDeltaNet", [*DELTA, "4", "4"], 2, gate_activation="kda", beta_activation="sigmoid"),
    Node("GatedDeltaNet", ["7 28", None, None, STARTS, "7 4", "7 4", "2 4 3 4"], 2),
]


@pytest.mark.parametrize("node", ON_THE_CPU, ids=str)
def test_agrees_with_onnxruntime(node):
    node.check()


@pytest.mark.parametrize("decay", ["b s 4", "b s 4 4"])
def test_captured_steps_of_a_delta_net(decay):
    inputs = [*DELTA[:4], decay, *DELTA[5:], None, None, ints("b", 1)]
    check(Node("GatedDeltaNet", inputs, 3, state_update_capacity=2).model, *SIZES)


def standard(op, *inputs, **attributes):
    """What onnxruntime computes for a standard op on these arrays."""
    return Node(op, inputs, **attributes).standard().theirs()[0]


def gelu(x, op="Gelu"):
    return Node(op, [x]).theirs()[0]


def group_norm(x, scale, shift):
    groups = x.transpose(0, 3, 1, 2).reshape(len(x), 2, -1)
    y = standard("InstanceNormalization", groups, np.ones(2, "f"), np.zeros(2, "f"))
    return y.reshape(len(x), 4, *x.shape[1:3]).transpose(0, 2, 3, 1) * scale + shift


def silu(x):
    return x * standard("Sigmoid", x)


def conv_last(x, w):
    return standard("Conv", x.transpose(0, 3, 1, 2), w).transpose(0, 2, 3, 1)


@pytest.mark.parametrize(
    ("node", "unfused"),
    [
        (Node("BiasAdd", [X, "8", X]), lambda x, bias, skip: x + bias + skip),
        (Node("BiasDropout", [X, "8", X]), lambda x, bias, skip: x + bias + skip),
        (Node("BiasSplitGelu", [X, "8"]), lambda x, c: (x + c)[..., :4] * gelu(x + c)[..., 4:]),
        (Node("GemmFastGelu", [X, "8 t", "t"]), lambda x, w, c: gelu(x @ w + c, "FastGelu")),
        (Node("SwiGLU", [X]), lambda x: silu(x[..., :4]) * x[..., 4:]),
        (
            Node("SwiGLU", [X, X], limit=0.5),
            lambda x, up: silu(x.clip(max=0.5)) * up.clip(-0.5, 0.5),
        ),
        (
            Node("BiasSoftmax", [X, "b 1 8"], axis=2, is_inner_broadcast=1),
            lambda x, bias: standard("Softmax", x + bias),
        ),
        (
            Node("BiasSoftmax", [X, "s 8"], axis=2, is_inner_broadcast=0),
            lambda x, bias: standard("Softmax", x + bias),
        ),
        (Node("GroupNorm", ["b s t 4", "4", "4"], groups=2, activation=0), group_norm),
        (
            Node("SkipGroupNorm", ["b s t 4", "4", "4", "b 4", "4"], groups=2, activation=1),
            lambda x, g, h, skip, c: silu(group_norm(x + skip[:, None, None] + c, g, h)),
        ),
        (
            Node("FusedMatMulActivation", [X, "t 8"], transB=1, activation="Softmax"),
            lambda x, w: standard("Softmax", x @ w.T),
        ),
        (Node("NhwcFusedConv", ["b s t 4", "6 4 2 3"]), conv_last),
        (
            Node("NhwcConv", ["b s t 4", "6 2 3 4"]),
            lambda x, w: conv_last(x, w.transpose(0, 3, 1, 2)),
        ),
        (
            Node(
                "MatMulBlockQuantizedFp8Weight",
                [X, stored("3 8", fill=2).astype(ml_dtypes.float8_e4m3fn), "3 1"],
            ),
            lambda x, scales: 2 * x.sum(2, keepdims=True) * scales.T,
        ),
        (
            Node(  # the low half of each byte is 1.0, the high half 0, and each scale 2.0
                "MatMulBlockQuantizedFp4Weight",
                [X, stored("1 4", "uint8", 0x02), stored("1 1", "uint8", 0x40), "1"],
            ),
            lambda x, gain: 2 * gain * x[..., ::2].sum(2, keepdims=True),
        ),
    ],
    ids=lambda value: str(value) if isinstance(value, Node) else "",
)
def test_ops_without_a_cpu_kernel_are_their_unfused_form(node, unfused):
    assert_same(node.ours(), [unfused(*node.feeds(node.sizes[0]).values())])


@pytest.mark.parametrize(
    "node",
    [
        Node("SkipLayerNormalization", [X, "b s+1 8", "8"]),
        Node("SkipLayerNormalization", [X, X, "7"]),
        Node("EmbedLayerNormalization", [*[ints("b 7", 0)] * 2, *TABLES], 2),
        Node("BiasGelu", [X, "4"]),
        Node("FusedMatMul", [X, "8 7"], transB=1),
        Node("FusedConv", [IMAGE, "6 3 3 3"], activation="Relu"),
        Node("MoE", ["s 8", "s+1 3", "3 6 8", None, "3 8 6"]),
    ],
    ids=str,
)
def test_what_onnxruntime_refuses_is_a_conflict(node):
    assert node.infer().conflicts
    with pytest.raises(Exception, match="ONNXRuntimeError"):
        node.theirs()


def test_facts_run_backwards_through_a_norm():
    result = Node("SkipLayerNormalization", [X, X, "8"]).infer(outputs={"y0": [2, 9, 8]})
    assert result["x0"].shape == (2, 9, 8)
