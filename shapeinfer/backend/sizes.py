"""Pick the input sizes of the runs, and the values of the inputs that steer shapes."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from shapeinfer.api.result import Result
from shapeinfer.backend.compare import bind
from shapeinfer.backend.search import Search, roots
from shapeinfer.dims import (
    Cond,
    Dim,
    Kind,
    Symbol,
    Test,
    evaluate,
    is_determined,
    substitute,
    symbols_of,
)
from shapeinfer.dims.expr import Compare, Quotient, lone_atom
from shapeinfer.errors import OptionError
from shapeinfer.graph import Array, Fact, OptionalOf, SequenceOf
from shapeinfer.solution.sizes import Examples
from shapeinfer.words import at_sizes

Point = dict[Symbol, Any]

RUNS = 4
_GAPS = (1, 2, 4, 6)  # from 1, these lead to 2, 3, 5 and 7
_LONGEST_STRIDE = 256


class Picker:
    """Sizes that meet all that the inference assumed and required, and that fit the feeds."""

    def __init__(self, result: Result, feeds: Mapping[str, Any]) -> None:
        self._result = result
        solution = result.solution
        shaped = (s for name in solution.inputs for s in _symbols(result.tensors[name]))
        self.symbols = list(dict.fromkeys([*shaped, *solution.input_symbols.values()]))
        # Small integer and bool inputs have a formula for each element, where some rule asked.
        values = {name: solution.main.as_given(name) for name in solution.inputs}
        elements = {name: value for name, value in values.items() if value is not None}
        unknowns = [s for value in elements.values() for s in _element_symbols(value)]
        self._tests = self._conditions([*self.symbols, *unknowns])
        self._landmarks = self._compared_constants(elements.values())
        tied = {s for test in self._tests for s in symbols_of(test)}.union(self._landmarks)
        self._steering = {
            name: value
            for name, value in elements.items()
            if name not in feeds and not tied.isdisjoint(_element_symbols(value))
        }
        self._fed = self._fed_values(feeds, elements)
        self._tests += [
            dim == size for name in feeds for dim, size in _sizes_seen(result[name], feeds[name])
        ]
        chosen, known = set(self.symbols), solution.main.sizes
        self._solved = {
            symbol: size
            for symbol, size in known.solved.items()
            if symbol in chosen and chosen.issuperset(roots(size))
        }
        fed = (fact for name in feeds for fact in (result[name], solution.declared(name)))
        self.fed_symbols = list(dict.fromkeys(s for fact in fed for s in _symbols(fact)))
        self.size_conditions = [
            test
            for test in self._tests
            if isinstance(test, Cond) and chosen.issuperset(roots(test))
        ]
        self._shapes = list(dict.fromkeys(fact.shape or () for fact in result.tensors.values()))

    def is_free(self, symbol: Symbol) -> bool:
        return symbol not in self._solved and symbol not in self._fed

    def completed(self, point: Point) -> Point:
        """The point with those sizes renewed that are formulas of the others."""
        return point | {symbol: evaluate(size, point) for symbol, size in self._solved.items()}

    def near(self, point: Point, edge: Cond | None = None) -> Search | None:
        """The sizes nearest to these, among those that meet `edge`."""
        search = self._start(*([] if edge is None else [edge]))
        if edge is not None and not search.is_possible(roots(edge)):
            return None
        free_first = sorted(self.symbols, key=lambda symbol: not self.is_free(symbol))
        return search if search.settle({s: point[s] for s in free_first}) else None

    def largest_tensor(self, point: Point) -> int:
        memo: dict[Any, Any] = {}

        def size(dim: Any) -> int:
            known = dim is not None and is_determined(dim, point.__contains__)
            return evaluate(dim, point, memo) if known else 1

        return max((math.prod(map(size, shape)) for shape in self._shapes), default=0)

    def runs(self) -> Iterator[Search]:
        """The smallest sizes, and then larger ones that differ from each other."""
        options = self._result.solution.options
        previous: dict[Symbol, int] = {}
        seen: list[dict[Symbol, int]] = []
        for run in range(RUNS):
            search = self._start()
            if run % 2:
                for symbol, constants in self._landmarks.items():
                    _settle(search, symbol, constants[run // 2 % len(constants)])
            strides = self._strides() if run == RUNS - 1 else {}
            for position, symbol in enumerate(self.symbols):
                if previous:
                    gap = _GAPS[position % len(_GAPS)] + strides.get(symbol, 0) * (1 + position % 2)
                    others = self.symbols[max(position - len(_GAPS) + 1, 0) : position]
                    taken = {search.values[other] for other in others}
                    _settle(search, symbol, previous[symbol] + gap, taken)
                else:
                    is_empty = not {symbol.name, symbol.label}.isdisjoint(options.allow_empty)
                    _settle(search, symbol, 0 if is_empty else 1)
            previous = search.values
            if previous not in seen:
                seen.append(previous)
                yield search

    def steering_inputs(self, sizes: Search, target: int) -> dict[str, Array]:
        """Values near `target`, or near the input's default, for the inputs that steer shapes."""
        search, arrays = sizes.fork(), {}
        for name, formulas in self._steering.items():
            constant = self._result.graph.defaults.get(name)
            default = constant.load() if constant and constant.shape == formulas.shape else None
            targets = np.full(formulas.shape, target) if default is None else default
            for formula, wanted in zip(formulas.flat, targets.flat):
                for symbol in symbols_of(formula):
                    _settle(search, symbol, int(wanted))
            numbers = [evaluate(formula, search.values) for formula in formulas.flat]
            dtype = self._result.tensors[name].dtype
            arrays[name] = np.array(numbers).astype(dtype).reshape(formulas.shape)
        return arrays

    def _start(self, *edges: Cond) -> Search:
        search = Search([*self._tests, *edges], Examples())
        for symbol, value in self._fed.items():
            search.fix(symbol, value)
        return search

    def _conditions(self, chosen: list[Symbol]) -> list[Test]:
        solution = self._result.solution
        known, solved = solution.main.sizes, solution.main.sizes.solved
        tests: list[Test] = [
            *known.conditions,
            *(s.dim == solved[s] for s in chosen if s in solved),
        ]
        tests += map(known.simplify, solution.relied_on)
        # Conditions are interned, and `==` on them is no comparison.
        return list({id(test): test for test in tests}.values())

    def _compared_constants(self, inputs: Iterable[Array]) -> dict[Symbol, list[int]]:
        """The numbers that the graph compares each scalar input with, such as a sample rate."""
        scalars = {s for value in inputs if value.size == 1 for s in _element_symbols(value)}
        found: dict[Symbol, dict[int, None]] = {}
        main = self._result.solution.main
        for name in main.graph.computed() if scalars else ():
            value = main.as_given(name)
            test = value.item() if value is not None and value.size == 1 else None
            if isinstance(test, Compare):
                atom, factor = lone_atom(test.dim)
                if isinstance(atom, Symbol) and atom in scalars:
                    found.setdefault(atom, {})[-test.dim.const // factor] = None
        return {symbol: list(constants) for symbol, constants in found.items()}

    def _strides(self) -> dict[Symbol, int]:
        """The most that each symbol is divided by. Below that, many dims are 1 at any size."""
        strides: dict[Symbol, int] = {}
        facts = dict.fromkeys(self._result.tensors.values())
        dims = (dim for fact in facts for dim in fact.shape or () if isinstance(dim, Dim))
        for atom in (atom for dim in dims for monomial in dim.terms for atom in monomial):
            if isinstance(atom, Quotient) and isinstance(atom.bottom, int):
                for symbol in atom.symbols:
                    strides[symbol] = min(max(strides.get(symbol, 0), atom.bottom), _LONGEST_STRIDE)
        return strides

    def _fed_values(
        self, feeds: Mapping[str, Any], elements: dict[str, Array]
    ) -> dict[Symbol, int]:
        """What the feeds say of the symbols. They must meet the conditions."""
        values: dict[Symbol, int] = {}
        facts = self._result.tensors
        pairs = [
            (name, dim, size)
            for name, feed in feeds.items()
            for dim, size in _sizes_seen(facts[name], feed)
        ]
        for _ in range(2):  # `past + seq` may come before `seq`
            for _, dim, size in pairs:
                bind(values, dim, size)
        for name, dim, size in pairs:
            wanted = substitute(dim, values)
            if isinstance(wanted, int) and wanted != size:
                at = f", which is {wanted} in the other feeds" if isinstance(dim, Dim) else ""
                raise OptionError(f"the feed of {name!r} has size {size} for the dim {dim}{at}")
        claims = [entry.test for entry in self._result.assumptions]
        claims += [entry.test for entry in self._result.requires]
        broken = [str(test) for test in claims if substitute(test, values) is False]
        broken += [f"{s} >= {s.low}" for s, size in values.items() if size < s.low]
        if broken:
            at = at_sizes(values)
            raise OptionError(f"the feeds have {at}, and the facts hold only where {broken[0]}")
        for name in elements.keys() & feeds.keys():
            for formula, number in zip(elements[name].flat, feeds[name].flat):
                values |= {s: int(number) for s in symbols_of(formula) if s.kind is Kind.VALUE}
        return values


def _settle(search: Search, symbol: Symbol, target: int, avoid: Iterable[int] = ()) -> None:
    value = search.nearest(symbol, target)
    if value is None:
        raise OptionError(
            f"z3 found no value for {symbol} that meets the requirements; give sizes or feeds"
        )
    while value in avoid and (other := search.nearest(symbol, value + 1) or 0) > value:
        value = other
    search.fix(symbol, value)


def _element_symbols(value: Array) -> list[Symbol]:
    return [symbol for element in value.flat for symbol in symbols_of(element)]


def _symbols(fact: Fact) -> Iterator[Symbol]:
    if isinstance(fact.content, SequenceOf):
        yield from symbols_of(fact.content.length)
    if fact.content is not None:
        yield from _symbols(fact.content.element)
    for dim in fact.shape or ():
        yield from symbols_of(dim)


def _sizes_seen(fact: Fact, feed: Any) -> list[tuple[Any, int]]:
    """Each formula of an input's fact, with its size in the feed."""
    if isinstance(fact.content, SequenceOf):
        return [(fact.content.length, len(feed))]
    if isinstance(fact.content, OptionalOf):
        return [] if feed is None else _sizes_seen(fact.content.element, feed)
    return list(zip(fact.shape, feed.shape)) if fact.shape else []
