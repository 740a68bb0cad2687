"""Recurrent cells with one weight matrix for input and state, which give all their gates."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from shapeinfer.dims import all_of
from shapeinfer.graph import Array, Op
from shapeinfer.ops.activations import sigmoid
from shapeinfer.ops.shared.spans import known_span
from shapeinfer.solver import Solver, Tensor

_STATE = "the state has a row for each sample"
_WEIGHTS = "the weights must take the input and the state to the gates"


@dataclass(frozen=True)
class BlockLstm(Op):
    """`steps` steps over `x[time, batch, size]`; the results of later ones are zeros.

    It gives the input gate, the cell, the forget gate, the output gate, the cell's input, the
    cell's tanh and the hidden state.
    """

    gates: str  # the order of the weights' columns: of i, c, f and o
    forget_bias: float = 0.0
    clip: float = 0.0
    peepholes: bool = False

    def rules(
        self,
        s: Solver,
        steps: Tensor,
        x: Tensor,
        cell: Tensor,
        hidden: Tensor,
        w: Tensor,
        peep_in: Tensor,
        peep_forget: Tensor,
        peep_out: Tensor,
        bias: Tensor,
        results: list[Tensor],
    ) -> None:
        s.same_dtype(x, cell, hidden, w, bias, *results)
        (time, batch, size), units = s.shape(x, 3), s.shape(cell, 2)[1]
        for state in (cell, hidden):
            s.equals(state.shape, [batch, units], _STATE)
        s.equals(w.shape, [size + units, 4 * units], _WEIGHTS)
        s.equals(bias.shape, [4 * units], "each gate has one bias a unit")
        for peephole in (peep_in, peep_forget, peep_out) if self.peepholes else ():
            s.equals(peephole.shape, [units], "each unit has one peephole weight")
        if span := known_span(s, steps):
            fits = all_of(span[0] >= 0, span[1] <= time)
            s.require(fits, "{} steps must fit in the {} of the input", span[1], time)
        for result in results:
            s.equals(result.shape, [time, batch, units])

    def eval(
        self, steps: Array, x: Array, cell: Array, hidden: Array, w: Array, *vectors: Array
    ) -> tuple[Array, ...]:
        *peeps, bias = vectors
        peep_in, peep_forget, peep_out = peeps if self.peepholes else np.zeros(3, x.dtype)
        results = np.zeros((7, len(x), *cell.shape), x.dtype)
        for step in range(steps.item()):
            sums = np.concatenate([x[step], hidden], 1) @ w + bias
            gate = dict(zip(self.gates, np.split(sums, 4, 1)))
            admit = sigmoid(gate["i"] + cell * peep_in)
            keep = sigmoid(gate["f"] + self.forget_bias + cell * peep_forget)
            cell = (new := np.tanh(gate["c"])) * admit + cell * keep
            cell = np.clip(cell, -self.clip, self.clip) if self.clip > 0 else cell
            show = sigmoid(gate["o"] + cell * peep_out)
            hidden = np.tanh(cell) * show
            results[:, step] = admit, cell, keep, show, new, np.tanh(cell), hidden
        return tuple(results)


@dataclass(frozen=True)
class BlockGru(Op):
    """One step. It gives the reset gate, the update gate, the candidate and the new state."""

    def rules(
        self,
        s: Solver,
        x: Tensor,
        hidden: Tensor,
        w_gates: Tensor,
        w_new: Tensor,
        b_gates: Tensor,
        b_new: Tensor,
        results: list[Tensor],
    ) -> None:
        s.same_dtype(x, hidden, w_gates, w_new, b_gates, b_new, *results)
        (batch, size), units = s.shape(x, 2), s.shape(hidden, 2)[1]
        for state in (hidden, *results):
            s.equals(state.shape, [batch, units], _STATE)
        for w, bias, width in ((w_gates, b_gates, 2 * units), (w_new, b_new, units)):
            s.equals(w.shape, [size + units, width], _WEIGHTS)
            s.equals(bias.shape, [width], "each gate has one bias a unit")

    def eval(
        self, x: Array, hidden: Array, w_gates: Array, w_new: Array, b_gates: Array, b_new: Array
    ) -> tuple[Array, ...]:
        reset, update = np.split(sigmoid(np.hstack([x, hidden]) @ w_gates + b_gates), 2, 1)
        new = np.tanh(np.hstack([x, hidden * reset]) @ w_new + b_new)
        return reset, update, new, (1 - update) * new + update * hidden
