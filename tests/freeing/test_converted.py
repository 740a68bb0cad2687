"""What tf2onnx makes of Keras layers at fixed sizes."""

import numpy as np
import pytest

from tests.freeing.exports import Source, doubted

IMAGE = "float[batch, h, w, 4] x"
OLD = {"batch": 1, "h": 8, "w": 8}
TURN = "turned = Transpose<perm = [0, 3, 1, 2]>(x)\n"
POOL = "y = MaxPool<kernel_shape = [2, 2], strides = [2, 2]{}>(turned)"


def test_stated_pads_of_0_are_same():
    source = Source(IMAGE, TURN + POOL.format(", pads = [0, 0, $(h % 2), $(w % 2)]"))
    assert doubted(source.check(OLD, h=7, w=11)) == {"y"}


@pytest.mark.parametrize(
    "attributes", ["", ", pads = [0, 0, 0, 0], dilations = [1, 1]"], ids=["valid", "all stated"]
)
def test_other_windows_without_pads_stay(attributes):
    assert not Source(IMAGE, TURN + POOL.format(attributes)).check(OLD, h=7, w=11).doubts


@pytest.mark.parametrize("batch", [1, 2])
def test_a_layer_norm_spelled_as_a_batch_norm(batch):
    source = Source(
        "float[batch, t, 4] x",
        """rows = Reshape(x, [1, $(batch * t), 4, 1])
        mean = ReduceMean(rows, [0, 2, 3])
        centred = Sub(rows, mean)
        variance = ReduceSumSquare<keepdims = 0>(centred, [0, 2, 3])
        means = Squeeze(mean, [0, 2, 3])
        normal = BatchNormalization(rows, ones, zeros, means, variance)
        y = Reshape(normal, [$(batch), $(t), 4])""",
        ones=lambda batch, t: np.ones(batch * t, np.float32),
        zeros=lambda batch, t: np.zeros(batch * t, np.float32),
    )
    source.check({"batch": batch, "t": 6}, batch=3)
    source.check({"batch": batch, "t": 6}, batch=3, t=5)


def test_a_batch_norm_with_weights_for_each_position_is_refused():
    nodes = "y = BatchNormalization(x, k, k, k, k)"
    source = Source("float[1, t, 4] x", nodes, k=np.arange(1, 7, dtype=np.float32))
    assert source.refusal({"t": 6}, "t").blame == ["k", "y"]


@pytest.mark.parametrize("batch", [1, 2])
def test_a_count_that_was_broadcast_to_each_group(batch):
    source = Source(
        "float[batch, t, 8] x",
        "sum = ReduceSum(x, [1])  y = Div(sum, counts)",
        counts=lambda batch, t: np.full((batch, 1, 8), t, np.float32),
    )
    assert "counts" in doubted(source.check({"batch": batch, "t": 6}, batch=3, t=9))


def test_a_scale_that_spreads_one_cell_over_a_map():
    source = Source(
        IMAGE,
        TURN
        + """mean = GlobalAveragePool(turned)
        wide = Resize(mean, "", scales)
        y = Concat<axis = 1>(turned, wide)""",
        scales=lambda batch, h, w: np.float32([1, 1, h, w]),
    )
    source.check(OLD, h=7, w=11)


def test_a_scale_that_may_have_been_the_size_of_the_image_is_doubted():
    source = Source(
        IMAGE,
        TURN + POOL.format("").replace("y =", "small =") + 'y = Resize(small, "", scales)',
        scales=np.float32([1, 1, 2, 2]),
    )
    assert doubted(source.check(OLD, h=7, w=11)) == {"scales", "y"}
