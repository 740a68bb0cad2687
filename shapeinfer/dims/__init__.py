"""Symbolic integer formulas: normal form, bounds, parsing and printing."""

from shapeinfer.dims.expr import (  # isort: skip  (the other modules need it complete)
    Cond,
    Dim,
    Kind,
    Size,
    Symbol,
    SymbolTable,
    Test,
    as_size,
    bare_symbol,
    is_on_inputs,
    product,
    same,
    symbols_of,
    total,
)
from shapeinfer.dims.closed import Closed, is_determined
from shapeinfer.dims.division import ceil_div, trunc_div
from shapeinfer.dims.extrema import clamp, maximum, minimum
from shapeinfer.dims.intervals import bounds
from shapeinfer.dims.logic import all_of, any_of, choose, implies, negate
from shapeinfer.dims.parser import parse, parse_size, parse_test
from shapeinfer.dims.reals import Real
from shapeinfer.dims.rewrite import evaluate, substitute

__all__ = [
    "Closed",
    "Cond",
    "Dim",
    "Kind",
    "Real",
    "Size",
    "Symbol",
    "SymbolTable",
    "Test",
    "all_of",
    "any_of",
    "as_size",
    "bare_symbol",
    "bounds",
    "ceil_div",
    "choose",
    "clamp",
    "evaluate",
    "implies",
    "is_determined",
    "is_on_inputs",
    "maximum",
    "minimum",
    "negate",
    "parse",
    "parse_size",
    "parse_test",
    "product",
    "same",
    "substitute",
    "symbols_of",
    "total",
    "trunc_div",
]
