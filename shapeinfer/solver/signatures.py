"""Apply the dtype constraints that a format's spec gives a node."""

from __future__ import annotations

from typing import TYPE_CHECKING

from shapeinfer.graph import BLANK, Signature, TypeGroup, dtype_name
from shapeinfer.solver.unify import set_dtype

if TYPE_CHECKING:
    from shapeinfer.solver.agenda import Step
    from shapeinfer.solver.solver import Solver


def apply_signature(s: Solver, signature: Signature, step: Step) -> None:
    inputs, outputs = step.inputs, step.outputs
    for group in signature.groups:
        if _is_plainly_met(s, group, step):
            continue
        tensors = [t for i in group.inputs if i < len(inputs) and (t := inputs[i])]
        tensors += [outputs[i] for i in group.outputs if i < len(outputs)]
        if not tensors or [tensor for tensor in tensors if tensor.known.content]:
            continue
        first = tensors[0]
        if first.known.dtype is None:
            first = next((t for t in tensors if t.known.dtype is not None), first)
        dtype = first.known.dtype
        if dtype is None and len(group.allowed) == 1:
            s.equals(first.dtype, next(iter(group.allowed)))
        elif dtype is not None and group.allowed and dtype not in group.allowed:
            names = sorted(map(dtype_name, group.allowed))
            choice = f"one of {', '.join(names)}" if len(names) > 1 else names[0]
            s.require(False, "{} must be {}, and is {}", first, choice, dtype)
            continue
        for tensor in tensors:
            mine, theirs = tensor.known.dtype, first.known.dtype
            if mine is None or theirs is None:
                s.equals(tensor.dtype, first.dtype)
            elif mine != theirs:
                s.require(
                    False,
                    "{} is {} and {} is {}, but their dtypes must agree",
                    first,
                    theirs,
                    tensor,
                    mine,
                )


def _is_plainly_met(s: Solver, group: TypeGroup, step: Step) -> bool:
    """The usual case: the inputs have one allowed dtype, which blank outputs then get."""
    inputs, dtype = step.inputs, None
    for position in group.inputs:
        if position < len(inputs) and (tensor := inputs[position]):
            own = tensor.known.dtype
            if own is None or (dtype is not None and own is not dtype):
                return False
            dtype = own
    if dtype is None or dtype not in group.allowed:
        return False
    for position in group.outputs:
        if position >= len(step.outputs) or step.outputs[position].known is not BLANK:
            return False
        set_dtype(s, step.outputs[position], dtype)
    return True
