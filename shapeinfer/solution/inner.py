"""The tensors of branches, loop bodies and functions, each under a name of its own."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain, count

from shapeinfer.solution.scopes import Scope
from shapeinfer.solver.tensor import Tensor


def inner_tensors(main: Scope) -> dict[str, Tensor]:
    """A function's go by `CALL/NAME`. Others keep their name, unless an earlier tensor has it."""
    found: dict[str, Tensor] = {}
    prefixes = {main: ""}
    for scope in main.walk():
        if scope.parent is None or scope.holder is None:
            continue
        holder = scope.parent.label(scope.holder)
        is_call = any(scope.label(node) != node.label for node in scope.nodes[:1])
        prefixes[scope] = prefix = f"{holder}/" if is_call else prefixes[scope.parent]
        for name, tensor in () if scope.is_hidden else _own(scope):
            full = prefix + name
            if full in found or full in main:
                numbered = (f"{holder}/{number}/{name}" for number in count(2))
                spare = chain([f"{holder}/{name}"], numbered)
                full = next(other for other in spare if other not in found and other not in main)
            found[full] = tensor
    return found


def _own(scope: Scope) -> Iterator[tuple[str, Tensor]]:
    """What its nodes compute, and what a loop passes to its body. Other inputs are outer ones."""
    assert scope.parent is not None and scope.holder is not None
    is_inlined = scope.parent.taken(scope.holder) is scope
    passed = () if is_inlined else (n for n in scope.graph.inputs if n not in scope.holder.inputs)
    for name in chain(passed, scope.graph.computed()):
        if name in scope:
            yield name, scope.tensor(name)
