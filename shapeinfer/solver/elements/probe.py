"""One element of a tensor of any size, as a formula of its position.

Each op's `element_at` gives an element of its output from elements of its inputs. An element is
a size for an integer, a condition for a bool, and for a float a number, a `Real`, a `Between` or
None. What is not known becomes a bound symbol that stands for no position.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from shapeinfer import limits
from shapeinfer.dims import (
    Cond,
    Dim,
    Kind,
    Real,
    Size,
    Symbol,
    choose,
    maximum,
    minimum,
    product,
    same,
    substitute,
    symbols_of,
)
from shapeinfer.dims.expr import divisors_of
from shapeinfer.dims.intervals import bounds
from shapeinfer.dims.reals import InexactError, Precision
from shapeinfer.dims.traces import Traced
from shapeinfer.errors import ShapeInferError
from shapeinfer.graph import Array, Constant, Op
from shapeinfer.solver.elements.blocks import Block, block_of
from shapeinfer.solver.elements.intervals import Between, image
from shapeinfer.solver.elements.numbers import Numbers, exact_up_to
from shapeinfer.solver.elements.quantified import flat_index
from shapeinfer.solver.elements.tables import picked
from shapeinfer.solver.solver import Solver
from shapeinfer.solver.tensor import Tensor

Index = Sequence[Size]
_FEW_TERMS = 4
_GIVES_UP = (ShapeInferError, ArithmeticError)


class Unfollowed(InexactError):
    """Something that the element depends on is not known."""


class Probe(Numbers):
    """Follows an element back through the nodes that made it."""

    def __init__(self, outer: Solver, masks: Sequence[Tensor] = ()) -> None:
        """The inputs in `masks` are taken to hold 0 and 1."""
        super().__init__(outer)
        self.output: Tensor  # whose element is asked for
        self.sources: dict[Symbol, Tensor] = {}  # for the symbols that stand for a whole element
        self.summed: list[Size] = []
        self._masks = masks
        self._found: dict[tuple[Any, ...], Any] = {}
        self._blocks: dict[Tensor, Block | None] = {}
        self._depth = 0
        self._left = limits.PROBE_NODES

    # Reading tensors

    def dims(self, x: Tensor) -> list[Size]:
        if x.known.shape is None:
            raise Unfollowed
        return list(self.knowledge.simplify_all(x.known.shape))

    def formulas(self, x: Tensor) -> list[Any]:
        """The elements of a small tensor."""
        if x.known.value is None:
            raise Unfollowed
        return [self.simplify(element) for element in x.known.value.ravel().tolist()]

    def numbers(self, x: Tensor) -> list[int]:
        numbers = self.formulas(x)
        if not all(isinstance(number, int) for number in numbers):
            raise Unfollowed
        return numbers

    def at(self, x: Tensor, index: Index) -> Any:
        key = (x, self.symbols.guard, *index)
        if key not in self._found:
            is_any = self._is_any_float(x, index)
            if is_any and x in self.shared.opaque:
                return None
            element = self._element(x, list(index))
            if is_any and element is None and self._has_room():
                self.shared.opaque.add(x)
            if isinstance(element, Dim | Cond) and element.weight > limits.FORMULA_SIZE:
                element = None
            if isinstance(element, Traced):
                element = None
            self._found[key] = self._unknown(x) if element is None else element
        return self._found[key]

    def somewhere(self, x: Tensor, index: Sequence[Size | None] | None = None) -> Any:
        """An element at a position that is not known, on each axis where `index` has None."""
        dims = self.dims(x)
        pairs = zip(dims, index or [None] * len(dims))
        return self.at(x, [self.within(0, dim - 1) if at is None else at for dim, at in pairs])

    def _anywhere(self, x: Tensor, index: Sequence[Size | None]) -> Any:
        pairs = zip(self.dims(x), index)
        return self.at(x, [self.symbols.position(dim) if at is None else at for dim, at in pairs])

    def only(self, x: Tensor) -> Any:
        return self.at(x, [0] * len(self.dims(x)))

    def aligned(self, x: Tensor, index: Index) -> Any:
        """The element that broadcasting puts at this index of the output."""
        dims, wide = self.dims(x), self.dims(self.output)
        own = [
            at if same(dim, size) else choose(self.simplify(dim == 1), 0, at)
            for dim, size, at in zip(dims[::-1], wide[::-1], index[::-1])
        ]
        return self.at(x, [*own, *[0] * (len(dims) - len(own))][::-1])

    def reshaped(self, x: Tensor, index: Index) -> Any:
        """The element that comes to this index of the output, where the order is kept."""
        source, target = self.dims(x), self.dims(self.output)
        pairs = [(dim, at) for dim, at in zip(target, index) if not same(dim, 1)]
        own: list[Size] = []
        while source:
            taken, given = self._equal_runs(source, [dim for dim, _ in pairs])
            flat = flat_index([at for _, at in pairs[:given]], [dim for dim, _ in pairs[:given]])
            own += self.symbols.split(flat, source[:taken])
            del source[:taken], pairs[:given]
        return self.at(x, own)

    def _equal_runs(self, a: list[Size], b: list[Size]) -> tuple[int, int]:
        """The fewest leading dims of each that hold as many elements."""
        if same(a[0], 1):
            return 1, 0
        for i in range(1, len(a)):
            for j in range(1, len(b) + 1):
                if same(self.simplify(product(a[:i])), self.simplify(product(b[:j]))):
                    return i, j
        return len(a), len(b)

    def from_the_front(self, index: Size, size: Size) -> Size:
        """An index that may count from the end."""
        least = self.symbols.extreme(index, False)
        if least is not None and self.proves(least >= 0):
            return index
        if all(self.symbols.bounds[symbol].is_position for symbol in self.symbols.own(index)):
            return choose(self.simplify(index < 0), index + size, index)
        return self.within(0, size - 1)

    def _is_any_float(self, x: Tensor, index: Index) -> bool:
        """Whether the index may be anywhere in a float tensor, whose facts are all there."""
        if not x.key or x.key.dtype is None or x.key.dtype.kind != "f" or x.key.shape is None:
            return False
        return all(map(self.symbols.is_anywhere, index, self.dims(x)))

    def _has_room(self) -> bool:
        """Whether a probe that starts here would get little further than this one."""
        return self._left > 0 and self._depth < limits.PROBE_DEPTH // 2

    def block(self, indices: Tensor) -> Block | None:
        """The box that rows of coordinates fill, each cell once, as in `x[a:b, c] = y`."""
        if indices not in self._blocks:
            outer, self.symbols.guard = self.symbols.guard, True
            try:
                self._blocks[indices] = block_of(self, indices)
            finally:
                self.symbols.guard = outer
        return self._blocks[indices]

    def _element(self, x: Tensor, index: list[Size]) -> Any:
        while isinstance(x.origin, Tensor) and x.known.value is None:
            x = x.origin
        try:
            if x.known.value is not None:
                # One of several run-time elements: its node tells more than a list of them.
                is_open = not all(isinstance(at, int) for at in index)
                is_followed = is_open and _is_run_time(x.known.value)
                if is_followed and (element := self._computed(x, index)) is not None:
                    return element
                element = self._tied(picked(self, x.known.value, index))
                if isinstance(element, Dim) and not element.atom and not self.is_formula(element):
                    assert x.known.dtype is not None
                    return self.wrapped(element, x.known.dtype)
                return element
            if isinstance(x.origin, Constant):
                table = x.origin.table
                return None if table is None else picked(self, table, index)
            if (element := self._computed(x, index)) is None and x.known.span:
                return self.within(*map(self.simplify, x.known.span))
            return self._unknown(x) if element is None else element
        except _GIVES_UP:
            return None

    def _computed(self, x: Tensor, index: list[Size]) -> Any:
        step = x.producer
        if step is None or step.is_stuck or self._left <= 0 or self._depth >= limits.PROBE_DEPTH:
            return None
        op = step.node.op
        if type(op).element_at is Op.element_at or x not in step.outputs:
            return None
        outer = getattr(self, "output", x), self.step
        self.output, self.step = x, step
        self._left -= 1
        self._depth += 1
        try:
            arity = op.arity
            spare = [Tensor(self, "") for _ in range(arity.outputs - len(step.outputs))]
            return op.element_at(self, index, *arity.grouped(step.inputs, step.outputs + spare))
        except _GIVES_UP:
            return None
        finally:
            self.output, self.step = outer
            self._depth -= 1

    def _tied(self, element: Any) -> Any:
        """The solver's symbols for run-time elements get the bounds that their nodes give."""
        for symbol in symbols_of(element):
            tensor = symbol.origin and symbol.origin.tensor
            if symbol.kind is Kind.VALUE and tensor and symbol not in self.symbols.bounds:
                self.symbols.tie(symbol, None, None)
                value = tensor.known.value
                flat = [] if value is None else value.ravel().tolist()
                place = next((i for i, e in enumerate(flat) if e is symbol.dim), None)
                if place is not None:
                    index: Any = np.unravel_index(place, value.shape)
                    inner = self._computed(tensor, list(map(int, index)))
                    if inner is None:
                        self.sources[symbol] = tensor
                    low, high = self._limits(tensor) if inner is None else (inner, inner)
                    self.symbols.tie(symbol, low, high)
                    if isinstance(inner, Dim) and bounds(inner)[0] >= 0 and _divides(element):
                        # With its sign in sight, a division of it has one case.
                        element = substitute(element, {symbol: maximum(symbol.dim, 0)})
        return element

    def _unknown(self, x: Tensor) -> Any:
        dtype = x.known.dtype
        if dtype is None or dtype.kind not in "iub":
            return None
        element = self.within(*self._limits(x))
        self.sources.update(dict.fromkeys(symbols_of(element), x))
        return element >= 1 if dtype.kind == "b" else element

    def _limits(self, x: Tensor) -> tuple[int, int]:
        dtype = x.known.dtype
        if dtype is None or dtype.kind == "b" or x in self._masks:
            return 0, 1
        return int(np.iinfo(dtype).min), int(np.iinfo(dtype).max)

    # Arithmetic

    def applied(self, op: Any, operands: Sequence[Tensor | None], index: Index) -> Any:
        """The element of an elementwise op, from formulas or else from the operands' ends."""
        elements: list[Any] = []
        for x in operands:
            elements.append(x and self.aligned(x, index))
            if x and elements[-1] is None:
                return None
        dtypes: list[Any] = [x and x.known.dtype for x in operands]
        result = self.output.known.dtype
        assert result is not None
        if not any(isinstance(element, Dim | Cond | Real | Between) for element in elements):
            with np.errstate(all="ignore"):
                numbers = [e if e is None else np.array(e, d) for e, d in zip(elements, dtypes)]
                return None if op.is_disputed(*numbers) else np.asarray(op.eval(*numbers)).item()
        if not any(isinstance(element, Between) for element in elements):
            with suppress(InexactError):
                exact = op.on_formulas(self, *elements)
                if not isinstance(exact, Real) or exact.precision is not Precision.APPROXIMATE:
                    return self.wrapped(exact, result)
        ends = list(map(self.between, elements))
        if not op.is_steady or any(x and end is None for x, end in zip(operands, ends)):
            return None
        return image(op.eval, ends, dtypes) if result.kind == "f" else None

    def counted_in_floats(self, count: Size) -> Real:
        assert self.output.known.dtype is not None
        return Real.of(count).stored_in(exact_up_to(self.output.known.dtype))

    def mapped(self, kernel: Callable[[Array], Any], x: Tensor, index: Index) -> Any:
        """The element of a function that never falls."""
        ends = self.between(self.at(x, index))
        return ends and image(kernel, [ends], [x.known.dtype])

    def converted(self, x: Tensor, index: Index, y: Tensor) -> Any:
        return self.cast(self.at(x, index), x.known.dtype, y.known.dtype)

    def added(self, x: Tensor, index: Sequence[Size | None], count: Size) -> Size | None:
        """The sum along a short axis, where `index` has None, of integers that no input holds."""
        if not isinstance(count, int) or not 1 < count <= _FEW_TERMS or not x.is_integer:
            return None
        terms = [self.at(x, [i if at is None else at for at in index]) for i in range(count)]
        if any(symbol in self.sources for term in terms for symbol in symbols_of(term)):
            return None
        assert x.known.dtype is not None
        added: Size | None = self.wrapped(sum(terms), x.known.dtype)
        return added

    def totalled(self, x: Tensor, index: Sequence[Size | None], count: Size) -> Size | None:
        """The sum of `count` integers of `x`, from along the axes where `index` has None."""
        before = list(self.symbols.bounds)
        element = self._anywhere(x, index)
        if not isinstance(element, int | Dim):
            return None
        new = self.symbols.since(before)
        low, high = (self.symbols.extreme(element, up, new) for up in (False, True))
        if low is None or high is None:
            return None
        if not same(low, high):
            self.summed.append(element)
            if sum(at is None for at in index) == 1:
                count = self._without_padding(element, new, count)
        assert x.known.dtype is not None
        total: Size | None = self.wrapped(self.within(low * count, high * count), x.known.dtype)
        return total

    def _without_padding(self, term: Size, new: list[Symbol], count: Size) -> Size:
        """How many of the terms can be other than 0, where all are 0 from some position on."""
        if len(new) < 2 or [x for x in new if self.symbols.bounds[x].is_position] != new[:1]:
            return count
        for edge in self.symbols.marks(new[0]):
            beyond = substitute(term, {new[0]: edge + self.within(0, None)})
            if same(beyond, 0) and self.proves(edge >= 0):
                return minimum(count, edge)
        return count

    def greatest(self, x: Tensor, index: Sequence[Size | None], up: bool) -> Any:
        """The extreme along the axes where `index` has None, none of which is empty."""
        before = list(self.symbols.bounds)
        element = self._anywhere(x, index)
        new = self.symbols.since(before)
        if isinstance(element, int | Dim):
            end = self.symbols.extreme(element, up, new)
            if any(
                test is True and same(at, end) for test, at in self.symbols.corners(element, new)
            ):
                return end
        return self.somewhere(x, index)


def _divides(element: Any) -> bool:
    return isinstance(element, Dim) and bool(divisors_of(element))


def _is_run_time(value: Array) -> bool:
    elements = value.flat if value.dtype.hasobject else ()
    return any(symbol.kind is Kind.VALUE for e in elements for symbol in symbols_of(e))
