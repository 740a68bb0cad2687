"""Ops that stand for a graph of other ops."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from shapeinfer.errors import KernelError, ModelError
from shapeinfer.graph import Graph, Op
from shapeinfer.graph.execute import execute
from shapeinfer.ops.shared.bases import Labelled
from shapeinfer.solver import Rules, Solver, Tensor
from shapeinfer.solver.scopes import inline


@dataclass(frozen=True)
class Call(Op):
    """A function call, solved anew for each call.

    A `hidden` body is an adapter's way to spell one op in others: messages name the call alone.
    """

    body: Graph
    hidden: bool = False

    def rules(self, s: Solver, inputs: list[Tensor], outputs: list[Tensor]) -> None:
        given = [*inputs, *[None] * (len(self.body.inputs) - len(inputs))]
        inline(s, self.body, given, outputs, hidden=self.hidden, qualifies=True)

    def eval(self, *inputs: Any) -> tuple[Any, ...]:
        return tuple(execute(self.body, [*inputs, *[None] * (len(self.body.inputs) - len(inputs))]))


@dataclass(frozen=True)
class Deferred(Labelled):
    """Once its first `settings` inputs are numbers, `spell` gives the graph for the others."""

    label: str
    settings: int
    spell: Callable[[tuple[tuple[int, ...], ...]], Graph | None]

    def rules(self, s: Solver, inputs: list[Tensor], outputs: list[Tensor]) -> Rules:
        numbers = yield s.given([tensor.ints for tensor in inputs[: self.settings]])
        try:
            body = self.spell(tuple(map(tuple, numbers)))
        except ModelError:
            s.reject("it cannot run with {}", tuple(map(tuple, numbers)))
        if body is not None:
            inline(s, body, inputs[self.settings :], outputs, hidden=True)

    def eval(self, *inputs: Any) -> tuple[Any, ...]:
        body = self.spell(tuple(tuple(map(int, array.flat)) for array in inputs[: self.settings]))
        if body is None:
            raise KernelError(f"this form of {self.label} has no numpy kernel")
        return tuple(execute(body, inputs[self.settings :]))
