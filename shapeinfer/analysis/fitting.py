"""The largest size that meets the requirements and fits in a given memory."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from shapeinfer import limits
from shapeinfer.analysis.trials import passing, tests_of, valid_sizes
from shapeinfer.dims import Size, Symbol, bounds, evaluate, substitute, symbols_of
from shapeinfer.errors import LimitError, OptionError
from shapeinfer.solution.sizes import Sizes
from shapeinfer.words import some

if TYPE_CHECKING:
    from shapeinfer.analysis.cost import Cost

SEARCH_STEPS = 4_000  # intervals that one search looks at
_LARGEST_EXPONENT = 128
_BLOCK = 512  # sizes that are tried at once
_TABLE_ROWS = 12


class Fit(NamedTuple):
    """`rows` holds sizes that fit, in each of which the last symbol is as large as it can be.

    There is no row if nothing fits, and with one open symbol or none there is at most one.
    """

    memory: int
    symbols: list[Symbol]
    rows: list[dict[Symbol, int]]

    def to_dict(self) -> dict[str, Any]:
        rows = [{symbol.name: size for symbol, size in row.items()} for row in self.rows]
        data = {"memory": self.memory, "fits": bool(rows)}
        if len(self.symbols) == 2:
            return data | {"largest": None, "table": rows}
        return data | {"largest": rows[0] if rows else None}


def fit(cost: Cost, memory: int) -> Fit:
    symbols = cost.open_symbols
    if len(symbols) > 2:
        names = cost.solution.nicknamed(some([symbol.name for symbol in symbols], 8))
        raise OptionError(f"--memory takes one or two open sizes: fix some of {names} with --set")
    search = _Search(_worst_steps(cost), memory - cost.weight_bytes)
    # The formulas hold only within the assumptions, some of which the solver never learns.
    sizes = cost.sizes.given(*(entry.test for entry in cost.solution.assumptions)) or cost.sizes
    if not symbols:
        return Fit(memory, symbols, [{}] * search.fits({}))
    if len(symbols) == 1:
        largest = search.largest(sizes, symbols[0], {})
        return Fit(memory, symbols, [] if largest is None else [{symbols[0]: largest}])
    return Fit(memory, symbols, _table(search, sizes, *symbols))


def _worst_steps(cost: Cost) -> list[Size]:
    if cost.unsized:
        names = cost.solution.nicknamed(some(cost.unsized))
        raise OptionError(f"cannot tell what fits: the bytes of {names} are not known")
    steps = []
    for step in cost.peaks:
        if (worst := cost.worst(step.bytes)) is None:
            free = [s for s in symbols_of(step.bytes) if cost.worst(s.dim) is None]
            names = some(
                [f"{symbol} (at {cost.origin(symbol)})" for symbol in free] or [step.label]
            )
            names = cost.solution.nicknamed(names)
            raise OptionError(f"cannot tell what fits: data decides {names}, which has no bound")
        steps.append(worst)
    return steps


def _table(search: _Search, sizes: Sizes, first: Symbol, second: Symbol) -> list[dict[Symbol, int]]:
    """The first symbol doubles for as long as anything fits. A long table is thinned out."""
    rows = []
    for size in _doubling(sizes, first):
        if narrower := sizes.given(first.dim == size):
            largest = search.largest(narrower, second, {first: size})
            if largest is not None:
                rows.append({first: size, second: largest})
    stride = max(math.ceil((len(rows) - 1) / (_TABLE_ROWS - 1)), 1)
    return [*rows[:-1:stride], *rows[-1:]]


def _doubling(sizes: Sizes, symbol: Symbol) -> Iterator[int]:
    """The least valid size, and the first one from each power of two above it."""
    size, high = -1, min(sizes.bounds(symbol.dim)[1], limits.LARGEST_DIM)
    for least in (0, *(2**power for power in range(63)), high):
        if size < least <= high and (found := valid_sizes(sizes, symbol, int(least))):
            yield (size := found[0])


def _add_closed_forms(sizes: Sizes, symbols: Iterable[Symbol], within: dict[Symbol, Size]) -> None:
    """A root, a logarithm or a power grows with its argument, whose bounds so give its own."""
    for symbol in symbols:
        if (closed := symbol.formula) and symbol not in within:
            _add_closed_forms(sizes, symbols_of(closed.argument), within)
            low, high = bounds(substitute(closed.argument, within))
            is_huge = high == math.inf or (closed.function == "pow2" and high > _LARGEST_EXPONENT)
            least = min(low, _LARGEST_EXPONENT) if closed.function == "pow2" else low
            ends = closed.at(least) if least >= 1 else 0, math.inf if is_huge else closed.at(high)
            within[symbol] = sizes.symbol(symbol.name, *ends).dim


class _Search(NamedTuple):
    """Branch and bound, since a larger size need not take more memory."""

    steps: list[Size]
    room: int

    def fits(self, sizes: Mapping[Symbol, Any]) -> Any:
        verdict: Any = True
        for step in self.steps:
            verdict = verdict & (evaluate(step, sizes) <= self.room)
        return verdict

    def largest(self, sizes: Sizes, symbol: Symbol, fixed: Mapping[Symbol, int]) -> int | None:
        if isinstance(only := sizes.simplify(symbol.dim), int):
            return only if self.fits({**fixed, symbol: only}) else None
        steps = [substitute(step, fixed) for step in self.steps]
        tests = tests_of(sizes, {symbol, *fixed})
        named = {each for formula in (*steps, *tests) for each in symbols_of(formula)}
        low, high = sizes.bounds(symbol.dim)
        pending = [(int(low), int(min(high, limits.LARGEST_DIM)))]
        for _ in range(SEARCH_STEPS):
            if not pending:
                return None
            low, high = pending.pop()
            within: dict[Symbol, Size] = {**fixed, symbol: sizes.symbol(symbol.name, low, high).dim}
            _add_closed_forms(sizes, named, within)
            if any(bounds(substitute(step, within))[0] > self.room for step in steps):
                continue
            if any(substitute(test, within) is False for test in tests):
                continue
            if high - low >= _BLOCK:
                middle = (low + high) // 2 if high < 4 * low else math.isqrt(max(low, 1) * high)
                pending += [(low, middle), (middle + 1, high)]
                continue
            tried = passing(np.array(range(high, low - 1, -1), object), symbol, tests, fixed)
            fitting = np.broadcast_to(self.fits({**fixed, symbol: tried}), tried.shape)
            for size in tried[fitting.astype(bool)]:
                if sizes.given(symbol.dim == size):
                    return int(size)
        raise LimitError(f"the search for the largest {symbol} took over {SEARCH_STEPS:,} steps")
