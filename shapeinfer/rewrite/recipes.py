"""Computations that are planned and priced before any node is added."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from shapeinfer.graph import INT64, Op
from shapeinfer.rewrite.patch import Patch, Ref


@dataclass(eq=False)
class Recipe:
    """An op on other recipes. `result` is set for a tensor that the graph has."""

    op: Op | None
    inputs: tuple[Recipe, ...] = ()
    result: Ref | None = None


class Recipes:
    """Equal recipes are one object, so each is priced and made once."""

    def __init__(self, patch: Patch) -> None:
        self._patch = patch
        self._known: dict[tuple[Any, ...], Recipe] = {}

    def given(self, tensor: Any) -> Recipe:
        """A `Ref`, or an array."""
        ref = self._patch.current(tensor)
        return self._known.setdefault((ref,), Recipe(None, result=ref))

    def of(self, op: Op, *inputs: Any) -> Recipe:
        """Beside recipes, the inputs may be integers and lists of them."""
        parts = tuple(
            x if isinstance(x, Recipe) else self.given(np.array(x, INT64)) for x in inputs
        )
        return self._known.setdefault((op, *parts), Recipe(op, parts))

    def cheapest(self, recipes: Iterable[Recipe | None]) -> Recipe | None:
        """The first of those that add the fewest nodes."""
        return min(filter(None, recipes), key=price, default=None)

    def make(self, recipe: Recipe) -> Ref:
        if recipe.result is None:
            assert recipe.op is not None
            recipe.result = self._patch.once(recipe.op, [self.make(x) for x in recipe.inputs])
        return recipe.result


def price(recipe: Recipe) -> int:
    """How many nodes it takes to make it now."""
    missing: set[Recipe] = set()
    pending = [recipe]
    while pending:
        step = pending.pop()
        if step.result is None and step not in missing:
            missing.add(step)
            pending += step.inputs
    return len(missing)
