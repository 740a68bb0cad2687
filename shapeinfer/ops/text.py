"""Ops on strings."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Literal

import numpy as np

from shapeinfer.dims import any_of, maximum
from shapeinfer.graph import FLOAT32, INT64, STRING, Array, Op
from shapeinfer.ops.shared.operands import typed
from shapeinfer.solver import Rules, Solver, Tensor


@dataclass(frozen=True)
class StringNormalizer(Op):
    """Drops stop words from a row of strings. Where none is left, one empty string is."""

    stop_words: frozenset[str] = frozenset()
    case_sensitive: bool = False
    case: Literal["lower", "upper"] | None = None

    def rules(self, s: Solver, x: Tensor, y: Tensor) -> Rules:
        s.equals(x.dtype, STRING)
        s.equals(y.dtype, STRING)
        s.equals(y.rank, x.rank)
        s.require(any_of(x.rank == 1, x.rank == 2), "{} must have rank 1 or 2", x)
        *rows, words = yield s.given(x.shape)
        for row in rows:
            s.equals(row, 1, "the strings are one row")
        most = maximum(words, 1)
        varies = self.stop_words and not s.proves(most == 1)
        s.equals(y.shape, [*rows, s.data_dim(most, at_least=1) if varies else most])

    def eval(self, x: Array) -> Array:
        fold = str if self.case_sensitive else str.lower
        dropped = set(map(fold, self.stop_words))
        change = getattr(str, self.case) if self.case else str
        kept = [change(word) for word in x.flat if fold(word) not in dropped]
        return np.array(kept or [""], STRING).reshape(*x.shape[:-1], -1)


@dataclass(frozen=True)
class StringSplit(Op):
    """Each string's pieces, padded with empty ones, and how many it has."""

    delimiter: str | None = None  # None: runs of spaces
    most_splits: int | None = None
    outputs = 2

    def rules(self, s: Solver, x: Tensor, pieces: Tensor, counts: Tensor) -> Rules:
        s.equals(x.dtype, STRING)
        s.equals(pieces.dtype, STRING)
        s.equals(counts.dtype, INT64)
        s.equals(counts.shape, x.shape)
        s.equals(pieces.rank, x.rank + 1)
        dims = yield s.given(x.shape)
        most = None if self.most_splits is None else self.most_splits + 1
        s.equals(pieces.shape, [*dims, s.data_dim(most)])

    def eval(self, x: Array) -> tuple[Array, Array]:
        limit = -1 if self.most_splits is None else self.most_splits
        texts: list[str] = x.ravel().tolist()
        rows = [text.split(self.delimiter, limit) if text else [] for text in texts]
        width = max(map(len, rows), default=0)
        pieces = np.array([row + [""] * (width - len(row)) for row in rows], STRING)
        counts = np.array([len(row) for row in rows], INT64)
        return pieces.reshape(*x.shape, width), counts.reshape(x.shape)


@dataclass(frozen=True)
class CountNgrams(Op):
    """For each row of tokens, a weight for each of `width` n-grams."""

    width: int

    def rules(self, s: Solver, tokens: Tensor, y: Tensor) -> Rules:
        s.equals(y.dtype, FLOAT32)
        s.equals(y.rank, maximum(tokens.rank, 1))
        s.require(tokens.rank <= 2, "{} must have rank 1 or 2", tokens)
        dims = yield s.given(tokens.shape)
        s.equals(y.shape, [*dims[:-1], self.width])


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
