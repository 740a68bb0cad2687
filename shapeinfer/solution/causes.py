"""Why facts are unresolved, grouped by root cause."""

from __future__ import annotations

from collections.abc import Collection
from typing import NamedTuple

from shapeinfer.dims import Cond, Dim, Kind, symbols_of
from shapeinfer.errors import LimitError, ShapeInferError
from shapeinfer.solution.entries import Unresolved
from shapeinfer.solution.facts import PublicFacts
from shapeinfer.solution.tracing import argument
from shapeinfer.solution.wording import phrase
from shapeinfer.solver.agenda import Step
from shapeinfer.solver.tensor import Tensor
from shapeinfer.solver.waiting import Blocked
from shapeinfer.words import flag


class Cause(NamedTuple):
    text: str
    node: str
    hint: str = ""

    def hint_for(self, tensor: str) -> str:
        return self.hint or f"if you know the shape, give it: {flag('output', f'{tensor}=DIMS')}"


class Causes:
    def __init__(self, facts: PublicFacts) -> None:
        self.facts = facts
        self.inference = facts.inference
        self._found: dict[Tensor, Cause] = {}
        self._stuck_inside: dict[Step, Step] = {}
        for inner in reversed(self.inference.solver.stuck):
            frame = inner.parent
            while frame:
                self._stuck_inside[frame.step] = inner
                frame = frame.step.parent

    def entries(self, in_conflict: Collection[Tensor]) -> list[Unresolved]:
        """Largest first. What a conflict leaves open is that conflict's to report."""
        groups: dict[str, Unresolved] = {}
        for name, fact in self.facts.tensors.items():
            if not fact.resolved and (tensor := self.inference.tensors[name]) not in in_conflict:
                cause = self.of(tensor)
                if cause.text not in groups:
                    groups[cause.text] = Unresolved(
                        cause.text, cause.node, [], cause.hint_for(name)
                    )
                groups[cause.text].tensors.append(name)
        return sorted(groups.values(), key=lambda entry: -len(entry.tensors))

    def of(self, tensor: Tensor) -> Cause:
        path: dict[Tensor, None] = {}
        while tensor not in self._found:
            path[tensor] = None
            found = self._look(tensor)
            if isinstance(found, Tensor) and found in path:
                found = self._undetermined(tensor)
            if isinstance(found, Cause):
                self._found[tensor] = found
            else:
                tensor = found
        self._found |= dict.fromkeys(path, self._found[tensor])
        return self._found[tensor]

    def _look(self, tensor: Tensor) -> Cause | Tensor:
        """The cause, or the tensor whose cause it shares."""
        step, outer = tensor.producer, argument(tensor)
        if outer and (outer.name == tensor.name or not self._is_resolved(outer)):
            return outer
        if step is None:
            return self._given(tensor)
        if step.node.op.lacks_rules:
            hint = f"declare its rules in a file and pass {flag('plugin', 'FILE')}"
            return Cause(f"no rule for the op {step.node.op_type}", step.label, hint)
        for source in step.inputs:
            if source and not self._is_resolved(source):
                return source
        if step.failure:
            return self._failure(step, step.failure)
        inner = self._stuck_inside.get(step)
        if inner and inner.outputs and not (step.waiting and self._is_resolved(inner.outputs[0])):
            return inner.outputs[0]
        if step.waiting:
            return self._waiting(step, step.waiting, tensor)
        return self._blocker(tensor) or self._undetermined(tensor)

    def _is_resolved(self, tensor: Tensor) -> bool:
        if tensor.solver.parent is None:
            return self.facts.of(tensor).resolved
        dims = tensor.known.shape or ()  # a sequence has none
        return tensor.known.resolved and not tensor.solver.mentions(dims, Kind.UNKNOWN)

    def _given(self, tensor: Tensor) -> Cause:
        name, graph = tensor.name, self.inference.graph
        if name in graph.defaults and tensor.known.resolved:
            text = (
                f"the value of {name} is needed, but it is an initializer that a run may override"
            )
            return Cause(text, name, "pass --freeze-initializers if runs never feed it")
        if (loop := tensor.solver.step) and not self._is_resolved(tensor):
            text = f"{name}, which {loop} carries, has no rank or dims that hold in every iteration"
            return Cause(text, loop.label)
        if name not in graph.inputs:
            text = f"the value of the constant {name} is needed, but its bytes are not at hand"
            return Cause(text, name, "put the model's external data file beside it")
        if tensor.known.shape is not None and tensor.known.dtype is None:
            return Cause(f"the input {name} has no dtype", name, "declare its dtype in the model")
        hint = f"give its dims: {flag('input', f'{name}=DIMS')}"
        return Cause(f"the input {name} has no shape", name, hint)

    def _failure(self, step: Step, error: Exception) -> Cause:
        if isinstance(error, LimitError):
            hint = f"fix sizes with {flag('set', 'SYMBOL=INT')}; docs/limits.md lists the limits"
            return Cause(f"{step} passes a limit of the solver: {error}", step.label, hint)
        kind = "" if isinstance(error, ShapeInferError) else f"{type(error).__name__}: "
        hint = "check the node's attributes and inputs; if they are valid, the rule has a bug"
        return Cause(f"the rule of {step} failed: {kind}{error}", step.label, hint)

    def _waiting(self, step: Step, blocked: Blocked, output: Tensor) -> Cause | Tensor:
        knowledge = output.solver.knowledge
        symbols = [s for x in blocked.symbols for s in symbols_of(knowledge.simplify(x.dim))]
        for symbol in symbols:
            if symbol.kind is not Kind.INPUT and (hidden := self.facts.blocker(symbol, knowledge)):
                return hidden
        awaited = next(iter(blocked.tensors), None)
        if symbols and all(symbol.kind is Kind.INPUT for symbol in symbols):
            formula = blocked.formula if blocked.formula is not None else symbols[0].dim
            return self._depends_on_size(step, knowledge.present(formula))
        if awaited and isinstance(source := self.facts.source(awaited), Tensor):
            return source
        what = f"the value of {awaited.name}" if awaited else f"a {blocked.what}"
        text = f"the shape after {step} depends on {what}, which only a run can tell"
        return Cause(text, step.label)

    def _depends_on_size(self, step: Step, formula: Dim | Cond) -> Cause:
        setting = flag("set", f"{formula.symbols[0].name}=INT")
        if isinstance(formula, Cond):
            text = f"the rank after {step} depends on whether {formula}"
            hint = f"pass {flag('assume', str(formula))} or its opposite, or {setting}"
        else:
            text, hint = f"the rank after {step} depends on the size {formula}", f"pass {setting}"
        return Cause(text, step.label, hint)

    def _blocker(self, tensor: Tensor) -> Tensor | None:
        knowledge = tensor.solver.knowledge
        symbols = (s for dim in tensor.fact.shape or () for s in symbols_of(dim))
        found = (self.facts.blocker(s, knowledge) for s in symbols if s.kind is not Kind.INPUT)
        return next((other for other in found if other and other is not tensor), None)

    def _undetermined(self, tensor: Tensor) -> Cause:
        step = tensor.producer
        if self.inference.solver.shared.smt.exhausted:
            hint = f"fix sizes with {flag('set', 'SYMBOL=INT')}"
            return Cause("the solver's budget for z3 is spent", step.label if step else "", hint)
        text = f"{step} does not determine {tensor.name}, which stays {phrase(tensor.fact)}"
        return Cause(text, step.label if step else tensor.name)
