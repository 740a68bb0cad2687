"""One solved model."""

from __future__ import annotations

from functools import cached_property

from shapeinfer.dims import Cond, Size, Symbol, Test
from shapeinfer.graph import Fact, Graph
from shapeinfer.options import Options
from shapeinfer.solution.causes import Causes
from shapeinfer.solution.conflicts import conflicts
from shapeinfer.solution.derivations import Explainer
from shapeinfer.solution.entries import Explanation
from shapeinfer.solution.facts import PublicFacts
from shapeinfer.solution.faults import downstream
from shapeinfer.solution.requirements import requirements
from shapeinfer.solution.risks import risks
from shapeinfer.solution.scopes import Scope
from shapeinfer.solution.sizes import Sizes
from shapeinfer.solution.stale import stale_entries
from shapeinfer.solution.symbols import DeclaredSymbols, assumptions, symbol_entries
from shapeinfer.solver.inference import Inference
from shapeinfer.words import counted, some


class Solution:
    """The facts of a graph under some options, and its diagnostics. The graph is not changed."""

    def __init__(self, graph: Graph, options: Options | None = None) -> None:
        self.graph = graph
        self.options = options or Options()
        self._inference = inference = Inference.of(graph, self.options)
        self._facts = facts = PublicFacts(inference)
        self.inputs = inference.inputs  # as the options leave them
        self.fixed = inference.fixed  # the inputs that the options turn into constants
        self.tensors = facts.tensors
        failed = [record.step for record in inference.solver.conflicts if record.step]
        in_conflict = downstream(inference, failed)
        self.conflicts = conflicts(facts)
        self.requires = requirements(inference)
        self.unresolved = Causes(facts).entries(in_conflict)
        self.stale = stale_entries(inference, in_conflict)
        declared = DeclaredSymbols(inference)
        self.assumptions = assumptions(facts, declared)
        self.symbols = symbol_entries(facts) | declared.entries
        self.risks = risks(self.main, facts, self.requires)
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

    @property
    def relied_on(self) -> list[Cond]:
        """Every assumption as the solver made it, of which `assumptions` lists the tightest."""
        tests = (assumption.test for assumption in self._inference.solver.assumptions)
        return list(dict.fromkeys(test for test in tests if isinstance(test, Cond)))

    def declared(self, name: str) -> Fact:
        """An input's fact before any node has narrowed it."""
        return self._inference.input_facts[name]

    def symbol(self, name: str) -> Symbol:
        """An input symbol, by its label or its identifier."""
        return self._inference.symbols.find(name)

    def condition(self, text: str) -> Test:
        """A condition on the input symbols, as a user typed it."""
        return self._inference.symbols.condition(text)

    def formula(self, label: str) -> Size | None:
        """What a label stands for, if it is made of input symbols."""
        return self._inference.formula(label)

    def __getitem__(self, name: str) -> Fact:
        if name not in self.tensors:
            tensor = self._inference.tensor(name)
            return self.tensors.get(tensor.name) or self._facts.of(tensor)
        return self.tensors[name]

    def __contains__(self, name: str) -> bool:
        return self.graph.meant(name, self._inference.tensors) in self._inference.tensors

    def explain(self, name: str) -> Explanation:
        """Where each of a tensor's dims comes from."""
        return self._explainer.explain(name)

    @cached_property
    def _explainer(self) -> Explainer:
        return Explainer(self._facts)


def _notes(inference: Inference) -> list[str]:
    solver = inference.solver
    ruleless: dict[str, list[str]] = {}
    for step in (*solver.agenda.done, *solver.stuck):
        if step.node.op.lacks_rules:
            ruleless.setdefault(step.node.kind or step.node.op.name, []).append(step.label)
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
