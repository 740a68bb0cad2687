"""Resizing to given sizes, or by scales."""

from __future__ import annotations

import enum
import math
import operator
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from shapeinfer.dims import Real, Size, all_of, any_of, ceil_div, implies, maximum, minimum, same
from shapeinfer.dims.reals import FLOAT32_EXACT, InexactError, Precision
from shapeinfer.graph import Array, Op
from shapeinfer.ops.shared.resampling import Sampling, Stretch
from shapeinfer.solver import Rules, Solver, Tensor
from shapeinfer.solver.records import Rejected
from shapeinfer.solver.rounding import EITHER_WAY, disputed_product, is_positive

_MOST_TOP, _MOST_BOTTOM = 256, 4096  # of the fraction that a scale is read as
# Below this, two roundings to float32 move `top / bottom` by less than `1 / bottom`.
_SAFE_NUMERATOR = FLOAT32_EXACT // 4


class Aspect(enum.Enum):
    """Keep the aspect ratio, and read the sizes as bounds."""

    NOT_LARGER = enum.auto()
    NOT_SMALLER = enum.auto()


@dataclass(frozen=True)
class Resize(Op):
    """To `sizes`, or by `scales`. Each has an entry for each of `axes`; empty counts as absent."""

    sampling: Sampling
    axes: tuple[int, ...] = ()  # empty: all
    aspect: Aspect | None = None

    def rules(
        self,
        s: Solver,
        x: Tensor,
        roi: Tensor | None,
        scales: Tensor | None,
        sizes: Tensor | None,
        y: Tensor,
    ) -> Rules:
        s.equals(y.dtype, x.dtype)
        s.equals(y.rank, x.rank)
        target = sizes or scales
        if target is None:
            s.reject("it needs scales or sizes")
        if scales and sizes:
            if (yield s.given(any_of(sizes.size >= 1, scales.size == 0))):
                s.require(scales.size == 0, "it takes scales or sizes, and not both")
            else:
                target = scales
        count = len(self.axes) or x.rank
        s.equals(s.shape(target, 1)[0], count, "each resized axis has one scale or size")
        if roi and self.sampling.crops:
            s.require(implies(roi.size > 0, roi.size == 2 * count), "each axis has two bounds")
        dims = list((yield s.given(x.shape)))
        axes = s.axes(self.axes or range(len(dims)), len(dims))
        old = [dims[axis] for axis in axes]
        wanted = yield s.given(target.elements)
        if target is scales:
            new = [_scaled(s, target, k, size, wanted[k]) for k, size in enumerate(old)]
        else:
            new = self._sized(s, old, [s.new_dim(size) for size in wanted])
        for axis, size in zip(axes, new):
            dims[axis] = size
        s.equals(y.shape, dims)

    def _sized(self, s: Solver, old: list[Size], wanted: list[Size]) -> list[Size]:
        if self.aspect is not None:
            return _in_proportion(s, old, wanted, self.axes or range(len(old)), self.aspect)
        for a, b in zip(old, wanted):
            both_or_neither = all_of(implies(a >= 1, b >= 1), implies(b >= 1, a >= 1))
            s.require(same(a, b) or both_or_neither, "size {} cannot be resized to {}", a, b)
        return wanted

    def eval(
        self,
        x: Array,
        roi: Array | None = None,
        scales: Array | None = None,
        sizes: Array | None = None,
    ) -> Array:
        axes = [range(x.ndim)[axis] for axis in self.axes or range(x.ndim)]
        old = np.array([x.shape[axis] for axis in axes])
        factors: list[Any] = [None] * len(axes)
        if sizes is None or not sizes.size:
            if scales is None or not (scales > 0).all():
                raise ValueError("it needs sizes, or positive scales")
            factors, sizes = scales.tolist(), old.astype(np.float32) * scales
        elif self.aspect is not None:
            factor = (min if self.aspect is Aspect.NOT_LARGER else max)(sizes / old)
            factors, sizes = [factor] * len(axes), old * factor + 0.5
        elif ((old == 0) != (sizes == 0)).any():
            raise ValueError("an axis must be empty both before and after, or neither")
        regions = [(0.0, 1.0)] * len(axes)
        if roi is not None and roi.size and self.sampling.crops:
            regions = roi.astype(float).reshape(2, -1).T.tolist()
        stretches = {
            axis: Stretch(x.shape[axis], int(size), factor, *region)
            for axis, size, factor, region in zip(axes, sizes, factors, regions, strict=True)
        }
        return self.sampling.resample(x, stretches)


def _scaled(s: Solver, scales: Tensor, index: int, size: Size, scale: float | Real | None) -> Size:
    """`floor(size * scale)`, in whichever float type a runtime multiplies."""
    if isinstance(scale, float) and not 0 < scale < math.inf:
        s.reject("the scale {} must be positive", scale)
    try:
        if isinstance(scale, Real):
            if scale.precision is not Precision.APPROXIMATE:
                s.rely_on(scale)
                s.require(scale.top >= 1, "a scale must be positive")
            elif not is_positive(s, scale):
                s.may_fail("each scale in {} must be positive", scales)
            return _scaled_by_formula(s, size, scale)
        if scale is not None:
            return _scaled_by_number(s, size, scale)
    except InexactError:
        pass
    s.may_fail("each scale in {} must be positive", scales)
    return s.data_dim(key=(scales, index, size))


def _scaled_by_number(s: Solver, size: Size, scale: float) -> Size:
    if scale == 1:
        return size
    if isinstance(size, int):
        products = [scale * size, float(np.float32(scale) * np.float32(size))]
        return _between(s, min(map(int, products)), max(map(int, products)))
    meant = Fraction(scale).limit_denominator(_MOST_BOTTOM)
    if meant == scale or meant.numerator > _MOST_TOP or np.float32(meant) != scale:
        return _scaled_by_formula(s, size, Real.of(scale))
    nearly = Real(meant.numerator, meant.denominator, precision=Precision.ROUNDED)
    return _scaled_by_formula(s, size, nearly, rounded_up=scale > meant)


def _scaled_by_formula(s: Solver, size: Size, scale: Real, rounded_up: bool = False) -> Size:
    if scale.precision is not Precision.ROUNDED:
        with suppress(InexactError):
            product = Real(size).stored_in(FLOAT32_EXACT) * scale
            if not product.precision:
                return s.whole(product)
        return disputed_product(s, size, scale, FLOAT32_EXACT)
    top = size * scale.top
    high = s.whole(Real(top, scale.bottom, provisos=(*scale.provisos, top < _SAFE_NUMERATOR)))
    # A scale that was rounded down may leave a whole product just short of its integer.
    return high if rounded_up else _between(s, s.simplify((top - 1) // scale.bottom), high)


def _in_proportion(
    s: Solver, old: list[Size], wanted: list[Size], axes: Sequence[int], aspect: Aspect
) -> list[Size]:
    for size in old:
        if not s.require(size >= 1, "an axis of size {} has no aspect ratio to keep", size):
            raise Rejected
    pick = minimum if aspect is Aspect.NOT_LARGER else maximum
    ratios, new = list(zip(wanted, old)), []
    heeded = [ratio for ratio, axis in zip(ratios, axes) if axis >= 0]
    least = pick(*(size for size, _ in heeded or ratios))
    s.may_fail("onnxruntime refuses a scale of 0", unless=least >= 1)
    for size, axis in zip(old, axes):
        results, note = _times_ratio(size, ratios, pick), EITHER_WAY
        if len(heeded) < len(ratios):
            results += _times_ratio(size, heeded, pick) if axis >= 0 else [size]
            note = "onnxruntime skips negative axes when it keeps the aspect ratio"
        new.append(_between(s, s.simplify(minimum(*results)), s.simplify(maximum(*results)), note))
    return new


def _times_ratio(
    size: Size, ratios: list[tuple[Size, Size]], pick: Callable[..., Size]
) -> list[Size]:
    """Two sizes between which `size` times the picked ratio lies, once it is rounded."""
    numbers = [(a, b) for a, b in ratios if isinstance(a, int) and isinstance(b, int)]
    if isinstance(size, int) and len(numbers) == len(ratios):
        products = (np.float32(a) / np.float32(b) * np.float32(size) for a, b in numbers)
        exact = ((2 * size * a + b) // (2 * b) for a, b in numbers)
        return [pick(*exact), pick(*(int(float(product) + 0.5) for product in products))]
    return [
        pick(*(a if same(size, b) else divide(size * a, b) for a, b in ratios))
        for divide in (operator.floordiv, ceil_div)
    ]


def _between(s: Solver, low: Size, high: Size, note: str = EITHER_WAY) -> Size:
    return high if same(low, high) else s.rounded_dim(low, high, note)
