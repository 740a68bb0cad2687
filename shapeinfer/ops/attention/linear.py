"""The layers of linear-attention models, which carry a state of fixed size between calls."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from shapeinfer.dims import Size, any_of, product
from shapeinfer.errors import KernelError
from shapeinfer.graph import FLOAT32, INT32, Array, Op, Operand
from shapeinfer.ops.activations import sigmoid, softplus
from shapeinfer.ops.attention.heads import starts_ascend, state_cost
from shapeinfer.ops.convolution import CausalConv, convolution_cost
from shapeinfer.ops.shared.numerics import added, as_float
from shapeinfer.ops.shared.operands import shaped, together, typed
from shapeinfer.ops.shared.relations import divide_evenly
from shapeinfer.solver import Rules, Solver, Tensor

_ONE_STATE = "each sequence has one state"


@dataclass(frozen=True)
class DeltaRule(Op):
    """The base of the layers whose state is one [key size, value size] matrix a head."""

    scale: float = 0.0  # 0: one over the root of the key size
    decays: bool = True
    corrects: bool = True  # it stores only what the state does not give for the key yet

    def recur(
        self, q: Array, k: Array, v: Array, state: Array, decay: Array | None, rate: Array | None
    ) -> tuple[Array, Array]:
        """One sequence of [steps, heads, size]: its outputs and its last state."""
        heads = max(q.shape[1], v.shape[1])
        q, k = (as_float(x).repeat(n // x.shape[1], 1) for x, n in ((q, heads), (k, v.shape[1])))
        y, state = np.zeros((len(q), heads, v.shape[2]), FLOAT32), as_float(state)
        for step, (key, value) in enumerate(zip(k, as_float(v))):
            if self.decays and decay is not None:
                state = state * np.exp(as_float(decay[step])).reshape(len(state), -1, 1)
            if self.corrects and rate is not None:
                value = as_float(rate[step])[:, None] * (
                    value - np.einsum("hk,hkv->hv", key, state)
                )
            state = state + key[:, :, None] * value[:, None]
            y[step] = np.einsum("hk,hkv->hv", q[step], state.repeat(heads // len(state), 0))
        return y * (self.scale or q.shape[2] ** -0.5), state


@dataclass(frozen=True)
class PackedLinearAttention(DeltaRule):
    """Heads lie side by side in the last axis. With a `window`, there are that many states."""

    heads: int = 1
    value_heads: int = 1
    window: int = 0
    outputs = 2

    def rules(
        self, s: Solver, query: Tensor, key: Tensor, value: Tensor, past: Tensor | None,
        decay: Tensor | None, rate: Tensor | None, y: Tensor, present: Tensor,
    ) -> None:  # fmt: skip
        s.same_dtype(query, key, value, decay, rate, y)
        s.same_dtype(past or query, present)
        batch, length, hidden = s.shape(query, 3)
        shaped(s, [batch, length, None], "each step has its operands", key, value, decay, rate)
        size = divide_evenly(s, hidden, self.heads, "the queries' width")
        value_size = divide_evenly(s, value.shape[2], self.value_heads, "the values' width")
        divide_evenly(s, key.shape[2], size, "the keys' width")
        for gate, other_width in ((decay, self.value_heads * size), (rate, 1)):
            if gate is not None:
                fits = any_of(gate.shape[2] == self.value_heads, gate.shape[2] == other_width)
                s.require(fits, "{} must be {} or {} wide", gate, self.value_heads, other_width)
        s.equals(y.shape, [batch, length, max(self.heads, self.value_heads) * value_size])
        state = [batch, self.value_heads, size, value_size]
        shaped(s, [self.window, *state] if self.window else state, _ONE_STATE, present, past)

    def cost(
        self,
        query: Operand,
        key: Operand,
        value: Operand,
        past: Operand | None,
        decay: Operand | None,
        rate: Operand | None,
        y: Operand,
        present: Operand,
    ) -> Size:
        corrects = self.corrects and rate is not None
        return state_cost(query.shape[2] // self.heads, value.size, y.size, corrects)

    def eval(
        self, query: Array, key: Array, value: Array, past: Array | None, decay: Array | None,
        rate: Array | None,
    ) -> tuple[Array, Array]:  # fmt: skip
        if self.window:
            raise KernelError("the kernel keeps no window of states")
        size, value_size = query.shape[2] // self.heads, value.shape[2] // self.value_heads
        q, k, v = (
            x.reshape(*x.shape[:2], x.shape[2] // width, width)
            for x, width in ((query, size), (key, size), (value, value_size))
        )
        shape = len(q), self.value_heads, size, value_size
        states, ys = np.zeros(shape, query.dtype) if past is None else past.copy(), []
        for b in range(len(q)):
            gates = (None if gate is None else gate[b] for gate in (decay, rate))
            y, states[b] = self.recur(q[b], k[b], v[b], states[b], *gates)
            ys.append(y.reshape(len(y), y.shape[1] * value_size))
        return np.stack(ys).astype(query.dtype), states


@dataclass(frozen=True)
class GatedDeltaNet(DeltaRule):
    """Operands are [*tokens, heads, size], or all in `query`. States have the value axis first."""

    gate: str = "none"  # what makes the decay: "softplus", "sigmoid", or nothing
    gate_floor: float = -5.0
    squashes_rate: bool = False
    normalizes: bool = False
    captured: int = 0  # the last output records so many steps; the kernel does not give it
    outputs = 3

    def rules(
        self, s: Solver, query: Tensor, key: Tensor | None, value: Tensor | None,
        starts: Tensor | None, decay: Tensor | None, rate: Tensor | None, first: Tensor | None,
        log_gain: Tensor | None, decay_bias: Tensor | None, counts: Tensor | None,
        captures: Tensor | None, y: Tensor, last: Tensor, updates: Tensor,
    ) -> Rules:  # fmt: skip
        s.same_dtype(query, key, value, y)
        typed(s, FLOAT32, first, log_gain, decay_bias, last, updates)
        typed(s, INT32, starts, counts, captures)
        starts_ascend(s, starts)
        together(s, "keys and values", key, value)
        batch, heads, value_size, size = s.shape(last, 4)
        shaped(s, [batch, heads, value_size, size], _ONE_STATE, first)
        shaped(s, [batch + 1], "each sequence has its start, and the last its end", starts)
        dims = yield s.given(query.shape)
        tokens = dims[: -1 if key is None else -2]
        if len(tokens) not in (1, 2):
            s.reject("{} must have one or two axes of tokens", query)
        if key is not None:
            s.equals(key.shape, dims, "keys must fit the queries")
            s.equals(dims[-1], size, "the state must fit the keys")
            shaped(s, [*tokens, heads, value_size], "there is a value for each key", value)
            divide_evenly(s, heads, dims[-2], "the number of heads of values")
        shaped(s, [*tokens, heads], "each head has a rate at each token", rate)
        if len(tokens) == 2:
            s.equals(tokens[0], batch, _ONE_STATE)
        s.equals(y.shape, [*tokens, heads, value_size])
        values = heads * value_size
        keys = (dims[-1] - values) // 2 if key is None else dims[-2] * size
        if key is None:
            divide_evenly(s, dims[-1] - values, 2 * size, "the width of queries and keys")
        by_channel = decay is not None and (yield s.given(decay.rank)) == len(tokens) + 2
        decays = heads * size if by_channel else heads
        shaped(s, [*tokens, heads, *[size] * by_channel], "each head decays at each token", decay)
        if self.gate != "none":
            shaped(s, [heads], "each head has one gain", log_gain)
            if decay_bias is not None:
                fits = any_of(decay_bias.size == heads, decay_bias.size == decays)
                s.require(fits, "{} must have a number for each head or decay", decay_bias)
        s.equals(updates.shape, [batch, self.captured * (decays + keys + values)])

    def cost(self, query: Operand, key: Operand | None, *rest: Operand) -> Size:
        *_, y, last, _updates = rest
        size = (key or last).shape[-1]
        return state_cost(size, y.size, y.size, self.corrects)

    def eval(
        self, query: Array, key: Array | None, value: Array | None, starts: Array | None,
        decay: Array | None, rate: Array | None, first: Array | None, log_gain: Array | None,
        decay_bias: Array | None, counts: Array | None, captures: Array | None,
    ) -> tuple[Array, Array]:  # fmt: skip
        if key is None or value is None:
            if first is None:
                raise KernelError("packed operands need an initial state")
            _, heads, value_size, size = first.shape
            width, tokens = (query.shape[-1] - heads * value_size) // 2, query.shape[:-1]
            query, key, value = np.split(query, [width, 2 * width], -1)
            query, key = (x.reshape(*tokens, -1, size) for x in (query, key))
            value = value.reshape(*tokens, heads, value_size)
        q, k, v = (as_float(x).reshape(-1, *x.shape[-2:]) for x in (query, key, value))
        if self.normalizes:
            q, k = (x / np.sqrt((x * x).sum(-1, keepdims=True) + 1e-12) for x in (q, k))
        if decay is not None:
            decay = self._decay(as_float(decay).reshape(*v.shape[:2], -1), log_gain, decay_bias)
        if rate is not None:
            rate = (sigmoid(as_float(rate)) if self.squashes_rate else rate).reshape(v.shape[:2])
        if starts is None:
            starts = np.linspace(0, len(v), len(value if first is None else first) + 1, dtype=int)
        shape = len(starts) - 1, *v.shape[1:], q.shape[2]
        states, y = np.zeros(shape, FLOAT32) if first is None else first.copy(), np.zeros_like(v)
        for state, own in zip(states.swapaxes(2, 3), map(slice, starts[:-1], starts[1:])):
            gates = (None if gate is None else gate[own] for gate in (decay, rate))
            y[own], state[...] = self.recur(q[own], k[own], v[own], state, *gates)
        return y.reshape(value.shape).astype(value.dtype), states

    def _decay(self, raw: Array, log_gain: Array | None, bias: Array | None) -> Array:
        if self.gate == "none" or log_gain is None:
            return raw
        gain = np.exp(log_gain)[:, None]
        raw = added(raw, None if bias is None else bias.reshape(len(gain), -1))
        is_softplus = self.gate == "softplus"
        decay = -gain * softplus(raw) if is_softplus else self.gate_floor * sigmoid(gain * raw)
        return np.asarray(decay)


@dataclass(frozen=True)
class LinearAttentionGate(Op):
    """The decay `gain * softplus(x + bias)`, and the sigmoid of `rate`."""

    outputs = 2

    def rules(
        self, s: Solver, x: Tensor, bias: Tensor, gain: Tensor, rate: Tensor | None, decay: Tensor,
        squashed: Tensor,
    ) -> None:  # fmt: skip
        typed(s, FLOAT32, bias, gain)
        for vector in (bias, gain):
            s.equals(vector.size, x.shape[-1], "each head has one number")
        for tensor in filter(None, (rate, decay, squashed)):
            s.like(tensor, x)

    def eval(self, x: Array, bias: Array, gain: Array, rate: Array | None) -> tuple[Array, ...]:
        decay = np.asarray(gain * softplus(added(x, bias)), x.dtype)
        return (decay,) if rate is None else (decay, np.asarray(sigmoid(as_float(rate)), x.dtype))


@dataclass(frozen=True)
class CausalConvWithState(Op):
    """`conv`, also on [batch, time, *channels]. With a `window`, there are that many states."""

    conv: CausalConv
    channels_last: bool = False
    window: int = 0
    outputs = 2

    def rules(
        self, s: Solver, x: Tensor, w: Tensor, bias: Tensor | None, past: Tensor | None, y: Tensor,
        present: Tensor,
    ) -> Rules:  # fmt: skip
        s.same_dtype(x, w, bias, past, present)
        s.like(y, x)
        s.rank_at_least(x, 3)
        batch, first, *rest = (yield s.given(x.shape)) if self.channels_last else s.shape(x, 3)
        channels = product(rest) if self.channels_last else first
        shaped(s, [channels, 1, None], "each channel has one filter", w)
        shaped(s, [channels], "each channel has one bias", bias)
        history = (w.shape[2] - 1) * self.conv.dilation
        state = [batch, history, *rest] if self.channels_last else [batch, channels, history]
        shaped(s, [self.window, *state] if self.window else state, _ONE_STATE, present, past)

    def cost(self, x: Operand, w: Operand, *_: Operand) -> Size:
        return convolution_cost(w, x)

    def eval(
        self, x: Array, w: Array, bias: Array | None, past: Array | None
    ) -> tuple[Array, Array]:
        if self.window:
            raise KernelError("the kernel keeps no window of states")
        if not self.channels_last:
            return self.conv.eval(x, w, bias, past)

        def by_channel(array: Array) -> Array:
            return array.reshape(*array.shape[:2], len(w)).swapaxes(1, 2)

        results = self.conv.eval(by_channel(x), w, bias, None if past is None else by_channel(past))
        y, state = (r.swapaxes(1, 2).reshape(len(r), r.shape[2], *x.shape[2:]) for r in results)
        return y, state


@dataclass(frozen=True)
class PackedCausalConv(Op):
    """`conv` on sequences laid end to end. It also gives up to `captured` of each one's inputs."""

    conv: CausalConv
    captured: int = 0
    outputs = 3

    def rules(
        self, s: Solver, x: Tensor, w: Tensor, starts: Tensor, bias: Tensor | None, past: Tensor,
        counts: Tensor | None, y: Tensor, present: Tensor, updates: Tensor,
    ) -> None:  # fmt: skip
        s.same_dtype(x, w, bias, past, present, updates)
        typed(s, INT32, starts, counts)
        starts_ascend(s, starts)
        batch, channels = s.shape(past, 3)[0], s.shape(x, 2)[1]
        s.like(y, x)
        shaped(s, [batch + 1], "each sequence has its start, and the last its end", starts)
        shaped(s, [channels, 1, None], "each channel has one filter", w)
        shaped(s, [channels], "each channel has one bias", bias)
        history = (w.shape[2] - 1) * self.conv.dilation
        shaped(s, [batch, channels, history], _ONE_STATE, past, present)
        shaped(s, [batch], "each sequence has its count of captured inputs", counts)
        s.equals(updates.shape, [batch, self.captured, channels])

    def cost(self, x: Operand, w: Operand, *_: Operand) -> Size:
        return convolution_cost(w, x)

    def eval(
        self, x: Array, w: Array, starts: Array, bias: Array | None, past: Array,
        counts: Array | None,
    ) -> tuple[Array, ...]:  # fmt: skip
        y, present = np.zeros_like(x), past.copy()
        updates = np.zeros((len(past), self.captured, x.shape[1]), x.dtype)
        for b, (first, last) in enumerate(pairwise(starts.tolist())):
            own, present[b] = self.conv.eval(x[first:last].T[None], w, bias, past[b, None])
            y[first:last] = own[0].T
            kept = 0 if counts is None else np.clip(counts[b], 0, min(self.captured, last - first))
            updates[b, :kept] = x[first : first + kept]
        return y, present, updates
