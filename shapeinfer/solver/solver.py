"""The vocabulary in which ops state their rules."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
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
    minimum,
    substitute,
    symbols_of,
)
from shapeinfer.dims.expr import Extremum
from shapeinfer.dims.reals import InexactError
from shapeinfer.graph import INT64, Array, Constant, Fact, Shape
from shapeinfer.graph.facts import is_followed, pack
from shapeinfer.knowledge.knowledge import Knowledge
from shapeinfer.solver import rounding, unify
from shapeinfer.solver.agenda import Agenda, Rules, Step
from shapeinfer.solver.extremes import on_inputs
from shapeinfer.solver.records import Assumption, Check, Deduction, Origin, Rejected, Shared, Solved
from shapeinfer.solver.sameness import elements_key, holds_flags
from shapeinfer.solver.tensor import OpenShape, Tensor
from shapeinfer.solver.waiting import Wait


class Solver:
    """One scope of an inference: the main graph, a branch, or a loop's body."""

    def __init__(self, parent: Solver | None = None, knowledge: Knowledge | None = None) -> None:
        self.parent = parent
        self.shared: Shared = parent.shared if parent else Shared()
        self.knowledge: Knowledge = knowledge or (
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
        self.checks: list[Check] = []
        self.hazards: list[Deduction] = []  # failures that are no requirement's business
        self.definitions: dict[Dim, Dim] = {}  # names of run-time sizes
        self.born: set[Symbol] = set()
        self.particulars: list[object] = []  # what rules have used beyond their tensors' facts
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
        if any(x.kind in (Kind.DATA, Kind.ROUNDED) for x in symbols_of(simplified)):
            # Where it needs k of something that data decides, there must be room for k.
            room = on_inputs(simplified, self.knowledge.ranges, whatever_data=False)
            if not self._is_noise(room) and not self.require(room, reason, *involved):
                return False
        if simplified is not False and self.knowledge.learn(simplified):
            self.deductions.append(deduction)
            return True
        self.conflicts.append(deduction)
        return False

    def _is_noise(self, test: Test) -> bool:
        """A long condition that no trial size breaks, as loose bounds give them."""
        if not isinstance(test, Cond) or test.weight <= limits.LONG_PREMISE:
            return False
        return False not in self.knowledge.samples.outcomes(test, ())

    def reject(self, reason: str, *involved: Any) -> NoReturn:
        """The node cannot run, and its rules end here."""
        self.require(False, reason, *involved)
        raise Rejected

    def each_within(
        self,
        x: Tensor,
        low: Size | None,
        high: Size | None,
        reason: str,
        *involved: Any,
        column: int | None = None,
        where: Test = True,
    ) -> None:
        """Where `where` holds, each integer of `x`, or of `x[..., column]`, lies from low to high.

        The first two `{}` of `reason` show the least and the greatest of them.
        """
        value = x.known.value
        if value is not None and column is not None:
            value = value[..., column]
        if value is None or (value.dtype.hasobject and self.mentions([*value.flat], Kind.VALUE)):
            assert self.step is not None
            self.checks.append(Check(self.step, x, (low, high), reason, involved, column, where))
        elif value.size:
            numbers = (
                [*value.flat] if value.dtype.hasobject else [int(value.min()), int(value.max())]
            )
            least, most = self.simplify(minimum(*numbers)), self.simplify(maximum(*numbers))
            inside = all_of(low is None or least >= low, high is None or most <= high)
            self.require(implies(where, inside), reason, least, most, *involved)

    def each_nonzero(self, x: Tensor, reason: str) -> None:
        """No integer of `x` is 0."""
        assert self.step is not None
        value = x.known.value
        if value is None or value.dtype.hasobject:
            self.checks.append(Check(self.step, x, (1, None), reason, magnitude=True))
        else:
            self.require(bool(value.all()), reason)

    def each_above(self, x: Tensor, low: int, reason: str, only_if: tuple[Tensor, int]) -> None:
        """Each integer of `x` is above `low`, if another tensor holds a certain number."""
        assert self.step is not None
        other, number = only_if
        value = other.known.value
        if value is None or not all(self.proves(held != number) for held in value.ravel().tolist()):
            self.checks.append(Check(self.step, x, (low + 1, None), reason, only_if=only_if))

    def may_fail(self, reason: str, *involved: Any, unless: Test = False) -> None:
        """The node can stop though its sizes are valid: on some values, or in some runtime."""
        if (test := self.simplify(unless)) is not True:
            self.hazards.append(Deduction(test, self.step, reason, involved))

    def equivalent(self, a: Test, b: Test) -> None:
        self.require(all_of(implies(a, b), implies(b, a)), "two conditions must agree")

    def assume(self, test: Test, reason: str) -> bool:
        """List a bound that no real size passes. False where the sizes are known to pass it."""
        if isinstance(test, Cond):
            self.assumptions.append(Assumption(test, "arithmetic", reason, self.step))
        return test is not False

    def assume_exact(self, proviso: Test) -> bool:
        """List a bound of float arithmetic, unless the smallest sizes already pass it."""
        test = self.simplify(proviso)
        least = {x: int(max(self.knowledge.bounds(x.dim)[0], 1)) for x in symbols_of(test)}
        reason = "float arithmetic is exact up to there"
        trials = (substitute(test, {x: n + more for x, n in least.items()}) for more in (0, 1))
        return all(holds is not False for holds in trials) and self.assume(test, reason)

    def given(self, *items: Any, meanwhile: Callable[[], object] | None = None) -> Wait:
        """`yield` this to wait for ranks, shapes, sizes, dtypes, conditions, values or tensors.

        A shape is given once its rank is known, a size once it is a number, a whole tensor (as a
        `Fact`) once it has a dtype and a rank. None stays None, and a list gives a list.
        `meanwhile` states what holds in any case, and is called only if there is a wait.
        """
        return Wait(items, True, meanwhile)

    def once_given(self, item: Any, rules: Callable[[Any], object]) -> None:
        """State more if `item` becomes known. The node is whole without that."""

        def waiting() -> Rules:
            rules((yield Wait((item,), is_own=False)))

        self.agenda.spawn(waiting())

    def holds(self, test: Test) -> None:
        """A relation that the op brings about, and that asks nothing of its inputs."""
        self.knowledge.learn(test)

    def intermediate(self, name: str, fact: Fact) -> Tensor:
        """A tensor that the op makes on its way."""
        return self.agenda.given_tensor(name, fact)

    def proves(self, test: Test) -> bool:
        """Whether it holds in every run. False means "not proven", never "false"."""
        return self.simplify(test) is True if isinstance(test, Cond) else bool(test)

    def is_everywhere(self, x: Tensor, truth: bool) -> bool:
        """Whether it is proven that every element is true or not 0, or that none is."""
        from shapeinfer.solver.elements.checks import is_everywhere

        self.particulars.append(x)
        return is_everywhere(self, x, truth)

    def sole_element(self, x: Tensor) -> Size | None:
        """The integer that it holds everywhere. None means "not proven"."""
        from shapeinfer.solver.elements.checks import sole_element

        self.particulars.append(x)
        return sole_element(self, x)

    def constant(self, x: Tensor) -> Array | None:
        """Its elements, if it is proven to have no others. None means "not proven"."""
        from shapeinfer.solver.elements.checks import computed

        if (value := x.fact.value) is not None:
            return None if value.dtype.hasobject else value
        self.particulars.append(x)
        return computed(self, x)

    def nonzero_count(self, x: Tensor) -> Size:
        """The size that data decides, shared by tensors with the same elements."""
        return self.data_dim(at_most=x.size, key=(Solver.nonzero_count, elements_key(x)))

    def counted_flags(self, x: Tensor) -> Size | None:
        """The sum of a tensor of 0 and 1, where an earlier node has asked for `nonzero_count`."""
        if x.known.dtype != INT64 or not holds_flags(x):
            return None
        self.particulars.append(x)
        return self._named.get((Solver.nonzero_count, elements_key(x)))

    def is_formula(self, *formulas: Any) -> bool:
        """Whether sizes alone decide them, and no element that only a run can tell."""
        return not self.mentions(formulas, Kind.VALUE)

    def span(self, tensor: Tensor, low: Size, high: Size) -> None:
        """The tensor's least and greatest element, unless it is empty."""
        unify.set_span(self, tensor, low, high)

    # Shorthands

    @property
    def operands(self) -> list[Tensor | None]:
        """The inputs of the node at hand, for a kernel that gets only their elements."""
        assert self.step is not None
        return self.step.node.op.arity.padded(self.step.inputs)

    @property
    def result(self) -> Tensor:
        """Its first output."""
        assert self.step is not None
        return self.step.outputs[0]

    def stored(self, tensor: Tensor, constant: Constant) -> None:
        self.equals(tensor, constant.fact)
        if constant.fact.value is None:
            tensor.origin = constant
            self.particulars.append(constant)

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
            self.particulars.append(key)
            return self._named[key]
        dim = self._symbol(Kind.DATA, Origin(self.step, at_most=at_most), at_least)
        self.knowledge.limit(dim, at_most)
        if key is not None:
            self._named[key] = dim
        return dim

    def decided_by(self, tensor: Tensor) -> Size:
        """A size that depends on elements of `tensor` which are not known."""
        if tensor.solver is self:
            self.may_fail("{} must give it a valid size", tensor)
        return self._symbol(Kind.VALUE, Origin(self.step, tensor))

    def rounded_dim(self, low: Size, high: Size, note: str) -> Size:
        """A size that runtimes do not agree on."""
        dim = self._symbol(Kind.ROUNDED, Origin(self.step, None, high, low, note, low))
        self.knowledge.learn(all_of(dim >= low, dim <= high))
        return dim

    def whole(self, number: Real, up: bool = False) -> Size:
        """The float rounded down, or up, listing the sizes up to which that is exact."""
        return rounding.whole(self, number, up)

    def rely_on(self, number: Real) -> None:
        for proviso in number.provisos:
            if not self.assume_exact(proviso):
                raise InexactError

    def iteration(self) -> Dim:
        return self._symbol(Kind.ITERATION, Origin(self.step))

    def _symbol(self, kind: Kind, origin: Origin, low: float = 0, high: float = math.inf) -> Dim:
        symbol = self.shared.table.symbol("", kind, low, high)
        symbol.origin = origin
        self.shared.origins.append(origin)
        self.born.add(symbol)
        if kind not in (Kind.UNKNOWN, Kind.DEFINED):
            self.particulars.append(symbol)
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
        """Give a name to a dim that run-time values decide, or whose formula is too large.

        `at_most` must follow from what is stated already: it is taken as a fact.
        """
        if not isinstance(size, Dim):
            return size
        if Kind.VALUE in [symbol.kind for symbol in size.symbols]:
            kind = Kind.DATA
            self.require(size >= 0, "a size cannot be negative: {}", size)
        elif size.weight > limits.FORMULA_SIZE or _is_wide(size):
            kind = Kind.DEFINED
        else:
            return size
        if size not in self._named:
            low, high = self.knowledge.ranges.of(size)
            origin = Origin(self.step, None, at_most, size)
            self._named[size] = name = self._symbol(kind, origin, max(low, 0), max(high, 0))
            self.knowledge.limit(name, at_most)
            if kind is Kind.DATA:
                self.definitions[name] = size
                self.knowledge.learn(name == size)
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
        if kind == "b":
            return self._symbol(Kind.VALUE, origin, 0, 1) >= 1
        if kind not in "iu":
            raise InexactError
        return self._symbol(Kind.VALUE, origin, 0 if kind == "u" else -math.inf)

    def mentions(self, formulas: Sequence[Any], kind: Kind) -> bool:
        """Whether a symbol of this kind, or a less settled one, is in any of the formulas."""
        return any(s.kind >= kind for f in formulas for s in symbols_of(self.simplify(f)))


def _is_wide(dim: Dim) -> bool:
    """Each condition on it has a case for each argument, so a chain of them grows quadratically."""
    most = limits.COMPARED_SYMBOLS
    return isinstance(dim.atom, Extremum) and min(len(dim.atom.args), len(dim.symbols)) > most
