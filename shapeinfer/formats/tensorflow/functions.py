"""The functions of a graph's library, with their references as `node:port`."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import accumulate
from typing import Any

from shapeinfer.errors import ModelError
from shapeinfer.formats.tensorflow.nodes import Body, Index, node_of, tensor_name
from shapeinfer.formats.tensorflow.table import ADAPTERS


def body_of(function: Any, arguments: Mapping[str, Any], library: Mapping[str, Any]) -> Body:
    """`arguments` are the attributes of the call, to which those of the nodes may refer."""
    signature = function.signature
    parameters = [argument.name for argument in signature.input_arg]
    protos = {node.name: node for node in function.node_def}
    defaults = {a.name: a.default_value for a in signature.attr if a.HasField("default_value")}
    bound = {**defaults, **arguments}

    def resolve(reference: str) -> str:
        """Inside a function, a tensor goes by `node:output:index`."""
        if reference in parameters:
            return reference
        if reference.count(":") != 2:
            return tensor_name(reference)
        name, output, index = reference.split(":")
        ports = _first_ports(protos[name], library, bound) if name in protos else None
        if not index.isdecimal() or len(index) > 5 or (ports and output not in ports):
            raise ModelError(f"function {signature.name!r} reads {reference!r}, which is no tensor")
        if ports is None:
            return reference  # without a rule, the order of an op's outputs is unknown
        return f"{name}:{int(index) + ports.get(output, 0)}"

    nodes = [
        node_of(node, resolve, _bound(node.attr, bound) if signature.attr else None)
        for node in function.node_def
    ]
    names = [output.name for output in signature.output_arg]
    if missing := [name for name in names if name not in function.ret]:
        raise ModelError(f"function {signature.name!r} does not say what {missing[0]!r} is")
    results = [resolve(function.ret[name]) for name in names]
    effects = [f"{name}:0" for name in function.control_ret.values()]
    # TensorFlow does not run the other nodes, so they require nothing.
    return Body(signature.name, parameters, Index(nodes).ancestors(results + effects), results)


def _first_ports(
    node: Any, library: Mapping[str, Any], arguments: Mapping[str, Any]
) -> dict[str, int] | None:
    """The number of the first tensor of each named output."""
    if node.op in library:
        outputs = library[node.op].signature.output_arg
        return {output.name: number for number, output in enumerate(outputs)}
    if (entry := ADAPTERS.get(node.op)) is None:
        return {} if node.op == "Const" else None
    widths = entry.widths(_bound(node.attr, arguments) if any(entry.lists) else {})
    return dict(zip(entry.ports, accumulate(widths, initial=0)))


def _bound(attrs: Mapping[str, Any], arguments: Mapping[str, Any]) -> dict[str, Any]:
    return {name: arguments.get(value.placeholder, value) for name, value in attrs.items()}
