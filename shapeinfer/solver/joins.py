"""Facts that hold whichever of several values a tensor turns out to be."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

from shapeinfer.dims import (
    Cond,
    Kind,
    Size,
    Test,
    all_of,
    any_of,
    bare_symbol,
    choose,
    maximum,
    negate,
    same,
)
from shapeinfer.graph import BLANK, Array, Fact, MapOf, OptionalOf, SequenceOf
from shapeinfer.graph.facts import Content, pack
from shapeinfer.solver.contents import total_along, with_totals
from shapeinfer.solver.solver import Solver


def common(s: Solver, facts: Sequence[Fact]) -> Fact:
    """What holds of every one of the facts, with None for a dim in which they differ."""
    return reduce(Join(s).facts, facts) if facts else BLANK


def are_identical(a: Array, b: Array) -> bool:
    """Bit for bit: -0.0 is not 0.0, and a NaN is itself."""
    if a.dtype.hasobject or b.dtype.hasobject:
        return a is b
    return a.dtype == b.dtype and a.shape == b.shape and a.tobytes() == b.tobytes()


class Join:
    """Keeps what two facts agree in."""

    def __init__(self, s: Solver) -> None:
        self.s = s

    def size(self, a: Size, b: Size) -> Size | None:
        return a if same(a, b) or self.s.proves(a == b) else None

    def element(self, a: Any, b: Any) -> Any:
        return a if same(a, b) else None

    def total(self, a: Size | None, b: Size | None) -> Size | None:
        return self._known_size(a, b)

    def members(self, a: Fact, b: Fact) -> Fact:
        """The join of what holds of each member of two containers."""
        return self.facts(a, b)

    def facts(self, a: Fact, b: Fact) -> Fact:
        if a.content or b.content:
            return Fact(content=self._content(a.content, b.content))
        dtype = a.dtype if a.dtype is not None and b.dtype is not None else None
        dtype = dtype if dtype is not None and dtype == b.dtype else None
        if a.shape is None or b.shape is None or len(a.shape) != len(b.shape):
            return Fact(dtype)
        shape = tuple(map(self._known_size, a.shape, b.shape))
        return Fact(dtype, shape, None if dtype is None else self._value(a, b))

    def _known_size(self, a: Size | None, b: Size | None) -> Size | None:
        return None if a is None or b is None else self.size(a, b)

    def _value(self, a: Fact, b: Fact) -> Array | None:
        if a.value is None or b.value is None or a.value.shape != b.value.shape:
            return None
        if not a.value.dtype.hasobject and are_identical(a.value, b.value):
            return a.value
        if a.dtype is None or a.dtype.kind not in "iub":
            return None
        elements = list(map(self.element, a.value.ravel().tolist(), b.value.ravel().tolist()))
        return None if any(e is None for e in elements) else pack(elements, a.value.shape, a.dtype)

    def _content(self, a: Content | None, b: Content | None) -> Content | None:
        if isinstance(a, SequenceOf) and isinstance(b, SequenceOf):
            # A blank sequence has no member yet that could differ from the other's.
            filled = [x.element for x in (a, b) if not x.blank] or [a.element, b.element]
            items = None
            if a.items is not None and b.items is not None and len(a.items) == len(b.items):
                items = tuple(map(self.facts, a.items, b.items))
            length = self._known_size(a.length, b.length)
            element = self.members(filled[0], filled[-1])
            joined = SequenceOf(length, element, items, a.blank and b.blank)
            return with_totals(joined, lambda k: self.total(total_along(a, k), total_along(b, k)))
        if isinstance(a, OptionalOf) and isinstance(b, OptionalOf):
            filled = [x.element for x in (a, b) if x.present is not False] or [a.element]
            present = a.present if a.present == b.present else None
            return OptionalOf(self.facts(filled[0], filled[-1]), present)
        if isinstance(a, MapOf) and isinstance(b, MapOf):
            return MapOf(a.key, self.members(a.element, b.element))
        return None


class Either(Join):
    """The first fact where `test` holds, and else the second.

    `is_local` tells the formulas that mean something only inside a subgraph.
    """

    def __init__(self, s: Solver, test: Test, is_local: Callable[[Any], bool]) -> None:
        super().__init__(s)
        self.test = test
        self.is_local = is_local

    def size(self, a: Size, b: Size) -> Size | None:
        s, test = self.s, self.test
        if s.mentions([a, b], Kind.UNKNOWN) and not same(a, b):
            return None
        if self.is_local(a) or self.is_local(b):
            return self.outside(choose(test, a, b), [a, b])
        size = self._chosen(a, b)
        return s.as_dim(size, None if s.mentions([a, b], Kind.VALUE) else maximum(a, b))

    def outside(self, size: Size, candidates: list[Size]) -> Size | None:
        """A name for a size that is made of a subgraph's own symbols."""
        if not self.is_local(size):
            return size
        if self.s.mentions([size], Kind.UNKNOWN):
            return None
        limits = [self._limit(candidate) for candidate in candidates]
        known = [limit for limit in limits if limit is not None]
        return self.s.stand_in(size, maximum(*known) if len(known) == len(limits) else None)

    def element(self, a: Any, b: Any) -> Any:
        if self.is_local(a) or self.is_local(b):
            return None
        if isinstance(a, bool | Cond):
            return any_of(all_of(self.test, a), all_of(negate(self.test), b))
        return self._chosen(a, b)

    def total(self, a: Size | None, b: Size | None) -> Size | None:
        if a is None or b is None or self.is_local(a) or self.is_local(b):
            return None
        return None if self.s.mentions([a, b], Kind.VALUE) else self._chosen(a, b)

    def members(self, a: Fact, b: Fact) -> Fact:
        return Join(self.s).facts(a, b).map_sizes(lambda d: None if self.is_local(d) else d)

    def _chosen(self, a: Size, b: Size) -> Size:
        known, test = self.s.knowledge, self.test
        if same(a, b) or known.serves_for(a, b, negate(test)):
            return a
        return b if known.serves_for(b, a, test) else known.simplify(choose(test, a, b))

    def _limit(self, size: Size | None) -> Size | None:
        while size is not None and self.is_local(size):
            symbol = bare_symbol(size)
            size = symbol.origin.at_most if symbol else None
        return None if size is None or self.s.mentions([size], Kind.VALUE) else size
