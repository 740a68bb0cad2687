"""The op table: which adapter spells a TensorFlow node in format-neutral ops."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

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
    lists: tuple[str, ...]  # for each port, the attribute that has an entry for each of its tensors

    def widths(self, attrs: Mapping[str, Any]) -> list[int]:
        """How many tensors each port holds."""
        return [
            (len(attrs[name].list.type) if name in attrs else 0) if name else 1
            for name in self.lists
        ]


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
            `name*attribute` is a list, with a tensor for each dtype in that attribute.
        settings: inputs, such as an axis, that the adapter gets as lists of ints.
        typed: an input, and the attribute that holds its dtype.
    """

    parts = [port.partition("*") for port in ports.split()]
    names, lists = tuple(part[0] for part in parts), tuple(part[2] for part in parts)

    def register(adapter: _A) -> _A:
        for op_type in op_types:
            ADAPTERS[op_type] = Entry(adapter, names, settings, typed, lists)
        return adapter

    return register


def adapts_plainly(ops: dict[str, Op], typed: tuple[int, str] | None = (0, "T")) -> None:
    """Register ops with one output that take the node's inputs, and that no attribute changes."""
    for op_type, op in ops.items():

        def adapter(node: Spelling, *inputs: str, op: Op = op) -> str:
            return node.add(op, *inputs)

        adapts(op_type, typed=typed)(adapter)
