"""The exact value of a rounded symbol: a function that formulas cannot hold."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from shapeinfer.dims import printer, rewrite
from shapeinfer.dims.expr import Size, Symbol, bare_symbol, symbols_of

MOST_EXPONENT = 62  # of a power of two that is a size

# Arguments are clamped, as sizes outside the assumptions can be anything.
_FUNCTIONS: dict[str, Callable[[int], int]] = {
    "isqrt": lambda x: math.isqrt(max(x, 0)),
    "ilog2": lambda x: max(x, 1).bit_length() - 1,
    "pow2": lambda x: 1 << min(max(x, 0), MOST_EXPONENT),
}


@dataclass(frozen=True, eq=False)
class Closed:
    """`isqrt(argument)` or `ilog2(argument)`, both rounded down, or `2 ** argument`."""

    function: str  # "isqrt", "ilog2" or "pow2"
    argument: Size

    @property
    def symbols(self) -> tuple[Symbol, ...]:
        """Those that its text names."""
        return self._inner.symbols if self._inner else symbols_of(self.argument)

    def at(self, argument: Any) -> Any:
        """The function of an integer, or of each in an array."""
        function = _FUNCTIONS[self.function]
        if isinstance(argument, np.ndarray):
            return np.frompyfunc(function, 1, 1)(argument.astype(object)).astype(argument.dtype)
        return function(int(argument))

    def evaluate(self, sizes: Mapping[Symbol, Any]) -> Any:
        return self.at(rewrite.evaluate(self.argument, sizes))

    @property
    def _inner(self) -> Closed | None:
        symbol = bare_symbol(self.argument)
        return symbol.formula if symbol and self.function == "pow2" else None

    def __str__(self) -> str:
        text = printer.show(self.argument)
        if self.function != "pow2":
            return f"{self.function}({text})"
        return f"2 ** {self._inner or (text if text.isidentifier() else f'({text})')}"


def is_determined(formula: object, by: Callable[[Symbol], bool]) -> bool:
    """Whether each symbol passes the test, or has a formula of such symbols."""
    return all(
        by(symbol) or (symbol.formula is not None and is_determined(symbol.formula.argument, by))
        for symbol in symbols_of(formula)
    )
