"""The ops of onnxruntime's quantizers. A result may differ from its own by one step."""

import ml_dtypes
import numpy as np
import pytest

from tests.comparing import assert_same
from tests.ops.contrib_nodes import Fed, Node, ints, stored

SCALE, ZERO = np.float32(0.02), np.uint8(120)
OUT = [np.float32(0.03), np.uint8(100)]
IMAGE, IMAGE_LAST = "b 3 s+2 t+2", "b s+2 t+2 3"
POOL = {"kernel_shape": [3, 2], "strides": [2, 2], "pads": [1, 0, 1, 1]}
PICKS = ints("b s", lambda s, **_: np.arange(s) - 2, "int64")


def codes(dims, dtype="uint8"):
    return Fed(dims, dtype)


def triple(dims):
    return [codes(dims), SCALE, ZERO]


def weights(dims):
    return stored(dims, "uint8")


def scales(dims):
    return stored(dims) / 50


def nibbles(dims):
    return (weights(dims) % 16).astype(ml_dtypes.uint4)


def rounded(op, inputs, **attributes):
    return Node(op, inputs, tolerance=1, **attributes)


def n_bits(*inputs, bits=4):
    packed = weights(f"6 3 {2 * bits}")
    return Node("MatMulNBits", ["b s 40", packed, *inputs], K=40, N=6, block_size=16, bits=bits)


def quantized_experts(bits, *zeros, blocks=("", ""), **attributes):
    first = [weights(f"3 64 {4 * bits}"), scales(f"3 64 {blocks[0]}") / bits, "3 64"]
    second = [weights(f"3 32 {4 * bits}"), scales(f"3 32 {blocks[1]}") / bits, None]
    inputs = ["b s 32", "b*s 3", *first, *second, *[None] * 3, *zeros]
    swiglu = {"activation_type": "swiglu", "swiglu_fusion": 1, "normalize_routing_weights": 1}
    return Node("QMoE", inputs, k=2, expert_weight_bits=bits, **swiglu, **attributes)


ON_THE_CPU = [
    Node("QuantizeLinear", ["b s", SCALE, np.int16(3)]),
    Node("QuantizeLinear", ["b 3", scales("3")]),
    Node("DequantizeLinear", [codes("3 s"), scales("3"), weights("3")], axis=0),
    rounded("QLinearAdd", [*triple("b 1 t"), *triple("s 1"), *OUT]),
    rounded("QLinearMul", [*[codes("b s", "int8"), SCALE, np.int8(3)] * 2, SCALE, np.int8(0)]),
    rounded("QLinearSigmoid", [codes("b s", "int8"), SCALE, None, SCALE, np.int8(0)]),
    rounded("QLinearSigmoid", [*triple("b s"), *OUT]),
    rounded("QLinearLeakyRelu", [*triple("b s"), *OUT], alpha=0.3),
    rounded(
        "QLinearSoftmax", [*triple("b s t"), np.float32(1 / 256), np.uint8(0)], axis=1, opset=13
    ),
    rounded(
        "QLinearSoftmax", [*triple("b s t"), np.float32(1 / 256), np.uint8(0)], axis=1, opset=11
    ),
    rounded("QLinearConcat", [*OUT, *triple("b s"), *triple("b t"), *triple("b 2")], axis=-1),
    rounded("QLinearWhere", [codes("b 1", "bool"), *triple("b s"), *triple("s"), *OUT]),
    rounded("QLinearAveragePool", [*triple(IMAGE), *OUT], **POOL),
    rounded(
        "QLinearAveragePool", [*triple(IMAGE_LAST), *OUT], channels_last=1, ceil_mode=1, **POOL
    ),
    rounded("QLinearGlobalAveragePool", [*triple(IMAGE), *OUT]),
    rounded("QLinearGlobalAveragePool", [*triple(IMAGE_LAST), *OUT], channels_last=1),
    rounded(
        "QLinearConv",
        [*triple(IMAGE_LAST), weights("4 3 3 2"), SCALE / 9, ZERO, *OUT, stored("4", "int32")],
        channels_last=1,
        **POOL,
    ),
    Node("NhwcMaxPool", [codes(IMAGE_LAST)], **POOL),
    Node("NhwcMaxPool", [codes(IMAGE_LAST)], kernel_shape=[2, 2], strides=[2, 3], ceil_mode=1),
    Node("QGemm", [*triple("t s"), *triple("t p"), codes("p", "int32")], transA=1, alpha=0.5),
    rounded(
        "QGemm", [*triple("s 4"), weights("3 4"), scales("3"), weights("3"), None, *OUT], transB=1
    ),
    Node("DynamicQuantizeMatMul", ["b s 4", weights("4 3"), scales("3"), weights("3"), "3"]),
    Node(
        "MatMulIntegerToFloat",
        [codes("b s t"), codes("t p"), SCALE, "p", ZERO, None, "p"],
        tolerance=1e-2,
    ),
    Node("MatMulInteger16", [codes("s t", "int16"), codes("t p", "int16")]),
    Node(
        "DynamicQuantizeLSTM",
        [
            "s b 4",
            weights("2 4 12"),
            weights("2 3 12"),
            "2 24",
            ints("b", 1),
            "2 b 3",
            "2 b 3",
            None,
            scales("2 12") / 4,
            stored("2 12", "uint8", 128),
            scales("2") / 4,
            weights("2"),
        ],
        3,
        tolerance=1e-2,
        direction="bidirectional",
        hidden_size=3,
    ),
    Node(
        "QEmbedLayerNormalization",
        [
            ints("b s", 1),
            ints("b s", 0),
            *map(weights, ["9 8", "16 8", "2 8", "8", "8"]),
            ints("b s", 1),
            *([SCALE] * 5),
            *([ZERO] * 5),
        ],
        2,
    ),
    n_bits(scales("18")),
    n_bits(scales("6 3"), weights("6 2"), None, "6"),
    n_bits(scales("6 3"), stored("6 3")),
    n_bits(scales("6 3"), weights("6 3"), bits=8),
    n_bits(scales("6 3"), bits=2),
    *(
        Node(
            "MatMulBnb4", ["b s 32", weights("80"), "10"], K=32, N=5, block_size=16, quant_type=kind
        )
        for kind in (0, 1)
    ),
    Node("GatherBlockQuantized", [weights("9 24"), PICKS, scales("9 3")], block_size=16),
    Node(
        "GatherBlockQuantized",
        [weights("9 24"), PICKS, scales("9 3"), weights("9 2")],
        block_size=16,
    ),
    Node("GatherBlockQuantized", [weights("2 32"), PICKS, scales("2 2")], block_size=16, bits=8),
    Node(
        "GatherBlockQuantized",
        [nibbles("32 5 2"), PICKS, scales("2 5 2"), nibbles("2 5 2")],
        block_size=16,
        gather_axis=1,
        quantize_axis=0,
    ),
    quantized_experts(4),
    quantized_experts(8),
    quantized_experts(4, weights("3 64 1"), weights("3 32 1"), blocks=(2, 2), block_size=16),
]


@pytest.mark.parametrize("node", ON_THE_CPU, ids=str)
def test_agrees_with_onnxruntime(node):
    node.check()


def test_bnb4_weights_that_are_not_transposed():
    def matrix(size, transposed):
        inputs = [np.eye(size, dtype=np.float32), weights("80"), scales("10")]
        return Node("MatMulBnb4", inputs, K=32, N=5, block_size=16, quant_type=1, transB=transposed)

    assert_same(matrix(5, 0).ours(), [matrix(32, 1).theirs()[0].T])


def test_projections_fused_with_their_norm():
    sizes, matrix = {"K": 16, "block_size": 16}, [weights("16 1 8"), scales("16 1"), stored("16")]
    start = ["b s 16", "b s 16", "16"]
    normalized, total = Node("SkipSimplifiedLayerNormalization", start, [1, 0, 0, 1]).theirs()
    product = Node("MatMulNBits", [normalized, *matrix[:2], None, None, matrix[2]], N=16, **sizes)
    (y,) = product.theirs()
    qkv = Node("MatMulNBitsQkv", start + matrix * 3, 4, Nq=16, Nkv=16, **sizes)
    assert_same(qkv.ours(), [y, y, y, total])
    mlp = Node(
        "MatMulNBitsMlp", [normalized, None, None, *matrix * 2], N=16, activation="silu", **sizes
    )
    assert_same(mlp.ours(), [y * y / (1 + np.exp(-y))])


def test_reduce_mean():
    inputs = [Fed("b s t", "uint8", 150), SCALE, ZERO, *OUT]
    (y,) = Node("QLinearReduceMean", inputs, axes=[1], keepdims=0).ours()
    assert y.tolist() == [[100 + round(30 * 0.02 / 0.03)] * 7] * 2


@pytest.mark.parametrize(
    "node",
    [
        Node("MatMulNBits", ["s 8", weights("6 1 8"), scales("6")], K=16, N=6, block_size=16),
        Node("QLinearAdd", [*triple("3"), *triple("4"), *OUT]),
        Node("QLinearConcat", [*OUT, *triple("3 s"), *triple("4 s")], axis=1),
        Node("QGemm", [*triple("s 3"), *triple("4 t")]),
    ],
    ids=str,
)
def test_what_onnxruntime_refuses_is_a_conflict_at_that_node(node):
    (conflict,) = node.infer().to_dict()["conflicts"]
    assert conflict["nodes"] == ["y0"]
    with pytest.raises(Exception, match="ONNXRuntimeError"):
        node.theirs()
