"""Seeded inputs that a model is likely to accept, and stand-ins for absent weights."""

from __future__ import annotations

import math
from collections.abc import Container, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from shapeinfer import limits
from shapeinfer.dims import Size, Symbol, evaluate, symbols_of
from shapeinfer.errors import OptionError
from shapeinfer.graph import (
    STRING,
    Array,
    Constant,
    DType,
    Fact,
    MapOf,
    Node,
    OptionalOf,
    SequenceOf,
)
from shapeinfer.graph.feeds import needed_inputs
from shapeinfer.ops.axes import AddAxes, RemoveAxes, Squeeze, Transpose, Unsqueeze
from shapeinfer.ops.casts import Cast
from shapeinfer.ops.gathering import Gather, GatherElements
from shapeinfer.ops.logical import Comparison
from shapeinfer.ops.reshaping import Expand, Flatten, Reshape, Tile
from shapeinfer.ops.slicing import Slice
from shapeinfer.ops.sources import Identity
from shapeinfer.solution import Scope, Solution

# Each element of their output is one of their first input's.
_MOVERS = (
    *(AddAxes, Cast, Expand, Flatten, Identity, RemoveAxes),
    *(Reshape, Slice, Squeeze, Tile, Transpose, Unsqueeze),
)
_WORDS = ("the", "a red fox", "one two", "no")
_TRIES = 4  # of each kind of guess
_FREE_SIZE = 2  # of a dim that has no symbol, inside a sequence
_PATTERN = 65_537  # a prime, so that the rows of a filled weight differ


class Recipe(NamedTuple):
    """How to fill the inputs. An integer of 1 is valid as a mask, a count and a length."""

    varied: bool = False  # random floats, bools, words and indices; else ones
    integer: int = 1
    length: int = 1  # for integer scalars and vectors, which may have to equal some size
    row: int = 0  # for indices


class Sampler:
    def __init__(self, solution: Solution) -> None:
        self._solution = solution
        self._tables = _tables_reached(solution)
        self._needed = set(needed_inputs(solution.graph))

    def indexes(self, name: str) -> bool:
        """Whether the input's elements index a table."""
        return name in self._tables

    def recipes(self, sizes: Mapping[Symbol, int]) -> Iterator[Recipe]:
        """What to try until a run is accepted, the most telling first."""
        yield Recipe(varied=True)
        yield Recipe()
        yield Recipe(integer=0, length=0)
        for size in sorted(set(sizes.values()) - {0, 1})[:_TRIES]:
            yield Recipe(length=size)
        for index in _indices_sought(self._solution, self._tables)[:_TRIES]:
            yield Recipe(row=index)

    def inputs(
        self,
        sizes: Mapping[Symbol, int],
        recipe: Recipe,
        given: Mapping[str, Any],
        as_declared: bool = False,
    ) -> dict[str, Any]:
        """A value for each input but those `given` and those whose default has the right shape.

        `as_declared` takes the shapes from before the requirements narrowed them.
        """
        feeds = dict(given)
        for seed, name in enumerate(self._solution.inputs):
            fact, default = self._solution.tensors[name], self._solution.graph.defaults.get(name)
            if as_declared and (declared := self._solution.declared(name)).resolved:
                fact = declared
            if name in feeds or (default and _shape(fact, sizes) in (None, default.shape)):
                continue
            if name not in self._needed and not fact.resolved:
                continue
            known = (t for t in self._tables.get(name, ()) if sizes.keys() >= set(symbols_of(t)))
            rows = min((evaluate(table, sizes) for table in known), default=None)
            feeds[name] = _Filling(name, sizes, recipe, rows, seed).value(fact)
        return feeds


class _Filling:
    """The value of one input. `rows` is the size of the smallest table that it indexes."""

    def __init__(
        self, name: str, sizes: Mapping[Symbol, int], recipe: Recipe, rows: int | None, seed: int
    ) -> None:
        self.name, self.sizes, self.recipe, self.rows = name, sizes, recipe, rows
        self.random = np.random.default_rng(seed)

    def value(self, fact: Fact) -> Any:
        content = fact.content
        if isinstance(content, OptionalOf):
            return self.value(content.element)
        if isinstance(content, SequenceOf):
            length = _FREE_SIZE if content.length is None else evaluate(content.length, self.sizes)
            return [self.value(content.element) for _ in range(length)]
        if isinstance(content, MapOf):
            key, item = (self.value(Fact(t, ())) for t in (content.key, content.element.dtype))
            return {key.item(): item}
        shape = _shape(fact, self.sizes)
        if shape is None or fact.dtype is None:
            what = "shape" if shape is None else "dtype"
            raise OptionError(
                f"the {what} of input {self.name!r} is unknown; give it with --input or --feed"
            )
        return np.asarray(self._elements(fact.dtype, shape)).astype(fact.dtype)

    def _elements(self, dtype: DType, shape: tuple[int, ...]) -> Any:
        recipe, random = self.recipe, self.random
        if dtype == STRING:
            return random.choice(_WORDS, shape) if recipe.varied else np.full(shape, "1")
        if self.rows is not None and dtype.kind in "iuf":
            most = min(self.rows, np.iinfo(dtype).max) if dtype.kind != "f" else self.rows
            if recipe.varied:
                return random.integers(max(most, 1), size=shape)
            return np.full(shape, recipe.row if recipe.row < most else 0)
        if _is_integer(dtype):
            return np.full(shape, recipe.length if len(shape) <= 1 else recipe.integer)
        if not recipe.varied:
            return np.ones(shape)
        if dtype.kind == "b":
            return random.random(shape) < 0.75
        if len(shape) <= 1 and math.prod(shape) <= limits.OTHER_ELEMENTS:
            return random.uniform(0.5, 1, shape)  # a scale or a threshold
        return random.standard_normal(shape, np.float32) * (random.random(shape, np.float32) < 0.9)


def stand_in(constant: Constant) -> Array:
    """Values for an absent weight that keep activations finite and indices in range."""
    dtype, shape = constant.dtype, constant.shape
    count = math.prod(shape)
    random, length = np.random.default_rng(shape), min(count, _PATTERN)
    if dtype == STRING or dtype.kind == "b":
        return np.full(shape, "" if dtype == STRING else True, dtype)
    pattern: Array
    if _is_integer(dtype):  # narrow ones are quantized weights; wide ones may be indices
        pattern = random.integers(2 if dtype.itemsize == 1 else 1, size=length)
    elif sum(dim > 1 for dim in shape) <= 1:  # may be a variance or a quantization scale
        pattern = random.uniform(0.01, 0.05, length)
    else:
        fan_in = max(shape[0], math.prod(shape[1:]))
        pattern = random.standard_normal(length) / math.sqrt(fan_in)
    return np.resize(pattern.astype(dtype), shape)


def _is_integer(dtype: DType) -> bool:
    return "int" in dtype.name  # ml_dtypes' int4 has no kind of its own


def _shape(fact: Fact, sizes: Mapping[Symbol, int]) -> tuple[int, ...] | None:
    if fact.shape is None:
        return None
    return tuple(_FREE_SIZE if dim is None else evaluate(dim, sizes) for dim in fact.shape)


class _Sources:
    """The input or constant whose elements each operand holds, through inlined subgraphs too."""

    def __init__(self, solution: Solution) -> None:
        self.nodes: list[tuple[Scope, Node, list[str | None]]] = []
        graph = solution.graph
        self._visit(solution.main, {name: name for name in (*graph.inputs, *graph.constants)})

    def _visit(self, scope: Scope, sources: dict[str, str | None]) -> list[str | None]:
        for node in scope.nodes:
            inputs = [sources.get(name) for name in node.inputs]
            self.nodes.append((scope, node, inputs))
            if inner := scope.taken(node):
                given = {own: sources.get(outer) for own, outer in inner.arguments.items()}
                sources |= zip(node.outputs, self._visit(inner, given))
            elif isinstance(node.op, _MOVERS) and inputs:
                sources |= zip(node.outputs, inputs[:1])
        return [sources.get(name) for name in scope.graph.outputs]


def _tables_reached(solution: Solution) -> dict[str, list[Size]]:
    """For each input whose elements are used as indices, the sizes of the axes that they index."""
    tables: dict[str, list[Size]] = {}
    for scope, node, sources in _Sources(solution).nodes:
        op = node.op
        if isinstance(op, Gather | GatherElements) and (name := sources[1]):
            dims = scope[node.inputs[0]].shape
            if dims and -len(dims) <= op.axis < len(dims):
                rows = dims[op.axis]
                tables.setdefault(name, []).append(1 if rows is None else rows)
    return tables


def _indices_sought(solution: Solution, inputs: Container[str]) -> list[int]:
    """The numbers that the graph looks for in these inputs, such as a token that ends a text."""
    sought: set[Any] = set()
    for scope, node, sources in _Sources(solution).nodes:
        if isinstance(node.op, Comparison) and node.op.relation == "==":
            for searched, wanted in zip(sources, reversed(node.inputs)):
                value = scope[wanted].value
                if value is not None and value.size == 1 and searched in inputs:
                    sought.add(value.item())
    return sorted(number for number in sought if isinstance(number, int) and number > 0)
