"""Whether a whole range of sizes meets the requirements."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from shapeinfer.dims import Cond, Symbol, Test, all_of, evaluate, negate, symbols_of
from shapeinfer.dims.intervals import Ranges
from shapeinfer.dims.logic import conjuncts
from shapeinfer.dims.to_smt import SmtScript
from shapeinfer.errors import OptionError
from shapeinfer.knowledge.knowledge import Knowledge
from shapeinfer.knowledge.smt import Smt
from shapeinfer.solution.derived import Values, definitions, is_decided
from shapeinfer.solution.entries import Requirement, Risk
from shapeinfer.solution.tables import Box, boxes

if TYPE_CHECKING:
    from shapeinfer.solution.solution import Solution

_MOST_SHRUNK = 16  # symbols of a counterexample that are made as small as can be


@dataclass(frozen=True)
class Acceptance:
    """True only where it is proven that every such size meets the requirements.

    Without that proof and without a `counterexample`, `reason` says what stays undecided.
    """

    condition: str
    accepted: bool
    counterexample: dict[str, int] | None = None
    broken: list[Requirement] = field(default_factory=list)  # by the counterexample
    reason: str = ""
    risks: list[Risk] = field(default_factory=list)  # whose `safe_if` some of the sizes break

    def __bool__(self) -> bool:
        return self.accepted

    def __str__(self) -> str:
        if self.accepted:
            return f"every size with {self.condition} meets the requirements"
        if self.counterexample is None:
            return f"undecided for {self.condition}: {self.reason}"
        sizes = ", ".join(f"{name} = {size}" for name, size in self.counterexample.items())
        return f"not every size with {self.condition} works" + f": {sizes}" * bool(sizes)


def accepts(solution: Solution, condition: str) -> Acceptance:
    if not isinstance(condition, str):
        raise OptionError("the condition must be a string, such as '1 <= batch <= 8'")
    sizes = _Range(solution, condition)
    condition = " ".join(condition.split())
    if solution.conflicts:
        return Acceptance(condition, False, sizes.least(True), reason="the model cannot run")
    undecided = []
    for entry in solution.requires:
        if sizes.all_meet(entry.test):
            continue
        if (found := sizes.least(negate(entry.test))) is not None:
            values = Values({solution.input_symbols[name]: n for name, n in found.items()})
            if broken := [e for e in solution.requires if not evaluate(e.test, values)]:
                return Acceptance(condition, False, found, broken)
        undecided.append(entry)
    if undecided:
        return Acceptance(condition, False, reason=f"z3 cannot tell whether {undecided[0]}")
    if passed := sizes.passed_bound():
        return Acceptance(condition, False, reason=f"the formulas are exact only while {passed}")
    risks = [r for r in solution.risks if r.safe_if and not sizes.all_meet(r.safe_test or False)]
    return Acceptance(condition, True, risks=risks)


class _Range:
    """The sizes that meet a user's condition, and the assumptions."""

    def __init__(self, solution: Solution, condition: str) -> None:
        self._symbols = list(solution.input_symbols.values())
        self._known: Knowledge = solution._inference.assumed.fork()
        self._known.smt = self._smt = _Products()
        listed = [a for a in solution.assumptions if is_decided(a.test)]
        self._arithmetic = [a.test for a in listed if a.source == "arithmetic"]
        chosen = (a.test for a in listed if a.source != "arithmetic")
        plain = all_of(solution.condition(condition), *chosen)
        self._tests = [*conjuncts(plain), *self._arithmetic]
        self._stated = [plain]
        if not self._known.learn(plain) or self._is_impossible(self._stated):
            raise OptionError(
                f"no size meets {condition!r} and the assumptions (an input dim is at least 1, "
                "unless allow_empty names it)"
            )

    def all_meet(self, test: Test) -> bool:
        """False means "not proven"."""
        return self._known.proves(test) or self._is_impossible([*self._tests, negate(test)])

    def passed_bound(self) -> str:
        """A bound of the machine's arithmetic that the range passes, where it has an end."""
        for test in self._arithmetic:
            ends = (self._known.bounds(symbol.dim)[1] for symbol in symbols_of(test))
            has_end = all(high < math.inf for high in ends)
            is_beyond = self._is_impossible([*self._stated, test])
            if is_beyond or (has_end and not self._is_impossible([*self._stated, negate(test)])):
                return str(test)
        return ""

    def least(self, test: Test) -> dict[str, int] | None:
        """Sizes in the range at which the test holds, each as small as those before it allow."""
        tests = [*definitions([*self._tests, test]), *self._tests, test]
        if (best := self._example(tests)) is None and (best := self._from_table(tests)) is None:
            return None
        concerned = sorted(self._symbols, key=lambda symbol: symbol not in symbols_of(test))
        for symbol in concerned[:_MOST_SHRUNK]:
            low = middle = int(self._known.bounds(symbol.dim)[0])
            while low < best[symbol]:
                smaller = self._example([*tests, symbol.dim <= middle])
                low, best = (middle + 1, best) if smaller is None else (low, smaller)
                middle = (low + best[symbol]) // 2
            tests.append(symbol.dim == best[symbol])
        return {symbol.name: best[symbol] for symbol in self._symbols}

    def _example(self, tests: Sequence[Test]) -> dict[Symbol, int] | None:
        return self._smt.example(tests, self._symbols, self._known.ranges)

    def _from_table(self, tests: Sequence[Test]) -> dict[Symbol, int] | None:
        found = self._table(tests)
        if not found:
            return None
        return self._example([*tests, *(s.dim == int(side.low) for s, side in found[0].items())])

    def _is_impossible(self, tests: Sequence[Test]) -> bool:
        tests = [*definitions(tests), *tests]
        smt, ranges = self._smt, self._known.ranges
        if smt.refutes(tests, ranges):
            return True
        verdict = smt.can_hold(tests, ranges)
        return self._table(tests) == [] if verdict is None else not verdict

    def _table(self, tests: Sequence[Test]) -> list[Box] | None:
        """Where z3 gives up, the sizes of the last test's symbols may be few enough to try."""
        own = set(symbols_of(tests[-1]))
        whole = all_of(*(test for test in tests if own.issuperset(symbols_of(test))))
        return boxes(whole, self._known.ranges) if isinstance(whole, Cond) else None


class _Products(Smt):
    def can_hold(self, tests: Sequence[Test], ranges: Ranges) -> bool | None:
        """With products taken as they are. None where z3 cannot tell."""
        script = SmtScript(ranges, linear=False)
        for test in tests:
            script.add(test)
        return self._check(str(script))[0]
