"""One message for each fault: the node that fails, the facts that lead there, and a way out."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import takewhile

from shapeinfer.dims import Cond, Symbol, negate, symbols_of
from shapeinfer.solution.baked import dynamic_hint, fixed_in_file, is_baked
from shapeinfer.solution.blame import DeductionIndex
from shapeinfer.solution.derivations import Explainer
from shapeinfer.solution.derived import inputs_behind
from shapeinfer.solution.entries import Conflict, Derivation, outline
from shapeinfer.solution.facts import PublicFacts
from shapeinfer.solution.faults import Fault, faults, is_about_dtypes
from shapeinfer.solution.layouts import layout_hint
from shapeinfer.solution.nearest import symbols_in
from shapeinfer.solution.sources import source_line
from shapeinfer.solution.tracing import Place
from shapeinfer.solution.wording import is_named, label_hint, phrase, reason_of, sizes_in
from shapeinfer.solver.agenda import Step
from shapeinfer.solver.inference import Inference
from shapeinfer.solver.records import Deduction
from shapeinfer.solver.tensor import Tensor
from shapeinfer.solver.unify import AGAINST
from shapeinfer.words import flag, some

_CHAIN_LINES = 12
_MOST_INPUTS = 4


def conflicts(facts: PublicFacts) -> list[Conflict]:
    inference = facts.inference
    if not inference.solver.conflicts:
        return []
    layout, found = layout_hint(inference), faults(inference)
    # The other layout mends them all.
    entries = [_conflict(facts, fault, layout) for fault in found[: 1 if layout else None]]
    return [entries[0], *map(_after, entries, entries[1:])] if entries else []


def _after(earlier: Conflict, conflict: Conflict) -> Conflict:
    """Where height and width stop one node alike, the screen tells its chain once."""
    if conflict.lines[0] != earlier.lines[0] or conflict.chain != earlier.chain:
        return conflict
    told = {f"  {line}" for line in conflict.chain}
    return replace(conflict, lines=[line for line in conflict.lines if line not in told])


def _conflict(facts: PublicFacts, fault: Fault, layout: str) -> Conflict:
    inference, step = facts.inference, fault.step
    explainer = Explainer(facts)
    core = _core(inference, fault)
    traces = [explainer.tree(place) for place in _clashing(explainer, fault) if place.exists]
    given = list(_given_sizes(explainer, fault))
    inner = _in_each_branch(inference, step)
    chain = [f"{record.step} cannot run: {reason_of(record)}" for record in inner]
    chain += [*_heritage(explainer, fault), *outline(traces), *outline(given)]
    chain = list(
        dict.fromkeys([*chain, *_rivals(inference, core), *_assumptions(inference, fault)])
    )
    if (hidden := len(chain) - _CHAIN_LINES) > 1:
        chain[_CHAIN_LINES // 2 : -_CHAIN_LINES // 2] = [f"... {hidden} more steps"]
    nearest, advice = _advice(inference, fault, layout)
    labels = [formula for formula in inference.label_formulas if formula[:2] in explainer.dims_met]
    advice += [label_hint(inference, formula) for formula in labels[:1]]
    echoes = list(dict.fromkeys(fault.echoes))
    advice += [f"the same holds of {some(echoes)}"] * bool(echoes)
    blamed = (*inner, *explainer.causes_met, *core)
    nodes = [step.label, *(record.step.label for record in blamed if record.step), *echoes]
    tensors = [t.name for t in (*step.public.inputs, *step.public.outputs) if t and t.name]
    source = source_line(step)
    below = [*[f"at {source}"] * bool(source), *chain, *advice]
    lines = [_head(inference, fault), *(f"  {line}" for line in below)]
    return Conflict(
        "\n".join(lines),
        list(dict.fromkeys(nodes)),
        [name for name in dict.fromkeys(tensors) if not inference.graph.is_unnamed(name)],
        chain=chain,
        nearest=nearest,
        source_line=source,
        lines=lines,
        summary=f"node {step}: {reason_of(fault.record)}",
        derivations=[*traces, *given],
    )


def _in_each_branch(inference: Inference, step: Step) -> list[Deduction]:
    """What stops each subgraph of the node."""
    own = (scope for scope in inference.solver.scopes if scope.step is step and not scope.inlined)
    last = {scope.graph: scope.solver for scope in own}
    return [record for solver in last.values() for record in solver.conflicts[:1] if record.step]


def _advice(
    inference: Inference, fault: Fault, layout: str
) -> tuple[list[dict[str, int]], list[str]]:
    relaxed, way_out, advice = fault.relaxed, layout, []
    nearest = relaxed.nearest(fault.broken) if relaxed and not layout else []
    if relaxed and fault.broken and not fault.record.option:
        advice.append(f"the model requires {'; '.join(relaxed.with_other_ends(fault.broken))}")
        loose, symbols = relaxed.inference, symbols_in(fault.broken)
        if not layout and any(is_baked(loose, e.test, [fault.record]) for e in fault.broken):
            way_out = dynamic_hint(loose, symbols, inference.options.inputs)
            # Other sizes may have as many elements as the file's, and then run and are wrong.
            own = {s.name: size for s, size in fixed_in_file(loose).items() if s in symbols}
            given = {symbol.name: size for symbol, size in relaxed.sizes.items()}
            nearest = [sizes for sizes in nearest if own.items() <= (given | sizes).items()]
    advice += [f"nearest sizes that work: {_choices(nearest)}"] * bool(nearest)
    return nearest, advice + [way_out] * bool(way_out)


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


def _heritage(explainer: Explainer, fault: Fault) -> list[str]:
    """Where the dtypes or ranks that clash come from."""
    record = fault.record
    inputs = [tensor for tensor in fault.step.public.inputs if tensor][:_MOST_INPUTS]
    if record.option:
        tensor = explainer.inference.tensor(record.option)
        return [explainer.heritage(tensor, "rank")] if record.axis is None else []
    if is_about_dtypes(record):
        named = [t.name for t in record.involved if isinstance(t, Tensor)]
        return [explainer.heritage(t, "dtype") for t in inputs if t.name in named or not named]
    return [explainer.heritage(t, "rank") for t in inputs if _is_about_ranks(record)]


def _is_about_ranks(record: Deduction) -> bool:
    return "rank" in record.reason or record.step is None


def _clashing(explainer: Explainer, fault: Fault) -> list[Place]:
    """The sizes that clash."""
    record = fault.record
    if record.option:
        tensor = explainer.inference.tensor(record.option)
        return [] if record.axis is None else [Place(tensor, record.axis)]
    if is_about_dtypes(record) or _is_about_ranks(record) or record.step is None:
        return []
    # The record may be a relaxed one.
    own = dict(zip(record.step.public.inputs, fault.step.public.inputs))
    return [p._replace(tensor=t) for p in explainer.tracer.behind(record) if (t := own[p.tensor])]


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


def _given_sizes(explainer: Explainer, fault: Fault) -> Iterator[Derivation]:
    """The sizes at fault that no trace has reached: one through a tensor's elements breaks off."""
    relaxed = fault.relaxed
    for symbol in inputs_behind(_symbols(fault.record)) if relaxed else ():
        dims = relaxed.dims_of(symbol) if relaxed and symbol in relaxed.sizes else []
        if explainer.dims_met.isdisjoint(dims):
            tensor = explainer.inference.tensor
            yield from (explainer.tree(Place(tensor(name), axis)) for name, axis in dims[:1])


def _assumptions(inference: Inference, fault: Fault) -> list[str]:
    names = {symbol.name for symbol in _symbols(fault.record)}
    return [
        f"{phrase(assumed.test)}, given by {flag('assume', assumed.reason)}"
        for assumed in inference.solver.assumptions
        if assumed.source == "option" and any(s.name in names for s in symbols_of(assumed.test))
    ]
