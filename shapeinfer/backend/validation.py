"""`validate`: run a model at several sizes, and compare every tensor with its fact."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from shapeinfer.api import infer_shapes
from shapeinfer.api.result import Result
from shapeinfer.backend.compare import Comparison, Mismatch
from shapeinfer.backend.samples import Sampler, stand_in
from shapeinfer.backend.search import Search
from shapeinfer.backend.sizes import Picker
from shapeinfer.dims import Symbol, evaluate, symbols_of
from shapeinfer.errors import KernelError, LimitError, OptionError
from shapeinfer.formats.onnx.runtime import Session
from shapeinfer.graph import Array, Constant, Label, Node
from shapeinfer.graph.execute import NodeError, Observer, filling
from shapeinfer.graph.feeds import checked_feeds, needed_inputs, run_graph

BACKENDS = ("numpy", "onnxruntime")
_MOST_ELEMENTS = 1 << 31  # in one tensor, at the smallest sizes
_CHEAP_ELEMENTS = 1 << 24  # a later run stays below this, or within a few times the first
_GROWTH = 8

Progress = Callable[[int, int], None]


@dataclass(frozen=True)
class Run:
    sizes: dict[str, int]
    checked: int  # tensors compared with a fact
    mismatches: list[Mismatch]


@dataclass
class Validation:
    backend: str
    tensors: int  # how many the result has
    runs: list[Run] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    conflicts: list[str] = field(default_factory=list)  # a model that has any is not run

    @property
    def ok(self) -> bool:
        return not self.conflicts and not any(run.mismatches for run in self.runs)

    def __bool__(self) -> bool:
        return self.ok

    def to_dict(self) -> dict[str, Any]:
        return {"format": 1, "status": "passed" if self.ok else "failed", **asdict(self)}


def validate(
    graph: Any,
    *,
    backend: str = "numpy",
    feeds: Mapping[str, Any] | None = None,
    inputs: Mapping[str, Sequence[Label]] | None = None,
    outputs: Mapping[str, Sequence[Label]] | None = None,
    sizes: Mapping[str, int] | None = None,
    assume: Iterable[str] | None = None,
    allow_empty: Iterable[str] | None = None,
    freeze_initializers: bool | None = False,
) -> Validation:
    """Infer, run the model at several sizes that it accepts, and compare the two.

    Args:
        graph: as for `infer_shapes`, whose options this takes too.
        backend: "numpy", or "onnxruntime" for an ONNX model.
        feeds: real values for some or all inputs. They fix the sizes that they show.

    Raises:
        ShapeInferError: the model, an option or a feed is bad. A fact that differs from a run, or
            a run that is refused, is no error: see `Validation.ok`.
    """
    result = infer_shapes(graph, inputs, outputs, sizes, assume, allow_empty, freeze_initializers)
    return validate_result(result, backend, feeds)


def validate_result(
    result: Result,
    backend: str = "numpy",
    feeds: Mapping[str, Any] | None = None,
    progress: Progress | None = None,
) -> Validation:
    """`progress` hears how many nodes have run, and of how many."""
    if backend not in BACKENDS:
        raise OptionError(f"the backend must be {' or '.join(BACKENDS)}, and is {backend!r}")
    given = checked_feeds(result.solution.inputs, {} if feeds is None else feeds)
    report = Validation(backend, len(result.tensors))
    if result.conflicts:
        report.conflicts = [str(conflict) for conflict in result.conflicts]
    else:
        _Validator(result, report, given, progress).validate()
    return report


class _Validator:
    def __init__(
        self, result: Result, report: Validation, feeds: dict[str, Any], progress: Progress | None
    ) -> None:
        self.result, self.report, self.feeds, self.progress = result, report, feeds, progress
        self.filled: set[Constant] = set()
        self.nodes = result.graph.sorted_nodes()
        self.session: Session | None = None
        if report.backend == "onnxruntime":
            self.session = Session(result.graph, result.solution.options.inputs, self.fill)
        self.picker, self.sampler = Picker(result, feeds), Sampler(result)
        self.plan = self.affordable(list(self.picker.runs()))

    def validate(self) -> None:
        report = self.report
        for sizes in self.plan:
            comparison = self.accepted_run(sizes)
            named = {symbol.name: sizes.values[symbol] for symbol in self.picker.symbols}
            report.runs.append(Run(named, comparison.checked, comparison.mismatches))
        if self.filled:
            report.notes.append("some weights are absent, and were filled in with seeded values")

    def fill(self, constant: Constant) -> Array:
        self.filled.add(constant)
        return stand_in(constant)

    def affordable(self, plan: list[Search]) -> list[Search]:
        first, *later = (self.largest_tensor(sizes.values) for sizes in plan)
        if first > _MOST_ELEMENTS:
            raise LimitError(f"even the smallest run has a tensor of {first:,} elements")
        limit = max(_CHEAP_ELEMENTS, min(_GROWTH * first, _MOST_ELEMENTS))
        if dropped := sum(elements > limit for elements in later):
            self.report.notes.append(f"{dropped} of {len(plan)} runs are left out as too large")
        return [plan[0], *(sizes for sizes, n in zip(plan[1:], later) if n <= limit)]

    def largest_tensor(self, sizes: Mapping[Symbol, int]) -> int:
        def size(dim: Any) -> int:
            known = dim is not None and all(symbol in sizes for symbol in symbols_of(dim))
            return evaluate(dim, sizes) if known else 1

        facts = dict.fromkeys(self.result.tensors.values())
        return max((math.prod(map(size, fact.shape or ())) for fact in facts), default=0)

    def accepted_run(self, sizes: Search) -> Comparison:
        """Data may be why a run is refused, so plainer data is tried before that is reported.

        Facts speak only of runs that succeed: what differed in a refused one is no proof.
        """
        refused: list[Comparison] = []
        all_fed = self.feeds.keys() >= set(needed_inputs(self.result.graph))
        for recipe in self.sampler.recipes(sizes.values):
            target = len(self.report.runs) + 1 if recipe.varied else recipe.length
            given = self.picker.steering_inputs(sizes, target) | self.feeds
            feeds = self.sampler.inputs(sizes.values, recipe, given)
            comparison = Comparison(self.result, sizes.values)
            try:
                self.run(feeds, comparison)
            except KernelError as error:
                node = error.node if isinstance(error, NodeError) else None
                refusal = Mismatch("refused", node.label if node else None, None, str(error))
                comparison.mismatches.append(refusal)
                if all_fed or (node and not self.session and not node.op.has_kernel):
                    return comparison
                refused.append(comparison)
                continue
            if refused:
                self.report.notes.append(
                    f"run {len(self.report.runs) + 1} used plainer data, as random data was "
                    f"refused: {refused[0].mismatches[-1].message}"
                )
            return comparison
        return max(refused, key=lambda comparison: comparison.checked)

    def run(self, feeds: dict[str, Any], comparison: Comparison) -> None:
        done = len(self.report.runs) * len(self.nodes)

        def observe(node: Node, results: Sequence[Any]) -> None:
            nonlocal done
            comparison.outputs(node, results)
            if self.progress:
                self.progress(done := done + 1, len(self.plan) * len(self.nodes))

        defaults = {
            name: np.broadcast_to(np.zeros((), constant.dtype), constant.shape)
            for name, constant in self.result.graph.defaults.items()
        }
        comparison.inputs(defaults | feeds)
        if self.session:
            replay(self.nodes, self.session.run(feeds), observe)
        else:
            with filling(self.fill):
                run_graph(self.result.graph, feeds, observe)


def replay(nodes: Sequence[Node], values: Mapping[str, Any], observe: Observer) -> None:
    """Show the tensors of a finished run, node by node."""
    for node in nodes:
        observe(node, [values.get(name) for name in node.outputs])
