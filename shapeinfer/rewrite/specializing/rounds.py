"""Simplify and fold, until inference has nothing more to tell."""

from __future__ import annotations

from collections.abc import Callable, Container
from dataclasses import replace

from shapeinfer.dims import symbols_of
from shapeinfer.errors import FormulaError, ModelError, OptionError
from shapeinfer.graph import Constant, Graph, Op
from shapeinfer.options import Options
from shapeinfer.rewrite.specializing.folding import folded
from shapeinfer.rewrite.specializing.simplifying import simplify
from shapeinfer.solution import Solution
from shapeinfer.solution.entries import Assumed, Requirement, Risk

MOST_ROUNDS = 4


def smallest(
    solution: Solution, pinned: Container[Constant], allows: Callable[[Op], bool]
) -> tuple[Graph, Options]:
    """The new graph, and the options under which to infer it.

    `pinned` weights are not read, and formulas use only the ops that the format `allows`.
    """
    for rounds_left in reversed(range(MOST_ROUNDS)):
        if conflicts := solution.conflicts:
            raise ModelError(f"the model cannot run at these sizes: {conflicts[0].summary}")
        patch, facts = simplify(solution, allows)
        graph, tells_more = folded(patch.apply(), facts, pinned)
        options = _options_for(graph, solution)
        if not (tells_more and rounds_left):
            break
        solution = Solution(graph, options)
    return graph, options


def _options_for(graph: Graph, solution: Solution) -> Options:
    """A size that the old graph fixed is given now, since the node that fixed it may be gone."""
    old, options = solution.graph, solution.options
    dims = (dim for name in solution.inputs for dim in solution.declared(name).shape or ())
    named = {symbol: solution.main.named(symbol.dim) for dim in dims for symbol in symbols_of(dim)}
    sizes = {symbol.label: size for symbol, size in named.items() if isinstance(size, int)}
    names = {*graph.inputs, *graph.computed()}
    return replace(
        options,
        inputs={n: d for n, d in options.inputs.items() if old.input_named(n) in graph.inputs},
        outputs={name: dims for name, dims in options.outputs.items() if name in names},
        sizes={**options.sizes, **sizes},
        values={},
    )


def unenforced(before: Solution, after: Solution) -> list[Requirement]:
    """The requirements of a model that its rewritten form does not have."""

    def holds(requirement: Requirement) -> bool:
        if any(requirement.condition == other.condition for other in after.requires):
            return True
        try:
            return after.main.sizes.proves(after.condition(requirement.condition))
        except (FormulaError, OptionError):  # it names a size that the new graph lacks
            return False

    return [requirement for requirement in before.requires if not holds(requirement)]


def unchecked(before: Solution, after: Solution) -> list[Risk]:
    """The risks of a model at which its rewritten form may no longer stop.

    A node at risk is kept as it is, but goes with the last reader of its elements.
    """
    messages = {risk.message for risk in after.risks}
    left = {node for risk in after.risks for node in risk.nodes}
    kept = {scope.label(node) for scope in after.main.walk() for node in scope.nodes}

    def remains(risk: Risk) -> bool:
        if risk.kind == "unproven" and not kept.isdisjoint(risk.nodes):
            return True  # or is proven now
        return risk.message in messages or left.issuperset(risk.nodes)

    return [risk for risk in before.risks if not remains(risk)]


def relied_on(solution: Solution) -> list[Assumed]:
    """The assumptions that the types of the new inputs do not enforce."""

    symbols = solution.input_symbols.values()
    fixed = {symbol for symbol in symbols if isinstance(solution.main.named(symbol.dim), int)}
    filled = {f"{symbol} >= 1" for symbol in symbols if symbol not in fixed}

    def is_open(assumed: Assumed) -> bool:
        is_told = assumed.source == "file" or assumed.condition in filled
        return is_told or not fixed.issuperset(symbols_of(assumed.test))

    return list(filter(is_open, solution.assumptions))
