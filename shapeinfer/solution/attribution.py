"""Each requirement with the nodes that impose it, their reason, and a hint."""

from __future__ import annotations

import math
from collections import defaultdict

from shapeinfer.dims import (
    Cond,
    Dim,
    Test,
    same,
    symbols_of,
)
from shapeinfer.knowledge.knowledge import Knowledge
from shapeinfer.solution.baked import collapsed, dynamic_hint, is_baked
from shapeinfer.solution.blame import MOST_COMPARED, DeductionIndex, is_bound
from shapeinfer.solution.entries import Requirement
from shapeinfer.solution.facts import PublicFacts
from shapeinfer.solution.layouts import layout_hint
from shapeinfer.solution.replay import also_imposing
from shapeinfer.solution.requirements import assumed_with_budget
from shapeinfer.solution.shortening import (
    is_long,
    is_sum_of_products,
    without_z3,
)
from shapeinfer.solution.sources import source_line
from shapeinfer.solution.wording import label_hint, reason_of, sizes_in
from shapeinfer.solver.agenda import Step
from shapeinfer.solver.inference import Inference
from shapeinfer.solver.records import Deduction

_MOST_REPLAYS = 8


def requirements(facts: PublicFacts, required: dict[Cond, str]) -> list[Requirement]:
    """The entries for what `required_tests` has found."""
    inference, given = facts.inference, assumed_with_budget(facts.inference)
    tests = [test for test in required if facts.can_name(test, inference.solver.knowledge)]
    deductions = DeductionIndex(inference.solver.deductions if tests else ())
    causes = {test: _causes(test, tests, deductions, given) for test in tests}
    others = _other_nodes(inference, causes)
    found = []
    for test, own in causes.items():
        steps = [*(cause.step for cause in own if cause.step), *others.get(test, ())]
        steps = [each for step in steps for each in _inside(inference, step, test, given) or [step]]
        main = own[-1] if own else None
        found.append(
            Requirement(
                required[test] or _spelling(test, own),
                list(dict.fromkeys(step.label for step in steps)),
                test,
                reason=reason_of(main) if main else "",
                hint=_hint(inference, test, own),
                source_line=source_line(main.step) if main else "",
            )
        )
    return found


def _causes(
    test: Cond, tests: list[Cond], deductions: DeductionIndex, given: Knowledge
) -> list[Deduction]:
    near = [] if deductions.stating(test) else deductions.on(test.symbols)
    if any(_is_tangled(d.test) and len(symbols_of(d.test)) > 1 for d in near):
        others = [other for other in tests if other is not test]
        if failing := deductions.failing(test, others, given):
            return _without_premises(test, failing, tests)
    causes = _without_premises(test, deductions.imposing(test, given), tests)
    if len(test.symbols) == 1 and not is_bound(test):
        # Each level of a U-Net adds its factor to the period.
        return deductions.in_order([*causes, *deductions.parts_of(test, given)])
    return causes


def _is_tangled(test: Test) -> bool:
    """Whether trying sizes tells more of it than the prover does."""
    return is_long(test) or is_sum_of_products(test)


def _without_premises(test: Cond, causes: list[Deduction], tests: list[Cond]) -> list[Deduction]:
    """A node that imposes another requirement, or a plain bound, only helps to prove this one."""

    def is_premise(other: Test) -> bool:
        is_lesser = is_bound(other) and len(symbols_of(other)) < len(test.symbols)
        return other is not test and (other in tests or is_lesser)

    return [cause for cause in causes if not is_premise(cause.test)] or causes


def _inside(inference: Inference, step: Step, test: Cond, given: Knowledge) -> list[Step]:
    """Where all branches of a node need the same, the nodes in them that do."""
    scopes = (s for s in inference.solver.scopes if s.step is step and not s.inlined)
    inner = (d for scope in scopes for d in scope.solver.deductions)
    near = [d for d in inner if not set(test.symbols).isdisjoint(symbols_of(d.test))]
    return [
        d.step
        for d in near[:MOST_COMPARED]
        if d.step and without_z3(given).with_tests([d.test]).proves(test)
    ]


def _other_nodes(
    inference: Inference, causes: dict[Cond, list[Deduction]]
) -> dict[Cond, list[Step]]:
    """One replay serves all that one node has made true."""
    by_step: dict[Step, list[Cond]] = defaultdict(list)
    for test, own in causes.items():
        is_plain = not any(map(_is_tangled, (test, *(cause.test for cause in own))))
        if own and own[-1].step and not own[-1].option and is_plain:
            by_step[own[-1].step].append(test)
    found: dict[Cond, list[Step]] = {}
    for step, tests in list(by_step.items())[:_MOST_REPLAYS]:
        found |= also_imposing(inference, step, tests)
    return found


def _spelling(test: Cond, causes: list[Deduction]) -> str:
    """`(h - 1) * (w - 1) == 36`, as its node has it, reads better than multiplied out."""
    spellings = [str(test)]
    for sizes in (sizes_in(cause.involved) for cause in causes):
        if len(sizes) == 2 and (sizes[0] == sizes[1]) is test:
            dim, number = sorted(sizes, key=lambda size: isinstance(size, int))
            if isinstance(dim, Dim) and isinstance(number, int) and " if " not in str(dim):
                factor = math.gcd(number, dim.const, *dim.terms.values())
                spellings.append(f"{dim // factor} == {number // factor}")
    return min(spellings, key=len)


def _hint(inference: Inference, test: Cond, causes: list[Deduction]) -> str:
    """A label that lies shows as a size which must equal it. A mere bound holds of any name."""
    if is_bound(test):
        return ""
    sizes = [size for cause in causes for size in sizes_in(cause.involved)]
    for formula in inference.label_formulas:
        if any(same(size, formula.size) for size in sizes):
            return label_hint(inference, formula)
    is_collapse = not collapsed(inference).keys().isdisjoint(s.name for s in test.symbols)
    layout = layout_hint(inference) if is_collapse else ""
    if layout or not is_baked(inference, test, causes):
        return layout
    return dynamic_hint(inference, test.symbols, {})
