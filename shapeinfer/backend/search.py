"""Give symbols values one at a time, each as near to a target as the conditions allow."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from random import Random

from shapeinfer.dims import Cond, Kind, Symbol, Test, evaluate, substitute, symbols_of
from shapeinfer.solution.sizes import Examples

_FARTHEST = 1 << 32
_GUESSES = 64
_MOST_ASKED = 4  # of those guesses, completed by z3
_SCANNED = 256  # sizes tried one by one, where a condition has a root or a logarithm


class Search:
    """z3 keeps each choice such that the symbols that are still open can meet the conditions."""

    def __init__(self, tests: Iterable[Test], examples: Examples) -> None:
        self.tests = [test for test in tests if test is not True]
        self.values: dict[Symbol, int] = {}
        self._examples = examples

    def fork(self) -> Search:
        copy = Search(self.tests, self._examples)
        copy.values = dict(self.values)
        return copy

    def fix(self, symbol: Symbol, value: int) -> None:
        self.values[symbol] = value
        tests = (substitute(t, self.values) if symbol in roots(t) else t for t in self.tests)
        self.tests = [test for test in tests if test is not True]

    def settle(self, targets: Mapping[Symbol, int]) -> bool:
        """Fix each symbol in turn, as near to its target as can be. False if one has none."""
        for symbol, target in targets.items():
            if (value := self.nearest(symbol, target)) is None:
                return False
            self.fix(symbol, value)
        return True

    def is_possible(self, symbols: Sequence[Symbol]) -> bool:
        """Whether z3 finds values for these. It is one query, where `nearest` would take dozens."""
        if any(test is False for test in self.tests):
            return False
        linked = dict.fromkeys(test for symbol in symbols for test in self._linked(symbol))
        return self._examples.meeting(linked, symbols) is not None

    def nearest(self, symbol: Symbol, target: int) -> int | None:
        """The least value from `target` up, or else the greatest below it, if z3 finds any."""
        if symbol in self.values:
            return self.values[symbol]
        target = int(min(max(target, symbol.low), symbol.high))
        if not (tests := self._linked(symbol)):
            return target
        if any(other.formula for test in tests for other in test.symbols):  # z3 knows only bounds
            below = range(target - 1, max(int(symbol.low), target - _SCANNED) - 1, -1)
            for value in chain(range(target, target + _SCANNED), below):
                if self._guess(tests, symbol, value, value):
                    return value
        above = self._towards(1, symbol, target, tests)
        return self._towards(-1, symbol, target, tests) if above is None else above

    def _towards(self, sign: int, symbol: Symbol, target: int, tests: list[Cond]) -> int | None:
        distance = sign * (symbol.dim - target)

        def within(low: int, high: int) -> int | None:
            ends = sorted((target + sign * low, target + sign * high))
            found = self._guess(tests, symbol, *ends) or self._examples.meeting(
                [*tests, distance >= low, distance <= high], [symbol]
            )
            return None if found is None else sign * (found[symbol] - target)

        # Narrow windows first: z3 decides products of symbols far better between close bounds.
        low = high = 0
        while (best := within(low, high)) is None:
            if high > _FARTHEST:
                return None
            low, high = high + 1, 8 * (high + 1)
        while low < best:
            middle = (low + best - 1) // 2
            closer = within(low, middle)
            low, best = (middle + 1, best) if closer is None else (low, closer)
        return target + sign * best

    def _guess(
        self, tests: list[Cond], symbol: Symbol, low: int, high: int
    ) -> dict[Symbol, int] | None:
        """z3 can give up on products of symbols, where equal or small sizes mostly do."""
        low, high = int(max(low, symbol.low)), int(min(high, symbol.high))
        others = dict.fromkeys(s for test in tests for s in roots(test) if s is not symbol)
        # Sizes that a run decides are hard to guess, and easy for z3 once the inputs are numbers.
        later = [s for s in others if s.kind in (Kind.ROUNDED, Kind.DATA)]
        random, asked = Random(0), list[dict[Symbol, int]]()
        for attempt in range(_GUESSES if others else min(high - low + 1, _GUESSES)):
            value = low + attempt % max(high - low + 1, 1)
            likely = [1, value, random.choice([0, 2, *self.values.values()]), random.randrange(17)]
            point = {s: int(min(max(random.choice(likely), s.low), s.high)) for s in others}
            point[symbol] = value
            if value > high:
                break
            if all(evaluate(test, point) for test in tests):
                return point
            inputs = {s: size for s, size in point.items() if s is symbol or s not in later}
            if later and inputs not in asked and len(asked) < _MOST_ASKED:
                rest = [substitute(test, inputs) for test in tests]
                if not any(test is False for test in rest):
                    asked.append(inputs)
                    if self._examples.meeting(rest, later) is not None:
                        return inputs
        return None

    def _linked(self, symbol: Symbol) -> list[Cond]:
        """The conditions that reach the symbol, directly or through others."""
        reached, linked = {symbol}, []
        rest = [test for test in self.tests if isinstance(test, Cond)]
        while near := [test for test in rest if not reached.isdisjoint(roots(test))]:
            rest = [test for test in rest if reached.isdisjoint(roots(test))]
            reached.update(other for test in near for other in roots(test))
            linked += near
        return linked


def roots(formula: object) -> list[Symbol]:
    """Its symbols, with each rounded one that has a formula replaced by the symbols of that."""
    nested = (roots(s.formula.argument) if s.formula else [s] for s in symbols_of(formula))
    return list(dict.fromkeys(chain.from_iterable(nested)))
