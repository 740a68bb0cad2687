"""The steps that led to a float for which no fraction is exact."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from shapeinfer.dims.reals import FLOAT32_EXACT, InexactError, Precision, Real

_MOST_STEPS = 48


@dataclass(frozen=True, eq=False)
class Trace:
    """One operation, whose result is rounded to the float type that is exact up to `limit`.

    `op` is "cast", "add", "sub", "mul", "div", "min", "max", "sqrt", "root" (the power 0.5), "log",
    "square" (the power 2) or "rint".
    """

    op: str
    limit: int
    operands: tuple[Trace | Real, ...]  # each Real is exact

    @staticmethod
    def of(op: str, limit: int, *operands: Trace | Real | float) -> Trace:
        """Runtimes skip some roundings to narrower floats than float32, so those have no trace."""
        trace = Trace(op, limit, tuple(map(_operand, operands)))
        if limit < FLOAT32_EXACT or sum(1 for _ in trace.walk()) > _MOST_STEPS:
            raise InexactError
        return trace

    def walk(self) -> Iterator[Trace | Real]:
        yield self
        for operand in self.operands:
            yield from operand.walk() if isinstance(operand, Trace) else [operand]

    @property
    def leaves(self) -> list[Real]:
        return [part for part in self.walk() if isinstance(part, Real)]

    def describing(self, number: Real | None) -> Real:
        """Its result. `number` is what arithmetic on fractions makes of it, if anything."""
        return Traced(self) if number is None else replace(number, trace=self)


class Traced(Real):
    """A float that is known by its trace alone."""

    def __init__(self, trace: Trace) -> None:
        self.__dict__.update(limit=trace.limit, precision=Precision.APPROXIMATE, trace=trace)

    def _no_fraction(self) -> Any:
        raise InexactError

    top = bottom = property(_no_fraction)

    def __repr__(self) -> str:
        return "a rounded float"


def _operand(number: Trace | Real | float) -> Trace | Real:
    if isinstance(number, Trace):
        return number
    real = Real.of(number)
    if real.precision and real.trace is None:
        raise InexactError
    return real.trace if real.precision and real.trace else real
