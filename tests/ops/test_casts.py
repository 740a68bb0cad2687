import ml_dtypes
import numpy as np
import onnxruntime
import pytest
from onnx import TensorProto

import shapeinfer
from shapeinfer.ops.shared.conversion import convert
from tests.ops.models import graph
from tests.ops.side_by_side import is_rejected, sweep
from tests.oracle import shape

NUMBERS = np.array([0, 0.1, -2.7, 1e-9, 500, -1e6, 123456789, np.inf, -np.inf, np.nan], np.float32)


@pytest.mark.parametrize("saturate", [0, 1])
@pytest.mark.parametrize("name", ["E4M3FN", "E4M3FNUZ", "E5M2", "E5M2FNUZ"])
def test_float8(name, saturate):
    code = TensorProto.DataType.Value(f"FLOAT8{name}")
    body = f"small = Cast<to={code}, saturate={saturate}>(x) y = Cast<to=1>(small)"
    proto = graph("float[a] x", body, opset=24)
    del proto.graph.output[0]
    session = onnxruntime.InferenceSession(proto.SerializeToString())
    (expected,) = session.run(None, {"x": NUMBERS})
    np.testing.assert_array_equal(shapeinfer.run(proto, {"x": NUMBERS})["y"], expected)


@pytest.mark.parametrize(
    ("mode", "expected"), [("up", [2, 2, 4]), ("down", [1, 1, 4]), ("nearest", [1, 2, 4])]
)
def test_powers_of_two_round_as_told(mode, expected):
    y = convert(np.array([1.1, 1.5, 4]), np.dtype(ml_dtypes.float8_e8m0fnu), round_mode=mode)
    assert y.astype(float).tolist() == expected


def test_powers_of_two_out_of_range():
    x, dtype = np.array([1e-50, np.inf]), np.dtype(ml_dtypes.float8_e8m0fnu)
    assert convert(x, dtype).astype(float).tolist() == [2.0**-127, 2.0**127]
    assert np.isnan(convert(x, dtype, saturate=False).astype(float)).all()


def test_narrow_types_convert_among_themselves():
    nibbles = convert(np.array([3, 9, -1]), np.dtype(ml_dtypes.int4))
    assert nibbles.astype(int).tolist() == [3, -7, -1]
    assert convert(nibbles, np.dtype(ml_dtypes.float4_e2m1fn)).astype(float).tolist() == [3, -6, -1]


def test_numbers_to_text_and_back():
    sweep(graph("float[a] x", "t = Cast<to=8>(x) y = Cast<to=1>(t)"), {"x": NUMBERS}, a=[10])
    body = "t = Cast<to=8>(x) y = Cast<to=7>(t) b = Cast<to=9>(x) u = Cast<to=8>(b)"
    sweep(graph("int64[a] x", body), {"x": np.array([0, -5, 2**62 + 1])}, a=[3])


@pytest.mark.parametrize("cast", ["Cast<to=6>(s)", "Cast<to=11>(s)", "CastLike(s, x)"])
def test_a_shape_survives_a_round_trip(cast):
    body = f"s = Shape(x) t = {cast} u = Cast<to=7>(t) y = ConstantOfShape(u)"
    assert shape(sweep(graph("float[a,3] x", body), a=[0, 5]), "y") == ["a", 3]


@pytest.mark.parametrize("code", [TensorProto.UINT8, TensorProto.BFLOAT16])
def test_a_shape_does_not_survive_a_narrow_type(code):
    body = f"s = Shape(x) t = Cast<to={code}>(s) u = Cast<to=7>(t) y = ConstantOfShape(u)"
    assert shape(shapeinfer.infer_shapes(graph("float[a] x", body)), "y") != ["a"]


def test_bit_cast():
    sweep(graph("float[a] x", "y = BitCast<to=6>(x)", opset=26), a=[0, 3])
    assert is_rejected(graph("float[a] x", "y = BitCast<to=7>(x)", opset=26))
    assert is_rejected(graph("int8[a] x", f"y = BitCast<to={TensorProto.INT4}>(x)", opset=26))
