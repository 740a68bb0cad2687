"""`equals`: make two things the same, whichever of them is known."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from shapeinfer import limits
from shapeinfer.dims import Cond, Dim, Kind, Size, as_size, bare_symbol, product, same
from shapeinfer.errors import LimitError
from shapeinfer.graph import BLANK, Array, DType, Fact, MapOf, OptionalOf, SequenceOf, as_dtype
from shapeinfer.graph.facts import Content
from shapeinfer.solver.tensor import OpenShape, Part, Tensor
from shapeinfer.solver.waiting import AnyChange, Wait

if TYPE_CHECKING:
    from shapeinfer.solver.agenda import Rules
    from shapeinfer.solver.solver import Solver

AGAINST = ": {} against {}"
_VARIABLES = (Tensor, Part, OpenShape)
_SIZES = (int, Dim, np.integer)
_SHAPES = (OpenShape, tuple, list)


def unify(s: Solver, a: Any, b: Any, reason: str) -> None:
    if a is b:
        return
    if isinstance(b, _VARIABLES) and not isinstance(a, _VARIABLES):
        a, b = b, a
    if isinstance(a, Part):
        _part(s, a, b, reason)
    elif isinstance(a, _SIZES):
        _sizes(s, as_size(a), as_size(b), reason)
    elif isinstance(a, _SHAPES):
        _shapes(s, _current(a), _current(b), reason)
    elif isinstance(a, Tensor):
        _whole(s, a, b, reason)
    elif as_dtype(a) != as_dtype(b):
        s.require(False, (reason or "the dtypes must agree") + AGAINST, a, b)


def _update(s: Solver, tensor: Tensor, known: Fact) -> None:
    tensor.known = known
    if tensor.settled or tensor.watchers:
        s.agenda.changed(tensor)


def set_dtype(s: Solver, tensor: Tensor, dtype: DType) -> None:
    """For a tensor that has none yet."""
    if not (old := tensor.known).content:
        _update(s, tensor, Fact(dtype, old.shape, old.value, old.span))


def _sizes(s: Solver, a: Size, b: Size, reason: str) -> None:
    a, b = s.simplify(a), s.simplify(b)
    if same(a, b):
        return None
    pairs = [
        (x, y, v) for x, y in ((a, b), (b, a)) if (v := bare_symbol(x)) and v.kind is Kind.UNKNOWN
    ]
    if pairs:
        variable, value, symbol = max(pairs, key=lambda pair: pair[2].serial)
        ranked = symbol.origin.tensor
        if ranked and ranked.solver is s and ranked.open and isinstance(value, int) and value >= 0:
            return set_shape(s, ranked, [None] * min(value, limits.RANK + 1), reason)
        if s.bind(variable, value := s.as_dim(value), reason):
            return None
        a, b = variable, value
    s.require(a == b, (reason or "two sizes must agree") + AGAINST, a, b)
    return None


def _current(shape: Any) -> Any:
    return shape.tensor.shape if isinstance(shape, OpenShape) else shape


def _shapes(s: Solver, a: Any, b: Any, reason: str) -> None:
    if isinstance(a, OpenShape) and isinstance(b, OpenShape):
        if a is not b:
            s.agenda.spawn(_when_either_is_known(s, a, b, reason))
    elif isinstance(a, OpenShape):
        set_shape(s, a.tensor, b, reason)
    elif isinstance(b, OpenShape):
        set_shape(s, b.tensor, a, reason)
    elif len(a) != len(b):
        s.reject((reason or "the shapes must agree") + AGAINST, tuple(a), tuple(b))
    else:
        for x, y in zip(a, b):
            if x is not y and x is not None and y is not None:
                _sizes(s, as_size(x), as_size(y), reason)


def _when_either_is_known(s: Solver, a: OpenShape, b: OpenShape, reason: str) -> Rules:
    _sizes(s, a.tensor.rank, b.tensor.rank, reason)
    _sizes(s, a.tensor.size, b.tensor.size, reason)
    while a.tensor.known.shape is None and b.tensor.known.shape is None:
        yield Wait((AnyChange([a.tensor, b.tensor], ()),), is_own=False)
    _shapes(s, a.tensor.shape, b.tensor.shape, reason)


def set_shape(s: Solver, tensor: Tensor, dims: Sequence[Size | None], reason: str = "") -> None:
    """Give a tensor its first shape, and hand it what was said of the open one."""
    if len(dims) > limits.RANK:
        raise LimitError(f"the rank {len(dims)} is above {limits.RANK}")
    if tensor.known.content:
        s.reject("{} is no tensor", tensor)
    shape = tuple(
        [
            d if type(d) is int and d >= 0 else s.unknown() if d is None else s.new_dim(d)
            for d in dims
        ]
    )
    old = tensor.known
    _update(s, tensor, Fact(old.dtype, shape, old.value, old.span))
    said, tensor.open = tensor.open, None
    if said is None:
        return
    if said.rank is not None:
        rank = s.simplify(said.rank)
        if not s.bind(rank, len(shape), reason) and not s.require(
            rank == len(shape), "{} must have rank {}, and has rank {}", tensor, rank, len(shape)
        ):
            return
    for axis, dim in said.dims.items():
        if not -len(shape) <= axis < len(shape):
            s.reject("{} has rank {}, and so no axis {}", tensor, len(shape), axis)
        _sizes(s, dim, shape[axis], reason)
    if said.size is not None:
        _sizes(s, said.size, product(shape), "the number of elements stays the same")


def shape_from_rank(s: Solver, tensor: Tensor, rank: Size) -> Rules:
    known = yield Wait((rank,), is_own=False)
    if tensor.known.shape is None and not tensor.known.content:
        set_shape(s, tensor, [None] * min(known, limits.RANK + 1))


def _part(s: Solver, part: Part, other: Any, reason: str) -> None:
    tensor, what = part
    if isinstance(other, Part):
        mine, theirs = getattr(tensor.known, what), getattr(other.tensor.known, what)
        if theirs is not None:
            _part(s, part, theirs, reason)
        elif mine is not None:
            _part(s, other, mine, reason)
        elif tensor is not other.tensor:
            s.agenda.spawn(_when_either_part_is_known(s, part, other, reason))
    elif what == "dtype":
        if tensor.known.dtype is not None:
            unify(s, tensor.known.dtype, other, reason)
        else:
            set_dtype(s, tensor, other if isinstance(other, np.dtype) else as_dtype(other))
    elif what == "content":
        _content(s, tensor, other)
    else:
        _value(s, tensor, other, reason)


def _when_either_part_is_known(s: Solver, a: Part, b: Part, reason: str) -> Rules:
    while getattr(a.tensor.known, a.what) is None and getattr(b.tensor.known, b.what) is None:
        yield Wait((AnyChange([a.tensor, b.tensor], ()),), is_own=False)
    _part(s, a, b, reason)


def _value(s: Solver, tensor: Tensor, value: Array, reason: str) -> None:
    if tensor.known.shape is None:
        set_shape(s, tensor, value.shape)
    old = tensor.known.value
    if old is None:
        known = tensor.known
        _update(s, tensor, Fact(known.dtype, known.shape, value, known.span, known.content))
    elif old is not value and old.shape == value.shape:
        # Its elements were named before they could be computed.
        for was, now in zip(old.ravel().tolist(), value.ravel().tolist()):
            if isinstance(was, Cond):
                s.equivalent(was, now)
            elif isinstance(was, Dim):
                s.require(was == now, reason or "the elements must agree")


def _content(s: Solver, tensor: Tensor, content: Content) -> None:
    old = tensor.known.content
    if old is None:
        if tensor.known.shape is not None:
            s.reject("{} is a tensor", tensor)
        if isinstance(content, SequenceOf) and content.length is None:
            content = SequenceOf(s.unknown(), content.element, None, content.blank)
        tensor.open = None
        _update(s, tensor, replace(tensor.known, content=content, dtype=None))
    elif isinstance(old, SequenceOf) and isinstance(content, SequenceOf):
        if old.length is not None and content.length is not None:
            _sizes(s, old.length, content.length, "the sequences' lengths must agree")
    elif not isinstance(old, OptionalOf | MapOf) or type(old) is not type(content):
        s.reject("{} is both {} and {}", tensor, Fact(content=old), Fact(content=content))


def _whole(s: Solver, tensor: Tensor, other: Tensor | Fact, reason: str) -> None:
    """Everything that is known of one holds of the other."""
    if isinstance(other, Tensor):
        if other.key is None or (other.known.value is None and other in s.agenda.promised):
            s.agenda.promised.add(tensor)
            s.agenda.spawn(_keep_alike(s, tensor, other, reason))
            return None
        if other.known.value is None:
            s.run_time_value(other)  # so that both have the same symbols in them
        other = other.fact
    if other.content:
        return _content(s, tensor, other.content)
    if tensor.known is BLANK and not tensor.open and _is_of_numbers(other):
        return _update(s, tensor, other)
    if other.dtype is not None:
        _part(s, Part(tensor, "dtype"), other.dtype, reason)
    if other.shape is not None:
        _shapes(s, tensor.shape, other.shape, reason)
    if other.value is not None:
        _value(s, tensor, other.value, reason)
    if other.span is not None:
        set_span(s, tensor, *other.span)
    return None


def _is_of_numbers(fact: Fact) -> bool:
    """Whether it needs no check and no new variable, as that of a constant."""
    if fact.shape is None or len(fact.shape) > limits.RANK or fact.span:
        return False
    is_sized = all(type(dim) is int and dim >= 0 for dim in fact.shape)
    return is_sized and isinstance(fact.dtype, np.dtype)


def _keep_alike(s: Solver, a: Tensor, b: Tensor, reason: str) -> Rules:
    if b.known.content is None:
        unify(s, a.dtype, b.dtype, reason)
        unify(s, a.shape, b.shape, reason)
    while True:
        _whole(s, a, b.fact, reason)
        if b.known.content or b.known.value is not None:
            return
        yield Wait((AnyChange([b], ()),), is_own=False)


def set_span(s: Solver, tensor: Tensor, low: Size, high: Size) -> None:
    if tensor.known.span is None and tensor.known.value is None:
        _update(s, tensor, replace(tensor.known, span=(s.simplify(low), s.simplify(high))))
