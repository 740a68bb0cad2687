"""Use the file's stored types where nothing else can speak: after an op without a rule."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

from shapeinfer import limits
from shapeinfer.dims import Kind, Size
from shapeinfer.graph import Declared, Fact
from shapeinfer.options import clean_label
from shapeinfer.solver.agenda import Step
from shapeinfer.solver.records import Rejected
from shapeinfer.solver.tensor import Tensor

if TYPE_CHECKING:
    from shapeinfer.solver.inference import Inference


class Adopted(NamedTuple):
    """The parts of a stored type that were taken on trust."""

    tensor: Tensor
    fact: Fact
    rank_was_open: bool
    rejected_by: Step | None


def fill_gaps(inference: Inference) -> list[Adopted]:
    s = inference.solver
    if not any(step.node.op.lacks_rules for step in s.agenda.done):
        return []
    stored = {inference.tensors.get(name): t for name, t in inference.graph.stored.items()}
    for scope in s.scopes:
        stored |= {scope.tensors.get(name): t for name, t in scope.graph.stored.items()}
    blind: set[Tensor | None] = set()
    adopted = []
    for step in list(s.agenda.done):
        if step.node.op.lacks_rules or not blind.isdisjoint(step.inputs):
            blind.update(step.outputs)
            for tensor in step.outputs:
                if tensor in stored and tensor.name not in inference.distrusted:
                    adopted += _adopt(inference, tensor, stored[tensor])
    return adopted


def _adopt(inference: Inference, tensor: Tensor, declared: Declared) -> list[Adopted]:
    s, known = inference.solver, tensor.fact
    if declared.container or known.content or len(declared.shape or ()) > limits.RANK:
        return []
    waiting = tensor.producer.waiting if tensor.producer else None
    if waiting and waiting.what == "condition":
        return []  # the rank depends on a size, so no stored one holds of every run
    news = Fact(declared.dtype if known.dtype is None else None)
    if declared.shape is not None and known.rank in (None, len(declared.shape)):
        dims: list[Size | None] = []
        for axis, label in enumerate(map(clean_label, declared.shape)):
            is_open = known.shape is None or s.mentions([known.shape[axis]], Kind.UNKNOWN)
            size = inference.formula(label) if isinstance(label, str) else label
            dims.append(size if is_open else None)
        if known.shape is None or any(dim is not None for dim in dims):
            news.shape = tuple(dims)
    if news.dtype is None and news.shape is None:
        return []
    conflicts = len(s.conflicts)
    s.step = tensor.producer
    with suppress(Rejected):
        s.equals(tensor, news, "the file's stored type is taken on trust")
    s.step = None
    s.agenda.run()
    rejected_by = s.conflicts[conflicts].step if s.conflicts[conflicts:] else None
    return [Adopted(tensor, news, known.shape is None, rejected_by)]
