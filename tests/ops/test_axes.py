import numpy as np
import pytest

import shapeinfer
from tests.ops.models import one_node
from tests.ops.side_by_side import agree_lowered, refuses_alike
from tests.oracle import check, model, run_all, shape

SIZES = ({"N": 2, "M": 5}, {"N": 1, "M": 1})


def with_axes(op, inputs, opset, axes):
    if opset < 13:
        return one_node(f"{op}<axes={axes}>(x)", inputs, opset)
    return one_node(f"{op}(x, axes)", inputs, opset, axes=axes)


@pytest.mark.parametrize(
    ("opset", "axes"), [(7, [0, 2]), (11, [-2]), (13, [2, -4]), (21, [0]), (23, [-2, 0])]
)
def test_squeeze(opset, axes):
    agree_lowered(with_axes("Squeeze", "float[1, N, 1, M] x", opset, axes), *SIZES)


@pytest.mark.parametrize("opset", [7, 11, 13, 21])
def test_squeeze_without_axes_waits_until_each_dim_is_known_to_be_one_or_not(opset):
    proto = one_node("Squeeze(x)", "float[1, N, 3] x", opset)
    assert shape(shapeinfer.infer_shapes(proto), "y") is None
    agree_lowered(proto, {"N": 4}, assume=["N > 1"])
    agree_lowered(proto, {"N": 1}, sizes={"N": 1})


@pytest.mark.parametrize("opset", [11, 13])
def test_a_squeezed_dim_must_be_one(opset):
    proto = with_axes("Squeeze", "float[N, M] x", opset, [-1])
    assert shape(shapeinfer.infer_shapes(proto), "x") == ["N", 1]
    refuses_alike(proto, N=[1, 2], M=[1, 2])


@pytest.mark.parametrize(
    ("op", "y", "x"), [("Squeeze", [5, 4], [1, 5, 1, 4]), ("Unsqueeze", [1, 5, 1, 4], [5, 4])]
)
def test_the_input_follows_from_the_output(op, y, x):
    result = shapeinfer.infer_shapes(with_axes(op, "float[] x", 13, [0, -2]), outputs={"y": y})
    assert shape(result, "x") == x


@pytest.mark.parametrize(("op", "rank"), [("Squeeze", 2), ("Unsqueeze", 4)])
def test_axes_that_only_a_run_can_tell_still_give_the_rank(op, rank):
    proto = one_node(f"{op}(x, axes)", "float[1, N, 1] x, int64[1] axes", 13)
    assert shapeinfer.infer_shapes(proto)["y"].rank == rank
    assert shapeinfer.run(proto, {"x": np.ones((1, 2, 1), "f"), "axes": [2]})["y"].ndim == rank


@pytest.mark.parametrize(
    ("opset", "axes"), [(7, [0, 3]), (11, [-1, 1]), (13, [3, 0, -3]), (21, [2]), (23, [-3])]
)
def test_unsqueeze(opset, axes):
    agree_lowered(with_axes("Unsqueeze", "float[N, M] x", opset, axes), *SIZES)


@pytest.mark.parametrize(
    ("op", "axes"),
    [("Squeeze", [2]), ("Squeeze", [-3]), ("Unsqueeze", [3]), ("Unsqueeze", [0, -4])],
)
def test_bad_axes_are_a_conflict(op, axes):
    assert shapeinfer.infer_shapes(with_axes(op, "float[1, 1] x", 13, axes)).conflicts


@pytest.mark.parametrize("opset", [7, 13, 21])
@pytest.mark.parametrize("perm", ["", "<perm=[1, 2, 0]>", "<perm=[0, 1, 2]>"])
def test_transpose(opset, perm):
    agree_lowered(one_node(f"Transpose{perm}(x)", "float[N, 3, M] x", opset), *SIZES)


@pytest.mark.parametrize("perm", [[0, 0], [0, 2], [0, 1, 2]])
def test_transpose_needs_a_permutation(perm):
    proto = one_node(f"Transpose<perm={perm}>(x)", "float[N, M] x", 13)
    assert shapeinfer.infer_shapes(proto).conflicts


@pytest.mark.parametrize("opset", [11, 21])
@pytest.mark.parametrize("axes", [[1, 1], [1, -2], [-2, -2, 1]])
def test_squeeze_removes_an_axis_named_twice_once(opset, axes):
    proto = with_axes("Squeeze", "float[N, 1, M] x", opset, axes)
    result = check(proto, *SIZES)
    feeds = {"x": np.ones((2, 1, 5), np.float32)}
    assert shapeinfer.run(proto, feeds)["y"].shape == (2, 5)
    assert result.lower().run(feeds)["y"].shape == (2, 5)


@pytest.mark.parametrize(("output", "expected"), [([5, 6], [1, 5, 6, 1]), ([], None)])
def test_squeeze_gives_the_input_rank_only_where_its_axes_cannot_meet(output, expected):
    proto = model("g (float[] x) => (y) <int64[2] axes = {0, -1}> { y = Squeeze(x, axes) }")
    assert shape(shapeinfer.infer_shapes(proto, outputs={"y": output}), "x") == expected


def test_several_axes_that_only_a_run_tells_leave_the_squeezed_rank_open():
    proto = model("g (float[1, 1, N] x, int64[2] axes) => (y) { y = Squeeze(x, axes) }")
    x = np.ones((1, 1, 3), np.float32)
    ranks = {run_all(proto, {"x": x, "axes": np.array(a)})["y"].ndim for a in ([0, 1], [0, 0])}
    assert ranks == {1, 2}
    assert shape(shapeinfer.infer_shapes(proto), "y") is None
