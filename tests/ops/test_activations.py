import math

import numpy as np
import pytest

import shapeinfer
from shapeinfer.ops.activations import erf
from tests.comparing import assert_same
from tests.ops.models import graph
from tests.ops.side_by_side import is_rejected, sweep
from tests.oracle import shape

UNARY = """Acos Acosh Asin Asinh Atan Atanh Celu<alpha=2.0> Cos Cosh Elu<alpha=0.5> Erf Exp Gelu
    Gelu<approximate="tanh"> HardSigmoid HardSwish IsInf IsNaN LeakyRelu Log Mish Selu
    Shrink<bias=0.25> Sigmoid Sin Sinh Softplus Softsign Swish<alpha=2.0> Tan Tanh
    ThresholdedRelu"""


@pytest.mark.parametrize("op", UNARY.split())
def test_unary(op):
    sweep(graph("float[a,5] x", f"y = {op}(x)", opset=24), a=[0, 4])


def test_is_inf_by_sign():
    body = "y = IsInf<detect_negative=0>(x) z = IsInf<detect_positive=0>(x)"
    sweep(graph("float[4] x", body), {"x": np.array([np.inf, -np.inf, np.nan, 1], np.float32)})


def test_erf_of_a_large_tensor():
    x = np.linspace(-5, 5, 5001, dtype=np.float32)
    np.testing.assert_allclose(erf(x), [math.erf(number) for number in x], atol=1.5e-7)


@pytest.mark.parametrize("op", ["Softmax", "LogSoftmax", "Hardmax"])
@pytest.mark.parametrize("opset", [11, 13])
def test_along_an_axis_which_old_opsets_flatten(op, opset):
    sweep(graph("float[2,a,3] x", f"y = {op}(x) z = {op}<axis=1>(x)", opset=opset), a=[0, 4])


@pytest.mark.parametrize(
    "op", ["BitwiseAnd", "BitwiseOr", "BitwiseXor", 'BitShift<direction="LEFT">']
)
def test_bitwise(op):
    proto = graph("uint8[a,1] x, uint8[2] n", f"y = {op}(x, n) z = BitwiseNot(y)")
    sweep(proto, {"x": np.array([[3], [200]], np.uint8), "n": np.array([1, 6], np.uint8)}, a=[2])


def test_prelu():
    sweep(graph("float[2,3,4] x, float[c,1] slope", "y = PRelu(x, slope)"), c=[1, 2, 3])


@pytest.mark.parametrize(
    ("op", "spelled"),
    [
        ("GeGLU(x, w)", "g = Gelu(x) y = Mul(g, w)"),
        ("SwiGLU<alpha=2.0>(x, w)", "g = Swish<alpha=2.0>(x) y = Mul(g, w)"),
        ("Expm1(x)", "g = Exp(x) y = Sub(g, w)"),
        ("Log1p(x)", "g = Add(x, w) y = Log(g)"),
    ],
)
def test_ops_newer_than_the_runtime(op, spelled):
    proto = graph("float[a] x, float[a] w", f"{spelled} z = {op}", opset=29)
    assert shape(shapeinfer.infer_shapes(proto), "z") == ["a"]
    feeds = {"x": np.array([-0.5, 2], np.float32), "w": np.ones(2, np.float32)}
    outputs = shapeinfer.run(proto, feeds)
    assert_same(outputs["z"], outputs["y"])


def test_dropout_is_the_identity_unless_it_trains():
    sweep(graph("float[a] x", "y, mask = Dropout(x)"), a=[3])
    body = "y, mask = Dropout<seed=1>(x, ratio, on)"
    proto = graph("float[100] x", body, "float ratio = {0.75}, bool on = {1}")
    outputs = shapeinfer.run(proto, {"x": np.ones(100, np.float32)})
    assert_same(outputs["y"], outputs["mask"] * np.float32(4))
    assert 10 < outputs["mask"].sum() < 40


def test_the_mask_of_an_old_dropout_has_the_dtype_of_its_input():
    proto = graph("float[a] x", "y, mask = Dropout(x)", opset=7)
    assert shapeinfer.infer_shapes(proto)["mask"].dtype == np.float32


@pytest.mark.parametrize("body", ["Softmax<axis=2>(x)", "SwiGLU(x, row)", "PRelu(row, x)"])
def test_conflicts(body):
    assert is_rejected(graph("float[2,3] x, float[1,3] row", f"y = {body}", opset=29))
