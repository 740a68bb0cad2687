"""The solver's facts as users get them: simplified, and with names for new symbols."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from itertools import count
from typing import Any

from shapeinfer.dims import Dim, Kind, Real, Symbol, symbols_of
from shapeinfer.graph import Fact
from shapeinfer.knowledge.knowledge import Knowledge
from shapeinfer.solution.entries import SymbolEntry
from shapeinfer.solver.inference import Inference
from shapeinfer.solver.records import Origin
from shapeinfer.solver.tensor import Tensor

_PREFIXES = {Kind.DATA: "n", Kind.ROUNDED: "r", Kind.DEFINED: "d"}


class PublicFacts:
    def __init__(self, inference: Inference) -> None:
        self.inference = inference
        self.named: dict[Symbol, Knowledge] = {}  # new symbols, in order of appearance
        self._blocker: dict[Symbol, Tensor | None] = {}
        self.counters: dict[str, SymbolEntry] = {}  # of the loops whose tensors show them
        self._numbers: dict[str, Iterator[int]] = defaultdict(count)
        self._facts: dict[tuple[Fact, Knowledge], Fact] = {}
        self._sizes: dict[tuple[Any, type, Knowledge], Any] = {}
        self._sources: dict[Tensor, Tensor | bool] = {}
        self.tensors = {name: self._input(name) for name in inference.inputs}
        seen: dict[Fact, Fact] = {}
        for step in inference.steps:
            for tensor in step.outputs:
                if tensor.name:
                    known = tensor.known
                    fact = seen.get(known)
                    if fact is None:
                        fact = seen[known] = self.of(tensor)
                    self.tensors[tensor.name] = fact

    def of(self, tensor: Tensor) -> Fact:
        knowledge = tensor.solver.knowledge
        key = tensor.known, knowledge
        if key not in self._facts:
            self._facts[key] = tensor.known.map_sizes(lambda size: self.size(size, knowledge))
        return self._facts[key]

    def size(self, formula: Any, knowledge: Knowledge | None = None) -> Any:
        """A formula or condition in named symbols, or None."""
        knowledge = knowledge or self.inference.solver.knowledge
        if isinstance(formula, Real):
            return None
        key = formula, type(formula), knowledge  # 2.0 equals 2, and is no size
        if key not in self._sizes:
            shown = knowledge.present(formula)
            self._sizes[key] = shown if self.can_name(shown, knowledge) else None
        return self._sizes[key]

    def can_name(self, formula: Any, knowledge: Knowledge) -> bool:
        symbols = [s for s in symbols_of(formula) if s.kind is not Kind.INPUT]
        is_inner = knowledge is not self.inference.solver.knowledge
        counters = [s for s in symbols if is_inner and s.kind is Kind.ITERATION]
        symbols = [s for s in symbols if s not in counters]
        if any(s.kind not in _PREFIXES or self.blocker(s, knowledge) for s in symbols):
            return False
        for symbol in (*symbols, *counters):
            self._name(symbol, knowledge)
        return True

    def blocker(self, symbol: Symbol, knowledge: Knowledge) -> Tensor | None:
        """Where a size only looks as if data decided it, the tensor that is really unknown."""
        pending = [symbol]
        while pending:  # definitions can build on each other as deep as the graph is
            top = pending[-1]
            origin: Origin = top.origin
            parts = [s for s in symbols_of(origin.definition) if s.kind is not Kind.INPUT]
            if deeper := [s for s in parts if s not in self._blocker]:
                pending += deeper
                continue
            pending.pop()
            found = None
            if top.kind is Kind.VALUE and origin.tensor and top not in knowledge.values:
                source = self.source(origin.tensor)
                found = source if isinstance(source, Tensor) else None
            elif top.kind is Kind.UNKNOWN and origin.step:
                left = symbols_of(knowledge.simplify(top.dim))
                if any(s.kind is Kind.UNKNOWN for s in left):
                    found = next(iter(origin.step.outputs), None)
            self._blocker[top] = found or next(filter(None, map(self._blocker.get, parts)), None)
        return self._blocker[symbol]

    def source(self, start: Tensor) -> Tensor | bool:
        """True where a value comes from run-time data, and else the tensor that hides it."""
        pending = [start]
        while pending:
            tensor = pending[-1]
            step = tensor.producer
            parents = [t for t in step.inputs if t and not _is_number(t)] if step else []
            if step is None:
                is_default = tensor.name in self.inference.graph.defaults
                is_input = tensor.name not in self.inference.graph.constants
                verdict: Tensor | bool = True if is_input and not is_default else tensor
            elif step.node.op.lacks_rules or step.waiting or step.failure:
                verdict = tensor
            elif deeper := [t for t in parents if t not in self._sources]:
                pending += deeper
                continue
            else:
                verdicts = [self._sources[t] for t in parents if not _is_formula(t)]
                verdict = True if True in verdicts or not verdicts else verdicts[0]
            self._sources[pending.pop()] = verdict
        return self._sources[start]

    def _name(self, symbol: Symbol, knowledge: Knowledge) -> None:
        pending = [symbol]
        while pending:
            top = pending.pop()
            if top.kind is Kind.ITERATION and top.name not in self.counters:
                top.name, loop = self._next_name("i"), top.origin.step
                self.counters[top.name] = SymbolEntry("iteration", node=loop and loop.label, min=0)
            elif top not in self.named and top.kind in _PREFIXES:
                top.name = self._next_name(_PREFIXES[top.kind])
                self.named[top] = knowledge
                if top.kind is Kind.DEFINED:
                    pending += top.origin.definition.symbols

    def _next_name(self, prefix: str) -> str:
        names = (f"{prefix}{number}" for number in self._numbers[prefix])
        return next(name for name in names if not self.inference.symbols.is_taken(name))

    def _input(self, name: str) -> Fact:
        """An input keeps its own labels, unless a dim turned out to be one number."""
        tensor = self.inference.tensors[name]
        fact, declared = self.of(tensor), self.inference.input_facts[name].shape
        if fact.shape is None or declared is None:
            return fact
        dims = [
            dim if isinstance(dim, int) or not isinstance(own, Dim) else own
            for dim, own in zip(fact.shape, declared)
        ]
        return Fact(fact.dtype, tuple(dims))


def _is_number(tensor: Tensor) -> bool:
    value = tensor.known.value
    return value is not None and not value.dtype.hasobject


def _is_formula(tensor: Tensor) -> bool:
    """Whether its elements are formulas of sizes, and so no data."""
    value = tensor.fact.value
    if value is None:
        return False
    return not any(s.kind >= Kind.VALUE for element in value.flat for s in symbols_of(element))
