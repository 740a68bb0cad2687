import numpy as np
import pytest

import shapeinfer
from shapeinfer.ops.gathering import Gather, OneHot
from tests.ops.models import graph, unranked
from tests.ops.side_by_side import is_rejected, sweep
from tests.oracle import shape


@pytest.mark.parametrize("axis", [0, 1, -1])
@pytest.mark.parametrize("indices", ["int64 i = {2}", "int32[2,2] i = {0, -4, 1, 1}"])
def test_gather_needs_its_indices_on_the_axis(axis, indices):
    proto = graph("float[a,b] x", f"y = Gather<axis={axis}>(x, i)", indices)
    sweep(proto, a=[0, 2, 3, 4], b=[2, 3, 4])


def test_gather_by_no_indices_needs_nothing():
    sweep(graph("float[a,2] x", "y = Gather(x, i)", "int64[0] i = {}"), a=[0, 1])


def test_gather_follows_a_shape():
    body = "s = Shape(x) t = Gather(s, i) y = ConstantOfShape(t)"
    result = sweep(graph("float[a,b,3] x", body, "int64[3] i = {-1, 0, 0}"), a=[1, 2], b=[5])
    assert shape(result, "y") == [3, "a", "a"]


def test_gather_of_one_string():
    proto = graph("string[2] x", "y = Gather(x, i)", "int64 i = {1}")
    sweep(proto, {"x": np.array(["a", "b"], object)})


def test_gather_by_a_formula():
    proto = graph("float[a] x, float[4] t", "n = Shape(x) y = Gather(t, n)")
    sweep(proto, a=[1, 3, 4, 5])


def test_gather_runs_backwards():
    proto = unranked(graph("float[9,4] x, int64[1] i", "y = Gather(x, i)"), "i")
    assert shape(shapeinfer.infer_shapes(proto, outputs={"y": [2, 7, 4]}), "i") == [2, 7]


@pytest.mark.parametrize("batch_dims", [1, -1])
def test_gather_with_batch_axes(batch_dims):
    x, indices = np.arange(24).reshape(2, 3, 4), np.array([[3, 0], [1, 1]])
    g = shapeinfer.Graph()
    op = Gather(2, batch_dims)
    g.add(op, [g.input("x", "int64", ["b", 3, 4]), g.input("i", "int64", [2, "k"])], "y")
    assert shape(shapeinfer.infer_shapes(g), "y") == [2, 3, "k"]
    np.testing.assert_array_equal(op.eval(x, indices), [x[0][:, [3, 0]], x[1][:, [1, 1]]])


def test_gather_elements_needs_indices_within_the_data():
    proto = graph("float[a,b] x", "y = GatherElements(x, i)", "int64[1,3] i = {1, -1, 0}")
    sweep(proto, a=[1, 2], b=[2, 3, 4])


@pytest.mark.parametrize(
    "indices", ["[2,2] i = {0, 2, -2, 1}", "[1,2,1] i = {1, 0}", "[3] i = {1, 2, 3}"]
)
def test_gather_nd_checks_each_coordinate(indices):
    proto = graph("float[a,b,4] x", "y = GatherND(x, i)", f"int64{indices}")
    sweep(proto, a=[1, 2], b=[2, 3])


def test_gather_nd_with_a_batch_axis():
    proto = graph("float[a,b,4] x, int64[a,k,1] i", "y = GatherND<batch_dims=1>(x, i)")
    assert shape(sweep(proto, a=[1, 3], b=[2], k=[1, 5]), "y") == ["a", "k", 4]


@pytest.mark.parametrize("axis", [0, 1, -1])
@pytest.mark.parametrize("depth", ["int64 d = {3}", "float[1] d = {3.5}"])
def test_one_hot(axis, depth):
    constants = f"{depth}, float[2] v = {{-1, 7}}"
    proto = graph("int64[a,2] i", f"y = OneHot<axis={axis}>(i, d, v)", constants)
    sweep(proto, {"i": np.array([[0, -1], [2, 9]])}, a=[2])


def test_one_hot_with_a_depth_from_a_size_or_from_data():
    body = "n = Size(i) y = OneHot(i, n, v) z = OneHot(i, d, v)"
    proto = graph("int64[a] i, int64 d", body, "float[2] v = {0, 1}")
    assert shape(sweep(proto, {"d": np.array(4)}, a=[1, 3]), "y") == ["a", "a"]


def test_one_hot_that_does_not_wrap():
    y = OneHot(wraps=False).eval(np.array([-1, 1]), np.array(2), np.array([0, 1]))
    assert y.tolist() == [[0, 0], [0, 1]]


@pytest.mark.parametrize(
    ("inputs", "body"),
    [
        ("float[2] x, int64[1] i", "y = Gather<axis=1>(x, i)"),
        ("float[2,2] x, int64[1] i", "y = GatherElements(x, i)"),
        ("float[2,2] x, int64[3] i", "y = GatherND(x, i)"),
        ("float[2,2] x, int64[3,1] i", "y = GatherND<batch_dims=1>(x, i)"),
        ("int64[2] i, int64 d, float[3] v", "y = OneHot(i, d, v)"),
    ],
)
def test_conflicts(inputs, body):
    assert is_rejected(graph(inputs, body))
