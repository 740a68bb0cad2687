"""The choices that a fixed model leaves open, and the clashes that send the search back to them."""

from __future__ import annotations

import enum
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from shapeinfer.rewrite.dynamic.layouts import Axis

KNOBS_KEPT = 8  # of the choices that an axis depends on, the latest


class Remedy(enum.Flag):
    """Kinds of alternatives. A clash says which of them may be tried."""

    WANTED = enum.auto()  # a baked number becomes the size that the clash asks for
    RESIZE = enum.auto()  # it becomes any other size that had this value, or an axis splits anew
    OWN_AXIS = enum.auto()  # a hidden factor takes another axis of size 1
    MERGE = enum.auto()  # it becomes part of a larger axis
    PLACE = OWN_AXIS | MERGE
    ANY = WANTED | RESIZE | PLACE


@dataclass(frozen=True)
class Knob:
    """One choice at one step: among listed `options`, or of the size that `old` stands for."""

    step: int
    key: str
    options: tuple[Remedy, ...] = field(default=(), compare=False)
    old: int = field(default=0, compare=False)
    admits: Callable[[Axis], bool] | None = field(default=None, compare=False)


def recent(knobs: Iterable[Knob]) -> tuple[Knob, ...]:
    distinct = list(dict.fromkeys(knobs))
    if len(distinct) > 1:
        distinct.sort(key=lambda knob: -knob.step)
    return tuple(distinct[:KNOBS_KEPT])


@dataclass(frozen=True)
class Remark:
    """A sentence for the user, and the constants and nodes that it is about."""

    message: str
    names: tuple[str, ...] = ()

    def __str__(self) -> str:
        return self.message


def grouped(remarks: Iterable[Remark]) -> list[Remark]:
    """One remark for each message, since layers repeat."""
    names: dict[str, dict[str, None]] = {}
    for remark in remarks:
        names.setdefault(remark.message, {}).update(dict.fromkeys(remark.names))
    return [Remark(message, tuple(these)) for message, these in names.items()]


@dataclass(eq=False)
class ClashError(Exception):
    """A node does not work with the sizes that reach it.

    With a `key`, the node can go on once the search has given up: in a way that is right but
    costs more if there is no `fault`, and else only to find the other faults.
    """

    fault: Remark | None
    knobs: Sequence[Knob]
    progress: int  # how many of the node's checks came before it
    remedies: Remedy = Remedy.ANY
    wanted: Sequence[Axis] = ()
    key: str = ""
    operands: Sequence[int] = ()  # those whose fixed size is at fault
