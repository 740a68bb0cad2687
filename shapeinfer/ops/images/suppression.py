"""Picking the best boxes of an object detector. A box is `(y1, x1, y2, x2)`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from shapeinfer.dims import any_of, maximum, minimum
from shapeinfer.graph import FLOAT32, INT32, Array, Fact, Op
from shapeinfer.ops.selecting import NonMaxSuppression
from shapeinfer.ops.shared.indices import known_span
from shapeinfer.ops.shared.numerics import overlaps
from shapeinfer.solver import Rules, Solver, Tensor

_BOXES = "each score belongs to a box of 4 numbers"


@dataclass(frozen=True)
class SoftSuppression(Op):
    """The best boxes and their scores. With `sigma > 0`, an overlap lowers a score gradually."""

    outputs = 2

    def rules(
        self,
        s: Solver,
        boxes: Tensor,
        scores: Tensor,
        limit: Tensor,
        overlap: Tensor,
        threshold: Tensor,
        sigma: Tensor,
        picked: Tensor,
        picked_scores: Tensor,
    ) -> None:
        (count,) = s.shape(scores, 1)
        s.equals(s.shape(boxes, 2), [count, 4], _BOXES)
        if span := known_span(s, limit):
            count = minimum(count, maximum(span[1], 0))
        s.equals(picked, Fact(INT32, (s.data_dim(at_most=count),)))
        s.equals(picked_scores.dtype, scores.dtype)
        s.equals(picked_scores.shape, picked.shape)

    def eval(
        self,
        boxes: Array,
        scores: Array,
        limit: Array,
        overlap: Array,
        threshold: Array,
        sigma: Array,
    ) -> tuple[Array, Array]:
        low, high = np.sort([boxes[:, :2], boxes[:, 2:]], axis=0)
        current = scores.copy()
        left, picked = np.flatnonzero(scores > threshold), list[int]()
        while left.size and len(picked) < limit:
            picked.append(best := left[np.argmax(current[left])])
            left = left[left != best]
            ratios = np.nan_to_num(overlaps(low, high, best, left))
            if sigma > 0:
                current[left] *= np.exp(-0.5 * ratios**2 / sigma)
            left = left[current[left] > threshold if sigma > 0 else ratios <= overlap]
        return np.array(picked, INT32), current[picked]


@dataclass(frozen=True)
class CombinedSuppression(Op):
    """For each sample, the best boxes of all classes: boxes, scores, classes, and how many."""

    pad_per_class: bool = False
    clip: bool = True

    def rules(
        self,
        s: Solver,
        boxes: Tensor,
        scores: Tensor,
        per_class: Tensor,
        limit: Tensor,
        overlap: Tensor,
        threshold: Tensor,
        results: list[Tensor],
    ) -> Rules:
        batch, count, classes = s.shape(scores, 3)
        kinds = s.shape(boxes, 4)[2]
        s.equals(boxes.shape, [batch, count, kinds, 4], _BOXES)
        s.require(any_of(kinds == 1, kinds == classes), "boxes are for all classes, or for each")
        for scalar in (per_class, limit):
            s.equals(scalar.shape, [], "a limit is a scalar")
        (each,), (size,) = yield s.given(per_class.elements, limit.elements)
        size = s.new_dim(minimum(size, each * classes) if self.pad_per_class else size)
        facts = [Fact(FLOAT32, (batch, size, *last)) for last in ((4,), (), ())]
        for result, fact in zip(results, [*facts, Fact(INT32, (batch,))]):
            s.equals(result, fact)

    def eval(
        self, boxes: Array, scores: Array, per_class: Array, limit: Array, *thresholds: Array
    ) -> tuple[Array, ...]:
        batch, _, classes = scores.shape
        size = min(limit.item(), per_class.item() * classes) if self.pad_per_class else limit.item()
        boxes = np.broadcast_to(boxes, (*scores.shape, 4))
        table, counts = np.zeros((batch, size, 6), FLOAT32), np.zeros(batch, INT32)
        for sample in range(batch):
            rows: list[tuple[Any, ...]] = []
            for kind in range(classes):
                own, worth = boxes[sample, :, kind], scores[sample, :, kind]
                kept = NonMaxSuppression().eval(
                    own[None], worth[None, None], per_class, *thresholds
                )
                rows += [(*own[box], worth[box], kind) for box in kept[:, 2]]
            rows = sorted(rows, key=lambda row: -row[4])[:size]
            table[sample, : len(rows)], counts[sample] = np.reshape(rows, (-1, 6)), len(rows)
        corners = table[..., :4].clip(0, 1) if self.clip else table[..., :4]
        return corners, table[..., 4], table[..., 5], counts
