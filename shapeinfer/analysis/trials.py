"""Sizes that meet the requirements: a typical set, and a table to compare formulas at."""

from __future__ import annotations

import math
import random
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from shapeinfer.dims import Size, Symbol, evaluate
from shapeinfer.dims.expr import Term, by_serial
from shapeinfer.solution.sizes import Sizes

_SCANNED = 4_096  # sizes of a symbol, from its least, among which valid ones are looked for
_EXACT_IN_64_BITS = 2**15
_ROWS = 384
_TRIES = 8


def valid_sizes(sizes: Sizes, symbol: Symbol, least: int = 0) -> list[int]:
    """The first sizes that meet the conditions on this symbol alone, in order."""
    low, high = sizes.bounds(symbol.dim)
    low = int(max(low, least))
    end = int(min(high, low + _SCANNED)) + 1
    found = np.array(range(low, end), object) if end > _EXACT_IN_64_BITS else np.arange(low, end)
    for test in sizes.conditions:
        if test.symbols == (symbol,):
            found = found[np.asarray(evaluate(test, {symbol: found}), bool)]
    return list(found.tolist())


def nearest_sizes(sizes: Sizes, wishes: Mapping[Symbol, int]) -> dict[Symbol, int]:
    """Each symbol in turn at the size nearest to its wish that the earlier ones leave it."""
    found = {}
    for symbol, wish in wishes.items():
        if isinstance(fixed := sizes.simplify(symbol.dim), int):
            found[symbol] = fixed
            continue
        near = sorted(valid_sizes(sizes, symbol), key=lambda size: abs(size - wish)) or [wish]
        found[symbol] = near[0]
        for size in near[:_TRIES]:
            if narrower := sizes.given(symbol.dim == size):
                found[symbol], sizes = size, narrower
                break
    return found


class Trials:
    """Small and large sizes side by side. Values are floats: they only guide proofs."""

    def __init__(self, sizes: Sizes, symbols: Iterable[Symbol]) -> None:
        tests = sizes.conditions
        wanted = {*symbols, *(symbol for test in tests for symbol in test.symbols)}
        ordered = sorted(wanted, key=by_serial)
        choices = [valid_sizes(sizes, symbol) or [0] for symbol in ordered]
        rng = random.Random(0)
        rows = np.array([_row(rng, choices) for _ in range(_ROWS)], float)
        valid = np.ones(_ROWS, bool)
        for test in tests:
            valid &= evaluate(test, dict(zip(ordered, rows.T)))
        self._rows = rows[valid]
        self._columns = dict(zip(ordered, self._rows.T))
        self._values: dict[Term, Any] = {}

    def of(self, size: Size) -> Any:
        return np.zeros(len(self._rows)) + evaluate(size, self._columns, self._values)


def _row(rng: random.Random, choices: Sequence[list[int]]) -> list[int]:
    """Symbols share a few places in their lists, so that equations between them often hold."""
    places = [0, *(int(math.exp(rng.random() * 9)) - 1 for _ in range(rng.randint(1, 3)))]
    return [valid[min(rng.choice(places), len(valid) - 1)] for valid in choices]
