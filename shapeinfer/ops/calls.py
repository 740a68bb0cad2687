"""Ops that stand for a graph of other ops."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from shapeinfer.graph import Graph, Op
from shapeinfer.graph.execute import execute
from shapeinfer.solver import Solver, Tensor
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
