import math

import numpy as np
import pytest

import shapeinfer
from tests.ops.random_nodes import Case, compare, maybe, mostly, some
from tests.oracle import check, model, shape


def window(r, rank):
    if r.random() < 0.3:
        auto_pad = r.choice(["VALID", "SAME_UPPER", "SAME_LOWER"])
        return {"auto_pad": auto_pad, "strides": some(r, rank, 1, 3)}
    return {
        "strides": maybe(r, some(r, rank, 1, 3)),
        "dilations": maybe(r, some(r, rank, 1, 2)),
        "pads": maybe(r, some(r, 2 * rank, 0, 2)),
    }


def conv(r):
    rank, (batch, group, inputs, outputs) = r.randint(1, 3), some(r, 4, 1, 3)
    x, kernel = [batch, group * inputs, *some(r, rank, 1, 9)], some(r, rank, 1, 3)
    w, bias = mostly(r, [group * outputs, inputs, *kernel]), mostly(r, [group * outputs])
    attributes = window(r, rank) | {"group": group, "kernel_shape": maybe(r, kernel)}
    return Case("Conv", [x, w, maybe(r, bias)], attributes)


def conv_transpose(r):
    rank, (batch, group, inputs, outputs) = r.randint(1, 3), some(r, 4, 1, 3)
    x, kernel = [batch, group * inputs, *some(r, rank, 1, 5)], some(r, rank, 1, 4)
    attributes = window(r, rank) | {"group": group}
    strides = attributes["strides"] or [1] * rank
    attributes["output_padding"] = maybe(r, [r.randrange(stride) for stride in strides])
    if r.random() < 0.3:
        attributes["output_shape"] = [n * k + r.randint(0, 2) for n, k in zip(x[2:], strides)]
    w = [group * inputs, outputs, *kernel]
    return Case("ConvTranspose", [mostly(r, x), w, maybe(r, [group * outputs])], attributes)


def col2im(r):
    rank = r.randint(2, 3)
    image, block, strides = some(r, rank, 4, 7), some(r, rank, 1, 3), some(r, rank, 1, 2)
    pads = some(r, 2 * rank, 0, 1)
    axes = zip(image, block, strides, pads, pads[rank:])
    places = math.prod(len(range(-a, n + b - k + 1, step)) for n, k, step, a, b in axes)
    x = mostly(r, [2, 2 * math.prod(block), places])
    return Case("Col2Im", [x, np.array(image), np.array(block)], {"strides": strides, "pads": pads})


def deform_conv(r):
    groups, kernel, sizes = r.randint(1, 2), some(r, 2, 1, 2), some(r, 2, 2, 4)
    taps, places = groups * math.prod(kernel), [n - k + 1 for n, k in zip(sizes, kernel)]
    offsets, mask = mostly(r, [1, 2 * taps, *places]), mostly(r, [1, taps, *places])
    inputs = [[1, 2, *sizes], [3, 2, *kernel], offsets, maybe(r, [3]), maybe(r, mask)]
    return Case("DeformConv", inputs, {"offset_group": groups}, compares_values=False)


@pytest.mark.parametrize("draw", [conv, conv_transpose, col2im, deform_conv])
def test_random_nodes_agree_with_onnxruntime(draw):
    compare(draw)


def test_a_chain_of_strided_windows_is_one_division():
    result = check(
        model("""g (float[1,1,height] x, float[1,1,7] wide, float[1,1,3] w) => (y) {
            a = Conv<strides=[2], pads=[3,3]>(x, wide)
            b = MaxPool<kernel_shape=[3], strides=[2], pads=[1,1]>(a)
            c = Conv<strides=[2], pads=[1,1]>(b, w)
            d = Conv<strides=[2], pads=[1,1]>(c, w)
            y = Conv<strides=[2], auto_pad="SAME_UPPER">(d, w)
        }"""),
        *({"height": height} for height in (1, 32, 33)),
    )
    assert shape(result, "y") == [1, 1, "(height + 31) // 32"]
    assert not result.requires


def test_the_output_tells_the_input():
    text = "g (float[n,c,h] x, float[4,3,5] w) => (y) { y = Conv(x, w) }"
    result = shapeinfer.infer_shapes(model(text), outputs={"y": [2, 4, 10]})
    assert shape(result, "x") == [2, 3, 14]


def test_the_weights_tell_the_rank():
    text = "g (float[] x, float[4,3,5,5] w) => (y) { y = ConvTranspose(x, w) }"
    result = shapeinfer.infer_shapes(model(text))
    assert (result["x"].rank, result["x"].shape[1], result["y"].shape[1]) == (4, 4, 3)


@pytest.mark.parametrize("attributes", ["strides=[0]", "strides=[1], pads=[1]", "group=0"])
def test_bad_attributes_are_a_conflict(attributes):
    text = f"g (float[1,3,h] x, float[4,3,5] w) => (y) {{ y = Conv<{attributes}>(x, w) }}"
    assert shapeinfer.infer_shapes(model(text)).conflicts


def test_an_unknown_auto_pad_is_refused():
    text = 'g (float[1,3,h] x, float[4,3,5] w) => (y) { y = Conv<auto_pad="SAME">(x, w) }'
    with pytest.raises(shapeinfer.ShapeInferError, match="SAME_UPPER"):
        shapeinfer.infer_shapes(model(text))


def test_a_large_convolution_is_computed_in_parts():
    proto = model("g (float[1,8,300,300] x, float[2,8,3,3] w) => (y) { y = Conv(x, w) }")
    x = np.broadcast_to(np.arange(300, dtype=np.float32)[:, None], (1, 8, 300, 300))
    y = shapeinfer.run(proto, {"x": x, "w": np.ones((2, 8, 3, 3), np.float32)})["y"]
    assert (y == 72 * np.arange(1, 299)[:, None]).all()


def test_a_causal_convolution_continues_from_its_state():
    text = """g (float[1,2,a] x, float[1,2,b] z, float[2,1,3] w) => (whole, parts, state) {
        xz = Concat<axis=2>(x, z)
        whole, state = CausalConvWithState<dilation=2>(xz, w)
        first, carried = CausalConvWithState<dilation=2>(x, w)
        second, last = CausalConvWithState<dilation=2>(z, w, "", carried)
        parts = Concat<axis=2>(first, second)
    }"""
    result = shapeinfer.infer_shapes(model(text, 29))
    assert (shape(result, "parts"), shape(result, "last")) == ([1, 2, "a + b"], [1, 2, 4])
    numbers, shapes = np.random.default_rng(0), {"x": (1, 2, 3), "z": (1, 2, 5), "w": (2, 1, 3)}
    feeds = {name: numbers.random(dims, np.float32) for name, dims in shapes.items()}
    outputs = shapeinfer.run(model(text, 29), feeds)
    np.testing.assert_allclose(outputs["whole"], outputs["parts"], 1e-5)
    np.testing.assert_array_equal(outputs["state"], feeds["z"][:, :, 1:])
