import numpy as np
import pytest

import shapeinfer
from tests.ops.models import one_node
from tests.ops.side_by_side import agree_lowered, refuses_alike
from tests.oracle import model, shape

SIZES = ({"N": 1, "M": 1}, {"N": 3, "M": 4})
X = "float[N, M, 6] x"


@pytest.mark.parametrize("opset", [7, 13, 14, 21])
@pytest.mark.parametrize("to", [[-1], [0, -1, 3], [0, 0, 2, 3], [2, -1]])
def test_reshape(opset, to):
    agree_lowered(one_node("Reshape(x, to)", X, opset, to=to), *SIZES)


def test_reshape_by_attribute():
    proto = one_node("Reshape<shape=[0, -1]>(x)", X, 4)  # onnxruntime starts at opset 7
    assert shape(shapeinfer.infer_shapes(proto), "y") == ["N", "6 * M"]
    assert shapeinfer.run(proto, {"x": np.ones((2, 3, 6), "f")})["y"].shape == (2, 18)


@pytest.mark.parametrize("allow_zero", [0, 1])
def test_a_size_of_zero_in_the_target_copies_unless_allowed(allow_zero):
    proto = model(f"""g (float[2, N] x, float[N, K] z) => (float[] y) {{
        to = Shape(z)  y = Reshape<allowzero={allow_zero}>(x, to)
    }}""")
    sizes = {"N": 0, "K": 0}
    agree_lowered(proto, sizes, {"N": 3, "K": 2}, allow_empty=["N", "K"])


@pytest.mark.parametrize("to", [[4, -1], [3, 4], [0, 5, -1]])
def test_reshape_requires_the_same_count(to):
    refuses_alike(one_node("Reshape(x, to)", X, 14, to=to), N=[1, 2], M=[1, 2, 5])


@pytest.mark.parametrize("to", [[-1, -1], [-2, 3], [0, 0, 0, 0]])
def test_bad_targets_are_a_conflict(to):
    assert shapeinfer.infer_shapes(one_node("Reshape(x, to)", X, 14, to=to)).conflicts


def test_reshape_by_data():
    proto = one_node("Reshape(x, to)", f"{X}, int64[2] to", 14)
    agree_lowered(proto, *SIZES, feeds={"to": np.array([-1, 2])})


@pytest.mark.parametrize(("opset", "axis"), [(7, 0), (9, 1), (11, -1), (13, 3), (21, -3)])
def test_flatten(opset, axis):
    agree_lowered(one_node(f"Flatten<axis={axis}>(x)", X, opset), *SIZES)


@pytest.mark.parametrize("opset", [8, 13])
@pytest.mark.parametrize("to", [[1], [2, 1, 5], [1, 0]])
def test_expand(opset, to):
    agree_lowered(one_node("Expand(x, to)", "float[N, 1] x", opset, to=to), *SIZES)


def test_expand_broadcasts_both_ways():
    proto = one_node("Expand(x, to)", "float[N, M] x", 13, to=[3, 1])
    agree_lowered(proto, *SIZES)
    refuses_alike(proto, N=[1, 2, 3], M=[2])


@pytest.mark.parametrize(("opset", "repeats"), [(7, [2, 1, 3]), (13, [1, 0, 2])])
def test_tile(opset, repeats):
    agree_lowered(one_node("Tile(x, repeats)", X, opset, repeats=repeats), *SIZES)


@pytest.mark.parametrize("repeats", [[2, 2], [1, -1, 1]])
def test_bad_repeats_are_a_conflict(repeats):
    assert shapeinfer.infer_shapes(one_node("Tile(x, r)", X, 13, r=repeats)).conflicts
