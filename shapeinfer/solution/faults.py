"""Sort the conditions that the solver rejected into faults, each of which has one remedy."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np

from shapeinfer.dims import Symbol, same, symbols_of
from shapeinfer.solution.derived import inputs_behind
from shapeinfer.solution.entries import Requirement
from shapeinfer.solution.nearest import Relaxed, symbols_in
from shapeinfer.solution.wording import reason_of, sizes_in
from shapeinfer.solver.agenda import Step
from shapeinfer.solver.inference import Inference
from shapeinfer.solver.records import Deduction
from shapeinfer.solver.tensor import Tensor

_MOST_FAULTS = 20


@dataclass
class Fault:
    """Where the user's sizes are at fault, `record` is that of `relaxed`, and so in formulas."""

    record: Deduction
    step: Step
    after: set[Tensor] = field(default_factory=set)
    relaxed: Relaxed | None = None
    broken: list[Requirement] = field(default_factory=list)
    echoes: list[str] = field(default_factory=list)  # other nodes that fail in the same way


def downstream(inference: Inference, steps: Iterable[Step]) -> set[Tensor]:
    """The outputs of these nodes, of the nodes that hold them, and all that is made of those."""
    reached = {y for step in steps for holder in _with_holders(step) for y in holder.outputs}
    for step in inference.solver.agenda.done if reached else ():
        if not reached.isdisjoint(step.inputs):
            reached.update(step.outputs)
    return reached


def _with_holders(step: Step) -> Iterator[Step]:
    yield step
    while step.parent:
        yield (step := step.parent.step)


def faults(inference: Inference) -> list[Fault]:
    relaxed = Relaxed.of(inference)
    found = _of_given_sizes(inference, relaxed) if relaxed else []
    at_any_size = relaxed.inference.solver.conflicts if relaxed else []
    fail_anyway = {record.step.label for record in at_any_size if record.step}
    first_words: dict[str, str] = {}
    for record in inference.solver.conflicts:
        step = record.step or inference.steps[0]
        words = first_words.setdefault(step.label, reason_of(record))
        alike = sorted(found, key=lambda fault: first_words.get(fault.step.label) != words)
        candidates = (f for f in alike if not (f.relaxed and step.label in fail_anyway))
        fault = next((f for f in candidates if _explains(f, record, step)), None)
        if fault is None and len(found) < _MOST_FAULTS:
            found.append(Fault(record, step, downstream(inference, [step])))
        elif fault and step.label != fault.step.label:
            fault.echoes += [step.label] * (words == first_words.get(fault.step.label))
    return found


def _of_given_sizes(inference: Inference, relaxed: Relaxed) -> list[Fault]:
    """One for each group of broken requirements, at the first node that the sizes stop."""
    solver = inference.solver
    inner = (tensor.producer for scope in solver.scopes for tensor in scope.tensors.values())
    failed = [record.step for record in solver.conflicts if record.step]
    # Elsewhere a clash may be due to the file's labels, which tie an input to one that is given.
    in_conflict = downstream(inference, failed)
    steps = {step.label: step for step in (*solver.agenda.done, *inner, *failed) if step}
    found: list[Fault] = []
    pending = relaxed.broken_groups()
    for record in relaxed.clashes:
        step = steps.get(record.step.label) if record.step else None
        if step is None or all(in_conflict.isdisjoint(s.outputs) for s in _with_holders(step)):
            continue
        symbols = _inputs(record)
        groups = [g for g in pending if symbols.intersection(symbols_in(g))]
        pending = [group for group in pending if group not in groups]
        is_new = not any(symbols & _inputs(f.record) for f in found)
        for group in groups or [[]] * is_new:
            found.append(Fault(record, step, relaxed=relaxed, broken=group))
    return found[:_MOST_FAULTS]


def _inputs(record: Deduction) -> set[Symbol]:
    symbols = symbols_of(record.test)
    return {*symbols, *inputs_behind(symbols)}


def _explains(fault: Fault, record: Deduction, step: Step) -> bool:
    if is_about_dtypes(record) != is_about_dtypes(fault.record):
        return False
    if any(holder.label == fault.step.label for holder in _with_holders(step)):
        return True
    if fault.relaxed:
        return True  # the node runs at the sizes which meet the requirements
    mine, theirs = sizes_in(record.involved), sizes_in(fault.record.involved)
    shared = sum(any(same(size, other) for other in theirs) for size in mine)
    if any(not fault.after.isdisjoint(holder.inputs) for holder in _with_holders(step)):
        return bool(shared) or not mine or not theirs
    # Two readers of one tensor have one fault only if they want the same of it.
    are_siblings = not set(filter(None, step.inputs)).isdisjoint(fault.step.inputs)
    return are_siblings and shared >= min(len(mine), 2)


def is_about_dtypes(record: Deduction) -> bool:
    return "dtype" in record.reason or any(isinstance(part, np.dtype) for part in record.involved)
