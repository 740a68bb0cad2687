import numpy as np
import pytest

import shapeinfer
from tests.ops.models import graph, unranked
from tests.ops.side_by_side import accepts, is_rejected, sweep
from tests.oracle import shape

REDUCTIONS = ["add", "mul", "max", "min"]


@pytest.mark.parametrize("reduction", REDUCTIONS)
def test_scatter_nd_joins_updates_of_one_place(reduction):
    body = f'y = ScatterND<reduction="{reduction}">(x, i, u)'
    proto = graph("float[a,b] x, float[3,c] u", body, "int64[3,1] i = {2, 0, 2}")
    sweep(proto, a=[2, 3], b=[2], c=[2, 3])


@pytest.mark.parametrize("reduction", REDUCTIONS)
def test_scatter_elements_joins_updates_of_one_place(reduction):
    body = f'y = ScatterElements<axis=1, reduction="{reduction}">(x, i, u)'
    proto = graph("float[a,b] x, float[2,2] u", body, "int64[2,2] i = {2, 2, -1, 0}")
    sweep(proto, a=[1, 2, 3], b=[2, 3])


def test_scatter_of_opset_9():
    proto = graph("float[a] x, float[2] u", "y = Scatter(x, i, u)", "int64[2] i = {2, 0}", 9)
    sweep(proto, a=[2, 3])


@pytest.mark.parametrize(
    ("op", "indices"), [("ScatterND", "[1,1] i = {1}"), ("ScatterElements", "[1] i = {-1}")]
)
def test_a_size_is_written_into_a_constant_shape(op, indices):
    body = f"n = Shape(x) s = {op}(blank, i, n) y = ConstantOfShape(s)"
    proto = graph("float[a] x", body, f"int64[2] blank = {{3, 0}}, int64{indices}")
    assert shape(sweep(proto, a=[1, 4]), "y") == [3, "a"]


def test_the_mean_counts_the_old_element_and_rounds_integers_down():
    body = 'y = ScatterElements<reduction="mean">(x, i, u)'
    proto = graph("int64[3] x", body, "int64[3] i = {0, 0, 1}, int64[3] u = {2, 4, -4}", 29)
    assert shapeinfer.run(proto, {"x": np.array([1, 1, 9])})["y"].tolist() == [2, -2, 9]


def test_updates_take_their_shape_from_the_indices():
    proto = graph("float[a,5,3] x, int64[k,2] i, float[1] u", "y = ScatterND(x, i, u)")
    assert shape(shapeinfer.infer_shapes(unranked(proto, "u")), "u") == ["k", 3]


@pytest.mark.parametrize("mode", ["linear", "circular"])
def test_tensor_scatter(mode):
    body = f'y = TensorScatter<mode="{mode}">(cache, new, starts)'
    proto = graph("float[2,room,3] cache, float[2,n,3] new", body, "int64[2] starts = {0, 2}", 24)
    result = sweep(proto, room=[3, 4], n=[1, 2, 3, 5])
    assert accepts(result, {"room": 4, "n": 3}) == (mode == "circular")


@pytest.mark.parametrize(
    ("inputs", "body"),
    [
        ("float[4,2] x, int64[3,1] i, float[3] u", "y = ScatterND(x, i, u)"),
        ("float[4] x, int64[3] i, float[2] u", "y = ScatterElements(x, i, u)"),
        ("float[4,2] x, float[4,2] u", "y = TensorScatter(x, u)"),
        ("float[1,4,2] x, float[1,4,3] u", "y = TensorScatter(x, u)"),
    ],
)
def test_conflicts(inputs, body):
    assert is_rejected(graph(inputs, body, opset=24))


def test_an_unknown_reduction_is_malformed():
    proto = graph("float[4] x, int64[1,1] i, float[1] u", 'y = ScatterND<reduction="or">(x, i, u)')
    with pytest.raises(shapeinfer.ShapeInferError, match="which is none of none, add"):
        shapeinfer.infer_shapes(proto)
