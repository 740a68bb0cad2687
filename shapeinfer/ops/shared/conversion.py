"""The kernel of every cast: between numbers of any width, and to and from text."""

from __future__ import annotations

import math

import ml_dtypes
import numpy as np

from shapeinfer.dims.reals import FLOAT16_EXACT, FLOAT32_EXACT, FLOAT64_EXACT
from shapeinfer.graph import BOOL, FLOAT32, FLOAT64, INT64, STRING, Array, DType
from shapeinfer.ops.shared.numerics import widened

# The floats in which arithmetic on sizes is followed.
EXACT_UP_TO: dict[DType, int] = {
    np.dtype(np.float16): FLOAT16_EXACT,
    FLOAT32: FLOAT32_EXACT,
    FLOAT64: FLOAT64_EXACT,
}
_POWERS_OF_TWO = np.dtype(ml_dtypes.float8_e8m0fnu)
# The mantissa, between 0.5 and 1, from which each mode takes the next power of two.
_ROUNDS_UP_FROM = {"up": math.nextafter(0.5, 1), "nearest": 0.75, "down": 1.0}
ROUND_MODES = tuple(_ROUNDS_UP_FROM)


def convert(x: Array, dtype: DType, saturate: bool = True, round_mode: str = "up") -> Array:
    """With `saturate`, 8-bit floats take their largest value where they would overflow.

    `round_mode` is one of `ROUND_MODES`, and concerns float8_e8m0fnu alone.
    """
    if x.dtype == dtype:
        return x
    if dtype == STRING:
        texts = [_text(number) for number in _native(x).ravel().tolist()]
        return np.array(texts, STRING).reshape(x.shape)
    x = _parsed(x, dtype) if x.dtype == STRING else _native(x)
    if dtype == _POWERS_OF_TWO:
        return _power_of_two(x, saturate, round_mode)
    if dtype.name.startswith("float8") and saturate:
        _, largest = _float_range(dtype)
        x = np.clip(x, -largest, largest)
    return np.asarray(x).astype(dtype)


def _float_range(dtype: DType) -> tuple[float, float]:
    limits = ml_dtypes.finfo(dtype)  # type: ignore[no-untyped-call]
    return float(limits.min), float(limits.max)


def _native(x: Array) -> Array:
    """The same numbers in one of numpy's own types: ml_dtypes has no casts among its own."""
    return x.astype(INT64) if "int" in x.dtype.name and x.dtype.kind not in "iu" else widened(x)


def _text(number: float) -> str:
    """A number as onnxruntime writes it."""
    if not isinstance(number, float):
        return str(int(number))
    if math.isfinite(number):
        return f"{number:.8g}"
    return "NaN" if math.isnan(number) else str(number).upper()


def _parsed(x: Array, dtype: DType) -> Array:
    if "int" in dtype.name or dtype == BOOL:
        wide = dtype if dtype == np.uint64 else INT64
        return np.array([_integer(text) for text in x.flat], wide).reshape(x.shape)
    return np.array([float(text) for text in x.flat], FLOAT64).reshape(x.shape)


def _integer(text: str) -> int:
    try:
        return int(text)
    except ValueError:
        return int(float(text))


def _power_of_two(x: Array, saturate: bool, round_mode: str) -> Array:
    size = np.abs(x.astype(FLOAT64))
    least, greatest = _float_range(_POWERS_OF_TWO)
    inside = np.clip(size, least, greatest)
    mantissa, exponent = np.frexp(inside)
    power = np.ldexp(np.where(mantissa >= _ROUNDS_UP_FROM[round_mode], 1.0, 0.5), exponent)
    fits = ~np.isnan(size) if saturate else inside == size
    # The byte is the exponent's offset from the least, and all ones for NaN.
    codes = np.where(fits, np.log2(power / least), 255).astype(np.uint8)
    powers: Array = codes.view(_POWERS_OF_TWO)
    return powers


def bit_width(dtype: DType) -> int:
    """Types below 8 bits take a byte in numpy, and less in a file."""
    if dtype.itemsize > 1 or dtype == BOOL:
        return 8 * dtype.itemsize
    return int((ml_dtypes.iinfo if "int" in dtype.name else ml_dtypes.finfo)(dtype).bits)
