"""How often a loop runs, from the condition on which it goes on."""

from __future__ import annotations

from shapeinfer.dims import Size, Test, choose, maximum, same, symbols_of
from shapeinfer.dims.expr import Compare
from shapeinfer.dims.logic import conjuncts
from shapeinfer.solver.induction import Induction
from shapeinfer.solver.rounding import closed


def trip_limits(loop: Induction, goes_on: Test, most: Size | None) -> tuple[list[Size], bool]:
    """Bounds on the trips of a loop that has begun, and whether the least of them is met."""
    limits = [] if most is None else [most]
    exact = True
    parts = [part for part in conjuncts(goes_on) if part is not True]
    # First those that give a bound in any case, for the others to fall back on.
    for part in sorted(parts, key=lambda p: not (loop.varies(p) and _is_inequality(p))):
        limit = _until_false(loop, part, limits[-1] if limits else None, len(parts) == 1)
        exact = exact and limit is not None
        limits += [] if limit is None else [limit]
    return limits, exact and bool(limits)


def likely_trips(loop: Induction, goes_on: Test) -> Size | None:
    """A guess, where the loop goes on while enough is left of a size that follows no formula."""
    if loop.geometric or not loop.body.is_local(goes_on):
        return None
    even = loop.if_even(goes_on)
    return None if loop.body.is_local(even) else _until_false(loop, even, None, False)


def _until_false(loop: Induction, test: Test, most: Size | None, alone: bool) -> Size | None:
    """`most` bounds the trips where the test never fails."""
    if test is False:
        return 1
    if loop.body.is_local(test):
        return _until_crossing(loop, test)
    if not loop.varies(test):
        return None if most is None else choose(test, most, 1)
    if not isinstance(test, Compare):
        return None
    start = loop.at(test.dim, 0)
    fall = start - loop.at(test.dim, 1)
    if not same(test.dim, start - fall * loop.index):
        return None
    if test.relation == ">=" and loop.s.proves(fall >= 1):
        return maximum(start // fall + 2, 1)
    if test.relation == "!=" and (same(fall, 1) or same(fall, -1)):
        # A counter that starts past its end never meets it, and something else must stop it.
        trips = start * fall + 1
        if most is not None:
            return choose(trips >= 1, trips, most)
        return trips if alone or loop.s.proves(trips >= 1) else None
    return None


def _until_crossing(loop: Induction, test: Test) -> Size | None:
    """The trips while a size that is halved stays above a mark, or one that is doubled below."""
    size = next((x for x in symbols_of(test) if x in loop.geometric), None)
    if size is None or not isinstance(test, Compare) or test.relation != ">=":
        return None
    (start, bits), factor = loop.geometric[size], test.dim.terms.get((size,), 0)
    rest = test.dim - factor * size.dim
    if loop.varies(rest) or factor * bits >= 0:
        return None
    large, small = (start, -(rest // factor)) if bits < 0 else (rest // -factor, start)
    if not loop.s.proves(small >= 1):
        return None
    halvings = closed(loop.s, "ilog2", maximum(2 * large // small, 1))
    return (halvings + abs(bits) - 1) // abs(bits) + 1


def _is_inequality(test: Test) -> bool:
    return isinstance(test, Compare) and test.relation == ">="
