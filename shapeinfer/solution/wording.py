"""Turn the solver's records into words."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from shapeinfer.dims import Cond, Dim, Kind, symbols_of
from shapeinfer.graph import Fact, MapOf, OptionalOf, SequenceOf, dtype_name
from shapeinfer.solver.inference import Inference, LabelFormula
from shapeinfer.solver.records import Deduction
from shapeinfer.solver.tensor import Tensor
from shapeinfer.words import flag, typed_dims

Valuation = Callable[[Any], Any]
_LONGEST_FORMULA = 100  # characters
_CONTAINERS: dict[type, str] = {SequenceOf: "sequence", OptionalOf: "optional", MapOf: "map"}


def reason_of(deduction: Deduction, valued: Valuation | None = None) -> str:
    """`valued` gives a formula's value, which is then shown beside it."""
    first, *rest = deduction.reason.split("{}", len(deduction.involved))
    return first + "".join(
        _brief(thing, valued) + text for thing, text in zip(deduction.involved, rest)
    )


def plain_reason(deduction: Deduction) -> str:
    """Without the sizes, where one of them has no name and would show as `?`."""
    if not any("?" in phrase(x) for x in deduction.involved if not isinstance(x, Tensor)):
        return reason_of(deduction)
    head = deduction.reason.partition(": ")[0]
    node = deduction.step and deduction.step.public.node
    if "{}" not in head or not node:
        return head
    return f"{node.op_type} may reject what it gets"


def _brief(thing: Any, valued: Valuation | None) -> str:
    """A formula that would drown its sentence goes by its value, or by its first terms."""
    if isinstance(thing, tuple | list):
        return f"[{', '.join(_brief(part, valued) for part in thing)}]"
    text = phrase(thing, valued)
    if not isinstance(thing, Dim | Cond) or len(text) <= _LONGEST_FORMULA:
        return text
    value = valued(thing) if valued else thing
    return str(value) if isinstance(value, int) else f"{text[: _LONGEST_FORMULA // 2]} ..."


def phrase(thing: Any, valued: Valuation | None = None) -> str:
    if isinstance(thing, Tensor):
        return thing.name
    if isinstance(thing, np.dtype):
        return dtype_name(thing)
    if isinstance(thing, tuple | list):
        return f"[{', '.join(phrase(part, valued) for part in thing)}]"
    if isinstance(thing, Fact):
        return str(thing.map_sizes(lambda size: size if is_named(size) else None))
    if isinstance(thing, Dim | Cond):
        value = valued(thing) if valued else thing
        if not is_named(thing):
            return str(value) if is_named(value) else "?"
        return f"{thing} = {value}" if isinstance(value, int) else str(thing)
    return "?" if thing is None else str(thing)


def as_range(conditions: Sequence[str]) -> str:
    """Conditions that all hold, with `n >= 9` and `n <= 408` as `9 <= n <= 408`."""
    texts = dict.fromkeys(conditions, "")
    for low in conditions:
        found = re.fullmatch(r"([^<>=]+) >= (\d+)", low)
        highs = (c for c in texts if found and re.fullmatch(rf"{re.escape(found[1])} <= \d+", c))
        if found and (high := next(highs, None)):
            texts[low] = f"{found[2]} <= {high}"
            del texts[high]
    return " and ".join(both or text for text, both in texts.items())


def container_of(fact: Fact) -> str:
    """Empty for a tensor."""
    return _CONTAINERS.get(type(fact.content), "")


def is_named(formula: Any) -> bool:
    return all(s.kind is Kind.INPUT or not s.name.startswith("_") for s in symbols_of(formula))


def sizes_in(things: Sequence[Any]) -> list[Any]:
    """The sizes that a deduction involves, those inside shapes included."""
    flat = (part for t in things for part in (t if isinstance(t, tuple | list) else [t]))
    return [part for part in flat if isinstance(part, int | Dim)]


def label_hint(inference: Inference, formula: LabelFormula) -> str:
    dims = list(inference.inputs[formula.tensor].shape or ())
    dims[formula.axis] = None
    typed = typed_dims(dims)
    return (
        f"the label {formula.label!r} of input {formula.tensor} is read as a formula; if it is "
        f"wrong, pass {flag('input', f'{formula.tensor}={typed}')}"
    )
