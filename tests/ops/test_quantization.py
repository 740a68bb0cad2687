import re

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx.reference import ReferenceEvaluator

import shapeinfer
from tests.ops.side_by_side import agree, inputs_at, refuses_alike, run_kernels
from tests.oracle import model, shape

SIZES = [{"n": 1, "m": 4}, {"n": 5, "m": 3}]
PARAMETERS = """<float s = {0.05}, uint8 z = {7}, float[3] s3 = {0.1, 0.02, 0.5},
    uint8[3] z3 = {0, 4, 128}, int32[3] bias = {1, -50, 9}>"""


@pytest.mark.parametrize("opset", [10, 13, 19, 21, 23])
def test_per_tensor(opset):
    text = f"""g (float[n,m] x) => (float[] y) {PARAMETERS} {{
        q = QuantizeLinear(x, s, z)
        plain = QuantizeLinear(x, s)
        y = DequantizeLinear(q, s, z)
    }}"""
    assert shape(agree(model(text, opset), *SIZES), "y") == ["n", "m"]


def test_per_axis_scales_fix_the_axis():
    proto = model(f"""g (float[m,n,2] x) => (float[] y) {PARAMETERS} {{
        q = QuantizeLinear<axis = -3>(x, s3, z3)
        y = DequantizeLinear<axis = 0>(q, s3, z3)
    }}""")
    assert shape(agree(proto, {"n": 2, "m": 3}), "x") == [3, "n", 2]


def test_blocks():
    proto = model("""g (float[n,m] x, float[n,k] scale, int8[n,k] zero) => (float[] y) {
        q = QuantizeLinear<block_size = 2>(x, scale, zero)
        y = DequantizeLinear<block_size = 2>(q, scale, zero)
    }""")
    agree(proto, {"n": 2, "m": 5, "k": 3}, {"n": 1, "m": 2, "k": 1})
    refuses_alike(proto, n=[2], m=range(1, 6), k=[1, 2, 3])


def test_a_symbolic_scale_may_serve_the_tensor_or_the_axis():
    proto = model("g (int8[2,n] x, float[k] s) => (float[] y) { y = DequantizeLinear(x, s) }")
    refuses_alike(proto, n=[1, 2, 3], k=[1, 2, 3])


@pytest.mark.parametrize("name", ["int4", "uint4", "int2", "int16", "float8e4m3fn", "float8e5m2"])
def test_narrow_codes_saturate(name):
    code = onnx.TensorProto.DataType.Value(name.upper())
    text = f"""g (float[n] x) => (float[] y) <float s = {{0.00001}}> {{
        q = QuantizeLinear<output_dtype = {code}>(x, s)
        y = DequantizeLinear(q, s)
    }}"""
    proto = model(text, 25)
    dtype = shapeinfer.infer_shapes(proto)["q"].dtype
    assert dtype == onnx.helper.tensor_dtype_to_np_dtype(code)
    bounds = ml_dtypes.iinfo(dtype) if "int" in name else ml_dtypes.finfo(dtype)
    codes = run_kernels(proto, {"x": np.array([-9, 0, 9], np.float32)})["q"]
    assert codes.astype(float).tolist() == [float(bounds.min), 0, float(bounds.max)]


@pytest.mark.parametrize("x", [None, np.zeros((2, 3), np.float32), np.ones((2, 3), np.float32)])
def test_dynamic_quantization(x):
    proto = model(f"""g (float[2,3] x, uint8[3,3] w) => (int32[] y) {PARAMETERS} {{
        q, scale, zero = DynamicQuantizeLinear(x)
        y = MatMulInteger(q, w, zero, z3)
    }}""")
    agree(proto, feeds=None if x is None else {"x": x})


def test_quantized_matrix_products():
    proto = model(f"""g (uint8[2,n,m] a, uint8[k,3] b) => (uint8[] y) {PARAMETERS} {{
        sums = MatMulInteger(a, b)
        y = QLinearMatMul(a, s, z, b, s3, z3, s, z)
    }}""")
    result = agree(proto, {"n": 5, "m": 4, "k": 4}, tolerance=1)
    assert shape(result, "y") == [2, "n", 3]
    refuses_alike(proto, n=[2], m=[1, 2], k=[1, 2])


def test_quantized_convolutions():
    proto = model(f"""g (uint8[n,3,m,5] x, uint8[3,1,3,2] w) => (uint8[] y) {PARAMETERS} {{
        sums = ConvInteger<group = 3, pads = [1, 0, 0, 1]>(x, w, z, z)
        y = QLinearConv<group = 3, strides = [2, 1], pads = [0, 1, 0, 0]>
            (x, s, z, w, s3, z, s, z, bias)
    }}""")
    agree(proto, *SIZES, tolerance=1)


@pytest.mark.parametrize("word", [2, 12])
@pytest.mark.parametrize(("code", "radix"), [("bits = 3", 8), ("radix = 3, group_size = 5", 3)])
def test_unpack_undoes_pack(code, radix, word):
    text = f"""g (uint8[n,m] x) => (uint8[] y) {{
        words = Pack<{code}, axis = 0, output_type = {word}>(x)
        dims = Shape<end = 1>(x)
        count = Squeeze(dims)
        y = Unpack<{code}, axis = 0>(words, count)
    }}"""
    proto = model(text, 29)
    result = shapeinfer.infer_shapes(proto)
    assert shape(result, "y") == ["n", "m"] and not result.requires
    for n in (1, 11, 32):
        x = inputs_at(proto, {"n": n, "m": 2})["x"] % radix
        theirs = ReferenceEvaluator(proto).run(["words"], {"x": x})[0]
        ours = run_kernels(proto, {"x": x})
        assert result["words"].shape[0].evaluate({"n": n}) == len(theirs)
        assert np.array_equal(ours["words"], theirs) and np.array_equal(ours["y"], x)


def test_pack_takes_one_spelling_of_its_code():
    text = "g (uint8[4] x) => (uint8[] y) { y = Pack<bits = 2, radix = 3, group_size = 5>(x) }"
    with pytest.raises(shapeinfer.ShapeInferError, match="either bits"):
        shapeinfer.infer_shapes(model(text, 29))


def test_each_packed_format_has_the_bytes_that_the_spec_lists():
    spec = onnx.defs.get_schema("DequantizePacked").doc
    rows = re.findall(r"\| (gguf:\w+) \| \w+ \| (\d+) \| (\d+) \|", spec)
    assert rows
    for name, elements, size in rows:
        node = f'y = DequantizePacked<format = "{name}", shape = [3, {elements}]>(x)'
        result = shapeinfer.infer_shapes(model(f"g (uint8[n] x) => (float[] y) {{ {node} }}", 29))
        assert (shape(result, "x"), shape(result, "y")) == ([3 * int(size)], [3, int(elements)])
