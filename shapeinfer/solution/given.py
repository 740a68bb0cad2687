"""The values that the options give to inputs, as assumptions."""

from __future__ import annotations

from shapeinfer.graph import Array
from shapeinfer.solution.entries import Assumed, SymbolEntry
from shapeinfer.solver.inference import Inference

_MOST_ELEMENTS = 16


def given_values(inference: Inference) -> tuple[list[Assumed], dict[str, SymbolEntry]]:
    """With a declared symbol for each integer or bool. Conditions cannot speak of floats."""
    found, symbols = [], {}
    for name, value in inference.values.items():
        equations = []
        is_short = value.size <= _MOST_ELEMENTS
        for index, element in enumerate(value.flat if value.dtype.kind in "biu" else ()):
            if is_short:
                what = "value" if value.size == 1 else f"value{index}"
                symbol = inference.symbols.dim_name(name, what)
                symbols[symbol] = SymbolEntry("declared", tensor=name)
                equations.append(f"{symbol} == {int(element)}")
        shown = _typed(value.reshape(()) if value.size == 1 else value) if is_short else "as given"
        reason = f"{name} is {shown}"
        found.append(Assumed(" and ".join(equations) or "True", "option", reason=reason))
    return found, symbols


def _typed(value: Array) -> str:
    return f"[{', '.join(map(_typed, value))}]" if value.ndim else str(value[()]).lower()
