"""Sizes that meet the requirements: a typical set, and a table to compare formulas at."""

from __future__ import annotations

import math
import random
from bisect import bisect_left
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from shapeinfer.dims import Cond, Size, Symbol, evaluate, is_determined
from shapeinfer.dims.expr import Term, by_serial
from shapeinfer.graph import Array
from shapeinfer.solution.sizes import Sizes

_SCANNED = 4_096  # sizes of a symbol, from its least, among which valid ones are looked for
_EXACT_IN_64_BITS = 2**15
_ROWS = 384
_TRIES = 8


def tests_of(sizes: Sizes, known: Collection[Symbol]) -> list[Cond]:
    """The conditions that sizes for these symbols decide."""
    return [test for test in sizes.conditions if is_determined(test, known.__contains__)]


def passing(tried: Array, symbol: Symbol, tests: list[Cond], fixed: Mapping[Symbol, int]) -> Array:
    for test in tests:
        exact = tried if test.symbols == (symbol,) else tried.astype(object)
        verdicts = evaluate(test, {**fixed, symbol: exact})
        tried = tried[np.broadcast_to(np.asarray(verdicts, bool), tried.shape)]
    return tried


def valid_sizes(
    sizes: Sizes, symbol: Symbol, least: int = 0, fixed: Mapping[Symbol, int] | None = None
) -> list[int]:
    """The first sizes that meet the conditions on this symbol and those `fixed`, in order."""
    low, high = sizes.bounds(symbol.dim)
    low, fixed = int(max(low, least)), fixed or {}
    end = int(min(high, low + _SCANNED)) + 1
    tried = np.array(range(low, end), object) if end > _EXACT_IN_64_BITS else np.arange(low, end)
    return list(passing(tried, symbol, tests_of(sizes, {symbol, *fixed}), fixed).tolist())


def nearest_sizes(sizes: Sizes, wishes: Mapping[Symbol, int]) -> dict[Symbol, int]:
    """Each symbol in turn at the size nearest to its wish that the earlier ones leave it."""
    found: dict[Symbol, int] = {}
    for symbol, wish in wishes.items():
        if not (valid := valid_sizes(sizes, symbol, fixed=found)):
            return _looking_ahead(sizes, wishes)
        above = bisect_left(valid, wish)
        found[symbol] = min(valid[max(above - 1, 0) : above + 1], key=lambda size: abs(size - wish))
    return found


def _looking_ahead(sizes: Sizes, wishes: Mapping[Symbol, int]) -> dict[Symbol, int]:
    """The prover keeps each choice from leaving the later symbols no size."""
    found: dict[Symbol, int] = {}
    for symbol, wish in wishes.items():
        if isinstance(fixed := sizes.simplify(symbol.dim), int):
            found[symbol] = fixed
            continue
        valid = valid_sizes(sizes, symbol, fixed=found) or [wish]
        near = sorted(valid, key=lambda size: abs(size - wish))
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
