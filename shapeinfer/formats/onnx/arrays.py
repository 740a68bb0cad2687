"""Between ONNX tensors and numpy arrays, alike under every supported release of onnx.

Before 1.19, onnx hands over bfloat16 and float8 as float32, and 4-bit integers as 8-bit ones. So
the types that numpy lacks are converted here.
"""

from __future__ import annotations

import functools
import math

import numpy as np
import onnx
from onnx import TensorProto

from shapeinfer.errors import ModelError
from shapeinfer.graph import Array, DType

# By their code in `TensorProto.DataType`: the name in ml_dtypes, and the bits in a file.
_NARROW = {
    16: ("bfloat16", 16),
    17: ("float8_e4m3fn", 8),
    18: ("float8_e4m3fnuz", 8),
    19: ("float8_e5m2", 8),
    20: ("float8_e5m2fnuz", 8),
    21: ("uint4", 4),
    22: ("int4", 4),
    23: ("float4_e2m1fn", 4),
    24: ("float8_e8m0fnu", 8),
    25: ("uint2", 2),
    26: ("int2", 2),
    27: ("float6_e2m3fn", 6),
    28: ("float6_e3m2fn", 6),
}
_NARROW_CODES = {name: code for code, (name, _) in _NARROW.items()}


@functools.cache
def dtype_of(code: int) -> DType:
    if code in _NARROW:
        return np.dtype(_NARROW[code][0])
    try:
        return np.dtype(onnx.helper.tensor_dtype_to_np_dtype(code))
    except KeyError:
        raise ModelError(f"{code} is no ONNX data type") from None


@functools.cache
def code_of(dtype: DType) -> int:
    return _NARROW_CODES.get(dtype.name) or int(onnx.helper.np_dtype_to_tensor_dtype(dtype))


def array_of(proto: TensorProto) -> Array:
    """The elements of a tensor that holds its own bytes. ValueError where they are too few."""
    if proto.data_type not in _NARROW:
        return onnx.numpy_helper.to_array(proto)
    bits, dtype, dims = _NARROW[proto.data_type][1], dtype_of(proto.data_type), tuple(proto.dims)
    unit = f"<u{dtype.itemsize}"
    if proto.HasField("raw_data"):
        units = np.frombuffer(proto.raw_data, unit)
    else:
        units = np.array(proto.int32_data, np.int32).astype(unit)
        if bits == 6:  # the one width that is packed in `raw_data` alone
            units, bits = units & 0x3F, 8
    if bits < 8:
        count = math.prod(dims)
        rows = np.unpackbits(units, bitorder="little")[: count * bits].reshape(count, bits)
        units = np.packbits(rows, axis=1, bitorder="little")
    array: Array = units.view(dtype).reshape(dims)
    return array


def tensor_of(array: Array, name: str = "") -> TensorProto:
    if array.dtype.name not in _NARROW_CODES:
        return onnx.numpy_helper.from_array(array, name)
    code = _NARROW_CODES[array.dtype.name]
    if (bits := _NARROW[code][1]) < 8:
        column = array.reshape(-1, 1).view(np.uint8)
        rows = np.unpackbits(column, axis=1, count=bits, bitorder="little")
        data = np.packbits(rows, bitorder="little").tobytes()
    else:
        data = array.tobytes()
    return TensorProto(name=name or None, dims=array.shape, data_type=code, raw_data=data)
