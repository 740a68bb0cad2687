"""Values that may be absent. At run time an empty optional is None, and a full one its element."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from shapeinfer.graph import BLANK, BOOL, Array, Fact, Op, OptionalOf
from shapeinfer.graph.facts import pack
from shapeinfer.solver import Rules, Solver, Tensor
from shapeinfer.solver.contents import is_present


@dataclass(frozen=True)
class MakeOptional(Op):
    """`element` is what an empty one would hold."""

    element: Fact = BLANK

    def rules(self, s: Solver, x: Tensor | None, y: Tensor) -> Rules:
        element = self.element if x is None else (yield s.given(x))
        s.equals(y.content, OptionalOf(element, present=x is not None))

    def eval(self, x: Any = None) -> Any:
        return x


@dataclass(frozen=True)
class OptionalHasElement(Op):
    """A value that is no optional counts as a full one."""

    def rules(self, s: Solver, x: Tensor | None, y: Tensor) -> Rules:
        s.equals(y, Fact(BOOL, ()))
        yield s.given(x)
        s.equals(y.value, pack([x is not None and is_present(s, x)], (), BOOL))

    def eval(self, x: Any = None) -> Array:
        return np.array(x is not None)


@dataclass(frozen=True)
class OptionalGetElement(Op):
    def rules(self, s: Solver, x: Tensor, y: Tensor) -> Rules:
        content = (yield s.given(x)).content
        if not isinstance(content, OptionalOf):
            s.equals(y, x)
        elif s.require(is_present(s, x), "{} must not be empty", x):
            s.equals(y, content.element)

    def eval(self, x: Any) -> Any:
        if x is None:
            raise ValueError("the optional is empty")
        return x
