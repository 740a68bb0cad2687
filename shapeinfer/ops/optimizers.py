"""Training steps."""

from __future__ import annotations

from dataclasses import dataclass

from shapeinfer.graph import INT64, Op, Operand
from shapeinfer.ops.shared.bases import Labelled
from shapeinfer.ops.shared.relations import broadcast
from shapeinfer.solver import Rules, Solver, Tensor


@dataclass(frozen=True)
class Optimizer(Labelled):
    """From all weights, all gradients and `states` running averages of each, to the next weights
    and averages."""

    label: str
    states: int

    def rules(
        self, s: Solver, rate: Tensor, step: Tensor, inputs: list[Tensor], outputs: list[Tensor]
    ) -> Rules:
        s.equals(step.dtype, INT64)
        for scalar in (rate, step):
            s.equals(scalar.size, 1, "the rate and the step count are scalars")
        count, extra = divmod(len(inputs), self.states + 2)
        if extra or not all(inputs) or len(outputs) != count * (self.states + 1):
            reason = "each weight needs {} inputs and {} outputs"
            s.reject(reason, self.states + 2, self.states + 1)
        for new, old in zip(outputs, inputs[:count] + inputs[2 * count :]):
            s.same_dtype(old, new)
        for index in range(count):
            weight, gradient, *states = inputs[index::count]
            new_weight, *new_states = outputs[index::count]
            for new, old in zip(new_states, states):
                yield from broadcast(s, new, weight, gradient, old)
            yield from broadcast(s, new_weight, *new_states)


@dataclass(frozen=True)
class Gradient(Op):
    """The derivative of one tensor of the graph by each of the first `count` inputs."""

    count: int

    def rules(self, s: Solver, inputs: list[Tensor], outputs: list[Tensor]) -> None:
        if not len(outputs) <= self.count <= len(inputs) or not all(inputs):
            s.reject("each of its {} variables needs an input, and has one output", self.count)
        for x, gradient in zip(inputs, outputs):
            s.like(gradient, x)

    def cost(self, *_: Operand) -> None:
        """The backward pass is not counted."""
