"""Ops beyond the ONNX spec that onnxruntime's own shape inference knows, and TensorRT's NMS."""

import numpy as np
import pytest

import shapeinfer
from tests.ops.contrib_nodes import Node, ints, stored
from tests.ops.models import node_model
from tests.oracle import assert_facts_hold, shape

BOXES = np.array([[1, 1, 5, 4], [-3, 2.2, 3.1, 2.4], [0.5, 0, 12, 9]], "f")
SOURCES = np.array([0, 1, 1])


def i64(*numbers):
    return np.array(numbers if len(numbers) != 1 else numbers[0], np.int64)


def roi_align(opset, **attributes):
    inputs = ["b 2 6 7", BOXES, SOURCES]
    return Node("RoiAlign", inputs, output_height=2, output_width=3, **attributes).standard(opset)


@pytest.mark.parametrize(
    "node",
    [
        roi_align(10),
        roi_align(13, mode="max", sampling_ratio=2),
        roi_align(16, spatial_scale=0.5),
        roi_align(16, coordinate_transformation_mode="output_half_pixel", sampling_ratio=3),
        Node("GridSample", ["b 2 3 s 4", "b t 2 2 3"]).standard(16),
        Node("ThresholdedRelu", ["b s"], alpha=0.1).standard(8),
        Node("MeanVarianceNormalization", ["b 3 s t"]).standard(8),
        Node("MeanVarianceNormalization", ["b 3 s t"], across_channels=1).standard(8),
        Node("MeanVarianceNormalization", ["b 3 s t"], normalize_variance=0).standard(8),
        Node("ConvTransposeWithDynamicPads", ["b 2 t p", stored("2 3 3 3"), i64(1, 0, 1, 2)]),
        Node(
            "ConvTransposeWithDynamicPads",
            ["b 2 t", stored("2 2 3"), i64(0, 1), stored("4")],
            group=2,
            strides=[2],
        ),
        Node("BranchwiseRMSNorm", ["b s 3 4", stored("4")]),
        Node("BranchwiseRMSNorm", ["b 12", stored("12")], num_branches=3, epsilon=0.1),
        Node("HyperConnectionPreMix", ["b 3 t", "b 3"], reduction_scale=0.5),
        Node("HyperConnectionPreMix", ["b s 3*t", "b s 3 t"], num_branches=3),
        Node("HyperConnectionPostMix", ["b 3 t", "b t", "b 3 1", "b 3 3"]),
        Node("HyperConnectionPostMix", ["b 3*t", "b t", "b 3"], num_branches=3),
    ],
    ids=str,
)
def test_beside_onnxruntime(node):
    node.check()


def shapes(node):
    result = node.result
    assert result.status == "resolved", str(result)
    return [str(result[name]) for name in result.graph.outputs]


def in_domain(node, domain):
    node.domain = domain
    return node


def qsa(op, inputs, outputs):
    return Node(op, inputs, outputs, policy_mode="qsa", compress_ratio=4, token_budget=8)


def spread(given):
    return [given.get(position) for position in range(max(given) + 1)]


HEADS = {"num_heads": 4, "kv_num_heads": 2}
CACHE, PAGES = "b 2 p 8", "p 16 2 8"
SELECTION = {7: ints("b*s 5", 0), 8: ints("b*s", 0), 10: np.array(9, np.int32)}
LOW_RANK = ["b 12", "12", "12 2", "2 12", "12 3"]


# No processor kernel exists for these, so the shapes are those that their schemas state.
@pytest.mark.parametrize(
    ("node", "expected"),
    [
        (Node("MemcpyToHost", ["b s"]).standard(), ["float32[b, s]"]),
        (Node("AllReduce", ["b s"]), ["float32[b, s]"]),
        (Node("GemmFloat8", ["b 4", "s 4"], transB=1, dtype=10), ["float16[b, s]"]),
        (
            Node("SoftmaxCrossEntropyLossInternal", ["b s", ints("b", 0), None, i64(-100)], 2),
            ["float32[]", "float32[b, s]"],
        ),
        (
            Node(
                "NegativeLogLikelihoodLossInternal",
                ["b s t", ints("b t", 0)],
                reduction="none",
                output_type=11,
            ),
            ["float64[b, t]"],
        ),
        (
            Node("HyperConnectionLowRankMix", LOW_RANK, 3, num_branches=3),
            ["float32[b, 4]", "float32[b, 3]", "float32[b, 12]"],
        ),
        (
            Node("DynamicSparseAttention", spread({0: "b s 64", **SELECTION}), 2, **HEADS),
            ["float32[b, s, 32]", "float32[b, 2, 9, 8]"],
        ),
        (
            Node(
                "DynamicSparseAttention",
                spread({**dict(enumerate(["b s 32", *["b s 16"] * 2, CACHE, CACHE])), **SELECTION}),
                3,
                **HEADS,
            ),
            ["float32[b, s, 32]", *["float32[b, 2, p, 8]"] * 2],
        ),
        (
            Node(
                "SparsePagedAttention",
                spread({0: "t 64", 3: PAGES, 4: PAGES, 9: ints("t 5", 0)}),
                2,
                **HEADS,
            ),
            ["float32[t, 32]", "float32[p, 16, 2, 8]"],
        ),
        (
            qsa("SparseAttentionIndexer", spread({0: "b s 24", 7: "b p 8"}), 2),
            ["int32[b, s, 11]", "float32[b, p + s, 8]"],
        ),
        (
            qsa(
                "PackedSparseAttentionIndexer",
                spread({0: "t 24", 12: "b p 8", 13: "b 7 8", 15: ints("b 2", 0)}),
                [1, 1, 1, 0, 0, 1],
            ),
            ["int32[t, 11]", "int32[t]", "float32[b, p, 8]", "int32[b, 2]"],
        ),
        (
            in_domain(Node("EfficientNMS_TRT", ["b t 4", "b t 3"], 4, max_output_boxes=[7]), "TRT"),
            ["int32[b, 1]", "float32[b, 7, 4]", "float32[b, 7]", "int32[b, 7]"],
        ),
        (
            Node("BatchedNMSDynamic_TRT", ["b t 1 4", "b t 3"], 4, keepTopK=7).standard(),
            ["int32[b, 1]", "float32[b, 7, 4]", "float32[b, 7]", "float32[b, 7]"],
        ),
        (
            Node("BatchedNMS_TRT", ["b t 3 4", "b t 3 1"], 2, keepTopK=7).standard(),
            ["int32[b]", "float32[b, 7, 4]"],
        ),
        (
            Node("EfficientNMS_ONNX_TRT", ["b t 4", "b t 3"], max_output_boxes_per_class=7),
            ["int32[7 * b, 3]"],
        ),
    ],
    ids=lambda value: str(value) if isinstance(value, Node) else "",
)
def test_shapes_by_the_schema(node, expected):
    assert shapes(node) == expected


@pytest.mark.parametrize(
    ("held", "new", "keys", "kept"), [(0, 3, 0, 3), (2, 7, 2, 5), (5, 2, 0, 7), (7, 1, 1, 4)]
)
def test_the_compressing_indexer_keeps_the_last_group(held, new, keys, kept):
    inputs = spread({0: "b s 24", 7: "b 10 8", 13: f"2 b {held} 16"})
    node = Node(
        "SparseAttentionIndexer", inputs, 3, policy_mode="csa", compress_ratio=4, index_topk=6
    )
    result = node.infer(sizes={"s": new})
    assert [shape(result, f"y{k}") for k in (1, 2)] == [["b", 10 + keys, 8], [2, "b", kept, 16]]


def test_a_python_function_tells_dtypes_and_ranks():
    result = Node("PythonOp", ["b"], 2, output_tensor_types=[10], output_tensor_ranks=[3]).result
    assert (str(result["y0"]), result["y1"].dtype, result["y1"].rank) == ("int64[]", "float16", 3)
    assert result.status == "unresolved"


def test_the_float8_product_scales_and_activates():
    a, b, c = stored("2 3"), stored("3 4"), stored("4")
    scales = [np.float32(number) for number in (2, 3, 0.5)]
    node = Node("GemmFloat8", [a, b, c, *scales], beta=2.0, activation="RELU")
    assert np.allclose(node.ours()[0], np.maximum(6 * a @ b + 2 * c, 0) / 2, atol=1e-6)


def test_the_low_rank_mix_with_gates_of_one_half():
    x = np.array([[3, 3, -2, 2]], "f")
    weights = [np.ones(4, "f"), np.ones((4, 1), "f"), np.zeros((1, 4), "f"), np.zeros((4, 2), "f")]
    last = [np.array([[1, 1]], "f"), np.array([[1, 0]], "f")]
    node = Node("HyperConnectionLowRankMix", [x, *weights, *last], 3, num_branches=2, gate_mul=4.0)
    for ours, expected in zip(node.ours(), ([0, 1], [2, 2], [4, 4, -2, 2])):
        assert np.allclose(ours, [expected], atol=1e-5)


def test_a_box_suppresses_those_of_its_class():
    boxes = np.array([[[0, 0, 2, 2], [0, 0, 2, 1.8], [5, 5, 6, 6]]], "f")
    scores = np.array([[[0.9, 0.1], [0.8, 0.7], [0.3, 0.1]]], "f")

    def detect(**attributes):
        settings = {"max_output_boxes": 4, "score_threshold": 0.2, "iou_threshold": 0.5}
        return Node("EfficientNMS_TRT", [boxes, scores], 4, **settings, **attributes).ours()

    count, best, worth, classes = detect()
    assert (count.tolist(), classes.tolist()) == ([[3]], [[0, 1, 0, 0]])
    assert np.array_equal(best[0, :3], boxes[0]) and np.allclose(worth, [[0.9, 0.7, 0.3, 0]])
    assert np.allclose(detect(class_agnostic=1)[2], [[0.9, 0.3, 0, 0]])
    assert np.allclose(detect(background_class=0)[2], [[0.7, 0, 0, 0]])


def test_boxes_and_scores_must_agree():
    assert Node("EfficientNMS_TRT", ["b 5 4", "b 6 3"], 4, max_output_boxes=7).result.conflicts


X = np.arange(24, dtype="f").reshape(2, 3, 4)
NO, YES, EMPTY = np.array(False), np.array(True), np.zeros(0, np.int64)
ROWS = X.reshape(1, 2, 12)


@pytest.mark.parametrize(
    ("operator", "x", "others", "expected"),
    [
        ("embedding", X[0], [i64(2, 0), i64(-1), NO, NO], [X[0, [2, 0]]]),
        ("bitwise_or", X.astype(np.int64), [i64(1)], [X.astype(np.int64) | 1]),
        ("diagonal", X, [i64(-1), i64(2), i64(0)], [X.diagonal(-1, 2, 0)]),
        ("max", X, [], [X.max()]),
        ("min", X, [i64(-2), YES], [X[:, :1], np.zeros((2, 1, 4), np.int64)]),
        ("argmax", X, [None, NO], [np.int64(23)]),
        ("argmax", X, [i64(0), NO], [X.argmax(0)]),
        ("unfold", X, [i64(2), i64(2), i64(2)], [X.reshape(2, 3, 2, 2)]),
        ("numpy_T", X, [], [X.T]),
        (
            "max_pool2d_with_indices",
            X,
            [i64(2, 2), EMPTY, i64(0, 0), i64(1, 1), YES],
            [X[:, 1:, 1::2], np.array([[[5, 7], [9, 11]]] * 2)],
        ),
        (
            "avg_pool2d",
            X[None],
            [i64(3, 2), i64(1, 2), i64(0), NO, YES, None],
            [X.reshape(1, 2, 1, 3, 2, 2).mean((3, 5))],
        ),
        (
            "_adaptive_avg_pool2d",
            X,
            [i64(2, 1)],
            [(X[:, 1:] + X[:, :2]).mean(2, keepdims=True) / 2],
        ),
        ("upsample_nearest1d", X, [np.array([8]), None], [X.repeat(2, 2)]),
        (
            "native_group_norm",
            X[None],
            [None, None, i64(1), i64(2), i64(12), i64(2), np.array(0.0)],
            [(X - ROWS.mean(2)[..., None, None]) / X[0].std(), ROWS.mean(2), 1 / ROWS.std(2)],
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_aten_ops(operator, x, others, expected):
    sizes = {f"d{axis}": size for axis, size in enumerate(x.shape)}
    inputs, outputs = [(x.dtype, list(sizes)), *others], [1] * len(expected)
    proto = node_model("ATen", inputs, outputs, {"operator": operator}, 17, "org.pytorch.aten")
    named = {f"y{k}": np.asarray(y) for k, y in enumerate(expected)}
    assert_facts_hold(shapeinfer.infer_shapes(proto), sizes, named)
    for name, ours in shapeinfer.run(proto, {"x0": x}).items():
        assert ours.shape == named[name].shape and np.allclose(ours, named[name], atol=1e-5)


def test_aten_ops_without_a_kernel_or_a_rule():
    def aten(operator, *inputs):
        return in_domain(Node("ATen", inputs, operator=operator), "org.pytorch.aten")

    assert shapes(aten("multinomial", "b s", i64(3), NO)) == ["int64[b, 3]"]
    assert shapes(aten("upsample_bicubic2d", "b 3 s t", i64(8, 9), NO)) == ["float32[b, 3, 8, 9]"]
    assert aten("fft_fft", "b s").result.status == "unresolved"
