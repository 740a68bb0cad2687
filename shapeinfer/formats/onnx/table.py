"""The op table: which adapter turns an ONNX node into an op, by domain, type and opset."""

from __future__ import annotations

import functools
import importlib
import pkgutil
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from shapeinfer.formats.onnx import adapters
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


_COMMON_FAMILIES = (
    "shaping", "arithmetic", "indexing", "reductions", "linalg", "activations", "normalization",
    "windows", "resizing", "control_flow", "quantization", "recurrent",
)  # fmt: skip

Adapter = Callable[["OnnxNode"], Op | Wired]
_A = TypeVar("_A", bound=Adapter)
ADAPTERS: dict[tuple[str, str], dict[int, Adapter]] = {}
# Ops that have a rule in a domain of ONNX even where they have no schema, with their attributes.
# A node with others is some plugin of the same name. None admits all.
BEYOND_THE_SPEC: dict[tuple[str, str], frozenset[str] | None] = {}


def adapts(*op_types: str, domain: str = "", since: int = 1) -> Callable[[_A], _A]:
    """Register an adapter, which serves from opset `since` until the next one's."""

    def register(adapter: _A) -> _A:
        for op_type in op_types:
            ADAPTERS.setdefault((domain, op_type), {})[since] = adapter
        return adapter

    return register


def beyond_the_spec(*op_types: str, attributes: str | None, domain: str = "") -> None:
    names = None if attributes is None else frozenset(attributes.split())
    BEYOND_THE_SPEC.update(((domain, op_type), names) for op_type in op_types)


def adapts_plainly(ops: dict[str, Op], domain: str = "", since: int = 1) -> None:
    """Register ops that no attribute changes."""
    for op_type, op in ops.items():
        adapts(op_type, domain=domain, since=since)(lambda node, op=op: op)


@functools.cache
def families() -> list[str]:
    """The modules of adapters, those that most models need first."""
    found = [module.name for module in pkgutil.iter_modules(adapters.__path__)]
    return [f"{adapters.__name__}.{name}" for name in dict.fromkeys([*_COMMON_FAMILIES, *found])]


@functools.cache
def load_all() -> None:
    for module in families():
        importlib.import_module(module)


def find_adapter(domain: str, op_type: str, opset: int) -> Adapter | None:
    """Until `load_all` is called, families are imported only as far as needed."""
    for module in () if load_all.cache_info().currsize else families():
        if (domain, op_type) in ADAPTERS:
            break
        importlib.import_module(module)
    versions = ADAPTERS.get((domain, op_type), {})
    begun = [version for version in versions if version <= opset]
    return versions[max(begun)] if begun else None
