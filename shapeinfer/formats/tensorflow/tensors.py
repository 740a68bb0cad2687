"""TensorFlow's dtypes, shapes and stored tensors."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from tensorboard.compat.proto import types_pb2

from shapeinfer import limits
from shapeinfer.errors import ModelError
from shapeinfer.graph import STRING, Array, Constant, DType, Label

_REFERENCE = 100  # added to the code of a dtype for a reference to a variable
_ALIASES = {"float": "float32", "double": "float64", "half": "float16", "string": "object"}
_FIELDS = {
    "bfloat16": "half_val",
    "bool": "bool_val",
    "complex128": "dcomplex_val",
    "complex64": "scomplex_val",
    "float16": "half_val",
    "float32": "float_val",
    "float64": "double_val",
    "int64": "int64_val",
    "uint32": "uint32_val",
    "uint64": "uint64_val",
}


def _dtypes() -> dict[int, DType]:
    """A quantized type counts as the integer type that stores it."""
    names = {
        code % _REFERENCE: name.removeprefix("DT_").removesuffix("_REF").lower().removeprefix("q")
        for name, code in types_pb2.DataType.items()
    }
    names = {code: _ALIASES.get(name, name) for code, name in names.items()}
    return {code: np.dtype(name) for code, name in names.items() if name in np.sctypeDict}


_DTYPES = _dtypes()


def dtype_of(code: int) -> DType | None:
    """None for resources and variants, which hold no numbers."""
    return _DTYPES.get(code % _REFERENCE)


def labels_of(shape: Any) -> tuple[Label, ...] | None:
    if shape.unknown_rank:
        return None
    return tuple(dim.size if dim.size >= 0 else dim.name or None for dim in shape.dim)


def text_of(data: bytes) -> str:
    return data.decode(errors="surrogateescape")


def constant_of(proto: Any, owner: str) -> Constant | None:
    """None for a resource or a variant."""
    dtype = dtype_of(proto.dtype)
    if dtype is None:
        return None
    shape = tuple(dim.size for dim in proto.tensor_shape.dim)
    if len(shape) > limits.RANK or min(shape, default=0) < 0 or proto.tensor_shape.unknown_rank:
        raise ModelError(f"the constant in {owner} has no valid shape")

    def load() -> Array:
        try:
            return _array(proto, dtype, shape)
        except (OverflowError, ValueError) as error:
            message = f"the constant in {owner} does not fit its shape {list(shape)}: {error}"
            raise ModelError(message) from None

    return Constant(dtype, shape, load)


def _array(proto: Any, dtype: DType, shape: tuple[int, ...]) -> Array:
    if content := proto.tensor_content:
        return np.frombuffer(content, dtype).reshape(shape)
    listed = _listed(proto, dtype)
    if len(listed) <= 1:
        one = listed[0] if len(listed) else "" if dtype == STRING else 0
        return np.broadcast_to(np.array(one, dtype), shape)
    # The last value stands for all that are left out.
    return np.pad(listed, (0, math.prod(shape) - len(listed)), "edge").reshape(shape)


def _listed(proto: Any, dtype: DType) -> Array:
    if dtype == STRING:
        return np.array([text_of(item) for item in proto.string_val], STRING)
    if dtype.name.startswith(("float8", "float4")):
        return np.frombuffer(proto.float8_val, dtype)
    field = _FIELDS.get(dtype.name, "int_val")
    numbers = getattr(proto, field)[:]
    if field == "half_val":
        return np.array(numbers, np.int32).astype(np.uint16).view(dtype)
    if dtype.kind == "c":
        return np.array(numbers, np.finfo(dtype).dtype).view(dtype)
    return np.array(numbers, np.int32 if field == "int_val" else dtype).astype(dtype)
