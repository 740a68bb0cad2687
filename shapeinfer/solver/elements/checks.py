"""What a node needs of every element of a tensor, and what that demands of the sizes."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from shapeinfer import limits
from shapeinfer.dims import (
    Cond,
    Dim,
    Kind,
    Size,
    Test,
    all_of,
    choose,
    implies,
    maximum,
    minimum,
    same,
    symbols_of,
)
from shapeinfer.errors import ShapeInferError
from shapeinfer.graph import Array, Constant
from shapeinfer.graph.facts import pack
from shapeinfer.solver.elements.probe import Probe
from shapeinfer.solver.records import Check
from shapeinfer.solver.scopes import Copy
from shapeinfer.solver.solver import Solver
from shapeinfer.solver.tensor import Tensor


class Finding:
    """A check's tensor at any position. `element` is None where not even its rank is known."""

    def __init__(self, s: Solver, check: Check, masks: Sequence[Tensor] = ()) -> None:
        self.check = check
        self.probe = p = Probe(s, masks)
        self.low, self.high = (end if end is None else p.simplify(end) for end in check.limits)
        self.element: Size | None = None
        self.signed: Size | None = None  # the same, also where the check is of its magnitude
        self.present: Test = True
        if check.tensor.known.shape is None:
            return
        dims = p.dims(check.tensor)
        self.present = p.simplify(all_of(check.where, *(dim >= 1 for dim in dims)))
        column = [] if check.column is None else [check.column]
        index = [*map(p.symbols.position, dims[: len(dims) - len(column)]), *column]
        element = p.at(check.tensor, index) if self.present is not False else None
        if isinstance(element, int | Dim):
            self.signed = element
            self.element = maximum(element, -element) if check.magnitude else element

    def holds(self) -> bool:
        if self.check.only_if and self._never_holds(*self.check.only_if):
            return True
        if self.present is False or self.element is None:
            return self.present is False
        if self.probe.symbols.stays(self.element, self.low, self.high, self.present):
            return True
        ends = self._computed_ends()
        return bool(ends) and all(self.probe.proves(self.inside(end)) for end in ends)

    def _never_holds(self, x: Tensor, number: int) -> bool:
        if (array := computed(self.probe, x)) is not None:
            return number not in array
        for side in ((number + 1, None), (None, number - 1)):
            finding = Finding(self.probe, Check(self.check.step, x, side, ""))
            if finding.holds():
                self.probe.assumptions += finding.probe.assumptions
                return True
        return False

    def inside(self, size: Size) -> Test:
        low, high = self.low, self.high
        return all_of(low is None or size >= low, high is None or size <= high)

    def attained(self) -> list[tuple[Test, Size]]:
        """Elements that occur, each where its condition holds."""
        if ends := self._computed_ends():
            return [(True, end) for end in ends]
        symbols = self.probe.symbols
        corners = [] if self.element is None else symbols.corners(self.element)
        return [
            c for c in corners if not symbols.own(c[1]) and not self.probe.mentions(c, Kind.VALUE)
        ]

    def _computed_ends(self) -> list[int]:
        array = computed(self.probe, self.check.tensor)
        if array is None or not array.size or array.dtype.kind not in "iu":
            return []
        array = array if self.check.column is None else array[..., self.check.column]
        array = np.abs(array) if self.check.magnitude else array
        return [int(array.min()), int(array.max())]


def enforce(s: Solver, check: Check) -> None:
    """Require what the extremes that are attained need. Loose bounds can only clear the check."""
    finding = Finding(s, check)
    check.is_proven = finding.holds()
    if not check.is_proven and not check.only_if and (attained := finding.attained()):
        inside = all_of(*(implies(exists, finding.inside(at)) for exists, at in attained))
        ends = [at for exists, at in attained if exists is True] or [attained[0][1]]
        shown = s.simplify(minimum(*ends)), s.simplify(maximum(*ends))
        start = len(s.deductions)
        s.require(implies(finding.present, inside), check.reason, *shown, *check.involved)
        check.deductions = s.deductions[start:]
    elif not check.is_proven:
        return
    s.assumptions += finding.probe.assumptions


def is_everywhere(s: Solver, x: Tensor, truth: bool) -> bool:
    """Whether it is proven that no element is 0 or false, or that all are."""
    if x.known.shape is None:
        return False
    p = Probe(s)
    element = p.at(x, list(map(p.symbols.position, p.dims(x))))
    if isinstance(element, bool | Cond):
        element = choose(element, 1, 0)
    if not isinstance(element, int | Dim):
        return isinstance(element, float) and bool(element) == truth
    least = p.symbols.extreme(maximum(element, -element) * (1 if truth else -1), False)
    return least is not None and not p.assumptions and s.proves(least >= int(truth))


def sole_element(s: Solver, x: Tensor) -> Size | None:
    """The integer that every element is proven to be."""
    if x.known.shape is None:
        return None
    p = Probe(s)
    element = p.at(x, list(map(p.symbols.position, p.dims(x))))
    if not isinstance(element, int | Dim) or p.symbols.own(element) or p.assumptions:
        return None
    return None if p.born.intersection(symbols_of(element)) else element


def follow_ends(s: Solver, y: Tensor) -> None:
    """Give a small tensor the value that it takes from large ones, such as the end of a range."""
    shape: Any = y.shape
    p, elements = Probe(s), []
    for index in np.ndindex(*shape):
        element = p.at(y, index)
        if p.symbols.own(element) or p.born.intersection(symbols_of(element)):
            return
        elements.append(s.simplify(element))
    s.assumptions += p.assumptions
    s.equals(y.value, pack(elements, shape, y.known.dtype))


def computed(s: Solver, tensor: Tensor) -> Array | None:
    """The elements of an index table that is made of constants alone, by the ops' kernels."""
    found: dict[Tensor, Array | None] = {}

    def of(x: Tensor, depth: int) -> Array | None:
        if x not in found:
            found[x] = None if len(found) > limits.PROBE_NODES else compute(x, depth)
        return found[x]

    def compute(x: Tensor, depth: int) -> Array | None:
        fact = x.known.map_sizes(s.simplify)  # an audit knows less than the tensor's solver
        dims: Any = fact.shape
        if dims is None or not all(isinstance(dim, int) for dim in dims):
            return None
        if (value := fact.value) is not None and not value.dtype.hasobject:
            return value
        if x.origin:
            return x.origin.table if isinstance(x.origin, Constant) else of(x.origin, depth)
        step = x.producer
        if not step or depth > limits.PROBE_DEPTH or math.prod(dims) > limits.TABLE_ELEMENTS:
            return None
        op, arrays = step.node.op, []
        if not (op.follows_values or isinstance(op, Copy)) or x not in step.outputs:
            return None
        for operand in op.arity.padded(step.inputs):
            arrays.append(operand and of(operand, depth + 1))
            if operand and arrays[-1] is None:
                return None
        try:
            if op.is_disputed(*arrays):
                return None
            with np.errstate(all="ignore"):
                results = op.eval(*arrays)
        except (ShapeInferError, ArithmeticError, LookupError, TypeError, ValueError):
            return None
        array = np.asarray(
            results[step.outputs.index(x)] if isinstance(results, tuple) else results
        )
        return array if all(map(same, array.shape, dims)) else None

    return of(tensor, 0)
