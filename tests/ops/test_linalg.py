import numpy as np
import pytest

import shapeinfer
from tests.comparing import assert_same
from tests.ops.models import graph, unranked
from tests.ops.side_by_side import is_rejected, sweep
from tests.oracle import shape


@pytest.mark.parametrize(
    ("left", "right"),
    [("a", "b"), ("a", "2,b,4"), ("2,4,a", "b"), ("4,a", "b,5"), ("a,1,4,2", "b,3,2,5")],
)
def test_matmul(left, right):
    sweep(graph(f"float[{left}] x, float[{right}] w", "y = MatMul(x, w)"), a=[1, 2, 3], b=[1, 3])


def test_matmul_runs_backwards_through_a_squeeze():
    body = "m = Squeeze(x, axes) y = MatMul(m, w)"
    proto = unranked(graph("float[1] x, float[4,6] w", body, "int64[1] axes = {0}"), "x")
    assert shape(shapeinfer.infer_shapes(proto, outputs={"y": [5, 6]}), "x") == [1, 5, 4]


@pytest.mark.parametrize(("result", "weights"), [([5, 6], [4, 6]), ([5], [4])])
def test_matmul_finds_its_weights(result, weights):
    proto = unranked(graph("float[5,4] x, float[1] w", "y = MatMul(x, w)"), "w")
    assert shape(shapeinfer.infer_shapes(proto, outputs={"y": result}), "w") == weights


def test_a_stack_of_weights_leaves_the_input_rank_open():
    proto = unranked(graph("float[1] x, float[2,4,6] w", "y = MatMul(x, w)"), "x")
    assert shapeinfer.infer_shapes(proto, outputs={"y": [2, 5, 6]})["x"].shape is None


@pytest.mark.parametrize("options", ["alpha=2.0", "transA=1, beta=0.5", "transB=1"])
def test_gemm(options):
    proto = graph("float[a,3] x, float[3,b] w, float[c] bias", f"y = Gemm<{options}>(x, w, bias)")
    sweep(proto, a=[2, 3], b=[2, 3], c=[1, 2, 3])


def test_gemm_takes_any_rank_from_opset_29():
    inputs, body = "float[a,4,2] x, float[4,5] w", "y = Gemm<transA=1>(x, w)"
    assert is_rejected(graph(inputs, body))
    proto = graph(inputs, body, opset=29)
    assert shape(shapeinfer.infer_shapes(proto), "y") == ["a", 2, 5]
    x, w = np.arange(24, dtype=np.float32).reshape(3, 4, 2), np.ones((4, 5), np.float32)
    assert_same(shapeinfer.run(proto, {"x": x, "w": w})["y"], np.einsum("akm,kn->amn", x, w))


@pytest.mark.parametrize(
    ("equation", "left", "right"),
    [
        ("ij,jk->ki", "2,a", "b,4"),
        ("kj, ji", "2,a", "b,4"),
        ("...ij,...jk", "a,1,2,3", "b,5,3,4"),
        ("i...j,j->...i", "2,a,b,3", "3"),
        ("ii,J->Ji", "a,b", "4"),
        ("i,i->", "a", "b"),
    ],
)
def test_einsum(equation, left, right):
    body = f'y = Einsum<equation="{equation}">(x, w)'
    sweep(graph(f"float[{left}] x, float[{right}] w", body), a=[1, 2, 3], b=[1, 3])


def test_einsum_sorts_capitals_first():
    proto = graph("float[2,3] x", 'y = Einsum<equation="aB">(x)')
    assert shapeinfer.infer_shapes(proto)["y"].shape == np.einsum("aB", np.ones((2, 3))).shape


def test_einsum_runs_backwards():
    proto = unranked(graph("float[1] x", 'y = Einsum<equation="...ij->ji...">(x)'), "x")
    assert shape(shapeinfer.infer_shapes(proto, outputs={"y": [2, 3, 4]}), "x") == [4, 3, 2]


@pytest.mark.parametrize(
    "equation", ["ijk", "i", "ij->k", "ij->ii", "i.j", "......", "ij,ij", "{}"]
)
def test_einsum_with_a_bad_equation(equation):
    assert is_rejected(graph("float[2,2] x", f'y = Einsum<equation="{equation}">(x)'))


def test_det():
    sweep(graph("float[2,a,b] x", "y = Det(x)"), a=[2, 3], b=[2, 3])


@pytest.mark.parametrize("upper", [0, 1])
def test_trilu(upper):
    body = f"y = Trilu<upper={upper}>(x) z = Trilu<upper={upper}>(x, k)"
    sweep(graph("float[2,a,3] x", body, "int64 k = {-1}"), a=[0, 2, 4])


def test_eye_like():
    sweep(graph("float[a,3] x", "y = EyeLike(x) z = EyeLike<k=1, dtype=7>(x)"), a=[2, 4])


def test_grouped_matmul():
    inputs = "float[m,2] x, float[g,3,2] w, float[g,3] bias"
    body = "y = GroupedMatMul<transB=1>(x, w, groups, bias)"
    proto = graph(inputs, body, "int64[2,1] groups = {1, 0}", 29)
    assert shape(shapeinfer.infer_shapes(proto), "y") == [2, 1, 3]
    assert shapeinfer.infer_shapes(proto, sizes={"g": 1}).conflicts
    random = np.random.default_rng(0)
    x, w, bias = (random.random(shape, np.float32) for shape in [(2, 2), (2, 3, 2), (2, 3)])
    expected = np.array([[w[1] @ x[0] + bias[1]], [w[0] @ x[1] + bias[0]]])
    assert_same(shapeinfer.run(proto, {"x": x, "w": w, "bias": bias})["y"], expected)


@pytest.mark.parametrize("body", ["MatMul(s, v)", "Det(v)", "Trilu(v)", "EyeLike(v)"])
def test_too_low_a_rank(body):
    assert is_rejected(graph("float s, float[2] v", f"y = {body}"))
