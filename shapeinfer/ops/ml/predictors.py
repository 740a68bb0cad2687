"""Linear models, support vector machines and tree ensembles."""

from __future__ import annotations

from dataclasses import dataclass

from shapeinfer.dims import Size, product
from shapeinfer.graph import FLOAT32, DType, Fact, Op, Operand
from shapeinfer.ops.ml.features import samples_of
from shapeinfer.ops.shared.bases import Waits
from shapeinfer.solver import Rules, Solver, Tensor


@dataclass(frozen=True)
class Predictor(Op):
    """`scores` numbers a sample, from `features` features."""

    scores: int
    features: int
    ignores_extra_features: bool = False  # trees read only those that they split on
    coefficients: int | None = None  # that each sample is multiplied by; trees have none

    def samples(self, s: Solver, x: Tensor) -> Waits[Size]:
        samples, features = yield from samples_of(s, x)
        if self.ignores_extra_features:
            reason = "the model reads {} features, and a sample has {}"
            s.require(features >= self.features, reason, self.features, features)
        else:
            s.equals(features, self.features, "a sample must have the model's features")
        return samples

    def cost(self, x: Operand, *_: Operand) -> Size | None:
        return None if self.coefficients is None else product(x.shape[:-1]) * self.coefficients


@dataclass(frozen=True, kw_only=True)
class Regressor(Predictor):
    dtype: DType | None = FLOAT32  # None: the input's

    def rules(self, s: Solver, x: Tensor, y: Tensor) -> Rules:
        s.equals(y.dtype, x.dtype if self.dtype is None else self.dtype)
        s.equals(y.shape, [None, self.scores])
        s.equals(y.shape[0], (yield from self.samples(s, x)))


@dataclass(frozen=True, kw_only=True)
class Classifier(Predictor):
    label_dtype: DType
    outputs = 2

    def rules(self, s: Solver, x: Tensor, labels: Tensor, scores: Tensor) -> Rules:
        s.equals(labels, Fact(self.label_dtype, (None,)))
        s.equals(scores.dtype, FLOAT32)
        s.equals(scores.shape, [labels.shape[0], self.scores])
        s.equals(labels.shape[0], (yield from self.samples(s, x)))
