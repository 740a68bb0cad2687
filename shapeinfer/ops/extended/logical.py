"""Tests and choices whose shapes follow other rules than numpy's broadcasting."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from shapeinfer.dims import Cond, Dim, all_of, any_of
from shapeinfer.graph import BOOL, STRING, Array, Fact, Op
from shapeinfer.graph.facts import pack
from shapeinfer.ops.logical import Comparison, Where
from shapeinfer.solver import Rules, Solver, Tensor


@dataclass(frozen=True)
class SelectRows(Where):
    """Nothing broadcasts, but the test may be one for all, or one for each row."""

    def rules(self, s: Solver, test: Tensor, yes: Tensor, no: Tensor, y: Tensor) -> Rules:
        s.equals(test.dtype, BOOL)
        s.like(no, yes)
        s.like(y, yes)
        tests, dims = yield s.given(test.shape, yes.shape)
        wanted = dims[: len(tests)] if len(tests) <= 1 else dims
        s.equals(tests, wanted, "there must be one test for each element, or for each row")

    def eval(self, test: Array, yes: Array, no: Array) -> Any:
        return np.where(_by_rows(test, yes), yes, no)

    def values(self, s: Solver, *arrays: Array) -> Any:
        return super().values(s, _by_rows(*arrays[:2]), *arrays[1:])


def _by_rows(test: Array, x: Array) -> Array:
    return test.reshape(test.shape + (1,) * (x.ndim - test.ndim))


@dataclass(frozen=True)
class LenientComparison(Comparison):
    """Tensors that do not broadcast are unequal as a whole, and the result is then a scalar."""

    def rules(self, s: Solver, a: Tensor, b: Tensor, y: Tensor) -> Rules:
        s.equals(y.dtype, BOOL)
        left, right = yield s.given(a.shape, b.shape)
        pairs = zip(reversed(left), reversed(right))
        if (yield s.given(all_of(*(any_of(m == n, m == 1, n == 1) for m, n in pairs)))):
            yield from super().rules(s, a, b, y)
        else:
            s.equals(y.value, np.array(self.relation == "!="))

    def eval(self, a: Array, b: Array) -> Any:
        if all(m == n or 1 in (m, n) for m, n in zip(reversed(a.shape), reversed(b.shape))):
            return super().eval(a, b)
        return np.array(self.relation == "!=")


@dataclass(frozen=True)
class Truth(Op):
    """Whether a scalar is not zero, or any other tensor is not empty."""

    def rules(self, s: Solver, x: Tensor, y: Tensor) -> Rules:
        s.equals(y, Fact(BOOL, ()))
        if dims := (yield s.given(x.shape)):
            test = all_of(*(dim >= 1 for dim in dims))
        else:
            (test,) = yield s.given(x.elements)
        if isinstance(test, Cond | Dim | int | float):
            s.equals(y.value, pack([test if isinstance(test, Cond) else test != 0], (), BOOL))

    def eval(self, x: Array) -> Array:
        return np.array(x.size > 0 if x.ndim else x.item() != ("" if x.dtype == STRING else 0))
