"""Relations that many ops share, each with its requirement. The solver supplies the inverses."""

from __future__ import annotations

from collections.abc import Sequence

from shapeinfer.dims import (
    Dim,
    Size,
    any_of,
    ceil_div,
    choose,
    implies,
    maximum,
    minimum,
    same,
    total,
)
from shapeinfer.dims.logic import cases
from shapeinfer.graph import Array
from shapeinfer.ops.shared.bases import Waits
from shapeinfer.solver import Rules, Solver, Tensor

_TO_THE_END = 10**9  # the smallest index that exporters write for "no bound"
_BEYOND_ANY_SIZE = 1 << 62
_CASE_SPLIT_WEIGHT = 60


def broadcast_dim(s: Solver, a: Size, b: Size) -> Size:
    if same(a, b) or same(b, 1):
        return a
    if same(a, 1):
        return b
    if not s.require(any_of(a == b, a == 1, b == 1), "sizes {} and {} must broadcast", a, b):
        return s.unknown()
    a, b = sorted(
        (s.simplify(a), s.simplify(b)), key=lambda d: d.weight if isinstance(d, Dim) else 0
    )
    for mine, other in ((a, b), (b, a)):
        if s.proves(implies(mine == 1, other == 1)):
            return mine
    if s.proves(a >= 1) and s.proves(b >= 1):
        return maximum(a, b)
    return choose(a == 1, b, a)  # 0 with 1 gives 0


def broadcast_shapes(s: Solver, *shapes: Sequence[Size]) -> list[Size]:
    result: list[Size] = [1] * max(map(len, shapes))
    for axis in range(-len(result), 0):
        for dims in shapes:
            if len(dims) >= -axis and dims[axis] is not result[axis]:
                result[axis] = broadcast_dim(s, result[axis], dims[axis])
    return result


def broadcast(s: Solver, y: Tensor, *inputs: Tensor) -> Rules:
    """`y` has the inputs' common shape. Use it with `yield from`."""
    shapes = yield s.given(
        [x.shape for x in inputs],
        meanwhile=lambda: s.equals(y.rank, maximum(*(x.rank for x in inputs))),
    )
    s.equals(y.shape, broadcast_shapes(s, *shapes))


def broadcasts_to(s: Solver, source: Sequence[Size], target: Sequence[Size], what: str) -> None:
    """One-way broadcasting: `source` stretches, `target` does not."""
    if len(source) > len(target):
        s.reject("{} has rank {}, which is above {}", what, len(source), len(target))
    for a, b in zip(reversed(source), reversed(target)):
        if not same(a, b):
            s.require(any_of(a == b, a == 1), "size {} of {} must be 1 or {}", a, what, b)


def window_count(
    s: Solver,
    size: Size,
    window: Size,
    stride: int = 1,
    dilation: int = 1,
    pads: tuple[Size, Size] = (0, 0),
    ceil_mode: bool = False,
) -> Size:
    """How many places a sliding window takes along one axis."""
    if stride < 1 or dilation < 1:
        s.reject("strides and dilations must be positive")
    padded, reach = size + pads[0] + pads[1], dilation * (window - 1) + 1
    overhang = stride - 1 if ceil_mode else 0
    reason = "a window of {} must fit in the padded size {}"
    if not s.require(padded + overhang >= reach, reason, reach, padded):
        return s.unknown()
    count = (padded + overhang - reach) // stride + 1
    # No window starts in the padding at the end.
    return minimum(count, ceil_div(size + pads[0], stride)) if ceil_mode else count


def slice_bounds(
    s: Solver, size: Size, start: Size, end: Size, forward: bool, like_python: bool = False
) -> tuple[Size, Size]:
    """The first index and the one past the last, as far as they matter to a non-empty slice.

    A backward slice that starts before the axis is empty in Python, and starts at 0 in ONNX.
    """
    first, last = _position(s, size, start), _position(s, size, end)
    if forward:
        return maximum(first, 0), minimum(last, size)
    return minimum(first if like_python else maximum(first, 0), size - 1), maximum(last, -1)


def slice_length(
    s: Solver, size: Size, start: Size, end: Size, step: Size = 1, like_python: bool = False
) -> Size:
    s.require(step != 0, "a slice's step cannot be 0")

    def length(forward: bool, end: Size = end) -> Size:
        if isinstance(end, Dim) and end.weight < _CASE_SPLIT_WEIGHT and (split := cases(end)):
            return choose(split[0], length(forward, split[1]), length(forward, split[2]))
        first, last = map(s.simplify, slice_bounds(s, size, start, end, forward, like_python))
        distance = s.simplify(last - first if forward else first - last)
        return s.simplify(maximum(ceil_div(distance, step if forward else -step), 0))

    forward = s.simplify(step > 0)
    if isinstance(forward, bool):
        return s.as_dim(s.simplify(length(forward)), at_most=size)
    return s.as_dim(s.simplify(choose(forward, length(True), length(False))), at_most=size)


def _position(s: Solver, size: Size, index: Size) -> Size:
    """An index counted from the front; it may still lie outside the axis."""
    if isinstance(index, int) and abs(index) >= _TO_THE_END and isinstance(size, Dim):
        if abs(index) < _BEYOND_ANY_SIZE and not s.proves(size < abs(index)):
            s.assume(size < abs(index), f"a slice up to {index} is read as one to the end")
        return size if index > 0 else -1
    return choose(s.simplify(index < 0), index + size, index)


def parts_of(s: Solver, whole: Size, lengths: Sequence[Size]) -> list[Size]:
    """Sizes that must add up to `whole`. Only once that is stated is each at most the whole."""
    for length in lengths:
        if not s.is_formula(length):
            s.require(length >= 0, "a size cannot be negative: {}", length)
    s.equals(total(lengths), whole, "the parts must add up to the axis")
    return [s.as_dim(s.simplify(length), at_most=whole) for length in lengths]


def divide_evenly(s: Solver, size: Size, parts: Size, what: str) -> Size:
    if not s.require(parts >= 1, "{} cannot be divided by {}", what, parts):
        return s.unknown()
    if not s.require(size % parts == 0, "{} of {} must be a multiple of {}", what, size, parts):
        return s.unknown()
    return size // parts


def with_dim(dims: Sequence[Size], axis: int, size: Size) -> list[Size]:
    return [size if index == axis else dim for index, dim in enumerate(dims)]


def has_axis(s: Solver, x: Tensor, axis: int) -> None:
    """The same check as `s.axis`, with no wait for the rank."""
    s.rank_at_least(x, axis + 1 if axis >= 0 else -axis)


def same_rank(s: Solver, first: Tensor, *others: Tensor) -> None:
    for other in others:
        s.equals(other.rank, first.rank)


def shared_rank(s: Solver, first: Tensor, *others: Tensor) -> Waits[int]:
    """The rank that all the tensors have, once one of them tells it."""
    rank: int = yield s.given(first.rank, meanwhile=lambda: same_rank(s, first, *others))
    return rank


def image_rank(s: Solver, spatial: int | None, x: Tensor, *others: Tensor) -> Waits[int]:
    """`shared_rank` of tensors with a batch, channels, and `spatial` axes, if that is known."""
    if spatial is not None:
        return spatial + 2
    s.rank_at_least(x, 3)
    return (yield from shared_rank(s, x, *others))


def constant_in(tensor: Tensor) -> Array | None:
    """Its elements, where each is known to be one number."""
    value = tensor.fact.value
    return None if value is None or value.dtype.hasobject else value
