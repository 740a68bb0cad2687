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


class StoredTypes:
    def __init__(self, inference: Inference) -> None:
        self.inference = inference
        self.adopted: list[Adopted] = []
        self._types = {inference.tensors.get(n): t for n, t in inference.graph.stored.items()}
        self._scopes_read = 0

    def adopt(self, step: Step) -> list[Adopted]:
        """Take the types of the step's outputs on trust, as far as nothing else is known."""
        inference, scopes = self.inference, self.inference.solver.scopes
        for scope in scopes[self._scopes_read :]:
            self._types |= {scope.tensors.get(n): t for n, t in scope.graph.stored.items()}
        self._scopes_read = len(scopes)
        trusted = (
            y for y in step.outputs if y in self._types and y.name not in inference.distrusted
        )
        new = [found for y in trusted for found in _adopt(inference, y, self._types[y])]
        self.adopted += new
        return new

    def fill_gaps(self) -> None:
        """Once the graph has said all that it can: after each node without rules, and behind it."""
        s = self.inference.solver
        blind: set[Tensor | None] = set()
        for step in (
            list(s.agenda.done) if any(x.node.op.lacks_rules for x in s.agenda.done) else ()
        ):
            if step.node.op.lacks_rules or not blind.isdisjoint(step.inputs):
                blind.update(step.outputs)
                conflicts = len(s.conflicts)
                if new := self.adopt(step):
                    s.agenda.run()
                    rejected_by = s.conflicts[conflicts].step if s.conflicts[conflicts:] else None
                    self.adopted[-len(new) :] = [a._replace(rejected_by=rejected_by) for a in new]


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
    outer, s.step = s.step, tensor.producer
    with suppress(Rejected):
        s.equals(tensor, news, "the file's stored type is taken on trust")
    s.step = outer
    return [Adopted(tensor, news, known.shape is None, None)]
