"""Comparisons, their `and`, `or` and `not`, and the conditional formula."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Iterable
from typing import Any

from shapeinfer.dims import extrema, mixing
from shapeinfer.dims.expr import (
    Atom,
    Choice,
    Compare,
    Cond,
    Dim,
    Extremum,
    Junction,
    Quotient,
    Size,
    Test,
    by_serial,
    lone_atom,
    product,
    same,
    total,
)
from shapeinfer.dims.factoring import divide_exactly, factorize
from shapeinfer.dims.intervals import bounds

_CASE_SPLIT_WEIGHT = 60
_CASE_SPLIT_CHOICES = 3


def not_negative(size: Size) -> Test:
    return _cached(_not_negative, size) if isinstance(size, Dim) else bool(size >= 0)


def is_zero(size: Size) -> Test:
    return _cached(_is_zero, size) if isinstance(size, Dim) else bool(size == 0)


def compare(relation: str, size: Size) -> Test:
    """`size >= 0`, `size == 0` or `size != 0`."""
    if relation == ">=":
        return not_negative(size)
    return is_zero(size) if relation == "==" else negate(is_zero(size))


def all_of(*tests: Test) -> Test:
    return junction(True, tests)


def any_of(*tests: Test) -> Test:
    return junction(False, tests)


def implies(premise: Test, conclusion: Test) -> Test:
    return any_of(negate(premise), conclusion)


def negate(test: Test) -> Test:
    if isinstance(test, Junction):
        return _cached(_negated, test)
    if not isinstance(test, Compare):
        return not test
    if test.relation == ">=":
        return not_negative(-test.dim - 1)
    opposite: Compare = test.table.intern(
        Compare, "!=" if test.relation == "==" else "==", test.dim
    )
    return opposite


def _negated(test: Junction) -> Test:
    return junction(not test.is_and, map(negate, test.parts))


def junction(is_and: bool, tests: Iterable[Test]) -> Test:
    parts: dict[Cond, None] = {}
    for test in tests:
        if isinstance(test, Junction) and test.is_and == is_and:
            parts.update(dict.fromkeys(test.parts))
        elif isinstance(test, Cond):
            parts[test] = None
        elif bool(test) != is_and:
            return not is_and
    if len(parts) <= 1:
        return next(iter(parts), is_and)
    if mixing.are_mixed(parts):
        return junction(is_and, mixing.in_one_table(parts))
    cache, key = next(iter(parts)).table.cache, (junction, is_and, *parts)
    found: Test | None = cache.get(key)
    if found is None:
        found = cache[key] = _joined(is_and, parts)
    return found


def _joined(is_and: bool, parts: Collection[Cond]) -> Test:
    needless = _needless(is_and, [part for part in parts if isinstance(part, Compare)])
    if needless is None:
        return not is_and
    kept = [
        part
        for part in parts
        if part not in needless
        and not (isinstance(part, Junction) and any(inner in parts for inner in part.parts))
    ]
    if len(kept) == 1:
        return kept[0]
    joined: Junction = kept[0].table.intern(Junction, is_and, tuple(sorted(kept, key=by_serial)))
    return joined


def _needless(is_and: bool, parts: list[Compare]) -> set[Compare] | None:
    """Of `n >= 5 and n >= 7`, the first. None where two of the parts decide the whole."""
    if len(parts) < 2:
        return set()
    if not set(parts).isdisjoint(map(negate, parts)):
        return None
    bounds = [part for part in parts if part.relation == ">="]
    bounds.sort(key=lambda part: part.dim.const, reverse=is_and)
    deciding = {id(part.dim.shifts): part for part in bounds}
    for part in deciding.values() if len(deciding) > 1 else ():
        opposite = -part.dim
        assert isinstance(opposite, Dim)
        if (other := deciding.get(id(opposite.shifts))) is not None:
            overlap = part.dim.const + other.dim.const
            if overlap < 0 if is_and else overlap >= -1:
                return None
    return set(bounds).difference(deciding.values())


def conjuncts(test: Test) -> tuple[Test, ...]:
    return test.parts if isinstance(test, Junction) and test.is_and else (test,)


def choose(test: Test, yes: Size, no: Size) -> Size:
    """`yes if test else no`."""
    if not isinstance(test, Cond):
        return yes if test else no
    if mixing.are_mixed((test, yes, no)):
        return choose(*mixing.in_one_table((test, yes, no)))
    if isinstance(test, Compare) and test.relation == "!=":
        return choose(negate(test), no, yes)
    if isinstance(yes, Dim) and isinstance(yes.atom, Choice) and yes.atom.test is test:
        yes = yes.atom.yes
    if isinstance(no, Dim) and isinstance(no.atom, Choice) and no.atom.test is test:
        no = no.atom.no
    if same(yes, no):
        return yes
    if isinstance(test, Compare):
        gap = yes - no
        if test.relation == "==":
            is_guard = test.table.ranges.may_divide_by_zero(no)
            if not is_guard and divide_exactly(gap, test.dim) is not None:
                return no
        elif test is not_negative(gap) or test is not_negative(gap - 1):
            return extrema.maximum(yes, no)
        elif test is not_negative(-gap) or test is not_negative(-gap - 1):
            return extrema.minimum(yes, no)
    atom: Choice = test.table.intern(Choice, test, yes, no)
    return atom.dim


def _cached(build: Callable[[Any], Test], term: Dim | Junction) -> Test:
    found: Test | None = term.table.cache.get((build, term))
    if found is None:
        found = term.table.cache[build, term] = build(term)
    return found


def _not_negative(dim: Dim) -> Test:
    low, high = bounds(dim)
    if low >= 0 or high < 0:
        return low >= 0
    if (shared := math.gcd(*dim.terms.values())) > 1:
        smaller = {m: c // shared for m, c in dim.terms.items()}
        return not_negative(dim.table.polynomial(smaller, dim.const // shared))
    if dim.const in (0, -1) and len(dim.terms) > 1 and all(len(m) > 1 for m in dim.terms):
        products = dim - dim.const
        assert isinstance(products, Dim)
        for factor in factorize(products)[1]:  # a positive factor does not change the sign
            if bounds(factor)[0] >= 1 and isinstance(rest := divide_exactly(products, factor), Dim):
                return not_negative(rest + dim.const)
    atom, sign = lone_atom(dim)
    if isinstance(atom, Quotient) and isinstance(atom.bottom, int):
        if sign > 0:
            return not_negative(atom.top + dim.const * atom.bottom)
        return not_negative((dim.const + 1) * atom.bottom - 1 - atom.top)
    if isinstance(atom, Extremum):
        each = (not_negative(sign * arg + dim.const) for arg in atom.args)
        return junction(atom.is_max != (sign > 0), each)
    if (cases := _by_cases(dim, not_negative)) is not None:
        return cases
    if low == -1 and len(dim.terms) == 1 and not atom:
        return negate(is_zero(dim + 1))
    if high == 0 and len(dim.terms) == 1 and not atom:
        return is_zero(dim)
    leaf: Compare = dim.table.intern(Compare, ">=", dim)
    return leaf


def _is_zero(dim: Dim) -> Test:
    low, high = bounds(dim)
    if low > 0 or high < 0 or low == high:
        return low == 0
    if dim.const % math.gcd(*dim.terms.values()):
        return False
    factors = factorize(dim)[1]
    if len(factors) > 1 or factors[0] is not dim:
        return any_of(*map(is_zero, factors))
    atom = lone_atom(dim)[0]
    if isinstance(atom, Quotient) and isinstance(atom.bottom, int):
        return all_of(not_negative(dim), not_negative(-dim))
    if isinstance(atom, Extremum) and (low == 0 if atom.is_max else high == 0):
        return not_negative(-dim if atom.is_max else dim)
    if isinstance(atom, Extremum):
        reached = any_of(*(is_zero(arg + dim.const) for arg in atom.args))
        return all_of(reached, not_negative(-dim if atom.is_max else dim))
    if (cases := _by_cases(dim, is_zero)) is not None:
        return cases
    if len(dim.terms) == 1 and dim.const == -1 and not atom:
        (monomial,) = dim.terms
        if all(bounds(factor.dim)[0] >= 0 for factor in monomial):
            return all_of(*(is_zero(factor.dim - 1) for factor in monomial))
    leaf: Compare = dim.table.intern(Compare, "==", dim)
    return leaf


def cases(size: Size) -> tuple[Cond, Size, Size] | None:
    """The test of a conditional in a sum, and the sum where it holds and where it does not."""
    if not isinstance(size, Dim):
        return None
    tests = list(dict.fromkeys(a.test for m in size.terms for a in m if isinstance(a, Choice)))
    if not 0 < len(tests) <= _CASE_SPLIT_CHOICES:
        return None

    def taking(holds: bool) -> Size:
        def factor(atom: Atom) -> Size:
            if isinstance(atom, Choice) and atom.test is tests[0]:
                return atom.yes if holds else atom.no
            return atom.dim

        return total(c * product(map(factor, m)) for m, c in size.terms.items()) + size.const

    return tests[0], _where_it_holds(tests[0], taking(True)), taking(False)


def _where_it_holds(test: Cond, size: Size) -> Size:
    """Where `a == b`, `a - b + 5` is 5."""
    if isinstance(test, Compare) and test.relation == "==" and isinstance(size, Dim):
        monomial, coefficient = next(iter(test.dim.terms.items()))
        rest = size - size.terms.get(monomial, 0) // coefficient * test.dim
        return rest if isinstance(rest, int) else size
    return size


def hoist(size: Size) -> Size:
    """One conditional for a sum that selects by masks: `a*(1 if c else 0) + b*(0 if c else 1)`."""
    if not isinstance(size, Dim) or size.atom or not (split := cases(size)):
        return size
    merged = choose(*split)
    return size if isinstance(merged, Dim) and merged.weight >= size.weight else merged


def _by_cases(dim: Dim, relation: Callable[[Size], Test]) -> Test | None:
    """Split a comparison on a conditional inside it."""
    if dim.weight > _CASE_SPLIT_WEIGHT or not (split := cases(dim)):
        return None
    test, yes, no = split[0], relation(split[1]), relation(split[2])
    if same(yes, no):
        return yes
    if yes is True or no is True:
        return any_of(test, no) if yes is True else implies(test, yes)
    return any_of(all_of(test, yes), all_of(negate(test), no))
