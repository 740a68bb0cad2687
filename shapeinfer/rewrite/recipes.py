"""Computations that are planned and priced before any node is added."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from shapeinfer.graph import INT64, Op
from shapeinfer.rewrite.patch import Patch, Ref

_DEAREST = 200  # nodes, past which prices are not told apart


class UnspeakableError(Exception):
    """No tensor at hand tells one of a formula's symbols, or the ops at hand cannot compute it."""


@dataclass(eq=False)
class Recipe:
    """A way to get a tensor from those of other recipes. `result` is set once the graph has it."""

    build: Callable[[Sequence[Ref]], Ref] | None
    inputs: tuple[Recipe, ...] = ()
    result: Ref | None = None
    nodes: int = 1


class Recipes:
    """Equal recipes are one object, so each is priced and made once."""

    def __init__(self, patch: Patch, allows: Callable[[Op], bool] | None = None) -> None:
        self._allows = allows
        self._patch = patch
        self._known: dict[tuple[Any, ...], Recipe] = {}

    def given(self, tensor: Any) -> Recipe:
        """A `Ref`, or an array."""
        ref = self._patch.current(tensor)
        return self._known.setdefault((ref,), Recipe(None, result=ref))

    def of(self, op: Op, *inputs: Any) -> Recipe:
        """Beside recipes, the inputs may be integers and lists of them."""
        if self._allows and not self._allows(op):
            raise UnspeakableError
        parts = tuple(
            x if isinstance(x, Recipe) else self.given(np.array(x, INT64)) for x in inputs
        )
        return self._known.setdefault((op, *parts), Recipe(partial(self._patch.once, op), parts))

    def cheapest(self, recipes: Iterable[Recipe | None]) -> Recipe | None:
        """The first of those that add the fewest nodes."""
        return min(filter(None, recipes), key=price, default=None)

    def make(self, recipe: Recipe) -> Ref:
        pending = [recipe]
        while pending:  # a chain can be as long as the graph
            step = pending[-1]
            if step.result is None and step.build:
                made = [part.result for part in step.inputs if part.result is not None]
                if len(made) < len(step.inputs):
                    pending += (part for part in reversed(step.inputs) if part.result is None)
                    continue
                step.result = step.build(made)
            pending.pop()
        assert recipe.result is not None
        return recipe.result


def price(recipe: Recipe) -> int:
    """How many nodes it takes to make it now."""
    missing: set[Recipe] = set()
    pending = [recipe]
    while pending and len(missing) < _DEAREST:
        step = pending.pop()
        if step.result is None and step not in missing:
            missing.add(step)
            pending += step.inputs
    return sum(step.nodes for step in missing)
