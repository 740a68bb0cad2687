"""Recurrent layers, in one direction or both."""

from __future__ import annotations

import enum
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from shapeinfer.dims import Size, product
from shapeinfer.graph import INT32, Array, Op, Operand
from shapeinfer.ops import activations as functions
from shapeinfer.ops.activations import sigmoid
from shapeinfer.ops.shared.numerics import widened
from shapeinfer.solver import Solver, Tensor

_STATE = "the state has a row for each sample"
_WEIGHTS = "the weights must take the input and the state to the gates"

# Each function, and the defaults of the parameters that it takes.
ACTIVATIONS: dict[str, tuple[Callable[..., Any], tuple[float, ...]]] = {
    "relu": (functions.relu, ()),
    "tanh": (np.tanh, ()),
    "sigmoid": (functions.sigmoid, ()),
    "softsign": (functions.softsign, ()),
    "softplus": (functions.softplus, ()),
    "leakyrelu": (functions.leaky_relu, (0.01,)),
    "thresholdedrelu": (functions.thresholded_relu, (1.0,)),
    "elu": (functions.elu, (1.0,)),
    "affine": (functions.affine, (1.0, 0.0)),
    "scaledtanh": (functions.scaled_tanh, (1.0, 1.0)),
    "hardsigmoid": (functions.hard_sigmoid, (0.2, 0.5)),
}


class Activation(NamedTuple):
    name: str  # a key of ACTIVATIONS
    parameters: tuple[float, ...] = ()

    def __call__(self, x: Array, clip: float | None = None) -> Array:
        clipped = x if clip is None else x.clip(-clip, clip)
        return np.asarray(ACTIVATIONS[self.name][0](clipped, *self.parameters))


class Direction(enum.Enum):
    """For each pass, whether it runs from the end."""

    FORWARD = (False,)
    REVERSE = (True,)
    BIDIRECTIONAL = (False, True)


class _Pass(NamedTuple):
    """What a cell needs of one direction."""

    recurrence: Array  # [hidden, gates * hidden]
    bias: Array  # of the recurrence
    peepholes: Array | None
    activations: Sequence[Activation]


@dataclass(frozen=True)
class Recurrent(Op):
    """The base of layers on `[steps, batch, input]`, or with `batch_first` `[batch, steps, input]`.

    Weights are `[passes, gates * hidden, input]`, and `[passes, gates * hidden, hidden]`.
    """

    hidden: int | None = None
    direction: Direction = Direction.FORWARD
    batch_first: bool = False
    activations: tuple[Activation, ...] = ()  # of each pass in turn; empty for the usual ones
    clip: float | None = None
    outputs = 2
    gates: ClassVar[int]
    usual_activations: ClassVar[tuple[str, ...]]

    @property
    def passes(self) -> int:
        return len(self.direction.value)

    def rules(
        self,
        s: Solver,
        x: Tensor,
        w: Tensor,
        r: Tensor,
        bias: Tensor | None,
        lengths: Tensor | None,
        first: Tensor | None,
        y: Tensor,
        last: Tensor,
    ) -> None:
        hidden = self.relate_weights(s, x, w, r)
        self.relate_sequences(s, hidden, x, bias, lengths, y, [first, last])

    def relate_weights(self, s: Solver, x: Tensor, w: Tensor, r: Tensor) -> Size:
        """Returns the hidden size."""
        s.same_dtype(x, w, r)
        hidden = s.shape(r, 3)[2] if self.hidden is None else self.hidden
        rows = [self.passes, self.gates * hidden]
        s.equals(r.shape, [*rows, hidden], "the recurrence must suit the hidden size")
        s.equals(w.shape, [*rows, s.shape(x, 3)[2]], "the weights must suit the input")
        return hidden

    def relate_sequences(
        self,
        s: Solver,
        hidden: Size,
        x: Tensor,
        bias: Tensor | None,
        lengths: Tensor | None,
        y: Tensor,
        states: Sequence[Tensor | None],
    ) -> None:
        """All but the weights. `states` are the initial and the final ones."""
        s.same_dtype(x, bias, y, *states)
        steps, batch, _ = s.shape(x, 3)
        every_step, one_step = [steps, self.passes, batch, hidden], [self.passes, batch, hidden]
        if self.batch_first:
            steps, batch = batch, steps
            every_step, one_step = [batch, steps, self.passes, hidden], [batch, self.passes, hidden]
        s.equals(y.shape, every_step)
        for state in filter(None, states):
            s.equals(state.shape, one_step, "each pass over each sequence has one state")
        if bias is not None:
            s.equals(bias.shape, [self.passes, 2 * self.gates * hidden], "each gate has two biases")
        if lengths is not None:
            s.equals(lengths.dtype, INT32)
            s.equals(lengths.shape, [batch], "each sequence has one length")
            s.each_within(lengths, 0, steps, "the lengths {} to {} must fit in {} steps", steps)

    def cost(self, x: Operand, w: Operand, r: Operand, *_: Operand) -> Size:
        """Every step of every sequence, whatever its length."""
        return product(x.shape[:2]) * (w.size + r.size)

    def eval(
        self,
        x: Array,
        w: Array,
        r: Array,
        bias: Array | None = None,
        lengths: Array | None = None,
        first: Array | None = None,
    ) -> tuple[Array, ...]:
        return self._run(x, w, r, bias, lengths, [first])

    def _cell(self, inputs: Array, states: Sequence[Array], weights: _Pass) -> Sequence[Array]:
        """The next states, of which the first is the output."""
        raise NotImplementedError

    def _run(
        self,
        x: Array,
        w: Array,
        r: Array,
        bias: Array | None,
        lengths: Array | None,
        initial: Sequence[Array | None],
        peepholes: Array | None = None,
    ) -> tuple[Array, ...]:
        def time_major(array: Array) -> Array:
            return array.swapaxes(0, 1) if self.batch_first else array

        sequences = widened(time_major(x))
        (steps, batch, _), hidden, dtype = sequences.shape, r.shape[2], sequences.dtype
        if lengths is not None and ((lengths < 0) | (lengths > steps)).any():
            raise ValueError(f"the lengths must lie between 0 and {steps}")
        ends = np.full((batch, 1), steps) if lengths is None else lengths.reshape(batch, 1)
        y = np.zeros((steps, self.passes, batch, hidden), dtype)
        finals = np.zeros((len(initial), self.passes, batch, hidden), dtype)
        for final, given in zip(finals, initial):
            final[...] = 0 if given is None else time_major(given)
        biases = np.zeros((self.passes, 2, w.shape[1]), dtype)
        if bias is not None:
            biases[...] = bias.reshape(biases.shape)
        for index, backward in enumerate(self.direction.value):
            weights = _Pass(
                widened(r[index]).T,
                biases[index, 1],
                None if peepholes is None else widened(peepholes[index]).reshape(3, hidden),
                self._activations_of(index),
            )
            inputs = np.tensordot(sequences, widened(w[index]), (2, 1)) + biases[index, 0]
            states = finals[:, index]
            for step in range(steps)[:: -1 if backward else 1]:
                new, running = self._cell(inputs[step], list(states), weights), step < ends
                np.copyto(y[step, index], new[0], where=running)
                np.copyto(states, new, where=running)
        finals = np.where(ends > 0, finals, 0).astype(x.dtype)
        y = y.transpose(2, 0, 1, 3) if self.batch_first else y
        return y.astype(x.dtype, copy=False), *map(time_major, finals)

    def _activations_of(self, index: int) -> Sequence[Activation]:
        count = len(self.usual_activations)
        own = self.activations[index * count : (index + 1) * count]
        return own or [Activation(name) for name in self.usual_activations]


@dataclass(frozen=True)
class RNN(Recurrent):
    gates = 1
    usual_activations = ("tanh",)

    def _cell(self, inputs: Array, states: Sequence[Array], weights: _Pass) -> Sequence[Array]:
        (activate,) = weights.activations
        return [activate(inputs + states[0] @ weights.recurrence + weights.bias, self.clip)]


@dataclass(frozen=True)
class GRU(Recurrent):
    """The gates are update, reset and candidate."""

    linear_before_reset: bool = False
    gates = 3
    usual_activations = ("sigmoid", "tanh")

    def _cell(self, inputs: Array, states: Sequence[Array], weights: _Pass) -> Sequence[Array]:
        (state,), (gate, activate) = states, weights.activations
        size = state.shape[1]
        recurred = state @ weights.recurrence + weights.bias
        gates = gate((inputs + recurred)[:, : 2 * size], self.clip)
        update, reset = gates[:, :size], gates[:, size:]
        if self.linear_before_reset:
            memory = reset * recurred[:, 2 * size :]
        else:
            memory = (reset * state) @ weights.recurrence[:, 2 * size :] + weights.bias[2 * size :]
        candidate = activate(inputs[:, 2 * size :] + memory, self.clip)
        return [(1 - update) * candidate + update * state]


@dataclass(frozen=True)
class LSTM(Recurrent):
    """The gates are input, output, forget and candidate; the first three have peepholes."""

    couples_forget: bool = False  # it forgets as much as it takes in
    outputs = 3
    gates = 4
    usual_activations = ("sigmoid", "tanh", "tanh")

    def rules(  # type: ignore[override]
        self,
        s: Solver,
        x: Tensor,
        w: Tensor,
        r: Tensor,
        bias: Tensor | None,
        lengths: Tensor | None,
        first: Tensor | None,
        first_cell: Tensor | None,
        peepholes: Tensor | None,
        y: Tensor,
        last: Tensor,
        last_cell: Tensor,
    ) -> None:
        hidden = self.relate_weights(s, x, w, r)
        self.relate_sequences(s, hidden, x, bias, lengths, y, [first, first_cell, last, last_cell])
        if peepholes is not None:
            s.same_dtype(x, peepholes)
            s.equals(peepholes.shape, [self.passes, 3 * hidden], "three gates have peepholes")

    def eval(
        self,
        x: Array,
        w: Array,
        r: Array,
        bias: Array | None = None,
        lengths: Array | None = None,
        first: Array | None = None,
        first_cell: Array | None = None,
        peepholes: Array | None = None,
    ) -> tuple[Array, ...]:
        return self._run(x, w, r, bias, lengths, [first, first_cell], peepholes)

    def _cell(self, inputs: Array, states: Sequence[Array], weights: _Pass) -> Sequence[Array]:
        (state, cell), (gate, activate, emit) = states, weights.activations
        sums = inputs + state @ weights.recurrence + weights.bias
        take, give, keep, candidate = sums.reshape(len(cell), 4, cell.shape[1]).swapaxes(0, 1)
        peepholes = (0, 0, 0) if weights.peepholes is None else weights.peepholes
        take = gate(take + peepholes[0] * cell, self.clip)
        keep = 1 - take if self.couples_forget else gate(keep + peepholes[2] * cell, self.clip)
        cell = keep * cell + take * activate(candidate, self.clip)
        return [gate(give + peepholes[1] * cell, self.clip) * emit(cell), cell]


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
        s.each_within(steps, 0, time, "{} to {} steps must fit in the {} of the input", time)
        for result in results:
            s.equals(result.shape, [time, batch, units])

    def cost(
        self, steps: Operand, x: Operand, cell: Operand, hidden: Operand, w: Operand, *_: Operand
    ) -> Size:
        time, batch, _size = x.shape
        return steps.number(otherwise=time) * batch * w.size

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

    def cost(
        self, x: Operand, hidden: Operand, w_gates: Operand, w_new: Operand, *_: Operand
    ) -> Size:
        return x.shape[0] * (w_gates.size + w_new.size)

    def eval(
        self, x: Array, hidden: Array, w_gates: Array, w_new: Array, b_gates: Array, b_new: Array
    ) -> tuple[Array, ...]:
        reset, update = np.split(sigmoid(np.hstack([x, hidden]) @ w_gates + b_gates), 2, 1)
        new = np.tanh(np.hstack([x, hidden * reset]) @ w_new + b_new)
        return reset, update, new, (1 - update) * new + update * hidden
