"""What a rule can wait for, and whether it is there yet."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from shapeinfer import limits
from shapeinfer.dims import Cond, Dim, Symbol, symbols_of
from shapeinfer.solver.tensor import OpenShape, Part, Tensor

if TYPE_CHECKING:
    from shapeinfer.solver.solver import Solver


class Wait(NamedTuple):
    items: tuple[Any, ...]
    is_own: bool = True  # the node's rules wait, and not a helper that works beside them
    meanwhile: Callable[[], object] | None = None  # states what holds in any case, if it must wait


class Blocked(NamedTuple):
    """A wait that is not over: what is missing, and whose change is worth another look."""

    what: str  # "rank", "size", "condition", "fact", "change", or a `Part.what`
    tensors: Sequence[Tensor] = ()
    symbols: Sequence[Symbol] = ()
    formula: Dim | Cond | None = None


class AnyChange:
    """Over as soon as one of these tensors or symbols has changed."""

    def __init__(self, tensors: Sequence[Tensor], symbols: Sequence[Symbol]) -> None:
        self.blocked: Blocked | None = Blocked("change", tensors, symbols)


def poll(s: Solver, wait: Wait) -> Any:
    """The awaited things, or a `Blocked`."""
    answers = _each(s, wait.items)
    if isinstance(answers, Blocked):
        return answers
    return answers[0] if len(answers) == 1 else answers


def _each(s: Solver, items: Sequence[Any]) -> Any:
    answers = []
    for item in items:
        answers.append(answer := _one(s, item))
        if isinstance(answer, Blocked):
            return answer
    return answers


def _one(s: Solver, item: Any) -> Any:
    if isinstance(item, Part):
        return _part(s, *item)
    if isinstance(item, tuple):
        return tuple(map(s.simplify, item))
    if isinstance(item, list):
        return _each(s, item)
    if isinstance(item, OpenShape):
        known = item.tensor.known.shape is not None
        return item.tensor.shape if known else Blocked("rank", [item.tensor])
    if isinstance(item, Dim | Cond):
        formula = s.simplify(item)
        if isinstance(formula, Dim | Cond):
            what = "size" if isinstance(formula, Dim) else "condition"
            return Blocked(what, (), formula.symbols, formula)
        return formula
    if isinstance(item, Tensor):
        fact = item.known
        if fact.content is None and (fact.shape is None or fact.dtype is None):
            return Blocked("dtype" if fact.shape is not None else "rank", [item])
        return item.fact
    if isinstance(item, AnyChange):
        blocked, item.blocked = item.blocked, None
        return blocked
    return item


def _part(s: Solver, tensor: Tensor, what: str) -> Any:
    if what in ("dtype", "content"):
        found = getattr(tensor.fact if what == "content" else tensor.known, what)
        return Blocked(what, [tensor]) if found is None else found
    value = tensor.known.value
    if value is None or value.dtype.hasobject:
        value = tensor.fact.value
    if what in ("constant", "ints"):
        if value is None or value.dtype.hasobject:
            elements = () if value is None else value.flat
            return Blocked(what, [tensor], [x for e in elements for x in symbols_of(e)])
        return value if what == "constant" else [int(element) for element in value.flat]
    if value is None:
        value = s.run_time_value(tensor)
    if value is not None:
        return value if what == "value" else value.ravel().tolist()
    if tensor.known.shape is None:
        return Blocked(what, [tensor])
    size = tensor.size
    is_float = tensor.known.dtype is not None and tensor.settled
    if what == "elements" and is_float and isinstance(size, int) and size <= limits.RANK:
        return [None] * size
    return Blocked(what, [tensor], symbols_of(size))
