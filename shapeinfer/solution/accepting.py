"""Whether a whole range of sizes meets the requirements."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from shapeinfer.dims import Cond, Kind, Symbol, Test, all_of, evaluate, negate, symbols_of
from shapeinfer.dims.intervals import Interval, Ranges
from shapeinfer.dims.logic import conjuncts
from shapeinfer.errors import OptionError
from shapeinfer.knowledge.knowledge import Knowledge
from shapeinfer.knowledge.smt import Smt
from shapeinfer.solution.derived import Values, definitions, inputs_behind, is_decided
from shapeinfer.solution.entries import Assumed, Requirement, Risk
from shapeinfer.solution.tables import Box, boxes
from shapeinfer.words import at_sizes, some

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
    risks: list[Risk] = field(default_factory=list)  # that the range does not rule out
    within: list[str] = field(default_factory=list)  # far bounds, where the range has no end

    def __bool__(self) -> bool:
        return self.accepted

    def __str__(self) -> str:
        if self.accepted:
            within = f", while {some(self.within, 2)}" * bool(self.within)
            return f"every size with {self.condition} meets the requirements{within}"
        if self.counterexample is None:
            return f"undecided for {self.condition}: {self.reason}"
        sizes = at_sizes(self.counterexample)
        return f"not every size with {self.condition} works" + f": {sizes}" * bool(sizes)


def accepts(solution: Solution, conditions: Sequence[str]) -> Acceptance:
    if not conditions or not all(isinstance(text, str) for text in conditions):
        raise OptionError("a condition must be a string, such as '1 <= batch <= 8'")
    texts = [" ".join(text.split()) for text in conditions]
    is_loose = [bool(texts[1:] and re.search(r"\bor\b", text)) for text in texts]
    condition = " and ".join(f"({t})" if loose else t for t, loose in zip(texts, is_loose))
    sizes = _Range(solution, all_of(*map(solution.condition, texts)), condition)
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
    passed = sizes.passed_bounds()
    if near := [bound for bound in passed if not sizes.is_open_towards(bound)]:
        return Acceptance(condition, False, reason=f"the formulas are exact only while {near[0]}")
    risks = [risk for risk in solution.risks if not sizes.rules_out(risk)]
    return Acceptance(condition, True, risks=risks, within=list(map(str, passed)))


class _Range:
    """The sizes that meet a user's condition, and the assumptions."""

    def __init__(self, solution: Solution, condition: Test, text: str) -> None:
        self._symbols = list(solution.input_symbols.values())
        self._known: Knowledge = solution._inference.assumed.fork()
        self._known.smt = self._smt = Smt()
        listed = [a for a in solution.assumptions if is_decided(a.test)]
        self._bounds = [a for a in listed if a.source == "arithmetic"]
        chosen = (a.test for a in listed if a.source != "arithmetic")
        plain = all_of(condition, *chosen)
        self._stated = conjuncts(plain)
        self._tests = [*self._stated, *(bound.test for bound in self._bounds)]
        self._ranges = Ranges(self._interval)
        if not self._known.learn(plain) or self._is_impossible([plain]):
            raise OptionError(
                f"no size meets {text!r} and the assumptions (an input dim is at least 1, "
                "unless allow_empty names it)"
            )

    def all_meet(self, test: Test) -> bool:
        """False means "not proven"."""
        return self._known.proves(test) or self._is_impossible([*self._tests, negate(test)])

    def rules_out(self, risk: Risk) -> bool:
        """As far as sizes can: a risk from values alone is the same at all of them."""
        return risk.kind == "values" if risk.safe_test is None else self.all_meet(risk.safe_test)

    def passed_bounds(self) -> list[Assumed]:
        """Those of the machine's arithmetic that the range is not proven to keep."""
        return [b for b in self._bounds if not self._is_impossible([*self._stated, negate(b.test)])]

    def is_open_towards(self, bound: Assumed) -> bool:
        """Whether the condition just gives no end to a size, and nobody would go that far."""
        ends = (self._known.bounds(s.dim)[1] for s in inputs_behind(symbols_of(bound.test)))
        is_open = bound.is_far and math.inf in ends
        return is_open and not self._is_impossible([*self._stated, bound.test])

    def least(self, test: Test) -> dict[str, int] | None:
        """Sizes in the range at which the test holds, each as small as those before it allow."""
        tests = [*self._tests, test]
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

    def _interval(self, symbol: Symbol) -> Interval:
        """The bounds that a derived symbol was born with may rest on the requirements."""
        return self._known.bounds(symbol.dim) if symbol.kind is Kind.INPUT else (0, math.inf)

    def _example(self, tests: Sequence[Test]) -> dict[Symbol, int] | None:
        return self._smt.example([*definitions(tests), *tests], self._symbols, self._ranges)

    def _from_table(self, tests: Sequence[Test]) -> dict[Symbol, int] | None:
        found = self._table(tests)
        if not found:
            return None
        return self._example([*tests, *(s.dim == int(side.low) for s, side in found[0].items())])

    def _is_impossible(self, tests: Sequence[Test]) -> bool:
        defined, ranges = [*definitions(tests), *tests], self._ranges
        if self._smt.refutes(defined, ranges):
            return True
        verdict = self._smt.can_hold(defined, ranges)
        return self._table(tests) == [] if verdict is None else not verdict

    def _table(self, tests: Sequence[Test]) -> list[Box] | None:
        """Where z3 gives up, the sizes of the last test's symbols may be few enough to try."""
        own = set(inputs_behind(symbols_of(tests[-1])))
        whole = all_of(*(t for t in tests if own.issuperset(inputs_behind(symbols_of(t)))))
        return boxes(whole, self._ranges) if isinstance(whole, Cond) else None
