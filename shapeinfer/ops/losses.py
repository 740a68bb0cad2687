"""Losses of scores `[batch, classes, *places]` against labels `[batch, *places]`."""

from __future__ import annotations

from dataclasses import dataclass

from shapeinfer.graph import Op
from shapeinfer.solver import Rules, Solver, Tensor


@dataclass(frozen=True)
class NegativeLogLikelihood(Op):
    reduces: bool = True  # to one number, instead of one a label

    def rules(
        self, s: Solver, scores: Tensor, labels: Tensor, weights: Tensor | None, loss: Tensor
    ) -> Rules:
        s.same_dtype(scores, weights, loss)
        s.equals(loss.shape, () if self.reduces else labels.shape)
        s.rank_at_least(scores, 2)
        batch, classes, *places = yield s.given(
            scores.shape, meanwhile=lambda: s.equals(scores.rank, labels.rank + 1)
        )
        s.may_fail("{} must name one of the {} classes, or the ignored one", labels, classes)
        s.equals(labels.shape, [batch, *places], "each set of scores has one label")
        if weights is not None:
            s.equals(weights.shape, [classes], "each class has one weight")


@dataclass(frozen=True)
class SoftmaxCrossEntropy(Op):
    """It also gives the logarithms of the probabilities."""

    reduces: bool = True
    outputs = 2

    def rules(
        self,
        s: Solver,
        scores: Tensor,
        labels: Tensor,
        weights: Tensor | None,
        loss: Tensor,
        logarithms: Tensor,
    ) -> Rules:
        s.like(logarithms, scores)
        yield from NegativeLogLikelihood(self.reduces).rules(s, scores, labels, weights, loss)
