"""The derivation of a tensor's dims, as a short tree of nodes and reasons."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from shapeinfer.dims import Dim, Kind, Size, Symbol, bare_symbol, same, substitute, symbols_of
from shapeinfer.errors import UnknownNameError
from shapeinfer.report.causes import Causes
from shapeinfer.report.requirements import DeductionIndex
from shapeinfer.report.tracing import Derivation, Place, Tracer, argument
from shapeinfer.report.wording import flag, is_named, phrase, reason_of
from shapeinfer.solver.public import PublicFacts
from shapeinfer.solver.records import Deduction
from shapeinfer.solver.tensor import Tensor

_MOST_LINES = 60  # for one dim
_LONGEST_REPEATED = 16  # a node's name, where its output's name begins with it
_LONGEST_FORMULA = 24  # operators and operands in a node's own formula


class Explainer:
    def __init__(self, facts: PublicFacts) -> None:
        self.facts = facts
        self.inference = facts.inference
        self.tracer = Tracer()
        self.dims_met: set[tuple[str, int]] = set()  # of inputs and constants
        self.causes_met: list[Deduction] = []
        self._deductions = DeductionIndex(self.inference.solver.deductions)

    def why(self, name: str) -> list[str]:
        tensor = self._find(name)
        is_outermost = self.inference.tensors.get(tensor.name) is tensor
        fact = (is_outermost and self.facts.tensors.get(tensor.name)) or self.facts.of(tensor)
        maker = f", from {tensor.producer}" if tensor.producer else ""
        lines = [f"{tensor.name}: {fact}{maker}"]
        for axis, dim in enumerate(fact.shape or ()):
            lines.append(f"  dim {axis} = {phrase(dim)}")
            if dim is not None:
                lines += [f"    {line}" for line in self.tree([Place(tensor, axis)])]
        for index, element in enumerate(() if fact.value is None else fact.value.flat):
            if isinstance(element, Dim):
                lines.append(f"  element {index} = {element}")
                lines += [f"    {line}" for line in self.tree([Place(tensor, index, True)])]
        if not fact.resolved:
            cause = Causes(self.facts).of(tensor)
            lines += [f"  unresolved: {cause.text}", f"    {cause.hint_for(tensor.name)}"]
        return lines

    def _find(self, name: str) -> Tensor:
        """A tensor of a subgraph goes by its own name, or with its holder's and a `/` before it."""
        try:
            return self.inference.tensor(name)
        except UnknownNameError:
            for scope in self.inference.solver.scopes:
                if found := scope.tensors.get(str(name).removeprefix(f"{scope.step.label}/")):
                    return found
            raise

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

    def tree(self, places: Sequence[Place]) -> list[str]:
        """A line for each node that changes the size. Only a fork in the tree is indented."""
        lines: list[str] = []
        seen: set[Place] = set()
        pending = [(place, 0) for place in reversed(places)]
        while pending:
            place, depth = pending.pop()
            place = self.tracer.origin(place)
            if place not in seen:
                seen.add(place)
                derivation = self._derivation(place)
                sources = list(derivation.sources.values())
                own = [self._line(place, derivation), *self._narrowings(place)]
                lines += ["  " * min(depth, 8) + line for line in own]
                pending += [(source, depth + (len(sources) > 1)) for source in reversed(sources)]
        if (hidden := len(lines) - _MOST_LINES) > 1:
            lines[_MOST_LINES // 2 : -_MOST_LINES // 2] = [f"... {hidden:,} more steps"]
        return lines

    def _derivation(self, place: Place) -> Derivation:
        """With one symbol for each origin, and a weight's dim or a literal as its number."""
        formula, sources = self.tracer.derivation(place)
        if (symbol := bare_symbol(place.size)) and symbol.kind in (Kind.DATA, Kind.VALUE):
            return Derivation(None, {})
        origins = {symbol: self.tracer.origin(source) for symbol, source in sources.items()}
        first = {origin: symbol.dim for symbol, origin in reversed(origins.items())}
        shown: dict[Symbol, Size] = {}
        for symbol, origin in origins.items():
            symbol.name = str(origin)
            is_number = self._is_fixed(origin) and isinstance(origin.size, int)
            shown[symbol] = origin.size if is_number else first[origin]
        formula = None if formula is None else substitute(formula, shown)
        return Derivation(formula, {symbol: origins[symbol] for symbol in symbols_of(formula)})

    def _is_fixed(self, place: Place) -> bool:
        step = place.tensor.producer
        if step is None:
            return place.tensor.name not in self.inference.inputs and not argument(place.tensor)
        return not step.inputs or (place.is_element and not self.tracer.derivation(place).sources)

    def _line(self, place: Place, derivation: Derivation) -> str:
        tensor, size = place.tensor, self._shown(place)
        step, stated = tensor.producer, f"{place} = {size}"
        symbol = bare_symbol(place.raw)
        if symbol and symbol.kind is Kind.UNKNOWN and symbol in tensor.solver.bound_by:
            binder, reason = tensor.solver.bound_by[symbol]
            if binder is not step or derivation.formula is None:
                return f"{stated}, inferred backwards by {binder}" + f": {reason}" * bool(reason)
        if step is None:
            self.dims_met.add((tensor.name, place.position))
            return f"{stated}, {self._declaration(tensor, 'value' if place.is_element else 'dim')}"
        symbol = bare_symbol(place.size)
        if symbol and symbol.kind in (Kind.DATA, Kind.VALUE):
            return f"{stated}, which data decides at {symbol.origin.step}"
        if symbol and symbol.kind is Kind.ROUNDED:
            return f"{stated} at {step}: {symbol.origin.note}"
        formula = derivation.formula
        is_short = isinstance(formula, Dim) and formula.weight <= _LONGEST_FORMULA
        maker = str(step)
        if len(step.label) > _LONGEST_REPEATED and tensor.name.startswith(step.label):
            maker = maker.removeprefix(step.label).strip(" ()")
        return f"{stated}, by {maker}" + f" as {formula}" * is_short

    def _shown(self, place: Place) -> str:
        raw, size = place.raw, place.size
        size = size.floor() if hasattr(size, "floor") else size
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
