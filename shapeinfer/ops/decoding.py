"""From scores at each time step to labels."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from shapeinfer.graph import INT64, Array, Fact, Op
from shapeinfer.solver import Solver, Tensor


@dataclass(frozen=True)
class GreedyCtc(Op):
    """The best class of each step but the blank one, as a sparse matrix; and each sample's cost."""

    merge_repeats: bool = False
    blank: int = -1
    outputs = 4

    def rules(
        self,
        s: Solver,
        scores: Tensor,
        lengths: Tensor,
        places: Tensor,
        labels: Tensor,
        shape: Tensor,
        costs: Tensor,
    ) -> None:
        time, batch, _ = s.shape(scores, 3)
        s.equals(lengths.shape, [batch], "each sample has one length")
        count = s.data_dim(at_most=time * batch)
        for output, dims in ((places, (count, 2)), (labels, (count,)), (shape, (2,))):
            s.equals(output, Fact(INT64, dims))
        s.equals(shape.value, np.array([batch, s.data_dim(at_most=time)], object))
        s.equals(costs.dtype, scores.dtype)
        s.equals(costs.shape, [batch, 1])

    def eval(self, scores: Array, lengths: Array) -> tuple[Array, ...]:
        best = scores.argmax(2).T
        within = np.arange(len(scores)) < lengths[:, None]
        kept = within & (best != self.blank % scores.shape[2])
        if self.merge_repeats:
            kept &= np.diff(best, prepend=-1) != 0
        places = np.stack([np.nonzero(kept)[0], (kept.cumsum(1) - 1)[kept]], 1)
        shape = np.array([len(best), kept.sum(1).max(initial=0)], INT64)
        costs = -(scores.max(2).T * within).sum(1, keepdims=True)
        return places.astype(INT64), best[kept].astype(INT64), shape, costs
