"""Tensors whose elements are formulas: each is computed once, when a node needs it."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Sequence
from functools import partial
from typing import Any

from shapeinfer.dims import Dim
from shapeinfer.graph import Array, DType, Fact, Node
from shapeinfer.ops.sources import ShapeOf, SizeOf
from shapeinfer.rewrite.formulas import Formulas
from shapeinfer.rewrite.patch import Patch, Ref
from shapeinfer.rewrite.recipes import Recipe, price

_INPUTS_ARE_WORTH = 1  # nodes: the shape of a computed tensor is known late, and keeps it alive


class Sizing:
    """Chooses between the formula of a value and the nodes by which the model computes it."""

    def __init__(self, formulas: Formulas, outer: Sizing | None = None) -> None:
        self.formulas = formulas
        self._recipes = formulas.recipes
        self._by_value: ChainMap[Any, Recipe] = outer._by_value.new_child() if outer else ChainMap()
        self._by_name: dict[Ref, Fact] = outer._by_name if outer else {}

    def reveal(self, tensor: Ref, fact: Fact) -> None:
        """A size that data decides is read from the first tensor that has it."""
        dims = fact.shape or ()
        if not all(self.formulas.knows(dim) for dim in dims if isinstance(dim, Dim)):
            self.formulas.reveal(tensor, dims)

    def hold(self, tensor: Ref, fact: Fact) -> None:
        """Let formulas build on an input of a subgraph, such as a loop's counter."""
        if fact.value is not None and fact.value.dtype.hasobject and fact.dtype is not None:
            self.formulas.remember(fact.value, fact.dtype, self._recipes.given(tensor))

    def defer(self, patch: Patch, node: Node, facts: Sequence[Fact]) -> None:
        """Note a node all of whose outputs are formulas. It is pruned unless it is chosen."""
        inputs = tuple(self.recipe(patch.current(name)) for name in node.inputs)
        measured = (part.result for part in inputs if isinstance(node.op, ShapeOf | SizeOf))
        is_late = any(tensor not in self.formulas.patch.inputs for tensor in measured)
        nodes = 1 + _INPUTS_ARE_WORTH * is_late

        def keep(result: Ref, made: Sequence[Ref]) -> Ref:
            patch.replace(node, inputs=made)
            return result

        for ref, fact in zip(map(patch.ref, filter(None, node.outputs)), facts):
            self._offer(ref, fact, Recipe(partial(keep, ref), inputs, nodes=nodes))

    def bypass(self, tensor: Ref, fact: Fact, nodes: int) -> None:
        """Note a result of a branch or a loop, which goes if formulas give all that it does."""
        if fact.value is not None and fact.value.dtype.hasobject and fact.dtype is not None:
            self._offer(tensor, fact, Recipe(lambda _: tensor, nodes=nodes))

    def _offer(self, tensor: Ref, fact: Fact, own: Recipe) -> None:
        self._by_name[tensor] = fact
        if (known := self._by_value.get(_key(fact))) and price(known) <= own.nodes:
            return
        self._by_value[_key(fact)] = best = min([*self._ways(fact), own], key=price)
        if best is own:
            assert fact.value is not None and fact.dtype is not None
            self.formulas.remember(fact.value, fact.dtype, own)

    def is_deferred(self, tensor: Ref) -> bool:
        return tensor in self._by_name

    def recipe(self, tensor: Ref) -> Recipe:
        fact = self._by_name.get(tensor)
        return min(self._ways(fact), key=price) if fact else self._recipes.given(tensor)

    def plan(self, value: Array, dtype: DType) -> Recipe | None:
        return self._recipes.cheapest(self._ways(Fact(dtype, value.shape, value)))

    def make(self, tensor: Ref) -> Ref:
        """The tensor to read in its place."""
        if (fact := self._by_name.get(tensor)) is None:
            return tensor
        self._by_value[_key(fact)] = recipe = self.recipe(tensor)
        return self._recipes.make(recipe)

    def _ways(self, fact: Fact) -> list[Recipe]:
        assert fact.value is not None and fact.dtype is not None
        known = self._by_value.get(_key(fact))
        if known and known.result:
            return [known]
        return [way for way in (self.formulas.plan(fact.value, fact.dtype), known) if way]


def _key(fact: Fact) -> tuple[Any, ...]:
    assert fact.value is not None
    value = fact.value
    return fact.dtype, value.shape, (*value.flat,) if value.dtype.hasobject else value.tobytes()
