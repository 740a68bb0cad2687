"""Hold the facts and the kernels against onnxruntime, and reduce a graph that shows a fault."""

from typing import NamedTuple

import numpy as np
import onnx

import shapeinfer
from shapeinfer.backend.compare import Comparison
from shapeinfer.backend.validator import replay
from shapeinfer.dims import substitute
from shapeinfer.errors import KernelError
from shapeinfer.graph.execute import run_node
from tests.fuzz.cases import feeds_at
from tests.fuzz.stepwise import failing, reads, session

_KERNEL_RUNS = 3


class Fault(NamedTuple):
    kind: str
    message: str
    sizes: dict[str, int]


class Verdict(NamedTuple):
    fault: Fault | None = None
    runs: int = 0  # 0 where onnxruntime does not take the graph as a whole
    tensors: int = 0
    resolved: int = 0
    unproven: int = 0  # 1 where the graph has such a risk
    failures: int = 0  # at admitted sizes


def judge(case):
    truths = list(_truths(case))
    if not truths:
        return Verdict()
    try:
        result = _infer(case)
    except Exception as error:
        return Verdict(Fault("crash", repr(error), truths[0][0]), len(truths))
    faults = (
        Fault(kind, message, sizes)
        for check, runs in ((_wrong_facts, truths), (_wrong_kernels, truths[-_KERNEL_RUNS:]))
        for sizes, values in runs
        for kind, message in check(result, values)
    )
    resolved = sum(fact.resolved for fact in result.tensors.values())
    failures = [] if result.conflicts else list(_failures(case, result))
    listed = {node.rpartition("/")[2] for risk in result.risks for node in risk.nodes}
    silent = (
        Fault("silent", f"{node.op_type} {node.output[0]} fails, and is no risk", sizes)
        for sizes, node, holders in failures
        if listed.isdisjoint((*holders, *_labels(node)))
    )
    unproven = any(risk.kind == "unproven" for risk in result.risks)
    fault = next(faults, None) or next(silent, None)
    return Verdict(fault, len(truths), len(result.tensors), resolved, unproven, len(failures))


def _labels(node):
    """A loop fails at any of its nodes."""
    yield node.output[0]
    for attribute in node.attribute:
        for inner in attribute.g.node:
            yield from _labels(inner)


def _failures(case, result):
    """The nodes that fail at sizes which the report admits."""
    graph, opset = case.model.graph, case.model.opset_import[0].version
    has_data = any(symbol.kind != "input" for symbol in result.symbols.values()) or result.risks
    has_data = has_data or any(node.op_type in ("If", "Loop", "Gather") for node in graph.node)
    tries = [(sizes, 0) for sizes in case.failed]
    tries += [(case.runs[0], 1), (case.runs[-1], 2)] if has_data else []
    for sizes, variant in tries:
        feeds = feeds_at(graph.input, sizes, variant)
        comparison = Comparison(result, {})
        comparison.inputs(feeds)
        claims = (*result.requires, *result.assumptions)
        is_empty = any(size == 0 and symbol.low for symbol, size in comparison.sizes.items())
        if comparison.mismatches or is_empty:
            continue
        if all(substitute(claim.test, comparison.sizes) is True for claim in claims):
            yield from ((sizes, *found) for found in failing(graph, feeds, opset))


def _truths(case):
    """The whole graph may fail where its nodes ran: onnxruntime infers shapes too, and errs."""
    model = onnx.ModelProto.FromString(case.model.SerializeToString())
    names = [name for node in model.graph.node for name in node.output]
    del model.graph.output[:]
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    try:
        whole = session(model)
    except Exception:
        return
    for sizes in case.runs:
        feeds = feeds_at(model.graph.input, sizes)
        try:
            yield sizes, feeds | dict(zip(names, whole.run(names, feeds)))
        except Exception:
            continue


def _infer(case):
    model = onnx.ModelProto.FromString(case.model.SerializeToString())
    for info in model.graph.input:
        if info.name in case.blind:
            info.type.tensor_type.ClearField("shape")
    labels = {d.dim_param for info in model.graph.input for d in info.type.tensor_type.shape.dim}
    empty = {symbol for sizes in case.runs for symbol, size in sizes.items() if not size}
    return shapeinfer.infer_shapes(model, allow_empty=sorted(empty & labels))


def _wrong_facts(result, values):
    for scope in result.solution.main.walk():
        for node in scope.nodes:
            if failure := scope.failure(node):
                yield "exception", f"{node}: {failure!r}"
    for conflict in result.conflicts:
        yield "conflict", str(conflict)
    comparison = Comparison(result, {})
    comparison.inputs({name: values[name] for name in result.graph.inputs})
    for claim in (*result.requires, *result.assumptions):
        if substitute(claim.test, comparison.sizes) is False:
            yield "refused", f"{claim!r} does not hold"
    replay(result.graph.sorted_nodes(), values, comparison.outputs)
    for mismatch in comparison.mismatches:
        yield mismatch.kind, mismatch.message


def _wrong_kernels(result, values):
    """Each kernel gets onnxruntime's inputs, so that rounding does not add up."""
    values = values | {name: c.load() for name, c in result.graph.constants.items()}
    disputed = {
        node.output[0] for node in result.graph.source.graph.node if _is_disputed(node, values)
    }
    for node in result.graph.nodes:
        if node.outputs[0] in disputed:
            continue
        try:
            outputs = run_node(node, [values.get(name) for name in node.inputs])
        except KernelError as error:
            yield "kernel refuses", str(error)
            return
        for name, ours in zip(node.outputs, outputs):
            if not _close(ours, values[name]):
                yield "kernel", f"node {node}: {name} differs"


def _is_disputed(node, values):
    """Whether onnxruntime departs from the spec here, which the kernels follow."""
    attributes = {a.name: onnx.helper.get_attribute_value(a) for a in node.attribute}
    if attributes.get("auto_pad", b"").startswith(b"SAME") and node.op_type.endswith("Pool"):
        gaps = np.greater(attributes.get("strides", 1), attributes["kernel_shape"])
        return gaps.any() or "dilations" in attributes
    if node.op_type == "Resize":  # it rounds coordinates to float32
        scales = values.get(node.input[2])
        return scales is None or not scales.size or not np.isin(scales, (0.5, 1, 2)).all()
    return any(_is_disputed(inner, {}) for a in node.attribute for inner in a.g.node)


def _close(ours, theirs):
    if isinstance(theirs, list):
        return len(ours) == len(theirs) and all(map(_close, ours, theirs))
    if (ours.dtype, ours.shape) != (theirs.dtype, theirs.shape):
        return False
    if ours.dtype.kind != "f":
        return np.array_equal(ours, theirs)
    scale = np.abs(theirs[np.isfinite(theirs)]).max(initial=1)
    return np.allclose(ours, theirs, rtol=1e-3, atol=1e-4 * scale, equal_nan=True)


def reduce(case, fault):
    """Drop each node that the fault does not need, and every run but the one that shows it."""

    def shows(candidate):
        found = judge(candidate).fault
        return found and found.kind == fault.kind

    fewer = {"failed": (fault.sizes,)} if fault.kind == "silent" else {"runs": [fault.sizes]}
    if shows(single := case._replace(**fewer)):
        case = single
    for position in reversed(range(len(case.model.graph.node))):
        if (smaller := _without(case, position)) and shows(smaller):
            case = smaller
    return case


def _without(case, position):
    model = onnx.ModelProto.FromString(case.model.SerializeToString())
    graph = model.graph
    gone = graph.node.pop(position).output
    needed = {name for node in graph.node for name in reads(node)}
    if not graph.node or not needed.isdisjoint(gone):
        return None
    kept = [tensor for tensor in graph.initializer if tensor.name in needed]
    del graph.initializer[:], graph.output[:]
    graph.initializer.extend(kept)
    graph.output.add(name=graph.node[-1].output[0])
    return case._replace(model=model)
