"""What the ops demand of the input sizes, as a short list."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence

from shapeinfer import limits
from shapeinfer.dims import (
    Cond,
    Dim,
    Symbol,
    Test,
    all_of,
    any_of,
    implies,
    is_on_inputs,
    same,
    symbols_of,
)
from shapeinfer.dims.expr import Compare, Junction
from shapeinfer.dims.logic import conjuncts
from shapeinfer.knowledge.knowledge import Knowledge
from shapeinfer.knowledge.prover import follows
from shapeinfer.knowledge.quotients import divides_by_a_size
from shapeinfer.knowledge.smt import Smt
from shapeinfer.solution.baked import collapsed, dynamic_hint, is_baked
from shapeinfer.solution.blame import MOST_COMPARED, DeductionIndex, is_bound
from shapeinfer.solution.derived import is_decided
from shapeinfer.solution.entries import Requirement
from shapeinfer.solution.facts import PublicFacts
from shapeinfer.solution.layouts import layout_hint
from shapeinfer.solution.replay import also_imposing
from shapeinfer.solution.shortening import (
    as_exception,
    as_least_sizes,
    is_long,
    is_sum_of_products,
    shortened,
    without_divisors,
    without_z3,
)
from shapeinfer.solution.sources import source_line
from shapeinfer.solution.wording import label_hint, reason_of, sizes_in
from shapeinfer.solver.agenda import Step
from shapeinfer.solver.inference import Inference
from shapeinfer.solver.records import Deduction

_MOST_CASES = 8
_MOST_REPLAYS = 8


def requirements(facts: PublicFacts, required: dict[Cond, str]) -> list[Requirement]:
    """The entries for what `required_tests` has found."""
    inference, given = facts.inference, _assumed(facts.inference)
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


def _assumed(inference: Inference) -> Knowledge:
    given = inference.assumed.fork()
    if given.smt.spent > limits.Z3_TOTAL // 2:
        given.smt = Smt()
    return given


def required_tests(inference: Inference) -> dict[Cond, str]:
    """Each with a text, where it reads better than its own.

    The solver is told the bounds that its long conditions come down to, which shortens the facts.
    """
    given = _assumed(inference)
    tests = [t for t in inference.solver.knowledge.gained_over(given) if is_on_inputs(t)]
    # Knowledge holds the bounds that such symbols are born with too, which demand nothing.
    demands = (part for d in inference.solver.deductions for part in conjuncts(d.test))
    tests += [t for t in demands if isinstance(t, Cond) and not is_on_inputs(t) and is_decided(t)]
    texts = shortened(as_least_sizes(tests, given), given)
    bounds = (t for t in texts if t not in tests and len(t.symbols) == 1 and not is_long(t))
    inference.solver.knowledge.learn(all_of(*bounds))
    tests = list(texts)
    for index, test in enumerate(tests):
        has_few_cases = isinstance(test, Junction) and len(test.parts) <= _MOST_CASES
        if isinstance(test, Junction) and not test.is_and and has_few_cases and not texts[test]:
            simple = [t for t in tests[:MOST_COMPARED] if _is_beside(t, test)]
            tests[index] = _without_idle_cases(test, simple, given)
    texts |= {t: str(short) for t in tests if (short := as_exception(t, given)) is not t}
    for test in list(filter(divides_by_a_size, tests)):
        plain = given.present(without_divisors(test, given))
        if plain is True:
            tests.remove(test)
        elif plain is not False and len(str(plain)) < len(texts.get(test) or str(test)):
            texts[test] = str(plain)
    return {test: texts.get(test, "") for test in without_implied(tests, given)}


def briefest(test: Test, known: Knowledge) -> Test:
    """The same condition for a reader, where `known` holds."""
    test = without_divisors(test, known)
    if isinstance(test, Junction) and not test.is_and and len(test.parts) <= _MOST_CASES:
        test = _without_idle_cases(test, [], known)
    if isinstance(test, Cond) and len(test.symbols) == 1:
        (symbol,) = test.symbols
        if (sizes := known.domain(symbol).where(test)) and not sizes.is_empty:
            test = min(test, all_of(*sizes.conditions(symbol.dim)), key=lambda t: len(str(t)))
    return as_exception(test, known)


def _is_beside(other: Cond, test: Cond) -> bool:
    """Whether it compares two of the test's symbols, and may become needless in its turn."""
    is_plain = isinstance(other, Compare) and len(other.symbols) == 2
    return is_plain and set(other.symbols) <= set(test.symbols)


def _without_idle_cases(test: Junction, beside: list[Cond], given: Knowledge) -> Cond:
    """Drop each alternative that allows no size which the others do not allow."""
    kept = list(test.parts)
    for part in test.parts:
        others = [other for other in kept if other is not part]
        is_idle = implies(part, any_of(*others))
        if others and (
            given.proves(is_idle)
            or (beside and isinstance(is_idle, Cond) and follows(given, is_idle, beside))
        ):
            kept = others
    shorter = any_of(*kept)
    return shorter if isinstance(shorter, Cond) else test


def without_implied(tests: Sequence[Cond], given: Knowledge) -> list[Cond]:
    """Drop each condition that follows from the others, the longest first."""
    kept = dict.fromkeys(test for test in tests if not given.proves(test))
    by_symbol: dict[Symbol, list[Cond]] = defaultdict(list)
    for test in kept:
        for symbol in test.symbols:
            by_symbol[symbol].append(test)
    for test in sorted(kept, key=lambda test: -test.weight):
        near = dict.fromkeys(t for s in test.symbols for t in by_symbol[s][-MOST_COMPARED:])
        others = [other for other in near if other is not test and other in kept]
        if not divides_by_a_size(test):  # it may be what keeps another's divisor from 0
            others = [other for other in others if not divides_by_a_size(other)]
        if others and _follows(given, test, others[-MOST_COMPARED:]):
            del kept[test]
    return list(kept)


def _follows(given: Knowledge, test: Cond, others: list[Cond]) -> bool:
    """z3 sees no products, so those and quotients are first simplified by plainer conditions."""
    plain = [other for other in others if not _is_nonlinear(other)]
    simplifies = _is_nonlinear(test) and given.with_tests(plain).proves(test)
    return simplifies or follows(given, test, others)


def _is_nonlinear(test: Cond) -> bool:
    if isinstance(test, Junction):
        return any(map(_is_nonlinear, test.parts))
    assert isinstance(test, Compare)
    return divides_by_a_size(test) or any(len(monomial) > 1 for monomial in test.dim.terms)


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
