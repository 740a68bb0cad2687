"""Print formulas as Python expressions, the way a person would write them."""

from __future__ import annotations

from typing import NamedTuple

from shapeinfer.dims.expr import (
    Atom,
    Choice,
    Compare,
    Cond,
    Dim,
    Extremum,
    Junction,
    Quotient,
    Size,
    Symbol,
    divisors_of,
    lone_atom,
)
from shapeinfer.dims.factoring import factorize

CONDITIONAL, OR, AND, COMPARISON, SUM, DIVISION, PRODUCT, OPERAND = range(8)


class _Text(NamedTuple):
    text: str
    binding: int

    def within(self, binding: int) -> str:
        return self.text if self.binding >= binding else f"({self.text})"


_Summand = tuple[int, _Text]


def show(formula: Size | Cond) -> str:
    return (_condition(formula) if isinstance(formula, Cond) else _size(formula)).text


def _size(size: Size) -> _Text:
    if not isinstance(size, Dim):
        return _Text(str(size), OPERAND if size >= 0 else SUM)
    key = (_size, size, *(symbol.name for symbol in size.symbols))  # new symbols get names late
    found: _Text | None = size.table.cache.get(key)
    if found is None:
        found = size.table.cache[key] = _dim(size)
    return found


def _dim(size: Dim) -> _Text:
    if size.atom:
        return _atom(size.atom)
    atom, coefficient = lone_atom(size)
    if atom and size.const and not size.const % coefficient:
        merged = _with_offset(atom, size.const // coefficient)
        if merged:
            return _sum([(coefficient, merged)], 0)
    expanded = _sum(*_summands(size))
    if any(len(monomial) > 1 for monomial in size.terms):
        scale, factors = factorize(size)
        if len(factors) > 1:
            factored = _sum([(scale, _product([_size(factor) for factor in factors]))], 0)
            return min(factored, expanded, key=lambda printed: len(printed.text))
    return expanded


def _with_offset(atom: Atom, offset: int) -> _Text | None:
    """`(h - 1) // 2` for `(h + 1) // 2 - 1`, and `max(n - 1, 0)` for `max(n, 1) - 1`."""
    if isinstance(atom, Quotient) and isinstance(atom.bottom, int):
        if isinstance(atom.top, Dim) and atom.top.const:
            return _quotient(atom.top + offset * atom.bottom, "//", atom.bottom)
    elif isinstance(atom, Extremum) and isinstance(atom.args[-1], int):
        return _extremum(atom.is_max, [arg + offset for arg in atom.args])
    return None


def _summands(dim: Dim) -> tuple[list[_Summand], int]:
    """The printed terms and the constant, with `x - c*(x // c)` turned back into `x % c`."""
    summands: list[_Summand] = []
    rest: Size = dim
    if remainder := _remainder_by_formula(dim):
        return remainder
    for (atom, *others), coefficient in dim.terms.items():
        if others or not isinstance(atom, Quotient) or not isinstance(rest, Dim):
            continue
        if isinstance(atom.bottom, int) and rest.terms.get((atom,)) == coefficient:
            times, left = divmod(-coefficient, atom.bottom)
            shorter = rest - coefficient * atom.dim - times * atom.top
            count = len(shorter.terms) if isinstance(shorter, Dim) else 0
            if not left and count < len(rest.terms) - 1:
                summands.append((times, _quotient(atom.top, "%", atom.bottom)))
                rest = shorter
    if not isinstance(rest, Dim):
        return summands, rest
    summands += [(c, _product([_atom(atom) for atom in m])) for m, c in rest.terms.items()]
    return summands, rest.const


def _remainder_by_formula(dim: Dim) -> tuple[list[_Summand], int] | None:
    """`a % b`, or its negative, where `b` is no number."""
    for atom in dict.fromkeys(atom for monomial in dim.terms for atom in monomial):
        if isinstance(atom, Quotient) and isinstance(atom.bottom, Dim):
            remainder = atom.top - atom.bottom * atom.dim
            for sign in (1, -1):
                if isinstance(const := dim - sign * remainder, int):
                    return [(sign, _quotient(atom.top, "%", atom.bottom))], const
    return None


def _product(factors: list[_Text]) -> _Text:
    if len(factors) == 1:
        return factors[0]
    ordered = sorted(factors, key=lambda factor: (not factor.text.isidentifier(), factor.text))
    return _Text(" * ".join(factor.within(PRODUCT) for factor in ordered), PRODUCT)


def _sum(summands: list[_Summand], const: int) -> _Text:
    signed = [
        (c < 0, term if abs(c) == 1 else _Text(f"{abs(c)} * {term.within(PRODUCT)}", PRODUCT))
        for c, term in sorted(summands, key=lambda s: (s[0] < 0, s[1].text.lstrip("(")))
    ]
    if not signed:
        return _size(const)
    if const:
        place = 0 if const > 0 and signed[0][0] else len(signed)
        signed.insert(place, (const < 0, _size(abs(const))))
    (negative, first), *others = signed
    if not others and not negative:
        return first
    text = "-" + first.within(PRODUCT) if negative else first.within(DIVISION)
    text += "".join(f" {'-' if minus else '+'} {term.within(DIVISION)}" for minus, term in others)
    return _Text(text, SUM)


def _atom(atom: Atom) -> _Text:
    if isinstance(atom, Symbol):
        return _Text(atom.name, OPERAND)
    if isinstance(atom, Quotient):
        return _quotient(atom.top, "//", atom.bottom)
    if isinstance(atom, Extremum):
        return _extremum(atom.is_max, list(atom.args))
    assert isinstance(atom, Choice)
    yes, test, no = _size(atom.yes), _condition(atom.test), _size(atom.no)
    return _Text(f"{yes.within(OR)} if {test.text} else {no.within(OR)}", CONDITIONAL)


def _quotient(top: Size, sign: str, bottom: Size) -> _Text:
    return _Text(f"{_size(top).within(PRODUCT)} {sign} {_size(bottom).within(OPERAND)}", DIVISION)


def _extremum(is_max: bool, args: list[Size]) -> _Text:
    ordered = sorted((not isinstance(arg, Dim), _size(arg).text) for arg in args)
    return _Text(f"{'max' if is_max else 'min'}({', '.join(t for _, t in ordered)})", OPERAND)


def _condition(cond: Cond) -> _Text:
    if isinstance(cond, Junction):
        texts = {part: _condition(part).within(COMPARISON) for part in cond.parts}
        parts = sorted(texts, key=lambda part: (_risk(part), _reading_order(texts[part])))
        word, binding = (" and ", AND) if cond.is_and else (" or ", OR)
        return _Text(word.join(texts[part] for part in parts), binding)
    assert isinstance(cond, Compare)
    summands, const = _summands(cond.dim)
    relation = cond.relation
    positive = [(c, term) for c, term in summands if c > 0]
    negative = [(-c, term) for c, term in summands if c < 0]
    if not positive or (negative and _side_order(negative) < _side_order(positive)):
        positive, negative, const = negative, positive, -const
        relation = "<=" if relation == ">=" else relation
    left, right = _sum(positive, 0), _sum(negative, -const)
    return _Text(f"{left.within(SUM)} {relation} {right.within(SUM)}", COMPARISON)


def _risk(part: Cond) -> int:
    """Python evaluates from the left, so a division comes after what keeps its divisor from 0."""
    return len(divisors_of(part)) if part.table.ranges.may_divide_by_zero(part) else 0


def _side_order(side: list[_Summand]) -> tuple[int, str]:
    return len(side), _sum(side, 0).text


def _reading_order(part: str) -> tuple[bool, bool, bool, bool, str]:
    """The general case first: residues, then relations between symbols, then single sizes."""
    return (
        "%" not in part,
        not part.endswith("== 0") or "%" not in part,
        part[-1].isdigit(),
        ">=" not in part,
        part,
    )
