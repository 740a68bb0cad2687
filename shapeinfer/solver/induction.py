"""What a loop carries, as a formula of the iteration: guessed, then proven by induction."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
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
    clamp,
    same,
    substitute,
    symbols_of,
)
from shapeinfer.dims.closed import MOST_EXPONENT
from shapeinfer.dims.expr import Choice, Extremum
from shapeinfer.errors import LimitError
from shapeinfer.graph import BLANK, Array, Fact, Graph, OptionalOf, SequenceOf
from shapeinfer.graph.facts import Content, pack
from shapeinfer.knowledge.knowledge import Knowledge
from shapeinfer.solver.contents import Summed, total_along, with_totals
from shapeinfer.solver.joins import Either, Join, are_identical
from shapeinfer.solver.recurrences import Geometric, Recurrence
from shapeinfer.solver.rounding import closed
from shapeinfer.solver.scopes import Body
from shapeinfer.solver.solver import Solver
from shapeinfer.solver.tensor import Tensor

Feed = Callable[[list[Fact]], Sequence[Tensor | Fact | None]]
_SETTLING_TRIES = 2
_MOST_SUGGESTED = 16  # formulas that recurrences suggest for one loop
_SETTLING_WEIGHT = 30  # sizes that settle one after the other nest ever deeper


class Induction:
    """A carried size is guessed to be constant, to grow evenly, to settle after one iteration,
    and last to vary freely. What one iteration then makes of it may suggest a formula after all.
    """

    def __init__(self, s: Solver, initial: Sequence[Fact]) -> None:
        self.s = s
        self.initial = list(initial)
        self.index = s.iteration()
        self.varying: set[Symbol] = set()  # sizes that follow no formula
        self.geometric: dict[Symbol, Geometric] = {}  # those of them that are doubled or halved
        self._starts: dict[Symbol, Size] = {}
        self._lines: dict[Size, Size] = {}  # the even growth that was first guessed, by its start
        self._suggested: set[Size] = set()
        self._trips: Size | None = None
        self._before_another: Knowledge | None = None
        self._tries: Counter[Size] = Counter()  # how many settling guesses led to each
        self.body: Body

    def solve(
        self, graph: Graph, premise: Test, feed: Feed, carried: slice, trips: Size | None = None
    ) -> list[Fact]:
        """The body's results in any iteration. `feed` gives its inputs from the carried facts.

        Given the `trips`, the last iteration may end in other sizes than a guess would have.
        """
        guesses = [Fact(f.dtype, f.shape, f.value, content=f.content) for f in self.initial]
        for notes in (self.varying, self._tries, self._suggested):
            notes.clear()
        self._trips = trips
        while True:
            if self.s.parent and next(self.s.passes) >= limits.NESTED_PASSES:
                raise LimitError(f"more than {limits.NESTED_PASSES} passes over nested loops")
            self.body = Body(self.s, premise, self.varying)
            self.geometric, self._before_another = {}, None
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

        def plainest(dim: Any, seen: Any) -> Any:
            if dim is None or self.body.is_local(dim):
                return seen
            after = self.at(dim, self.index + 1)
            return after if self._trips is None or self.body.solver.proves(seen == after) else seen

        dims = map(plainest, guess.shape, result.shape)
        return Fact(result.dtype, tuple(map(self.s.simplify, dims)), result.value)

    def at(self, formula: Any, iteration: Size) -> Any:
        return substitute(formula, {self.index.symbols[0]: iteration})

    def if_even(self, test: Test) -> Test:
        """What it would be, if the sizes that vary went on as in the first iteration."""
        starts = {x: self._starts[x] for x in self.varying}
        return substitute(test, {x: self._lines[n] for x, n in starts.items() if n in self._lines})

    def varies(self, formula: Any) -> bool:
        return self.index.symbols[0] in symbols_of(formula) or self.body.is_local(formula)

    def require_alike(self, result: Fact) -> None:
        """A result that is stacked has the same shape in every iteration."""
        inner = self.body.solver
        if result.shape is None or any(d is None or self.body.is_local(d) for d in result.shape):
            self.s.may_fail("the results that it stacks must have one shape")
            return
        for dim in result.shape:
            if self.varies(dim):
                reason = "the results that it stacks must have one shape: {} against {} at first"
                inner.require(dim == self.at(dim, 0), reason, dim, self.at(dim, 0))

    def stops_by(self, most_trips: Size) -> None:
        """From this, a risk in the body learns the sizes at which it is safe."""
        self.index.symbols[0].origin.at_most = most_trips - 1

    def export(self, trips: Size) -> None:
        """What the body requires, it requires of the first iteration and of the last."""
        self.body.solved.trips, self.body.solved.counter = trips, self.index.symbols[0]
        self.body.export(trips >= 1, lambda test: [self.at(test, 0), self.at(test, trips - 1)])

    def final(self, position: int, result: Fact, trips: Size) -> Fact:
        """What is carried out of the loop."""
        runs, first = self.s.simplify(trips >= 1), self.initial[position]
        if runs is False:
            return first
        last = result.map_sizes(lambda formula: self._in_last(formula, trips))
        either = Either(self.s, runs, self.body.is_local)
        if isinstance(first.content, OptionalOf) and not isinstance(last.content, OptionalOf):
            first = first.content.element
        return either.facts(last, last if runs is True else first)

    def _in_last(self, formula: Any, trips: Size) -> Any:
        if not isinstance(formula, Dim | Cond):
            return None
        sizes: dict[Symbol, Size] = {self.index.symbols[0]: trips - 1}
        for symbol in (x for x in formula.symbols if x in self.geometric):
            start, bits = self.geometric[symbol]
            exponent = self.s.as_dim(clamp(abs(bits) * (trips - 1), 0, MOST_EXPONENT))
            power = closed(self.s, "pow2", exponent)
            sizes[symbol] = start * power if bits > 0 else start // power
        return substitute(formula, sizes)

    def per_iteration(self, result: Fact) -> list[Size | None] | None:
        """The dims of a result that is stacked, and so is alike in every iteration."""
        if result.shape is None:
            return None
        either = Either(self.s, True, self.body.is_local)
        # A body's own symbol stands for its size in the last iteration, as it does in `final`.
        dims: list[Any] = [d if self.body.is_local(d) else self.at(d, 0) for d in result.shape]
        return [either.outside(dim, [dim]) for dim in dims]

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
            start = self._starts[symbol]
            if symbol.low and not inner.proves(seen >= 1):
                return self._vary(start, 0)
            solved = self._solved(Recurrence(symbol, start, seen, self.index))
            return guess if solved is None else solved
        line = self._line(guess, seen)
        if line is not None and (same(line, guess) or not _is_piecewise(line - guess)):
            if not same(line, guess):
                self._lines.setdefault(guess, line)
            return line
        if inner.mentions([guess, seen], Kind.UNKNOWN):
            return None
        if (settling := self._settling(guess, seen)) is not None:
            return settling
        start = self.at(guess, 0)
        return self._vary(start, int(self.s.proves(start >= 1) and inner.proves(seen >= 1)))

    def _solved(self, recurrence: Recurrence) -> Size | None:
        """A new guess for a size that varies. None is made twice, so that guessing ends."""
        if geometric := recurrence.geometric():
            self.geometric[recurrence.size] = geometric
        others = (x for x in symbols_of(recurrence.step) if x is not recurrence.size)
        if geometric or self._trips is None or any(self.body.is_local(x.dim) for x in others):
            return None
        if len(self._suggested) >= _MOST_SUGGESTED:
            return None
        solved = recurrence.solved(self._if_another_follows(), self._trips)
        if solved is None or self.body.is_local(solved) or solved in self._suggested:
            return None
        self._suggested.add(solved)
        return solved

    def _if_another_follows(self) -> Knowledge:
        known = self.body.solver.knowledge
        if self._trips is not None and self._before_another is None:
            self._before_another = known.with_tests([self.index + 1 < self._trips])
        return self._before_another or known

    def _settling(self, guess: Size, seen: Size) -> Size | None:
        """A new guess for a size that differs only in the first iteration."""
        if guess in self._suggested:
            return None
        second = self.at(seen, 0 if self.varies(guess) else self.index - 1)
        is_large = isinstance(second, Dim) and second.weight > _SETTLING_WEIGHT
        if is_large or self.body.is_local(second) or self._tries[guess] >= _SETTLING_TRIES:
            return None
        settling = choose(self.index == 0, self.at(guess, 0), second)
        if same(settling, guess) or not self.varies(settling):
            return None
        self._tries[settling] = max(self._tries[settling], self._tries[guess] + 1)
        return settling

    def _vary(self, start: Size, least: int) -> Size:
        size = self.s.data_dim(at_least=least)
        self.varying.update(symbols_of(size))
        self._starts |= dict.fromkeys(symbols_of(size), start)
        return size

    def _line(self, guess: Size, seen: Size) -> Size | None:
        holds = seen == self.at(guess, self.index + 1)
        if self.body.solver.proves(holds) or self._if_another_follows().proves(holds):
            return guess
        if self.varies(growth := seen - guess) and not self.varies(guess):
            growth = self._if_another_follows().simplify(growth)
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
            wider = with_totals(
                SequenceOf(length, element, None, blank), lambda a: self._total(guess, now, a)
            )
            kept = same(length, guess.length) and element is guess.element and blank == guess.blank
            # Each item's own fact, listed or by a rule, holds only if the body leaves them alone.
            kept = kept and guess.items is None and type(wider) is type(guess)
            if isinstance(wider, Summed) and isinstance(guess, Summed):
                kept = kept and all(map(same, wider.totals, guess.totals))
            return guess if kept or guess is now else wider
        return guess if guess is now else None

    def _total(self, guess: SequenceOf, now: SequenceOf, axis: int) -> Size | None:
        before = total_along(guess, axis)
        is_own = isinstance(guess, Summed) and guess.totals[axis] is not None
        # A symbol that varies stands for one size, and cannot serve for the total too.
        return (
            self._dim(before, total_along(now, axis))
            if is_own or not self.body.is_local(before)
            else None
        )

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


def _is_piecewise(size: Size) -> bool:
    monomials = size.terms if isinstance(size, Dim) else ()
    return any(isinstance(atom, Choice | Extremum) for m in monomials for atom in m)
