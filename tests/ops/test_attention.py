import numpy as np
import pytest

import shapeinfer
from tests.ops.random_nodes import Case, compare, maybe, mostly, some
from tests.oracle import model, shape


def attention(r):
    batch, key_heads, group, queries, keys, past, size, value_size = some(r, 8, 1, 3)
    heads, attributes = key_heads * group, {}
    qkv = [[batch, heads, queries, size], [batch, key_heads, keys, size]]
    qkv.append([batch, key_heads, keys, value_size])
    if r.random() < 0.5:
        qkv = [[b, length, h * d] for b, h, length, d in qkv]
        attributes = {"q_num_heads": heads, "kv_num_heads": key_heads}
    caches = maybe(r, [[batch, key_heads, past, d] for d in (size, value_size)]) or []
    mask = [r.choice([1, batch]), r.choice([1, heads]), queries, keys + past * bool(caches)]
    inputs = [mostly(r, qkv[0]), mostly(r, qkv[1]), qkv[2], maybe(r, mask[r.randint(0, 2) :])]
    # onnxruntime broadcasts a mask along fewer axes than the spec does.
    inputs[3] = inputs[3] if inputs[:2] == qkv[:2] else None
    return Case("Attention", inputs + caches, attributes, 23, outputs=4, compares_values=False)


def rotary_embedding(r):
    batch, heads, length, half = some(r, 4, 1, 3)
    x = r.choice([[batch, heads, length, 2 * half + 2], [batch, length, heads * (2 * half + 2)]])
    rotated = maybe(r, 2 * half)
    positions = maybe(r, np.full((batch, length), r.randint(0, 5)))
    rows = [batch, length] if positions is None else [5]
    angles = mostly(r, [*rows, half if rotated else half + 1])
    attributes = {"num_heads": heads, "rotary_embedding_dim": rotated}
    return Case("RotaryEmbedding", [x, angles, angles, positions], attributes, 23)


@pytest.mark.parametrize("draw", [attention, rotary_embedding])
def test_random_nodes_agree_with_onnxruntime(draw):
    compare(draw)


@pytest.mark.parametrize(("covered", "fits"), [(4, True), (5, True), (6, False)])
def test_a_mask_may_be_shorter_than_the_keys(covered, fits):
    text = f"""g (float[1,2,3,4] q, float[1,2,5,4] k, bool[3,{covered}] mask) => (y) {{
        y = Attention(q, k, k, mask)
    }}"""
    assert bool(shapeinfer.infer_shapes(model(text, 24)).conflicts) != fits


def test_linear_attention_has_the_shapes_that_its_kernel_gives():
    text = """g (float[b,t,4] q, float[b,t,18] v, float[b,t,6] decay) => (y, state, states) {
        y, state, states = LinearAttention<
            q_num_heads=2, kv_num_heads=2, v_num_heads=6, update_rule="gated"
        >(q, q, v, "", decay)
    }"""
    result = shapeinfer.infer_shapes(model(text, 29), sizes={"b": 5, "t": 7})
    feeds = {name: np.ones(result[name].shape, np.float32) for name in ("q", "v", "decay")}
    for name, y in shapeinfer.run(model(text, 29), feeds).items():
        assert result[name].shape == y.shape


FLEX = """g (float[b,4,t,8] q, float[b,2,s,8] k, float[b,2,s,3] v, float[16] bias) => (y) {
    y = ai.onnx.preview.FlexAttention<
        score_mod = shift (scores) => (shifted) { shifted = Add(scores, bias) }
    >(q, k, v)
}"""


def test_flex_attention_requires_what_its_subgraph_does():
    proto = model(FLEX, ai_onnx_preview=1)
    assert shape(shapeinfer.infer_shapes(proto), "y") == ["b", 4, "t", 3]
    assert not shapeinfer.infer_shapes(proto, sizes={"s": 16}).conflicts
    assert shapeinfer.infer_shapes(proto, sizes={"s": 1}).conflicts


def test_flex_attention_passes_outer_tensors_to_its_subgraph():
    q, k = np.ones((1, 4, 1, 8), np.float32), np.ones((1, 2, 16, 8), np.float32)
    v = np.arange(96, dtype=np.float32).reshape(1, 2, 16, 3)
    only_the_sixth = np.where(np.arange(16) == 5, 0, -np.inf).astype(np.float32)
    feeds = {"q": q, "k": k, "v": v, "bias": only_the_sixth}
    y = shapeinfer.run(model(FLEX, ai_onnx_preview=1), feeds)["y"]
    np.testing.assert_array_equal(y[0, :, 0], v[0, [0, 0, 1, 1], 5])
