"""Sizes that break one requirement and meet the others. The model must refuse them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import chain, islice, zip_longest

from shapeinfer.backend.search import Search, roots
from shapeinfer.backend.sizes import Picker, Point
from shapeinfer.dims import Symbol, Test, negate
from shapeinfer.solution import Solution
from shapeinfer.solution.entries import Requirement
from shapeinfer.solution.sizes import Examples

MOST_RUNS = 16
_MOVED_SYMBOLS = 3  # of one requirement


def outside(
    solution: Solution, picker: Picker, inside: Sequence[Point]
) -> Iterator[tuple[Requirement, Point]]:
    """The requirements take turns. Each is broken next to the points `inside`, and far below."""
    if solution.options.outputs:  # a run knows nothing of what these demand
        return
    assumed = solution.assumed
    tests: list[Test] = [*assumed.conditions, *solution.relied_on]
    tests += (symbol.dim == size for symbol, size in assumed.solved.items())
    tests += (symbol.dim == inside[0][symbol] for symbol in picker.fed_symbols)
    examples, chosen = Examples(), set(picker.symbols)

    def breaking(broken: Requirement) -> Iterator[tuple[Requirement, Point]]:
        others = [entry.test for entry in solution.requires if entry is not broken]
        on_sizes = [test for test in (*tests, *others) if chosen.issuperset(roots(test))]
        start = Search([*on_sizes, negate(broken.test)], examples)
        symbols = roots(broken.test)
        if not chosen.issuperset(symbols) or not start.is_possible(symbols):
            return
        seen: list[Point] = []
        for base, moved, target in _aims(inside, symbols[:_MOVED_SYMBOLS]):
            search = start.fork()
            aims = {moved: target} | {s: base[s] for s in picker.symbols if s is not moved}
            if search.settle(aims) and not search.tests and search.values not in seen:
                seen.append(search.values)
                yield broken, search.values

    turns = zip_longest(*map(breaking, solution.requires[:MOST_RUNS]))
    yield from islice(filter(None, chain.from_iterable(turns)), MOST_RUNS)


def _aims(inside: Sequence[Point], symbols: Sequence[Symbol]) -> list[tuple[Point, Symbol, int]]:
    """Just past a bound, half of a period, and 1, which broadcasts."""
    least, usual = inside[0], inside[min(1, len(inside) - 1)]
    return [
        *((usual, symbol, usual[symbol] + 1) for symbol in symbols),
        *((least, symbol, least[symbol] - 1) for symbol in symbols),
        *((least, symbol, least[symbol] // 2) for symbol in symbols),
        *((usual, symbol, 1) for symbol in symbols),
    ]
