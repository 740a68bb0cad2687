"""Comparisons, boolean algebra, and the choice between two tensors."""

from __future__ import annotations

import operator
from dataclasses import dataclass
from typing import Any

import numpy as np

from shapeinfer.dims import Cond, Real, Test, all_of, any_of, choose, negate
from shapeinfer.dims.reals import InexactError
from shapeinfer.graph import BOOL, Array
from shapeinfer.ops.elementwise import Binary, Elementwise, Unary
from shapeinfer.ops.shared.relations import broadcast
from shapeinfer.solver import Rules, Solver, Tensor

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

    def on_formulas(self, s: Solver, test: Test, yes: Any, no: Any) -> Any:
        if isinstance(test, bool):
            return yes if test else no
        if isinstance(yes, Real | float):
            raise InexactError
        return _either(test, yes, no) if isinstance(yes, Cond | bool) else choose(test, yes, no)
