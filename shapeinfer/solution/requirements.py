"""What the ops demand of the input sizes, as a short list."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from shapeinfer import limits
from shapeinfer.dims import (
    Cond,
    Symbol,
    Test,
    all_of,
    any_of,
    implies,
    is_on_inputs,
)
from shapeinfer.dims.expr import Compare, Junction
from shapeinfer.dims.logic import conjuncts
from shapeinfer.knowledge.knowledge import Knowledge
from shapeinfer.knowledge.prover import follows
from shapeinfer.knowledge.quotients import divides_by_a_size
from shapeinfer.knowledge.smt import Smt
from shapeinfer.solution.blame import MOST_COMPARED
from shapeinfer.solution.derived import is_decided
from shapeinfer.solution.shortening import (
    as_exception,
    as_least_sizes,
    is_long,
    shortened,
    without_divisors,
)
from shapeinfer.solver.inference import Inference

_MOST_CASES = 8


def assumed_with_budget(inference: Inference) -> Knowledge:
    """What the options assume, with a new budget for z3 where half of the old one is spent."""
    given = inference.assumed.fork()
    if given.smt.spent > limits.Z3_TOTAL // 2:
        given.smt = Smt()
    return given


def required_tests(inference: Inference) -> dict[Cond, str]:
    """Each with a text, where it reads better than its own.

    The solver is told the bounds that its long conditions come down to, which shortens the facts.
    """
    given = assumed_with_budget(inference)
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
    """Whether it compares some of the test's symbols, and may become needless in its turn."""
    is_plain = isinstance(other, Compare) and 2 <= len(other.symbols) <= 3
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
