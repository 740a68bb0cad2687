"""Which inputs' values decide a tensor or a symbol."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from shapeinfer.dims import Kind, Symbol, symbols_of
from shapeinfer.dims.expr import by_serial
from shapeinfer.dims.traces import Traced
from shapeinfer.ops.random import Multinomial, Random, RandomLike
from shapeinfer.solver.agenda import Step
from shapeinfer.solver.inference import Inference
from shapeinfer.solver.tensor import Tensor

CHANCE = ""  # in place of an input's name, for what an op draws at random
_DRAWING = (Random, RandomLike, Multinomial)


class Steering:
    def __init__(self, inference: Inference) -> None:
        self._inputs = {inference.tensors[name]: name for name in inference.inputs}
        self._scopes = inference.solver.scopes
        self._found: dict[Tensor | Symbol, frozenset[str]] = {}

    def of(self, things: Iterable[Any]) -> list[str]:
        """The names behind some tensors and formulas, in the order of the model's inputs."""
        starts = [
            x
            for thing in things
            for x in ([thing] if isinstance(thing, Tensor) else symbols_of(thing))
        ]
        pending: list[Tensor | Symbol] = list(starts)
        entered: set[Tensor | Symbol] = set()
        while pending:
            top = pending[-1]
            parents = [] if top in self._found else self._parents(top)
            if top not in entered:
                entered.add(top)
                pending += [parent for parent in parents if parent not in entered]
                continue
            pending.pop()
            if top not in self._found:
                known = (self._found.get(parent, ()) for parent in parents)
                self._found[top] = self._own(top).union(*known)
        names = frozenset[str]().union(*(self._found[start] for start in starts))
        return [name for name in (*self._inputs.values(), CHANCE) if name in names]

    def _own(self, thing: Tensor | Symbol) -> frozenset[str]:
        if isinstance(thing, Symbol):
            tensor = thing.origin and thing.origin.tensor
            return self._own(tensor) if tensor and thing.kind is Kind.VALUE else frozenset()
        if isinstance(thing.origin, Tensor):
            return self._own(thing.origin)
        if thing in self._inputs:
            return frozenset([self._inputs[thing]])
        is_drawn = thing.producer and isinstance(thing.producer.node.op, _DRAWING)
        return frozenset([CHANCE] if is_drawn else ())

    def _parents(self, thing: Tensor | Symbol) -> list[Tensor | Symbol]:
        if isinstance(thing, Symbol):
            origin = thing.origin
            if origin is None or thing.kind not in (Kind.DATA, Kind.VALUE):
                return [*symbols_of(origin.definition)] if origin else []
            if origin.tensor:
                return self._makers(origin.tensor)
            if origin.definition is not None:
                return [*symbols_of(origin.definition)]
            return self._deciders(origin.step) if origin.step else []
        if (value := thing.known.value) is not None:
            elements = value.flat if value.dtype.hasobject else ()
            return [x for element in elements for top in _tops(element) for x in symbols_of(top)]
        return [
            *self._makers(thing),
            *(x for d in thing.known.shape or () for x in symbols_of(d)),
        ]

    def _deciders(self, step: Step) -> list[Tensor | Symbol]:
        """A loop's sizes may follow no formula, and yet depend on no tensor's elements."""
        inputs = [x for x in step.inputs if x]
        bodies = [solved for solved in self._scopes if solved.step is step and solved.counter]
        if not bodies:
            return [*inputs]
        born = (x for x in bodies[-1].solver.born if x.kind in (Kind.DATA, Kind.VALUE))
        dims = (dim for x in inputs for dim in x.known.shape or ())
        return [
            *sorted(born, key=by_serial),
            *(x for x in inputs if x.known.value is not None or not x.known.resolved),
            *(x for dim in dims for x in symbols_of(dim)),
        ]

    def _makers(self, tensor: Tensor) -> list[Tensor | Symbol]:
        if isinstance(tensor.origin, Tensor):
            return self._makers(tensor.origin)
        # What a loop carries comes from any of the loop's inputs.
        step = None if tensor.origin else tensor.producer or tensor.solver.step
        return [x for x in step.inputs if x] if step else []


def _tops(element: Any) -> list[Any]:
    """The integer formulas in an element, which may be a float."""
    if isinstance(element, Traced) and element.trace:
        return [leaf.top for leaf in element.trace.leaves]
    return [getattr(element, "top", element)]
