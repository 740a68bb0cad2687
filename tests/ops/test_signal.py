import numpy as np
import pytest

import shapeinfer
from tests.ops.side_by_side import agree, refuses_alike
from tests.oracle import model, shape

SIZES = [{"n": 4, "m": 2}, {"n": 7, "m": 5}]


@pytest.mark.parametrize("length", ["", "five"])
@pytest.mark.parametrize(
    ("inverse", "onesided", "parts"), [(0, 0, 1), (0, 0, 2), (1, 0, 2), (0, 1, 1), (1, 1, 2)]
)
@pytest.mark.parametrize("opset", [17, 20])
def test_dft(opset, inverse, onesided, parts, length):
    inputs = f"x, {length}" if length else "x"
    text = f"""g (float[2,n,m,{parts}] x) => (float[] y) <int64 five = {{5}}> {{
        y = DFT<inverse = {inverse}, onesided = {onesided}>({inputs})
    }}"""
    # onnxruntime's inverse of a one-sided spectrum is right only where no bin is added or cut.
    exact = inverse and onesided and length
    agree(model(text, opset), *([{"n": 3, "m": 3}] if exact else SIZES))


@pytest.mark.parametrize("axis", [0, -3, 2])
def test_dft_along_an_axis_that_only_a_run_tells(axis):
    proto = model("g (float[3,n,m,1] x, int64 a) => (float[] y) { y = DFT<onesided = 1>(x, , a) }")
    assert shape(agree(proto, *SIZES, feeds={"a": np.array(axis)}), "y")[-1] == 2


def test_dft_takes_real_or_complex_numbers():
    refuses_alike(model("g (float[1,4,k] x) => (float[] y) { y = DFT(x) }"), k=[1, 2, 3])
    last = "g (float[1,4,1] x) => (float[] y) <int64 a = {2}> { y = DFT(x, , a) }"
    assert shapeinfer.infer_shapes(model(last)).conflicts


@pytest.mark.parametrize("frame", ["window", ", four", "window, four"])
@pytest.mark.parametrize(("dims", "onesided"), [("m,n,1", 1), ("m,n", 1), ("m,n,1", 0)])
def test_stft(dims, onesided, frame):
    proto = model(f"""g (float[{dims}] x, float[4] window) => (float[] y)
        <int64 step = {{3}}, int64 four = {{4}}> {{
        y = STFT<onesided = {onesided}>(x, step, {frame})
    }}""")
    agree(proto, *SIZES)


def test_an_stft_frame_must_fit():
    proto = model("""g (float[1,n,1] x, float[k] w) => (float[] y) <int64 step = {2}> {
        y = STFT(x, step, w)
    }""")
    refuses_alike(proto, n=[3, 4, 5], k=[4, 5])


@pytest.mark.parametrize("periodic", [0, 1])
@pytest.mark.parametrize("op", ["HannWindow", "HammingWindow", "BlackmanWindow"])
def test_windows(op, periodic):
    proto = model(f"""g (float[n] x) => (double[] y) {{
        size = Size(x)
        y = {op}<periodic = {periodic}, output_datatype = 11>(size)
    }}""")
    assert shape(agree(proto, {"n": 2}, {"n": 9}), "y") == ["n"]


def test_mel_weight_matrix():
    proto = model("""g (float[n] x) => (float[] y)
        <int64 bands = {8}, int64 rate = {8192}, float low = {0}, float high = {4096}> {
        points = Size(x)
        y = MelWeightMatrix(bands, points, rate, low, high)
    }""")
    assert shape(agree(proto, {"n": 16}, {"n": 64}), "y")[1] == 8
