"""The model solved without the sizes that the user gave, to say which sizes would work."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property

from shapeinfer.dims import Cond, Symbol, Test, all_of, bare_symbol, parse_test, symbols_of
from shapeinfer.errors import ShapeInferError
from shapeinfer.graph import Label
from shapeinfer.report.requirements import required_tests
from shapeinfer.solver.inference import Inference
from shapeinfer.solver.knowledge import Knowledge
from shapeinfer.solver.options import Dims, clean_label
from shapeinfer.solver.records import Deduction

_FARTHEST = 1 << 20


class Relaxed:
    """`--set` and `--assume` are left out, and each number given by `--input` is a symbol."""

    def __init__(self, strict: Inference) -> None:
        options = strict.options
        numbers: dict[str, int] = {}
        inputs = {
            name: _symbolic(strict.graph.inputs[name].shape, declared.shape or (), numbers)
            for name, declared in strict.inputs.items()
            if strict.is_given(name)
        }
        empty = [*options.allow_empty, *(n for n, size in options.sizes.items() if not size)]
        loose = replace(options, inputs=inputs, sizes={}, assume=(), allow_empty=tuple(empty))
        self.inference = Inference(strict.graph, loose, strict.distrusted)
        find = self.inference.symbols.find
        self.sizes = {find(name): size for name, size in options.sizes.items()}
        for name in inputs:
            dims = self.inference.input_facts[name].shape or ()
            for dim, given in zip(dims, strict.inputs[name].shape or ()):
                if isinstance(given, int) and (symbol := bare_symbol(dim)):
                    self.sizes[symbol] = given
        self.conditions = [parse_test(text, lambda n: find(n).dim) for text in options.assume]
        self.given = self.inference.assumed.with_tests(
            [*self._fixing(self.sizes), *self.conditions]
        )

    @staticmethod
    def of(strict: Inference) -> Relaxed | None:
        options = strict.options
        try:
            return Relaxed(strict) if options.sizes or options.assume or options.inputs else None
        except ShapeInferError:
            return None

    @cached_property
    def clashes(self) -> dict[str, Deduction]:
        """For each node that the given sizes break, the first of its conditions that they do."""
        known, found = self.given.fork(), dict[str, Deduction]()
        for deduction in self.inference.solver.deductions:
            if not known.learn(deduction.test) and deduction.step:
                found.setdefault(deduction.step.label, deduction)
        return found

    @cached_property
    def required(self) -> list[Cond]:
        return required_tests(self.inference)

    @cached_property
    def broken(self) -> list[Cond]:
        return [test for test in self.required if not self.given.fork().learn(test)]

    def nearest(self, symbols: list[Symbol]) -> dict[str, list[int]]:
        """The closest sizes on either side that meet every requirement."""
        for symbol in symbols:  # a condition stands for the least size that it allows
            if any(symbol in symbols_of(test) for test in self.conditions):
                self.sizes.setdefault(symbol, int(self.given.bounds(symbol.dim)[0]))
        wrong = [symbol for symbol in symbols if symbol in self.sizes]
        found = {s.name: sizes for s in wrong if (sizes := self._neighbours(s))}
        return found or self._together(wrong)

    def _neighbours(self, symbol: Symbol) -> list[int]:
        """With the other sizes as they are, unless they are amiss by themselves."""
        amiss = {s for test in self.broken if symbol not in test.symbols for s in test.symbols}
        others = {s: n for s, n in self.sizes.items() if s is not symbol and s not in amiss}
        known = self.inference.assumed.fork()
        if not known.learn(all_of(*self._fixing(others), *self.required)):
            return []
        size, domain = self.sizes[symbol], known.domain(symbol)
        if isinstance(only := known.simplify(symbol.dim), int):
            return [only] if only != size else []
        candidates = (domain.below(size - 1), domain.above(size + 1))
        return [n for n in candidates if n is not None and _allows(known, symbol.dim == n)]

    def _together(self, wrong: list[Symbol]) -> dict[str, list[int]]:
        """One set of sizes from z3, in the smallest box around the given ones that holds any."""
        known = self.inference.assumed
        fixed = self._fixing({s: n for s, n in self.sizes.items() if s not in wrong})

        def within(reach: int) -> dict[Symbol, int] | None:
            box = [
                all_of(s.dim >= self.sizes[s] - reach, s.dim <= self.sizes[s] + reach)
                for s in wrong
            ]
            return known.smt.example([*self.required, *fixed, *box], wrong, known.ranges)

        low, high, best = 0, _FARTHEST, within(_FARTHEST) if wrong else None
        while best and high - low > 1:
            middle = (low + high) // 2
            closer = within(middle)
            low, high, best = (low, middle, closer) if closer else (middle, high, best)
        return {s.name: [n] for s, n in (best or {}).items()}

    def _fixing(self, sizes: dict[Symbol, int]) -> list[Test]:
        return [symbol.dim == size for symbol, size in sizes.items()]

    def related(self, test: Test) -> list[Cond]:
        """The broken requirements that share a symbol with this condition."""
        symbols = set(symbols_of(test))
        return [broken for broken in self.broken if not symbols.isdisjoint(broken.symbols)]


def _allows(known: Knowledge, test: Test) -> bool:
    return known.fork().learn(test)


def _symbolic(declared: Dims | None, given: Dims, numbers: dict[str, int]) -> Dims:
    """The file's own name for each number, where that name stands for one number only."""
    labels = declared if declared is not None and len(declared) == len(given) else None

    def loosen(label: Label, dim: Label) -> Label:
        if not isinstance(dim, int) or dim == 0 or label == dim:
            return dim
        named = isinstance(label, str) and label.isidentifier() and label not in given
        return label if named and numbers.setdefault(str(label), dim) == dim else None

    return tuple(map(loosen, map(clean_label, labels or [None] * len(given)), given))
