"""From a float that is made of sizes to an integer: a formula where one is exact, else bounds."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from shapeinfer.dims import (
    Dim,
    Real,
    Size,
    Test,
    all_of,
    bare_symbol,
    choose,
    evaluate,
    maximum,
    minimum,
    same,
    symbols_of,
)
from shapeinfer.dims.closed import MOST_EXPONENT, Closed
from shapeinfer.dims.enclosures import Enclosure, rounded
from shapeinfer.dims.extrema import extremum
from shapeinfer.dims.fitting import fit, source_of, value_at, value_of
from shapeinfer.dims.reals import LEAST_USEFUL_SIZE, InexactError, Precision
from shapeinfer.dims.traces import Trace
from shapeinfer.solver.waiting import Wait

if TYPE_CHECKING:
    from shapeinfer.solver.agenda import Rules
    from shapeinfer.solver.solver import Solver

EITHER_WAY = "a float product is rounded, and runtimes may round it either way"
_BOUNDED = "floats are rounded on the way, and no exact formula was found"
_CLOSED = {
    "isqrt": "the square root of a size",
    "ilog2": "the binary logarithm of a size",
    "pow2": "a power of two",
}


def whole(s: Solver, number: Real, up: bool = False) -> Size:
    """The float rounded down, or up, listing the sizes up to which that is exact."""
    mode = "ceil" if up else "floor"
    if number.precision is Precision.APPROXIMATE and number.trace:
        return _traced(s, number.trace, mode)
    s.rely_on(number)
    size: Size = s.simplify(-(-number).floor() if up else number.floor())
    if number.precision is not Precision.APPROXIMATE:
        return size
    if not s.proves(number.top >= 0):
        raise InexactError
    return s.rounded_dim(size - 1, size + 1, EITHER_WAY)


def disputed_product(s: Solver, size: Size, scale: Real, limit: int) -> Size:
    """`floor(size * scale)`, in whichever float type from `limit` on a runtime multiplies."""
    trace = Trace.of("mul", limit, Trace.of("cast", limit, Real(size)), scale)
    return _between(s, trace, "floor", EITHER_WAY)


def is_negative(s: Solver, number: Real) -> Test:
    if number.precision is not Precision.APPROXIMATE or not number.trace:
        negative: Test = s.simplify(number.top < 0)
        return negative
    if _has_sign(s, number.trace, 0):
        return False
    return _traced(s, number.trace, "floor") < 0


def is_positive(s: Solver, number: Real) -> bool:
    """Whether that is proven of a float that is no exact fraction."""
    return _has_sign(s, number.trace or number, 1)


def closed(s: Solver, function: str, argument: Size) -> Size:
    """The symbol for a function of `Closed`. The argument must be one that it is defined for."""
    formula = Closed(function, argument := s.simplify(argument))
    if not isinstance(argument, Dim):
        number: int = formula.at(argument)
        return number
    if (key := (function, argument)) not in s._named:
        s._named[key] = dim = s.rounded_dim(*_ends(s, formula), _CLOSED[function])
        symbol = bare_symbol(dim)
        assert symbol is not None
        symbol.formula = formula
        if function == "isqrt":
            s.knowledge.learn(all_of(dim * dim <= argument, argument <= dim * (dim + 2)))
        s.agenda.spawn(_once_known(s, dim, formula))
    named: Size = s.simplify(s._named[key])
    return named


def power_of_two(s: Solver, exponent: Size) -> Size:
    """`2 ** exponent`, for an exponent from 0 to `MOST_EXPONENT`."""
    exponent = s.simplify(exponent)
    offset = exponent.const if isinstance(exponent, Dim) else 0
    if abs(offset) > MOST_EXPONENT or not s.proves(exponent >= offset):
        return closed(s, "pow2", exponent)
    power = closed(s, "pow2", exponent - offset)
    return power * (1 << offset) if offset >= 0 else power // (1 << -offset)


def _ends(s: Solver, formula: Closed) -> tuple[Size, Size]:
    x, least = formula.argument, int(max(s.knowledge.bounds(formula.argument)[0], 0))
    if formula.function == "isqrt":
        return math.isqrt(least), x
    if formula.function == "ilog2":
        return formula.at(least), minimum(x - 1, MOST_EXPONENT)
    inner = (symbol := bare_symbol(x)) and symbol.formula
    if inner and inner.function == "ilog2":
        return inner.argument // 2 + 1, inner.argument
    return formula.at(least), 1 << MOST_EXPONENT


def _once_known(s: Solver, dim: Size, formula: Closed) -> Rules:
    number = formula.at((yield Wait((formula.argument,), is_own=False)))
    _settle(s, dim, number)


def _settle(s: Solver, dim: Size, number: int) -> None:
    """This is no demand of the node's, unless other nodes have made it false."""
    if not s.knowledge.learn(dim == number):
        s.require(False, "rounding gives {}, which later nodes cannot take", number)


def _traced(s: Solver, node: Trace | Real, mode: str) -> Size:
    if isinstance(node, Real):
        s.rely_on(node)
        return rounded(s.simplify(node.top), node.bottom, mode)
    inner = node.operands[0]
    if node.op == "rint" or (node.op == "cast" and _is_wider(node, inner)):
        return _traced(s, inner, "rint" if node.op == "rint" else mode)
    if node.op in ("min", "max") and any(isinstance(part, Real) for part in node.operands):
        return extremum(node.op == "max", [_traced(s, part, mode) for part in node.operands])
    exact = _fitted(s, node, mode)
    return _between(s, node, mode, _BOUNDED) if exact is None else exact


def _is_wider(cast: Trace, inner: Trace | Real) -> bool:
    return isinstance(inner, Trace) and inner.limit <= cast.limit


def _fitted(s: Solver, trace: Trace, mode: str) -> Size | None:
    if (found := source_of(trace, s.simplify)) is None:
        return value_of(trace, mode, s.simplify)
    source, plain = found
    low, high = s.knowledge.bounds(source)
    low = max([low, *(least for least in (0, 1) if low < least and s.proves(source >= least))])
    best = fit(source, plain, mode, int(low), high) if low >= -1024 else None
    at_zero = value_at(plain, mode, 0) if best is None and low == 0 else None
    if at_zero is not None:  # a root that is rounded up has its formula only from 1 on
        best = fit(maximum(source, 1), plain, mode, 1, high)
    if best is None:
        return None
    _rely_on(s, trace, [source <= best.most])
    size = closed(s, best.function, best.argument) if best.function else best.argument
    exact: Size = s.simplify((size + best.shift) // best.bottom)
    return exact if at_zero is None else choose(s.simplify(source >= 1), exact, at_zero)


def _between(s: Solver, trace: Trace, mode: str, note: str) -> Size:
    """The same steps on the same sizes give the same result, and so one symbol."""
    if (key := (mode, note, _key(s, trace))) not in s._named:
        enclosure = Enclosure(s.proves, s.simplify, lambda size: closed(s, "isqrt", size))
        provisos: list[Test] = []
        low, high = enclosure.bounds(trace, mode, provisos)
        if same(low, high) and all(map(_is_mild, provisos)):
            _rely_on(s, trace, provisos)
            return high
        _rely_on(s, trace, [])
        low, high = enclosure.bounds(trace, mode)
        if not s.proves(low >= 0) and not _has_sign(s, trace, 0):
            least = minimum(low, 0)  # a symbol is never negative
            return least + s.rounded_dim(s.simplify(low - least), s.simplify(high - least), note)
        s._named[key] = dim = s.rounded_dim(low, high, note)
        if note is _BOUNDED:
            s.agenda.spawn(_once_computed(s, dim, trace, mode))
    named: Size = s.simplify(s._named[key])
    return named


def _is_mild(test: Test) -> bool:
    """Whether it holds at sizes that are large enough to be of use."""
    return bool(evaluate(test, dict.fromkeys(symbols_of(test), LEAST_USEFUL_SIZE)))


def _once_computed(s: Solver, dim: Size, trace: Trace, mode: str) -> Rules:
    yield Wait(([leaf.top for leaf in trace.leaves],), is_own=False)
    if (number := value_of(trace, mode, s.simplify)) is not None:
        _settle(s, dim, number)


def _key(s: Solver, node: Trace | Real) -> tuple[Any, ...]:
    if isinstance(node, Real):
        return s.simplify(node.top), node.bottom
    return node.op, node.limit, *(_key(s, operand) for operand in node.operands)


def _rely_on(s: Solver, trace: Trace, provisos: Iterable[Test]) -> None:
    inherited = (test for leaf in trace.leaves for test in leaf.provisos)
    s.rely_on(Real(0, provisos=tuple(dict.fromkeys((*inherited, *provisos)))))


def _has_sign(s: Solver, node: Trace | Real, least: int) -> bool:
    """Whether it is proven to be positive (`least` is 1), or not negative (0)."""
    if isinstance(node, Real):
        return s.proves(node.top >= least)
    if node.op in ("sub", "log") or (node.op == "rint" and least):
        return False
    each = (_has_sign(s, operand, least) for operand in node.operands)
    return any(each) if node.op == "max" else all(each)
