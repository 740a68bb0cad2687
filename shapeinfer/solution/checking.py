"""Apply one op's rules to given facts, and hold the outcome against the solver's."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from enum import IntEnum
from typing import Any

from shapeinfer import limits
from shapeinfer.dims import Cond, Kind, Size, is_on_inputs, symbols_of
from shapeinfer.graph import Fact, Node, SequenceOf
from shapeinfer.knowledge import prover
from shapeinfer.knowledge.smt import Smt
from shapeinfer.solver import Solver


class Agreement(IntEnum):
    PROVEN = 0
    OPEN = 1  # as where the solver knows more, from later nodes
    REFUTED = 2


class Checker:
    """Works in a scope below `solver`, with budgets of its own, so the inference stays as it is."""

    def __init__(self, solver: Solver) -> None:
        self.solver = s = Solver(solver)
        s.shared = replace(
            solver.shared, smt=Smt(), nodes_left=limits.NODES, passes_left=limits.SUBGRAPH_PASSES
        )
        s.knowledge.smt = s.shared.smt
        self._born_after = next(s.shared.table.serials)

    def forward(self, node: Node, inputs: Sequence[Fact | None]) -> list[Fact] | None:
        """What the node's rules make of these inputs alone; None where they reject them."""
        s, conflicts = self.solver, len(self.solver.conflicts)
        outputs = s.agenda.apply(node, inputs)
        return None if len(s.conflicts) > conflicts else [t.fact for t in outputs]

    def compare(self, own: Fact, solved: Fact) -> Agreement:
        return max(self._parts(own, solved), default=Agreement.PROVEN)

    def _parts(self, own: Fact, solved: Fact) -> Iterator[Agreement]:
        mine, theirs = own.content, solved.content
        if mine and theirs:
            yield _equal(type(mine), type(theirs))
            if isinstance(mine, SequenceOf) and isinstance(theirs, SequenceOf):
                yield self._sizes(mine.length, theirs.length)
            yield from self._parts(mine.element, theirs.element)
        elif mine or theirs:
            yield Agreement.REFUTED if own.resolved and solved.resolved else Agreement.OPEN
        else:
            yield _equal(own.dtype, solved.dtype)
            yield _equal(own.rank, solved.rank)
            yield from map(self._sizes, own.shape or (), solved.shape or ())

    def _sizes(self, own: Size | None, solved: Size | None) -> Agreement:
        if own is None or solved is None:
            return _equal(own, solved)
        differ = self.solver.simplify(own != solved)
        if not isinstance(differ, Cond):
            return Agreement.REFUTED if differ else Agreement.PROVEN
        if new := [symbol for symbol in symbols_of(own) if symbol.serial > self._born_after]:
            # Data decides the size, and the solver has its own name for it.
            is_named = all(symbol.kind < Kind.VALUE for symbol in new)
            return Agreement.PROVEN if is_named else Agreement.OPEN
        return Agreement.REFUTED if self._holds_at_some_size(differ) else Agreement.OPEN

    def _holds_at_some_size(self, test: Cond) -> bool:
        if not is_on_inputs(test):
            return False
        known = self.solver.knowledge
        premises = prover.premises(known, test, known.relations_on(test.symbols, sys.maxsize))
        return known.smt.example([*premises, test], test.symbols, known.ranges) is not None


def _equal(own: Any, solved: Any) -> Agreement:
    if solved is None:
        return Agreement.PROVEN
    if own is None:
        return Agreement.OPEN
    return Agreement.PROVEN if own == solved else Agreement.REFUTED
