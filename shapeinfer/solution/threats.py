"""An open demand in the user's terms: its kind, its words, and the sizes at which it is safe."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from shapeinfer.dims import (
    Cond,
    Kind,
    Size,
    Test,
    all_of,
    bare_symbol,
    implies,
    is_on_inputs,
    substitute,
    symbols_of,
)
from shapeinfer.dims.expr import Compare
from shapeinfer.dims.logic import conjuncts
from shapeinfer.knowledge.knowledge import Knowledge
from shapeinfer.ops.branches import If
from shapeinfer.ops.casts import Cast
from shapeinfer.solution.demands import Demand
from shapeinfer.solution.facts import PublicFacts
from shapeinfer.solution.naming import renamer
from shapeinfer.solution.requirements import briefest
from shapeinfer.solution.shortening import without_divisors
from shapeinfer.solution.steering import CHANCE, Steering
from shapeinfer.solution.wording import phrase, plain_reason
from shapeinfer.solver.agenda import Step
from shapeinfer.solver.elements.checks import Finding
from shapeinfer.solver.extremes import on_inputs
from shapeinfer.solver.records import Solved
from shapeinfer.solver.solver import Solver
from shapeinfer.solver.tensor import Tensor
from shapeinfer.words import some

LONGEST_CLAIM = 90  # characters of a condition in a message
_MOST_NAMES = 4
_HUGE_INDEX = 1 << 24


@dataclass
class Threat:
    kind: str
    message: str
    cause: Hashable
    safe_if: Test | None = None
    inputs: list[str] = field(default_factory=list)
    when: str = ""
    rank: float = 0  # among those of one cause, the least that is not 0 speaks for all
    steps: list[Step] = field(default_factory=list)
    claim: Cond | None = None  # that the message makes of sizes which data decides
    decided_by: str = ""  # the inputs that hold that data


class Threats:
    def __init__(self, facts: PublicFacts) -> None:
        self.facts = facts
        self.steering = Steering(facts.inference)

    def of(self, demand: Demand) -> Threat:
        chosen = [scope for scope in demand.scopes if _depends_on_data(scope.premise, scope.trips)]
        when = " and ".join(dict.fromkeys(map(self._when, chosen)))
        threat = (
            self._of_elements(demand, demand.finding) if demand.finding else self._of_sizes(demand)
        )
        if threat.safe_if is not None:
            sized = [scope.premise for scope in demand.scopes if is_on_inputs(scope.premise)]
            threat.safe_if = implies(all_of(*sized), threat.safe_if)
        if (
            when
            and threat.kind == "unproven"
            and (threat.safe_if is not None or demand.test is False)
        ):
            threat.kind, threat.cause, threat.when = "branch", (when, demand.test is False), when
        threat.steps = [demand.step, *demand.others]
        return threat

    def _when(self, scope: Solved) -> str:
        """`with use_cache` or `with rate == 8000`, where an input's value picks the subgraph."""
        symbols = symbols_of(scope.premise)
        tensor = symbols[0].origin.tensor if len(symbols) == 1 and symbols[0].origin else None
        names = self.steering.of([scope.premise])
        if tensor and names == [tensor.name] and tensor.known.shape in ((), (1,)):
            if (symbols[0].low, symbols[0].high) == (0, 1):
                word = "with" if substitute(scope.premise, {symbols[0]: 1}) else "without"
                return f"{word} {self._names(names)}"
            if symbols[0].kind is Kind.VALUE:
                named = renamer({str(symbols[0]): self._names(names)})
                return f"with {named(str(scope.premise))}"
        op = scope.step.node.op
        if not isinstance(op, If):
            return f"in the body of {scope.step.label}"
        return f"in the {'then' if scope.graph is op.then else 'else'} branch of {scope.step.label}"

    def _names(self, inputs: list[str]) -> str:
        nicknames = self.facts.inference.graph.nicknames
        names = ["random numbers" if n == CHANCE else nicknames.get(n, n) for n in inputs]
        return some(names, _MOST_NAMES)

    def _of_sizes(self, demand: Demand) -> Threat:
        record, test, known = demand.record, demand.test, demand.known
        assert record is not None
        if not isinstance(test, Cond):
            reason = self._reason(demand)
            inputs = [] if test is False else self.steering.of([*record.involved, record.test])
            if test is False:
                return Threat("unproven", f"it cannot run: {reason}", reason)
            return Threat(
                "values" if inputs else "unproven", reason, tuple(inputs) or reason, inputs=inputs
            )
        inputs = self.steering.of([test])
        safe = _sufficient(test, known)
        shown = self.facts.size(briefest(test, known), known)
        is_short = isinstance(shown, Cond) and len(str(shown)) <= LONGEST_CLAIM
        is_short = is_short and all(x.kind is not Kind.ITERATION for x in test.symbols)
        if not inputs:
            message = f"needs {shown}" if is_short else self._reason(demand)
            if is_short and demand.is_hazard:
                return Threat("unproven", f"{message}: {self._reason(demand)}", record.reason, safe)
            return Threat("unproven", message, "sizes", safe)
        if not all(
            isinstance(t, Compare) and t.relation == ">="
            for t in conjuncts(safe is not None and safe)
        ):
            safe = None  # such as a size of 1, which broadcasts with any
        decided = [symbol for symbol in test.symbols if symbol.kind >= Kind.DATA]
        origin = decided[0].origin if len(decided) == 1 else None
        is_count = origin and origin.step and origin.definition is None and not origin.tensor
        if origin and is_count and known.proves(implies(decided[0].dim >= 1, test)):
            message = f"fails if nothing is selected at {origin.step.label}"
            return Threat("values", message, tuple(decided), safe, inputs)
        if isinstance(shown, Cond) and is_short:
            threat = Threat("values", f"needs {shown}", tuple(decided), safe, inputs)
            return replace(threat, claim=shown, decided_by=self._names(inputs))
        message = f"the values of {self._names(inputs)} must fit: {self._reason(demand)}"
        return Threat("values", message, tuple(inputs), safe, inputs)

    def _reason(self, demand: Demand) -> str:
        assert demand.record is not None
        for part in demand.record.involved:
            for size in part if isinstance(part, tuple) else [part]:
                if symbols_of(size):
                    self.facts.size(size, demand.known)
        return plain_reason(demand.record)

    def _of_elements(self, demand: Demand, finding: Finding) -> Threat:
        check, known, probe = finding.check, demand.known, finding.probe
        inputs = self.steering.of([check.tensor, finding.low, finding.high])
        wanted = self._range(finding, known)
        symbol = bare_symbol(finding.signed)
        source = probe.sources.get(symbol) if symbol else None
        while source and source.producer and isinstance(source.producer.node.op, Cast):
            source = source.producer.inputs[0]
        if source and source.producer is None and inputs[:1] == [source.name]:
            width = finding.high - finding.low if None not in (finding.low, finding.high) else 0  # type: ignore[operator]
            message = f"{self._names([source.name])} must {wanted}"
            cause = (Tensor, source.name, *(() if isinstance(width, int) and width else [wanted]))
            return Threat(
                "values",
                message,
                cause,
                None,
                inputs,
                rank=width + 1 if isinstance(width, int) else 0,
            )
        safe, masks = _safe_sizes(finding, known), self._masks(finding)
        ordinary = finding
        if safe is None and masks:
            ordinary = Finding(Solver(probe, known), check, masks)
            safe = _safe_sizes(ordinary, known)
            if safe is True:
                message = f"{self._names([mask.name for mask in masks])} must hold only 0 and 1"
                return Threat("values", message, message, None, inputs)
        safe = safe if isinstance(safe, Cond) else None
        if not inputs and safe is not None:
            return Threat("unproven", f"needs {safe}", "sizes", safe)
        if safe is not None and probe.summed:
            padding = "no" if _safe_sizes(ordinary, known, [True]) is not True else "nothing but"
            message = f"with {padding} padding, needs {safe}"
            return Threat("values", message, tuple(inputs), safe, inputs)
        what = f"values made from {self._names(inputs)}" if inputs else check.tensor.name
        message = f"{what} must {wanted}"
        cause = (safe is None, *inputs)
        return Threat("values" if inputs else "unproven", message, cause, safe, inputs)

    def _range(self, finding: Finding, known: Knowledge) -> str:
        if finding.check.magnitude:
            return "hold no 0"
        low, high = (
            end if end is None else phrase(self.facts.size(end, known))
            for end in (finding.low, finding.high)
        )
        if any(end and (end == "?" or len(end) > LONGEST_CLAIM) for end in (low, high)):
            return "lie in the range that the node allows"
        if low is None or high is None:
            return f"be at most {high}" if low is None else f"be at least {low}"
        low, high = (f"({end})" if " " in end else end for end in (low, high))
        return f"lie in {low}..{high}"

    def _masks(self, finding: Finding) -> list[Tensor]:
        """The inputs whose elements are counted."""
        sources = (
            finding.probe.sources.get(x) for e in finding.probe.summed for x in symbols_of(e)
        )
        return [x for x in dict.fromkeys(sources) if x and x.producer is None and not x.origin]


def _depends_on_data(*formulas: Any) -> bool:
    return any(symbol.kind >= Kind.DATA for formula in formulas for symbol in symbols_of(formula))


def _safe_sizes(
    finding: Finding, known: Knowledge, sides: Sequence[bool] = (False, True)
) -> Test | None:
    """`sides` has True for the upper limit, and False for the lower."""
    if finding.element is None:
        return None
    tests: list[Test] = []
    for up in sides:
        if (limit := finding.high if up else finding.low) is not None:
            end = finding.probe.symbols.extreme(finding.element, up)
            is_known = end is not None and not _is_a_type_limit(end)
            tests.append(end is not None and is_known and (end <= limit if up else end >= limit))
    return _sufficient(
        implies(finding.present if is_on_inputs(finding.present) else True, all_of(*tests)), known
    )


def _is_a_type_limit(end: Size) -> bool:
    """Whether it says only that an element which is not known fits its dtype."""
    small = substitute(end, dict.fromkeys(symbols_of(end), 1))
    return isinstance(small, int) and abs(small) >= _HUGE_INDEX


def _sufficient(test: Test, known: Knowledge) -> Test | None:
    """A condition on the input sizes under which the test holds, whatever data decides."""
    enough = known.simplify(on_inputs(known.simplify(test), known.ranges, whatever_data=True))
    safe = all_of(*(known.present(without_divisors(part, known)) for part in conjuncts(enough)))
    return None if safe is False or not is_on_inputs(safe) else safe
