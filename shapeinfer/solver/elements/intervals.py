"""Floats that are known only to lie between two numbers."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from shapeinfer.graph import DType

_ULPS = 8  # by which runtimes may differ from numpy in a function such as the logarithm


class Between(NamedTuple):
    """A finite float. One that may be infinite or no number is None instead."""

    low: float
    high: float


def image(
    kernel: Callable[..., Any], operands: Sequence[Between | None], dtypes: Sequence[DType | None]
) -> Between | None:
    """What a function gives that is monotone in each operand on either side of 0."""
    points = [[None] if x is None else [*x, 0] if x.low < 0 < x.high else x for x in operands]
    with np.errstate(all="ignore"):
        results = [
            np.asarray(kernel(*(n if n is None else np.array(n, d) for n, d in zip(row, dtypes))))
            for row in product(*points)
        ]
        numbers = np.array(results, np.float64)
        if not np.isfinite(numbers).all() or results[0].dtype.kind != "f":
            return None
    low, high = float(numbers.min()), float(numbers.max())
    slack = _ULPS * float(np.finfo(results[0].dtype).eps)
    return Between(low - slack * abs(low), high + slack * abs(high))
