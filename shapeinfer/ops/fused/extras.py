"""General ops that converters take from onnxruntime because ONNX has no equal."""

from __future__ import annotations

import re
from dataclasses import dataclass

import numpy as np

from shapeinfer.dims import all_of, any_of
from shapeinfer.graph import FLOAT64, INT32, STRING, Array, Op
from shapeinfer.ops.fused.operands import shaped, typed, wide
from shapeinfer.ops.relations import window_count, with_dim
from shapeinfer.solver import Rules, Solver, Tensor


@dataclass(frozen=True)
class Tokenizer(Op):
    """Each string's tokens, padded: the matches of `pattern`, or what `separators` leave."""

    pad: str
    pattern: str = ""
    separators: tuple[str, ...] = ()
    shortest: int = 1
    marks: bool = False  # control characters stand before the first token and after the last

    def rules(self, s: Solver, x: Tensor, y: Tensor) -> Rules:
        typed(s, STRING, x, y)
        s.require(any_of(x.rank == 1, x.rank == 2), "{} must have rank 1 or 2", x)
        dims = yield s.given(x.shape)
        has_strings = yield s.given(x.size >= 1)  # without any, there is no axis of tokens
        s.equals(y.shape, [*dims, s.data_dim()] if has_strings else [*dims[:-1], 0])

    def eval(self, x: Array) -> Array:
        if not x.size:
            return x[..., :0]
        rows = [[t for t in self._pieces(text) if len(t) >= self.shortest] for text in x.flat]
        if self.marks and any(rows):
            rows = [["\x02", *row, "\x03"] for row in rows]
        width = max(map(len, rows))
        padded = [row + [self.pad] * (width - len(row)) for row in rows]
        return np.array(padded, STRING).reshape(*x.shape, width)

    def _pieces(self, text: str) -> list[str]:
        if self.pattern:
            return [match.group() for match in re.finditer(self.pattern, text)]
        pieces = [text]
        for separator in map(re.compile, self.separators):
            pieces = [p for old in pieces for p in separator.split(old)[:: separator.groups + 1]]
        return pieces


@dataclass(frozen=True)
class Inverse(Op):
    def rules(self, s: Solver, x: Tensor, y: Tensor) -> None:
        s.like(y, x)
        s.rank_at_least(x, 2)
        s.equals(x.shape[-2], x.shape[-1], "only a square matrix has an inverse")

    def eval(self, x: Array) -> Array:
        return np.linalg.inv(wide(x)).astype(x.dtype)


@dataclass(frozen=True)
class Distances(Op):
    """Between each row of one matrix and each of another."""

    squared: bool = True

    def rules(self, s: Solver, a: Tensor, b: Tensor, y: Tensor) -> None:
        s.same_dtype(a, b, y)
        rows, width = s.shape(a, 2)
        shaped(s, [None, width], "the rows have one length", b)
        s.equals(y.shape, [rows, b.shape[0]])

    def eval(self, a: Array, b: Array) -> Array:
        left, right = a.astype(FLOAT64), b.astype(FLOAT64)
        squares = (left**2).sum(1)[:, None] + (right**2).sum(1) - 2 * left @ right.T
        return np.asarray(np.maximum(squares, 0) ** (1 if self.squared else 0.5), a.dtype)


@dataclass(frozen=True)
class Unfold(Op):
    """The windows along an axis, each in a new last axis."""

    axis: int
    size: int
    step: int = 1

    def rules(self, s: Solver, x: Tensor, y: Tensor) -> Rules:
        s.same_dtype(x, y)
        s.equals(y.rank, x.rank + 1)
        dims = yield s.given(x.shape)
        axis = s.axis(self.axis, len(dims))
        places = window_count(s, dims[axis], self.size, self.step)
        s.equals(y.shape, [*with_dim(dims, axis, places), self.size])

    def eval(self, x: Array) -> Array:
        axis = self.axis % x.ndim
        windows = np.lib.stride_tricks.sliding_window_view(x, self.size, axis)
        return windows.take(range(0, windows.shape[axis], self.step), axis)


@dataclass(frozen=True)
class CropAndResize(Op):
    """Boxes `[top, left, bottom, right]`, in parts of the image's size, sampled on one grid."""

    nearest: bool = False
    outside: float = 0.0

    def rules(
        self, s: Solver, x: Tensor, boxes: Tensor, images: Tensor, size: Tensor, y: Tensor
    ) -> Rules:
        s.same_dtype(x, boxes, y)
        typed(s, INT32, images, size)
        (count,) = s.shape(images, 1)
        shaped(s, [count, 4], "each box has four sides and one image", boxes)
        shaped(s, [2], "a crop has a height and a width", size)
        s.equals(y.shape, [count, s.shape(x, 4)[1], None, None])
        s.equals(y.shape, [None, None, *(yield s.given(size.elements))])

    def eval(self, x: Array, boxes: Array, images: Array, size: Array) -> Array:
        y = np.empty((len(boxes), x.shape[1], *size.tolist()), x.dtype)
        for crop, box, image in zip(y, wide(boxes), images):
            (rows, has_row), (columns, has_column) = (
                self._weights(box[axis::2], size[axis], x.shape[2 + axis]) for axis in (0, 1)
            )
            inside = np.outer(has_row, has_column)
            crop[...] = np.where(inside, rows @ wide(x[image]) @ columns.T, self.outside)
        return y

    def _weights(self, sides: Array, count: int, size: int) -> tuple[Array, Array]:
        """How much of each pixel goes into each sample, and which samples lie in the image."""
        parts = np.linspace(sides[0], sides[1], count) if count > 1 else sides.mean(keepdims=True)
        points = parts * (size - 1)
        centres = np.floor(points + 0.5) if self.nearest else points
        weights = np.maximum(1 - abs(centres[:, None] - np.arange(size)), 0)
        return weights, (points >= 0) & (points <= size - 1)


@dataclass(frozen=True)
class Crop(Op):
    """Cuts `border` (left, top, right, bottom) off an image, or keeps `size` from its corner."""

    border: tuple[int, ...]
    size: tuple[int, ...] = ()

    def rules(self, s: Solver, x: Tensor, y: Tensor) -> None:
        s.same_dtype(x, y)
        (batch, channels, height, width), (left, top, right, bottom) = s.shape(x, 4), self.border
        rows, columns = self.size or (height - top - bottom, width - left - right)
        fits = all_of(top + rows <= height, left + columns <= width)
        s.require(fits, "the crop must lie inside the image")
        s.equals(y.shape, [batch, channels, rows, columns])

    def eval(self, x: Array) -> Array:
        left, top, right, bottom = self.border
        rows, columns = self.size or (x.shape[2] - top - bottom, x.shape[3] - left - right)
        return x[:, :, top : top + rows, left : left + columns]


def murmur_hash(x: Array, seed: int) -> Array:
    """MurmurHash3's 32 bits, of each string's UTF-8 or each number's bytes."""
    keys = (e.encode() if isinstance(e, str) else e.tobytes() for e in x.flat)
    return np.array([_murmur(key, seed) for key in keys], np.uint32).reshape(x.shape)


def _murmur(key: bytes, seed: int) -> int:
    mask = 2**32 - 1

    def turned(word: int, bits: int) -> int:
        return ((word & mask) << bits | (word & mask) >> (32 - bits)) & mask

    state = seed & mask
    for start in range(0, len(key), 4):
        word = int.from_bytes(key[start : start + 4], "little")
        state ^= turned(word * 0xCC9E2D51, 15) * 0x1B873593 & mask
        if start + 4 <= len(key):
            state = (turned(state, 13) * 5 + 0xE6546B64) & mask
    state ^= len(key)
    for shift, factor in ((16, 0x85EBCA6B), (13, 0xC2B2AE35), (16, 1)):
        state = (state ^ state >> shift) * factor & mask
    return state
