"""The tree of a model's graphs, each as it was solved at one place."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property

from shapeinfer.dims import Dim, Size, Symbol, Test
from shapeinfer.graph import Array, Fact, Graph, Node, Op
from shapeinfer.solution.checking import Checker
from shapeinfer.solution.facts import PublicFacts
from shapeinfer.solution.sizes import Sizes
from shapeinfer.solver.agenda import Step
from shapeinfer.solver.records import Solved
from shapeinfer.solver.tensor import Tensor


class Scope:
    """The main graph, or a branch, a loop's body or a function at one of its calls."""

    def __init__(
        self, facts: PublicFacts, solved: Solved | None = None, parent: Scope | None = None
    ) -> None:
        own = solved or facts.inference
        self.graph: Graph = own.graph
        self.parent = parent
        self.holder: Node | None = solved.step.node if solved else None  # a node of `parent`
        self.is_hidden = bool(solved and solved.hidden)  # it spells out one op of the file
        self._facts = facts
        self._solved = solved
        self._solver = own.solver
        self._tensors = own.tensors
        self._steps = {step.node: step for step in own.steps}
        self._inner: dict[Node, list[Scope]] = {}

    @property
    def nodes(self) -> list[Node]:
        """Each after those it reads from, and otherwise in the file's order."""
        return list(self._steps)

    def __contains__(self, name: str) -> bool:
        return name in self._tensors

    def __getitem__(self, name: str) -> Fact:
        """The fact of an input, a constant or a computed tensor, in the report's symbols."""
        own = self._facts.tensors.get(name) if self.parent is None else None
        return own or self._facts.of(self._tensors[name])

    def exact(self, name: str) -> Fact:
        """The same in all symbols: also `counter`, and elements that only a run can tell."""
        return self._tensors[name].known.map_sizes(self._solver.knowledge.present)

    def as_given(self, name: str) -> Array | None:
        """A small tensor's elements in all symbols, before later nodes narrowed those."""
        return self._tensors[name].known.value

    def tensor(self, name: str) -> Tensor:
        return self._tensors[name]

    def step(self, node: Node) -> Step:
        return self._steps[node]

    def label(self, node: Node) -> str:
        """What reports call the node."""
        return self._steps[node].label

    def is_stuck(self, node: Node) -> bool:
        """Whether its rules are missing, or did not come to their end."""
        return self._steps[node].is_stuck

    def failure(self, node: Node) -> Exception | None:
        """What its rules raised."""
        return self._steps[node].failure

    @cached_property
    def sizes(self) -> Sizes:
        """What holds of the symbols wherever this graph runs to its end."""
        shares = self.parent is not None and self.parent._solver is self._solver
        return self.parent.sizes if self.parent and shares else Sizes(self._solver.knowledge)

    @property
    def runs(self) -> Test:
        """Whether it runs when its holder does, in all symbols."""
        if self.parent is None or self._solved is None:
            return True
        runs: Test = self.parent.sizes.simplify(self._solved.runs)
        return runs

    @property
    def trips(self) -> Size:
        """How often it runs then, in all symbols."""
        return self.parent.sizes.simplify(self._solved.trips) if self.parent and self._solved else 1

    @property
    def counter(self) -> Symbol | None:
        """The iteration of a loop's body, from 0."""
        return self._solved.counter if self._solved else None

    def named(self, size: Size) -> Size | None:
        """A size in the report's symbols, if it can be written in them."""
        shown: Size | None = self._facts.size(size, self._solver.knowledge)
        return shown

    def inner(self, node: Node) -> list[Scope]:
        """The node's subgraphs that can run."""
        if node not in self._inner:
            passes = self._passes.get(self._steps[node], {}).values()
            self._inner[node] = [Scope(self._facts, p, self) for p in passes if _can_run(p)]
        return self._inner[node]

    def taken(self, node: Node) -> Scope | None:
        """The subgraph that stands for the whole node: a function, or a decided branch."""
        step = self._steps[node]
        passes = self._passes.get(step)
        if not passes or not _is_inlined(step):
            return None
        return next((s for s in self.inner(node) if s._solved and s._solved.inlined), None)

    @property
    def arguments(self) -> dict[str, str]:
        """For a graph that is `taken`: which of its holder's inputs each of its own is."""
        assert self._solved is not None
        step, tensors = self._solved.step, self._tensors
        outer = {tensor: name for name, tensor in zip(step.node.inputs, step.inputs) if tensor}
        return {name: outer[tensors[name]] for name in self.graph.inputs if name in tensors}

    def walk(self) -> Iterator[Scope]:
        """This scope and all below it."""
        yield self
        for step in self._steps.values() if self.parent else self._passes:
            if step in self._passes and self._steps.get(step.node) is step:
                for inner in self.inner(step.node):
                    yield from inner.walk()

    def primitives(self, node: Node) -> list[list[Op]] | None:
        """For each output, what the op's `lower` makes of the first input, if it has one."""
        step, op = self._steps[node], node.op
        if type(op).lower is Op.lower or step.is_stuck:
            return None
        if not all(t.known.resolved for t in (*step.inputs, *step.outputs) if t):
            return None
        s = self.checker.solver
        lowered = op.lower(s, *op.arity.grouped(step.inputs, step.outputs))
        chains = lowered if isinstance(lowered, tuple) else (lowered,)
        if lowered is None:
            return None
        return [[link.map_sizes(s.knowledge.present) for link in chain] for chain in chains]

    @cached_property
    def checker(self) -> Checker:
        """Applies any op's rules to facts of this scope."""
        shares = self.parent is not None and self.parent._solver is self._solver
        return self.parent.checker if self.parent and shares else Checker(self._solver)

    @cached_property
    def _passes(self) -> dict[Step, dict[Graph, Solved]]:
        """A subgraph can be solved several times, as more becomes known. The last pass counts."""
        if self.parent:
            return self.parent._passes
        passes: dict[Step, dict[Graph, Solved]] = {}
        for solved in self._solver.scopes:
            passes.setdefault(solved.step, {})[solved.graph] = solved
        return passes


def _is_inlined(step: Step) -> bool:
    return all(tensor.producer is not step for tensor in step.outputs)


def _can_run(solved: Solved) -> bool:
    """A subgraph is solved under the premise that it runs, which later nodes may refute."""
    inner, step = solved.solver, solved.step
    if solved.inlined:
        return True
    if (step.outputs and _is_inlined(step)) or inner.conflicts:
        return False
    inputs = (solved.tensors[name] for name in solved.graph.inputs if name in solved.tensors)
    dims = [dim for tensor in inputs for dim in tensor.known.shape or () if isinstance(dim, Dim)]
    outer = inner.parent
    while outer and not any(outer.proves(dim != inner.simplify(dim)) for dim in dims):
        outer = outer.parent
    return outer is None
