import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import TensorProto

import shapeinfer
from shapeinfer.formats.onnx.arrays import array_of, code_of, dtype_of, tensor_of

NARROW = sorted(code for code in TensorProto.DataType.values() if code >= TensorProto.BFLOAT16)
KNOWS_ML_DTYPES = onnx.helper.tensor_dtype_to_np_dtype(TensorProto.INT4) == ml_dtypes.int4


@pytest.mark.parametrize(
    ("code", "stored", "numbers"),
    [
        (TensorProto.INT4, {"raw_data": b"\xf1\x07"}, [1, -1, 7]),
        (TensorProto.UINT4, {"int32_data": [0xF1, 0x07]}, [1, 15, 7]),
        (TensorProto.BFLOAT16, {"raw_data": b"\x80\x3f\x00\xc0\x00\x00"}, [1, -2, 0]),
        (TensorProto.BFLOAT16, {"int32_data": [0x3F80, 0xC000, 0]}, [1, -2, 0]),
        (TensorProto.FLOAT8E4M3FN, {"int32_data": [0x38, 0xC0, 0]}, [1, -2, 0]),
    ],
)
def test_the_bits_of_the_spec_are_read(code, stored, numbers):
    array = array_of(TensorProto(dims=[3], data_type=code, **stored))
    assert array.astype(np.float32).tolist() == numbers
    assert code_of(array.dtype) == code


@pytest.mark.skipif(not KNOWS_ML_DTYPES, reason="this onnx has no narrow arrays to compare with")
@pytest.mark.parametrize("shape", [(), (0,), (5,), (3, 3)])
@pytest.mark.parametrize("code", NARROW)
def test_narrow_tensors_agree_with_the_onnx_package(code, shape):
    dtype = onnx.helper.tensor_dtype_to_np_dtype(code)
    array = (
        np.random.default_rng(code)
        .choice([1, -1 if code in (22, 26) else 2], shape)
        .astype(np.float32)
        .astype(dtype)
        .T
    )
    theirs = onnx.numpy_helper.from_array(array, "w")
    assert dtype_of(code) == dtype
    assert tensor_of(array, "w") == theirs
    listed = onnx.helper.make_tensor("w", code, shape, array.astype(np.float32).flatten())
    for proto in (theirs, listed):
        assert array_of(proto).tobytes() == onnx.numpy_helper.to_array(proto).tobytes()


def test_too_few_bytes_are_refused():
    with pytest.raises(ValueError, match="reshape"):
        array_of(TensorProto(dims=[5], data_type=TensorProto.INT4, raw_data=b"\0\0"))


def test_narrow_dtypes_are_facts_of_their_own():
    model = onnx.parser.parse_model("""<ir_version: 10, opset_import: ["" : 21]>
        g (bfloat16[n] x) => (float8e5m2[n] y) { y = Cast<to = 19>(x) }""")
    result = shapeinfer.infer_shapes(model)
    assert [str(result[name]) for name in "xy"] == ["bfloat16[n]", "float8_e5m2[n]"]
    assert result.to_onnx().graph.output == model.graph.output
