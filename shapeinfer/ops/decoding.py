"""From scores to tokens or labels: searches, and the ops that help with them."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from shapeinfer.dims import maximum
from shapeinfer.graph import FLOAT32, INT32, INT64, Array, Fact, Op, Operand
from shapeinfer.ops.shared.operands import shaped, single, typed
from shapeinfer.solver import Rules, Solver, Tensor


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


@dataclass(frozen=True)
class GreedySearch(Op):
    """Each prompt, continued and padded to the greatest length. The decoder is not looked at."""

    def rules(self, s: Solver, prompts: Tensor, limit: Tensor, y: Tensor) -> Rules:
        typed(s, INT32, limit, y)
        single(s, limit)
        s.equals(y.shape, [s.shape(prompts, 2)[0], None])
        s.may_fail("its decoder, which is not looked at, must take {}", prompts)
        s.equals(y.shape, [None, *(yield s.given(limit.elements))])

    def cost(self, *_: Operand) -> None:
        """The decoder's is not counted."""


@dataclass(frozen=True)
class BeamSearch(Op):
    """The best continuations of each prompt, and their scores. The decoder is not looked at."""

    outputs = 3

    def rules(
        self, s: Solver, prompts: Tensor, limit: Tensor, returned: Tensor, penalty: Tensor | None,
        y: Tensor, scores: Tensor, others: list[Tensor],
    ) -> Rules:  # fmt: skip
        typed(s, INT32, limit, returned, y)
        s.same_dtype(scores, penalty)
        single(s, limit, returned)
        s.equals(y.shape, [prompts.shape[0], None, None])
        s.equals(scores.shape, s.shape(y, 3)[:2])
        (count,), (length,) = yield s.given(returned.elements, limit.elements)
        s.may_fail("its decoder, which is not looked at, must take {}", prompts)
        s.equals(y.shape, [None, count, length])

    def cost(self, *_: Operand) -> None:
        """The decoder's is not counted."""


@dataclass(frozen=True)
class BlockRepeats(Op):
    """Takes the score from each token that would end a run of `size` tokens for a second time."""

    size: int

    def rules(self, s: Solver, tokens: Tensor, scores: Tensor, y: Tensor) -> None:
        typed(s, INT64, tokens)
        shaped(s, [s.shape(tokens, 2)[0], None], "each sequence has its scores", scores)
        s.like(y, scores)

    def eval(self, tokens: Array, scores: Array) -> Array:
        y = scores.copy()
        if tokens.shape[1] >= self.size:
            runs = np.lib.stride_tricks.sliding_window_view(tokens, self.size, 1)
            rows, starts = np.nonzero((runs[..., :-1] == runs[:, -1:, 1:]).all(-1))
            y[rows, runs[rows, starts, -1]] = -np.inf
        return y


@dataclass(frozen=True)
class DynamicTimeWarping(Op):
    """The rows and the columns of the cheapest path from one corner of a matrix to the other."""

    def rules(self, s: Solver, costs: Tensor, y: Tensor) -> None:
        typed(s, FLOAT32, costs)
        typed(s, INT32, y)
        s.rank_at_least(costs, 2)
        rows, columns = costs.shape[-2], costs.shape[-1]
        s.equals(y.shape, [2, s.data_dim(at_most=maximum(rows + columns - 1, 0))])

    def eval(self, costs: Array) -> Array:
        rows, columns = costs.shape[-2:]
        costs = costs.reshape(rows, columns)
        totals = np.full((rows + 1, columns + 1), np.inf, FLOAT32)
        totals[0, 0], came_from = 0, {}
        for row, column in np.ndindex(rows, columns):
            (diagonal, above), (left, _) = corner = totals[row : row + 2, column : column + 2]
            up, back = (1, 1) if diagonal < min(above, left) else (0, 1)
            up, back = (1, 0) if above < min(diagonal, left) else (up, back)
            came_from[row, column] = row - up, column - back
            corner[1, 1] = costs[row, column] + corner[1 - up, 1 - back]
        path = [(rows - 1, columns - 1)]
        while min(before := came_from[path[-1]]) >= 0:
            path.append(before)
        return np.array(path[::-1], INT32).T
