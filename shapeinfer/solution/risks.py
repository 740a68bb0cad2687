"""Where a run can fail at sizes that meet the requirements, merged by cause."""

from __future__ import annotations

from collections.abc import Callable, Hashable

from shapeinfer.dims import Cond, Kind, Symbol, Test, all_of, symbols_of
from shapeinfer.dims.logic import conjuncts
from shapeinfer.graph import Fact
from shapeinfer.solution.demands import open_demands
from shapeinfer.solution.entries import Requirement, Risk
from shapeinfer.solution.facts import PublicFacts
from shapeinfer.solution.requirements import without_implied
from shapeinfer.solution.scopes import Scope
from shapeinfer.solution.threats import Threat, Threats
from shapeinfer.solver.agenda import Step
from shapeinfer.solver.inference import Inference

_MOST_RISKS = 8
_MOST_SAID = 2  # messages of one merged risk


def risks(main: Scope, facts: PublicFacts, requires: list[Requirement]) -> list[Risk]:
    """A model with a conflict runs at no size, and so has none."""
    inference = facts.inference
    if inference.solver.conflicts:
        return []
    blind, unseen = _blind_spots(inference)
    demands = open_demands(inference, [entry.test for entry in requires])
    worded = Threats(facts)
    threats = [worded.of(demand) for demand in demands if demand.step not in unseen]
    groups = _grouped(threats, lambda threat: threat.cause)
    if len(groups) > _MOST_RISKS:
        groups = _grouped(threats, lambda t: (t.kind, t.safe_if is None, t.when, *t.inputs))
    if len(groups) > _MOST_RISKS:
        groups = _grouped(threats, lambda threat: (threat.kind, threat.safe_if is None))
    return [*(_merged(group, inference) for group in groups), *blind]


def _grouped(threats: list[Threat], key: Callable[[Threat], Hashable]) -> list[list[Threat]]:
    groups: dict[Hashable, list[Threat]] = {}
    for threat in threats:
        groups.setdefault(key(threat), []).append(threat)
    return list(groups.values())


def _merged(group: list[Threat], inference: Inference) -> Risk:
    nodes = list(dict.fromkeys(step.label for threat in group for step in threat.steps))
    parts = [conjuncts(threat.safe_if) for threat in group if threat.safe_if is not None]
    safe: Test | None = None
    if len(parts) == len(group):
        tests = [test for each in parts for test in each if isinstance(test, Cond)]
        needed = without_implied(tests, inference.assumed)
        safe = all_of(*needed)
        # What another's condition covers need not be said.
        group = [t for t, own in zip(group, parts) if set(own).intersection(needed)] or group
    leader = min(group, key=lambda threat: threat.rank)
    if len({threat.cause for threat in group}) == 1 and leader.rank:
        group = [leader]
    if (
        leader.kind == "branch"
        and all(t.when == leader.when for t in group)
        and isinstance(safe, Cond)
    ):
        said = [f"{leader.when}, needs {safe}"]
    else:
        firsts = {threat.steps[0]: threat.message for threat in reversed(group)}
        said = list(dict.fromkeys(reversed(firsts.values())))
    more = f"; and {len(said) - _MOST_SAID} more" if len(said) > _MOST_SAID else ""
    shown = str(safe) if isinstance(safe, Cond) else ""
    return Risk("; ".join(said[:_MOST_SAID]) + more, leader.kind, nodes, safe, safe_if=shown)


def _blind_spots(inference: Inference) -> tuple[list[Risk], set[Step]]:
    """Nodes whose rules are missing or unfinished, and all that read what a node leaves unknown."""
    solver = inference.solver
    solvers = list(dict.fromkeys([solver, *(solved.solver for solved in solver.scopes)]))
    given = {x for name in inference.inputs for x in _variables(inference.tensors[name].known)}
    # After a branch that only later nodes rule out, nothing was solved for its result.
    tried = {
        record.step
        for s in solvers
        for record in s.deductions
        if any(isinstance(part, Step) for part in record.involved)
        and any(symbol.kind >= Kind.DATA for symbol in symbols_of(record.test))
    }
    causes: dict[str, list[Step]] = {}
    hidden: dict[object, str] = {}
    whole: set[Fact] = set()
    for step in (step for s in solvers for step in s.agenda.done):
        cause = None
        if hidden:
            read = (hidden.get(x) or hidden.get(x.origin) for x in step.inputs if x)
            cause = next(filter(None, read), None)
        is_open = step in tried
        for y in step.outputs:
            if y.known not in whole and y.name and y.producer is step:
                if _is_open(y.known, given):
                    is_open = True
                else:
                    whole.add(y.known)
        if cause or step.is_stuck:
            causes.setdefault(cause := cause or _cause(step), []).append(step)
            is_open = is_open or not step.is_stuck or cause != _cause(step)
        if is_open:
            hidden |= dict.fromkeys(step.outputs, cause or _cause(step))
    found = [
        Risk(cause, "unproven", list(dict.fromkeys(step.label for step in steps)))
        for cause, steps in causes.items()
    ]
    if len(found) > _MOST_SAID:
        nodes = list(dict.fromkeys(node for risk in found for node in risk.nodes))
        found = [Risk(f"{found[0]}; and {len(found) - 1} more", "unproven", nodes)]
    return found, {step for steps in causes.values() for step in steps}


def _cause(step: Step) -> str:
    node = step.public.node
    kind = node.kind or node.op.name
    if step.node.op.lacks_rules:
        return f"no rule says what {kind} needs and gives"
    return f"the shape that {kind} gives is not known"


def _variables(fact: Fact) -> list[Symbol]:
    return [x for dim in fact.shape or () for x in symbols_of(dim) if x.kind is Kind.UNKNOWN]


def _is_open(fact: Fact, given: set[Symbol]) -> bool:
    """`given` are the dims of inputs that the graph had to tell."""
    return not fact.resolved or not given.issuperset(_variables(fact))
