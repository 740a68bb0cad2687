"""onnxruntime's attention ops. Those without a CPU kernel are held to one that has."""

import itertools

import numpy as np
import pytest
from onnxruntime import InferenceSession, OrtValue
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument

import shapeinfer
from tests.comparing import assert_same
from tests.ops.contrib_nodes import Fed, Node, ints, stored
from tests.oracle import check, model, run_all, shape

PROJECTED = ["b s 6", "6 24", "24"]
QKV = ["b s 8", "b t 8", "b t 12"]
CACHE = ["b 2 p 4"] * 2
STEP = ["b 1 8"] * 3
BUFFER = ["b 2 9 4"] * 2
ANGLES = ["32 8", "32 8"]
PROMPT = ({"b": 2, "s": 5},)
LATER = ({"b": 1, "s": 3, "p": 4}, {"b": 3, "s": 1, "p": 6})
ONE_ROW = ({"b": 1, "s": 3},)
POSITIONS = ints("b s", lambda s, **_: np.arange(s)[::-1], "int64")
SCALE = np.float32(0.01)


def flags(dims):
    return ints(dims, lambda **sizes: np.arange(Fed(dims).at(sizes, np.random).shape[-1]) != 1)


def grouped(*extra, outputs=3, sizes=LATER, cache="b 2 p 16", packed=False, total=None, **options):
    total = total or (lambda s, p=0, **_: p + s)
    qkv = ["b s 128", None, None] if packed else ["b s 64", "b s 32", "b s 32"]
    lengths = ints("b", lambda **sizes: total(**sizes) - 1), ints("", total)
    inputs = [*qkv, cache, cache, *lengths, *extra]
    return Node(
        "GroupQueryAttention", inputs, outputs, sizes, num_heads=4, kv_num_heads=2, **options
    )


ON_THE_CPU = [
    Node("Attention", PROJECTED, 2, num_heads=2),
    Node("Attention", ["b s 6", "6 28", "28"], num_heads=2, qkv_hidden_sizes=[8, 8, 12]),
    Node("Attention", [*PROJECTED, ints("b", 1)], num_heads=2, scale=0.3),
    Node(
        "Attention", [*PROJECTED, ints("2*b", lambda b, s, **_: [s] * b + [s - 1] * b)], num_heads=4
    ),
    Node("Attention", [*PROJECTED, flags("b s s"), None, "1 2 s s"], num_heads=2),
    Node("Attention", [*PROJECTED, ints("1 1", 0)], num_heads=2),
    Node("Attention", [*PROJECTED, flags("b p+s"), "2 b 2 p 4"], 2, num_heads=2, unidirectional=1),
    Node(
        "QAttention",
        [
            Fed("b s 6", "uint8"),
            stored("6 24", "uint8"),
            "24",
            SCALE,
            stored("24", fill=0.002),
            ints("b", 2),
            np.uint8(120),
            stored("24", "uint8"),
            "2 b 2 p 4",
        ],
        2,
        num_heads=2,
    ),
    Node("MultiHeadAttention", [*QKV, "28", flags("b t"), "b 1 s t"], 3, num_heads=2),
    Node("MultiHeadAttention", ["b s 8", "b 2 t 4", "b 2 t 4", "24", ints("b", 2)], num_heads=2),
    Node(
        "MultiHeadAttention",
        [*["b s 8"] * 3, *[None] * 3, *CACHE],
        3,
        num_heads=2,
        unidirectional=1,
    ),
    Node(
        "MultiHeadAttention",
        [*STEP, *[None] * 3, *BUFFER, np.int32([3]), ints("b 1 9", 0)],
        3,
        num_heads=2,
    ),
    Node("DecoderMaskedMultiHeadAttention", ["b 1 8", "b 2 t 4", "b 2 t 4"], num_heads=2),
    Node(
        "DecoderMaskedMultiHeadAttention",
        [*STEP, flags("b 4"), None, *BUFFER, np.int32([3]), None, None, "24"],
        3,
        num_heads=2,
        past_present_share_buffer=1,
    ),
    grouped(),
    grouped(cache=None, sizes=PROMPT),
    grouped(*ANGLES, packed=True, do_rotary=1),
    grouped(*ANGLES, POSITIONS, do_rotary=1, rotary_interleaved=1),
    grouped(None, None, None, "1 4 s p+s", "4", softcap=2.0, scale=0.5),
    grouped(local_window_size=3, smooth_softmax=1),
    grouped(causal=0),
    grouped(outputs=4, qk_output=2),
    grouped(cache=Fed("b 2 9 16", fill=0), sizes=ONE_ROW, total=lambda s, **_: s + 2),
    Node("RotaryEmbedding", ["b s 32", POSITIONS, *ANGLES]),
    Node("RotaryEmbedding", ["b 3 s 16", np.int64([4]), *ANGLES], interleaved=1),
    Node("RotaryEmbedding", ["b s 64", POSITIONS, *ANGLES], num_heads=2, rotary_embedding_dim=16),
    *(
        Node(
            "MRotaryEmbedding",
            ["b s 32", ints("3 b s", np.arange(3)[:, None, None] * 2, "int64"), *ANGLES],
            mrope_section=[4, 2, 2],
            mrope_layout=layout,
            num_heads=2,
            scale=0.5,
        )
        for layout in (0, 1)
    ),
]


@pytest.mark.parametrize("node", ON_THE_CPU, ids=str)
def test_agrees_with_onnxruntime(node):
    node.check()


def cache_of_mask(**attributes):
    listed = "".join(f", {name} = {value}" for name, value in attributes.items())
    return model(
        f"""g (float[b, s, 32] q, float[b, 1, p, 8] past, int32[b, t] mask) => (float[] y) {{
            axes = Constant<value_ints = [1]>()
            one = Constant<value = int32 {{1}}>()
            lengths = ReduceSum<keepdims = 0>(mask, axes)
            last = Sub(lengths, one)
            width = Shape<start = 1>(mask)
            total = Cast<to = 6>(width)
            y, keys, values = com.microsoft.GroupQueryAttention
                <num_heads = 2, kv_num_heads = 1{listed}>(q, "", "", past, past, last, total)
        }}""",
        com_microsoft=1,
    )


@pytest.mark.parametrize("attributes", [{}, {"sliding_window_cache": 1, "local_window_size": 2}])
def test_cache_length_and_accepted_sizes_are_onnxruntimes(attributes):
    proto, verdicts = cache_of_mask(**attributes), set()
    length = shapeinfer.infer_shapes(proto)["keys"].shape[2]
    for b, s, p, t in itertools.product((1, 2), (1, 3), (1, 4), (3, 4, 7)):
        sizes = {"b": b, "s": s, "p": p, "t": t}
        feeds = {"q": stored(f"{b} {s} 32"), "past": stored(f"{b} 1 {p} 8")}
        feeds["mask"] = np.ones((b, t), np.int32)
        try:
            seen = run_all(proto, feeds)
        except InvalidArgument:
            seen = None
        verdicts.add(seen is None)
        assert bool(shapeinfer.infer_shapes(proto, sizes=sizes).conflicts) == (seen is None), sizes
        if seen:
            assert length.evaluate(sizes) == seen["keys"].shape[2]
            assert_same([shapeinfer.run(proto, feeds)["y"]], [seen["y"]])
    assert verdicts == {True, False}


def test_cache_is_past_plus_new_where_the_mask_says_so():
    result = shapeinfer.infer_shapes(cache_of_mask(), inputs={"mask": ["b", "p + s"]})
    for p, s in ((1, 5), (8, 7)):
        assert result["keys"].shape[2].evaluate({"p": p, "s": s}) == p + s
    assert "max" not in shape(result, "keys")[2]


def test_layers_share_a_total_length_that_data_decides():
    proto = model(
        """g (float[b, s, 32] q, float[b, 1, p, 8] past, int32[b] last, int32 total)
            => (float[] y) {
            y, first, a = com.microsoft.GroupQueryAttention<num_heads = 2, kv_num_heads = 1>
                (q, "", "", past, past, last, total)
            z, second, c = com.microsoft.GroupQueryAttention<num_heads = 2, kv_num_heads = 1>
                (q, "", "", past, past, last, total)
        }""",
        com_microsoft=1,
    )
    for total in (3, 6):
        feeds = {"last": np.int32([total - 1]), "total": np.array(total, np.int32)}
        result = check(proto, {"b": 1, "s": 2, "p": 4}, feeds=feeds)
    assert shape(result, "first") == shape(result, "second")
    assert result.to_dict()["symbols"][shape(result, "first")[2]]["kind"] == "data"


@pytest.mark.parametrize(("bits", "dtype"), [(8, "int8"), (4, "uint8")])
def test_quantized_cache(bits, dtype):
    cache, scale = Fed(f"b 2 p {2 * bits}", dtype), np.float32([0.02])
    modes = {"k_quant_type": "PER_TENSOR", "v_quant_type": "PER_TENSOR", "kv_cache_bit_width": bits}
    grouped(*[None] * 5, scale, scale, cache=cache, tolerance=0.02, **modes).check()


def test_sparse_attention():
    layout = [np.int32([[0, 1, 2, 4], [0, 1, 3, 4]]), np.int32([[0, 1, 0, 2], [0, 0, 1, 2]])]
    lengths = [ints("", lambda s, **_: s), ints("b", lambda s, **_: s)]
    inputs = ["b s 64", "b s 32", "b s 32", *[Fed("b 2 48 16", fill=0)] * 2, *layout, *lengths]
    node = Node("SparseAttention", inputs, 3, num_heads=4, kv_num_heads=2, sparse_block_size=16)
    sizes, session = {"b": 2, "s": 40}, InferenceSession(node.model.SerializeToString())
    values = {name: OrtValue.ortvalue_from_numpy(x) for name, x in node.feeds(sizes).items()}
    binding = session.io_binding()  # it only runs where each cache is updated in place
    for name, value in values.items():
        binding.bind_ortvalue_input(name, value)
    binding.bind_output("y0")
    binding.bind_ortvalue_output("y1", values["x3"])
    binding.bind_ortvalue_output("y2", values["x4"])
    session.run_with_iobinding(binding)
    assert_same(node.ours(sizes), binding.copy_outputs_to_cpu())


def test_paged_attention_is_grouped_attention_on_pages():
    dense, sizes = grouped(), {"b": 1, "s": 3, "p": 4}
    q, k, v, *pasts, _, _ = dense.feeds(sizes).values()
    caches = [np.zeros((3, 4, 2, 16), np.float32) for _ in pasts]
    for cache, past in zip(caches, pasts):
        cache[2] = past[0].swapaxes(0, 1)
    tables = [np.int32([0, 3]), np.int32([4]), np.int32([[2, 0]])]
    inputs = [Fed("s 64", fill=q[0]), k[0], v[0], *caches, *tables]
    y, keys, _ = Node("PagedAttention", inputs, 3, num_heads=4, kv_num_heads=2).ours(sizes)
    expected, expected_keys, _ = dense.theirs(sizes)
    assert_same([y, keys[0, :3]], [expected[0], expected_keys[0, :, 4:].swapaxes(0, 1)])


def test_packed_attention_is_attention_without_the_padding():
    proto = model(
        """g (float[b, s, 6] x, int32[b] lengths, float[6, 24] w, float[24] c) => (float[] y) {
            tokens, offsets, starts, longest = com.microsoft.RemovePadding(x, lengths)
            packed = com.microsoft.PackedAttention<num_heads = 2>(tokens, w, c, offsets, starts)
            y = com.microsoft.RestorePadding(packed, offsets)
        }""",
        com_microsoft=1,
    )
    result = shapeinfer.infer_shapes(proto)
    assert shape(result, "y") == ["b", "s", 8]
    assert shape(result, "packed") == [shape(result, "tokens")[0], 8]
    dense, sizes = Node("Attention", [*PROJECTED, ints("b", [2, 5])], num_heads=2), PROMPT[0]
    feeds = dict(zip(("x", "w", "c", "lengths"), dense.feeds(sizes).values()))
    (expected,) = dense.theirs(sizes)
    expected[0, 2:] = 0
    assert_same([shapeinfer.run(proto, feeds)["y"]], [expected])


def test_operands_packed_by_head_are_the_plain_ones():
    plain, sizes = Node("MultiHeadAttention", ["1 s 8"] * 3, num_heads=2), {"s": 5}
    q, *_ = parts = list(plain.feeds(sizes).values())
    packed = np.stack([part.reshape(1, 5, 2, 4) for part in parts], 3)
    (expected,), places = plain.theirs(sizes), [ints("1 s", 0), np.int32([0, 5])]
    for inputs in ([Fed("1 s 2 3 4", fill=packed)], [q, Fed("1 s 2 2 4", fill=packed[..., 1:, :])]):
        assert_same(Node("MultiHeadAttention", inputs, num_heads=2).ours(sizes), [expected])
    for inputs in ([packed[0], None, None], [part[0] for part in parts]):
        node = Node("PackedMultiHeadAttention", [*inputs, None, *places], num_heads=2)
        assert_same(node.ours(sizes), [expected[0]])


def test_decoder_masked_self_attention_fills_its_buffer():
    growing, sizes = (
        Node("Attention", ["b 1 6", "6 24", "24", None, "2 b 2 3 4"], 2, num_heads=2),
        {"b": 2},
    )
    *projected, past = growing.feeds(sizes).values()
    buffer = np.pad(past, [(0, 0)] * 3 + [(0, 4), (0, 0)])
    inputs = [*projected, None, buffer, None, np.int32([3])]
    node = Node("DecoderMaskedSelfAttention", inputs, 2, num_heads=2, past_present_share_buffer=1)
    y, cache = node.ours(sizes)
    assert cache.shape == buffer.shape
    assert_same([y, cache[..., :4, :]], growing.theirs(sizes))


def test_longformer_attention_is_a_band():
    near = abs(np.arange(8)[:, None] - np.arange(8)) <= 2
    weights = [stored("8 24"), stored("24")]
    dense = Node("Attention", ["b s 8", *weights, ints("b s s", near)], num_heads=2)
    inputs = ["b s 8", *weights, Fed("b s", fill=0), *weights, ints("b s", 0)]
    node, sizes = Node("LongformerAttention", inputs, num_heads=2, window=2), {"b": 2, "s": 8}
    assert_same(node.ours(sizes), dense.theirs(sizes))
    assert node.infer(sizes={"s": 6}).conflicts


def test_relative_position_buckets():
    table, length = np.arange(8, dtype=np.float32)[:, None], np.int64(6)
    node = Node("RelativePositionBias", [table, length, length], max_distance=8, is_bidirectional=1)
    (bias,) = node.ours()
    assert bias[0, 0, 0].tolist() == [0, 5, 6, 6, 7, 7]
    assert bias[0, 0, 5].tolist() == [3, 3, 2, 2, 1, 0]


def test_gated_relative_position_bias():
    zeros = [Fed("4 6", fill=0), Fed("6", fill=0)]
    inputs = ["b s 8", "8", Fed("1 2 s s", fill=2), *zeros, Fed("1 2 1 1", fill=4)]
    (bias,) = Node("GatedRelativePositionBias", inputs, num_heads=2).ours()
    assert_same([bias], [np.full((2, 2, 5, 5), 2 * (0.5 * (0.5 * 4 - 1) + 2), np.float32)])


def test_gemma_rotary_embedding():
    parts = [Fed("b 2 s 4", "float16", fill) for fill in (1, 2, 3, 4)]
    q, k = Node("GemmaRotaryEmbedding", [Fed("b s 4", fill=np.pi / 2), *parts], 2).ours()
    assert (set(q.flat), set(k.flat)) == ({2}, {4})


@pytest.mark.parametrize(
    "node",
    [
        Node("Attention", ["b s 6", "7 24", "24"], num_heads=2),
        Node("Attention", PROJECTED, num_heads=3),
        Node("Attention", [*PROJECTED, ints("b s+2", 1)], num_heads=2),
        Node("MultiHeadAttention", ["b s 8", "b t 6", "b t 8"], num_heads=2),
        Node("MultiHeadAttention", [*QKV, None, None, "b 3 s t"], num_heads=2),
        Node("RotaryEmbedding", ["b 33 16", ints("b 33", 0, "int64"), *ANGLES]),
        Node("RotaryEmbedding", ["b s 24", POSITIONS, *ANGLES]),
        grouped(cache="b 2 p 8"),
    ],
    ids=str,
)
def test_what_onnxruntime_refuses_is_a_conflict(node):
    assert node.infer().conflicts
    with pytest.raises(Exception, match="ONNXRuntimeError"):
        node.theirs(LATER[0] | {"t": 2})


def test_a_node_of_a_later_release_is_unresolved():
    result = Node("RotaryEmbedding", ["b s 32", POSITIONS, *ANGLES, "4"]).infer()
    assert result.status == "unresolved"


@pytest.mark.parametrize("attributes", [{}, {"num_heads": 0}, {"num_heads": "two"}])
def test_bad_head_counts_are_named(attributes):
    with pytest.raises(shapeinfer.ShapeInferError, match="num_heads"):
        Node("Attention", PROJECTED, **attributes).infer()
