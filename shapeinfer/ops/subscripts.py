"""Slices as Python writes them, and slices given by their sizes."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from shapeinfer.dims import Size, all_of, choose, same
from shapeinfer.graph import Array, Op
from shapeinfer.ops.shared.bases import Waits
from shapeinfer.ops.shared.indices import on_axis
from shapeinfer.ops.shared.relations import broadcasts_to, slice_bounds, slice_length
from shapeinfer.solver import Index, Probe, Rules, Solver, Tensor

_Role = Literal["range", "index", "new", "rest"]


@dataclass(frozen=True)
class Subscript:
    """What stands between the brackets of `x[...]`. Bit `i` of each mask speaks of entry `i`."""

    open_begin: int = 0
    open_end: int = 0
    ellipsis: int = 0
    new_axis: int = 0
    shrink: int = 0

    def roles(self, count: int) -> list[_Role]:
        masks: tuple[tuple[_Role, int], ...]
        masks = ("rest", self.ellipsis), ("new", self.new_axis), ("index", self.shrink)
        return [
            next((role for role, mask in masks if mask >> entry & 1), "range")
            for entry in range(count)
        ]

    def index(self, begin: Array, end: Array, strides: Array) -> tuple[Any, ...]:
        def entries() -> Iterator[Any]:
            for i, role in enumerate(roles := self.roles(len(begin))):
                if role == "range":
                    first = None if self.open_begin >> i & 1 else int(begin[i])
                    last = None if self.open_end >> i & 1 else int(end[i])
                    yield slice(first, last, int(strides[i]))
                else:
                    yield int(begin[i]) if role == "index" else None if role == "new" else ...
            if "rest" not in roles:
                yield ...  # keeps the result an array

        return tuple(entries())

    def shape(
        self, s: Solver, x: Tensor, bounds: tuple[Tensor, Tensor, Tensor], y: Tensor | None
    ) -> Waits[list[Size]]:
        """The dims of the slice."""
        for other in bounds[1:]:
            s.equals(s.shape(other, 1), s.shape(bounds[0], 1), "each entry has three numbers")
        roles = self.roles((yield s.given(bounds[0].shape[0])))
        if roles.count("rest") > 1:
            s.reject("a slice can have only one ellipsis")
        named = roles.count("range") + roles.count("index")
        s.rank_at_least(x, named)
        more = roles.count("new") - roles.count("index")
        dims, numbers = yield s.given(
            x.shape,
            [tensor.elements for tensor in bounds],
            meanwhile=lambda: s.equals(y.rank, x.rank + more) if y else None,
        )
        left, sliced = list(dims), list[Size]()
        for i, (role, begin, end, step) in enumerate(zip(roles, *numbers)):
            if role == "new":
                sliced.append(1)
            elif role == "rest":
                sliced += [left.pop(0) for _ in range(len(dims) - named)]
            elif role == "index":
                on_axis(s, begin, left.pop(0))
            else:
                sliced.append(self._length(s, i, left.pop(0), begin, end, step))
        return sliced + left

    def source(
        self, s: Solver, index: Index, dims: list[Size], begins: list[Size], steps: list[int]
    ) -> list[Size]:
        """The index of the element that comes to this index of the slice."""
        roles, left, own = self.roles(len(begins)), list(index), list[Size]()
        named = roles.count("range") + roles.count("index")
        for i, (role, begin, step) in enumerate(zip(roles, begins, steps)):
            if role == "new":
                left.pop(0)
            elif role == "rest":
                own += [left.pop(0) for _ in range(len(dims) - named)]
            elif role == "index":
                own.append(choose(begin < 0, begin + dims[len(own)], begin))
            else:
                begin = -(step < 0) if self.open_begin >> i & 1 else begin
                first, _ = slice_bounds(s, dims[len(own)], begin, 0, step > 0, like_python=True)
                own.append(first + left.pop(0) * step)
        return own + left

    def _length(self, s: Solver, i: int, size: Size, begin: Size, end: Size, step: Size) -> Size:
        if (self.open_begin & self.open_end) >> i & 1 and (same(step, 1) or same(step, -1)):
            return size
        if self.open_begin >> i & 1:
            begin = choose(step > 0, 0, -1)
        if self.open_end >> i & 1:
            end = choose(step > 0, size, -size - 1)
        return slice_length(s, size, begin, end, step, like_python=True)


@dataclass(frozen=True)
class StridedSlice(Op):
    subscript: Subscript
    follows_values = True

    def rules(
        self, s: Solver, x: Tensor, begin: Tensor, end: Tensor, strides: Tensor, y: Tensor
    ) -> Rules:
        s.equals(y.dtype, x.dtype)
        s.equals(y.shape, (yield from self.subscript.shape(s, x, (begin, end, strides), y)))

    def element_at(
        self,
        p: Probe,
        index: Index,
        x: Tensor,
        begin: Tensor,
        end: Tensor,
        strides: Tensor,
        y: Tensor,
    ) -> Any:
        return p.at(
            x, self.subscript.source(p, index, p.dims(x), p.formulas(begin), p.numbers(strides))
        )

    def eval(self, x: Array, begin: Array, end: Array, strides: Array) -> Any:
        return x[self.subscript.index(begin, end, strides)]


@dataclass(frozen=True)
class StridedUpdate(Op):
    """A copy of `x` after `x[...] = update`."""

    subscript: Subscript
    follows_values = True

    def rules(
        self,
        s: Solver,
        x: Tensor,
        begin: Tensor,
        end: Tensor,
        strides: Tensor,
        update: Tensor,
        y: Tensor,
    ) -> Rules:
        s.like(y, x)
        s.same_dtype(x, update)
        dims = yield from self.subscript.shape(s, x, (begin, end, strides), None)
        given = yield s.given(update.shape)
        if all(s.proves(dim >= 1) for dim in dims):
            broadcasts_to(s, given[max(len(given) - len(dims), 0) :], dims, "the update")
        else:
            s.may_fail("{} must fit the slice that it updates", update)

    def eval(self, x: Array, begin: Array, end: Array, strides: Array, update: Array) -> Array:
        y = x.astype(np.result_type(x, update))
        y[self.subscript.index(begin, end, strides)] = update
        return y


@dataclass(frozen=True)
class SliceBySize(Op):
    """A block that must lie inside `x`. A size of -1 reaches to the end."""

    follows_values = True

    def rules(self, s: Solver, x: Tensor, begin: Tensor, size: Tensor, y: Tensor) -> Rules:
        s.equals(y.dtype, x.dtype)
        for bounds in (begin, size):
            s.equals(x.rank, s.shape(bounds, 1)[0], "each axis has one start and one size")
        dims, starts, sizes = yield s.given(
            x.shape, begin.elements, size.elements, meanwhile=lambda: s.equals(y.rank, x.rank)
        )
        lengths = []
        for dim, start, wanted in zip(dims, starts, sizes):
            length = s.simplify(choose(wanted == -1, dim - start, wanted))
            inside = all_of(start >= 0, length >= 0, start + length <= dim)
            reason = "a slice of {} from {} on must fit in the size {}"
            fits = s.require(inside, reason, length, start, dim)
            lengths.append(s.as_dim(s.simplify(length), at_most=dim) if fits else None)
        s.equals(y.shape, lengths)

    def element_at(
        self, p: Probe, index: Index, x: Tensor, begin: Tensor, size: Tensor, y: Tensor
    ) -> Any:
        return p.at(x, [start + at for start, at in zip(p.formulas(begin), index)])

    def eval(self, x: Array, begin: Array, size: Array) -> Any:
        index: list[Any] = []
        for dim, start, length in zip(x.shape, map(int, begin), map(int, size), strict=True):
            end = dim if length == -1 else start + length
            if not 0 <= start <= end <= dim:
                raise ValueError(f"{start}:{end} does not fit in the size {dim}")
            index.append(slice(start, end))
        return x[(*index, ...)]
