"""Long conditions in few words. What comes out allows exactly the sizes that went in."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

from shapeinfer import limits
from shapeinfer.dims import (
    Cond,
    Dim,
    Kind,
    Size,
    Symbol,
    Test,
    all_of,
    any_of,
    is_on_inputs,
    negate,
    product,
    symbols_of,
    total,
)
from shapeinfer.dims.expr import (
    Atom,
    Compare,
    Junction,
    Monomial,
    Quotient,
    Term,
    lone_atom,
    parts_of,
)
from shapeinfer.dims.factoring import divide_exactly, factorize
from shapeinfer.dims.logic import compare, junction
from shapeinfer.dims.periodic import Domain
from shapeinfer.dims.rewrite import map_parts
from shapeinfer.errors import LimitError
from shapeinfer.knowledge import algebra
from shapeinfer.knowledge.knowledge import Knowledge
from shapeinfer.knowledge.smt import Smt
from shapeinfer.solution.derived import formula_of, inputs_behind
from shapeinfer.solution.tables import Box, boxes

LONGEST_PLAIN = 24  # operators and operands of a condition that is left as it is
_MOST_SHORTENED = 64
_MOST_TABLES = 6
_MOST_SYMBOLS = 3  # in one table
_MOST_RULED_OUT = 64  # sizes below the least that works


def is_long(test: Test) -> bool:
    if not isinstance(test, Cond):
        return False
    return test.weight > LONGEST_PLAIN or any(s.kind is Kind.DEFINED for s in test.symbols)


def without_z3(known: Knowledge) -> Knowledge:
    quick = known.fork()
    quick.smt = Smt()
    quick.smt.spent = limits.Z3_TOTAL
    return quick


def shortened(tests: Sequence[Cond], given: Knowledge) -> dict[Cond, str]:
    """Conditions that say the same where `given` holds, some with a text of their own."""
    long = sorted(filter(is_long, tests), key=lambda test: test.weight)
    if not long or len(long) > _MOST_SHORTENED:
        return dict.fromkeys(tests, "")
    try:
        return _Shortener(given).run([test for test in tests if not is_long(test)], long)
    except (_Contradiction, LimitError, RecursionError):
        return dict.fromkeys(tests, "")


class _Contradiction(Exception):
    """No size meets the conditions, which then say more as their nodes state them."""


class _Shortener:
    def __init__(self, given: Knowledge) -> None:
        self._given = given
        self._known = without_z3(given)
        self._unions: dict[Cond, str] = {}
        self._products: dict[Monomial, tuple[Symbol, Domain]] = {}
        self._spelled = functools.cache(_speller)

    def run(self, plain: list[Cond], long: list[Cond]) -> dict[Cond, str]:
        """Each condition that becomes plain helps with the others. Tables cost most."""
        self._learn(all_of(*(test for test in plain if len(test.symbols) == 1)))
        self._learn(all_of(*(t for t in plain if t.symbols[1:] and not self._by_one_product(t))))
        while long:
            left = [test for test in long if not self._by_algebra(test)]
            if len(left) == len(long):
                if not (settled := next(filter(self._by_table, _groups(left)), None)):
                    break
                left = [test for test in left if test not in settled]
            long = left
        kept = [min(test, self._plainer(test), key=_weight) for test in long]
        for core, (count, sizes) in self._products.items():
            if not sizes.same_as(Domain(count.low, count.high)):
                self._learn(all_of(*sizes.conditions(_multiplied(core))))
        tests = [*self._known.gained_over(self._given), *kept]
        return {test: "" for test in tests if isinstance(test, Cond)} | self._unions

    def _learn(self, test: Test) -> bool:
        if not self._known.learn(test):
            raise _Contradiction
        return True

    def _plainer(self, test: Cond) -> Test:
        known = self._known
        plainer = _without_factors(known.present(self._spelled()(test)), known)
        if plainer is False:
            raise _Contradiction
        return plainer

    def _by_one_product(self, test: Cond) -> bool:
        """A condition on a number of patches, `(h // 8) * (w // 8)`, as the numbers it allows."""
        core = _innermost_product(test)
        if not core or {s for atom in core for s in atom.symbols} != set(
            inputs_behind(test.symbols)
        ):
            return False
        if core not in self._products:
            low, high = self._known.ranges.of(_multiplied(core))
            self._products[core] = test.table.symbol("", Kind.INPUT, low, high), Domain(low, high)
        count, domain = self._products[core]
        alone = self._spelled(core, count)(test)
        if isinstance(alone, Junction):  # as with `or h <= 7`
            parts = (self._known.simplify(p) if count not in p.symbols else p for p in alone.parts)
            alone = junction(alone.is_and, parts)
        if not isinstance(alone, Cond):
            return self._learn(alone)
        if alone.symbols != (count,) or (sizes := domain.where(alone)) is None:
            return False
        if sizes.is_empty:
            raise _Contradiction
        self._products[core] = count, sizes
        return True

    def _by_algebra(self, test: Cond) -> bool:
        if self._by_one_product(test):
            return True
        plainer = self._plainer(test)
        if not is_long(plainer):
            return self._learn(plainer)
        assert isinstance(plainer, Cond)
        symbol, *others = plainer.symbols
        return (
            not others and bool(self._known.domain(symbol).where(plainer)) and self._learn(plainer)
        )

    def _by_table(self, tests: list[Cond]) -> bool:
        whole = all_of(*map(self._plainer, tests))
        symbols = symbols_of(whole)
        relations = self._known.relations_on(symbols, _MOST_SHORTENED)
        whole = all_of(whole, *(r for r in relations if set(r.symbols).issubset(symbols)))
        if not isinstance(whole, Cond) or len(inputs_behind(symbols)) > _MOST_SYMBOLS:
            return False
        if (found := boxes(whole, self._known.ranges)) is None:
            return False
        union = any_of(*(all_of(*map(_member, box, box.values())) for box in found))
        if _weight(union) >= sum(test.weight for test in tests):
            return False
        if len(found) <= 1 or not isinstance(union, Cond):
            return self._learn(union)
        self._unions[union] = " or ".join(f"({self._box_text(box)})" for box in found)
        return True

    def _box_text(self, box: Box) -> str:
        parts = []
        for symbol, domain in box.items():
            low, high = self._given.ranges.of(symbol.dim)
            if domain.low == domain.high:
                parts.append(f"{symbol} == {domain.low}")
            elif domain.high < high:
                least = f"{domain.low} <= " * (domain.low > low)
                parts.append(f"{least}{symbol} <= {domain.high}")
            elif domain.low > low:
                parts.append(f"{symbol} >= {domain.low}")
            patterns = domain.conditions(symbol.dim)[-1:] if domain.table is not None else []
            parts += [f"({t})" if isinstance(t, Junction) else str(t) for t in patterns]
        return " and ".join(parts) or "True"


def _groups(tests: list[Cond]) -> list[list[Cond]]:
    """Those with the same symbols together, and then each by itself."""
    alike: dict[tuple[Symbol, ...], list[Cond]] = {}
    for test in tests:
        alike.setdefault(test.symbols, []).append(test)
    groups = [*(group for group in alike.values() if group[1:]), *([test] for test in tests)]
    return groups[:_MOST_TABLES]


def _weight(test: Test) -> int:
    return test.weight if isinstance(test, Cond) else 0


def _member(symbol: Symbol, domain: Domain) -> Test:
    return all_of(*domain.conditions(symbol.dim))


def _multiplied(core: Monomial) -> Size:
    return product(atom.dim for atom in core)


def _speller(core: Monomial = (), count: Symbol | None = None) -> Callable[[Any], Any]:
    """Puts its formula for each defined symbol, and `count` for the product `core`."""

    @functools.cache
    def visit_term(term: Any) -> Any:
        if not core and all(symbol.kind is not Kind.DEFINED for symbol in term.symbols):
            return term.dim if isinstance(term, Atom) else term
        if isinstance(term, Symbol):
            return visit(term.origin.definition) if term.kind is Kind.DEFINED else term.dim
        if isinstance(term, Dim):
            return total(c * factors(m) for m, c in term.terms.items()) + term.const
        return map_parts(term, visit)

    def factors(monomial: Monomial) -> Size:
        return count.dim if count and monomial == core else product(map(visit, monomial))

    def visit(part: Any) -> Any:
        return visit_term(part) if isinstance(part, Term) else part

    return visit


def _without_factors(test: Test, known: Knowledge) -> Test:
    """`a*b >= a*c` is `b >= c` where `a` is positive."""
    if isinstance(test, Junction):
        return junction(test.is_and, (_without_factors(part, known) for part in test.parts))
    if not isinstance(test, Compare) or all(len(m) == 1 for m in test.dim.terms):
        return test
    has_square = any(len(set(monomial)) < len(monomial) for monomial in test.dim.terms)
    for by_sympy in (False, True) if has_square else (False,):
        for factor in algebra.irreducible_factors(test.dim) if by_sympy else factorize(test.dim)[1]:
            low, high = known.ranges.of(factor)
            positive = factor if low >= 1 else -factor if high <= -1 else None
            if (
                isinstance(positive, Dim)
                and (rest := divide_exactly(test.dim, positive)) is not None
            ):
                return _without_factors(compare(test.relation, rest), known)
    return test


def is_sum_of_products(test: Test) -> bool:
    terms = test.dim.terms if isinstance(test, Compare) else {}
    return len(terms) > 2 and any(len(monomial) > 1 for monomial in terms)


def as_least_sizes(tests: list[Cond], given: Knowledge) -> list[Cond]:
    """`a*b >= 3*a + b - 3` and its like may together only ask for a least size of each symbol."""
    sums = list(filter(is_sum_of_products, tests))
    rest = [test for test in tests if test not in set(sums)]
    symbols = dict.fromkeys(symbol for test in sums for symbol in test.symbols)
    if not sums or len(sums) > _MOST_TABLES or not all(map(is_on_inputs, sums)):
        return tests
    known = without_z3(given).with_tests(test for test in rest if len(test.symbols) == 1)
    least: dict[Symbol, Test] = {}
    for symbol in [*symbols] * 2:  # one symbol's bound may give another's
        first = int(known.bounds(symbol.dim)[0])
        sizes = range(first, first + _MOST_RULED_OUT)
        works = (n for n in sizes if known.fork().learn(all_of(symbol.dim == n, *sums)))
        if (size := next(works, first)) > first and known.learn(symbol.dim >= size):
            least[symbol] = symbol.dim >= size
    if not least or Smt().can_hold([negate(all_of(*sums))], known.ranges) is not False:
        return tests
    return [*rest, *(test for test in least.values() if isinstance(test, Cond))]


def without_divisors(test: Test, known: Knowledge) -> Test:
    """`a // b >= k` is `a >= k*b` where `b` is positive."""
    if isinstance(test, Junction):
        return junction(test.is_and, (without_divisors(part, known) for part in test.parts))
    if not isinstance(test, Compare) or test.relation == "==":
        return test
    atom, sign = lone_atom(test.dim)
    if not isinstance(atom, Quotient) or abs(sign) != 1 or known.bounds(atom.bottom)[0] < 1:
        return test
    if test.relation == "!=":
        is_a_count = not test.dim.const and known.bounds(atom.top)[0] >= 0
        return atom.top >= atom.bottom if is_a_count else test
    if sign > 0:
        return atom.top >= -test.dim.const * atom.bottom
    return atom.top < (test.dim.const + 1) * atom.bottom


def as_exception(test: Test, known: Knowledge) -> Test:
    """`n >= 26 or n <= 24` is `n != 25`."""
    if not isinstance(test, Junction) or test.is_and or len(test.symbols) != 1:
        return test
    (symbol,), opposite = test.symbols, negate(test)
    left_out = known.domain(symbol).where(opposite) if isinstance(opposite, Cond) else None
    is_one = left_out is not None and not left_out.is_empty and left_out.low == left_out.high
    return symbol.dim != int(left_out.low) if left_out and is_one else test


def _innermost_product(test: Cond) -> Monomial | None:
    products: list[Monomial] = []
    pending: list[Term] = [test]
    seen = set(pending)
    for term in pending:
        if isinstance(term, Dim):
            products += [monomial for monomial in term.terms if len(monomial) > 1]
        parts = [formula_of(term)] if isinstance(term, Symbol) else parts_of(term)
        pending += (new := [p for p in parts if isinstance(p, Term) and p not in seen])
        seen.update(new)
    return min(products, key=lambda m: sum(atom.weight for atom in m), default=None)
