"""The freed symbols, and the two points at which formulas of them are compared."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

from shapeinfer.dims import Dim, Kind, Size, Symbol, evaluate, same, substitute, symbols_of
from shapeinfer.dims.expr import Atom, Choice, Extremum, Term
from shapeinfer.dims.factoring import divide_exactly
from shapeinfer.dims.rewrite import map_atoms, map_parts
from shapeinfer.rewrite.dynamic.layouts import Axis, Factor
from shapeinfer.solution import Solution

_PERIOD = 2**8 * math.lcm(*range(1, 33)) ** 2  # a multiple of any usual product of strides
_PRIMES = (5, 7, 11, 13, 17, 19, 23, 29, 31, 37, 41, 43)
_SCALES = (1, 4, 16, 32, 256, 1024)


class _Values(dict[Symbol, int]):
    def __missing__(self, symbol: Symbol) -> int:
        return int(min(max(_PRIMES[0], symbol.low), symbol.high))  # data decides it


class Space:
    """At the old point, freed symbols have their baked values. At the far point they are much
    larger, unlike each other, and leave the same remainders: formulas that agree there too differ
    at most in how they round. Symbols that the file left dynamic have one trial size at both.
    """

    def __init__(
        self, freed: Mapping[Symbol, int], batch: Symbol | None, trial: Mapping[Symbol, int]
    ) -> None:
        self.freed = dict(freed)
        self.batch = batch
        self.inputs = {symbol.dim for symbol in freed}
        self.old_point = _Values({**trial, **freed})
        self._far_point = _Values(self.old_point)
        for position, (symbol, old) in enumerate(freed.items()):
            self._far_point[symbol] = old * (1 + _PERIOD * (101 + 2 * position) ** 2)
        self._old: dict[Term, Any] = {}
        self._far: dict[Term, Any] = {}
        self._fixed: dict[Size, Axis] = {}

    def old(self, size: Size) -> int:
        return int(evaluate(size, self.old_point, self._old)) if isinstance(size, Dim) else size

    def far(self, size: Size) -> int:
        return size if isinstance(size, int) else int(evaluate(size, self._far_point, self._far))

    def was(self, size: Size) -> Size:
        """The formula in the fixed model."""
        return substitute(size, self.freed)

    def is_free(self, size: Size) -> bool:
        return isinstance(size, Dim) and self.far(size) != self.old(size)

    def agree(self, a: Size, b: Size) -> bool:
        return same(a, b) or (self.old(a) == self.old(b) and self.far(a) == self.far(b))

    def fixed(self, size: Size) -> Axis:
        if size not in self._fixed:
            self._fixed[size] = Axis.fixed(self.old(size), size)
        return self._fixed[size]

    def axis(self, size: Size) -> Axis:
        """An axis of which only the size is known. A batch in it counts as outermost."""
        size = self.near_old(size)
        if not self.is_free(size):
            return self.fixed(self.was(size))
        batch = self.batch
        if batch and (rest := divide_exactly(size, batch.dim)) is not None:
            rows = Factor(self.freed[batch], batch.dim, is_free=True, is_batch=True)
            return Axis.of([rows, *self.axis(rest).factors])
        return Axis.of([Factor(self.old(size), size, is_free=True)])

    def near_old(self, size: Size) -> Size:
        """Each `min`, `max` and conditional of freed symbols as it goes around the old point."""
        if not isinstance(size, Dim) or self.freed.keys().isdisjoint(size.symbols):
            return size
        return map_atoms(size, self._atom_near_old)

    def _atom_near_old(self, atom: Atom) -> Size:
        if isinstance(atom, Symbol) or self.freed.keys().isdisjoint(atom.symbols):
            return atom.dim
        if isinstance(atom, Extremum):
            pick = max if atom.is_max else min
            return self.near_old(pick(atom.args, key=lambda arg: (self.old(arg), self.far(arg))))
        if isinstance(atom, Choice):
            cases = [atom.yes, atom.no][:: 1 if evaluate(atom.test, self._far_point) else -1]
            return self.near_old(next(c for c in cases if self.old(c) == self.old(atom.dim)))
        rebuilt: Size = map_parts(atom, self.near_old)
        return rebuilt


def trial_sizes(fixed: Solution) -> dict[Symbol, int]:
    """Sizes for the symbols that are dynamic already: accepted, unlike, and making no dim 1."""
    solved = fixed.main.sizes.solved
    symbols = [symbol for symbol in fixed.input_symbols.values() if symbol not in solved]
    if not symbols:
        return {}
    shapes = (fact.shape or () for fact in fixed.tensors.values())
    dims = {dim for shape in shapes for dim in shape if isinstance(dim, Dim)}
    dims = {dim for dim in dims if all(s.kind is Kind.INPUT for s in symbols_of(dim))}
    best: tuple[int, dict[Symbol, int]] | None = None
    for scale in _SCALES:
        values = _Values(_accepted(fixed, symbols, scale))
        small = sum(evaluate(dim, values) < 2 for dim in dims)
        if best is None or small < best[0]:
            best = small, values
        if not small:
            break
    assert best is not None
    return dict(best[1])


def _accepted(fixed: Solution, symbols: list[Symbol], scale: int) -> dict[Symbol, int]:
    sizes, values = fixed.main.sizes, {}
    for position, symbol in enumerate(symbols):
        aim = _PRIMES[position % len(_PRIMES)] * scale
        if sizes.given(symbol.dim == aim) is None:
            tests = [symbol.dim >= aim, symbol.dim <= 4 * aim + 64]
            examples = (sizes.example(*some) for some in (tests, tests[:1], [symbol.dim <= aim]))
            aim = next((found for found in examples if found), {}).get(symbol, aim)
        values[symbol] = aim
        sizes = sizes.given(symbol.dim == aim) or sizes
    return values
