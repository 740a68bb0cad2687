"""What is known of one value in a graph. `None` always means unknown."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from shapeinfer import limits
from shapeinfer.dims import Kind, Size, Symbol, evaluate, symbols_of
from shapeinfer.errors import UnknownNameError
from shapeinfer.graph.dtypes import Array, DType, dtype_name

Shape: TypeAlias = "tuple[Size, ...]"


@dataclass(slots=True, eq=False)
class Fact:
    """Treat it as immutable: tensors share facts."""

    dtype: DType | None = None
    shape: tuple[Size | None, ...] | None = None
    # The elements of a small tensor. Where some are formulas, the array holds objects: a Size
    # for each integer, a Test for each bool and a Real for each float.
    value: Array | None = None
    # The least and the greatest element, both really present unless the tensor is empty.
    span: tuple[Size, Size] | None = None
    # Set instead of all the above where the value is no tensor.
    content: Content | None = None

    @property
    def rank(self) -> int | None:
        return None if self.shape is None else len(self.shape)

    @property
    def resolved(self) -> bool:
        if self.content is not None:
            return True
        if self.shape is None or self.dtype is None:
            return False
        return not [dim for dim in self.shape if dim is None]

    def evaluate(self, sizes: Mapping[str, int]) -> tuple[int | None, ...] | None:
        """The shape at these sizes of the symbols, by name or label. None stays None."""
        if self.shape is None:
            return None
        return tuple(None if dim is None else _number(dim, sizes) for dim in self.shape)

    def map_sizes(self, change: Callable[[Any], Any]) -> Fact:
        """This fact with `change` applied to each formula in it, or itself if none changes."""
        shape, value, span, content = self.shape, self.value, self.span, self.content
        if shape is not None:
            shape = _changed(shape, change)
        if span is not None:
            span = _changed(span, change)
            span = None if span[0] is None or span[1] is None else span
        if value is not None and value.dtype.hasobject:
            old = tuple(value.flat)
            if (new := _changed(old, change)) is not old:
                known = all(element is not None for element in new)
                value = pack(new, value.shape, self.dtype) if known else None
        if content is not None:
            content = content.map_sizes(change)
        kept = shape is self.shape and value is self.value and span is self.span
        if kept and content is self.content:
            return self
        return Fact(self.dtype, shape, value, span, content)

    def __str__(self) -> str:
        if self.content is not None:
            return str(self.content)
        dtype = "?" if self.dtype is None else dtype_name(self.dtype)
        if self.shape is None:
            return f"{dtype}[...]"
        return f"{dtype}[{', '.join('?' if dim is None else str(dim) for dim in self.shape)}]"

    __repr__ = __str__


@dataclass(frozen=True, eq=False)
class SequenceOf:
    """A list of tensors. `element` holds of each; a dim of None there may differ among them."""

    length: Size | None
    element: Fact
    items: tuple[Fact, ...] | None = None  # each one's own fact, where the length is a number
    blank: bool = False  # nothing was put in yet, so `element` says nothing of later elements

    def map_sizes(self, change: Callable[[Any], Any]) -> SequenceOf:
        (length,) = _changed((self.length,), change)
        element = self.element.map_sizes(change)
        items = self.items and _changed(self.items, lambda item: item.map_sizes(change))
        if length is self.length and element is self.element and items is self.items:
            return self
        return SequenceOf(length, element, items, self.blank)

    def __str__(self) -> str:
        return f"sequence of {'?' if self.length is None else self.length} {self.element}"


@dataclass(frozen=True, eq=False)
class OptionalOf:
    element: Fact
    present: bool | None = None

    def map_sizes(self, change: Callable[[Any], Any]) -> OptionalOf:
        element = self.element.map_sizes(change)
        return self if element is self.element else OptionalOf(element, self.present)

    def __str__(self) -> str:
        return f"optional {self.element}"


@dataclass(frozen=True, eq=False)
class MapOf:
    key: DType | None
    element: Fact

    def map_sizes(self, change: Callable[[Any], Any]) -> MapOf:
        element = self.element.map_sizes(change)
        return self if element is self.element else MapOf(self.key, element)

    def __str__(self) -> str:
        return f"map from {'?' if self.key is None else dtype_name(self.key)} to {self.element}"


Content: TypeAlias = SequenceOf | OptionalOf | MapOf
BLANK = Fact()


def _number(size: Size, sizes: Mapping[str, int]) -> int:
    def value(symbol: Symbol) -> int:
        for name in (symbol.name, symbol.label):
            if name in sizes:
                return operator.index(sizes[name])
        if symbol.formula:
            return int(symbol.formula.at(_number(symbol.formula.argument, sizes)))
        if symbol.kind is Kind.DEFINED and symbol.origin:
            return _number(symbol.origin.definition, sizes)
        raise UnknownNameError("given size", symbol.name, sizes)

    return int(evaluate(size, {symbol: value(symbol) for symbol in symbols_of(size)}))


def _changed(old: tuple[Any, ...], change: Callable[[Any], Any]) -> Any:
    new = [part if part is None or isinstance(part, int) else change(part) for part in old]
    return old if all(map(operator.is_, old, new)) else tuple(new)


def pack(elements: Any, shape: tuple[int, ...], dtype: DType | None) -> Array:
    """A value: an array of `dtype` where every element is a number, and else one of objects."""
    elements = [e.item() if isinstance(e, np.generic) else e for e in elements]
    if dtype is not None and all(isinstance(element, int | float) for element in elements):
        return np.array(elements, dtype).reshape(shape)
    array = np.empty(len(elements), object)
    array[:] = elements
    return array.reshape(shape)


def is_followed(dtype: DType, shape: tuple[int, ...]) -> bool:
    """Whether a tensor is small enough to steer shapes, and so to have its value followed."""
    if dtype.kind == "i" and dtype.itemsize >= 4:
        return math.prod(shape) <= limits.CONSTANT_ELEMENTS
    if dtype.kind == "b":
        return math.prod(shape) <= limits.SYMBOLIC_ELEMENTS
    return not dtype.hasobject and math.prod(shape) <= limits.OTHER_ELEMENTS
