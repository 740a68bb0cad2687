"""One run of the solver over a graph, with the user's options."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import NamedTuple

from shapeinfer import limits
from shapeinfer.dims import Dim, Kind, Size, Test, bare_symbol, parse_size, symbols_of
from shapeinfer.errors import FormulaError, LimitError, ModelError, OptionError, UnknownNameError
from shapeinfer.graph import (
    Array,
    Constant,
    Declared,
    Fact,
    Graph,
    Label,
    MapOf,
    OptionalOf,
    SequenceOf,
)
from shapeinfer.graph.feeds import fitted
from shapeinfer.options import Dims, Options, clean_label
from shapeinfer.solver import stored
from shapeinfer.solver.agenda import Step
from shapeinfer.solver.labels import InputSymbols
from shapeinfer.solver.records import Assumption, Rejected
from shapeinfer.solver.solver import Solver
from shapeinfer.solver.tensor import Tensor


class LabelFormula(NamedTuple):
    """An input dim whose label is a formula. Labels can lie."""

    tensor: str
    axis: int
    label: str
    size: Size


def _spelled(assumption: Assumption) -> str:
    return assumption.reason or " ".join(map(str, assumption.bound or ()))


class Inference:
    def __init__(
        self,
        graph: Graph,
        options: Options,
        distrusted: Mapping[str, str] | None = None,
        reorder: Callable[[list[Step]], None] | None = None,
        trusting: bool = False,
    ) -> None:
        """`distrusted` maps tensors whose stored types must not be used to the nodes that reject
        them. `reorder` changes the order of the agenda, which must change no result.
        If `trusting`, a stored type is used at once, before the nodes behind it have spoken."""
        self.distrusted = dict(distrusted or {})
        self.graph = graph
        self.options = options
        self.solver = Solver()
        self.tensors: dict[str, Tensor] = {}
        self.values: dict[str, Array] = {}  # of the inputs that the options fix
        self.inputs: dict[str, Declared] = self._declared_inputs()
        self._formulas: dict[str, Size | None] = {}
        self.label_formulas: list[LabelFormula] = []
        self.symbols = InputSymbols(
            self.solver.shared.table,
            (d for t in self.inputs.values() for d in t.shape or () if isinstance(d, str)),
            {*options.allow_empty, *(name for name, size in options.sizes.items() if not size)},
        )
        self.fixed = {n: c for n, c in graph.defaults.items() if n not in self.inputs}
        self.fixed |= {name: Constant.of(value) for name, value in self.values.items()}
        self.input_facts = {name: self._fact(name, t) for name, t in self.inputs.items()}
        self._apply_assumptions()
        self.assumed = self.solver.knowledge.fork()
        self.steps = self._load()
        order = list(self.steps)
        if reorder:
            reorder(order)
        types = stored.StoredTypes(self)
        self.solver.agenda.on_missing_rules = types.adopt if trusting else None
        self.solver.agenda.todo.extend(order)
        self.solver.agenda.run()
        self._apply_outputs()
        self.solver.agenda.on_missing_rules = None
        self.adopted_early = list(types.adopted)
        types.fill_gaps()
        self.adopted = types.adopted
        self._name_inferred_input_dims()

    @staticmethod
    def of(graph: Graph, options: Options) -> Inference:
        """Start again without a stored type that later nodes reject: it must be stale."""
        inference = Inference(graph, options, trusting=not options.outputs)
        if not inference.doubts_its_trust and not any(a.rejected_by for a in inference.adopted):
            return inference
        distrusted: dict[str, str] = {}
        while True:
            inference = Inference(graph, options, distrusted)
            clashing = {
                a.tensor.name: str(a.rejected_by) for a in inference.adopted if a.rejected_by
            }
            if not clashing:
                return inference
            distrusted |= clashing

    @property
    def doubts_its_trust(self) -> bool:
        """Whether a type that was used at once may have pinned a size, or caused a conflict."""
        if not self.adopted_early:
            return False
        known = self.solver.knowledge
        solved = [x for x in known.values if x.kind is Kind.INPUT and x not in self.assumed.values]
        pinned = any(isinstance(known.simplify(symbol.dim), int) for symbol in solved)
        return pinned or bool(self.solver.conflicts)

    def is_given(self, name: str) -> bool:
        """Whether the user replaced this input's dims."""
        return any(self.graph.input_named(given) == name for given in self.options.inputs)

    def tensor(self, name: str) -> Tensor:
        found = self.tensors.get(name) or self.tensors.get(self.graph.meant(name, self.tensors))
        if found is None:
            raise UnknownNameError("tensor", name, [*self.inputs, *self.graph.computed()])
        return found

    def formula(self, label: str) -> Size | None:
        """What a label outside the inputs stands for, if it is made of input symbols."""
        if symbol := self.symbols.by_label.get(label):
            return symbol.dim
        if label not in self._formulas:
            self._formulas[label] = None
            with suppress(FormulaError, LimitError, KeyError):
                self._formulas[label] = parse_size(label, lambda n: self.symbols.by_name[n].dim)
        return self._formulas[label]

    def _declared_inputs(self) -> dict[str, Declared]:
        graph, options = self.graph, self.options
        inputs = dict(graph.inputs)
        for given, dims in options.inputs.items():
            name = graph.input_named(given)
            if inputs[name].container:
                raise OptionError(f"input {name!r} is a {inputs[name].container}, and has no dims")
            inputs[name] = replace(inputs[name], shape=dims)
        for name, declared in inputs.items():
            if len(declared.shape or ()) > limits.RANK:
                raise ModelError(f"input {name!r} has more than {limits.RANK} dims")
        frozen = {n for n in graph.defaults if options.freeze_initializers and not self.is_given(n)}
        for given, value in options.values.items():
            name = graph.input_named(given)
            self.values[name] = fitted(name, inputs[name], value)
        return {
            name: replace(t, shape=t.shape and tuple(map(clean_label, t.shape)))
            for name, t in inputs.items()
            if name not in frozen and name not in self.values
        }

    def _fact(self, name: str, declared: Declared, shared: bool = True) -> Fact:
        """`shared` is False inside a sequence or map, whose elements may differ in size."""
        element = declared.element or Declared()
        if declared.container == "optional":
            return Fact(content=OptionalOf(self._fact(name, element, shared)))
        if declared.container == "map":
            return Fact(content=MapOf(declared.dtype, self._fact(name, element, False)))
        if declared.container:
            length = self.symbols.anonymous(name, "length", 0).dim if shared else None
            return Fact(content=SequenceOf(length, self._fact(name, element, False)))
        if declared.shape is None:
            return Fact(declared.dtype)
        labels = map(clean_label, declared.shape)
        if not shared:
            return Fact(declared.dtype, tuple(d if isinstance(d, int) else None for d in labels))
        return Fact(declared.dtype, tuple(self._dim(name, *pair) for pair in enumerate(labels)))

    def _dim(self, tensor: str, axis: int, label: Label) -> Size:
        if label is None:
            return self.symbols.anonymous(tensor, f"dim{axis}").dim
        if isinstance(label, int):
            return label
        size = self.symbols.size(label)
        if self.symbols.is_formula(label):
            self.label_formulas.append(LabelFormula(tensor, axis, label, size))
        return size

    def _apply_assumptions(self) -> None:
        options, symbols = self.options, self.symbols
        empty = {symbols.find(name) for name in options.allow_empty}
        sizes = {symbols.find(name): size for name, size in options.sizes.items()}
        if any(sizes[symbols.find(name)] != size for name, size in options.sizes.items()):
            raise OptionError("a symbol is given two sizes, one by its label and one by its name")
        for symbol in symbols.by_name.values():
            if symbol.low and symbol not in sizes:
                self.solver.assumptions.append(Assumption(True, "default", bound=(symbol, ">=", 1)))
        for symbol, size in sizes.items():
            self._assume(symbol.dim == size, Assumption(True, "option", bound=(symbol, "==", size)))
        for formula in self.label_formulas:
            assert isinstance(formula.size, Dim)
            least = int(not any(s in empty or s in sizes for s in formula.size.symbols))
            if (test := formula.size >= least) is not True:
                self._assume(test, Assumption(test, "default", f"the dim {formula.label!r}"))
        for text in options.assume:
            test = symbols.condition(text)
            self._assume(test, Assumption(test, "option", text))

    def _assume(self, test: Test, assumption: Assumption) -> None:
        if not self.solver.knowledge.learn(test):
            about = set(symbols_of(test))
            rivals = [
                _spelled(other)
                for other in self.solver.assumptions
                if about.intersection(other.bound[:1] if other.bound else symbols_of(other.test))
            ]
            verdict = f"contradicts {' and '.join(rivals)}" if rivals else "holds at no size"
            if test is False:  # the symbols' own bounds decided it
                verdict += " (an input dim is at least 1, unless allow_empty names it)"
            raise OptionError(f"{_spelled(assumption)} {verdict}")
        self.solver.assumptions.append(assumption)

    def _load(self) -> list[Step]:
        s = self.solver
        for name in self.graph.inputs:
            self.tensors[name] = tensor = Tensor(s, name)
            tensor.known = self.input_facts.get(name) or self.fixed[name].fact
            s.agenda.settle(tensor)
        try:
            return s.agenda.load(self.graph, self.tensors, None)
        except LimitError as error:
            raise ModelError(f"the graph has {error}") from None

    def _apply_outputs(self) -> None:
        free: dict[str, Size] = {}
        for name, dims in self.options.outputs.items():
            tensor = self.tensor(name)
            with self._on_behalf_of_option(tensor, None):
                self.solver.shape(tensor, len(dims))
            for axis, size in enumerate(self._output_dims(dims, free)):
                if size is not None and tensor.known.rank == len(dims):
                    with self._on_behalf_of_option(tensor, axis):
                        reason = f"axis {axis} of {tensor.name} must be as given"
                        self.solver.equals(tensor.shape[axis], size, reason)
            self.solver.agenda.run()

    @contextmanager
    def _on_behalf_of_option(self, tensor: Tensor, axis: int | None) -> Iterator[None]:
        s = self.solver
        before = len(s.conflicts), len(s.deductions)
        s.step = tensor.producer
        with suppress(Rejected):
            yield
        s.step = None
        for records, start in zip((s.conflicts, s.deductions), before):
            records[start:] = [r._replace(option=tensor.name, axis=axis) for r in records[start:]]

    def _output_dims(self, dims: Dims, free: dict[str, Size]) -> list[Size | None]:
        """A label that no input has stands for any size, the same wherever it recurs."""

        def named(label: str) -> Size:
            return free.setdefault(label, self.solver.unknown())

        sizes: list[Size | None] = []
        for dim in dims:
            size = self.formula(dim) if isinstance(dim, str) else dim
            if isinstance(dim, str) and size is None:
                size = parse_size(dim, named) if self.symbols.is_formula(dim) else named(dim)
            sizes.append(size)
        return sizes

    def _name_inferred_input_dims(self) -> None:
        for name in self.inputs:
            for axis, dim in enumerate(self.tensors[name].fact.shape or ()):
                symbol = bare_symbol(self.solver.knowledge.present(dim))
                if symbol and symbol.kind is Kind.UNKNOWN:
                    self.symbols.adopt(symbol, name, f"dim{axis}")
