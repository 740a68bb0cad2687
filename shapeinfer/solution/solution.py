"""One solved model."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

from shapeinfer.dims import Cond, Symbol, Test
from shapeinfer.errors import UnknownNameError
from shapeinfer.graph import Fact, Graph
from shapeinfer.options import Options
from shapeinfer.solution.assumptions import DeclaredSymbols, assumptions, given_values
from shapeinfer.solution.attribution import requirements
from shapeinfer.solution.baked import collapsed
from shapeinfer.solution.causes import Causes
from shapeinfer.solution.conflicts import conflicts
from shapeinfer.solution.derivations import Explainer
from shapeinfer.solution.entries import Explanation
from shapeinfer.solution.facts import PublicFacts
from shapeinfer.solution.faults import downstream
from shapeinfer.solution.inner import inner_tensors
from shapeinfer.solution.naming import (
    by_label,
    errors_in_nicknames,
    labels_by_axis,
    renamer,
    symbol_nicknames,
)
from shapeinfer.solution.requirements import required_tests
from shapeinfer.solution.risks import risks
from shapeinfer.solution.scopes import Scope
from shapeinfer.solution.sizes import Sizes
from shapeinfer.solution.sources import with_source_lines
from shapeinfer.solution.stale import stale_entries
from shapeinfer.solution.symbols import symbol_entries
from shapeinfer.solver.inference import Inference
from shapeinfer.solver.tensor import Tensor
from shapeinfer.words import counted, some


class Solution:
    """The facts of a graph under some options, and its diagnostics. The graph is not changed."""

    def __init__(self, graph: Graph, options: Options | None = None) -> None:
        self.graph = graph
        with errors_in_nicknames(graph):
            self.options = by_label(graph, options or Options())
            self._inference = inference = Inference.of(graph, self.options)
        required = required_tests(inference)
        self._facts = facts = PublicFacts(inference)
        self.inputs = inference.inputs  # as the options leave them
        self.fixed = inference.fixed  # the inputs that the options turn into constants
        self.tensors = facts.tensors
        failed = [record.step for record in inference.solver.conflicts if record.step]
        in_conflict = downstream(inference, failed)
        self.conflicts = conflicts(facts)
        self.requires = requirements(facts, required)
        self.unresolved = Causes(facts).entries(in_conflict)
        self.stale = stale_entries(inference, in_conflict)
        declared = DeclaredSymbols(inference)
        values, value_symbols = given_values(inference)
        self.assumptions = [*assumptions(facts, declared), *values]
        self._inner = inner_tensors(self.main) if inference.solver.scopes else {}
        self.inner_tensors = {name: facts.of(tensor) for name, tensor in self._inner.items()}
        self.risks = with_source_lines(risks(self.main, facts, self.requires), self.main)
        self.symbols = symbol_entries(facts) | facts.counters | declared.entries | value_symbols
        self.notes = _notes(inference)
        inference.solver.shared.smt.release()

    @property
    def status(self) -> str:
        return "conflict" if self.conflicts else "unresolved" if self.unresolved else "resolved"

    @cached_property
    def main(self) -> Scope:
        return Scope(self._facts)

    @cached_property
    def assumed(self) -> Sizes:
        """What holds of the symbols before any node has run. `main.sizes` adds `requires`."""
        return Sizes(self._inference.assumed)

    @property
    def input_symbols(self) -> dict[str, Symbol]:
        """By identifier."""
        return dict(self._inference.symbols.by_name)

    @cached_property
    def nicknamed(self) -> Callable[[str], str]:
        """Turns a text into one for people: tensors by nickname, nameless symbols by axis."""
        return renamer(self.graph.nicknames | symbol_nicknames(self._inference))

    @property
    def collapsed(self) -> dict[str, int]:
        """The symbols that the options put in an input, and that the nodes leave one size."""
        return collapsed(self._inference)

    @property
    def relied_on(self) -> list[Cond]:
        """Every assumption as the solver made it, of which `assumptions` lists the tightest."""
        tests = (assumption.test for assumption in self._inference.solver.assumptions)
        return list(dict.fromkeys(test for test in tests if isinstance(test, Cond)))

    def declared(self, name: str) -> Fact:
        """An input's fact before any node has narrowed it."""
        return self._inference.input_facts[name]

    def symbol(self, name: str) -> Symbol:
        """An input symbol, by its label, its identifier, or its input and axis."""
        with errors_in_nicknames(self.graph):
            return self._inference.symbols.find(self._by_axis.get(name, name))

    def condition(self, text: str) -> Test:
        """A condition on the input symbols, as a user typed it."""
        with errors_in_nicknames(self.graph):
            return self._inference.symbols.condition(renamer(self._by_axis)(text))

    def __getitem__(self, name: str) -> Fact:
        return self.tensors.get(name) or self._fact(self._tensor(name))

    def __contains__(self, name: str) -> bool:
        return self.graph.meant(name, self._named) in self._named

    def explain(self, name: str) -> Explanation:
        """Where each of a tensor's dims comes from."""
        return self._explain(self.graph.meant(name, self._named), self._tensor(name))

    def explain_in(self, scope: Scope, name: str) -> Explanation:
        """The same for a tensor of any scope, by the name that it has there."""
        return self._explain(name, scope.tensor(name))

    def _explain(self, name: str, tensor: Tensor) -> Explanation:
        explanation = self._explainer.explain(name, tensor, self._fact(tensor))
        return replace(explanation, nicknamed=self.nicknamed)

    def _fact(self, tensor: Tensor) -> Fact:
        is_outermost = self._inference.tensors.get(tensor.name) is tensor
        return (is_outermost and self.tensors.get(tensor.name)) or self._facts.of(tensor)

    def _tensor(self, name: str) -> Tensor:
        named = self._named
        if found := named.get(name) or named.get(self.graph.meant(name, named)):
            return found
        # Also a tensor of a branch that cannot run, and any with its holder's name before it.
        for scope in self._inference.solver.scopes:
            found = scope.tensors.get(str(name).removeprefix(f"{scope.step.label}/"))
            if found and not scope.hidden:
                return found
        listed = (*self.tensors, *self._inner)
        raise UnknownNameError("tensor", name, [self.graph.nicknames.get(n, n) for n in listed])

    @cached_property
    def _named(self) -> dict[str, Tensor]:
        return self._inference.tensors | self._inner

    @cached_property
    def _by_axis(self) -> dict[str, str]:
        return labels_by_axis(self.graph, self.options)

    @cached_property
    def _explainer(self) -> Explainer:
        return Explainer(self._facts)


def _notes(inference: Inference) -> list[str]:
    solver = inference.solver
    ruleless: dict[str, list[str]] = {}
    for step in (*solver.agenda.done, *solver.stuck):
        if step.node.op.lacks_rules:
            ruleless.setdefault(step.node.op_type, []).append(step.label)
    notes = [
        f"no rule for {kind} ({counted(len(set(nodes)), 'node')}, first {nodes[0]}), so what it "
        "requires of the sizes is not listed"
        for kind, nodes in ruleless.items()
    ]
    failed = [step for step in (*solver.agenda.done, *solver.stuck) if step.failure]
    if failed:
        names = some([str(step) for step in failed])
        notes.append(f"the rules of {names} ended early, so the requirements may be incomplete")
    if solver.shared.smt.exhausted:
        notes.append(
            "the solver's budget for z3 is spent: formulas may be longer than they need be"
        )
    return [*inference.graph.defects, *inference.graph.notes, *notes]
