"""Formulas as SMT-LIB text, which z3 reads far faster than it builds terms through Python."""

from __future__ import annotations

import math

from shapeinfer.dims.expr import (
    Choice,
    Compare,
    Dim,
    Extremum,
    Junction,
    Monomial,
    Quotient,
    Symbol,
    Term,
)
from shapeinfer.dims.intervals import Ranges


def smt_name(term: Term) -> str:
    return f"t{term.serial}"


def _number(value: float) -> str:
    return str(int(value)) if value >= 0 else f"(- {-int(value)})"


class SmtScript:
    """Declarations and assertions for one query. Symbols stay within `ranges`.

    With `linear`, a product of formulas becomes a variable of its own, tied to its factors only
    loosely. "Unsatisfiable" then still holds of the real question, and comes quickly.
    """

    def __init__(self, ranges: Ranges, linear: bool) -> None:
        self.ranges = ranges
        self.linear = linear
        self._declarations: list[str] = []
        self._claims: list[str] = []
        self._names: dict[Term | Monomial, str] = {}

    def __str__(self) -> str:
        # z3's Python layer takes longer over each assertion than z3 over a small query.
        return "\n".join([*self._declarations, "(assert (and true", *self._claims, "))"])

    def add(self, test: Term | bool) -> None:
        self._claims.append(self.text(test))

    def text(self, term: Term | int) -> str:
        if not isinstance(term, Term):
            return str(term).lower() if isinstance(term, bool) else _number(term)
        if isinstance(term, Dim):
            terms = [f"(* {_number(c)} {self._monomial(m)})" for m, c in term.terms.items()]
            return f"(+ {_number(term.const)} {' '.join(terms)})"
        if isinstance(term, Compare):
            relation = {">=": ">=", "==": "=", "!=": "distinct"}[term.relation]
            return f"({relation} {self.text(term.dim)} 0)"
        if isinstance(term, Junction):
            return f"({'and' if term.is_and else 'or'} {' '.join(map(self.text, term.parts))})"
        if term not in self._names:
            self._atom(term, smt_name(term))
            self._names[term] = smt_name(term)
        return self._names[term]

    def _atom(self, atom: Term, name: str) -> None:
        if isinstance(atom, Symbol):
            return self._declare(name, *self.ranges.of(atom.dim))
        if isinstance(atom, Quotient):
            top, bottom = self.text(atom.top), self.text(atom.bottom)
            if isinstance(atom.bottom, int):
                value = f"(div {top} {bottom})"
            elif self.linear:
                return self._declare(name, *self.ranges.of(atom.dim))
            else:  # z3's division is Euclidean
                value = f"(ite (> {bottom} 0) (div {top} {bottom}) (div (- {top}) (- {bottom})))"
        elif isinstance(atom, Extremum):
            args = [self.text(arg) for arg in atom.args]
            self._declare(name, -math.inf, math.inf)
            self._claims += [f"({'>=' if atom.is_max else '<='} {name} {a})" for a in args]
            return self._claims.append(f"(or {' '.join(f'(= {name} {a})' for a in args)})")
        else:
            assert isinstance(atom, Choice)
            value = f"(ite {self.text(atom.test)} {self.text(atom.yes)} {self.text(atom.no)})"
        return self._declarations.append(f"(define-fun {name} () Int {value})")

    def _monomial(self, monomial: Monomial) -> str:
        if len(monomial) == 1:
            return self.text(monomial[0])
        if not self.linear:
            return f"(* {' '.join(map(self.text, monomial))})"
        if monomial not in self._names:
            a, b = self._monomial(monomial[:-1]), self.text(monomial[-1])
            name = self._names[monomial] = "".join(map(smt_name, monomial))
            self._declare(name, *self.ranges.of(monomial[0].table.polynomial({monomial: 1}, 0)))
            self._claims.append(f"(= (= {name} 0) (or (= {a} 0) (= {b} 0)))")
            for x, y in ((a, b), (b, a)):
                self._claims.append(f"(=> (= {x} 1) (= {name} {y}))")
                self._claims.append(f"(=> (and (> {x} 1) (> {y} 0)) (>= {name} (* 2 {y})))")
        return self._names[monomial]

    def _declare(self, name: str, low: float, high: float) -> None:
        self._declarations.append(f"(declare-const {name} Int)")
        if low > -math.inf:
            self._claims.append(f"(>= {name} {_number(low)})")
        if high < math.inf:
            self._claims.append(f"(<= {name} {_number(high)})")
