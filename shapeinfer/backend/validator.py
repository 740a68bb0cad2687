"""The runs of one validation: plan their sizes, feed them, and note what they show."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from shapeinfer.analysis.samples import Recipe, Sampler, stand_in
from shapeinfer.api.result import Result
from shapeinfer.backend.compare import Comparison, Mismatch
from shapeinfer.backend.covering import Cover
from shapeinfer.backend.edges import formula_edges, plain_edges
from shapeinfer.backend.outcome import Refusal, Run, Validation
from shapeinfer.backend.outside import outside
from shapeinfer.backend.search import Search
from shapeinfer.backend.sizes import Picker, Point
from shapeinfer.dims import substitute
from shapeinfer.errors import KernelError, LimitError
from shapeinfer.formats.onnx.runtime import Session
from shapeinfer.graph import Array, Constant, Node
from shapeinfer.graph.execute import NodeError, Observer, filling
from shapeinfer.graph.feeds import needed_inputs, run_graph
from shapeinfer.solution.entries import Requirement, Risk
from shapeinfer.words import at_sizes, counted

_MOST_ELEMENTS = 1 << 31  # in one tensor, at the smallest sizes
_CHEAP_ELEMENTS = 1 << 24  # a later run stays below this, or within a few times the first
_GROWTH = 8
_TINY_ELEMENTS = 1 << 18  # a run that no formula calls for stays below this, or below the others

Progress = Callable[[int, int], None]


def fixed_values(result: Result) -> dict[str, Any]:
    names = map(result.graph.input_named, result.solution.options.values)
    return {name: result.solution.fixed[name].load() for name in names}


def _raised(result: Result) -> dict[Node, Mismatch]:
    """The nodes whose rules raised, in any scope. A stored type may hide that from the facts."""
    found = {}
    for scope in result.solution.main.walk():
        for node in scope.nodes:
            if (error := scope.failure(node)) and not isinstance(error, LimitError):
                message = f"node {node}: its rule raised {type(error).__name__}: {error}"
                found[node] = Mismatch("rule", scope.label(node), None, message)
    return found


def _custom_labels(result: Result) -> set[str]:
    """Those of the nodes whose rules are the user's own."""
    return {
        scope.label(node)
        for scope in result.solution.main.walk()
        for node in scope.nodes
        if not node.op.rules.__module__.startswith("shapeinfer.")
    }


class Validator:
    def __init__(
        self, result: Result, report: Validation, feeds: dict[str, Any], progress: Progress | None
    ) -> None:
        self.result, self.report, self.progress = result, report, progress
        self.filled: set[Constant] = set()
        self.nodes = result.graph.sorted_nodes()
        self.session: Session | None = None
        if report.backend == "onnxruntime":
            self.session = Session(result.graph, result.solution.options.inputs, self.fill)
        self.picker, self.sampler = Picker(result, feeds), Sampler(result.solution)
        self.feeds = feeds | fixed_values(result)
        self.raised = _raised(result)
        self.accepted: tuple[Recipe, dict[str, Any]] | None = None  # how the first run was fed
        self.most_elements = _MOST_ELEMENTS
        self.plan = self.affordable(list(self.picker.runs()))
        self.plan += self.at_the_edges()

    def validate(self) -> None:
        report = self.report
        foretold: dict[str, list[Run]] = {}
        for sizes in self.plan:
            comparison, error = self.accepted_run(sizes)
            mismatches = [*self.raised.values(), *comparison.mismatches]
            run = Run(self.named(sizes.values), comparison.checked, mismatches)
            if error and (risk := _risk_behind(self.result, error, sizes.values)):
                foretold.setdefault(risk.message, []).append(run)
            else:
                report.runs.append(run)
        for message, runs in foretold.items():
            if self.accepted is None:  # then nothing was shown
                report.runs += runs
            else:
                report.notes.append(
                    f"a listed risk stopped {counted(len(runs), 'run')}, first at "
                    f"{at_sizes(runs[0].sizes, '=')}: {message}"
                )
        if report.ok:  # else a refusal says little
            self.try_outside()
        if self.filled:
            report.notes.append("some weights are absent, and were filled in with seeded values")

    def named(self, point: Point) -> dict[str, int]:
        return {symbol.name: point[symbol] for symbol in self.picker.symbols}

    def fill(self, constant: Constant) -> Array:
        self.filled.add(constant)
        return stand_in(constant)

    def affordable(self, plan: list[Search]) -> list[Search]:
        first, *later = (self.picker.largest_tensor(sizes.values) for sizes in plan)
        if first > _MOST_ELEMENTS:
            raise LimitError(f"even the smallest run has a tensor of {first:,} elements")
        self.most_elements = limit = max(_CHEAP_ELEMENTS, min(_GROWTH * first, _MOST_ELEMENTS))
        if dropped := sum(elements > limit for elements in later):
            self.report.notes.append(f"{dropped} of {len(plan)} runs are left out as too large")
        return [plan[0], *(sizes for sizes, n in zip(plan[1:], later) if n <= limit)]

    def at_the_edges(self) -> list[Search]:
        picker, points = self.picker, [sizes.values for sizes in self.plan]
        cover = Cover(picker, points, start=points[:2][-1])
        runs = list(cover.runs(formula_edges(self.result, picker.symbols), self.most_elements))
        if cover.missed:
            self.report.notes.append(
                f"no run reaches {counted(cover.missed, 'side')} of a min, max, division or "
                "requirement: it would take too large or too many runs"
            )
        small = max(_TINY_ELEMENTS, *map(picker.largest_tensor, points))
        free = list(filter(picker.is_free, picker.symbols))
        return [*runs, *cover.runs(plain_edges(free), small)]

    def try_outside(self) -> None:
        """A run that succeeds outside a requirement shows that a rule demands too much."""
        assert self.accepted is not None
        recipe, given = self.accepted
        settled: set[str] = set()
        inside = [sizes.values for sizes in self.plan]
        for broken, point in outside(self.result.solution, self.picker, inside):
            if (
                broken.condition in settled
                or self.picker.largest_tensor(point) > self.most_elements
            ):
                continue
            try:
                self.execute(self.sampler.inputs(point, recipe, given, as_declared=True))
            except KernelError as error:
                refusal = Refusal(self.named(point), broken.condition, _label(error))
                self.report.refusals.append(refusal)
            else:
                settled.add(broken.condition)
                self.report_accepted(broken, self.named(point))

    def report_accepted(self, broken: Requirement, sizes: dict[str, int]) -> None:
        """onnxruntime and the built-in kernels run some nodes that the spec calls invalid."""
        if self.session or _custom_labels(self.result).isdisjoint(broken.nodes):
            at = at_sizes(sizes, "=")
            self.report.notes.append(f"{self.report.backend} tolerates {at}, which breaks {broken}")
            return
        node = broken.nodes[-1]
        message = f"node {node}: {broken} is required, and the run succeeds without it"
        self.report.runs.append(Run(sizes, 0, [Mismatch("accepted", node, None, message)]))

    def accepted_run(self, sizes: Search) -> tuple[Comparison, KernelError | None]:
        """Data may be why a run is refused, so plainer data is tried before that is reported.

        Facts speak only of runs that succeed: what differed in a refused one is no proof.
        """
        refused: list[tuple[Comparison, KernelError]] = []
        all_fed = self.feeds.keys() >= set(needed_inputs(self.result.graph))
        for recipe in self.sampler.recipes(sizes.values):
            target = len(self.report.runs) + 1 if recipe.varied else recipe.length
            given = self.picker.steering_inputs(sizes, target) | self.feeds
            feeds = self.sampler.inputs(sizes.values, recipe, given)
            comparison = Comparison(self.result, sizes.values)
            comparison.skip(
                name for node in self.nodes if node in self.raised for name in node.outputs if name
            )
            try:
                self.run(feeds, comparison)
            except KernelError as error:
                node = error.node if isinstance(error, NodeError) else None
                refusal = Mismatch("refused", _label(error), None, str(error))
                comparison.mismatches.append(refusal)
                if all_fed or (node and not self.session and not node.op.has_kernel):
                    return comparison, None
                refused.append((comparison, error))
                continue
            self.accepted = self.accepted or (recipe, given)
            if refused:
                self.report.notes.append(
                    f"run {len(self.report.runs) + 1} used plainer data, as random data was "
                    f"refused: {refused[0][1]}"
                )
            return comparison, None
        return max(refused, key=lambda attempt: attempt[0].checked)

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
        self.execute(feeds, observe)

    def execute(self, feeds: dict[str, Any], observe: Observer | None = None) -> None:
        if self.session:
            values = self.session.run(feeds)
            if observe:
                replay(self.nodes, values, observe)
        else:
            with filling(self.fill):
                run_graph(self.result.graph, feeds, observe)


def _risk_behind(result: Result, error: KernelError, point: Point) -> Risk | None:
    """The listed risk at the node that stopped a run, unless these sizes should be safe from it."""
    nodes = set()
    cause: BaseException | None = error
    while isinstance(cause, NodeError):
        nodes.add(cause.node)
        cause = cause.__cause__
    scopes = result.solution.main.walk()
    labels = {scope.label(node) for scope in scopes for node in scope.nodes if node in nodes}
    for risk in result.risks:
        if risk.safe_test is None:
            is_foretold = risk.kind != "unproven"
        else:
            is_foretold = substitute(risk.safe_test, point) is not True
        if is_foretold and not labels.isdisjoint(risk.nodes):
            return risk
    return None


def _label(error: KernelError) -> str | None:
    return error.node.label if isinstance(error, NodeError) else None


def replay(nodes: Sequence[Node], values: Mapping[str, Any], observe: Observer) -> None:
    """Show the tensors of a finished run, node by node."""
    for node in nodes:
        observe(node, [values.get(name) for name in node.outputs])
