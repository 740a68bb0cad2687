"""Sizes that became plain numbers in the arithmetic. No shape betrays them."""

from __future__ import annotations

import math
from collections.abc import Iterable

from shapeinfer.dims import Size, same
from shapeinfer.ops.arithmetic import Div, FloorDiv, Mod, Mul, Sub
from shapeinfer.ops.fused.products import ScaledMatMul
from shapeinfer.ops.linalg import Gemm
from shapeinfer.ops.logical import Comparison
from shapeinfer.rewrite.dynamic.editing import Editor
from shapeinfer.rewrite.dynamic.layouts import ONE, Axis, Tally
from shapeinfer.rewrite.dynamic.site import Site

_LEAST_TELLING = 5  # smaller numbers are too common to be taken for sizes
_MOST_NUMBERS = 4
_CLOSE = 1e-6


def _numbers(site: Site, position: int) -> list[float]:
    flow = site.flow(position)
    if flow.is_sized or flow.axes is None or math.prod(a.old for a in flow.axes) > _MOST_NUMBERS:
        return []
    value = site.constant(position)
    if value is None or value.dtype.kind not in "iuf":
        return []
    return [number for number in value.astype(float).ravel().tolist() if math.isfinite(number)]


def read_numbers(site: Site) -> None:
    """For an elementwise op: free a count that belongs to a sum or a loop, and doubt others."""
    if not (_averages(site) or _unravels(site) or _bounds_a_loop(site)):
        doubt_numbers(site, site.present)


def doubt_numbers(site: Site, positions: Iterable[int]) -> None:
    for position in positions:
        for number in _numbers(site, position):
            if reading := number and (_reading(site, abs(number)) or _as_divisor(site, number)):
                site.doubt(f"the number {number:g} stays, though it may be {reading}", [position])


def doubt_factor(site: Site) -> None:
    """An optimiser moves a divisor into the product before it."""
    if isinstance(site.op, Gemm | ScaledMatMul) and 0 < (factor := abs(site.op.alpha)) < 1:
        lengths = (a for a in site.flow(0).axes or () if a.is_free and a.old >= _LEAST_TELLING)
        divisor = 1 / factor if math.isclose(1 / factor, round(1 / factor), rel_tol=_CLOSE) else 1
        counts = (f"computed from {a.size}" for a in lengths if not round(divisor) % a.old)
        if reading := _reading(site, factor) or next(counts, ""):
            site.doubt(f"the factor {factor:g} stays, though it may be {reading}")


def _reading(site: Site, number: float) -> str:
    forms = [(number, "{}"), (1 / number, "1 / ({})")]
    forms += [(number + 1, "{} - 1"), (1 / number + 1, "1 / ({} - 1)")]
    forms += [(2 / number, "2 / ({})"), (2 / number + 1, "2 / ({} - 1)")][: 2 * (number < 0.2)]
    if 1e-4 < number < 1e4:
        forms += [(number**2, "sqrt({})"), (number**-2, "1 / sqrt({})")][number % 1 == 0 :]
    for size, form in forms:
        if _LEAST_TELLING <= size < 2**31 and math.isclose(size, round(size), rel_tol=_CLOSE):
            for axis in site.seen(round(size))[:1]:
                return form.format(axis.size)
    return ""


def _as_divisor(site: Site, number: float) -> str:
    """What divides is suspect at any value after a sum, and as a size even where that is small."""
    tally = site.flow(0).tally
    if not isinstance(site.op, Div) or number == 1:
        return ""
    if tally and not tally.is_mean:
        return f"computed from {tally.count.size}"
    is_size = number == int(number) > 2
    return next((str(axis.size) for axis in site.seen(int(number)) if is_size), "")


def _averages(site: Site) -> bool:
    """A sum that is divided by its count, and a mean that is corrected by `n / (n - 1)`."""
    if not isinstance(site.op, Div | Mul):
        return False
    is_product = isinstance(site.op, Mul)
    for data, position in ((0, 1), (1, 0))[: 1 + is_product]:
        tally = site.flow(data).tally
        numbers = _numbers(site, position) if tally else []
        if tally is None or len(numbers) != 1 or numbers[0] in (0, 1):
            continue
        if tally.count.old <= 2 - tally.count.has_batch:
            continue
        factor, n = numbers[0] if is_product else 1 / numbers[0], tally.count.size
        widths = [axis.old for axis in site.axes(data) if not axis.is_free]
        readings: list[tuple[Size, Size]] = [(1, n), (1, n - 1), *((1, n * k) for k in widths)]
        for top, bottom in [(n, 1), (n, n - 1)] if tally.is_mean else readings:
            if math.isclose(factor * site.space.old(bottom), site.space.old(top), rel_tol=_CLOSE):
                site.tally = Tally(tally.count) if same(bottom, 1) else None
                _set_ratio(site, position, *((top, bottom) if is_product else (bottom, top)))
                return True
    return False


def _unravels(site: Site) -> bool:
    """A position among `h * w` is taken apart with `// w` and `% w`, or with `- row * w`."""
    is_division = isinstance(site.op, Div | FloorDiv | Mod)
    readers = site.readers(site.node.outputs[0]) if isinstance(site.op, Mul) else []
    if not is_division and not any(isinstance(node.op, Sub) for node in readers):
        return False
    among = site.flow(0).among
    numbers = _numbers(site, 1) if among else []
    for start in range(len(among.factors)) if among and len(numbers) == 1 else ():
        inner = Axis.of(among.factors[start:]) if among else ONE
        if inner.is_free and inner.old == numbers[0] > 1:
            _set_ratio(site, 1, inner.size, 1)
            return True
    return False


def _set_ratio(site: Site, position: int, top: Size, bottom: Size) -> None:
    fact = site.fact(position)
    shape, dtype = (1,) * (fact.rank or 0), fact.dtype
    assert dtype is not None

    def edit(editor: Editor) -> None:
        number = editor.tensor([top], shape, dtype)
        if not same(bottom, 1):
            number = editor.add(Div(), number, editor.tensor([bottom], shape, dtype))
        editor.set(position, number)

    text = str(top) if same(bottom, 1) else f"{top} / ({bottom})"
    number = _numbers(site, position)[0]
    site.doubt(f"the number {number:g} is read as {text}; it may be a plain number", [position])
    site.edit(f"a count becomes {text}", edit)


def _bounds_a_loop(site: Site) -> bool:
    if not isinstance(site.op, Comparison) or site.scope.counter is None:
        return False
    counts = [free_count(site, position) for position in site.present]
    return any(count is not None for count in counts)


def free_count(site: Site, position: int) -> Size | None:
    """Read an integer that equals a freed size as that size."""
    numbers, dtype = _numbers(site, position), site.fact(position).dtype
    if len(numbers) != 1 or dtype is None or dtype.kind != "i" or numbers[0] < 2:
        return None
    for axis in site.seen(int(numbers[0])):
        if not axis.has_batch:
            _set_ratio(site, position, axis.size, 1)
            return axis.size
    return None
