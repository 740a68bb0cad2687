"""What the user asks for: which input dims to free, and what they were."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import dataclass, replace

from shapeinfer.dims import Dim, Size, Symbol, bare_symbol, evaluate, substitute, symbols_of
from shapeinfer.errors import OptionError
from shapeinfer.graph import Graph, Label, Shape
from shapeinfer.options import Dims, Options
from shapeinfer.solution import Solution

_BATCH_NAME = re.compile(r"batch|^(b|n|bs|bsz|rows)$", re.IGNORECASE)
_OTHER_NAME = re.compile(r"len|seq|time|step|frame|token|height|width|^[tlshw]$", re.IGNORECASE)


@dataclass(frozen=True)
class Request:
    """All formulas are in the table of `fixed`, the solution of the model at its old sizes."""

    fixed: Solution
    shapes: dict[str, Shape]  # of the inputs, in the new model
    freed: dict[Symbol, int]  # with their old values
    numbers: dict[Symbol, int]  # freed symbols that stand for a dim given as another number
    given: frozenset[str]  # the inputs whose dims the user gave

    def batches(self) -> list[Symbol | None]:
        """Which symbol to take for the batch, the likeliest first."""
        dims = [(a, bare_symbol(d)) for shape in self.shapes.values() for a, d in enumerate(shape)]
        whole = [(axis, symbol) for axis, symbol in dims if symbol in self.freed and symbol]
        for _, symbol in whole:
            if _BATCH_NAME.search(symbol.label) and symbol not in self.numbers:
                return [symbol]
        whole = [(a, s) for a, s in whole if s in self.numbers or not _OTHER_NAME.search(s.label)]
        if hidden := [symbol for axis, symbol in whole if self.freed[symbol] == 1 and axis <= 1]:
            return [hidden[0]]
        return [*[symbol for axis, symbol in whole if not axis][:1], None]

    def only(self, symbol: Symbol) -> Request:
        """The same with all other symbols at their old values."""
        return self._with({s: old for s, old in self.freed.items() if s is not symbol})

    def tied(self) -> Request:
        """Dims that change from one number to the same other one count as one."""
        firsts: dict[tuple[int, int], Symbol] = {}
        twins = {s: firsts.setdefault((self.freed[s], n), s) for s, n in self.numbers.items()}
        return self._with({s: first.dim for s, first in twins.items() if s is not first})

    def _with(self, values: dict[Symbol, Size]) -> Request:
        shapes = {n: tuple(substitute(d, values) for d in dims) for n, dims in self.shapes.items()}
        freed = {s: old for s, old in self.freed.items() if s not in values}
        numbers = {s: n for s, n in self.numbers.items() if s in freed}
        return replace(self, shapes=shapes, freed=freed, numbers=numbers)


def read_request(graph: Graph, options: Options) -> Request:
    if not options.inputs:
        raise OptionError("say which sizes to free, as in --input x=batch,3,height,width")
    given = {graph.input_named(name): dims for name, dims in options.inputs.items()}
    plain = replace(options, inputs={}, outputs={}, sizes={}, assume=(), allow_empty=())
    as_filed = Solution(graph, plain)
    baked = {name: _baked(as_filed, name, given.get(name)) for name in as_filed.inputs}
    if all(None not in dims for dims in baked.values()) or as_filed.conflicts:
        return _Reading(graph, options, given, baked).request(as_filed)
    return _Reading(graph, options, given, baked).request(None)


def _baked(solution: Solution, name: str, given: Dims | None) -> tuple[int | None, ...]:
    """The numbers that the file states for an input's dims, or that its nodes require."""
    shape = solution[name].shape
    if shape is None:
        return (None,) * len(given or ())
    if given is not None and len(given) != len(shape):
        raise OptionError(f"input {name!r} has {len(shape)} dims, and {len(given)} are given")
    return tuple(dim if isinstance(dim, int) else None for dim in shape)


class _Reading:
    def __init__(
        self,
        graph: Graph,
        options: Options,
        given: dict[str, Dims],
        baked: dict[str, tuple[int | None, ...]],
    ) -> None:
        self.graph, self.options, self.given, self.baked = graph, options, given, baked
        ports = Graph(inputs={name: graph.inputs[name] for name in baked})
        self.asked = asked = Solution(
            ports, Options(given, sizes=options.sizes, allow_empty=options.allow_empty)
        )
        shapes = {name: asked[name].shape for name in baked}
        self.dims = {
            name: [dim for dim in shape if dim is not None]
            for name, shape in shapes.items()
            if shape is not None
        }
        self.olds = self._old_values()

    def _old_values(self) -> dict[Symbol, int]:
        """Each name's value in the fixed model: from plain names first, and then from formulas."""
        pairs = [
            (name, dim, old)
            for name in self.given
            for dim, old in zip(self.dims.get(name, ()), self.baked.get(name, ()))
            if old is not None and isinstance(dim, Dim)
        ]
        olds: dict[Symbol, int] = {}
        for name, dim, old in sorted(
            pairs, key=lambda pair: (len(pair[1].symbols), pair[1].weight)
        ):
            rest = substitute(dim, olds)
            if len(symbols_of(rest)) == 1:
                (symbol,) = symbols_of(rest)
                start, next_one = (evaluate(rest, {symbol: n}) for n in (0, 1))
                olds[symbol] = (old - start) // (next_one - start or 1)
            if not _is(substitute(dim, olds), old):
                known = ", ".join(f"{s.label} was {olds[s]}" for s in dim.symbols if s in olds)
                raise OptionError(
                    f"{dim} cannot stand for the size {old} of input {name!r}"
                    + (f", since {known}" if known else "")
                )
        if empty := [symbol.label for symbol, old in olds.items() if old < 1]:
            raise OptionError(f"{empty[0]} was 0 in the export, which keeps nothing about it")
        return olds

    def request(self, fixed: Solution | None) -> Request:
        fixed = fixed or Solution(self.graph, self._fixed_options())
        sizes = fixed.main.sizes
        own = {s: self._symbol(fixed, s.name, s.label) for s in self.olds}
        freed = {own[symbol]: old for symbol, old in self.olds.items()}
        numbers: dict[Symbol, int] = {}
        stand_ins: dict[tuple[int, int, int], Symbol] = {}
        shapes: dict[str, Shape] = {}
        for name, asked in self.dims.items():
            dims: list[Size] = []
            repeats: Counter[tuple[int, int]] = Counter()
            for axis, (dim, old) in enumerate(zip(asked, self.baked[name])):
                if isinstance(dim, int) and old not in (None, dim) and old:
                    repeats[old, dim] += 1
                    key = old, dim, repeats[old, dim]
                    if key not in stand_ins:
                        label = f"{name}_dim{axis}"
                        stand_ins[key] = symbol = self._symbol(fixed, label, label)
                        freed[symbol], numbers[symbol] = old, dim
                    dims.append(stand_ins[key].dim)
                elif isinstance(dim, Dim) and not own.keys().isdisjoint(dim.symbols):
                    kept = {
                        s: sizes.simplify(fixed.symbol(s.label).dim)
                        for s in dim.symbols
                        if s not in own
                    }
                    dims.append(substitute(dim, kept | {s: mine.dim for s, mine in own.items()}))
                else:
                    dims.append(_dim(fixed, name, axis))
            shapes[name] = tuple(dims)
        return Request(fixed, shapes, freed, numbers, frozenset(self.given))

    def _symbol(self, fixed: Solution, name: str, label: str) -> Symbol:
        may_be_empty = not {name, label}.isdisjoint(self.options.allow_empty)
        symbol = fixed.main.sizes.symbol(name, low=0 if may_be_empty else 1)
        symbol.label = label
        return symbol

    def _fixed_options(self) -> Options:
        inputs = {
            name: tuple(
                label_of(substitute(d, self.olds)) if old is None else old for d, old in pairs
            )
            for name, dims in self.dims.items()
            if (pairs := list(zip(dims, self.baked[name])))
        }
        freed = {text for symbol in self.olds for text in (symbol.name, symbol.label)}
        empty = tuple(name for name in self.options.allow_empty if name not in freed)
        return replace(
            self.options, inputs=inputs, outputs={}, sizes={}, assume=(), allow_empty=empty
        )


def _dim(fixed: Solution, name: str, axis: int) -> Size:
    dim = (fixed.main.exact(name).shape or ())[axis]
    assert dim is not None
    return dim


def _is(size: Size, number: int) -> bool:
    return isinstance(size, int) and size == number


def label_of(size: Size) -> Label:
    symbol = bare_symbol(size)
    return size if isinstance(size, int) else symbol.label if symbol else str(size)
