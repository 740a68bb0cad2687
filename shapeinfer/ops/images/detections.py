"""The last step of a detector as TensorRT's plugins do it: a fixed number of boxes a sample."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from shapeinfer.dims import Size, any_of
from shapeinfer.graph import INT32, Array, Fact, Op
from shapeinfer.ops.shared.bases import Waits
from shapeinfer.ops.shared.numerics import as_float, overlaps
from shapeinfer.solver import Rules, Solver, Tensor


def _batch(s: Solver, boxes: Tensor, scores: Tensor) -> Waits[Size]:
    """Boxes are `[batch, count, 4]`, or have an axis of classes before the last."""
    s.same_dtype(boxes, scores)
    for x in (boxes, scores):
        s.require(any_of(x.rank == 3, x.rank == 4), "{} must have rank 3 or 4", x)
    (*places, sides), (batch, count, classes, *ones) = yield s.given(boxes.shape, scores.shape)
    s.equals([*places[:2], sides], [batch, count, 4], "each score belongs to a box of 4 numbers")
    s.equals(ones, [1] * len(ones), "a box has one score a class")
    for kinds in places[2:]:
        s.require(any_of(kinds == 1, kinds == classes), "boxes are for all classes, or for each")
    size: Size = batch
    return size


@dataclass(frozen=True)
class Detections(Op):
    """How many boxes each sample has, and the best `limit` with their scores and classes."""

    limit: int
    least_score: float = 0.0
    most_overlap: float = 0.5
    background: int = -1
    per_class: int | None = None  # how many candidates of each class are looked at
    across_classes: bool = False  # a box suppresses those of other classes too
    logits: bool = False
    centered: bool = False  # a box is its centre and its size, not two corners
    margin: int = 0  # 1 where corners are pixels, both of which belong to the box
    clip: bool = False
    float_classes: bool = False  # then an empty slot has class -1, not 0
    flat_counts: bool = False
    outputs = 4

    def rules(
        self, s: Solver, boxes: Tensor, scores: Tensor, anchors: Tensor | None, counts: Tensor,
        best: Tensor, best_scores: Tensor, classes: Tensor,
    ) -> Rules:  # fmt: skip
        s.same_dtype(boxes, anchors, best, best_scores)
        s.equals(classes.dtype, boxes.dtype if self.float_classes else INT32)
        batch = yield from _batch(s, boxes, scores)
        s.equals(counts, Fact(INT32, (batch,) if self.flat_counts else (batch, 1)))
        s.equals(best.shape, [batch, self.limit, 4])
        for each in (best_scores, classes):
            s.equals(each.shape, [batch, self.limit])

    def eval(self, boxes: Array, scores: Array, anchors: Array | None = None) -> tuple[Array, ...]:
        worth = as_float(scores).reshape(scores.shape[:3])
        worth = 0.5 + 0.5 * np.tanh(worth / 2) if self.logits else worth
        corners = np.broadcast_to(self._corners(boxes, anchors), (*worth.shape, 4))
        table, counts = np.zeros((len(worth), self.limit, 6)), np.zeros(len(worth), INT32)
        table[..., 5] = -self.float_classes
        for sample in range(len(worth)):
            rows = self._picked(corners[sample], worth[sample])
            table[sample, : len(rows)], counts[sample] = rows, len(rows)
        best = table[..., :4].clip(0, 1) if self.clip else table[..., :4]
        return (
            counts if self.flat_counts else counts[:, None],
            best.astype(boxes.dtype),
            table[..., 4].astype(boxes.dtype),
            table[..., 5].astype(boxes.dtype if self.float_classes else INT32),
        )

    def _corners(self, boxes: Array, anchors: Array | None) -> Array:
        """With anchors, boxes are offsets from those."""
        first, second = np.split(as_float(boxes if boxes.ndim == 4 else boxes[:, :, None]), 2, -1)
        if anchors is not None:
            start, extent = np.split(as_float(anchors)[:, :, None], 2, -1)
            if self.centered:
                first, second = first * extent + start, np.exp(second) * extent
            else:
                first, second = first + start, second + extent
        pair = [first - second / 2, first + second / 2] if self.centered else [first, second]
        return np.concatenate(pair, -1)

    def _picked(self, corners: Array, worth: Array) -> Array:
        eligible = (worth >= self.least_score) & (np.arange(worth.shape[1]) != self.background)
        if self.per_class is not None:
            eligible &= np.argsort(np.argsort(-worth, 0, kind="stable"), 0) < self.per_class
        rows = np.column_stack([corners[eligible], worth[eligible], np.nonzero(eligible)[1]])
        low, high = np.sort([rows[:, :2], rows[:, 2:4]], axis=0)
        left, picked = np.argsort(-rows[:, 4], kind="stable"), list[int]()
        while left.size and len(picked) < self.limit:
            picked.append(best := left[0])
            left = left[1:]
            rivals = self.across_classes | (rows[left, 5] == rows[best, 5])
            shared = overlaps(low, high + self.margin, best, left)
            left = left[~(rivals & (shared > self.most_overlap))]
        return rows[picked]


@dataclass(frozen=True)
class DetectionIndices(Op):
    """A sample, a class and a box in each row, padded to `limit` rows for each sample."""

    limit: int

    def rules(self, s: Solver, boxes: Tensor, scores: Tensor, y: Tensor) -> Rules:
        batch = yield from _batch(s, boxes, scores)
        s.equals(y, Fact(INT32, (batch * self.limit, 3)))
