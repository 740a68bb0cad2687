"""Ops that fold axes, whole or as running totals."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any

import numpy as np
from ml_dtypes import finfo

from shapeinfer.dims import Size, any_of, choose, product, same
from shapeinfer.dims.reals import InexactError
from shapeinfer.graph import BOOL, INT64, Array, DType, Op, Shape
from shapeinfer.graph.facts import pack
from shapeinfer.ops.arithmetic import Add, Max, Min, Mul
from shapeinfer.ops.elementwise import Elementwise
from shapeinfer.ops.logical import And, Or
from shapeinfer.ops.shared.numerics import log_sum_exp, widened
from shapeinfer.solver import Index, Probe, Rules, Solver, Tensor


def _extremes(dtype: DType) -> tuple[Any, Any]:
    if dtype == BOOL:
        return False, True
    return (np.iinfo(dtype).min, np.iinfo(dtype).max) if dtype.kind in "iu" else (-np.inf, np.inf)


def _mean(x: Array, axis: tuple[int, ...], keepdims: bool) -> Any:
    return np.sum(x, axis, keepdims=keepdims) / np.prod([x.shape[a] for a in axis], dtype=int)


# Each takes the array, and numpy's `axis` and `keepdims`.
_KERNELS: dict[str, Callable[..., Any]] = {
    "sum": np.sum,
    "prod": np.prod,
    "mean": _mean,
    "max": lambda x, **where: np.max(x, initial=_extremes(x.dtype)[0], **where),
    "min": lambda x, **where: np.min(x, initial=_extremes(x.dtype)[1], **where),
    "all": np.all,
    "any": np.any,
    "l1": lambda x, **where: np.sum(np.abs(x), **where),
    "l2": lambda x, **where: np.sqrt(np.sum(np.square(x), **where)),
    "sum_square": lambda x, **where: np.sum(np.square(x), **where),
    "log_sum": lambda x, **where: np.log(np.sum(x, **where)),
    "log_sum_exp": log_sum_exp,
}
_SQUARING = ("l2", "sum_square")
# The ops that fold formulas, for numbers and for bools.
_FOLDS: dict[str, Elementwise] = {"sum": Add(), "prod": Mul(), "max": Max(), "min": Min()}
_BOOL_FOLDS: dict[str, Elementwise] = {"all": And(), "min": And(), "any": Or(), "max": Or()}


@dataclass(frozen=True)
class Reduce(Op):
    """`kind` is a key of `_KERNELS`.

    No axes, or an empty list of them, mean every axis; with `empty_is_noop` they mean none.
    """

    kind: str
    keep_dims: bool = True
    empty_is_noop: bool = False
    follows_values = True

    def rules(self, s: Solver, x: Tensor, axes: Tensor | None, y: Tensor) -> Rules:
        s.equals(y.dtype, x.dtype)
        listed: list[Any] = []

        def ranks() -> None:
            if self.keep_dims:
                s.equals(y.rank, x.rank)
            elif listed and _are_distinct(listed):
                s.equals(x.rank, y.rank + len(listed))

        listed += (yield s.given(axes and axes.elements, meanwhile=ranks)) or []
        if not listed and self.empty_is_noop:
            s.equals(y.shape, x.shape)
            return
        if not listed and not self.keep_dims:
            s.equals(y.shape, [])
        dims = yield s.given(x.shape, meanwhile=ranks)
        if not all(isinstance(axis, int) for axis in listed):
            if self.keep_dims or len(listed) == 1:
                s.equals(y.shape, self._at_run_time(s, dims, listed))
                return
            listed = yield s.given(listed)
        gone = {s.axis(axis, len(dims)) for axis in listed or range(len(dims))}
        s.equals(y.shape, _reduced(dims, gone, self.keep_dims))
        is_total = self.kind == "sum" and len(gone) == len(dims)
        if is_total and not s.can_name_elements(x) and (count := s.counted_flags(x)) is not None:
            s.equals(y.value, pack([count], (1,) * len(dims) * self.keep_dims, INT64))

    def _at_run_time(self, s: Solver, dims: Shape, axes: list[Size]) -> list[Size]:
        """The result's dims, as formulas of axes that are no constants."""
        rank = len(dims)
        for axis in axes:
            s.require(axis < rank, "axis {} is out of range for rank {}", axis, rank)
            s.require(axis >= -rank, "axis {} is out of range for rank {}", axis, rank)
        places = [choose(axis < 0, axis + rank, axis) for axis in axes]
        if self.keep_dims:
            return [choose(any_of(*(p == i for p in places)), 1, d) for i, d in enumerate(dims)]
        return [choose(places[0] > i, dims[i], dims[i + 1]) for i in range(rank - 1)]

    def element_at(self, p: Probe, index: Index, x: Tensor, axes: Tensor | None, y: Tensor) -> Any:
        dims, listed = p.dims(x), p.numbers(axes) if axes else []
        gone = {a % len(dims) for a in listed or range(0 if self.empty_is_noop else len(dims))}
        kept = iter(at for a, at in enumerate(index) if not (self.keep_dims and a in gone))
        own = [None if axis in gone else next(kept) for axis in range(len(dims))]
        count = product(dims[axis] for axis in gone)
        if self.kind == "sum":
            exact = p.added(x, own, count) if len(gone) == 1 else None
            return p.totalled(x, own, count) if exact is None else exact
        if self.kind in ("min", "max") and p.proves(count >= 1):
            return p.greatest(x, own, self.kind == "max")
        return None

    def _axes(self, x: Array, axes: Array | None) -> tuple[int, ...]:
        if axes is None or not axes.size:
            return () if self.empty_is_noop else tuple(range(x.ndim))
        return tuple(sorted({range(x.ndim)[int(axis)] for axis in axes.flat}))

    def eval(self, x: Array, axes: Array | None = None) -> Any:
        y = _KERNELS[self.kind](widened(x), axis=self._axes(x, axes), keepdims=self.keep_dims)
        return np.asarray(y).astype(x.dtype)

    def is_disputed(self, x: Array, axes: Array | None = None) -> bool:
        """Floats round by the order of the terms. Integers wrap, or are clamped, or are doubles."""
        if x.dtype == BOOL or self.kind in ("min", "max") or not x.size:
            return False
        gone, terms = self._axes(x, axes), np.abs(x.astype(float))
        if x.dtype.kind in "iu":
            limit = min(int(np.iinfo(x.dtype).max), 2**53 - 1)
        elif math.prod(x.shape[axis] for axis in gone) <= 2 or not np.isfinite(terms).all():
            return False
        else:
            limit = 2 ** (finfo(x.dtype).nmant + 1)  # type: ignore[no-untyped-call]
            steps = _last_bits(terms)
            terms = terms / (steps if self.kind == "prod" else steps.min())
        total = np.prod if self.kind == "prod" else np.sum
        with np.errstate(over="ignore"):
            most = total(np.maximum(terms, 1) ** (2 if self.kind in _SQUARING else 1), gone)
        return bool(np.any(most > limit))

    def values(self, s: Solver, x: Array, axes: Array | None) -> Any:
        y = s.result
        fold = (_BOOL_FOLDS if y.dtype == BOOL else _FOLDS).get(self.kind)
        is_float = not (y.is_integer or y.dtype == BOOL)
        if fold is None or (is_float and not same(y.size, 1)):
            raise InexactError
        gone = self._axes(x, axes)
        shape: Any = y.shape
        rows = np.moveaxis(x, gone, range(len(gone))).reshape(-1, math.prod(shape))
        # A float formula goes first, since it keeps track of whether each step is exact.
        ordered = (sorted(row, key=lambda e: isinstance(e, float)) for row in rows.T.tolist())
        folded = [reduce(partial(fold.on_formulas, s), row) for row in ordered]
        return pack(folded, shape, None)


def _last_bits(x: Array) -> Array:
    """The worth of each double's lowest bit that is set, and 1 for 0."""
    fractions, exponents = np.frexp(np.where(x == 0, 1, x))
    digits = np.ldexp(fractions, 53).astype(INT64)
    return np.asarray(np.ldexp((digits & -digits).astype(float), exponents - 53))


def _are_distinct(axes: Sequence[Size]) -> bool:
    """Whether no two of the axes are one, whatever the rank."""
    numbers = {axis for axis in axes if isinstance(axis, int)}
    one_sign = len({axis < 0 for axis in numbers}) == 1
    return len(axes) == 1 or (len(numbers) == len(axes) and one_sign)


def _reduced(dims: Shape, gone: set[int], keep_dims: bool) -> list[Size]:
    return [1 if a in gone else dim for a, dim in enumerate(dims) if keep_dims or a not in gone]


@dataclass(frozen=True)
class ArgReduce(Op):
    """The position of the greatest element along `axis`, or of the least."""

    is_max: bool
    axis: int = 0
    keep_dims: bool = True
    last_wins: bool = False
    dtype: DType = INT64
    follows_values = True

    def rules(self, s: Solver, x: Tensor, y: Tensor) -> Rules:
        s.equals(y.dtype, self.dtype)
        s.equals(x.rank, y.rank + (0 if self.keep_dims else 1))
        dims = yield s.given(x.shape)
        axis = s.axis(self.axis, len(dims))
        s.equals(y.shape, _reduced(dims, {axis}, self.keep_dims))
        searchable = any_of(dims[axis] >= 1, *(dim == 0 for dim in y.shape))
        s.require(searchable, "an empty axis has no greatest or least element")

    def element_at(self, p: Probe, index: Index, x: Tensor, y: Tensor) -> Any:
        return p.within(0, p.dims(x)[self.axis] - 1)

    def values(self, s: Solver, x: Array) -> Any:
        raise InexactError  # numpy's search goes on past a comparison that is undecided

    def eval(self, x: Array) -> Any:
        find = np.argmax if self.is_max else np.argmin
        ordered = np.flip(x, self.axis) if self.last_wins else x
        found = np.asarray(find(widened(ordered), self.axis, keepdims=self.keep_dims))
        return np.asarray(x.shape[self.axis] - 1 - found if self.last_wins else found, self.dtype)


# The function that joins two elements, and the result of joining none.
_SCANS: dict[str, tuple[np.ufunc, float]] = {
    "sum": (np.add, 0),
    "prod": (np.multiply, 1),
    "log_sum_exp": (np.logaddexp, -np.inf),
}


@dataclass(frozen=True)
class Cumulative(Op):
    """Running totals along an axis. `kind` is a key of `_SCANS`."""

    kind: str
    exclusive: bool = False
    reverse: bool = False
    follows_values = True

    def rules(self, s: Solver, x: Tensor, axis: Tensor, y: Tensor) -> None:
        s.like(y, x)
        s.equals(axis.size, 1, "the axis is one number")
        s.each_within(
            axis, -x.rank, x.rank - 1, "the axes {} to {} must be those of rank {}", x.rank
        )

    def element_at(self, p: Probe, index: Index, x: Tensor, axis: Tensor, y: Tensor) -> Any:
        along = p.numbers(axis)[0] % len(index)
        before = p.dims(x)[along] - 1 - index[along] if self.reverse else index[along]
        own = [None if a == along else at for a, at in enumerate(index)]
        return p.totalled(x, own, before + (not self.exclusive)) if self.kind == "sum" else None

    def eval(self, x: Array, axis: Array) -> Any:
        join, nothing = _SCANS[self.kind]
        step = -1 if self.reverse else 1
        totals = join.accumulate(np.moveaxis(widened(x), int(axis.item()), 0)[::step])
        if self.exclusive:
            totals = np.concatenate([np.full_like(totals[:1], nothing), totals[:-1]])
        return np.moveaxis(totals[::step], 0, int(axis.item())).astype(x.dtype)

    def values(self, s: Solver, x: Array, axis: Array) -> Any:
        if not s.result.is_integer:
            raise InexactError
        return self.eval(x, axis)
