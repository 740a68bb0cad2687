"""Comparisons, boolean algebra, and the choice between two tensors."""

from __future__ import annotations

import operator
from dataclasses import dataclass
from typing import Any

import numpy as np

from shapeinfer.dims import Cond, Dim, Real, Test, all_of, any_of, choose, negate
from shapeinfer.dims.reals import InexactError
from shapeinfer.graph import BOOL, STRING, Array, Fact, Op
from shapeinfer.graph.facts import pack
from shapeinfer.ops.elementwise import Binary, Elementwise, Unary
from shapeinfer.ops.shared.relations import broadcast
from shapeinfer.solver import Index, Probe, Rules, Solver, Tensor

_RELATIONS = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


def _either(test: Test, yes: Test, no: Test) -> Test:
    return any_of(all_of(test, yes), all_of(negate(test), no))


@dataclass(frozen=True)
class Comparison(Binary):
    relation: str  # as in Python: "==", "<=", ...
    result_dtype = BOOL

    def eval(self, a: Array, b: Array) -> Any:
        return np.asarray(_RELATIONS[self.relation](a, b), BOOL)

    def on_formulas(self, s: Solver, a: Any, b: Any) -> Any:
        if isinstance(a, Cond | bool):
            a, b = choose(a, 1, 0), choose(b, 1, 0)
        elif isinstance(a, Real | float):
            x, y = Real.of(a), Real.of(b)
            if x.precision or y.precision:
                raise InexactError
            s.rely_on(x)
            s.rely_on(y)
            a, b = x.top * y.bottom, y.top * x.bottom
        return _RELATIONS[self.relation](a, b)


@dataclass(frozen=True)
class And(Binary):
    def eval(self, a: Array, b: Array) -> Any:
        return np.logical_and(a, b)

    def on_formulas(self, s: Solver, a: Test, b: Test) -> Test:
        return all_of(a, b)


@dataclass(frozen=True)
class Or(Binary):
    def eval(self, a: Array, b: Array) -> Any:
        return np.logical_or(a, b)

    def on_formulas(self, s: Solver, a: Test, b: Test) -> Test:
        return any_of(a, b)


@dataclass(frozen=True)
class Xor(Binary):
    def eval(self, a: Array, b: Array) -> Any:
        return np.logical_xor(a, b)

    def on_formulas(self, s: Solver, a: Test, b: Test) -> Test:
        return _either(a, negate(b), b)


@dataclass(frozen=True)
class Not(Unary):
    def eval(self, x: Array) -> Any:
        return np.logical_not(x)

    def on_formulas(self, s: Solver, x: Test) -> Test:
        return negate(x)


@dataclass(frozen=True)
class Where(Elementwise):
    def rules(self, s: Solver, test: Tensor, yes: Tensor, no: Tensor, y: Tensor) -> Rules:
        s.equals(test.dtype, BOOL)
        s.same_dtype(yes, no, y)
        yield from broadcast(s, y, test, yes, no)

    def eval(self, test: Array, yes: Array, no: Array) -> Any:
        return np.where(test, yes, no)

    def element_at(self, p: Probe, index: Index, *tensors: Any) -> Any:
        test, yes, no, _ = tensors
        return p.either(
            self._test_at(p, test, index),
            lambda: p.aligned(yes, index),
            lambda: p.aligned(no, index),
        )

    def _test_at(self, p: Probe, test: Tensor, index: Index) -> Any:
        return p.aligned(test, index)

    def on_formulas(self, s: Solver, test: Test, yes: Any, no: Any) -> Any:
        if isinstance(test, bool):
            return yes if test else no
        if isinstance(yes, Real | float):
            raise InexactError
        return _either(test, yes, no) if isinstance(yes, Cond | bool) else choose(test, yes, no)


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

    def _test_at(self, p: Probe, test: Tensor, index: Index) -> Any:
        return p.at(test, index[: len(p.dims(test))])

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
