"""A formula for a rounded float that depends on one integer: guessed, then tried at every size."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from fractions import Fraction
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from shapeinfer.dims.enclosures import Enclosure, Ratio, over_cases, rounded
from shapeinfer.dims.expr import Dim, Size, SymbolTable, symbols_of
from shapeinfer.dims.reals import FLOAT32_EXACT, InexactError, Real
from shapeinfer.dims.rewrite import evaluate, substitute
from shapeinfer.dims.traces import Trace

MOST_TRIED = 1 << 20  # the greatest size at which a formula is tried
_LEAST_BOUND = 1 << 12  # a formula that fails below it is not worth its assumption
_CHUNK = 1 << 14
_MOST_BOTTOM = 1024  # of the factor and the shift that follow a root or a logarithm
_MOST_POWER = 2  # of a logarithm's argument
_LARGEST_FACTOR = 1 << 30  # times a size, it is exact as a double
_STEPS: dict[str, Callable[..., Any]] = {
    "cast": lambda x: x,
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": np.divide,
    "min": np.minimum,
    "max": np.maximum,
    "sqrt": np.sqrt,
    "rint": np.rint,
    "floor": np.floor,
    "ceil": np.ceil,
}
# Libraries round these less exactly than IEEE arithmetic does.
_LIBRARY_STEPS: dict[str, Callable[..., Any]] = {
    "log": np.log,
    "root": np.sqrt,
    "square": np.square,
}
_ULPS = 2

# A trace in plain numbers: `(op, limit, *operands)`, or `(a, c, bottom)` for `(a*x + c) / bottom`.
Plain: TypeAlias = "tuple[Any, ...]"


class Fit(NamedTuple):
    """`(function(argument) + shift) // bottom`, or without a function the argument itself."""

    argument: Size
    function: str | None = None
    shift: int = 0
    bottom: int = 1
    most: int = 0  # it is exact up to this size


def source_of(trace: Trace, simplify: Callable[[Size], Size]) -> tuple[Dim, Plain] | None:
    """The one integer formula that the trace depends on, and the trace as a function of that."""
    tops = [top for leaf in trace.leaves if isinstance(top := simplify(leaf.top), Dim)]
    if not tops:
        return None
    shared = math.gcd(*tops[0].terms.values())
    source = (tops[0] if tops[0].const % shared == 0 else tops[0] - tops[0].const) // shared
    assert isinstance(source, Dim)
    monomial, factor = next(iter(source.terms.items()))

    def plain(node: Trace | Real) -> Plain:
        if isinstance(node, Trace):
            return node.op, node.limit, *map(plain, node.operands)
        top = simplify(node.top)
        slope = top.terms.get(monomial, 0) // factor if isinstance(top, Dim) else 0
        rest = top - slope * source
        if isinstance(rest, Dim) or (slope and max(abs(slope), abs(rest)) > _LARGEST_FACTOR):
            raise InexactError
        return slope, rest, node.bottom

    with suppress(InexactError):
        return source, plain(trace)
    return None


def value_of(trace: Trace, mode: str, simplify: Callable[[Size], Size]) -> int | None:
    """Its rounded result, if all its sizes are numbers and that result is finite."""

    def plain(node: Trace | Real) -> Plain:
        if isinstance(node, Trace):
            return node.op, node.limit, *map(plain, node.operands)
        return 0, simplify(node.top), node.bottom

    if any(isinstance(simplify(leaf.top), Dim) for leaf in trace.leaves):
        return None
    return value_at(plain(trace), mode, 0)


def value_at(plain: Plain, mode: str, size: int) -> int | None:
    with np.errstate(all="ignore"):
        result = _STEPS[mode](_run(plain, np.int64(size), 0))
    return int(result) if np.isfinite(result) else None


def fit(source: Size, plain: Plain, mode: str, low: int, high: float) -> Fit | None:
    """The formula that holds the longest from `low` on, if that is long enough to be of use."""
    found = _best(plain, mode, low, int(min(high, MOST_TRIED)))
    if found is None:
        return None
    values = dict.fromkeys(symbols_of(found.argument), source)
    return found._replace(argument=substitute(found.argument, values))


@functools.lru_cache(256)
def _best(plain: Plain, mode: str, low: int, high: int) -> Fit | None:
    x = SymbolTable().symbol("x", low=low)
    guesses: list[Fit] = []
    with suppress(InexactError):
        guesses += _guesses(_trace(plain, x.dim), mode)
    guesses = [guess for guess in guesses if _fits_64_bits(guess.argument, high)]
    nudges = (0, -1, 1) if _uses_a_library(plain) else (0,)
    best = None
    for start in range(low, high + 1, _CHUNK):
        sizes = np.arange(start, min(start + _CHUNK, high + 1))
        with np.errstate(all="ignore"):
            results = [_STEPS[mode](_run(plain, sizes, nudge)) for nudge in nudges]
        holding = []
        for guess in guesses:
            expected = _value(guess, evaluate(guess.argument, {x: sizes}))
            wrong = functools.reduce(np.logical_or, [result != expected for result in results])
            most = start + (int(wrong.argmax()) if wrong.any() else len(sizes)) - 1
            holding += [guess] if most == sizes[-1] else []
            best = best if best and best.most >= most else guess._replace(most=most)
        if not (guesses := holding[: 1 if start > low + _CHUNK else None]):
            break
    return best if best and best.most >= min(high, _LEAST_BOUND) else None


def _trace(plain: Plain, x: Dim) -> Any:
    if isinstance(plain[0], str):
        return Trace(plain[0], plain[1], tuple(_trace(part, x) for part in plain[2:]))
    return Real(plain[0] * x + plain[1], plain[2])


def _uses_a_library(plain: Plain) -> bool:
    parts = plain[2:] if isinstance(plain[0], str) else ()
    return plain[0] in _LIBRARY_STEPS or any(map(_uses_a_library, parts))


def _fits_64_bits(formula: Size, high: int) -> bool:
    """Whether numpy and Python agree on it where it is largest."""
    sizes = dict.fromkeys(symbols_of(formula), high)
    with suppress(OverflowError):
        exact = evaluate(formula, sizes)
        return bool(
            exact == evaluate(formula, {x: np.array([high]) for x in sizes}) and exact < 2**52
        )
    return False


def _run(plain: Plain, sizes: Any, nudge: int) -> Any:
    """The floats as a runtime computes them. `nudge` moves those that a library may get wrong."""
    if not isinstance(plain[0], str):
        slope, rest, bottom = plain
        return (slope * sizes + rest) / float(bottom) if slope else np.float64(rest / bottom)
    op, limit, *parts = plain
    dtype = np.float32 if limit == FLOAT32_EXACT else np.float64
    operands = [_run(part, sizes, nudge).astype(dtype, copy=False) for part in parts]
    if op in _STEPS:
        return _STEPS[op](*operands)
    (x,) = operands
    y = _LIBRARY_STEPS[op](x.astype(np.float64)).astype(dtype)
    if not nudge:
        return y
    moved = y + nudge * _ULPS * np.abs(np.spacing(y))
    if op == "log":  # of a power of two, it is the exponent times a constant
        mantissa, exponent = np.frexp(x)
        return np.where(mantissa == 0.5, (exponent - 1).astype(dtype) * dtype(math.log(2)), moved)
    root, square = (y, x) if op == "root" else (x, y)
    return np.where(root.astype(np.float64) ** 2 == square, y, moved)


def _value(guess: Fit, argument: Any) -> Any:
    if guess.function is None:
        return argument
    # Below 2 ** 52, doubles give both exactly.
    number = np.asarray(argument, np.float64)
    if guess.function == "isqrt":
        inner = np.where(number >= 0, np.floor(np.sqrt(np.abs(number))), np.nan)
    else:
        inner = np.where(number >= 1, np.frexp(number)[1] - 1, np.nan)
    return np.floor((inner + guess.shift) / guess.bottom)


def _guesses(trace: Trace, mode: str) -> Iterator[Fit]:
    """What exact arithmetic would give, with each constant read as the fraction that was meant."""
    ideal = Enclosure(lambda test: test is True, lambda size: size, lambda size: size)
    node, scale, shift = _without_constants(trace)
    if isinstance(node, Trace) and node.op in ("sqrt", "root", "log"):
        inner = ideal.of(node.operands[0])
        if isinstance(inner, Ratio):
            yield from _curves(node.op == "log", inner, scale, shift, mode)
        return
    rough = ideal.of(trace)
    yield Fit(over_cases(rough, lambda r: rounded(r.top, r.bottom, mode)))
    yield from map(Fit, ideal.bounds(trace, mode, []))


def _without_constants(node: Trace | Real) -> tuple[Trace | Real, float, float]:
    """An inner node, and the factor and the shift that give this one from it."""
    if isinstance(node, Real) or node.op not in ("cast", "add", "sub", "mul", "div"):
        return node, 1, 0
    if node.op == "cast":
        return _without_constants(node.operands[0])
    for place, other in enumerate(node.operands):
        if isinstance(other, Real) and isinstance(other.top, int) and other.top:
            number = other.top / other.bottom  # type: ignore[operator]
            inner, scale, shift = _without_constants(node.operands[1 - place])
            if node.op == "mul" or (node.op == "div" and place):
                factor = number if node.op == "mul" else 1 / number
                return inner, scale * factor, shift * factor
            if node.op == "add" or (node.op == "sub" and place):
                return inner, scale, shift + (number if node.op == "add" else -number)
    return node, 1, 0


def _curves(is_log: bool, x: Ratio, scale: float, shift: float, mode: str) -> Iterator[Fit]:
    """`floor((a*f(x) + c) / d)` is `(floor(a*f(x)) + c) // d`, and `a` moves into the argument."""
    factor = Fraction(scale * math.log(2) if is_log else scale).limit_denominator(_MOST_BOTTOM)
    offset = Fraction(shift + 0.5 * (mode == "rint")).limit_denominator(_MOST_BOTTOM)
    d = math.lcm(factor.denominator, offset.denominator)
    a, c = int(factor * d), int(offset * d)
    if a <= 0 or (is_log and a > _MOST_POWER):
        return
    top = math.prod([x.top] * a) if is_log else a * a * x.top
    bottom = math.prod([x.bottom] * a) if is_log else x.bottom
    function = "ilog2" if is_log else "isqrt"
    # A logarithm of less than 1 is negative, so the bottom's powers of two are taken out.
    while is_log and isinstance(bottom, int) and bottom % 2 == 0:
        bottom, c = bottom // 2, c - 1
    if mode != "ceil":
        yield Fit(rounded(top, bottom, "floor"), function, c, d)
    elif is_log:
        yield Fit(2 * rounded(top, bottom, mode) - 1, function, c + d - 1, d)
    else:
        yield Fit(rounded(top, bottom, mode) - 1, function, c + d, d)
