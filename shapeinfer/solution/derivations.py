"""The derivation of a tensor's dims, as a short tree of nodes and reasons."""

from __future__ import annotations

from collections.abc import Iterator

from shapeinfer.dims import Dim, Kind, Real, Size, Symbol, bare_symbol, same, substitute, symbols_of
from shapeinfer.graph import Fact
from shapeinfer.solution.blame import DeductionIndex
from shapeinfer.solution.causes import Causes
from shapeinfer.solution.entries import Derivation, Explanation, Unresolved
from shapeinfer.solution.facts import PublicFacts
from shapeinfer.solution.sources import source_line
from shapeinfer.solution.tracing import Place, Rule, Tracer, argument, floored
from shapeinfer.solution.wording import is_named, phrase, reason_of
from shapeinfer.solver.agenda import Step
from shapeinfer.solver.records import Deduction
from shapeinfer.solver.tensor import Tensor
from shapeinfer.words import flag

_LONGEST_REPEATED = 16  # a node's name, where its output's name begins with it
_LONGEST_FORMULA = 24  # operators and operands in a node's own formula


class Explainer:
    def __init__(self, facts: PublicFacts) -> None:
        self.facts = facts
        self.inference = facts.inference
        self.tracer = Tracer()
        self.dims_met: set[tuple[str, int]] = set()  # of inputs and constants
        self.causes_met: list[Deduction] = []
        self._causes = Causes(facts)
        self._steps: dict[Place, Derivation] = {}
        self._deductions = DeductionIndex(self.inference.solver.deductions)

    def explain(self, name: str, tensor: Tensor, fact: Fact) -> Explanation:
        parts = {
            f"dim {axis} = {phrase(dim)}": None if dim is None else self.tree(Place(tensor, axis))
            for axis, dim in enumerate(fact.shape or ())
        }
        for index, element in enumerate(() if fact.value is None else fact.value.flat):
            if isinstance(element, Dim):
                parts[f"element {index} = {element}"] = self.tree(Place(tensor, index, True))
        unresolved = None
        if not fact.resolved:
            cause = self._causes.of(tensor)
            unresolved = Unresolved(cause.text, cause.node, [name], cause.hint_for(tensor.name))
        maker = str(tensor.producer) if tensor.producer else None
        return Explanation(name, fact, maker, parts, unresolved, source_line(tensor.producer))

    def heritage(self, tensor: Tensor, aspect: str) -> str:
        """A tensor's "dtype" or "rank", and the first of its forebears that has the same."""
        own, first = getattr(tensor.known, aspect), tensor
        if own is None:
            return f"{tensor.name} has an unknown {aspect}"
        while True:
            parents = first.producer.public.inputs if first.producer else [argument(first)]
            alike = (t for t in parents if t and str(getattr(t.known, aspect)) == str(own))
            if (parent := next(alike, None)) is None:
                break
            first = parent
        like = f"like {first.name}, " * (first.name != tensor.name)
        source = f"by {first.producer}" if first.producer else self._declaration(first, aspect)
        return f"{tensor.name} has {aspect} {phrase(own)}, {like}{source}"

    def tree(self, place: Place) -> Derivation:
        """It has a step for each node that changes the size, and can be as deep as the graph."""
        roots: list[Derivation] = []
        pending = [(place, roots)]
        while pending:
            place, siblings = pending.pop()
            place = self.tracer.origin(place)
            if place not in self._steps:
                rule, maker = self._rule(place), place.tensor.producer
                text, narrowings = self._line(place, rule), list(self._narrowings(place))
                node = maker.label if maker else None
                step = Derivation(text, place.tensor.name, node, narrowings, [], source_line(maker))
                self._steps[place] = step
                pending += [(source, step.sources) for source in reversed(rule.sources.values())]
            siblings.append(self._steps[place])
        return roots[0]

    def _rule(self, place: Place) -> Rule:
        """With one symbol for each origin, and a weight's dim or a literal as its number."""
        formula, sources = self.tracer.rule(place)
        if (symbol := bare_symbol(place.size)) and symbol.kind in (Kind.DATA, Kind.VALUE):
            return Rule(None, {})
        origins = {symbol: self.tracer.origin(source) for symbol, source in sources.items()}
        first = {origin: symbol.dim for symbol, origin in reversed(origins.items())}
        shown: dict[Symbol, Size] = {}
        for symbol, origin in origins.items():
            symbol.name = str(origin)
            is_number = self._is_fixed(origin) and isinstance(origin.size, int)
            shown[symbol] = origin.size if is_number else first[origin]
        formula = None if formula is None else substitute(formula, shown)
        return Rule(formula, {symbol: origins[symbol] for symbol in symbols_of(formula)})

    def _is_fixed(self, place: Place) -> bool:
        step = place.tensor.producer
        if step is None:
            return place.tensor.name not in self.inference.inputs and not argument(place.tensor)
        return not step.inputs or (place.is_element and not self.tracer.rule(place).sources)

    def _line(self, place: Place, rule: Rule) -> str:
        tensor, size = place.tensor, self._shown(place)
        if tensor.producer and _is_fraction(place.size):
            return f"{place} is a float, by {self._maker(tensor.producer, tensor)}"
        step, stated = tensor.producer, f"{place} = {size}"
        symbol = bare_symbol(place.raw)
        if symbol and symbol.kind is Kind.UNKNOWN and symbol in tensor.solver.bound_by:
            binder, reason = tensor.solver.bound_by[symbol]
            if binder is not step or rule.formula is None:
                return f"{stated}, inferred backwards by {binder}" + f": {reason}" * bool(reason)
        if step is None:
            self.dims_met.add((tensor.name, place.position))
            return f"{stated}, {self._declaration(tensor, 'value' if place.is_element else 'dim')}"
        symbol = bare_symbol(place.size)
        if symbol and symbol.kind in (Kind.DATA, Kind.VALUE):
            return f"{stated}, which data decides at {symbol.origin.step}"
        if symbol and symbol.kind is Kind.ROUNDED:
            return f"{stated} at {step}: {symbol.origin.note}"
        formula = rule.formula
        is_short = isinstance(formula, Dim) and formula.weight <= _LONGEST_FORMULA
        is_short &= not any(_is_fraction(source.size) for source in rule.sources.values())
        return f"{stated}, by {self._maker(step, tensor)}" + f" as {formula}" * is_short

    @staticmethod
    def _maker(step: Step, tensor: Tensor) -> str:
        if len(step.label) > _LONGEST_REPEATED and tensor.name.startswith(step.label):
            return str(step).removeprefix(step.label).strip(" ()")
        return str(step)

    def _shown(self, place: Place) -> str:
        raw, size = place.raw, floored(place.size)
        if place.tensor.producer is None and isinstance(raw, Dim) and is_named(raw):
            return str(raw)
        return phrase(self.facts.size(size, place.tensor.solver.knowledge))

    def _declaration(self, tensor: Tensor, aspect: str) -> str:
        if argument(tensor):
            return f"as {tensor.solver.step} passes it to its subgraph"
        if tensor.name not in self.inference.inputs:
            return "a constant of the model"
        if aspect == "value":
            return "which the input holds at run time"
        if aspect != "dtype" and self.inference.is_given(tensor.name):
            return f"given by {flag('input', tensor.name)}"
        return "as the input is declared"

    def _narrowings(self, place: Place) -> Iterator[str]:
        """At an input: the options and nodes that fix its symbols."""
        if place.tensor.producer is None and not same(place.raw, place.size):
            for symbol in symbols_of(place.raw):
                if symbol.kind is Kind.INPUT and symbol in place.tensor.solver.knowledge.values:
                    yield from self._binding(symbol)

    def _binding(self, symbol: Symbol) -> Iterator[str]:
        assumed = self.inference.assumed
        value = self.inference.solver.knowledge.present(symbol.dim)
        if symbol in assumed.values:
            sizes = self.inference.options.sizes
            was_set = symbol.label in sizes or symbol.name in sizes
            option = flag("set", f"{symbol.label}={value}") if was_set else "--assume"
            yield f"{symbol} = {value}, given by {option}"
            return
        for cause in self._deductions.imposing(symbol.dim == value, assumed):
            self.causes_met.append(cause)
            yield f"{symbol} = {value}, required by {cause.step}: {reason_of(cause)}"


def _is_fraction(size: object) -> bool:
    """A float that need not be whole, of which the formulas here would give only the floor."""
    if not isinstance(size, Real):
        return False
    return floored(size) is None or bool(size.precision) or not same(size.bottom, 1)
