"""One message for each fault: the node that fails, the facts that lead there, and a way out."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field

from shapeinfer.dims import Cond, Symbol, negate, same, symbols_of
from shapeinfer.report.entries import Conflict
from shapeinfer.report.nearest import Relaxed
from shapeinfer.report.requirements import DeductionIndex
from shapeinfer.report.tracing import Place
from shapeinfer.report.why import Explainer
from shapeinfer.report.wording import flag, label_hint, phrase, reason_of, sizes_in, some
from shapeinfer.solver.agenda import Step
from shapeinfer.solver.inference import Inference
from shapeinfer.solver.public import PublicFacts
from shapeinfer.solver.records import Deduction
from shapeinfer.solver.tensor import Tensor
from shapeinfer.solver.unify import AGAINST

_MOST_FAULTS = 20
_CHAIN_LINES = 12


@dataclass
class _Fault:
    first: Deduction
    step: Step
    twin: Deduction | None  # the same condition in formulas, where the user's sizes break it
    after: set[Tensor]
    symbols: list[Symbol] = field(default_factory=list)  # of the requirements that are broken
    echoes: list[Step] = field(default_factory=list)  # other nodes that fail in the same way


def downstream(inference: Inference, steps: Iterable[Step]) -> set[Tensor]:
    """The outputs of these nodes, of the nodes that hold them, and all that is made of those."""
    reached: set[Tensor] = set()
    for step in steps:
        reached.update(step.outputs)
        while step.parent:
            reached.update((step := step.parent.step).outputs)
    for step in inference.solver.agenda.done if reached else ():
        if not reached.isdisjoint(step.inputs):
            reached.update(step.outputs)
    return reached


def conflicts(facts: PublicFacts) -> list[Conflict]:
    inference = facts.inference
    if not inference.solver.conflicts:
        return []
    relaxed = Relaxed.of(inference)
    faults: list[_Fault] = []
    for record in inference.solver.conflicts:
        step = record.step or inference.steps[0]
        twin = relaxed.clashes.get(step.label) if relaxed and not record.option else None
        broken = relaxed.related(twin.test) if relaxed and twin else []
        symbols = list(dict.fromkeys(s for test in broken for s in test.symbols))
        earlier = next((f for f in faults if _is_same_fault(f, record, step, symbols)), None)
        if earlier is None and len(faults) < _MOST_FAULTS:
            faults.append(_Fault(record, step, twin, downstream(inference, [step]), symbols))
        elif earlier and reason_of(record) == reason_of(earlier.first):
            earlier.echoes.append(step)
    return [_conflict(facts, fault, relaxed) for fault in faults]


def _is_same_fault(fault: _Fault, record: Deduction, step: Step, symbols: list[Symbol]) -> bool:
    if step.public is fault.step.public or not set(symbols).isdisjoint(fault.symbols):
        return True
    follows = not fault.after.isdisjoint(step.inputs)
    if follows and fault.twin:
        return True
    mine, theirs = sizes_in(record.involved), sizes_in(fault.first.involved)
    shares = any(same(a, b) for a in mine for b in theirs) or not mine or not theirs
    return shares and (follows or not set(filter(None, step.inputs)).isdisjoint(fault.step.inputs))


def _conflict(facts: PublicFacts, fault: _Fault, relaxed: Relaxed | None) -> Conflict:
    inference, step, record = facts.inference, fault.step, fault.first
    explainer = Explainer(facts)
    chain = explainer.tree(_places_of(inference, fault))
    core, present = _core(inference, record), inference.solver.knowledge.without_congruences
    chain += [f"{d.step} requires {phrase(present(d.test))}: {reason_of(d)}" for d in core]
    chain += _assumptions(inference, record)
    chain = list(dict.fromkeys(chain))
    if (hidden := len(chain) - _CHAIN_LINES) > 1:
        chain[_CHAIN_LINES // 2 : -_CHAIN_LINES // 2] = [f"... {hidden} more steps"]
    reason, nearest, advice = reason_of(record, inference.solver.simplify), {}, []
    if relaxed and fault.twin:
        reason = reason_of(fault.twin, relaxed.given.simplify)
        alike = [d for d in relaxed.inference.solver.deductions if d.step is fault.twin.step]
        broken = list(dict.fromkeys(test for d in alike for test in relaxed.related(d.test)))
        nearest = relaxed.nearest(list(dict.fromkeys(s for t in broken for s in t.symbols)))
        advice += [f"the model requires {' and '.join(map(_conjunct, broken))}"] * bool(broken)
    if nearest:
        sizes = (f"{name} = {' or '.join(map(str, found))}" for name, found in nearest.items())
        advice.append(f"nearest sizes that work: {'; '.join(sizes)}")
    advice += [label_hint(inference, formula) for formula in explainer.labels_met[:1]]
    if record.option:
        head = f"{flag('output', record.option)} does not fit {step}: {reason}"
    else:
        head = f"{step} cannot run: {reason}"
    echoes = list(dict.fromkeys(s.label for s in fault.echoes if s.label != step.label))
    advice += [f"the same holds of {some(echoes)}"] * bool(echoes)
    nodes = [step.label, *(d.step.label for d in (*explainer.causes_met, *core) if d.step), *echoes]
    tensors = [t.name for t in (*step.public.inputs, *step.public.outputs) if t and t.name]
    lines = [head, *(f"  {line}" for line in (*chain, *advice))]
    return Conflict(
        "\n".join(lines),
        list(dict.fromkeys(nodes)),
        [name for name in dict.fromkeys(tensors) if not inference.graph.is_unnamed(name)],
        chain=chain,
        nearest=nearest,
        lines=lines,
    )


def _conjunct(test: Cond) -> str:
    return f"({test})" if " or " in str(test) else str(test)


def _places_of(inference: Inference, fault: _Fault) -> list[Place]:
    record = fault.first
    if record.option:
        return [] if record.axis is None else [Place(inference.tensor(record.option), record.axis)]
    if fault.twin is None or fault.twin.step is None:
        return _places(record, fault.step)
    # Formulas tell the dims apart better than the numbers do.
    own = {t.name: t for t in fault.step.inputs if t}
    twins = [p for p in _places(fault.twin, fault.twin.step) if p.tensor.name in own]
    places = [place._replace(tensor=own[place.tensor.name]) for place in twins]
    return [place for place in places if place.exists] or _places(record, fault.step)


def _places(record: Deduction, step: Step) -> list[Place]:
    """Where among the node's inputs the sizes in question stand."""
    tensors = [tensor for tensor in step.inputs if tensor]
    places = [Place(t, axis) for t in tensors for axis in range(t.known.rank or 0)]
    for tensor in tensors:
        value = tensor.known.value
        if value is not None and tensor.is_integer and tensor.producer and tensor.producer.inputs:
            places += [Place(tensor, i, True) for i in range(value.size)]
    sizes = [size for size in sizes_in(record.involved) if not same(size, 1)]
    found = [
        next((p for p in places if same(p.raw, size)), None)
        or next((p for p in places if same(p.size, p.tensor.solver.simplify(size))), None)
        for size in sizes
    ]
    if None in found:  # the node made it from its inputs' sizes
        symbols = {symbol for size in sizes for symbol in symbols_of(size)}
        found += [p for p in places if not symbols.isdisjoint(symbols_of(p.raw))]
        found += [p for p in places if not symbols and not same(p.raw, p.size)]
    return [place for place in dict.fromkeys(found) if place]


def _core(inference: Inference, record: Deduction) -> list[Deduction]:
    """The fewest earlier requirements that rule the condition out."""
    test = record.test
    if (
        test is False
        and record.reason.endswith(AGAINST)
        and len(sizes := sizes_in(record.involved)) == 2
    ):
        # Their formulas differ by themselves only because earlier requirements are built in.
        a, b = map(inference.solver.knowledge.without_congruences, sizes)
        test = a == b
    if not isinstance(test, Cond) or inference.assumed.proves(negate(test)):
        return []
    return DeductionIndex(inference.solver.deductions).imposing(negate(test), inference.assumed)


def _assumptions(inference: Inference, record: Deduction) -> list[str]:
    symbols = {s for part in (record.test, *sizes_in(record.involved)) for s in symbols_of(part)}
    return [
        f"{phrase(assumed.test)}, given by {flag('assume', assumed.reason)}"
        for assumed in inference.solver.assumptions
        if assumed.source == "option" and not symbols.isdisjoint(symbols_of(assumed.test))
    ]
