"""A tensor as rules see it: its dtype, rank, dims and elements are variables."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

from shapeinfer.dims import Size, maximum, minimum, product
from shapeinfer.graph import BLANK, Constant, DType, Fact, Shape

if TYPE_CHECKING:
    from shapeinfer.solver.agenda import Step, Task
    from shapeinfer.solver.solver import Solver


class Part(NamedTuple):
    """Something of a tensor that `equals` can relate and `given` can wait for."""

    tensor: Tensor
    what: str  # "dtype", "value", "elements", "constant", "ints" or "content"


class OpenShape:
    """The shape of a tensor whose rank is not known yet. Its dims can already be indexed."""

    __slots__ = ("dims", "rank", "size", "tensor")

    def __init__(self, tensor: Tensor) -> None:
        self.tensor = tensor
        self.rank: Size | None = None
        self.size: Size | None = None
        self.dims: dict[int, Size] = {}

    def __getitem__(self, axis: int) -> Size:
        if self.tensor.known.shape is not None:
            return self.tensor.shape[axis]
        if axis not in self.dims:
            self.dims[axis] = self.tensor.solver.unknown()
        return self.dims[axis]

    def __iter__(self) -> Iterator[Size]:
        raise TypeError("the rank is not known yet: write `dims = yield s.given(x.shape)`")


class Tensor:
    __slots__ = (
        "key",
        "known",
        "name",
        "open",
        "origin",
        "producer",
        "settled",
        "solver",
        "watchers",
    )

    def __init__(self, solver: Solver, name: str, known: Fact = BLANK) -> None:
        self.solver = solver
        self.name = name
        self.known = known  # with a variable, never None, for each unknown dim
        self.key: Fact | None = None  # the interned fact, once it is settled and complete
        self.settled = False  # its producer has said all that it can
        self.producer: Step | None = None
        self.origin: Constant | Tensor | None = None  # what it is read or copied from
        self.open: OpenShape | None = None
        self.watchers: list[Task] | None = None

    def __repr__(self) -> str:
        return f"{self.name}: {self.known}"

    @property
    def fact(self) -> Fact:
        """All that is known now, simplified."""
        known, knowledge = self.known, self.solver.knowledge
        fact: Fact | None = knowledge.for_now.get(known)
        if fact is None:
            fact = knowledge.for_now[known] = known.map_sizes(knowledge.simplify)
        return fact

    @property
    def dtype(self) -> DType | Part:
        return Part(self, "dtype") if self.known.dtype is None else self.known.dtype

    @property
    def shape(self) -> Shape | OpenShape:
        dims: Any = self.known.shape
        if dims is None:
            if self.open is None:
                self.open = OpenShape(self)
            return self.open
        return self.solver.knowledge.simplify_all(dims)

    @property
    def rank(self) -> Size:
        if self.known.shape is not None:
            return len(self.known.shape)
        return self.solver.open_rank(self)

    @property
    def size(self) -> Size:
        """The number of elements."""
        shape = self.shape
        if isinstance(shape, tuple):
            return product(shape)
        if shape.size is None:
            shape.size = self.solver.unknown()
        return shape.size

    @property
    def factors(self) -> Shape:
        """Sizes whose product is the number of elements, without a wait for the rank."""
        shape = self.shape
        return shape if isinstance(shape, tuple) else (self.size,)

    @property
    def span(self) -> tuple[Size, Size] | None:
        """The least and the greatest element of an integer tensor, where they are known."""
        value = self.known.value
        if value is not None and value.size and value.dtype.kind in "iu":
            return int(value.min()), int(value.max())
        if value is not None and value.size and self.is_integer:
            return minimum(*value.flat), maximum(*value.flat)
        return self.known.span

    @property
    def is_integer(self) -> bool:
        return self.known.dtype is not None and self.known.dtype.kind in "iu"

    @property
    def value(self) -> Part:
        """The array, with formulas in it. Integers that only a run can tell become symbols."""
        return Part(self, "value")

    @property
    def elements(self) -> Part:
        """The same as a flat list, with None for a float that only a run can tell."""
        return Part(self, "elements")

    @property
    def constant(self) -> Part:
        """The array, once every element is a number."""
        return Part(self, "constant")

    @property
    def ints(self) -> Part:
        """The same as a flat list of ints."""
        return Part(self, "ints")

    @property
    def content(self) -> Part:
        """The `SequenceOf`, `OptionalOf` or `MapOf` of a value that is no tensor."""
        return Part(self, "content")
