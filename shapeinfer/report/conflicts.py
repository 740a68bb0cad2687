"""One message for each fault: the node that fails, the facts that lead there, and a way out."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import takewhile

from shapeinfer.dims import Cond, Symbol, negate, symbols_of
from shapeinfer.report.entries import Conflict
from shapeinfer.report.faults import Fault, faults, is_about_dtypes
from shapeinfer.report.requirements import DeductionIndex
from shapeinfer.report.tracing import Place
from shapeinfer.report.why import Explainer
from shapeinfer.report.wording import flag, is_named, label_hint, phrase, reason_of, sizes_in, some
from shapeinfer.solver.inference import Inference
from shapeinfer.solver.public import PublicFacts
from shapeinfer.solver.records import Deduction
from shapeinfer.solver.tensor import Tensor
from shapeinfer.solver.unify import AGAINST

_CHAIN_LINES = 12
_MOST_INPUTS = 4


def conflicts(facts: PublicFacts) -> list[Conflict]:
    inference = facts.inference
    return [_conflict(facts, f) for f in faults(inference)] if inference.solver.conflicts else []


def _conflict(facts: PublicFacts, fault: Fault) -> Conflict:
    inference, step = facts.inference, fault.step
    explainer = Explainer(facts)
    core = _core(inference, fault)
    chain = [*_traces(explainer, fault), *_given_sizes(explainer, fault)]
    chain = list(
        dict.fromkeys([*chain, *_rivals(inference, core), *_assumptions(inference, fault)])
    )
    if (hidden := len(chain) - _CHAIN_LINES) > 1:
        chain[_CHAIN_LINES // 2 : -_CHAIN_LINES // 2] = [f"... {hidden} more steps"]
    nearest = fault.relaxed.nearest(fault.broken) if fault.relaxed else []
    advice = []
    if fault.broken and not fault.record.option:
        advice.append(f"the model requires {'; '.join(map(str, fault.broken))}")
    advice += [f"nearest sizes that work: {_choices(nearest)}"] * bool(nearest)
    labels = [formula for formula in inference.label_formulas if formula[:2] in explainer.dims_met]
    advice += [label_hint(inference, formula) for formula in labels[:1]]
    echoes = list(dict.fromkeys(fault.echoes))
    advice += [f"the same holds of {some(echoes)}"] * bool(echoes)
    nodes = [step.label, *(d.step.label for d in (*explainer.causes_met, *core) if d.step), *echoes]
    tensors = [t.name for t in (*step.public.inputs, *step.public.outputs) if t and t.name]
    lines = [_head(inference, fault), *(f"  {line}" for line in (*chain, *advice))]
    return Conflict(
        "\n".join(lines),
        list(dict.fromkeys(nodes)),
        [name for name in dict.fromkeys(tensors) if not inference.graph.is_unnamed(name)],
        chain=chain,
        nearest=nearest,
        lines=lines,
    )


def _head(inference: Inference, fault: Fault) -> str:
    record = fault.record
    known = inference.assumed if record.option else inference.solver.knowledge
    reason = reason_of(record, (fault.relaxed.given if fault.relaxed else known).simplify)
    if record.option:
        return f"{flag('output', record.option)} does not fit {fault.step}: {reason}"
    return f"{fault.step} cannot run: {reason}"


def _choices(nearest: list[dict[str, int]]) -> str:
    """`h = 240 or 256`, `h = 11, or else w = 15`, or `h = 7 and w = 7`."""
    choices: dict[str, list[str]] = {}
    for sizes in nearest:
        text = " and ".join(f"{name} = {size}" for name, size in sizes.items())
        name, _, rest = text.partition(" = ")
        choices.setdefault(name, []).append(rest)
    return ", or else ".join(f"{name} = {' or '.join(rests)}" for name, rests in choices.items())


def _traces(explainer: Explainer, fault: Fault) -> list[str]:
    """Where the sizes, dtypes or ranks that clash come from."""
    record, step = fault.record, fault.step.public
    inputs = [tensor for tensor in step.inputs if tensor][:_MOST_INPUTS]
    if record.option:
        tensor = explainer.inference.tensor(record.option)
        if record.axis is None:
            return [explainer.heritage(tensor, "rank")]
        return explainer.tree([p for p in [Place(tensor, record.axis)] if p.exists])
    if is_about_dtypes(record):
        named = [t.name for t in record.involved if isinstance(t, Tensor)]
        return [explainer.heritage(t, "dtype") for t in inputs if t.name in named or not named]
    if "rank" in record.reason or record.step is None:
        return [explainer.heritage(tensor, "rank") for tensor in inputs]
    own = dict(zip(record.step.public.inputs, step.inputs))  # the record may be a relaxed one
    places = [p._replace(tensor=t) for p in explainer.tracer.behind(record) if (t := own[p.tensor])]
    return explainer.tree([place for place in places if place.exists])


def _core(inference: Inference, fault: Fault) -> list[Deduction]:
    """The fewest earlier requirements that rule the condition out."""
    record, relaxed = fault.record, fault.relaxed
    solver = (relaxed.inference if relaxed else inference).solver
    given = relaxed.given if relaxed else inference.assumed
    test, sizes = record.test, sizes_in(record.involved)
    if test is False and record.reason.endswith(AGAINST) and len(sizes) == 2:
        # Their formulas differ by themselves only because earlier requirements are built in.
        a, b = map(solver.knowledge.without_congruences, sizes)
        test = a == b
    if fault.broken or not isinstance(test, Cond) or given.proves(negate(test)):
        return []
    earlier = takewhile(lambda deduction: deduction is not record, solver.deductions)
    return DeductionIndex(earlier).imposing(negate(test), given)


def _rivals(inference: Inference, core: list[Deduction]) -> Iterator[str]:
    for rival in core:
        test = inference.solver.knowledge.without_congruences(rival.test)
        claim = f"requires {test}" if is_named(test) else "rules out the other case"
        yield f"{rival.step} {claim}: {reason_of(rival)}"


def _symbols(record: Deduction) -> list[Symbol]:
    parts = (record.test, *sizes_in(record.involved))
    return list(dict.fromkeys(symbol for part in parts for symbol in symbols_of(part)))


def _given_sizes(explainer: Explainer, fault: Fault) -> Iterator[str]:
    """The sizes at fault that no trace has reached: one through a tensor's elements breaks off."""
    relaxed = fault.relaxed
    for symbol in _symbols(fault.record) if relaxed else ():
        dims = relaxed.dims_of(symbol) if relaxed and symbol in relaxed.sizes else []
        if explainer.dims_met.isdisjoint(dims):
            tensor = explainer.inference.tensor
            yield from explainer.tree([Place(tensor(name), axis) for name, axis in dims[:1]])


def _assumptions(inference: Inference, fault: Fault) -> list[str]:
    names = {symbol.name for symbol in _symbols(fault.record)}
    return [
        f"{phrase(assumed.test)}, given by {flag('assume', assumed.reason)}"
        for assumed in inference.solver.assumptions
        if assumed.source == "option" and any(s.name in names for s in symbols_of(assumed.test))
    ]
