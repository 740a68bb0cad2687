"""Ops that read files or encoded bytes. They have rules, and no kernels."""

from __future__ import annotations

from dataclasses import dataclass, field

from shapeinfer.dims import product
from shapeinfer.graph import INT64, STRING, DType, Fact, Op
from shapeinfer.graph.facts import pack
from shapeinfer.solver import Rules, Solver, Tensor


@dataclass(frozen=True)
class _Reading(Op):
    form: str = field(default="", kw_only=True)  # what the bytes must be, if not all will do

    def reads(self, s: Solver, x: Tensor) -> None:
        if self.form:
            s.may_fail("{} must hold {}", x, self.form)


@dataclass(frozen=True)
class Decoded(_Reading):
    """Data decides each dim that is None. Without `dims`, even the rank is open."""

    dtype: DType
    dims: tuple[int | None, ...] | None

    def rules(self, s: Solver, inputs: list[Tensor], y: Tensor) -> None:
        s.equals(y.dtype, self.dtype)
        for x in inputs[:1]:
            self.reads(s, x)
        if self.dims is not None:
            s.equals(y.shape, [s.data_dim() if dim is None else dim for dim in self.dims])


@dataclass(frozen=True)
class DecodedEach(_Reading):
    """For each element of the input, a tensor of these dims."""

    dtype: DType
    dims: tuple[int | None, ...]

    def rules(self, s: Solver, x: Tensor, y: Tensor) -> Rules:
        s.equals(y.dtype, self.dtype)
        self.reads(s, x)
        outer = yield s.given(x.shape)
        s.equals(y.shape, [*outer, *(s.data_dim() if dim is None else dim for dim in self.dims)])


@dataclass(frozen=True)
class SparseEach(_Reading):
    """For each element of the input, entries along so many new axes, as one sparse tensor."""

    dtype: DType
    axes: int
    rank: int | None = None  # of the input, where it is fixed
    outputs = 3

    def rules(self, s: Solver, x: Tensor, places: Tensor, values: Tensor, shape: Tensor) -> Rules:
        s.equals(x.dtype, STRING)
        self.reads(s, x)
        outer = (yield s.given(x.shape)) if self.rank is None else s.shape(x, self.rank)
        count, dims = s.data_dim(), [*outer, *(s.data_dim() for _ in range(self.axes))]
        s.equals(places, Fact(INT64, (count, len(dims))))
        s.equals(values, Fact(self.dtype, (count,)))
        s.equals(shape, Fact(INT64, (len(dims),)))
        s.equals(shape.value, pack(dims, (len(dims),), INT64))


@dataclass(frozen=True)
class RaggedEach(_Reading):
    """For each element of the input a row, as all values and the bounds of each level of rows."""

    dtype: DType
    index_dtype: DType = INT64
    outputs = 2

    def rules(self, s: Solver, x: Tensor, values: Tensor, bounds: list[Tensor]) -> Rules:
        s.equals(values, Fact(self.dtype, (s.data_dim(),)))
        self.reads(s, x)
        rows = product((yield s.given(x.shape)))
        for level, each in enumerate(bounds):
            s.equals(each, Fact(self.index_dtype, (s.data_dim(at_least=1) if level else rows + 1,)))


@dataclass(frozen=True)
class RemadeRows(Op):
    """As many ragged rows as it gets, of other lengths."""

    outputs = 2

    def rules(
        self, s: Solver, values: Tensor, bounds: Tensor, new_values: Tensor, new_bounds: Tensor
    ) -> None:
        s.same_dtype(values, new_values)
        s.equals(new_values.shape, [s.data_dim()])
        s.like(new_bounds, bounds)


@dataclass(frozen=True)
class JoinedRows(Op):
    """One string for each ragged row."""

    def rules(self, s: Solver, values: Tensor, bounds: Tensor, y: Tensor) -> None:
        s.equals(y, Fact(STRING, (s.new_dim(s.shape(bounds, 1)[0] - 1),)))
