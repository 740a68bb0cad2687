"""What the stand-ins for onnx and onnx_ir share: the flags of onnx's inference, and its errors."""

from __future__ import annotations

from collections.abc import Iterator

from onnx import ModelProto
from onnx.shape_inference import InferenceError

from shapeinfer.api import infer_shapes
from shapeinfer.formats.onnx.writer import annotated
from shapeinfer.graph import Declared, Fact, Graph, dtype_name
from shapeinfer.solution import Scope, Solution


def with_types(graph: Graph, check_type: bool, strict_mode: bool) -> ModelProto:
    """A copy of the graph's model with the facts in it, and with its inputs as they were."""
    solution = infer_shapes(graph).solution
    problems = [*(_mistyped(solution) if check_type else ())]
    if strict_mode:
        problems += (*map(str, solution.conflicts), *_contradicted(solution))
    if problems:
        raise InferenceError("\n".join(problems))
    model = annotated(solution)
    del model.graph.input[:]
    model.graph.input.extend(graph.source.graph.input)
    return model


def _mistyped(solution: Solution) -> Iterator[str]:
    """The nodes whose inputs break their op's type constraints."""
    for scope in solution.main.walk() if solution.conflicts else ():
        for node in scope.nodes:
            for group in node.signature.groups if node.signature else ():
                names = filter(None, (node.inputs[position] for position in group.inputs))
                dtypes = {dtype for name in names if (dtype := scope[name].dtype) is not None}
                if len(dtypes) > 1 or not dtypes <= group.allowed:
                    shown = " with ".join(sorted(map(dtype_name, dtypes)))
                    yield f"node {node} does not take {shown}"


def _contradicted(solution: Solution) -> Iterator[str]:
    """The stale types that hold at no size. For onnx, a number may stand where a symbol is."""
    scopes = list(solution.main.walk()) if solution.stale else []
    for entry in solution.stale:
        if any(_clashes(scope, name) for name in entry.tensors for scope in scopes):
            yield entry.message


def _clashes(scope: Scope, name: str) -> bool:
    return name in scope and _differ(scope.graph.stored.get(name, Declared()), scope[name])


def _differ(stored: Declared, fact: Fact) -> bool:
    if stored.element and fact.content:
        return _differ(stored.element, fact.content.element)
    if stored.container or fact.content:
        return (stored.dtype if fact.content else fact.dtype) is not None
    if stored.dtype is not None and fact.dtype is not None and stored.dtype != fact.dtype:
        return True
    if stored.shape is None or fact.shape is None:
        return False
    return len(stored.shape) != len(fact.shape) or any(
        isinstance(a, int) and isinstance(b, int) and a != b
        for a, b in zip(stored.shape, fact.shape)
    )
