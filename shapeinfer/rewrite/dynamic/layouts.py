"""What each axis of a tensor is made of: freed and fixed factors, outermost first."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace

from shapeinfer.dims import Size, product, same
from shapeinfer.dims.factoring import divide_exactly
from shapeinfer.graph import Array
from shapeinfer.rewrite.dynamic.choices import Knob, recent


@dataclass(frozen=True, eq=False, slots=True)
class Factor:
    """`old` is its size in the fixed model, and `size` the one in the new model."""

    old: int
    size: Size
    is_free: bool = False
    is_batch: bool = False
    parts: tuple[Axis, ...] = ()  # where it is several axes laid end to end
    is_padded: bool = False  # the last of `parts` is padding
    trimmed: int = 0  # positions that a Slice may have cut off to leave a multiple

    @property
    def is_hidden(self) -> bool:
        """A freed factor that was 1 left no trace in any shape."""
        return self.is_free and self.old == 1


@dataclass(frozen=True, eq=False, slots=True)
class Axis:
    """`knobs` are the choices that it depends on."""

    factors: tuple[Factor, ...]
    old: int
    size: Size
    is_free: bool = False
    has_batch: bool = False
    knobs: tuple[Knob, ...] = ()

    @staticmethod
    def of(factors: Iterable[Factor], knobs: Iterable[Knob] = ()) -> Axis:
        joined = tuple(without_seams(factors))
        return Axis(
            joined,
            math.prod(f.old for f in joined),
            product(f.size for f in joined),
            any(f.is_free for f in joined),
            any(f.is_batch for f in joined),
            recent(knobs),
        )

    @staticmethod
    def fixed(old: int, size: Size | None = None) -> Axis:
        size = old if size is None else size
        return Axis(() if same(size, 1) else (Factor(old, size),), old, size)

    @property
    def is_one(self) -> bool:
        """It is 1 at all sizes."""
        return not self.factors

    @property
    def is_batch(self) -> bool:
        """It is the batch and nothing else."""
        return self.has_batch and len(self.factors) == 1

    def depending_on(self, *knobs: Knob) -> Axis:
        return replace(self, knobs=recent((*self.knobs, *knobs))) if knobs else self

    def settled(self) -> Axis:
        return replace(self, knobs=()) if self.knobs else self

    def without_batch(self) -> Axis:
        return Axis.of((f for f in self.factors if not f.is_batch), self.knobs)


ONE = Axis.fixed(1)
Axes = tuple[Axis, ...]


@dataclass(eq=False, slots=True)
class Flow:
    """One tensor of the new model. For a sequence, the axes are those of its elements."""

    axes: Axes | None
    # Its elements are computed from freed sizes. `value` has them as formulas, if they are known.
    is_sized: bool = False
    value: Array | None = None
    # It is computed from constants alone: how, and the names of the largest of them.
    load: Callable[[], Array | None] | None = None
    sources: tuple[str, ...] = ()
    depth: int = 0
    tally: Tally | None = None
    among: Axis | None = None  # its elements are positions along this axis
    row_step: Axis | None = None  # they are indices that move on by so much with each row
    mixed_by: frozenset[str] = field(default=frozenset())  # the ways in which rows met
    is_lost: bool = False  # a node before it could not be freed

    @property
    def is_free(self) -> bool:
        return any(axis.is_free for axis in self.axes or ())

    @property
    def has_batch(self) -> bool:
        return any(axis.has_batch for axis in self.axes or ())


@dataclass(frozen=True, eq=False)
class Tally:
    """Each element of a tensor is a sum, or a mean, over this many others."""

    count: Axis
    is_mean: bool = False


def without_seams(factors: Iterable[Factor]) -> list[Factor]:
    """Fixed neighbours become one factor, and a fixed 1 none."""
    joined: list[Factor] = []
    for factor in factors:
        if not factor.is_free and same(factor.size, 1):
            continue
        if joined and not factor.is_free and not joined[-1].is_free:
            joined[-1] = Factor(joined[-1].old * factor.old, joined[-1].size * factor.size)
        else:
            joined.append(factor)
    return joined


def knobs_of(axes: Iterable[Axis]) -> tuple[Knob, ...]:
    return recent(knob for axis in axes for knob in axis.knobs)


def merged(axes: Sequence[Axis]) -> Axis:
    if len(axes) == 1:
        return axes[0]
    return Axis.of((f for axis in axes for f in axis.factors), knobs_of(axes))


def before_batch(axes: Sequence[Axis]) -> Axis:
    """All that lies outside the batch, when the elements are read in order."""
    factors = [f for axis in axes for f in axis.factors]
    return Axis.of(factors[: next(i for i, f in enumerate(factors) if f.is_batch)])


def batch_axis(axes: Sequence[Axis]) -> int | None:
    return next((index for index, axis in enumerate(axes) if axis.has_batch), None)


def quotient(top: Size, bottom: Size) -> Size:
    exact = divide_exactly(top, bottom)
    return top // bottom if exact is None else exact


def alike(a: Sequence[Factor], b: Sequence[Factor]) -> bool:
    return len(a) == len(b) and all(same(p.size, q.size) for p, q in zip(a, b))
