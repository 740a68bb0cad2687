"""Small tensors of formulas, computed from shapes by the fewest nodes."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Callable, Mapping, Sequence
from itertools import groupby
from typing import Any

import numpy as np

from shapeinfer.dims import Cond, Dim, Size
from shapeinfer.errors import ModelError
from shapeinfer.graph import BOOL, INT64, Array, DType, Op
from shapeinfer.graph.facts import pack
from shapeinfer.ops.casts import Cast
from shapeinfer.ops.gathering import Gather
from shapeinfer.ops.reshaping import Reshape
from shapeinfer.ops.slicing import Concat
from shapeinfer.ops.sources import ShapeOf
from shapeinfer.rewrite.arithmetic import Arithmetic
from shapeinfer.rewrite.patch import Patch, Ref
from shapeinfer.rewrite.recipes import Recipe, Recipes, UnspeakableError
from shapeinfer.solution.sizes import Sizes


class Formulas:
    """Adds to a patch what computes formulas from the `shapes` of some tensors, each step once.

    A result can be read wherever those tensors can. `sizes` proves signs, which saves nodes.
    With `outer`, it serves a subgraph, and what it learns stays there. `allows` limits the ops.
    """

    def __init__(
        self,
        patch: Patch,
        shapes: Mapping[str, Sequence[Size | None]],
        sizes: Sizes | None = None,
        outer: Formulas | None = None,
        allows: Callable[[Op], bool] | None = None,
    ) -> None:
        self.patch = patch
        self.recipes: Recipes = outer.recipes if outer else Recipes(patch, allows)
        self._sizes: Arithmetic = Arithmetic(self.recipes, sizes, outer._sizes if outer else None)
        self._shapes: ChainMap[tuple[Size | None, ...], Ref] = (
            outer._shapes.new_child() if outer else ChainMap()
        )
        for name, dims in shapes.items():
            self.reveal(name, dims)

    def reveal(self, name: str, dims: Sequence[Size | None]) -> None:
        """Let formulas read these dims from one more tensor."""
        self._shapes.setdefault(tuple(dims), ref := self.patch.current(name))
        self._sizes.reveal(ref, dims)

    def knows(self, dim: Dim) -> bool:
        return self._sizes.knows(dim)

    def remember(self, value: Array, dtype: DType, recipe: Recipe) -> None:
        """Note a way to these formulas, for later ones to build on."""
        if value.size == 1 and value.ndim <= 1 and dtype in (INT64, BOOL):
            self._sizes.remember(value.item(), value.ndim, recipe)

    def vector(self, sizes: Sequence[Size], dtype: DType = INT64) -> Ref:
        return self.tensor(pack(sizes, (len(sizes),), None), dtype)

    def tensor(self, value: Array, dtype: DType = INT64) -> Ref:
        """The elements are sizes, or for a tensor of bools, conditions."""
        if (recipe := self.plan(value, dtype)) is None:
            raise ModelError(f"{value.tolist()} cannot be computed from the shapes of the inputs")
        return self.recipes.make(recipe)

    def plan(self, value: Array, dtype: DType) -> Recipe | None:
        elements, of = value.ravel().tolist(), self.recipes.of
        if all(isinstance(element, int | float) for element in elements):
            return self.recipes.given(np.array(elements, dtype).reshape(value.shape))
        kinds, computed = (Cond | bool, BOOL) if dtype == BOOL else (Dim | int, INT64)
        if not all(isinstance(element, kinds) for element in elements):
            return None
        try:
            plan = (
                self._vector(elements, computed) if value.ndim else self._sizes.plan(elements[0], 0)
            )
            plan = of(Reshape(), plan, value.shape) if value.ndim > 1 else plan
            return plan if dtype == computed else of(Cast(dtype), plan)
        except (UnspeakableError, OverflowError):
            return None

    def _vector(self, elements: list[Any], dtype: DType) -> Recipe:
        recipes, parts = self.recipes, []
        for are_numbers, run in groupby(elements, lambda element: isinstance(element, int)):
            if are_numbers:
                parts.append(recipes.given(np.array(list(run), dtype)))
            else:
                parts += (self._sizes.plan(element, 1) for element in run)
        joined = recipes.of(Concat(0), *parts) if len(parts) > 1 else parts[0]
        picked = (
            self._picked(elements, *pair) for pair in self._shapes.items() if len(elements) > 1
        )
        return recipes.cheapest([*picked, joined]) or joined

    def _picked(self, elements: list[Any], dims: Sequence[Size | None], name: Ref) -> Recipe | None:
        """The elements as dims of one tensor, if they all are."""
        places = {dim: axis for axis, dim in enumerate(dims)}
        axes = [places.get(element, -1) for element in elements]
        if -1 in axes:
            return None
        of, tensor, end = self.recipes.of, self.recipes.given(name), axes[0] + len(axes)
        if axes == list(range(axes[0], end)):
            return of(ShapeOf(axes[0], None if end == len(dims) else end), tensor)
        return of(Gather(), of(ShapeOf(), tensor), axes)
