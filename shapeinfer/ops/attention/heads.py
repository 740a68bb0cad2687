"""The relations and the arithmetic that onnxruntime's forms of attention share."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from shapeinfer.dims import Size, all_of, any_of
from shapeinfer.graph import FLOAT32, INT32, Array, Op
from shapeinfer.ops.shared.numerics import added, as_float
from shapeinfer.ops.shared.operands import shaped
from shapeinfer.ops.shared.relations import broadcasts_to, divide_evenly
from shapeinfer.solver import Rules, Solver, Tensor


class Scores(NamedTuple):
    """The shape of the products of queries and keys. None is a length that the op only reads."""

    batch: Size
    heads: Size
    queries: Size
    keys: Size | None

    def take_bias(self, s: Solver, bias: Tensor | None) -> None:
        if bias is not None:
            broadcasts_to(s, s.shape(bias, 4)[:2], self[:2], "the attention bias")
            shaped(s, [None, None, *self[2:]], "the bias has a number for each query and key", bias)

    def take_mask(self, s: Solver, mask: Tensor | None, lenient: bool = False) -> Rules:
        """Lengths, or a flag for each key. `lenient` admits starts, dummies and square masks."""
        if mask is None:
            return
        s.equals(mask.dtype, INT32)
        dims, batch = (yield s.given(mask.shape)), self.batch
        if len(dims) == 1:
            counts = [batch, 3 * batch + 2, *[2 * batch] * lenient]
            fits = any_of(*(dims[0] == count for count in counts))
            s.require(fits, "a mask of {} lengths does not fit a batch of {}", dims[0], batch)
            s.each_within(mask, 0, None, "the mask's lengths {} to {} cannot be negative")
        elif len(dims) == 2 and lenient and self.keys is not None:
            whole = all_of(dims[0] == batch, dims[1] == self.keys)
            dummy = all_of(dims[1] == 1, any_of(dims[0] == batch, dims[0] == 1))
            s.require(any_of(whole, dummy), "the mask {} must be {}", dims, (batch, self.keys))
        elif len(dims) == 4 and lenient:
            shaped(s, [batch, 1, dims[2], dims[2]], "a mask of rank 4 is square", mask)
            if self.keys is not None:
                s.require(dims[2] >= self.keys, "the mask must cover {} keys", self.keys)
        elif len(dims) == 2:
            shaped(s, [None if lenient else batch, self.keys], "the mask covers every key", mask)
        else:
            shaped(s, [batch, self.queries, self.keys], "the mask covers every key", mask)


@dataclass(frozen=True)
class MultiHead(Op):
    """The base of the ops in which every head has its own keys."""

    heads: int
    scale: float = 0.0  # 0: one over the root of the head size
    causal: bool = False
    masked_score: float = -10000.0

    def head_size(self, s: Solver, hidden: Size) -> Size:
        return divide_evenly(s, hidden, self.heads, "the hidden size")

    def attended(
        self, q: Array, k: Array, v: Array, mask: Array | None, bias: Array | None, past: int = 0
    ) -> tuple[Array, Array]:
        """The merged heads and the scores, of operands that are split into heads."""
        queries, keys = q.shape[2], k.shape[2]
        scores = added(scaled_products(q, k, self.scale), bias)
        if mask is not None:
            kept = _kept(mask, len(q), queries, keys)
            scores = scores + np.where(kept, 0, self.masked_score).astype(FLOAT32)
        if self.causal and queries > 1:
            scores = np.where(np.tri(queries, keys, past, bool), scores, -np.inf)
        return merge_heads(masked_softmax(scores) @ as_float(v)), scores


def starts_ascend(s: Solver, starts: Tensor | None) -> None:
    if starts is not None:
        s.may_fail("the starts in {} must ascend from 0 to the number of tokens", starts)


def attention_cost(queries: Size, keys: Size, hidden: Size, value_hidden: Size) -> Size:
    """Each query meets every key and weighs every value, masked or not. Widths span all heads."""
    return queries * keys * (hidden + value_hidden)


def state_cost(key_size: Size, values: Size, results: Size, corrects: bool) -> Size:
    """Linear attention writes each value to its state and reads each result from it.

    One that `corrects` first reads what the state holds for the key.
    """
    return key_size * (values * (1 + corrects) + results)


def _kept(mask: Array, batch: int, queries: int, keys: int) -> Array:
    if mask.ndim == 1:
        index, bounds = np.arange(keys), mask[:, None, None, None]
        start = bounds[batch:] if len(mask) == 2 * batch else 0
        return np.asarray((index >= start) & (index < bounds[:batch]))
    if mask.ndim == 2:
        return mask[:, None, None, :keys] > 0 if mask.shape[1] >= keys else np.array(True)
    return (mask[:, None] if mask.ndim == 3 else mask[..., keys - queries : keys, :keys]) > 0


def scaled_products(q: Array, k: Array, scale: float) -> Array:
    return np.asarray(as_float(q) @ as_float(k).swapaxes(-1, -2) * (scale or q.shape[-1] ** -0.5))


def split_heads(x: Array, heads: int) -> Array:
    """From [..., sequence, hidden] to [..., heads, sequence, head size]."""
    return x.reshape(*x.shape[:-1], heads, x.shape[-1] // heads).swapaxes(-2, -3)


def merge_heads(x: Array) -> Array:
    x = x.swapaxes(-2, -3)
    return x.reshape(*x.shape[:-2], x.shape[-2] * x.shape[-1])


def rotated(x: Array, cos: Array, sin: Array, interleaved: bool) -> Array:
    """Turn as many pairs of each head's first channels as there are angles."""
    x, cos, sin, half = as_float(x), as_float(cos), as_float(sin), cos.shape[-1]
    real, imaginary = (
        (slice(0, 2 * half, 2), slice(1, 2 * half, 2))
        if interleaved
        else (slice(half), slice(half, 2 * half))
    )
    y = x.copy()
    y[..., real] = x[..., real] * cos - x[..., imaginary] * sin
    y[..., imaginary] = x[..., real] * sin + x[..., imaginary] * cos
    return y


def appended(past: Array, new: Array, filled: int | None) -> tuple[Array, Array]:
    """The cache with the new rows in it, and its part in use. `filled` is for a fixed buffer."""
    if filled is None:
        cache = np.concatenate([past, new.astype(past.dtype)], -2)
        return cache, cache
    cache, end = past.copy(), filled + new.shape[-2]
    if end > cache.shape[-2]:
        raise ValueError(f"{end} positions do not fit in a cache of {cache.shape[-2]}")
    cache[..., filled:end, :] = new
    return cache, cache[..., :end, :]


def along_beams(cache: Array, beams: Array | None, filled: int) -> Array:
    """Each cached position as the beam that `beams` names for it has it."""
    if beams is None:
        return cache
    batch, width, _ = beams.shape
    source = (beams[..., :filled] + width * np.arange(batch)[:, None, None]).reshape(-1, filled)
    old = np.take_along_axis(cache[:, :, :filled], source[:, None, :, None], 0)
    return np.concatenate([old, cache[:, :, filled:]], 2)


def masked_softmax(x: Array, floor: Array | float = -np.inf) -> Array:
    """Over the last axis, with 0 for a row that is all masked. `floor` is one more logit."""
    top = np.maximum(x.max(-1, keepdims=True, initial=np.finfo(x.dtype).min), floor)
    weights = np.exp(x - top)
    total = weights.sum(-1, keepdims=True) + np.exp(floor - top)
    return np.asarray(weights / np.where(total == 0, 1, total), x.dtype)
