"""Random tensors. Kernels are seeded, so that runs repeat; no runtime draws the same numbers."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

import numpy as np

from shapeinfer.graph import INT32, Array, DType, Op
from shapeinfer.solver import Rules, Solver, Tensor


@dataclass(frozen=True)
class Distribution:
    """`parameters` are a normal one's mean and deviation, or a uniform one's bounds."""

    kind: Literal["normal", "uniform"] = "uniform"
    parameters: tuple[float, float] = (0.0, 1.0)
    seed: int = 0

    def draw(self, shape: tuple[int, ...]) -> Array:
        sample = getattr(np.random.default_rng(self.seed), self.kind)
        return np.asarray(sample(*self.parameters, shape))


@dataclass(frozen=True)
class TruncatedNormal(Distribution):
    """The standard normal one, within two deviations."""

    def draw(self, shape: tuple[int, ...]) -> Array:
        random = np.random.default_rng(self.seed)
        values = random.standard_normal(shape)
        while (far := np.abs(values) > 2).any():
            values = np.where(far, random.standard_normal(shape), values)
        return np.asarray(values)


@dataclass(frozen=True)
class Random(Op):
    distribution: Distribution
    dtype: DType

    def rules(self, s: Solver, shape: Tensor, y: Tensor) -> Rules:
        s.equals(y.dtype, self.dtype)
        s.equals(y.rank, s.shape(shape, 1)[0])
        s.equals(y.shape, (yield s.given(shape.elements)))

    def eval(self, shape: Array) -> Array:
        return self.distribution.draw(tuple(shape.tolist())).astype(self.dtype)


@dataclass(frozen=True)
class RandomLike(Op):
    distribution: Distribution
    dtype: DType | None = None  # None: the input's

    def rules(self, s: Solver, x: Tensor, y: Tensor) -> None:
        s.equals(y.dtype, x.dtype if self.dtype is None else self.dtype)
        s.equals(y.shape, x.shape)

    def eval(self, x: Array) -> Array:
        return self.sample(x).astype(x.dtype if self.dtype is None else self.dtype)

    def sample(self, x: Array) -> Array:
        return self.distribution.draw(x.shape)


@dataclass(frozen=True)
class Bernoulli(RandomLike):
    """1 where a draw falls below the input."""

    def sample(self, x: Array) -> Array:
        return np.asarray(super().sample(x) < x.astype(np.float64))


@dataclass(frozen=True)
class Multinomial(Op):
    """For each row of log-probabilities, `samples` class indices."""

    samples: int = 1
    dtype: DType = INT32
    seed: int = 0

    def rules(self, s: Solver, logits: Tensor, y: Tensor) -> None:
        s.equals(y.dtype, self.dtype)
        batch, classes = s.shape(logits, 2)
        s.require(classes >= 1, "there must be a class to draw")
        s.equals(y.shape, [batch, self.samples])

    def eval(self, logits: Array) -> Array:
        wide = logits.astype(np.float64)
        bounds = np.cumsum(np.exp(wide - wide.max(1, keepdims=True)), 1)
        draws = Distribution(seed=self.seed).draw((len(logits), self.samples)) * bounds[:, -1:]
        picks = [np.searchsorted(row[:-1], draw, "right") for row, draw in zip(bounds, draws)]
        return np.array(picks, self.dtype).reshape(draws.shape)
