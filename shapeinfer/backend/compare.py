"""Hold the tensors of one run against their facts."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from shapeinfer.api.result import Result
from shapeinfer.dims import Dim, Kind, Symbol, evaluate, is_determined, substitute, symbols_of
from shapeinfer.dims.expr import lone_atom
from shapeinfer.graph import Array, Fact, MapOf, Node, OptionalOf, SequenceOf, dtype_name

_FLOAT_TOLERANCE = 1e-2  # runtimes differ in the last bits of a float16


@dataclass(frozen=True)
class Mismatch:
    """`kind` is dtype, shape, value, bounds or container; refused, where the run stopped; accepted,
    where it should have; or rule, where one raised."""

    kind: str
    node: str | None
    tensor: str | None
    message: str


def bind(values: dict[Symbol, int], formula: Any, size: int) -> Symbol | None:
    """Solve `formula == size`, if it is linear in its one symbol that has no value yet."""
    if not isinstance(formula, Dim) or is_determined(formula, values.__contains__):
        return None
    rest = substitute(formula, values)
    if not isinstance(rest, Dim):
        return None
    symbol, factor = lone_atom(rest)
    if not isinstance(symbol, Symbol):
        return None
    values[symbol] = (size - rest.const) // factor
    return symbol


class Comparison:
    """Takes the tensors in the order of the run. A new symbol has the size first seen for it."""

    def __init__(self, result: Result, sizes: Mapping[Symbol, int]) -> None:
        self.checked = 0
        self.mismatches: list[Mismatch] = []
        self._result = result
        self.sizes = {s: size for s, size in sizes.items() if s.kind is Kind.INPUT}
        self._spoilt: set[str] = set()

    def skip(self, names: Iterable[str]) -> None:
        """Leave these tensors unchecked, and all that is computed from them."""
        self._spoilt.update(names)

    def inputs(self, feeds: Mapping[str, Any]) -> None:
        for name, value in feeds.items():
            self._tensor(None, name, value)

    def outputs(self, node: Node, results: Sequence[Any]) -> None:
        """What follows from a tensor that differs is not listed again."""
        if not self._spoilt.isdisjoint(node.inputs):
            self._spoilt.update(filter(None, node.outputs))
            return
        for name, value in zip(node.outputs, results):
            self._tensor(node, name, value)

    def _tensor(self, node: Node | None, name: str, value: Any) -> None:
        fact = self._result.tensors.get(name)
        if fact is None or name in self._spoilt or not _says_something(fact):
            return
        self.checked += 1
        if difference := next(self._differences(fact, value), None):
            kind, detail = difference
            self._spoilt.add(name)
            where = f"node {node}: " if node else "input "
            message = f"{where}{name!r} {detail}"
            self.mismatches.append(Mismatch(kind, node.label if node else None, name, message))

    def _differences(self, fact: Fact, value: Any) -> Iterator[tuple[str, str]]:
        content = fact.content
        if isinstance(content, OptionalOf):
            if content.present not in (None, value is not None):
                yield "container", f"is inferred to be {'present' if content.present else 'empty'}"
            if value is not None:
                yield from self._differences(content.element, value)
        elif isinstance(content, SequenceOf) and isinstance(value, list):
            yield from self._sizes(fact, value, [content.length], [len(value)])
            alike = [(content.element, item) for item in value]
            for item_fact, item in [*alike, *zip(content.items or (), value)]:
                if item is not None:  # else it is a slot of a TensorList that is not set yet
                    yield from self._differences(item_fact, item)
        elif content is None and isinstance(value, np.ndarray):
            yield from self._array(fact, value)
        elif _says_something(fact) and not (isinstance(content, MapOf) and isinstance(value, dict)):
            yield "container", _contrast(fact, value)

    def _array(self, fact: Fact, array: Array) -> Iterator[tuple[str, str]]:
        if fact.dtype is not None and dtype_name(fact.dtype) != _dtype_name(array):
            yield "dtype", _contrast(fact, array)
        if fact.shape is not None:
            yield from self._sizes(fact, array, fact.shape, array.shape)
        if isinstance(array, np.ma.MaskedArray):  # the runtime did not hand its elements over
            return
        if fact.value is not None:
            for position, (formula, seen) in enumerate(zip(fact.value.flat, array.flat)):
                expected = self._number(formula)
                if expected is not None and not _agree(expected, seen):
                    yield "value", f"has {seen} at {position}, not {self._shown(formula)}"
        if fact.span is not None and array.size:
            for formula, seen in zip(fact.span, (array.min(), array.max())):
                if self._number(formula) not in (None, seen):
                    yield "value", f"has values up or down to {seen}, not {self._shown(formula)}"

    def _sizes(
        self, fact: Fact, value: Any, formulas: Sequence[Any], sizes: Sequence[int]
    ) -> Iterator[tuple[str, str]]:
        if len(formulas) != len(sizes):
            yield "shape", _contrast(fact, value)
        born = [s for pair in zip(formulas, sizes) if (s := bind(self.sizes, *pair))]
        for formula, size in zip(formulas, sizes):
            if self._number(formula) not in (None, size):
                yield "shape", f"{_contrast(fact, value)}: {size} is not {self._shown(formula)}"
        for symbol in born:
            size = self.sizes[symbol]
            least, most = self._bounds(symbol)
            if (low := self._number(least)) is not None and size < low:
                yield "bounds", f"has {symbol} = {size}, below its bound {self._shown(least)}"
            if (high := self._number(most)) is not None and size > high:
                yield "bounds", f"has {symbol} = {size}, above its bound {self._shown(most)}"

    def _bounds(self, symbol: Symbol) -> tuple[Any, Any]:
        entry = self._result.symbols[symbol.name]
        return (entry.min, entry.max) if entry.definition is None else (entry.definition,) * 2

    def _number(self, formula: Any) -> Any:
        """The formula's value in this run, or None where one of its symbols was never seen."""
        known = is_determined(formula, self.sizes.__contains__)
        return evaluate(formula, self.sizes) if known else None

    def _shown(self, formula: Any) -> str:
        return f"{formula} = {self._number(formula)}" if symbols_of(formula) else str(formula)


def _says_something(fact: Fact) -> bool:
    return fact.dtype is not None or fact.shape is not None or fact.content is not None


def _agree(expected: Any, seen: Any) -> bool:
    if np.asarray(seen).dtype.kind in "iub":
        return bool(expected == seen.item())
    return bool(np.isclose(complex(expected), complex(seen), _FLOAT_TOLERANCE, 1e-6, True))


def _dtype_name(array: Array) -> str:
    return "string" if array.dtype.kind in "SU" else dtype_name(array.dtype)


def _contrast(fact: Fact, value: Any) -> str:
    if isinstance(value, np.ndarray):
        seen = f"{_dtype_name(value)}{list(value.shape)}"
    else:
        seen = f"a sequence of {len(value)}" if isinstance(value, list) else type(value).__name__
    return f"is inferred as {fact} and runs as {seen}"
