"""Element types: numpy's and ml_dtypes', with `object` standing for strings."""

from __future__ import annotations

import functools
from typing import Any, TypeAlias

import ml_dtypes  # noqa: F401  (teaches numpy the names of bfloat16, float8 and int4)
import numpy as np
from numpy.typing import NDArray

from shapeinfer.errors import OptionError

Array: TypeAlias = NDArray[Any]
DType: TypeAlias = np.dtype[Any]

BOOL: DType = np.dtype(np.bool_)
INT8: DType = np.dtype(np.int8)
UINT8: DType = np.dtype(np.uint8)
INT32: DType = np.dtype(np.int32)
INT64: DType = np.dtype(np.int64)
FLOAT32: DType = np.dtype(np.float32)
FLOAT64: DType = np.dtype(np.float64)
STRING: DType = np.dtype(object)


def as_dtype(name: Any) -> DType:
    if isinstance(name, str) and name == "string":
        return STRING
    try:
        dtype: DType = np.dtype(name)
    except TypeError:
        raise OptionError(f"{name!r} is no dtype") from None
    return STRING if dtype.kind in "SU" else dtype


@functools.cache
def dtype_name(dtype: DType) -> str:
    return "string" if dtype == STRING else dtype.name
