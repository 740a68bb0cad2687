"""Normalizations with the additions or the look-ups that precede them."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from shapeinfer.dims import all_of, any_of, product
from shapeinfer.graph import FLOAT32, INT32, Array, DType, Op
from shapeinfer.ops.activations import sigmoid, swish
from shapeinfer.ops.normalization import standardize
from shapeinfer.ops.shared.indices import indices_in_range
from shapeinfer.ops.shared.numerics import added, as_float
from shapeinfer.ops.shared.operands import shaped, together, typed
from shapeinfer.ops.shared.relations import broadcasts_to, divide_evenly
from shapeinfer.solver import Rules, Solver, Tensor

_EACH_CHANNEL = "a norm has a number for each channel"


@dataclass(frozen=True)
class SimplifiedLayerNorm(Op):
    """An RMS norm that also gives its factor. The result has the dtype of the scale."""

    axis: int = -1
    epsilon: float = 1e-5
    stash: DType = FLOAT32
    outputs = 2

    def rules(self, s: Solver, x: Tensor, scale: Tensor, y: Tensor, inverse: Tensor) -> Rules:
        s.same_dtype(scale, y)
        typed(s, self.stash, inverse)
        s.equals(y.shape, x.shape)
        dims = yield s.given(x.shape)
        axis = s.axis(self.axis, len(dims))
        s.equals(inverse.shape, [*dims[:axis], *[1] * (len(dims) - axis)])
        broadcasts_to(s, (yield s.given(scale.shape)), dims, "the scale")

    def eval(self, x: Array, scale: Array) -> tuple[Array, Array]:
        axes = tuple(range(self.axis % x.ndim, x.ndim))
        y, _, inverse = standardize(x, axes, self.epsilon, centered=False)
        return (y * as_float(scale)).astype(scale.dtype), inverse.astype(self.stash)


@dataclass(frozen=True)
class SkipLayerNorm(Op):
    """The norm of `x + skip + bias`, and that sum. Unless `centered`, an RMS norm."""

    epsilon: float = 1e-12
    centered: bool = True
    outputs = 4

    def rules(
        self, s: Solver, x: Tensor, skip: Tensor, scale: Tensor, shift: Tensor | None,
        bias: Tensor | None, y: Tensor, mean: Tensor, inverse: Tensor, total: Tensor,
    ) -> Rules:  # fmt: skip
        s.same_dtype(x, skip, scale, shift, bias)
        s.like(y, x)
        s.like(total, x)
        typed(s, FLOAT32, mean, inverse)
        shaped(s, [x.shape[-1]], _EACH_CHANNEL, scale, shift, bias)
        dims = yield s.given(x.shape)
        if len(dims) not in (2, 3):
            s.reject("{} must have rank 2 or 3, and has rank {}", x, len(dims))
        shaped(s, [*dims[:-1], 1], "each row has its statistics", mean, inverse)
        skipped = yield s.given(skip.shape)
        s.equals(skipped[-2:], dims[-2:], "the skipped tensor differs at most in its batch")
        broadcasts_to(s, skipped[:-2], dims[:-2], "the skipped tensor's batch")

    def eval(
        self, x: Array, skip: Array, scale: Array, shift: Array | None, bias: Array | None
    ) -> tuple[Array, ...]:
        total = added(x, np.broadcast_to(skip, x.shape), bias)
        y, mean, inverse = standardize(total, (-1,), self.epsilon, self.centered)
        return (
            added(y * as_float(scale), shift).astype(x.dtype),
            mean,
            inverse,
            total.astype(x.dtype),
        )


@dataclass(frozen=True)
class EmbedLayerNorm(Op):
    """The norm of the sum of three embeddings, each sequence's length by its mask, and the sum."""

    epsilon: float = 1e-12
    outputs = 3

    def rules(
        self, s: Solver, words: Tensor, segments: Tensor | None, word_table: Tensor,
        position_table: Tensor, segment_table: Tensor | None, scale: Tensor, shift: Tensor,
        mask: Tensor | None, positions: Tensor | None, y: Tensor, lengths: Tensor, total: Tensor,
    ) -> None:  # fmt: skip
        s.same_dtype(word_table, position_table, segment_table, scale, shift, y, total)
        typed(s, INT32, words, segments, mask, positions, lengths)
        together(s, "segments and their embeddings", segments, segment_table)
        (batch, length), hidden = s.shape(words, 2), s.shape(word_table, 2)[1]
        shaped(s, [batch, length], "each token has its segment and its flag", segments, mask)
        shaped(s, [None, hidden], "embeddings have one width", position_table, segment_table)
        shaped(s, [hidden], _EACH_CHANNEL, scale, shift)
        if positions is None:
            rows = position_table.shape[0]
            reason = "{} positions need an embedding, and the table has {}"
            s.require(any_of(length <= rows, batch == 0), reason, length, rows)
        else:
            shaped(s, [None, length], "each token has its position", positions)
            broadcasts_to(s, [positions.shape[0]], [batch], "the positions' batch")
        looked_up = (words, word_table), (positions, position_table), (segments, segment_table)
        for indices, table in looked_up:
            if indices and table:
                indices_in_range(s, indices, table.shape[0], negative=False)
        shaped(s, [batch, length, hidden], "each token has its embedding", y, total)
        s.equals(lengths.shape, [batch])

    def eval(
        self, words: Array, segments: Array | None, word_table: Array, position_table: Array,
        segment_table: Array | None, scale: Array, shift: Array, mask: Array | None,
        positions: Array | None,
    ) -> tuple[Array, ...]:  # fmt: skip
        placed = position_table[np.arange(words.shape[1]) if positions is None else positions]
        segment = None if segment_table is None else segment_table[segments]
        total = added(word_table[words], placed, segment)
        y = added(standardize(total, (-1,), self.epsilon)[0] * as_float(scale), shift)
        lengths = np.zeros(len(words)) if mask is None else (mask == 1).sum(1)
        return y.astype(scale.dtype), lengths.astype(INT32), total.astype(scale.dtype)


@dataclass(frozen=True)
class SkipGroupNorm(Op):
    """The group norm of an image plus `skip` and `bias`, and that sum."""

    groups: int
    epsilon: float = 1e-5
    channels_last: bool = True
    silu: bool = False
    outputs = 2

    def rules(
        self, s: Solver, x: Tensor, scale: Tensor, shift: Tensor, skip: Tensor | None,
        bias: Tensor | None, y: Tensor, total: Tensor,
    ) -> Rules:  # fmt: skip
        s.same_dtype(x, skip, bias)
        s.same_dtype(scale, shift)
        dims = s.shape(x, 4)
        channels = dims[3 if self.channels_last else 1]
        s.like(y, x)
        s.like(total, x)
        divide_evenly(s, channels, self.groups, "the channel count")
        shaped(s, [channels], _EACH_CHANNEL, scale, shift, bias)
        if skip is not None and (yield s.given(skip.rank)) == 2:
            shaped(s, [dims[0], channels], "each channel of each image has its skip", skip)
        elif skip is not None:
            skipped = s.shape(skip, 4)
            broadcasts_to(s, skipped, dims, "the skipped tensor")
            whole = all_of(*(a == b for a, b in zip(skipped, dims)))
            flat = product(skipped) == dims[0] * channels
            s.require(any_of(whole, flat), "{} must span the image, or its channels", skip)

    def eval(
        self, x: Array, scale: Array, shift: Array, skip: Array | None, bias: Array | None
    ) -> tuple[Array, ...]:
        axis = 3 if self.channels_last else 1
        if skip is not None:
            skip = skip[:, None, None] if skip.ndim == 2 else np.moveaxis(skip, axis, 3)
        total = added(np.moveaxis(x, axis, 3), skip, bias)
        groups = total.reshape(*total.shape[:3], self.groups, len(scale) // self.groups)
        y = standardize(groups, (1, 2, 4), self.epsilon)[0].reshape(total.shape)
        y = added(y * as_float(scale), shift)
        results = swish(y) if self.silu else y, total
        return tuple(np.moveaxis(result, 3, axis).astype(x.dtype) for result in results)


@dataclass(frozen=True)
class GatedRMSNorm(Op):
    """An RMS norm of each run of `scale.size` channels, times the activated gate."""

    epsilon: float = 1e-5
    silu: bool = True  # else a sigmoid

    def rules(self, s: Solver, x: Tensor, scale: Tensor, gate: Tensor, y: Tensor) -> None:
        s.same_dtype(x, scale)
        s.like(gate, x)
        s.like(y, x)
        divide_evenly(s, x.shape[-1], scale.size, "the last axis")

    def eval(self, x: Array, scale: Array, gate: Array) -> Array:
        y = rms_normalized(x.reshape(-1, scale.size), scale.ravel(), self.epsilon).reshape(x.shape)
        return np.asarray(y * (swish if self.silu else sigmoid)(as_float(gate)), x.dtype)


def rms_normalized(x: Array, weight: Array, epsilon: float) -> Array:
    return np.asarray(standardize(x, [-1], epsilon, centered=False)[0] * as_float(weight))
