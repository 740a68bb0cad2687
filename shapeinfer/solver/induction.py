"""What a loop carries, as a formula of the iteration: guessed, then proven by induction."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from shapeinfer import limits
from shapeinfer.dims import (
    Cond,
    Dim,
    Kind,
    Size,
    Symbol,
    Test,
    bare_symbol,
    choose,
    maximum,
    same,
    substitute,
    symbols_of,
)
from shapeinfer.dims.expr import Choice, Compare, Extremum
from shapeinfer.dims.logic import conjuncts
from shapeinfer.errors import LimitError
from shapeinfer.graph import BLANK, Array, Fact, Graph, OptionalOf, SequenceOf
from shapeinfer.graph.facts import Content, pack
from shapeinfer.solver.joins import Either, Join, are_identical
from shapeinfer.solver.scopes import Body
from shapeinfer.solver.solver import Solver
from shapeinfer.solver.tensor import Tensor

Feed = Callable[[list[Fact]], Sequence[Tensor | Fact | None]]
_SETTLING_TRIES = 2
_SETTLING_WEIGHT = 30  # sizes that settle one after the other nest ever deeper


class Induction:
    """A carried size is guessed to be constant, to grow evenly, to settle after one iteration,
    and last to vary freely."""

    def __init__(self, s: Solver, initial: Sequence[Fact]) -> None:
        self.s = s
        self.initial = list(initial)
        self.index = s.iteration()
        self.varying: set[Symbol] = set()  # sizes that follow no formula
        self._tries: Counter[Size] = Counter()  # how many settling guesses led to each
        self.body: Body

    def solve(self, graph: Graph, premise: Test, feed: Feed, carried: slice) -> list[Fact]:
        """The body's results in any iteration. `feed` gives its inputs from the carried facts."""
        guesses = [Fact(f.dtype, f.shape, f.value, None, f.content) for f in self.initial]
        self.varying.clear()
        self._tries.clear()
        while True:
            if self.s.parent and next(self.s.passes) >= limits.NESTED_PASSES:
                raise LimitError(f"more than {limits.NESTED_PASSES} passes over nested loops")
            self.body = Body(self.s, premise, self.varying)
            results = self.body.solve(graph, feed(guesses))
            if not self.body.can_run:
                return results
            wider = list(map(self._fact, guesses, results[carried]))
            if all(new is old for new, old in zip(wider, guesses)):
                results[carried] = map(self._as_proven, guesses, results[carried])
                return results
            guesses = wider

    def _as_proven(self, guess: Fact, result: Fact) -> Fact:
        """The proven guess says the same as the body's result, in fewer words."""
        if guess.shape is None or result.shape is None:
            return result
        dims: Iterable[Any] = (
            seen if dim is None or self.body.is_local(dim) else self.at(dim, self.index + 1)
            for dim, seen in zip(guess.shape, result.shape)
        )
        return Fact(result.dtype, tuple(map(self.s.simplify, dims)), result.value)

    def at(self, formula: Any, iteration: Size) -> Any:
        return substitute(formula, {self.index.symbols[0]: iteration})

    def varies(self, formula: Any) -> bool:
        return self.index.symbols[0] in symbols_of(formula) or self.body.is_local(formula)

    def export(self, trips: Size) -> None:
        """What the body requires, it requires of the first iteration and of the last."""
        self.body.solved.trips, self.body.solved.counter = trips, self.index.symbols[0]
        self.body.export(trips >= 1, lambda test: [self.at(test, 0), self.at(test, trips - 1)])

    def final(self, position: int, result: Fact, trips: Size) -> Fact:
        """What is carried out of the loop."""
        runs, first = self.s.simplify(trips >= 1), self.initial[position]
        if runs is False:
            return first
        last = result.map_sizes(
            lambda f: self.at(f, trips - 1) if isinstance(f, Dim | Cond) else None
        )
        either = Either(self.s, runs, self.body.is_local)
        if isinstance(first.content, OptionalOf) and not isinstance(last.content, OptionalOf):
            first = first.content.element
        return either.facts(last, last if runs is True else first)

    def per_iteration(self, result: Fact) -> list[Size | None] | None:
        """The dims of a result that is stacked, and so is alike in every iteration."""
        if result.shape is None:
            return None
        either = Either(self.s, True, self.body.is_local)
        # A body's own symbol stands for its size in the last iteration, as it does in `final`.
        dims: list[Any] = [d if self.body.is_local(d) else self.at(d, 0) for d in result.shape]
        return [either.outside(dim, [dim]) for dim in dims]

    def trip_limits(self, goes_on: Test, most: Size | None) -> tuple[list[Size], bool]:
        """Bounds on the trips of a loop that has begun, and whether the least of them is met."""
        limits = [] if most is None else [most]
        exact = True
        parts = [part for part in conjuncts(goes_on) if part is not True]
        # First those that give a bound in any case, for the others to fall back on.
        for part in sorted(parts, key=lambda p: not (self.varies(p) and _is_inequality(p))):
            limit = self._trips_until_false(part, limits[-1] if limits else None, len(parts) == 1)
            exact = exact and limit is not None
            limits += [] if limit is None else [limit]
        return limits, exact and bool(limits)

    def _trips_until_false(self, test: Test, most: Size | None, alone: bool) -> Size | None:
        """`most` bounds the trips where the test never fails."""
        if test is False:
            return 1
        if self.body.is_local(test):
            return None
        if not self.varies(test):
            return None if most is None else choose(test, most, 1)
        if not isinstance(test, Compare):
            return None
        start = self.at(test.dim, 0)
        fall = start - self.at(test.dim, 1)
        if not same(test.dim, start - fall * self.index):
            return None
        if test.relation == ">=" and self.s.proves(fall >= 1):
            return maximum(start // fall + 2, 1)
        if test.relation == "!=" and (same(fall, 1) or same(fall, -1)):
            # A counter that starts past its end never meets it, and something else must stop it.
            trips = start * fall + 1
            if most is not None:
                return choose(trips >= 1, trips, most)
            return trips if alone or self.s.proves(trips >= 1) else None
        return None

    # Each of these returns `guess` itself where the body's result bears it out.

    def _fact(self, guess: Fact, seen: Fact) -> Fact:
        if guess.content:
            content = self._content(guess.content, seen)
            return guess if content is guess.content else Fact(content=content)
        if guess.shape is None:
            return guess
        if seen.shape is None or len(seen.shape) != len(guess.shape):
            return Fact(guess.dtype)
        shape = tuple(map(self._dim, guess.shape, seen.shape))
        if not all(map(same, shape, guess.shape)):
            return Fact(guess.dtype, shape)
        value = self._value(guess, seen.value)
        return guess if value is guess.value else Fact(guess.dtype, shape, value)

    def _dim(self, guess: Size | None, seen: Size | None) -> Size | None:
        inner = self.body.solver
        if guess is None or seen is None:
            return None
        if (symbol := bare_symbol(guess)) in self.varying:
            assert symbol is not None
            if inner.mentions([seen], Kind.UNKNOWN):
                return None
            return guess if not symbol.low or inner.proves(seen >= 1) else self._vary(0)
        line = self._line(guess, seen)
        if line is not None and (same(line, guess) or not _is_piecewise(line - guess)):
            return line
        if inner.mentions([guess, seen], Kind.UNKNOWN):
            return None
        if (settling := self._settling(guess, seen)) is not None:
            return settling
        return self._vary(int(self.s.proves(self.at(guess, 0) >= 1) and inner.proves(seen >= 1)))

    def _settling(self, guess: Size, seen: Size) -> Size | None:
        """A new guess for a size that differs only in the first iteration."""
        second = self.at(seen, 0 if self.varies(guess) else self.index - 1)
        is_large = isinstance(second, Dim) and second.weight > _SETTLING_WEIGHT
        if is_large or self.body.is_local(second) or self._tries[guess] >= _SETTLING_TRIES:
            return None
        settling = choose(self.index == 0, self.at(guess, 0), second)
        if same(settling, guess) or not self.varies(settling):
            return None
        self._tries[settling] = max(self._tries[settling], self._tries[guess] + 1)
        return settling

    def _vary(self, least: int) -> Size:
        size = self.s.data_dim(at_least=least)
        self.varying.update(symbols_of(size))
        return size

    def _line(self, guess: Size, seen: Size) -> Size | None:
        if self.body.solver.proves(seen == self.at(guess, self.index + 1)):
            return guess
        growth = seen - guess
        return None if self.varies(guess) or self.varies(growth) else guess + growth * self.index

    def _value(self, guess: Fact, seen: Array | None) -> Array | None:
        value = guess.value
        if value is None or seen is None or seen.shape != value.shape or guess.dtype is None:
            return None
        before, after = value.ravel().tolist(), seen.ravel().tolist()
        is_kept = all(map(same, before, after)) if guess.dtype.kind in "iub" else False
        if (is_kept or are_identical(value, seen)) and not any(map(self.varies, before)):
            return value
        if guess.dtype.kind not in "iu" or guess.dtype.itemsize < np.int32().itemsize:
            return None
        elements = list(map(self._line, before, after))
        if any(element is None for element in elements):
            return None
        return (
            value if all(map(same, elements, before)) else pack(elements, value.shape, guess.dtype)
        )

    def _content(self, guess: Content, seen: Fact) -> Content | None:
        now = seen.content
        if isinstance(guess, OptionalOf):
            now = now if isinstance(now, OptionalOf) else OptionalOf(seen, True)
            element = self._fact(guess.element, now.element)
            present = guess.present if guess.present == now.present else None
            kept = element is guess.element and present == guess.present
            return guess if kept else OptionalOf(element, present)
        if isinstance(guess, SequenceOf) and isinstance(now, SequenceOf):
            length = self._dim(guess.length, now.length)
            element = self._member(guess, now)
            blank = guess.blank and now.blank
            kept = same(length, guess.length) and element is guess.element
            # Each item's own fact, listed or by a rule, holds only if the body leaves them alone.
            is_plain = guess.items is None and type(guess) is SequenceOf
            if guess is now or (kept and blank == guess.blank and is_plain):
                return guess
            return SequenceOf(length, element, None, blank)
        return guess if guess is now else None

    def _member(self, guess: SequenceOf, now: SequenceOf) -> Fact:
        if now.blank:
            return guess.element
        seen = Fact(now.element.dtype, now.element.shape, content=now.element.content)
        seen = seen.map_sizes(lambda dim: None if self.varies(dim) else dim)
        if guess.blank:
            return seen
        old = guess.element
        joined = Join(self.body.solver).facts(old, seen)
        if old.content or joined.content:
            return old if old.content is seen.content else BLANK
        alike = joined.rank == old.rank and all(map(same, joined.shape or (), old.shape or ()))
        return (
            old if alike and old.value is None and not old.span else Fact(old.dtype, joined.shape)
        )


def _is_inequality(test: Test) -> bool:
    return isinstance(test, Compare) and test.relation == ">="


def _is_piecewise(size: Size) -> bool:
    monomials = size.terms if isinstance(size, Dim) else ()
    return any(isinstance(atom, Choice | Extremum) for m in monomials for atom in m)
