"""The bytes of one value, and of all that a model stores."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator

import ml_dtypes

from shapeinfer.dims import Size, ceil_div, product, same, total
from shapeinfer.graph import STRING, Constant, DType, Fact, Graph, OptionalOf, SequenceOf
from shapeinfer.ops.bodies import bodies_of
from shapeinfer.ops.containers.variables import Variable
from shapeinfer.ops.sources import Const


@functools.cache
def _bits(dtype: DType) -> int:
    """Files and runtimes pack the types of less than a byte, to which numpy gives a whole one."""
    if dtype.itemsize > 1 or dtype.kind == "b":
        return 8 * dtype.itemsize
    return int((ml_dtypes.iinfo if "int" in dtype.name else ml_dtypes.finfo)(dtype).bits)


def bytes_of(fact: Fact) -> Size | None:
    """None where a dim is not known, and for strings and maps."""
    content = fact.content
    if isinstance(content, OptionalOf):
        return 0 if content.present is False else bytes_of(content.element)
    if isinstance(content, SequenceOf):
        if content.blank or same(content.length, 0):
            return 0
        parts = [bytes_of(item) for item in content.items or [content.element]]
        known = [part for part in parts if part is not None]
        if len(known) < len(parts) or content.length is None:
            return None
        return total(known) if content.items else known[0] * content.length
    dims = [dim for dim in fact.shape or () if dim is not None]
    if fact.dtype is None or fact.dtype == STRING or len(dims) != fact.rank:
        return None
    return ceil_div(product(dims) * _bits(fact.dtype), 8)


def weight_bytes(graph: Graph) -> int:
    """Each stored tensor once: also those of a branch that is not taken, which runtimes load."""
    return sum(map(_stored_bytes, _constants(graph, set())))


def _constants(graph: Graph, seen: set[object]) -> Iterator[Constant]:
    seen.add(graph)
    yield from (c for name, c in graph.constants.items() if not graph.is_unnamed(name))
    yield from graph.defaults.values()
    for node in graph.nodes:
        op = node.op
        if isinstance(op, Const):
            yield op.constant
        elif isinstance(op, Variable) and node.inputs[0] in graph.constants:
            yield graph.constants[node.inputs[0]]
        elif id(op) not in seen:  # nodes share their ops
            seen.add(id(op))
            for inner in bodies_of(op).values():
                if inner not in seen:
                    yield from _constants(inner, seen)


def _stored_bytes(constant: Constant) -> int:
    if constant.dtype != STRING:
        return (math.prod(constant.shape) * _bits(constant.dtype) + 7) // 8
    texts = constant.load()
    flat = () if texts is None else texts.flat
    return sum(len(t.encode(errors="replace") if isinstance(t, str) else t) for t in flat)
