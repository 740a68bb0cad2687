"""Sizes that became plain numbers in the arithmetic. No shape betrays them."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import replace

from shapeinfer.dims import Size, same, symbols_of
from shapeinfer.graph import Op
from shapeinfer.ops.arithmetic import Add, Div, FloorDiv, Mod, Mul, Sub
from shapeinfer.ops.einsum import Einsum
from shapeinfer.ops.fused.products import ScaledMatMul
from shapeinfer.ops.linalg import Gemm, MatMul
from shapeinfer.ops.logical import Comparison
from shapeinfer.ops.powers import Log, Sqrt
from shapeinfer.rewrite.dynamic.editing import Editor
from shapeinfer.rewrite.dynamic.layouts import ONE, Axis, Tally
from shapeinfer.rewrite.dynamic.site import Site, shown

_LEAST_TELLING = 5  # smaller numbers are too common to be taken for sizes
_MOST_NUMBERS = 4
_MOST_COPIES = 4096  # of one number, which folding has broadcast
_CLOSE = 1e-6
_BASES = (10, 100, 1000, 10000)  # whose logarithms are common anyway
_LARGEST_LOGARITHM = 10  # float32 cannot tell those of larger sizes apart


def _numbers(site: Site, position: int) -> list[float]:
    """The distinct elements of a constant, if they are few."""
    flow = site.flow(position)
    if flow.is_sized or flow.axes is None or math.prod(a.old for a in flow.axes) > _MOST_COPIES:
        return []
    value = site.constant(position)
    if value is None or value.dtype.kind not in "iuf":
        return []
    if value.size > _MOST_NUMBERS and (value != value.flat[0]).any():
        return []
    numbers = dict.fromkeys(value.astype(float).ravel()[:_MOST_NUMBERS].tolist())
    return [number for number in numbers if math.isfinite(number)]


def read_numbers(site: Site) -> None:
    """For an elementwise op: free a count that belongs to a sum or a loop, and doubt others."""
    readings = (_averages, _scales, _logarithms, _sides, _unravels, _bounds_a_loop)
    if not any(reads(site) for reads in readings):
        doubt_numbers(site, site.present)


def doubt_numbers(site: Site, positions: Iterable[int]) -> None:
    for position in positions:
        for number in _numbers(site, position):
            if reading := number and (_reading(site, abs(number)) or _as_divisor(site, number)):
                site.doubt(f"the number {number:g} stays, though it may be {reading}", [position])


def read_factor(site: Site, summed: Axis = ONE) -> None:
    """An optimiser moves a divisor into the product before it."""
    if isinstance(site.op, Gemm | ScaledMatMul) and 0 < (factor := abs(site.op.alpha)) < 1:
        if _averages_products(site, summed):
            return
        lengths = (a for a in site.flow(0).axes or () if a.is_free and a.old >= _LEAST_TELLING)
        divisor = 1 / factor if math.isclose(1 / factor, round(1 / factor), rel_tol=_CLOSE) else 1
        counts = (f"computed from {a.size}" for a in lengths if not round(divisor) % a.old)
        if reading := _reading(site, factor) or next(counts, ""):
            site.doubt(f"the factor {factor:g} stays, though it may be {reading}")


def _averages_products(site: Site, summed: Axis) -> bool:
    if not summed.is_free or summed.old <= 2:
        return False
    divisor, dtype = 1 / site.op.alpha, site.fact(0).dtype
    if dtype is None or _is_fixed_scale(site, divisor):
        return False
    for width in (1, *(axis.old for axis in site.axes() if not axis.is_free)):
        if math.isclose(divisor, summed.old * width, rel_tol=_CLOSE):
            break
    else:
        return False

    def edit(editor: Editor) -> None:
        counts = (editor.tensor([count], (), dtype) for count in (summed.old, summed.size))
        editor.set(0, editor.add(Mul(), editor.inputs[0], editor.add(Div(), *counts)))

    site.doubt(f"the factor {site.op.alpha:g} is read as 1 / ({summed.size * width})")
    site.tally = None
    site.edit(f"its factor becomes 1 / ({summed.size * width})", edit)
    return True


def _reading(site: Site, number: float) -> str:
    forms = [(number, "{}"), (1 / number, "1 / ({})")]
    forms += [(number + 1, "{} - 1"), (1 / number + 1, "1 / ({} - 1)")]
    forms += [(2 / number, "2 / ({})"), (2 / number + 1, "2 / ({} - 1)")][: 2 * (number < 0.2)]
    if 1e-4 < number < 1e4:
        forms += [(number**2, "sqrt({})"), (number**-2, "1 / sqrt({})")][number % 1 == 0 :]
    for size, form in [*forms, (_exponential(number), "log({})")]:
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
        if tally is None or len(numbers) != 1 or not numbers[0]:
            continue
        if numbers[0] == 1 and (is_product or not tally.count.is_batch or tally.is_mean):
            continue
        if not _fits(site, position):
            continue
        if tally.count.old <= 2 and not tally.count.has_batch:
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


def _fits(site: Site, position: int) -> bool:
    """Whether the result keeps its shape if one number stands in for this operand."""
    own, other = (site.flow(p).axes or () for p in (position, 1 - position))
    olds = [1] * len(own) + [axis.old for axis in other]
    return all(axis.old in (1, old) for axis, old in zip(own[::-1], olds[::-1]))


def _scales(site: Site) -> bool:
    """A division by a length before a sum along it, or by a root that only a length explains."""
    if not isinstance(site.op, Div | Mul) or len(numbers := _numbers(site, 1)) != 1:
        return False
    flow, dtype, is_product = site.flow(0), site.fact(0).dtype, isinstance(site.op, Mul)
    if numbers[0] <= 0 or dtype is None or dtype.kind != "f" or not _fits(site, 1):
        return False
    divisor = 1 / numbers[0] if is_product else numbers[0]
    lengths = [*(flow.axes or ()), *([flow.tally.count] if flow.tally else [])]
    for axis in lengths:
        if not axis.is_free or axis.has_batch or axis.old < _LEAST_TELLING:
            continue
        is_root = math.isclose(divisor**2, axis.old, rel_tol=_CLOSE)
        if is_root:  # a whole number needs no root to explain it
            is_telling = math.isqrt(axis.old) ** 2 != axis.old
        else:
            is_telling = math.isclose(divisor, axis.old, rel_tol=_CLOSE) and _is_summed(site)
        if is_telling and not _is_fixed_scale(site, divisor):
            top, bottom = (1, axis.size) if is_product else (axis.size, 1)
            _set_ratio(site, 1, top, bottom, Sqrt() if is_root else None)
            return True
    return False


def _logarithms(site: Site) -> bool:
    """A logarithm that only a freed size explains, as in a log-mean-exp."""
    if not isinstance(site.op, Add | Sub | Mul | Div) or len(numbers := _numbers(site, 1)) != 1:
        return False
    count = _exponential(numbers[0])
    if count in _BASES or count in site.context.sightings.fixed_before(site.step.index):
        return False
    for axis in site.seen(count)[:1] if count and _fits(site, 1) else ():
        _set_ratio(site, 1, axis.size, 1, Log())
        return True
    return False


def _exponential(number: float) -> int:
    """The size whose logarithm it is, or 0."""
    count = round(math.exp(number)) if 0 < number < _LARGEST_LOGARITHM else 0
    is_exact = count >= _LEAST_TELLING and math.isclose(math.log(count), number, rel_tol=_CLOSE)
    return count if is_exact else 0


def _sides(site: Site) -> bool:
    """Points and boxes are scaled by `[width, height]`, once or twice."""
    numbers = _numbers(site, 1) if isinstance(site.op, Mul | Div) else []
    value, dtype = site.constant(1) if numbers else None, site.scope[site.node.outputs[0]].dtype
    if value is None or dtype is None or value.shape[-1:] not in ((2,), (4,)):
        return False
    if value.size != value.shape[-1] or any(n % 1 or n < _LEAST_TELLING for n in numbers):
        return False
    known = {n: [a for a in site.seen(int(n)) if len(symbols_of(a.size)) == 1] for n in numbers}
    symbols = [symbols_of(axis.size) for axes in known.values() for axis in axes]
    if not all(known.values()) or len(numbers) > 2 or len(set(symbols)) != 2:
        return False
    if any(len({symbols_of(axis.size) for axis in axes}) > 1 for axes in known.values()):
        site.refuse("a constant lists the sides, which were equal, so their order is lost", (), [1])
    sizes = [known[number][0].size for number in value.ravel().tolist()]
    site.doubt(f"the numbers {value.ravel().tolist()} are read as {shown(sizes)}", [1])
    site.edit(
        f"the sides become {shown(sizes)}", lambda e: e.set(1, e.tensor(sizes, value.shape, dtype))
    )
    return True


def _is_summed(site: Site) -> bool:
    readers = site.readers(site.node.outputs[0])
    return bool(readers) and all(isinstance(node.op, MatMul | Einsum) for node in readers)


def _is_fixed_scale(site: Site, divisor: float) -> bool:
    """Attention divides by the root of a fixed width, or both of its operands by the root of that.

    Any fixed size so far may be that width, and so may twice or three times it.
    """
    widths = site.context.sightings.fixed_before(site.step.index)
    powers = ((divisor**power / times) for power in (2, 4) for times in (1, 2, 3))
    return any(math.isclose(n, round(n), rel_tol=4 * _CLOSE) and round(n) in widths for n in powers)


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
        if inner.is_free and inner.old == numbers[0] > 1 and _fits(site, 1):
            _set_ratio(site, 1, inner.size, 1)
            return True
    return False


def _set_ratio(site: Site, position: int, top: Size, bottom: Size, then: Op | None = None) -> None:
    fact = site.fact(position)
    shape, dtype = (1,) * (fact.rank or 0), fact.dtype
    assert dtype is not None

    def edit(editor: Editor) -> None:
        number = editor.tensor([top], shape, dtype)
        if not same(bottom, 1):
            number = editor.add(Div(), number, editor.tensor([bottom], shape, dtype))
        editor.set(position, editor.add(then, number) if then else number)

    text = str(top) if same(bottom, 1) else f"{top} / ({bottom})"
    text = f"{type(then).__name__.lower()}({text})" if then else text
    number = _numbers(site, position)[0]
    site.inputs[position] = replace(site.flow(position), axes=(ONE,) * len(shape))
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
    if any(axis.old != 1 for axis in site.axes(position)):
        return None
    for axis in site.seen(int(numbers[0])):
        if not axis.has_batch:
            _set_ratio(site, position, axis.size, 1)
            return axis.size
    return None
