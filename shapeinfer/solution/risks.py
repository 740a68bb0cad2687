"""Where a run can fail at sizes that meet the requirements, merged by cause."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import replace

from shapeinfer.dims import Cond, Kind, Symbol, Test, all_of, negate, symbols_of
from shapeinfer.dims.logic import conjuncts
from shapeinfer.graph import Fact
from shapeinfer.knowledge.knowledge import Knowledge
from shapeinfer.knowledge.smt import Smt
from shapeinfer.solution.demands import open_demands
from shapeinfer.solution.entries import Requirement, Risk
from shapeinfer.solution.facts import PublicFacts
from shapeinfer.solution.requirements import briefest, without_implied
from shapeinfer.solution.scopes import Scope
from shapeinfer.solution.shortening import is_sum_of_products, without_divisors
from shapeinfer.solution.threats import LONGEST_CLAIM, Threat, Threats
from shapeinfer.solution.wording import as_range
from shapeinfer.solver.agenda import Step
from shapeinfer.solver.inference import Inference

_Cause = str | Step  # in words, or an If whose other branch only later nodes rule out
_MOST_RISKS = 8
_MOST_CONSEQUENCES = 8
_MOST_SAID = 2  # messages of one merged risk
_UNPROVEN = "no proof for every size: "


def risks(main: Scope, facts: PublicFacts, requires: list[Requirement]) -> list[Risk]:
    """A model with a conflict runs at no size, and so has none."""
    inference = facts.inference
    if inference.solver.conflicts:
        return []
    blind = _blind_spots(facts)
    unseen = {step for steps in blind.values() for step in steps}
    demands = open_demands(inference, _with_consequences([e.test for e in requires], inference))
    # Of a node that is sure to fail, nothing else need be said.
    failing = {demand.step for demand in demands if demand.test is False}
    demands = [d for d in demands if d.test is False or d.others or d.step not in failing]
    worded = Threats(facts)
    threats = [worded.of(demand) for demand in demands if demand.step not in unseen]
    for threat in threats:
        # Where the ruled-out branch is taken after all, any node behind it may be the one to fail.
        threat.steps += [behind for step in threat.steps for behind in blind.pop(step, ())]
    groups = _grouped(threats, lambda threat: threat.cause)
    if len(groups) > _MOST_RISKS:
        groups = _grouped(threats, lambda t: (t.kind, t.safe_if is None, t.when, *t.inputs))
    if len(groups) > _MOST_RISKS:
        groups = _grouped(threats, lambda threat: (threat.kind, threat.safe_if is None))
    return [*(_merged(group, inference) for group in groups), *_unproven(blind)]


def _with_consequences(required: list[Test], inference: Inference) -> list[Test]:
    """Also the nodes' conditions that shorter requirements stand for, unseen by the prover."""
    given, smt = inference.assumed, Smt()
    parts = (part for record in inference.solver.deductions for part in conjuncts(record.test))
    hard = dict.fromkeys(
        part
        for part in parts
        if isinstance(part, Cond)
        and (is_sum_of_products(part) or without_divisors(part, given) is not part)
        and all(symbol.kind is Kind.INPUT for symbol in part.symbols)
    )
    opposites = {
        test: negate(without_divisors(test, given))
        for test in list(hard)[:_MOST_CONSEQUENCES]
        if test not in set(required)
    }
    return required + [
        test
        for test, opposite in opposites.items()
        if smt.can_hold([*required, opposite], given.ranges) is False
    ]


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
    shown = as_range(list(map(str, conjuncts(safe)))) if isinstance(safe, Cond) else ""
    if leader.kind == "branch" and shown and all(t.when == leader.when for t in group):
        message = f"{leader.when}, needs {shown}"
    else:
        message = _sentence(_with_one_claim(group, inference.assumed))
    return Risk(message, leader.kind, nodes, safe, safe_if=shown)


def _with_one_claim(group: list[Threat], given: Knowledge) -> list[Threat]:
    """What several nodes need of the same sizes, as one condition where that is short."""
    claims = [threat.claim for threat in group if threat.claim is not None]
    if len(claims) < len(group) or len({threat.decided_by for threat in group}) > 1:
        return group
    whole = briefest(all_of(*without_implied(claims, given)), given)
    text = as_range(list(map(str, conjuncts(whole))))
    is_short = isinstance(whole, Cond) and len(text) <= LONGEST_CLAIM
    return [replace(group[0], message=f"needs {text}")] if is_short else group


def _sentence(group: list[Threat]) -> str:
    """One claim for each node. What comes before and after several is said once."""
    firsts = {threat.steps[0]: threat for threat in reversed(group)}
    distinct = {(t.when, t.message): t for t in reversed(firsts.values())}
    claims: dict[tuple[str, str], list[str]] = {}
    for threat in list(distinct.values())[:_MOST_SAID]:
        lead = _UNPROVEN if threat.kind == "unproven" else threat.when and f"{threat.when}, "
        tail = threat.decided_by and f", which depends on the values of {threat.decided_by}"
        claims.setdefault((lead, tail), []).append(threat.message)
    said = [lead + "; ".join(texts) + tail for (lead, tail), texts in claims.items()]
    hidden = len(distinct) - _MOST_SAID
    return "; ".join(said + [f"and {hidden} more"] * (hidden > 0))


def _blind_spots(facts: PublicFacts) -> dict[_Cause, list[Step]]:
    """Nodes whose rules are missing or unfinished, and all that read what a node leaves unknown."""
    inference, solver = facts.inference, facts.inference.solver
    solvers = list(dict.fromkeys([solver, *(solved.solver for solved in solver.scopes)]))
    given = {x for name in inference.inputs for x in _variables(inference.tensors[name].known)}
    # After a branch that only later nodes rule out, nothing was solved for its result.
    tried = {
        record.step
        for s in solvers
        for record in s.deductions
        if any(isinstance(part, Step) for part in record.involved)
        and any(x.kind >= Kind.ROUNDED for x in symbols_of(record.test))
    }
    causes: dict[_Cause, list[Step]] = {}
    ports = (inference.tensors[name] for name in inference.inputs)
    hidden: dict[object, _Cause] = {
        x: f"no proof, since the shape of {x.name} is not known"
        for x in ports
        if not x.known.content and not facts.of(x).resolved
    }
    whole: set[Fact] = set()
    for step in (step for s in solvers for step in s.agenda.done):
        cause: _Cause | None = None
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
            hidden |= dict.fromkeys(
                step.outputs, cause or (step if step in tried else _cause(step))
            )
    return causes


def _unproven(causes: dict[_Cause, list[Step]]) -> list[Risk]:
    labels: dict[str, list[str]] = {}
    for cause, steps in causes.items():
        said = cause if isinstance(cause, str) else _cause(cause)
        labels.setdefault(said, []).extend(step.label for step in steps)
    found = [Risk(said, "unproven", list(dict.fromkeys(nodes))) for said, nodes in labels.items()]
    if len(found) > _MOST_SAID:
        nodes = list(dict.fromkeys(node for risk in found for node in risk.nodes))
        found = [Risk(f"{found[0]}; and {len(found) - 1} more", "unproven", nodes)]
    return found


def _cause(step: Step) -> str:
    node = step.public.node
    kind = node.op_type
    if step.node.op.lacks_rules:
        return f"no rule says what {kind} needs and gives"
    return f"no proof, since the shape that {kind} gives is not known"


def _variables(fact: Fact) -> list[Symbol]:
    return [x for dim in fact.shape or () for x in symbols_of(dim) if x.kind is Kind.UNKNOWN]


def _is_open(fact: Fact, given: set[Symbol]) -> bool:
    """`given` are the dims of inputs that the graph had to tell."""
    return not fact.resolved or not given.issuperset(_variables(fact))
