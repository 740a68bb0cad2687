"""Where a size comes from.

The solver keeps no trail of what it copies. A node's rule is run again instead, on a new symbol
for each size that goes in, and the formula that comes out shows which of them matter.
"""

from __future__ import annotations

import math
from collections import deque
from typing import Any, NamedTuple

from shapeinfer import limits
from shapeinfer.dims import Dim, Kind, Real, Size, Symbol, Test, evaluate, same, symbols_of
from shapeinfer.dims.expr import Choice, Extremum
from shapeinfer.dims.reals import InexactError
from shapeinfer.graph import Fact, Op
from shapeinfer.graph.facts import pack
from shapeinfer.solution.wording import sizes_in
from shapeinfer.solver.agenda import Step
from shapeinfer.solver.records import Deduction
from shapeinfer.solver.solver import Solver
from shapeinfer.solver.tensor import Tensor


class _Kept(NamedTuple):
    """The largest dim, and the largest element, that a probe leaves as the number it is."""

    dim: float
    element: float


# A rule may need its numbers (a squeezed 1, an axis): each try keeps more of them.
_TRIES = (_Kept(-1, 0), _Kept(-1, 1), _Kept(1, 1), _Kept(math.inf, math.inf))
_MOST_SYMBOLS_IN_BODY = 8


class Place(NamedTuple):
    """A dim of a tensor, or one of its elements."""

    tensor: Tensor
    position: int
    is_element: bool = False

    @property
    def exists(self) -> bool:
        known = self.tensor.known
        if self.is_element:
            return known.value is not None and self.position < known.value.size
        return self.position < (known.rank or 0)

    @property
    def raw(self) -> Any:
        """As it was first written, before later nodes narrowed its symbols."""
        known = self.tensor.known
        parts: Any = known.value.ravel().tolist() if self.is_element else known.shape  # type: ignore[union-attr]
        return parts[self.position]

    @property
    def size(self) -> Any:
        return self.tensor.solver.simplify(self.raw)

    def __str__(self) -> str:
        if not self.is_element:
            return f"{self.tensor.name}.shape[{self.position}]"
        return self.tensor.name + (f"[{self.position}]" if self.tensor.known.shape else "")


class Rule(NamedTuple):
    """One node's part: `formula` of the sizes at `sources`, if its rule shows as much."""

    formula: Size | None
    sources: dict[Symbol, Place]


class _Probe(NamedTuple):
    outputs: list[Fact]
    sources: dict[Symbol, Place]
    conditions: list[Deduction]


class Tracer:
    def __init__(self) -> None:
        self._probes: dict[tuple[Step, _Kept], _Probe] = {}
        self._alike: dict[tuple[object, ...], _Probe] = {}
        self._origins: dict[Place, Place] = {}

    def origin(self, place: Place) -> Place:
        """The place where this size was made, past the nodes that only pass it on."""
        path = []
        while place not in self._origins:
            path.append(place)
            if (earlier := self._passed_from(place)) is None:
                self._origins[place] = place
            else:
                place = earlier
        self._origins |= dict.fromkeys(path, self._origins[place])
        return self._origins[place]

    def rule(self, place: Place) -> Rule:
        step = place.tensor.producer
        if step and place.tensor in step.public.outputs:
            step = step.public  # users know nothing of the ops that it is spelled in
        for kept in _TRIES if step and place.tensor in step.outputs else ():
            assert step is not None
            facts, sources, _ = self._probe(step, kept)
            formula = _part_of(facts[step.outputs.index(place.tensor)], place)
            symbols = symbols_of(formula)
            if formula is not None and all(symbol in sources for symbol in symbols):
                return Rule(formula, {symbol: sources[symbol] for symbol in symbols})
        return Rule(None, {})

    def behind(self, record: Deduction) -> list[Place]:
        """The sizes among a node's inputs that one of its conditions is about."""
        assert record.step is not None
        sizes = sizes_in(record.involved)
        symbols = {symbol for size in sizes for symbol in symbols_of(size)}

        def fits(place: Place) -> bool:
            is_one = any(same(size, own) for size in sizes for own in (place.raw, place.size))
            return is_one or not symbols.isdisjoint(symbols_of(place.raw))

        def likeness(test: Test, places: dict[Symbol, Place]) -> tuple[bool, int, int]:
            """Another axis may have one of the sizes by chance, and there the test holds."""
            own = {symbol: place.size for symbol, place in places.items()}
            are_numbers = all(isinstance(own.get(symbol), int) for symbol in symbols_of(test))
            found = sum(any(same(size, other) for other in own.values()) for size in sizes)
            is_met = are_numbers and bool(evaluate(test, own))
            return not is_met, found, sum(map(fits, places.values()))

        for kept in _TRIES:
            _, sources, conditions = self._probe(record.step.public, kept)
            by_axis = []
            for alike in (d for d in conditions if d.reason == record.reason):
                named = (s for p in (*sizes_in(alike.involved), alike.test) for s in symbols_of(p))
                by_axis.append((alike.test, {s: sources[s] for s in named if s in sources}))
            if by_axis:
                return list(max(by_axis, key=lambda pair: likeness(*pair))[1].values())
        return list(filter(fits, self._probe(record.step.public, _TRIES[0]).sources.values()))

    def _passed_from(self, place: Place) -> Place | None:
        if outer := argument(place.tensor):
            outside = place._replace(tensor=outer)
            alike = outside.exists and outer.known.rank == place.tensor.known.rank
            is_same = alike and same(place.tensor.solver.simplify(outside.raw), place.size)
            return outside if is_same else None
        formula, sources = self.rule(place)
        size = place.size
        if formula is None and isinstance(size, Dim):
            return _earlier_with(place.tensor, size)
        atom = formula.atom if isinstance(formula, Dim) else None
        broadcasts = isinstance(atom, Choice) or (isinstance(atom, Extremum) and atom.is_max)
        if isinstance(atom, Symbol) or broadcasts or isinstance(size, Dim):
            return next((p for p in sources.values() if same(p.size, size)), None)
        return None

    def _probe(self, step: Step, kept: _Kept) -> _Probe:
        if (step, kept) not in self._probes:
            s = Solver()
            sources: dict[Symbol, Place] = {}
            facts = [_generic(s, t, sources, kept) if t else None for t in step.inputs]
            # Layers repeat, and a new solver names its symbols alike for each of them.
            key = id(step.node.op), step.node.signature, len(step.outputs), *map(_spelled, facts)
            if key not in self._alike:
                self._alike[key] = _run_again(s, step, facts, sources)
            first = self._alike[key]
            places = dict(zip(first.sources, sources.values()))
            self._probes[step, kept] = first._replace(sources=places)
        return self._probes[step, kept]


def _run_again(
    s: Solver, step: Step, facts: list[Fact | None], sources: dict[Symbol, Place]
) -> _Probe:
    # A loop's body takes long to solve in many symbols, and then shows nothing of use.
    is_small = len(sources) <= _MOST_SYMBOLS_IN_BODY
    s.shared.passes_left = limits.SUBGRAPH_PASSES // 100 if is_small else 0
    outputs = s.agenda.apply(step.node, facts)
    return _Probe([y.fact for y in outputs], sources, s.deductions + s.conflicts)


def _spelled(fact: Fact | None) -> tuple[object, ...] | None:
    if fact is None:
        return None
    return fact.dtype, repr(fact.shape), fact.value is not None and repr(fact.value.tolist())


def argument(tensor: Tensor) -> Tensor | None:
    """For an input of a branch or a loop's body, what the node that holds it passes in."""
    for scope in tensor.solver.scopes[-1:] if tensor.solver.parent else ():
        for name, given in zip(reversed(scope.graph.inputs), reversed(scope.step.inputs)):
            if scope.tensors.get(name) is tensor:
                return given
    return None


def _earlier_with(tensor: Tensor, size: Dim) -> Place | None:
    """The nearest dim with this formula among the tensors that this one is made of."""
    queue, seen = deque([tensor]), {tensor}
    while queue:
        step = queue.popleft().producer
        for parent in step.public.inputs if step else ():
            if parent and parent not in seen:
                for axis in range(parent.known.rank or 0):
                    if same(Place(parent, axis).size, size):
                        return Place(parent, axis)
                seen.add(parent)
                queue.append(parent)
    return None


def _part_of(fact: Fact, place: Place) -> Size | None:
    parts: Any = fact.shape
    if place.is_element:
        parts = None if fact.value is None else fact.value.ravel().tolist()
    if parts is None or place.position >= len(parts):
        return None
    part = parts[place.position]
    return floored(part) if isinstance(part, int | Dim | Real) else None


def floored(number: Any) -> Any:
    """A float as a size: None for one that is no fraction, such as a root."""
    try:
        return number.floor() if isinstance(number, Real) else number
    except InexactError:
        return None


def _generic(s: Solver, tensor: Tensor, sources: dict[Symbol, Place], kept: _Kept) -> Fact:
    """The tensor's fact, with a symbol of the probe for each size that could be another."""
    fact = tensor.fact

    def stand_in(place: Place, size: Any) -> Any:
        most = kept.element if place.is_element else kept.dim
        if isinstance(size, bool | float) or (isinstance(size, int) and size <= most):
            return size
        symbol = s.shared.table.symbol("", Kind.INPUT, 1)
        sources[symbol] = place
        if isinstance(size, int | Dim):
            return symbol.dim
        return Real(symbol.dim) if isinstance(size, Real) else s.unknown() >= 1

    if fact.content or fact.shape is None:
        return Fact(fact.dtype)
    if fact.value is None or not 0 < fact.value.size <= limits.SYMBOLIC_ELEMENTS:
        dims = [stand_in(Place(tensor, axis), d) for axis, d in enumerate(fact.shape)]
        return Fact(fact.dtype, tuple(dims))
    if is_literal(tensor):
        return fact
    flat = enumerate(fact.value.ravel().tolist())
    elements = [stand_in(Place(tensor, i, True), element) for i, element in flat]
    return Fact(fact.dtype, fact.shape, pack(elements, fact.value.shape, fact.dtype))


def is_literal(tensor: Tensor) -> bool:
    """Whether the file spells out its elements."""
    value, step = tensor.known.value, tensor.producer
    op: Op | None = step.node.op if step and step.inputs else None
    return op is None and value is not None and not value.dtype.hasobject
