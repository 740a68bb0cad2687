"""Put the bodies of a model's functions in the place of their calls."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import onnx
import onnx.inliner
from onnx import FunctionProto, ModelProto, NodeProto

from shapeinfer.errors import ModelError
from shapeinfer.formats.onnx import protos
from shapeinfer.formats.onnx.reader import OnnxSource, read_model
from shapeinfer.graph import Graph


def without_functions(graph: Graph) -> Graph:
    """The calls of one function differ in their sizes, so each needs a body of its own.

    A function of another opset than the model's stays.
    """
    source: OnnxSource = graph.source
    if not source.model.functions:
        return graph
    try:
        model = _inlined(source.model)
    except (RuntimeError, ValueError, onnx.checker.ValidationError) as error:
        raise ModelError(f"cannot inline the model's functions: {error}") from error
    return read_model(model, source.folder)


def _inlined(original: ModelProto) -> ModelProto:
    model = protos.copied(original)
    del model.functions[:]
    model.functions.extend(_at_one_opset(original))
    # onnx's inliner forgets default attributes, so each level of calls is given them first.
    by_level = any(function.attribute_proto for function in model.functions)
    names = set(map(_name, model.functions))
    while names:
        callers = (f for f in model.functions if by_level and _name(f) in names)
        inner = _calls(node for function in callers for node in function.node)
        if not (outermost := names - inner):
            raise ValueError("they call each other without end")
        _give_defaults(model)
        model = onnx.inliner.inline_selected_functions(model, sorted(outermost))
        names -= outermost
    del model.functions[:]
    # The inliner has dropped those too that a function which stays still calls.
    needed, pending = set[tuple[str, str]](), _calls(model.graph.node)
    while pending:
        needed |= pending
        pending = _calls(n for f in original.functions if _name(f) in pending for n in f.node)
        pending -= needed
    model.functions.extend(f for f in original.functions if _name(f) in needed)
    return model


def _at_one_opset(model: ModelProto) -> Iterator[FunctionProto]:
    versions = _versions(model)
    for function in model.functions:
        if (own := _versions(function)).items() <= (merged := own | versions).items():
            versions = merged
            yield function


def _versions(proto: ModelProto | FunctionProto) -> dict[str, int]:
    return {entry.domain or "ai.onnx": entry.version for entry in proto.opset_import}


def _name(function: FunctionProto) -> tuple[str, str]:
    return function.domain, function.name


def _calls(nodes: Iterable[NodeProto]) -> set[tuple[str, str]]:
    return {(node.domain, node.op_type) for node in _nodes(nodes)}


def _give_defaults(model: ModelProto) -> None:
    functions = {(f.domain, f.name, f.overload): f for f in model.functions}
    for node in _nodes(model.graph.node):
        if function := functions.get((node.domain, node.op_type, node.overload)):
            given = {attribute.name for attribute in node.attribute}
            node.attribute.extend(a for a in function.attribute_proto if a.name not in given)


def _nodes(nodes: Iterable[NodeProto]) -> Iterator[NodeProto]:
    yield from (own := list(nodes))
    for graph in protos.graphs_below(own):
        yield from graph.node
