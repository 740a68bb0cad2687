"""Ops that users declare."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import TypeVar

from shapeinfer.errors import OptionError
from shapeinfer.formats.onnx.node import OnnxNode
from shapeinfer.formats.onnx.table import adapts, beyond_the_spec, load_all
from shapeinfer.graph import Op

_OpClass = TypeVar("_OpClass", bound=type[Op])


def custom_op(op_type: str, domain: str = "", since: int = 1) -> Callable[[_OpClass], _OpClass]:
    """Register an `Op` class for the ONNX nodes of this type and domain, from opset `since` on.

    The class is called with the node's attributes that its parameters name.
    """

    def register(op_class: _OpClass) -> _OpClass:
        if not (isinstance(op_class, type) and issubclass(op_class, Op)):
            raise OptionError(f"the custom op {op_type!r} must be a subclass of shapeinfer.Op")
        parameters = inspect.signature(op_class).parameters.values()

        def adapter(node: OnnxNode) -> Op:
            wanted = (p for p in parameters if p.name in node.attributes or p.default is p.empty)
            return op_class(**{p.name: node.attr(p.name) for p in wanted})

        load_all()  # or a built-in family that loads later would replace it
        own_domain = "" if domain == "ai.onnx" else domain
        adapts(op_type, domain=own_domain, since=since)(adapter)
        beyond_the_spec(op_type, attributes=None, domain=own_domain)
        return op_class

    return register
