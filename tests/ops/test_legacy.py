"""onnxruntime runs nothing before opset 7, so the expected values come from the spec."""

import numpy as np
import pytest

import shapeinfer
from tests.comparing import assert_same
from tests.ops.models import graph
from tests.ops.side_by_side import is_rejected
from tests.oracle import shape

X = np.arange(24, dtype=np.float32).reshape(2, 3, 4) - 12


@pytest.mark.parametrize(
    ("options", "stored", "placed"),
    [
        ("broadcast=1", [4], [4]),
        ("broadcast=1, axis=1", [3], [3, 1]),
        ("broadcast=1, axis=0", [2, 3], [2, 3, 1]),
        ("broadcast=1, axis=2", [1, 1], [1]),
        ("broadcast=0", [2, 3, 4], [2, 3, 4]),
    ],
)
def test_the_second_operand_stretches_from_an_axis(options, stored, placed):
    body = f"y = Sub<{options}>(x, w) z = Less<{options}>(x, w)"
    proto = graph(f"float[2,3,4] x, float{stored} w", body, opset=6)
    result = shapeinfer.infer_shapes(proto)
    assert not result.conflicts
    assert (result["z"].dtype, result["z"].shape) == (bool, X.shape)
    w = np.arange(np.prod(stored), dtype=np.float32)
    assert_same(shapeinfer.run(proto, {"x": X, "w": w.reshape(stored)})["y"], X - w.reshape(placed))


def test_the_second_operand_must_fit():
    body = "y = Add<broadcast=1, axis=1>(x, w)"
    assert is_rejected(graph("float[2,3,4] x, float[4] w", body, opset=6))


def test_sizes_pass_through():
    body = "s = Shape(x) t = Mul<broadcast=1>(s, two) y = Tile(x, t)"
    proto = graph("float[a] x", body, "int64 two = {2}", 6)
    assert shapeinfer.infer_shapes(proto)["y"].shape[0].evaluate({"a": 3}) == 18


def test_prelu_has_a_slope_for_each_channel():
    proto = graph("float[2,3,4] x", "y = PRelu(x, slope)", "float[3] slope = {1, 2, 3}", 6)
    expected = np.where(X < 0, X * np.array([[1], [2], [3]], np.float32), X)
    assert_same(shapeinfer.run(proto, {"x": X})["y"], expected)


def test_cast_names_its_type():
    proto = graph("float[a] x", 'y = Cast<to="INT32">(x)', opset=5)
    assert shapeinfer.infer_shapes(proto)["y"].dtype == np.int32


def test_tile_repeats_one_axis():
    proto = graph("float[2,a,4] x", "y = Tile(x, n, axis)", "float n = {2}, float axis = {1}", 5)
    assert shape(shapeinfer.infer_shapes(proto), "y") == [2, "2 * a", 4]
    assert_same(shapeinfer.run(proto, {"x": X})["y"], np.concatenate([X, X], 1))
