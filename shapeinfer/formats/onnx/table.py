"""The op table: which adapter turns an ONNX node into an op, by domain, type and opset."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

from shapeinfer.graph import Op

if TYPE_CHECKING:
    from shapeinfer.formats.onnx.node import OnnxNode


class Wired(NamedTuple):
    """An op whose inputs are not the node's own, in order.

    Each of `inputs` is the position of one of the node's inputs, None for an absent one, or a
    `Constant` or numpy array, as for an attribute that a later opset made an input.
    """

    op: Op
    inputs: tuple[Any, ...]


Adapter = Callable[["OnnxNode"], Op | Wired]
ADAPTERS: dict[tuple[str, str], dict[int, Adapter]] = {}


def adapts(*op_types: str, domain: str = "", since: int = 1) -> Callable[[Adapter], Adapter]:
    """Register an adapter, which serves from opset `since` until the next one's."""

    def register(adapter: Adapter) -> Adapter:
        for op_type in op_types:
            ADAPTERS.setdefault((domain, op_type), {})[since] = adapter
        return adapter

    return register


def adapts_plainly(ops: dict[str, Op], domain: str = "", since: int = 1) -> None:
    """Register ops that no attribute changes."""
    for op_type, op in ops.items():
        adapts(op_type, domain=domain, since=since)(lambda node, op=op: op)  # type: ignore[misc]


def find_adapter(domain: str, op_type: str, opset: int) -> Adapter | None:
    versions = ADAPTERS.get((domain, op_type), {})
    since = max((version for version in versions if version <= opset), default=None)
    return None if since is None else versions[since]
