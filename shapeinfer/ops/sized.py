"""An op whose attributes are formulas of other tensors' dims."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from shapeinfer.graph import Graph, Node, Op, SequenceOf
from shapeinfer.ops.shared.bases import Labelled
from shapeinfer.solver import Rules, Solver, Tensor
from shapeinfer.solver.scopes import inline


@dataclass(frozen=True)
class SizedBy(Labelled):
    """From the dims of the first `sources` inputs, `bound` gives the op for the others."""

    label: str
    sources: int
    bound: Callable[[Sequence[Sequence[Any]]], Op]

    def rules(self, s: Solver, inputs: list[Tensor], outputs: list[Tensor]) -> Rules:
        facts = yield s.given(inputs[: self.sources])
        op = self.bound(
            [(f.content.length,) if isinstance(f.content, SequenceOf) else f.shape for f in facts]
        )
        operands, body = inputs[self.sources :], Graph()
        names = [body.input(f"in{position}") for position in range(len(operands))]
        body.outputs = [f"out{position}" for position in range(len(outputs))]
        body.nodes.append(Node(op, names, body.outputs))
        inline(s, body, operands, outputs, hidden=True)

    def eval(self, *inputs: Any) -> Any:
        shapes = [(len(x),) if isinstance(x, list) else x.shape for x in inputs[: self.sources]]
        op = self.bound(shapes)
        return op.eval(*op.arity.padded(list(inputs[self.sources :])))
