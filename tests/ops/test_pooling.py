import numpy as np
import pytest

import shapeinfer
from tests.ops.random_nodes import Case, compare, maybe, some
from tests.oracle import check, model, run_all, shape


def pool(r, op_type, outputs=1, **attributes):
    rank = r.randint(1, 3)
    kernel, dilations = some(r, rank, 1, 4), some(r, rank, 1, 2)
    attributes |= {"kernel_shape": kernel, "ceil_mode": r.randint(0, 1)}
    if r.random() < 0.3:
        attributes["auto_pad"] = r.choice(["VALID", "SAME_UPPER", "SAME_LOWER"])
        attributes["strides"] = [r.randint(1, taps) for taps in kernel]
    else:
        attributes["strides"] = maybe(r, some(r, rank, 1, 4))
        attributes["dilations"] = maybe(r, dilations)
        attributes["pads"] = maybe(r, [r.randrange(taps) for taps in kernel * 2])
    # onnxruntime tolerates a window that is larger than its input, and the spec does not.
    sizes = [(taps - 1) * step + r.randint(1, 6) for taps, step in zip(kernel, dilations)]
    return Case(op_type, [[2, 2, *sizes]], attributes, outputs=outputs)


def max_pool(r):
    return pool(r, "MaxPool", r.randint(1, 2), storage_order=r.randint(0, 1))


def average_pool(r):
    return pool(r, "AveragePool", count_include_pad=r.randint(0, 1))


def lp_pool(r):
    return pool(r, "LpPool", p=r.randint(1, 3))


def global_pool(r):
    op_type = r.choice(["GlobalAveragePool", "GlobalMaxPool", "GlobalLpPool"])
    return Case(op_type, [some(r, r.randint(2, 5), 1, 4)], {})


def max_unpool(r):
    x = [1, 2, *some(r, r.randint(1, 2), 1, 4)]
    indices = np.arange(np.prod(x)).reshape(x)[..., ::-1]
    window = {"kernel_shape": some(r, len(x) - 2, 2, 3), "strides": some(r, len(x) - 2, 1, 3)}
    size = maybe(r, [np.array([1, 2, *(3 * n + 1 for n in x[2:])])]) or []
    return Case("MaxUnpool", [x, indices, *size], window)


@pytest.mark.parametrize("draw", [max_pool, average_pool, lp_pool, global_pool, max_unpool])
def test_random_nodes_agree_with_onnxruntime(draw):
    compare(draw)


def pooled(attributes, size="h"):
    return model(f"g (float[1,1,{size}] x) => (y) {{ y = MaxPool<{attributes}>(x) }}")


def test_ceil_mode_drops_a_window_that_starts_in_the_padding():
    proto = pooled("kernel_shape=[2], strides=[2], pads=[1,1], ceil_mode=1")
    result = check(proto, *({"h": h} for h in range(1, 6)))
    assert shape(result, "y") == [1, 1, "h // 2 + 1"]


def test_a_window_must_fit():
    result = shapeinfer.infer_shapes(pooled("kernel_shape=[3], strides=[2]"))
    assert [entry["condition"] for entry in result.to_dict()["requires"]] == ["h >= 3"]


def test_a_dilated_window_with_same_padding_gets_bounds():
    proto = pooled('kernel_shape=[3], strides=[2], dilations=[2], auto_pad="SAME_UPPER"', 9)
    report = shapeinfer.infer_shapes(proto).to_dict()
    symbol = report["symbols"][report["tensors"]["y"]["shape"][2]]
    feeds = {"x": np.ones((1, 1, 9), np.float32)}
    by_the_spec, seen = shapeinfer.run(proto, feeds)["y"], run_all(proto, feeds)["y"]
    assert symbol["min"] <= seen.shape[2] <= by_the_spec.shape[2] == symbol["max"] == 5


def test_integers_are_not_pooled_with_the_padding():
    text = "g (int8[1,1,2] x) => (y) { y = MaxPool<kernel_shape=[2], pads=[1,1]>(x) }"
    y = shapeinfer.run(model(text), {"x": np.array([[[-5, -7]]], np.int8)})["y"]
    assert y.tolist() == [[[-5, -5, -7]]]
