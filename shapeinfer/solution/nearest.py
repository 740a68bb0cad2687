"""The model solved without the sizes that the user gave, to say which sizes would work."""

from __future__ import annotations

import re
from dataclasses import replace
from functools import cached_property
from itertools import islice

import numpy as np

from shapeinfer.dims import (
    Symbol,
    Test,
    all_of,
    bare_symbol,
    evaluate,
    is_on_inputs,
    symbols_of,
)
from shapeinfer.dims.expr import Compare, Junction
from shapeinfer.errors import ShapeInferError
from shapeinfer.graph import Label
from shapeinfer.knowledge.knowledge import Knowledge
from shapeinfer.options import Dims, clean_label
from shapeinfer.solution.attribution import requirements
from shapeinfer.solution.blame import is_bound
from shapeinfer.solution.derived import (
    Values,
    definitions,
    derived_sizes,
    formula_of,
    inputs_behind,
)
from shapeinfer.solution.entries import Requirement
from shapeinfer.solution.facts import PublicFacts
from shapeinfer.solution.requirements import required_tests
from shapeinfer.solution.tables import boxes
from shapeinfer.solution.wording import as_range
from shapeinfer.solver.inference import Inference
from shapeinfer.solver.records import Deduction

_FARTHEST = 1 << 20
_MOST_TRIED = 2048  # sizes on each side of the given one
_LONGEST_RUN = 64  # of sizes that a stride makes alike


class Relaxed:
    """`--set` and `--assume` are left out, and each number given by `--input` is a symbol."""

    def __init__(self, strict: Inference) -> None:
        options = strict.options
        # A label of which another option speaks is no name for a different number.
        words = re.findall(r"\w+", " ".join(options.assume))
        numbers: dict[str, int | None] = {**dict.fromkeys(words), **options.sizes}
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
        self.conditions = list(map(self.inference.symbols.condition, options.assume))
        demands = (deduction.test for deduction in self.inference.solver.deductions)
        fixed = _fixing(self.sizes | derived_sizes(demands, self.sizes))
        self.given = self.inference.assumed.with_tests([*fixed, *self.conditions])

    @staticmethod
    def of(strict: Inference) -> Relaxed | None:
        options = strict.options
        try:
            return Relaxed(strict) if options.sizes or options.assume or options.inputs else None
        except ShapeInferError:
            return None

    @cached_property
    def clashes(self) -> list[Deduction]:
        """The nodes' conditions that the given sizes break."""
        known = self.given.fork()
        return [d for d in self.inference.solver.deductions if not known.learn(d.test)]

    @cached_property
    def required(self) -> list[Requirement]:
        tests = required_tests(self.inference)
        return requirements(PublicFacts(self.inference), tests)

    @cached_property
    def broken(self) -> list[Requirement]:
        return [entry for entry in self.required if not self.given.fork().learn(entry.test)]

    def broken_groups(self) -> list[list[Requirement]]:
        """No two groups share a symbol, so each can be mended by itself."""
        groups: list[list[Requirement]] = []
        for entry in self.broken:
            linked = [g for g in groups if not set(symbols_in(g)).isdisjoint(symbols_in([entry]))]
            groups = [group for group in groups if group not in linked]
            groups.append([*(other for group in linked for other in group), entry])
        return groups

    def with_other_ends(self, group: list[Requirement]) -> list[str]:
        """The conditions, with both ends of a range of which one is broken."""
        texts = []
        for entry in group:
            ends = [e for e in self.required if e is entry or _are_ends(e.test, entry.test)]
            texts.append(as_range([e.condition for e in ends]))
        named = dict.fromkeys(s for entry in group for s in symbols_of(entry.test))
        formulas = [f"where {s} = {formula_of(s)}" for s in named if formula_of(s) is not None]
        return [*dict.fromkeys(texts), *formulas]

    def nearest(self, group: list[Requirement]) -> list[dict[str, int]]:
        """The least changes that mend these requirements, and break no other."""
        if self.inference.solver.conflicts:
            return []  # no size works
        symbols = symbols_in(group)
        elsewhere = set(symbols_in(self.broken)).difference(symbols)  # another fault's to mend
        sizes = {s: size for s, size in self.sizes.items() if s not in elsewhere}
        conditions = [test for test in self.conditions if elsewhere.isdisjoint(symbols_of(test))]
        for symbol in symbols:  # a condition on it alone stands for the least size that it allows
            if any(symbols_of(test) == (symbol,) for test in conditions):
                sizes.setdefault(symbol, int(self.given.bounds(symbol.dim)[0]))

        known = self.inference.assumed
        required = [_main_case(e.test, known) if e in group else e.test for e in self.required]

        def kept(free: list[Symbol]) -> list[Test]:
            return [
                *_fixing({s: size for s, size in sizes.items() if s not in free}),
                *(test for test in conditions if not set(free).issuperset(symbols_of(test))),
                *required,
            ]

        wrong = {symbol: sizes[symbol] for symbol in symbols if symbol in sizes}
        found = [{s.name: n} for s in wrong for n in self._neighbours(s, wrong[s], kept([s]))]
        tied = symbols_in([e for e in self.required if wrong.keys() & symbols_in([e])])
        wider = {symbol: sizes[symbol] for symbol in tied if symbol in sizes}
        return (
            found
            or self._together(wrong, kept(list(wrong)))
            or self._together(wider, kept(list(wider)))
        )

    def dims_of(self, symbol: Symbol) -> list[tuple[str, int]]:
        """The inputs and axes that have this symbol."""
        facts = self.inference.input_facts.items()
        dims = ((name, *pair) for name, fact in facts for pair in enumerate(fact.shape or ()))
        return [(name, axis) for name, axis, dim in dims if symbol in symbols_of(dim)]

    def _neighbours(self, symbol: Symbol, size: int, tests: list[Test]) -> list[int]:
        known = self.inference.assumed.fork()
        if not known.learn(all_of(*tests)):
            return []
        if isinstance(only := known.simplify(symbol.dim), int):
            return [only] if only != size else []
        derived = [t for t in tests if not is_on_inputs(t)]
        if any(symbol in inputs_behind(symbols_of(test)) for test in derived):
            return _by_trial(symbol, size, tests, known)
        domain = known.domain(symbol)
        # A size beside the stride's multiples runs, but is padded or cropped on the way.
        aligned = domain.period > 1 and domain.where(symbol.dim % domain.period == 0)  # type: ignore[arg-type]
        choices = [sizes for sizes in (aligned, domain) if sizes and not sizes.is_empty]
        found: list[int] = []
        for side in ([s.below(size - 1) for s in choices], [s.above(size + 1) for s in choices]):
            works = (n for n in side if n is not None and known.fork().learn(symbol.dim == n))
            found += islice(works, 1)
        return found

    def _together(self, wrong: dict[Symbol, int], tests: list[Test]) -> list[dict[str, int]]:
        """One set of sizes from z3, in the smallest box around the given ones that holds any."""
        known = self.inference.assumed

        def within(reach: int) -> dict[Symbol, int] | None:
            box = [all_of(s.dim >= n - reach, s.dim <= n + reach) for s, n in wrong.items()]
            return known.smt.example([*definitions(tests), *tests, *box], list(wrong), known.ranges)

        low, high, best = 0, _FARTHEST, within(_FARTHEST) if wrong else None
        while best and high - low > 1:
            middle = (low + high) // 2
            closer = within(middle)
            low, high, best = (low, middle, closer) if closer else (middle, high, best)
        return [{s.name: n for s, n in best.items() if n != wrong[s]}] if best else []


def symbols_in(entries: list[Requirement]) -> list[Symbol]:
    return inputs_behind(s for entry in entries for s in symbols_of(entry.test))


def _main_case(test: Test, known: Knowledge) -> Test:
    """Of several boxes of sizes the largest. The others run by an accident of broadcasting."""
    if not isinstance(test, Junction) or test.is_and:
        return test
    is_union = all(isinstance(part, Junction) for part in test.parts)
    if not is_union or not (found := boxes(test, known.ranges)):
        return test
    return all_of(*(t for symbol, sizes in found[0].items() for t in sizes.conditions(symbol.dim)))


def _by_trial(symbol: Symbol, size: int, tests: list[Test], known: Knowledge) -> list[int]:
    """Of the nearest run of sizes that work on each side, the roundest."""
    near = np.arange(max(size - _MOST_TRIED, int(known.bounds(symbol.dim)[0])), size + _MOST_TRIED)
    own = [test for test in tests if symbol in inputs_behind(symbols_of(test))]
    others = {s: known.simplify(s.dim) for t in own for s in inputs_behind(symbols_of(t))}
    if size > _FARTHEST or not all(isinstance(n, int) or s is symbol for s, n in others.items()):
        return []
    works = evaluate(all_of(*own), Values(others | {symbol: near.astype(object)}))
    sizes, found = near[np.broadcast_to(works, near.shape).astype(bool)], []
    for side in (sizes[sizes < size][::-1], sizes[sizes > size]):
        run = side[np.abs(side - side[:1]) == np.arange(len(side))].tolist()
        is_short = len(run) <= _LONGEST_RUN
        found += sorted(run, key=lambda n: is_short and -(n & -n))[:1]
    return found


def _are_ends(a: Test, b: Test) -> bool:
    bounds = [test.dim for test in (a, b) if isinstance(test, Compare) and is_bound(test)]
    return len(bounds) == 2 and isinstance(bounds[0] + bounds[1], int)


def _fixing(sizes: dict[Symbol, int]) -> list[Test]:
    return [symbol.dim == size for symbol, size in sizes.items()]


def _symbolic(declared: Dims | None, given: Dims, numbers: dict[str, int | None]) -> Dims:
    """The file's own name for each number, where that name stands for one number only."""
    labels = declared if declared is not None and len(declared) == len(given) else None

    def loosen(label: Label, dim: Label) -> Label:
        if not isinstance(dim, int) or dim == 0 or label == dim:
            return dim
        named = isinstance(label, str) and label.isidentifier() and label not in given
        return label if named and numbers.setdefault(str(label), dim) == dim else None

    return tuple(map(loosen, map(clean_label, labels or [None] * len(given)), given))
