"""One formula as integer ops on the dims of tensors."""

from __future__ import annotations

import math
from collections import ChainMap, Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import reduce
from typing import Any

import numpy as np

from shapeinfer.dims import Cond, Dim, Size, Symbol, Test, bounds, maximum, product
from shapeinfer.dims.expr import Atom, Choice, Compare, Extremum, Junction, Quotient, from_terms
from shapeinfer.dims.factoring import divide_exactly, factorize
from shapeinfer.dims.logic import cases
from shapeinfer.graph import INT64, Op
from shapeinfer.ops.arithmetic import Add, Div, FloorDiv, Max, Min, Mod, Mul, Sub
from shapeinfer.ops.axes import AddAxes, RemoveAxes
from shapeinfer.ops.gathering import Gather
from shapeinfer.ops.logical import And, Comparison, Not, Or, Where
from shapeinfer.ops.sources import ShapeOf
from shapeinfer.rewrite.patch import Ref
from shapeinfer.rewrite.recipes import Recipe, Recipes, UnspeakableError
from shapeinfer.rewrite.symbols import revealed
from shapeinfer.solution.sizes import Sizes

LARGEST_COEFFICIENT = 2**31  # with larger ones, a step could overflow though the result fits
HEAVIEST_FORMULA = 120  # operators and operands


class Arithmetic:
    """Plans sizes as int64 tensors of one element. No plan divides by 0, whatever the sizes."""

    def __init__(self, recipes: Recipes, sizes: Sizes | None, outer: Arithmetic | None = None):
        self.recipes = recipes
        self.sizes = sizes
        self.dims: ChainMap[Dim, tuple[Ref, int]] = outer.dims.new_child() if outer else ChainMap()
        self._symbols: ChainMap[Symbol, Dim] = outer._symbols.new_child() if outer else ChainMap()
        self._plans: ChainMap[tuple[Any, int], Recipe] = (
            outer._plans.new_child() if outer else ChainMap()
        )
        self._failed: set[tuple[Any, int]] = set()  # until more is revealed

    def reveal(self, tensor: Ref, dims: Sequence[Size | None]) -> None:
        """Let formulas read these dims from the tensor's shape."""
        for axis, dim in enumerate(dims):
            if isinstance(dim, Dim):
                self.dims.setdefault(dim, (tensor, axis))
        self._failed.clear()
        before = -1
        while before < len(self._symbols):
            before = len(self._symbols)
            for dim in self.dims:
                if symbol := revealed(dim, self._symbols):
                    self._symbols[symbol] = dim

    def knows(self, dim: Dim) -> bool:
        return dim in self.dims or all(symbol in self._symbols for symbol in dim.symbols)

    def remember(self, formula: Dim | Cond, rank: int, recipe: Recipe) -> None:
        """Note a way to the formula, as a tensor of rank 0 or 1."""
        self._plans[formula, rank] = recipe
        self._failed.clear()

    def plan(self, formula: Size | Test, rank: int) -> Recipe:
        """An int64 or a bool, of rank 0 or 1."""
        if not isinstance(formula, Dim | Cond):
            if abs(formula) > LARGEST_COEFFICIENT:
                raise UnspeakableError
            dtype = bool if isinstance(formula, bool) else INT64
            return self.recipes.given(np.full((1,) * rank, formula, dtype))
        ways = []
        if (key := (formula, rank)) not in self._plans and key not in self._failed:
            try:
                self._plans[key] = self._new_plan(formula, rank)
            except UnspeakableError:
                self._failed.add(key)
        if (other := self._plans.get((formula, 1 - rank))) and other.result:
            ways.append(self.recipes.of(AddAxes((0,)) if rank else RemoveAxes((0,)), other))
        if best := self.recipes.cheapest([self._plans.get((formula, rank)), *ways]):
            return best
        raise UnspeakableError

    def _new_plan(self, formula: Dim | Cond, rank: int) -> Recipe:
        if isinstance(formula, Dim) and formula in self.dims:
            tensor, axis = self.dims[formula]
            source, of = self.recipes.given(tensor), self.recipes.of
            if rank:
                return of(ShapeOf(axis, axis + 1), source)
            return of(Gather(), of(ShapeOf(), source), axis)
        if formula.weight > HEAVIEST_FORMULA:
            raise UnspeakableError
        if isinstance(formula, Cond):
            return self._test(formula, rank)
        if formula.atom:
            return self._atom(formula.atom, rank)
        plans = []
        for op, *operands in (*self._splits(formula), *_remainders(formula), *_choices(formula)):
            with suppress(UnspeakableError):
                plans.append(self._apply(op, rank, *operands))
        if (best := self.recipes.cheapest(plans)) is None:
            raise UnspeakableError
        return best

    def _apply(self, op: Op, rank: int, *operands: Any) -> Recipe:
        """An operand is a formula, or a tuple of an op and its operands."""
        plans = (
            self._apply(x[0], rank, *x[1:]) if isinstance(x, tuple) else self.plan(x, rank)
            for x in operands
        )
        return self.recipes.of(op, *plans)

    def _splits(self, dim: Dim) -> Iterator[tuple[Op, Size, Size]]:
        """Ways to write a polynomial as one op on two simpler ones."""
        for known in self.dims:
            if known.terms == dim.terms:
                yield Add(), known, dim.const - known.const
                return
        content, factors = factorize(dim)
        if content not in (1, -1):
            yield Mul(), product(factors), content
        elif len(factors) > 1:
            yield Mul(), factors[0], content * product(factors[1:])
        plus = from_terms(dim.table, {m: c for m, c in dim.terms.items() if c > 0})
        if not isinstance(plus, Dim):
            yield Sub(), dim.const, dim.const - dim
        elif dim.const:
            yield Add(), dim - dim.const, dim.const
        elif plus is not dim:
            yield Sub(), plus, plus - dim
        elif len(dim.terms) > 1 and len(factors) == 1 and content == 1:
            atom, _ = Counter(a for m in dim.terms for a in dict.fromkeys(m)).most_common(1)[0]
            part = from_terms(dim.table, {m: c for m, c in dim.terms.items() if atom in m})
            yield Add(), part, dim - part

    def _atom(self, atom: Atom, rank: int) -> Recipe:
        if isinstance(atom, Quotient):
            return self._quotient(atom.top, atom.bottom, rank)
        if isinstance(atom, Extremum):
            return self._apply(Max() if atom.is_max else Min(), rank, *atom.args)
        if isinstance(atom, Choice):
            return self._apply(Where(), rank, atom.test, atom.yes, atom.no)
        if not isinstance(atom, Symbol) or (dim := self._symbols.get(atom)) is None:
            raise UnspeakableError
        factor = dim.terms[atom,]
        rest, plan = dim - factor * atom.dim, self.plan(dim, rank)
        if isinstance(rest, Dim) or rest:
            plan = self.recipes.of(Sub(), plan, self.plan(rest, rank))
        return plan if factor == 1 else self.recipes.of(Div(), plan, self.plan(factor, rank))

    def _quotient(self, top: Size, bottom: Size, rank: int) -> Recipe:
        """Integer division truncates, which is right for a quotient that is not negative."""
        if (least := bounds(bottom)[0]) < 0 and not self._proves(bottom >= 0):
            raise UnspeakableError
        divisor = bottom if least >= 1 else maximum(bottom, 1)
        if self._proves(top >= 0) or divide_exactly(top, bottom) is not None:
            return self._apply(Div(), rank, top, divisor)
        if isinstance(bottom, int) and (low := bounds(top)[0]) > -math.inf:
            shift = -(int(low) // bottom)
            return self._apply(Sub(), rank, (Div(), top + shift * bottom, bottom), shift)
        return self._apply(FloorDiv(), rank, top, divisor)

    def _proves(self, test: Test) -> bool:
        return test is True or (self.sizes is not None and self.sizes.proves(test))

    def _test(self, test: Cond, rank: int) -> Recipe:
        of = self.recipes.of
        if isinstance(test, Junction):
            parts = [self.plan(part, rank) for part in test.parts]
            return reduce(lambda a, b: of(And() if test.is_and else Or(), a, b), parts)
        assert isinstance(test, Compare)
        dim = test.dim + 1 if test.relation == ">=" else test.dim
        assert isinstance(dim, Dim)
        left = from_terms(dim.table, {m: c for m, c in dim.terms.items() if c > 0})
        left = left if isinstance(left, Dim) else dim.const
        plan = self._apply(
            Comparison(">" if test.relation == ">=" else "=="), rank, left, left - dim
        )
        return of(Not(), plan) if test.relation == "!=" else plan


def _remainders(dim: Dim) -> Iterator[tuple[Any, ...]]:
    """The normal form has `x % m` as `x - m * (x // m)`."""
    for (atom, *others), factor in dim.terms.items():
        if isinstance(atom, Quotient) and not others and abs(factor) > 1:
            rest, modulus = dim - factor * atom.dim, abs(factor)
            for x in (rest, rest - dim.const) if isinstance(rest, Dim) else ():
                if isinstance(gap := dim - x % modulus, int):
                    yield (Add(), (Mod(), x, modulus), gap) if gap else (Mod(), x, modulus)
                if isinstance(gap := dim + -x % modulus, int):
                    yield Sub(), gap, (Mod(), -x, modulus)


def _choices(dim: Dim) -> Iterator[tuple[Any, ...]]:
    if split := cases(dim):
        yield Where(), *split
