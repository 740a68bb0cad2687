"""onnxruntime's general ops, and the models that its optimizer saves."""

import numpy as np
import onnx
import onnxruntime
import pytest

from tests.ops.contrib_nodes import Fed, Node, ints, stored
from tests.oracle import check, model

TEXT = Fed("b 2", "object", np.array(["a bc, def", "ghij"], object))
BOXES = np.float32([[0.1, 0.2, 0.9, 0.7], [0.6, -0.3, 0.1, 1.2]])
TOKENS = {"mark": 0, "mincharnum": 1, "pad_value": "#"}

ON_THE_CPU = [
    Node("Trilu", ["b s t", np.int64(1)], upper=0),
    Node("Inverse", ["b 3 3"], tolerance=1e-2),
    Node("CDist", ["s 4", "t 4"]),
    Node("CDist", ["s p", "t p"], metric="euclidean"),
    Node("ExpandDims", ["b s", np.int32(-2)]),
    Node("Range", [np.int32(2), np.int32(7)]),
    Node("Range", [np.float32([2]), ints("", 7, "float32"), np.float32(1.5)]),
    Node("Pad", ["b t", np.int64([[0, 1, 0, 1]])], mode="reflect"),
    Node("Pad", ["b t", np.int64([2, -1, 0, 1]), np.float32([3])]),
    Node("Unique", [Fed("5", fill=[2, 1, 2, 7, 1])], 3),
    Node("GatherND", ["b s 4", ints("t 2", 0)]),
    Node("GridSample", ["1 2 4 t", "1 s 3 2"], mode="bilinear", padding_mode="border"),
    Node("UnfoldTensor", ["b t+2 3"], dim=1, size=3, step=2),
    Node("CropAndResize", ["b 2 s t", BOXES, np.int32([1, 0]), np.int32([3, 4])]),
    Node("CropAndResize", ["b 2 s t", BOXES, ints("2", 0), ints("2", [1, 5])], mode="nearest"),
    Node("MurmurHash3", [TEXT], seed=7),
    Node("MurmurHash3", [Fed("s", "int32")], positive=0),
    Node(
        "NGramRepeatBlock",
        [ints("b s", lambda s, **_: np.arange(s) % 3, "int64"), "b 4"],
        ngram_size=3,
    ),
    Node("DynamicTimeWarping", ["s t"]),
    Node("Tokenizer", [TEXT], tokenexp="[a-z]+", **TOKENS),
    Node("Tokenizer", [TEXT], separators=[" ", ","], **TOKENS | {"mark": 1, "mincharnum": 2}),
    Node("Tokenizer", [TEXT], separators=[""], **TOKENS),
]


EXPERIMENTAL = [
    *(
        Node(op, ["b s"], alpha=0.5, beta=2.0)
        for op in ("Affine", "ParametricSoftplus", "ScaledTanh")
    ),
    Node("Scale", ["b s"], scale=3.0),
    Node("ImageScaler", ["b 2 s t"], scale=3.0, bias=[1.0, 2.0]),
    Node("Crop", ["b 2 s+3 t+1"], border=[1, 2, 0, 1]),
    Node("Crop", ["b 2 s+3 t+1"], border=[1, 2, 0, 0], scale=[2, 1]),
    Node("DynamicSlice", ["b t", *np.int64([[1], [9], [1]])]),
]


@pytest.mark.parametrize("node", ON_THE_CPU + [n.standard(opset=9) for n in EXPERIMENTAL], ids=str)
def test_agrees_with_onnxruntime(node):
    node.check()


def test_tokens_of_no_strings_have_no_axis():
    node = Node("Tokenizer", [TEXT], tokenexp="[a-z]+", **TOKENS)
    assert node.infer(allow_empty=["b"])["y0"].shape is None
    assert (
        node.infer(allow_empty=["b"], sizes={"b": 0})["y0"].shape == node.theirs({"b": 0})[0].shape
    )


DECODER = """
    decoder (int32[b, s] input_ids, int32[b, s] position_ids, int32[b, t] attention_mask,
             float[2, b, 2, p, 4] past_0)
        => (float[b, s, 8] logits, float[2, b, 2, t, 4] present_0) {
        x = Gather(table, input_ids)
        logits, present_0 = com.microsoft.Attention<num_heads = 2, unidirectional = 1>
            (x, weights, bias, attention_mask, past_0)
    }"""


@pytest.mark.parametrize(
    "call",
    [
        "y = com.microsoft.GreedySearch<{}>(ids, limit)",
        "y = com.microsoft.Sampling<{}>(ids, limit)",
        "y, scores = com.microsoft.BeamSearch<{}>(ids, limit, least, beams, returned, penalty)",
    ],
)
def test_generation(call):
    attributes = f"eos_token_id = 7, pad_token_id = 0, decoder = {DECODER}"
    proto = model(
        f"""g (int32[b, s] ids, int32[1] limit) => (int32[] y)
            <int32[1] beams = {{3}}, int32[1] returned = {{2}}, float[1] penalty = {{1}},
             int32[1] least = {{1}}>
            {{ {call.format(attributes)} }}""",
        com_microsoft=1,
    )
    decoder = proto.graph.node[0].attribute[-1].g
    for name, dims in {"table": "8 8", "weights": "8 24", "bias": "24"}.items():
        decoder.initializer.append(onnx.numpy_helper.from_array(stored(dims), name))
    check(proto, {"b": 2, "s": 3}, {"b": 1, "s": 5}, feeds={"limit": np.int32([9])})


def test_a_model_that_onnxruntime_optimized_for_this_processor(tmp_path):
    proto = model(
        """g (float[b, 20, h, w] x) => (float[] y) <float[4] scales = {1, 1, 2, 2}> {
            a = Conv<pads = [1, 1, 1, 1]>(x, first)
            c = Relu(a)
            d = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(c)
            e = Conv(d, second)
            y = Resize<coordinate_transformation_mode = "asymmetric", nearest_mode = "floor">
                (e, "", scales)
        }"""
    )
    for name, dims in {"first": "32 20 3 3", "second": "10 32 1 1"}.items():
        proto.graph.initializer.append(onnx.numpy_helper.from_array(stored(dims), name))
    options = onnxruntime.SessionOptions()
    options.optimized_model_filepath = str(tmp_path / "optimized.onnx")
    onnxruntime.InferenceSession(proto.SerializeToString(), options)
    check(onnx.load(options.optimized_model_filepath), {"b": 2, "h": 7, "w": 4})
