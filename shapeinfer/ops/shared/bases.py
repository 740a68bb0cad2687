"""Types that ops of many families have in common."""

from __future__ import annotations

from collections.abc import Generator
from typing import Any, TypeAlias, TypeVar

from shapeinfer.graph import Op
from shapeinfer.solver.waiting import Wait

_T = TypeVar("_T")

# A part of a rule that may wait, and then has a result. Use it with `yield from`.
Waits: TypeAlias = Generator[Wait, Any, _T]


class Labelled(Op):
    """The base of an op that serves for many, and goes by the name in its field `label`."""

    label: str

    @property
    def name(self) -> str:
        return self.label
