"""Arithmetic on single elements, which may be formulas of their position or only have bounds."""

from __future__ import annotations

import math
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from shapeinfer.dims import (
    Cond,
    Dim,
    Kind,
    Real,
    Size,
    Test,
    all_of,
    any_of,
    choose,
    negate,
    same,
)
from shapeinfer.dims.expr import Compare
from shapeinfer.dims.logic import conjuncts
from shapeinfer.dims.reals import InexactError, Precision, one_of
from shapeinfer.graph import DType
from shapeinfer.solver.elements.intervals import Between, image
from shapeinfer.solver.elements.quantified import Quantified
from shapeinfer.solver.records import Assumption
from shapeinfer.solver.solver import Solver
from shapeinfer.solver.wrapping import fitted

_LARGEST_SIZE = 2**63 - 1


class Numbers(Solver):
    """A scope in which rules' helpers can be asked, and nothing is demanded."""

    def __init__(self, outer: Solver) -> None:
        super().__init__(outer)
        self.symbols = Quantified(self.knowledge)

    # What the solver's vocabulary means here

    def require(self, test: Test, reason: str, *involved: Any) -> bool:
        return True  # the node has run, or nobody would read its element

    def assume(self, test: Test, reason: str) -> bool:
        """List what makes the bound hold at every position."""
        for part in conjuncts(self.simplify(test)):
            if self.symbols.own(part):
                is_bound = isinstance(part, Compare) and part.relation == ">="
                least = self.symbols.extreme(part.dim, False) if is_bound else None  # type: ignore[union-attr]
                part = least is not None and self.simplify(least >= 0)
            if part is False or self.mentions([part], Kind.VALUE):
                return False
            if isinstance(part, Cond):
                self.assumptions.append(Assumption(part, "arithmetic", reason, self.step))
        return True

    def whole(self, number: Real, up: bool = False) -> Size:
        if number.precision is Precision.APPROXIMATE:
            raise InexactError
        self.rely_on(number)
        return -(-number).floor() if up else number.floor()

    def as_dim(self, size: Size, at_most: Size | None = None) -> Size:
        return size

    # Elements

    def within(self, low: Size | None, high: Size | None) -> Size:
        return self.symbols.within(low, high)

    def either(self, test: Test, yes: Callable[[], Any], no: Callable[[], Any]) -> Any:
        """One of two elements, each of which is read only where it is taken."""
        if not isinstance(test, Cond):
            return yes() if test else no()
        with self.symbols.where(test):
            a = yes()
        with self.symbols.where(negate(test)):
            b = no()
        if isinstance(a, bool | Cond):
            return any_of(all_of(test, a), all_of(negate(test), b))
        if isinstance(a, int | Dim):
            return choose(test, a, b)
        if isinstance(a, Real | float) and isinstance(b, Real | float):
            with suppress(InexactError):
                return one_of(test, a, b)
        first, second = self.between(a), self.between(b)
        return first and second and Between(min(first[0], second[0]), max(first[1], second[1]))

    def between(self, element: Any) -> Between | None:
        if element is None or isinstance(element, Between):
            return element
        if isinstance(element, Cond):
            return Between(0, 1)
        if not isinstance(element, Real | Dim):
            return Between(element, element) if math.isfinite(element) else None
        real = Real.of(element)
        if real.precision is Precision.APPROXIMATE or not isinstance(real.bottom, int):
            return None
        low, high = self.symbols.interval(real.top)
        low, high = max(low, -_LARGEST_SIZE) / real.bottom, min(high, _LARGEST_SIZE) / real.bottom
        if isinstance(element, Dim):
            return Between(low, high)
        # Past its provisos a sum of floats drifts, by no known amount.
        holds = all(self.assume_exact(test) for test in real.provisos)
        slack = 0 if real.precision is Precision.EXACT else 4 / real.limit
        return Between(low - slack * abs(low), high + slack * abs(high)) if holds else None

    def wrapped(self, element: Any, dtype: DType) -> Any:
        """An integer as its type holds it."""
        if dtype.kind not in "iu" or element is None:
            return element
        least, most = int(np.iinfo(dtype).min), int(np.iinfo(dtype).max)
        low, high = self.knowledge.bounds(element)
        if least <= low and high <= most:
            return element
        ends = [self.symbols.extreme(element, up) for up in (False, True)]
        usable = [end for end in ends if end is not None and self.is_formula(end)]
        if len(usable) == 2 and all(same(fitted(self, end, dtype), end) for end in usable):
            return element
        return (element - least) % (most - least + 1) + least if dtype.itemsize < 4 else None

    def cast(self, element: Any, source: DType | None, dtype: DType | None) -> Any:
        if element is None or source is None or dtype is None or dtype.kind not in "iubf":
            return None
        if source == dtype:
            return element
        if isinstance(element, bool | Cond):
            element = choose(element, 1, 0)
        if dtype.kind == "b":
            exact = self._exactly(element)
            return None if exact is None else exact != 0
        if dtype.kind == "f":
            return self._as_float(element, dtype)
        if isinstance(element, int | Dim):
            return self.wrapped(element, dtype)
        whole = self._truncated(element)
        # A float that does not fit gives any number.
        return whole if whole is not None and same(self.wrapped(whole, dtype), whole) else None

    def _exactly(self, element: Any) -> Any:
        if isinstance(element, Real):
            self.rely_on(element)
            return element.top
        return None if isinstance(element, Between) else element

    def _as_float(self, element: Any, dtype: DType) -> Any:
        if isinstance(element, int | float):
            with np.errstate(all="ignore"):
                return np.array(element).astype(dtype).item()
        if not isinstance(element, Between):
            try:
                real = Real.of(element).stored_in(exact_up_to(dtype))
                if dtype.itemsize >= 4 or all(map(self.proves, real.provisos)):
                    return real
            except InexactError:
                pass
        ends = self.between(element)
        return ends and image(lambda x: x.astype(dtype), [ends], [np.dtype(np.float64)])

    def _truncated(self, element: Any) -> Size | None:
        if isinstance(element, Real):
            try:
                return choose(element.top < 0, self.whole(element, True), self.whole(element))
            except InexactError:
                pass
        ends = self.between(element)
        return None if ends is None else self.within(math.trunc(ends.low), math.trunc(ends.high))


def exact_up_to(dtype: DType) -> int:
    return 2 ** (int(np.finfo(dtype).nmant) + 1)  # type: ignore[no-any-return]
