"""What is known about the symbols in one scope, and formulas simplified by it."""

from __future__ import annotations

import copy
import math
from collections import deque
from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any, overload

from shapeinfer.dims import (
    Cond,
    Dim,
    Kind,
    Size,
    Symbol,
    SymbolTable,
    Test,
    any_of,
    bare_symbol,
    choose,
    implies,
    negate,
    symbols_of,
)
from shapeinfer.dims.expr import Atom, Choice, Compare, Extremum, Quotient, Term, by_serial
from shapeinfer.dims.extrema import absorb, extremum
from shapeinfer.dims.factoring import divide_exactly
from shapeinfer.dims.intervals import Ranges
from shapeinfer.dims.logic import conjuncts, hoist
from shapeinfer.dims.periodic import Domain
from shapeinfer.dims.rewrite import map_atoms, map_parts
from shapeinfer.dims.sums import by_their_sum
from shapeinfer.knowledge import algebra, prover
from shapeinfer.knowledge.quotients import multiplied_out
from shapeinfer.knowledge.samples import Samples
from shapeinfer.knowledge.smt import Smt

_MOST_COMPARED = 6  # arguments of a `min` or `max` whose pairs go to the prover
_MOST_APART = 4  # the same where they have symbols of their own


class Knowledge:
    """A conjunction that only grows. Each condition ends up in the first place that can hold it:

    - `values`: an equation, solved for a symbol;
    - `domains`: a condition on one symbol, as the set of its sizes;
    - `relations`: everything else.
    """

    def __init__(self, table: SymbolTable, smt: Smt) -> None:
        self.table = table
        self.smt = smt
        self.values: dict[Symbol, Size] = {}
        # These two are replaced and never changed, so that forks share what follows from them.
        self.domains: Mapping[Symbol, Domain] = {}
        self.relations: Mapping[Symbol, tuple[Cond, ...]] = {}
        self._set_domains({})
        self.epoch = 0
        self.is_tidying = False  # it asks only to shorten a formula, and no rule awaits a proof
        self.touched: list[Symbol] = []  # changed since the solver last looked
        self._changed: dict[Symbol, int] = {}
        self._simplified: dict[Term, tuple[int, Any]] = {}
        self._resolved: dict[Symbol, int] = {}
        self.for_now: dict[Any, Any] = {}  # what callers have worked out; it goes at any change
        # Conditions on the inputs whose proof may rest on data. All forks add to this one.
        self.proven_with_data: dict[Test, None] = {}

    def fork(self) -> Knowledge:
        """A copy for an inner scope: nothing that it learns comes back."""
        child = copy.copy(self)
        for name in ("values", "_changed", "_simplified", "_resolved"):
            setattr(child, name, getattr(self, name).copy())
        child.touched, child.for_now = [], {}
        return child

    def with_tests(self, tests: Iterable[Test]) -> Knowledge:
        child = self.fork()
        for test in tests:
            child.learn(test)
        return child

    def domain(self, symbol: Symbol) -> Domain:
        return _domain(self.domains, symbol)

    def bounds(self, size: Size) -> tuple[float, float]:
        return self.ranges.of(self.simplify(size))

    def relations_on(self, symbols: Iterable[Symbol], most: int) -> list[Cond]:
        """The relations that reach these symbols, nearest first."""
        if not self.relations:
            return []
        key = most, tuple(symbols)
        if key not in self._nearest:
            self._nearest[key] = self._reached(key[1], most)
        return self._nearest[key].copy()

    def _reached(self, symbols: Iterable[Symbol], most: int) -> list[Cond]:
        found: dict[Cond, None] = {}
        queue = deque(dict.fromkeys(symbols))
        seen = set(queue)
        while queue and len(found) < most:
            for relation in self.relations.get(queue.popleft(), ())[: -most - 1 : -1]:
                if relation not in found and not seen.issuperset(relation.symbols):
                    queue.extend(s for s in relation.symbols if s not in seen)
                    seen.update(relation.symbols)
                found[relation] = None
        return list(found)[:most]

    @overload
    def simplify(self, formula: Test) -> Test: ...  # type: ignore[overload-overlap]
    @overload
    def simplify(self, formula: Size) -> Size: ...
    def simplify(self, formula: Any) -> Any:
        if not isinstance(formula, Term):
            return formula
        cached = self._simplified.get(formula)
        if cached is not None:
            epoch, result = cached
            if epoch == self.epoch:
                return result
            changed = self._changed
            for symbol in (
                formula.symbols if result is formula else formula.symbols + symbols_of(result)
            ):
                if symbol in changed and changed[symbol] > epoch:
                    break
            else:
                return result
        if isinstance(formula, Dim):
            result = self._atom(formula.atom) if formula.atom else self._polynomial(formula)
        else:
            assert isinstance(formula, Cond)
            result = map_parts(formula, self.simplify)
            if isinstance(result, Compare) and (plain := multiplied_out(self, result)) is not None:
                result = self.simplify(plain)
            elif isinstance(result, Cond) and (verdict := prover.decide(self, result)) is not None:
                result = verdict
        self._simplified[formula] = self.epoch, result
        return result

    def simplify_all(self, sizes: tuple[Any, ...]) -> tuple[Size, ...]:
        found = self.for_now.get(sizes)
        if found is None:
            found = self.for_now[sizes] = tuple(map(self.simplify, sizes))
        return found

    def proves(self, test: Test) -> bool:
        return self.simplify(test) is True

    def serves_for(self, size: Size, other: Size, where: Test) -> bool:
        """Whether one branch of a conditional is right also where the other is taken."""
        has_value = not self.ranges.may_divide_by_zero(size)
        return has_value and self.proves(implies(where, size == other))

    def may_fail(self, test: Test) -> bool:
        """Whether sizes are found that meet all that is known, and at which the test is false."""
        return prover.has_example(self, negate(self.simplify(test)))

    def gained_over(self, earlier: Knowledge) -> list[Cond]:
        """The conditions that were learnt since `earlier` was forked off."""
        tests: list[Test] = []
        for symbol in sorted({*self.values, *self.domains}, key=by_serial):
            if symbol.kind is Kind.UNKNOWN or symbol in earlier.values:
                continue
            if symbol in self.values:
                tests.append(symbol.dim == self.present(symbol.dim))
            elif (domain := self.domains[symbol]) is not earlier.domains.get(symbol):
                tests += [part for t in domain.conditions(symbol.dim) for part in conjuncts(t)]
        relations = dict.fromkeys(r for found in self.relations.values() for r in found)
        tests += map(self.without_congruences, sorted(relations, key=by_serial))
        return [test for test in tests if isinstance(test, Cond)]

    def learn(self, test: Test) -> bool:
        """Add a condition. False, with nothing learnt, where it contradicts what is known."""
        if isinstance(test, Cond):
            test = self.simplify(test)
        if not isinstance(test, Cond):
            return bool(test)
        before = self.values.copy(), self.domains, self.relations
        queue: deque[Test] = deque([test])
        while queue:
            item = self.simplify(queue.popleft())
            if isinstance(item, Cond):
                parts = conjuncts(item)
                queue.extend(parts if len(parts) > 1 else self._absorb(item))
            elif not item:
                self.values, domains, self.relations = before
                self._simplified, self._resolved = {}, {}
                self._set_domains(domains)
                return False
        return True

    def limit(self, new: Dim, at_most: Size | None) -> None:
        """Bound a symbol that was just born. Nothing can decide that, so nothing is asked."""
        for part in conjuncts(at_most is None or new <= self.simplify(at_most)):
            for follow_up in self._absorb(part) if isinstance(part, Cond) else ():
                self.learn(follow_up)

    def bind_if_free(self, variable: Size, value: Size) -> Symbol | None:
        """The quick way to learn `variable == value`, for a variable of which nothing is known."""
        symbol = bare_symbol(variable)
        if symbol is None or symbol.kind is not Kind.UNKNOWN:
            return None
        if symbol in self.domains or symbol in self.relations or symbol in symbols_of(value):
            return None
        self.values[symbol] = value
        self._touch(symbol)
        return symbol

    def present(self, formula: Any) -> Any:
        """Simplified for reading: where `h % 16 == 0`, `16 * (h // 16)` is `h` again."""
        formula = self.simplify(formula)
        periodic = any(self.domain(s).congruence[0] > 1 for s in symbols_of(formula))
        return self.without_congruences(formula) if periodic else formula

    def _set_domains(self, domains: Mapping[Symbol, Domain]) -> None:
        def interval(symbol: Symbol) -> tuple[float, float]:
            found = domains.get(symbol) or symbol
            return found.low, found.high

        self.domains, self.ranges = domains, Ranges(interval) if domains else self.table.ranges
        self._set_relations(self.relations)

    def _set_relations(self, relations: Mapping[Symbol, tuple[Cond, ...]]) -> None:
        self.relations = relations
        self.samples = Samples(partial(_domain, self.domains), relations)
        self._nearest: dict[tuple[Any, ...], list[Cond]] = {}

    def _touch(self, *symbols: Symbol) -> None:
        self.epoch += 1
        self.for_now.clear()
        self._changed.update(dict.fromkeys(symbols, self.epoch))
        self.touched += symbols

    def _polynomial(self, dim: Dim) -> Size:
        result = map_atoms(dim, lambda atom: self.simplify(atom.dim))
        if isinstance(result, Dim) and result.weight > 1 + sum(map(len, result.terms)):
            result = absorb(hoist(result))  # some atom is more than a symbol
        return (
            self._shortest(result) if isinstance(result, Dim) and len(result.terms) > 1 else result
        )

    def _shortest(self, size: Size) -> Size:
        """Padding arithmetic on one symbol often comes down to one division, or to a number."""
        if not isinstance(size, Dim) or len(size.symbols) > 1:
            return size
        short = self.domain(size.symbols[0]).staircase(size)
        is_shorter = isinstance(short, int) or (short is not None and short.weight < size.weight)
        return short if is_shorter and short is not None else size

    def _atom(self, atom: Atom) -> Size:
        if isinstance(atom, Symbol):
            if atom in self.values:
                return self._value(atom)
            # Writing h as 16*(h // 16) lets plain polynomial arithmetic use `h % 16 == 0`.
            modulus, residue = self.domains[atom].congruence if atom in self.domains else (1, 0)
            return modulus * (atom.dim // modulus) + residue
        outer, self.is_tidying = self.is_tidying, True
        try:
            return self._compound(atom)
        finally:
            self.is_tidying = outer

    def _compound(self, atom: Atom) -> Size:
        if isinstance(atom, Extremum):
            args = [self.simplify(arg) for arg in atom.args]
            if len(args) > (_MOST_COMPARED if len(atom.symbols) < len(args) else _MOST_APART):
                return extremum(atom.is_max, args)
            return self._shortest(extremum(atom.is_max, args, lambda a, b: self.proves(a >= b)))
        result: Size = map_parts(atom, self.simplify)
        if isinstance(atom, Quotient):
            low, high = self.ranges.of(result)
            return int(low) if low == high else result
        if isinstance(result, Dim) and isinstance(result.atom, Choice):
            result = self._choice(result.atom.test, result.atom.yes, result.atom.no)
        return self._shortest(result)

    def _choice(self, test: Cond, yes: Size, no: Size) -> Size:
        yes, no = self._given(test, yes), self._given(negate(test), no)
        if self.serves_for(no, yes, test):
            return no
        return yes if self.serves_for(yes, no, negate(test)) else choose(test, yes, no)

    def _given(self, premise: Test, size: Size) -> Size:
        """The branch of an inner conditional that the premise selects."""
        if isinstance(size, Dim) and isinstance(inner := size.atom, Choice):
            for test, branch in ((inner.test, inner.yes), (negate(inner.test), inner.no)):
                if self.proves(implies(premise, test)):
                    return branch
        return size

    def _value(self, symbol: Symbol) -> Size:
        """Follow a chain of solved symbols with a stack: it can be as long as the graph."""
        stack = [symbol]
        while stack:
            top = stack[-1]
            if self._resolved.get(top) != self.epoch:
                inner = (s for s in symbols_of(self.values[top]) if s in self.values)
                if deeper := [s for s in inner if self._resolved.get(s) != self.epoch]:
                    stack += deeper
                    continue
                self.values[top] = self.simplify(self.values[top])
                self._resolved[top] = self.epoch
            stack.pop()
        return self.values[symbol]

    def _absorb(self, cond: Cond) -> list[Test]:
        """File one condition, and return those that have to be looked at again because of it."""
        symbol = cond.symbols[0]
        if len(cond.symbols) == 1 and (domain := self.domain(symbol).where(cond)) is not None:
            if domain.is_empty:
                return [False]
            if domain.low == domain.high:
                self.domains = {s: old for s, old in self.domains.items() if s is not symbol}
                return self._bind(symbol, int(domain.low))
            self._set_domains({**self.domains, symbol: domain})
            self._touch(symbol)
            return self._take_relations(symbol)
        if isinstance(cond, Compare) and cond.relation == "==":
            if (follow_up := self._solve(self.without_congruences(cond.dim))) is not None:
                return follow_up
            if len(factors := algebra.irreducible_factors(cond.dim)) > 1:
                return [any_of(*(factor == 0 for factor in factors))]
        if len(cond.symbols) > 1 and (shorter := by_their_sum(cond, self.ranges)) is not None:
            return [shorter]
        related = {symbol: (*self.relations.get(symbol, ()), cond) for symbol in cond.symbols}
        self._set_relations({**self.relations, **related})
        self._touch(*cond.symbols)
        return []

    def _solve(self, zero: Size) -> list[Test] | None:
        """Solve `zero == 0` for its most dispensable symbol, if it is linear in it."""
        if not isinstance(zero, Dim):
            return [zero == 0]
        kind = max(symbol.kind for symbol in zero.symbols)
        candidates = [symbol for symbol in reversed(zero.symbols) if symbol.kind is kind]
        if kind in (Kind.DATA, Kind.ROUNDED, Kind.DEFINED):
            del candidates[1:]  # an early dim is never rewritten by a later symbol
        solutions = []
        for symbol in candidates:
            with_it = zero.table.polynomial({m: c for m, c in zero.terms.items() if symbol in m}, 0)
            slope, rest = divide_exactly(with_it, symbol.dim), with_it - zero
            if slope is None or symbol in symbols_of(slope) or symbol in symbols_of(rest):
                continue
            if not self.proves(slope != 0):
                continue
            if (value := divide_exactly(rest, slope)) is not None:
                if self.ranges.of(value)[0] >= 0:
                    return self._bind(symbol, value)
                solutions.append((symbol, value, True))
            elif kind >= Kind.VALUE:
                solutions.append((symbol, rest // slope, rest % slope == 0))
        if not solutions:
            return None
        symbol, value, divisible = min(solutions, key=lambda found: found[2] is not True)
        return [divisible, *self._bind(symbol, value)]

    def _bind(self, symbol: Symbol, value: Size) -> list[Test]:
        inherited = self.domain(symbol).conditions(value)
        self.values[symbol] = value
        self._touch(symbol)
        return [*inherited, *self._take_relations(symbol)]

    def _take_relations(self, symbol: Symbol) -> list[Test]:
        taken = self.relations.get(symbol, ())
        others = dict.fromkeys(s for relation in taken for s in relation.symbols)
        if taken:
            left = {s: tuple(r for r in self.relations[s] if r not in taken) for s in others}
            self._set_relations({s: own for s, own in {**self.relations, **left}.items() if own})
        self._touch(*others)
        return list(taken)

    def without_congruences(self, formula: Any) -> Any:
        if isinstance(formula, Cond):
            return map_parts(formula, self.without_congruences)
        if not isinstance(formula, Dim):
            return formula
        result: Size = formula.const
        for monomial, coefficient in formula.terms.items():
            term: Size = 1
            for atom in monomial:
                symbol = bare_symbol(atom.top) if isinstance(atom, Quotient) else None
                modulus, residue = self.domain(symbol).congruence if symbol else (1, 0)
                if symbol and isinstance(atom, Quotient) and not isinstance(atom.bottom, Dim):
                    shared = math.gcd(coefficient, modulus) if atom.bottom == modulus else 1
                    coefficient //= shared
                    divisor = atom.bottom // shared
                    term *= symbol.dim // divisor - (residue // divisor if shared > 1 else 0)
                elif isinstance(atom, Symbol):
                    term *= atom.dim
                else:
                    term *= map_parts(atom, self.without_congruences)
            result += coefficient * term
        return result


def _domain(domains: Mapping[Symbol, Domain], symbol: Symbol) -> Domain:
    return domains.get(symbol) or Domain(symbol.low, symbol.high)
