"""Follow the elements of small tensors by running the op's own kernel on them."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from shapeinfer import limits
from shapeinfer.dims import Cond, Dim, Kind, Symbol, symbols_of
from shapeinfer.errors import ShapeInferError
from shapeinfer.graph import Array, Op
from shapeinfer.graph.facts import is_followed, pack
from shapeinfer.solver.tensor import Tensor
from shapeinfer.solver.waiting import AnyChange, Wait
from shapeinfer.solver.wrapping import Modular, as_stored, fitted

if TYPE_CHECKING:
    from shapeinfer.solver.agenda import Rules
    from shapeinfer.solver.solver import Solver

# What a kernel raises on elements that it needs as numbers, or that no run would accept.
_REFUSALS = (ShapeInferError, ArithmeticError, LookupError, TypeError, ValueError)


def follow(s: Solver, op: Op, inputs: list[Tensor | None], outputs: list[Tensor]) -> None:
    """Try once now; if more may be known later, try again beside the node's own rules."""
    pending = _attempt(s, op, inputs, outputs)
    if pending:
        s.agenda.promised.update(outputs)
        s.agenda.spawn(_retry(s, op, inputs, outputs, pending))


def _retry(
    s: Solver, op: Op, inputs: list[Tensor | None], outputs: list[Tensor], pending: AnyChange | None
) -> Rules:
    while pending:
        yield Wait((pending,), is_own=False)
        pending = _attempt(s, op, inputs, outputs)


def _attempt(
    s: Solver, op: Op, inputs: list[Tensor | None], outputs: list[Tensor]
) -> AnyChange | None:
    """Compute the outputs' values, or say what would make that possible."""
    present = [tensor for tensor in inputs if tensor is not None]
    for tensor in (*outputs, *present):
        dtype, shape = tensor.known.dtype, tensor.shape
        if tensor.known.content:
            return None
        if dtype is None or not isinstance(shape, tuple):
            return AnyChange([tensor], ())
        if formulas := [dim.symbols for dim in shape if not isinstance(dim, int)]:
            if all(any(x.kind >= Kind.VALUE for x in symbols) for symbols in formulas):
                return AnyChange((), formulas[0])
            return None
        if not is_followed(dtype, shape):  # type: ignore[arg-type]
            return None
    for tensor in present:
        if tensor.known.value is None and not s.can_name_elements(tensor):
            return AnyChange([tensor], ()) if _may_get_a_value(tensor) else None
    arrays: list[Any] = [
        t and (t.fact.value if t.known.value is not None else s.run_time_value(t)) for t in inputs
    ]
    symbolic = [a for a in arrays if a is not None and a.dtype.hasobject]
    if symbolic and any(tensor.size > limits.SYMBOLIC_ELEMENTS for tensor in outputs):
        return None
    try:
        if not symbolic and op.is_disputed(*arrays):
            return None
        with np.errstate(all="ignore"):
            if symbolic and _reads_magnitudes(op):
                arrays = [_as_stored(s, array, tensor) for array, tensor in zip(arrays, inputs)]
            results = op.values(s, *arrays) if symbolic else op.eval(*arrays)
        results = results if isinstance(results, tuple) else (results,)
        values = [_packed(s, result, tensor) for result, tensor in zip(results, outputs)]
    except _REFUSALS:
        unknowns = _open_symbols(symbolic)
        return AnyChange(present, unknowns) if unknowns else None
    for tensor, value in zip(outputs, values):
        s.equals(tensor.value, value)
    return None


def _reads_magnitudes(op: Op) -> bool:
    """An op whose kernel serves for formulas only moves, adds or multiplies them."""
    return type(op).values is not Op.values and not isinstance(op, Modular)


def _as_stored(s: Solver, array: Array | None, tensor: Tensor | None) -> Array | None:
    if array is None or tensor is None or not array.dtype.hasobject:
        return array
    return pack([as_stored(s, element, tensor) for element in array.flat], array.shape, None)


def _may_get_a_value(tensor: Tensor) -> bool:
    return not tensor.settled or tensor in tensor.solver.agenda.promised


def _packed(s: Solver, result: Any, tensor: Tensor) -> Array:
    array = result if isinstance(result, np.ndarray) else pack([result], (), None)
    if array.shape != tensor.shape:
        raise ValueError("the node is in conflict")
    if array.dtype.hasobject:
        return pack([_element(s, e, tensor) for e in array.flat], array.shape, tensor.known.dtype)
    return array.astype(tensor.known.dtype, copy=False)


def _element(s: Solver, element: Any, tensor: Tensor) -> Any:
    """A formula that is used twice in each step doubles, so one that grows too large is cut off."""
    element = s.simplify(element)
    if element is not None and tensor.known.dtype is not None and tensor.is_integer:
        element = fitted(s, element, tensor.known.dtype)
    if isinstance(element, Dim | Cond) and element.weight > limits.ELEMENT_SIZE:
        if isinstance(element, Dim) and s.knowledge.ranges.of(element)[0] >= 0:
            return s.as_dim(element)
        element = None
    return s.run_time_element(tensor) if element is None else element


def _open_symbols(arrays: list[Array]) -> list[Symbol]:
    return [x for a in arrays for e in a.flat for x in symbols_of(e) if x.kind >= Kind.VALUE]
