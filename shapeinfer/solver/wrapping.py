"""Machine integers wrap around, and formulas do not.

A formula of sizes is the element itself: it fits its dtype, if need be under a listed bound. One
of input values may be off by a multiple of `2 ** bits`, until an op looks at its magnitude.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

from shapeinfer.dims import Dim, Kind, Size, Symbol, all_of
from shapeinfer.dims.intervals import Interval, Ranges
from shapeinfer.graph import DType
from shapeinfer.solver.waiting import AnyChange, Wait

if TYPE_CHECKING:
    from shapeinfer.solver.agenda import Rules
    from shapeinfer.solver.solver import Solver
    from shapeinfer.solver.tensor import Tensor

# The bits that all sizes in one formula take together, and that one of them takes.
_REAL_BITS, _REAL_BITS_EACH = 40, 30
_TINY_BITS = 4  # a formula that wraps at such sizes is meant to: no bound would be of use
_MOST_FACTOR = 1 << 16  # of an input value that is on its way to be a size, and no hash


class Modular:
    """Marks an op whose result, modulo `2 ** bits`, depends only on its operands modulo that."""


def fitted(s: Solver, size: Size, dtype: DType) -> Size | None:
    """What an integer of this dtype holds, where exact arithmetic gives `size`."""
    low, high = ends = _ends(dtype)
    if not isinstance(size, Dim):
        return (size - low) % (high - low + 1) + low
    if _is_within(s.knowledge.ranges.of(size), ends):
        return size
    is_wide = dtype.itemsize >= 4
    if is_wide and _is_within(_reach(s, size, _REAL_BITS), ends):
        return size
    if any(map(_is_input_value, size.symbols)):
        if _is_within(_reach(s, size, None), ends):
            return size
        if is_wide:
            return size if max(map(abs, size.terms.values())) <= _MOST_FACTOR else None
    elif is_wide and _is_within(_reach(s, size, _TINY_BITS), ends) and _keeps_sign(s, size, dtype):
        fits = all_of(size <= high, dtype.kind == "u" or size >= low)
        if s.assume(fits, f"{dtype.name} does not overflow"):
            return size
    if dtype.itemsize < 8:
        return _wrapped(s, size, ends)
    # The formula of a wrap in 64 bits could not be computed in them.
    fits_signed = dtype.kind == "u" and _is_within(_reach(s, size, _REAL_BITS), (-high, high))
    return size if fits_signed and s.proves(size >= 0) else None


def as_stored(s: Solver, element: Any, tensor: Tensor) -> Any:
    """The element, or a symbol for it if input values can make it wrap."""
    if not _may_have_wrapped(s, element, tensor):
        return element
    key = (as_stored, element, tensor.known.dtype)
    if key not in s._named:
        s._named[key] = name = s.run_time_element(tensor)  # type: ignore[assignment]
        s.agenda.spawn(_once_it_fits(s, name, element, tensor))
    return s.simplify(s._named[key])


def _may_have_wrapped(s: Solver, element: Any, tensor: Tensor) -> bool:
    dtype = tensor.known.dtype
    if not isinstance(element, Dim) or dtype is None or dtype.kind not in "iu":
        return False
    has_values = any(map(_is_input_value, element.symbols))
    return has_values and not _is_within(_reach(s, element, _REAL_BITS), _ends(dtype))


def _once_it_fits(s: Solver, name: Any, element: Any, tensor: Tensor) -> Rules:
    while _may_have_wrapped(s, element := s.simplify(element), tensor):
        yield Wait((AnyChange((), element.symbols),), is_own=False)
    assert tensor.known.dtype is not None
    size = fitted(s, element, tensor.known.dtype)
    if size is not None and not s.knowledge.learn(name == size):
        s.require(False, "it computes {}, which later nodes cannot take", size)


def _ends(dtype: DType) -> tuple[int, int]:
    half = 1 << 8 * dtype.itemsize - 1
    return (0, 2 * half - 1) if dtype.kind == "u" else (-half, half - 1)


def _is_within(inner: Interval, outer: Interval) -> bool:
    return outer[0] <= inner[0] and inner[1] <= outer[1]


def _keeps_sign(s: Solver, size: Dim, dtype: DType) -> bool:
    return dtype.kind == "i" or s.proves(size >= 0)


def _is_input_value(symbol: Symbol) -> bool:
    tensor = symbol.origin.tensor if symbol.kind is Kind.VALUE else None
    dtype = tensor and tensor.known.dtype
    return dtype is not None and (dtype.kind == "u" or (dtype.kind == "i" and symbol.low < 0))


def _reach(s: Solver, size: Dim, bits: int | None) -> Interval:
    """Its interval for any input values, and for sizes that share so many bits."""
    found: Interval | None = s.knowledge.for_now.get(key := (_reach, size, bits))
    if found is not None:
        return found
    count = sum(not _is_input_value(symbol) for symbol in size.symbols) or 1
    room = math.inf if bits is None else 1 << min(max(bits // count, 1), _REAL_BITS_EACH)

    def interval(symbol: Symbol) -> Interval:
        low, high = s.knowledge.ranges.of(symbol.dim)
        if _is_input_value(symbol):
            least, most = _ends(symbol.origin.tensor.known.dtype)
            return max(low, least), min(high, most)
        return max(low, -room), min(high, max(low, 0) + room)

    found = s.knowledge.for_now[key] = Ranges(interval).of(size)
    return found


def _wrapped(s: Solver, size: Dim, ends: tuple[int, int]) -> Size:
    """Whole turns are dropped first, so that a chain of wraps stays one remainder."""
    turn = ends[1] - ends[0] + 1
    terms = {m: c % turn if c > 0 else -(-c % turn) for m, c in size.terms.items() if c % turn}
    wrapped: Size = s.simplify((size.table.polynomial(terms, size.const) - ends[0]) % turn)
    return wrapped + ends[0]
