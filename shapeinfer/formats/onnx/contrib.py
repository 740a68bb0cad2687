"""How onnxruntime's own ops enter the op table. The onnx package has no schema for them."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from shapeinfer.errors import ModelError
from shapeinfer.formats.onnx.node import OnnxNode
from shapeinfer.formats.onnx.table import Adapter, Wired, adapts, beyond_the_spec
from shapeinfer.graph import Graph, Op
from shapeinfer.ops.calls import Call, Deferred
from shapeinfer.ops.sources import Unknown

DOMAIN = "com.microsoft"
_A = TypeVar("_A", bound=Adapter)


def contrib(*op_types: str, inputs: int | None = None, domain: str = DOMAIN) -> Callable[[_A], _A]:
    """Register an adapter for nodes of at most so many inputs, or as many as its op takes.

    These ops gain inputs and outputs without a new opset, so a node with more is not malformed:
    it is of a later release, and has no rule.
    """

    beyond_the_spec(*op_types, attributes=None, domain=domain)

    def register(adapter: _A) -> _A:
        @adapts(*op_types, domain=domain)
        def guarded(node: OnnxNode) -> Op | Wired:
            found = adapter(node)
            arity = (found.op if isinstance(found, Wired) else found).arity
            most = inputs or (len(node.inputs) if arity.more_inputs else len(arity.required))
            more_outputs = len(node.outputs) > arity.outputs and not arity.more_outputs
            if any(node.inputs[most:]) or more_outputs:
                return without_rule(node)
            return found

        return adapter

    return register


def without_rule(node: OnnxNode) -> Op:
    return Unknown(f"{node.proto.domain}.{node.op_type}".removeprefix("."))


def once_known(
    node: OnnxNode, settings: Iterable[int], operands: Sequence[int], make: Callable[..., Op | None]
) -> Op | Wired:
    """The op that `make` gives for the numbers in the inputs `settings`, on those in `operands`."""
    settings, name, outputs = tuple(settings), node.op_type, len(node.outputs)
    present = [node.has_input(position) for position in operands]
    if not all(map(node.has_input, settings)):
        return without_rule(node)

    @functools.cache
    def spell(numbers: tuple[tuple[int, ...], ...]) -> Graph | None:
        try:
            op = make(*numbers)
        except (LookupError, ValueError) as error:
            raise ModelError(f"{name} cannot take {numbers}") from error
        if op is None:
            return None
        body = Graph(name)
        names = [body.input(f"input {position + 1}") for position in operands]
        body.outputs = body.add(
            op, [n if there else "" for n, there in zip(names, present)], outputs
        )
        return body

    return Wired(Deferred(name, len(settings), spell), (*settings, *operands))


def count(node: OnnxNode, name: str, default: int | None = None, least: int = 1) -> int:
    """An integer attribute with a lower limit."""
    value = node.attr(name) if default is None else node.attr(name, default)
    if not isinstance(value, int) or value < least:
        raise ValueError(f"{name} must be an integer of at least {least}, and is {value!r}")
    return value


class Spelling:
    """A node as a small graph of other ops. `inputs` has the names of its inputs, by position."""

    def __init__(self, node: OnnxNode, least_inputs: int) -> None:
        self._body = Graph(node.op_type)
        positions = range(max(len(node.inputs), least_inputs))
        self.inputs = [self._body.input(f"input {position + 1}") for position in positions]
        self.add = self._body.add

    def giving(self, *outputs: str) -> Op:
        self._body.outputs = list(outputs)
        return Call(self._body, hidden=True)
