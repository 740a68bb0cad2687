"""The op table: which adapter spells a TensorFlow node in format-neutral ops."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from shapeinfer.graph import Op

if TYPE_CHECKING:
    from shapeinfer.formats.tensorflow.spelling import Spelling

# `adapter(node, *inputs)` adds ops to the node and returns its outputs. It raises
# NotImplementedError for a form of the op that has no rule.
Adapter = Callable[..., str | Sequence[str]]
_A = TypeVar("_A", bound=Adapter)


class Entry(NamedTuple):
    adapter: Adapter
    ports: tuple[str, ...]
    settings: tuple[int, ...]
    typed: tuple[int, str] | None


ADAPTERS: dict[str, Entry] = {}


def adapts(
    *op_types: str,
    ports: str = "",
    settings: tuple[int, ...] = (),
    typed: tuple[int, str] | None = (0, "T"),
) -> Callable[[_A], _A]:
    """Register an adapter.

    Args:
        ports: TensorFlow's names for the outputs, where it has several. Functions refer to them.
        settings: inputs, such as an axis, that the adapter gets as lists of ints.
        typed: an input, and the attribute that holds its dtype.
    """

    def register(adapter: _A) -> _A:
        for op_type in op_types:
            ADAPTERS[op_type] = Entry(adapter, tuple(ports.split()), settings, typed)
        return adapter

    return register


def adapts_plainly(ops: dict[str, Op], typed: tuple[int, str] | None = (0, "T")) -> None:
    """Register ops with one output that take the node's inputs, and that no attribute changes."""
    for op_type, op in ops.items():

        def adapter(node: Spelling, *inputs: str, op: Op = op) -> str:
            return node.add(op, *inputs)

        adapts(op_type, typed=typed)(adapter)
