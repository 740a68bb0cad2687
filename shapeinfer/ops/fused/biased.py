"""Activations fused with a bias, a gate or a residual."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from shapeinfer.dims import Size
from shapeinfer.graph import BOOL, Array, Op, Operand
from shapeinfer.ops.activations import Dropout, gelu, sigmoid, softmax, swish
from shapeinfer.ops.shared.numerics import added, as_float
from shapeinfer.ops.shared.operands import shaped, single, typed, with_last_dim
from shapeinfer.ops.shared.relations import divide_evenly
from shapeinfer.solver import Rules, Solver, Tensor


def _last_axis_bias(s: Solver, x: Tensor, bias: Tensor | None) -> None:
    if bias is not None:
        s.same_dtype(x, bias)
        shaped(s, [x.shape[-1]], "the bias spans the last axis", bias)


@dataclass(frozen=True)
class Biased(Op):
    """`activation(x + bias) + residual`."""

    activation: Callable[[Array], Any] = np.asarray

    def rules(
        self, s: Solver, x: Tensor, bias: Tensor | None, residual: Tensor | None, y: Tensor
    ) -> None:
        s.like(y, x)
        _last_axis_bias(s, x, bias)
        if residual is not None:
            s.like(residual, x)

    def eval(self, x: Array, bias: Array | None, residual: Array | None) -> Array:
        return np.asarray(added(self.activation(added(x, bias)), residual), x.dtype)


@dataclass(frozen=True)
class BiasSplitGelu(Op):
    """The first half of `x + bias`, times the GELU of its second half."""

    def rules(self, s: Solver, x: Tensor, bias: Tensor, y: Tensor) -> None:
        s.same_dtype(x, y)
        *rows, width = s.shape(x, 3)
        _last_axis_bias(s, x, bias)
        s.equals(y.shape, [*rows, divide_evenly(s, width, 2, "the last axis")])

    def eval(self, x: Array, bias: Array) -> Array:
        left, right = np.split(added(x, bias), 2, -1)
        return np.asarray(left * gelu(right), x.dtype)


@dataclass(frozen=True)
class BiasSoftmax(Op):
    """Over `axis` and all later ones. Rows share the bias's rows in runs if `inner`, or in turn."""

    axis: int = 1
    inner: bool = False

    def rules(self, s: Solver, x: Tensor, bias: Tensor, y: Tensor) -> Rules:
        s.same_dtype(x, bias)
        s.like(y, x)
        s.axis(self.axis, (yield s.given(x.rank)))

    def eval(self, x: Array, bias: Array) -> Array:
        width = np.prod(x.shape[self.axis :])
        rows = bias.reshape(-1, 1, width) if self.inner else bias.reshape(-1, width)
        stacked = x.reshape(len(rows), -1, width) if self.inner else x.reshape(-1, *rows.shape)
        return np.asarray(softmax(added(stacked, rows)), x.dtype).reshape(x.shape)


@dataclass(frozen=True)
class BiasDropout(Op):
    """`dropout(x + bias) + residual`."""

    dropout: Dropout
    outputs = 2

    def rules(
        self, s: Solver, x: Tensor, bias: Tensor, residual: Tensor | None, ratio: Tensor | None,
        training: Tensor | None, y: Tensor, mask: Tensor,
    ) -> Rules:  # fmt: skip
        self.dropout.rules(s, x, ratio, training, y, mask)
        s.same_dtype(x, bias)
        typed(s, BOOL, training)
        if residual is not None:
            s.like(residual, x)
        dims, biases = yield s.given(x.shape, bias.shape)
        s.equals(biases, dims[-1:] if len(biases) == 1 else dims, "the bias must fit")

    def eval(
        self, x: Array, bias: Array, residual: Array | None, ratio: Array | None,
        training: Array | None,
    ) -> tuple[Array, Array]:  # fmt: skip
        y, mask = self.dropout.eval(added(x, bias), ratio, training)
        return added(y, residual).astype(x.dtype), mask


@dataclass(frozen=True)
class SwiGLU(Op):
    """Without `up`, the gate holds both halves. Both are clamped at `limit`."""

    alpha: float = 1.0
    beta: float = 0.0
    limit: float = np.inf
    clamps_late: bool = False  # the gate is clamped after its activation

    def rules(self, s: Solver, gate: Tensor, up: Tensor | None, y: Tensor) -> Rules:
        if up is None:
            half = divide_evenly(s, gate.shape[-1], 2, "the last axis")
            yield from with_last_dim(s, y, gate, half)
        else:
            s.like(up, gate)
            s.like(y, gate)

    def eval(self, gate: Array, up: Array | None) -> Array:
        x, linear = map(as_float, np.split(gate, 2, -1) if up is None else (gate, up))
        x = swish(x if self.clamps_late else np.minimum(x, self.limit), self.alpha)
        x = np.minimum(x, self.limit) if self.clamps_late else x
        return np.asarray(x * (np.clip(linear, -self.limit, self.limit) + self.beta), gate.dtype)


@dataclass(frozen=True)
class ScaledSiLU(Op):
    alpha: float = 1.0  # the scale where no input gives one

    def rules(self, s: Solver, x: Tensor, scale: Tensor | None, y: Tensor) -> None:
        s.like(y, x)
        single(s, scale)

    def eval(self, x: Array, scale: Array | None) -> Array:
        return np.asarray(
            swish(as_float(x) * (self.alpha if scale is None else scale.item())), x.dtype
        )


@dataclass(frozen=True)
class GatedAdd(Op):
    """`x + other * gate`, where each row has one gate, or `sigmoid(gate @ weight)`."""

    def rules(
        self, s: Solver, x: Tensor, other: Tensor, gate: Tensor, weight: Tensor | None, y: Tensor
    ) -> Rules:
        s.same_dtype(x, weight)
        s.like(other, x)
        s.like(y, x)
        shaped(s, [None, 1], "the weight makes one gate", weight)
        yield from with_last_dim(s, gate, x, 1 if weight is None else weight.shape[0])

    def cost(
        self, x: Operand, other: Operand, gate: Operand, weight: Operand | None, y: Operand
    ) -> Size:
        return 0 if weight is None else gate.size

    def eval(self, x: Array, other: Array, gate: Array, weight: Array | None) -> Array:
        factor = as_float(gate) if weight is None else sigmoid(as_float(gate) @ as_float(weight))
        return added(x, (as_float(other) * factor).astype(x.dtype)).astype(x.dtype)
