"""`make_dynamic`."""

from __future__ import annotations

import contextlib
import functools
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from shapeinfer import collector
from shapeinfer.analysis.samples import stand_in
from shapeinfer.api.result import Result
from shapeinfer.errors import BakedSizeError, KernelError, ModelError, OptionError
from shapeinfer.formats.files import load
from shapeinfer.formats.onnx import protos, runtime
from shapeinfer.formats.onnx.emitter import OpsetError
from shapeinfer.formats.onnx.inlining import without_functions
from shapeinfer.formats.onnx.patched import patched_model
from shapeinfer.formats.onnx.reader import OnnxSource, read_model
from shapeinfer.formats.onnx.saving import absent_files, save
from shapeinfer.formats.onnx.writer import annotated
from shapeinfer.graph import Graph, Label, Node
from shapeinfer.graph.execute import filling
from shapeinfer.graph.feeds import run_graph
from shapeinfer.options import Options
from shapeinfer.report.text import conflict_lines
from shapeinfer.rewrite.dynamic import Plan, Remark, planned, read_request
from shapeinfer.rewrite.dynamic.checking import Runner, Values, checked, unchecked
from shapeinfer.rewrite.dynamic.plan import refusal, squeezes_of
from shapeinfer.rewrite.dynamic.request import Request
from shapeinfer.rewrite.dynamic.squeezing import grown_outputs, keeping_rows, squeezed
from shapeinfer.solution import Solution
from shapeinfer.solution.entries import Requirement
from shapeinfer.words import some

if TYPE_CHECKING:
    from onnx import ModelProto


@dataclass(frozen=True)
class Freed:
    """A model with free sizes. A change or a doubt has a `message`, and `names` from the file."""

    model: ModelProto
    changes: list[Remark]
    doubts: list[Remark]
    result: Result  # the inference of the new model
    checks: list[str]  # what real runs have shown
    unchecked: list[str]  # the freed dims but the batch: no run can show what they should give

    @property
    def requires(self) -> list[Requirement]:
        """What the new model demands of its sizes."""
        return self.result.requires

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model, with its external weights beside it."""
        save(protos.copied(self.model), self.result.graph.source.folder, path)


def make_dynamic(
    model: Any,
    inputs: Mapping[str, Sequence[Label]],
    *,
    allow_empty: Iterable[str] | None = None,
    freeze_initializers: bool = False,
    values: Mapping[str, Any] | None = None,
    check: bool = True,
) -> Freed:
    """A copy of an ONNX model that takes other input sizes than it was exported with.

    Args:
        model: a path or an `onnx.ModelProto`.
        inputs: the new dims of inputs: names, formulas or numbers.
        allow_empty, freeze_initializers, values: as for `infer_shapes`.
        check: hold the result against the fixed model on real runs.

    Raises:
        BakedSizeError: the file lacks what another size would need, or the check failed.
        ShapeInferError: the file is unreadable or malformed, or an option is bad.
    """
    options = Options.checked(inputs, None, None, None, allow_empty, freeze_initializers, values)
    with collector.paused():
        return free(model, options, check)


def free(model: Any, options: Options, check: bool = True) -> Freed:
    graph = load(model, options.signature)
    if not isinstance(graph.source, OnnxSource):
        raise OptionError("only the sizes of an ONNX model can be freed")
    request = read_request(without_functions(graph), options)
    if conflicts := request.fixed.conflicts:
        lines = ["the model cannot run at its own sizes", *conflict_lines(request.fixed)]
        raise BakedSizeError("\n".join(lines), (node for c in conflicts for node in c.nodes))
    if places := squeezes_of(request):
        with contextlib.suppress(BakedSizeError):
            return _freed_around_squeezes(request, places, options, check)
    return _freed(planned(request), request.fixed.graph, check)


def _freed_around_squeezes(
    request: Request, places: dict[Node, int], options: Options, check: bool
) -> Freed:
    original = request.fixed.graph
    kept = read_request(_reread(keeping_rows(request.fixed, places), original), options)
    grown = grown_outputs(request.fixed, kept.fixed)
    if grown is None or (plan := planned(kept)).mixes_rows:
        raise refusal([Remark("the nodes after a Squeeze need the batch gone")])
    freed = _freed(plan, original, check, grown)
    freed.changes.insert(0, Remark("Squeeze: it keeps the batch", tuple(n.label for n in places)))
    if grown:
        freed.doubts.append(Remark("an output still loses its batch where that is 1", tuple(grown)))
    return freed


def _freed(plan: Plan, original: Graph, check: bool, grown: Sequence[str] = ()) -> Freed:
    new = _solved(plan, plan.patched({}))
    plan.verify(new)
    checks, doubts = list[str](), [unchecked("that was turned off")]
    if check:
        checks, doubts = _check(plan, original, new, grown)
    if (numbers := plan.request.numbers) or grown:
        general, new = new, _solved(plan, squeezed(plan.patched(numbers), grown))
        if new.conflicts:
            required = (Remark(f"it requires {r}", tuple(r.nodes)) for r in general.requires)
            raise refusal([*(Remark(c.summary, tuple(c.nodes)) for c in new.conflicts), *required])
    others = [symbol.label for symbol in plan.request.freed if symbol is not plan.space.batch]
    return Freed(annotated(new), plan.changes, [*plan.doubts, *doubts], Result(new), checks, others)


def _reread(patched: Graph, original: Graph) -> Graph:
    try:
        return read_model(patched_model(patched, original), original.source.folder)
    except (OpsetError, ModelError) as error:
        raise refusal([Remark(str(error))]) from None


def _solved(plan: Plan, patched: Graph) -> Solution:
    fixed = plan.request.fixed
    empty = (*fixed.options.allow_empty, *(s.label for s in plan.request.freed if not s.low))
    return Solution(_reread(patched, fixed.graph), Options(allow_empty=empty))


def _check(
    plan: Plan, original: Graph, new: Solution, grown: Sequence[str]
) -> tuple[list[str], list[Remark]]:
    fixed = plan.request.fixed
    given = {name: value for name in fixed.fixed if (value := fixed[name].value) is not None}
    given = {name: value for name, value in given.items() if name in fixed.graph.inputs}
    shapes = {name: [None] * len(dims) for name, dims in plan.request.shapes.items()}
    try:
        backend, run_fixed = "onnxruntime", _session(original, shapes)
    except (KernelError, OptionError):  # it is not installed, or lacks an op or the opset
        backend, run_fixed = "the numpy kernels", functools.partial(_run_kernels, original)
        run_new: Runner = functools.partial(_run_kernels, new.graph)
    else:
        try:
            run_new = _session(new.graph, {})
        except KernelError as error:
            raise refusal([Remark(str(error))]) from None

    def run_original(feeds: Values) -> Values:
        values = run_fixed(feeds | given)
        for name in grown:
            ones = (k for k, axis in enumerate(plan.outputs[name].axes or ()) if axis.old == 1)
            values[name] = np.expand_dims(values[name], tuple(ones))
        return values

    checks, doubts = checked(plan, new, run_original, run_new)
    source = fixed.graph.source
    if checks and (absent := absent_files(source.model, source.folder)):
        message = f"the check could not run on the real weights: {some(absent)} is absent"
        doubts.append(Remark(f"{message}, so it ran on made-up ones"))
    return [f"{what}, on {backend}" for what in checks], doubts


def _session(graph: Graph, shapes: runtime.Shapes) -> Runner:
    return runtime.Session(graph, shapes, stand_in, outputs_only=True).run


def _run_kernels(graph: Graph, feeds: Values) -> Values:
    with filling(stand_in):
        return dict(zip(graph.outputs, run_graph(graph, feeds)))
