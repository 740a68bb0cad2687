"""Activation functions. Each kernel here takes an array of at least 32 bits, and its parameters."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from shapeinfer.graph import BOOL, FLOAT64, Array, Op
from shapeinfer.ops.shared.numerics import widened
from shapeinfer.ops.shared.relations import broadcasts_to, has_axis
from shapeinfer.solver import Rules, Solver, Tensor

# Formula 7.1.26 of Abramowitz and Stegun, highest power first. Its error is below 1.5e-7.
_ERF_SCALE = 0.3275911
_ERF_TERMS = (1.061405429, -1.453152027, 1.421413741, -0.284496736, 0.254829592, 0.0)
_ERF_ONE_BY_ONE = 4096


def erf(x: Array) -> Any:
    """numpy has none, and `math.erf` is too slow for the large float32 tensors of real models."""
    if x.dtype == FLOAT64 or x.size <= _ERF_ONE_BY_ONE:
        return np.vectorize(math.erf, [FLOAT64])(x)
    size = np.abs(x, dtype=FLOAT64)
    tail = np.polyval(_ERF_TERMS, 1 / (1 + _ERF_SCALE * size)) * np.exp(-size * size)
    return np.sign(x) * (1 - tail)


def relu(x: Array) -> Any:
    return np.maximum(x, 0)


def affine(x: Array, alpha: float, beta: float) -> Any:
    return alpha * x + beta


def scaled_tanh(x: Array, alpha: float, beta: float) -> Any:
    return alpha * np.tanh(beta * x)


def sigmoid(x: Array) -> Any:
    return 1 / (1 + np.exp(-x))


def softplus(x: Array) -> Any:
    return np.logaddexp(x, 0)


def scaled_softplus(x: Array, alpha: float, beta: float) -> Any:
    return alpha * softplus(beta * x)


def softsign(x: Array) -> Any:
    return x / (1 + np.abs(x))


def mish(x: Array) -> Any:
    return x * np.tanh(softplus(x))


def swish(x: Array, alpha: float = 1.0) -> Any:
    return x * sigmoid(alpha * x)


def gelu(x: Array) -> Any:
    return 0.5 * x * (1 + erf(x / math.sqrt(2)))


def gelu_tanh(x: Array) -> Any:
    return 0.5 * x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x)))


def elu(x: Array, alpha: float = 1.0) -> Any:
    return np.where(x > 0, x, alpha * np.expm1(x))


def selu(x: Array, alpha: float = 1.6732632423543772, gamma: float = 1.0507009873554805) -> Any:
    return gamma * elu(x, alpha)


def celu(x: Array, alpha: float) -> Any:
    return np.where(x > 0, x, alpha * np.expm1(x / alpha))


def leaky_relu(x: Array, alpha: float | Array) -> Any:
    return np.where(x < 0, alpha * x, x)


def thresholded_relu(x: Array, alpha: float) -> Any:
    return np.where(x > alpha, x, 0)


def hard_sigmoid(x: Array, alpha: float, beta: float) -> Any:
    return np.clip(alpha * x + beta, 0, 1)


def hard_swish(x: Array) -> Any:
    return x * hard_sigmoid(x, 1 / 6, 0.5)


def shrink(x: Array, bias: float, lambd: float) -> Any:
    return np.where(x < -lambd, x + bias, np.where(x > lambd, x - bias, 0))


def softmax(x: Array, axis: int = -1) -> Any:
    powers = np.exp(x - np.max(x, axis, keepdims=True, initial=-np.inf))
    return powers / np.sum(powers, axis, keepdims=True)


def log_softmax(x: Array, axis: int = -1) -> Any:
    shifted = x - np.max(x, axis, keepdims=True, initial=-np.inf)
    # The peak's own 1 is left out of the sum, where it would swallow the small terms.
    others = np.exp(shifted) * (1 - hardmax(shifted, axis))
    return shifted - np.log1p(np.sum(others, axis, keepdims=True))


def hardmax(x: Array, axis: int = -1) -> Any:
    y = np.zeros_like(x)
    if x.size:
        np.put_along_axis(y, np.argmax(x, axis, keepdims=True), 1, axis)
    return y


@dataclass(frozen=True)
class Softmax(Op):
    """`kernel` along `axis`; with `flattens`, along that axis and all later ones as one."""

    axis: int = -1
    kernel: Callable[[Array, int], Any] = softmax
    flattens: bool = False

    def rules(self, s: Solver, x: Tensor, y: Tensor) -> None:
        s.like(y, x)
        has_axis(s, x, self.axis)

    def eval(self, x: Array) -> Any:
        if self.flattens:
            rows = x.reshape(*x.shape[: self.axis], math.prod(x.shape[self.axis :]))
            return self.kernel(widened(rows), -1).reshape(x.shape).astype(x.dtype, copy=False)
        return self.kernel(widened(x), self.axis).astype(x.dtype, copy=False)


@dataclass(frozen=True)
class PRelu(Op):
    def rules(self, s: Solver, x: Tensor, slope: Tensor, y: Tensor) -> Rules:
        s.like(y, x)
        s.same_dtype(x, slope)
        slopes, dims = yield s.given(slope.shape, x.shape)
        broadcasts_to(s, slopes, dims, "the slope")

    def eval(self, x: Array, slope: Array) -> Any:
        return leaky_relu(x, np.broadcast_to(slope, x.shape)).astype(x.dtype, copy=False)


@dataclass(frozen=True)
class Gated(Op):
    """`activation(gate) * x`, of two tensors with one shape."""

    activation: Callable[[Array], Any]

    def rules(self, s: Solver, gate: Tensor, x: Tensor, y: Tensor) -> None:
        s.like(x, gate)
        s.like(y, gate)

    def eval(self, gate: Array, x: Array) -> Any:
        return np.asarray(self.activation(widened(gate)) * widened(x)).astype(x.dtype)


@dataclass(frozen=True)
class Dropout(Op):
    """The identity, unless it is training. Without `bool_mask`, the mask has the input's dtype."""

    seed: int | None = None
    bool_mask: bool = True
    outputs = 2

    def rules(
        self,
        s: Solver,
        x: Tensor,
        ratio: Tensor | None,
        training: Tensor | None,
        y: Tensor,
        mask: Tensor,
    ) -> None:
        s.like(y, x)
        s.equals(mask.dtype, BOOL if self.bool_mask else x.dtype)
        s.equals(mask.shape, x.shape)
        for scalar in (ratio, training):
            if scalar is not None:
                s.equals(scalar.size, 1, "the ratio and the training mode are scalars")

    def eval(
        self, x: Array, ratio: Array | None = None, training: Array | None = None
    ) -> tuple[Array, Array]:
        if training is None or not training.item():
            return x, np.ones(x.shape, BOOL if self.bool_mask else x.dtype)
        dropped = 0.5 if ratio is None else float(ratio.item())
        mask = np.random.RandomState(self.seed).uniform(size=x.shape) >= dropped
        return np.asarray(widened(x) * mask / (1 - dropped)).astype(x.dtype), np.asarray(mask)
