"""A model for static-shape compilers: known values folded, decided branches inlined."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from typing import Any

import onnx
import onnx.inliner
from onnx import GraphProto, ModelProto, NodeProto

from shapeinfer.errors import ModelError
from shapeinfer.formats.onnx import protos
from shapeinfer.formats.onnx.reader import read_model
from shapeinfer.formats.onnx.writer import Annotated, Annotator, source_of
from shapeinfer.solution import Solution

_FIRST_IR_WITH_CONSTANTS = 4  # before it, every initializer is listed as an input


def specialized(solution: Solution) -> ModelProto:
    """A copy of the model, with the same inputs and outputs. No weight is read."""
    source_of(solution)
    if conflicts := solution.conflicts:
        raise ModelError(f"the model cannot run at these sizes: {conflicts[0].summary}")
    annotator = Annotator(_without_functions(solution))
    model = annotator.model
    if model.ir_version < _FIRST_IR_WITH_CONSTANTS:
        _upgrade(model)
    names = _Names(model)
    for graph in annotator.graphs:
        _rewrite(graph, names)
        protos.sort_nodes(graph.proto)
        _prune(graph.proto)
        if graph.proto is not model.graph:
            names.make_unique(graph.proto)
    for body in protos.bodies(model):
        protos.sort_nodes(body)
    return model


def _without_functions(solution: Solution) -> Solution:
    """The calls of one function differ in their sizes, so each needs a body of its own."""
    source = source_of(solution)
    if not source.model.functions:
        return solution
    try:
        model = onnx.inliner.inline_local_functions(source.model)
    except (RuntimeError, ValueError, onnx.checker.ValidationError) as error:
        raise ModelError(f"cannot inline the model's functions: {error}") from error
    return Solution(read_model(model, source.folder), solution.options)


def _upgrade(model: ModelProto) -> None:
    model.ir_version = _FIRST_IR_WITH_CONSTANTS
    if not model.opset_import:
        model.opset_import.add(domain="", version=1)
    for graph in (model.graph, *protos.graphs_below(model.graph.node)):
        _drop_inputs(graph, set(protos.initializer_names(graph)))


def _drop_inputs(graph: GraphProto, names: set[str]) -> None:
    _keep(graph.input, lambda port: port.name not in names)


class _Names:
    """Subgraphs may share names with each other and with later nodes, until something moves."""

    def __init__(self, model: ModelProto) -> None:
        graphs = [model.graph, *protos.graphs_below(model.graph.node)]
        self._uses = Counter(name for graph in graphs for name in protos.defined_names(graph))
        self._node_uses = Counter(node.name for graph in graphs for node in graph.node)

    def make_unique(self, graph: GraphProto) -> None:
        shared = (name for name in protos.defined_names(graph) if self._uses[name] > 1)
        protos.rename(graph, {name: self.fresh(name) for name in shared})

    def fresh(self, stem: str) -> str:
        return _unused(stem, self._uses)

    def for_node(self, name: str) -> str:
        return _unused(name, self._node_uses) if name and self._node_uses[name] > 1 else name


def _unused(stem: str, uses: Counter[str]) -> str:
    name, attempt = stem, 1
    while uses[name]:
        name = f"{stem}_{(attempt := attempt + 1)}"
    uses[name] = 1
    return name


def _rewrite(annotated: Annotated, names: _Names) -> None:
    """What stands in for a node is appended, and the node is left without outputs."""
    graph = annotated.proto
    outputs = {port.name for port in graph.output}
    for node in graph.node[:]:
        values: dict[str, Any] = {name: annotated.facts[name].value for name in node.output if name}
        if all(value is not None and not value.dtype.hasobject for value in values.values()):
            for name, value in values.items():
                stored = names.fresh(f"{name}_value") if name in outputs else name
                graph.initializer.append(onnx.numpy_helper.from_array(value, stored))
                if name in outputs:  # runtimes want a node behind each output
                    graph.node.append(onnx.helper.make_node("Identity", [stored], [name]))
            del node.output[:]
        elif (branch := annotated.taken.get(next(iter(values)))) is not None:
            _inline(graph, node, branch, names)
            del node.output[:]


def _inline(graph: GraphProto, node: NodeProto, branch: GraphProto, names: _Names) -> None:
    computed = {name for inner in branch.node for name in inner.output}
    results: dict[str, str] = {}
    for port, name in zip(branch.output, node.output):
        if name and port.name in computed and port.name not in results:
            results[port.name] = name
        elif name:
            branch.node.append(onnx.helper.make_node("Identity", [port.name], [name]))
    graph.value_info.extend(branch.value_info)
    protos.rename(branch, results)
    for inner in branch.node:
        if inner.name:
            inner.name = names.for_node(inner.name)
    graph.node.extend(branch.node)
    graph.initializer.extend(branch.initializer)
    graph.sparse_initializer.extend(branch.sparse_initializer)


def _prune(graph: GraphProto) -> None:
    """Drop what no output depends on. The nodes are sorted."""
    live = {port.name for port in (*graph.input, *graph.output)}
    for node in reversed(graph.node):
        if not live.isdisjoint(node.output):
            live.update(protos.reads(node), filter(None, node.output))
    _keep(graph.node, lambda node: not live.isdisjoint(node.output))
    _keep(graph.initializer, lambda tensor: tensor.name in live)
    _keep(graph.sparse_initializer, lambda tensor: tensor.values.name in live)
    computed = {name for node in graph.node for name in node.output}
    _keep(graph.value_info, lambda entry: entry.name in computed)
    _keep(graph.quantization_annotation, lambda entry: entry.tensor_name in live)


def _keep(entries: Any, is_kept: Callable[[Any], bool]) -> None:
    """Filter a repeated field in place, which copies no weights."""
    kept = sum(map(is_kept, entries))
    entries.sort(key=lambda entry: not is_kept(entry))
    del entries[kept:]
