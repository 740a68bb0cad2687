"""What the solver writes down as it goes, for the report to explain later."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

from shapeinfer import limits
from shapeinfer.dims import Size, Symbol, SymbolTable, Test
from shapeinfer.graph import Fact, Graph
from shapeinfer.knowledge.smt import Smt

if TYPE_CHECKING:
    from shapeinfer.solver.agenda import Step
    from shapeinfer.solver.solver import Solver
    from shapeinfer.solver.tensor import Tensor


class Deduction(NamedTuple):
    """A condition, with the node that imposes it and why."""

    test: Test
    step: Step | None  # None for an option or an assumption
    reason: str  # each `{}` stands for one of `involved`
    involved: tuple[Any, ...] = ()
    option: str = ""  # the tensor whose shape, given by the user, says so
    axis: int | None = None  # of that tensor


@dataclass(eq=False, slots=True)
class Check:
    """Every element of a tensor, or of one column of it, must lie within limits."""

    step: Step
    tensor: Tensor
    limits: tuple[Size | None, Size | None]
    reason: str  # its first two `{}` show the least and the greatest element
    involved: tuple[Any, ...] = ()
    column: int | None = None
    where: Test = True
    magnitude: bool = False  # the limits hold of the absolute value
    only_if: tuple[Tensor, int] | None = None  # they matter only if this tensor holds this number
    is_proven: bool = False
    deductions: list[Deduction] = field(default_factory=list)


class Assumption(NamedTuple):
    test: Test
    source: str  # "default", "file", "option" or "arithmetic"
    reason: str = ""
    step: Step | None = None
    bound: tuple[Symbol, str, int] | None = None  # in place of a test that is true by construction


@dataclass(eq=False)
class Origin:
    """Where a symbol was born."""

    step: Step | None
    tensor: Tensor | None = None  # for a value symbol, the tensor whose element it is
    at_most: Size | None = None
    definition: Size | None = None
    note: str = ""
    at_least: Size | None = None


@dataclass(eq=False, slots=True)
class Solved:
    """One pass over a subgraph."""

    step: Step
    graph: Graph
    tensors: dict[str, Tensor]
    steps: list[Step]
    solver: Solver  # whose knowledge holds of the tensors
    inlined: bool = False  # it is sure to run, once
    hidden: bool = False  # an op's own expansion, of which users know nothing
    premise: Test = True  # under which it was solved
    runs: Test = True
    trips: Size = 1  # how often, where it runs
    counter: Symbol | None = None


class Rejected(Exception):
    """Ends a rule that cannot go on after a conflict."""


@dataclass
class Shared:
    """What all scopes of one inference share."""

    table: SymbolTable = field(default_factory=SymbolTable)
    smt: Smt = field(default_factory=Smt)
    facts: dict[tuple[Any, ...], Fact] = field(default_factory=dict)
    origins: list[Origin] = field(default_factory=list)  # symbols hold theirs only weakly
    opaque: set[Tensor] = field(default_factory=set)  # floats that a probe has found no bound for
    nodes_left: int = limits.NODES
    passes_left: int = limits.SUBGRAPH_PASSES
    lookahead_left: int = limits.LOOKAHEAD_TOTAL

    def intern(self, fact: Fact) -> Fact:
        value: Any = fact.value
        if value is not None and value.dtype.hasobject:  # -0.0 is not 0.0
            value = tuple([e.hex() if isinstance(e, float) else e for e in value.flat])
        elif value is not None:
            value = value.tobytes()
        return self.facts.setdefault((fact.dtype, fact.shape, value, fact.span, fact.content), fact)
