"""The vocabulary in which ops state their rules."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import count
from typing import Any, NoReturn

from shapeinfer import limits
from shapeinfer.dims import (
    Cond,
    Dim,
    Kind,
    Real,
    Size,
    Symbol,
    Test,
    all_of,
    as_size,
    implies,
    maximum,
    symbols_of,
)
from shapeinfer.dims.reals import InexactError, Precision
from shapeinfer.graph import Array, Shape
from shapeinfer.graph.facts import is_followed, pack
from shapeinfer.knowledge.knowledge import Knowledge
from shapeinfer.solver import unify
from shapeinfer.solver.agenda import Agenda, Step
from shapeinfer.solver.records import Assumption, Deduction, Origin, Rejected, Shared, Solved
from shapeinfer.solver.tensor import OpenShape, Tensor
from shapeinfer.solver.waiting import Wait

_REAL_SIZE = 1 << 16


class Solver:
    """One scope of an inference: the main graph, a branch, or a loop's body."""

    def __init__(self, parent: Solver | None = None) -> None:
        self.parent = parent
        self.shared: Shared = parent.shared if parent else Shared()
        self.knowledge: Knowledge = (
            parent.knowledge.fork() if parent else Knowledge(self.shared.table, self.shared.smt)
        )
        self.simplify = self.knowledge.simplify
        self.agenda = Agenda(self)
        self.step: Step | None = parent.step if parent else None
        self.is_trial: bool = parent.is_trial if parent else False
        # Nested loops multiply their passes, so those below one subgraph are counted together.
        self.passes: Iterator[int] = parent.passes if parent and parent.parent else count()
        self.deductions: list[Deduction] = []
        self.conflicts: list[Deduction] = []
        self.assumptions: list[Assumption] = []
        self.scopes: list[Solved] = []
        self.born: set[Symbol] = set()
        self.stuck: list[Step] = []  # in the scopes below this one
        self.bound_by: dict[Symbol, tuple[Step | None, str]] = {}
        self._named: dict[Any, Size] = dict(parent._named) if parent else {}

    # Relations

    def equals(self, a: Any, b: Any, reason: str = "") -> None:
        """Two sizes, dtypes, shapes, values, or whole tensors are the same."""
        unify.unify(self, a, b, reason)

    def require(self, test: Test, reason: str, *involved: Any) -> bool:
        """No run succeeds unless `test` holds. Each `{}` in `reason` shows one of `involved`."""
        simplified = self.simplify(test) if isinstance(test, Cond) else bool(test)
        if simplified is True:
            return True
        deduction = Deduction(test, self.step, reason, involved)
        if simplified is not False and self.knowledge.learn(simplified):
            self.deductions.append(deduction)
            return True
        self.conflicts.append(deduction)
        self.agenda.reusable = False
        return False

    def reject(self, reason: str, *involved: Any) -> NoReturn:
        """The node cannot run, and its rules end here."""
        self.require(False, reason, *involved)
        raise Rejected

    def equivalent(self, a: Test, b: Test) -> None:
        self.require(all_of(implies(a, b), implies(b, a)), "two conditions must agree")

    def assume(self, test: Test, reason: str) -> bool:
        """List a bound that no real size passes. False where the sizes are known to pass it."""
        if isinstance(test, Cond):
            self.assumptions.append(Assumption(test, "arithmetic", reason, self.step))
        return test is not False

    def given(self, *items: Any) -> Wait:
        """`yield` this to wait for ranks, shapes, sizes, dtypes, conditions, values or tensors.

        A shape is given once its rank is known, a size once it is a number, a whole tensor (as a
        `Fact`) once it has a dtype and a rank. None stays None, and a list gives a list.
        """
        return Wait(items)

    def proves(self, test: Test) -> bool:
        """Whether it holds in every run. False means "not proven", never "false"."""
        return self.simplify(test) is True if isinstance(test, Cond) else bool(test)

    def span(self, tensor: Tensor, low: Size, high: Size) -> None:
        """The tensor's least and greatest element, unless it is empty."""
        unify.set_span(self, tensor, low, high)

    # Shorthands

    def shape(self, tensor: Tensor, rank: int) -> Shape:
        """The dims of a tensor that must have this rank."""
        if isinstance(tensor.shape, OpenShape):
            unify.set_shape(self, tensor, [None] * rank)
        dims = tensor.shape
        assert isinstance(dims, tuple)
        if len(dims) != rank:
            self.reject("{} must have rank {}, and has rank {}", tensor, rank, len(dims))
        return dims

    def rank_at_least(self, tensor: Tensor, rank: int) -> None:
        reason = "{} must have at least rank {}, and has rank {}"
        if not self.require(tensor.rank >= rank, reason, tensor, rank, tensor.rank):
            raise Rejected

    def axis(self, axis: int, rank: int) -> int:
        """An axis counted from the front."""
        if not -rank <= axis < rank:
            self.reject("axis {} is out of range for rank {}", axis, rank)
        return axis % rank

    def axes(self, axes: Iterable[int], rank: int) -> list[int]:
        found = [self.axis(axis, rank) for axis in axes]
        if len(set(found)) < len(found):
            self.reject("the axes {} name one axis twice", tuple(found))
        return found

    def same_dtype(self, first: Tensor, *others: Tensor | None) -> None:
        for other in others:
            if other is not None:
                self.equals(other.dtype, first.dtype)

    def like(self, y: Tensor, x: Tensor) -> None:
        """The same dtype and shape."""
        self.equals(y.dtype, x.dtype)
        self.equals(y.shape, x.shape, "the shapes must agree")

    # New symbols

    def unknown(self) -> Dim:
        """A variable for a size that other rules may settle."""
        return self._symbol(Kind.UNKNOWN, Origin(self.step))

    def data_dim(self, at_most: Size | None = None, at_least: int = 0, key: Any = None) -> Size:
        """A size that data decides. Calls with one `key` speak of the same size."""
        if key is not None and key in self._named:
            self.agenda.reusable = False
            return self._named[key]
        dim = self._symbol(Kind.DATA, Origin(self.step, at_most=at_most), at_least)
        self.knowledge.limit(dim, at_most)
        if key is not None:
            self._named[key] = dim
        return dim

    def decided_by(self, tensor: Tensor) -> Size:
        """A size that depends on elements of `tensor` which are not known."""
        return self._symbol(Kind.VALUE, Origin(self.step, tensor))

    def rounded_dim(self, low: Size, high: Size, note: str) -> Size:
        """A size that runtimes do not agree on."""
        dim = self._symbol(Kind.ROUNDED, Origin(self.step, None, high, low, note))
        self.knowledge.learn(all_of(dim >= low, dim <= high))
        return dim

    def whole(self, number: Real, up: bool = False) -> Size:
        """The float rounded down, or up, listing the sizes up to which that is exact."""
        self.rely_on(number)
        whole: Size = self.simplify(-(-number).floor() if up else number.floor())
        if number.precision is not Precision.APPROXIMATE:
            return whole
        if not self.proves(number.top >= 0):
            raise InexactError
        note = "a float product is rounded, and runtimes may round it either way"
        return self.rounded_dim(whole - 1, whole + 1, note)

    def stays_within(self, size: Size, most: int) -> bool:
        """Whether signed arithmetic does not wrap. Where a real size could, a bound is listed."""
        low, high = self.knowledge.ranges.of(size := self.simplify(size))
        if not isinstance(size, Dim) or (-most - 1 <= low and high <= most):
            return True
        if abs(size.const) > most // 2:  # such as one more than "to the end"
            return False
        reach = sum(abs(c) * _REAL_SIZE ** len(m) for m, c in size.terms.items())
        if reach > most and most < _REAL_SIZE**2 and not self.mentions([size], Kind.VALUE):
            return self.assume(all_of(size <= most, size >= -most - 1), "32 bits do not overflow")
        return True

    def rely_on(self, number: Real) -> None:
        for proviso in number.provisos:
            if not self.assume(self.simplify(proviso), "float arithmetic is exact up to there"):
                raise InexactError

    def iteration(self) -> Dim:
        return self._symbol(Kind.ITERATION, Origin(self.step))

    def _symbol(self, kind: Kind, origin: Origin, low: float = 0, high: float = math.inf) -> Dim:
        symbol = self.shared.table.symbol("", kind, low, high)
        symbol.origin = origin
        self.shared.origins.append(origin)
        self.born.add(symbol)
        return symbol.dim

    # For the solver's own modules

    def bind(self, variable: Size, value: Size, reason: str) -> bool:
        if self.knowledge.ranges.of(value)[0] < 0 and self.proves(value < 0):
            return False
        symbol = self.knowledge.bind_if_free(variable, value)
        if symbol:
            self.bound_by[symbol] = self.step, reason
            if self.knowledge.ranges.of(value)[0] < 0:
                self.require(value >= 0, "a size cannot be negative: {}", value)
        return symbol is not None

    def as_dim(self, size: Size, at_most: Size | None = None) -> Size:
        """Give a name to a dim that run-time values decide, or whose formula is too large."""
        if not isinstance(size, Dim):
            return size
        if any(symbol.kind is Kind.VALUE for symbol in size.symbols):
            kind = Kind.DATA
        elif size.weight > limits.FORMULA_SIZE:
            kind = Kind.DEFINED
        else:
            return size
        if size not in self._named:
            low, high = self.knowledge.ranges.of(size)
            origin = Origin(self.step, None, at_most, size)
            self._named[size] = name = self._symbol(kind, origin, max(low, 0), max(high, 0))
            self.knowledge.limit(name, at_most)
            if kind is Kind.DATA:
                self.require(name == size, "a size cannot be negative: {}", size)
        named: Size = self.simplify(self._named[size])
        return named

    def stand_in(self, size: Size, at_most: Size | None) -> Size:
        """A data symbol for a size whose formula means nothing in this scope."""
        if size not in self._named:
            low, high = self.knowledge.ranges.of(size)
            least = int(max(low, 0))
            # Where the subgraph does not run, its bound may be less than any size.
            at_most = None if at_most is None else self.simplify(maximum(at_most, least))
            origin = Origin(self.step, None, at_most, size)
            self._named[size] = name = self._symbol(Kind.DATA, origin, least, max(high, 0))
            self.knowledge.limit(name, at_most)
        named: Size = self.simplify(self._named[size])
        return named

    def new_dim(self, dim: Any) -> Size:
        size = self.as_dim(self.simplify(dim)) if isinstance(dim, Dim) else as_size(dim)
        if self.knowledge.ranges.of(size)[0] < 0:
            if not self.require(size >= 0, "a size cannot be negative: {}", size):
                return self.unknown()
            size = self.simplify(size)
        return size

    def open_rank(self, tensor: Tensor) -> Size:
        shape = tensor.shape
        assert isinstance(shape, OpenShape)
        if shape.rank is None:
            shape.rank = self._symbol(Kind.UNKNOWN, Origin(self.step, tensor))
            self.agenda.spawn(unify.shape_from_rank(self, tensor, shape.rank))
        rank: Size = self.simplify(shape.rank)
        return rank

    def can_name_elements(self, tensor: Tensor) -> bool:
        dtype, shape = tensor.known.dtype, tensor.shape
        if dtype is None or dtype.kind not in "iub" or not isinstance(shape, tuple):
            return False
        numbers = tuple(dim for dim in shape if isinstance(dim, int))
        few = math.prod(numbers) <= limits.SYMBOLIC_ELEMENTS
        return len(numbers) == len(shape) and few and is_followed(dtype, numbers)

    def run_time_value(self, tensor: Tensor) -> Array | None:
        """The value of a small integer or bool tensor, with a symbol for each unknown element."""
        if tensor.known.value is None and self.can_name_elements(tensor):
            shape: Any = tensor.shape
            elements = [self.run_time_element(tensor) for _ in range(math.prod(shape))]
            self.equals(tensor.value, pack(elements, shape, tensor.known.dtype))
        return tensor.fact.value

    def run_time_element(self, tensor: Tensor) -> Size | Cond:
        """A new symbol for one element of an integer or bool tensor."""
        assert tensor.known.dtype is not None
        kind, origin = tensor.known.dtype.kind, Origin(self.step, tensor)
        self.agenda.reusable = False
        if kind == "b":
            return self._symbol(Kind.VALUE, origin, 0, 1) >= 1
        if kind not in "iu":
            raise InexactError
        return self._symbol(Kind.VALUE, origin, 0 if kind == "u" else -math.inf)

    def mentions(self, formulas: Sequence[Any], kind: Kind) -> bool:
        """Whether a symbol of this kind, or a less settled one, is in any of the formulas."""
        return any(s.kind >= kind for f in formulas for s in symbols_of(self.simplify(f)))
