"""Which of many formulas can be the greatest. One is dropped only on proof."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import islice

import numpy as np

from shapeinfer.analysis.trials import Trials
from shapeinfer.dims import Dim, Size, any_of, symbols_of
from shapeinfer.dims.expr import Atom, Monomial, all_terms
from shapeinfer.graph import Array
from shapeinfer.solution.sizes import Sizes

PROVER_QUERIES = 48  # of one cost; past them, steps that bounds do not dominate stay
_MOST_RIVALS = 6  # that one formula is compared with
_MOST_BLENDED = 12
_FINEST_BLEND = 4_096
_ROUNDING = 1e-12


def undominated(formulas: Sequence[Size], sizes: Sizes) -> list[int]:
    """The positions of formulas whose maximum is that of all, at every size that `sizes` allows."""
    trials = Trials(sizes, {symbol for formula in formulas for symbol in symbols_of(formula)})
    values = np.array([trials.of(formula) for formula in formulas])
    order = _Order(sizes, trials)
    # In this order, a formula comes after all that dominate it.
    ranked = np.argsort(-np.log1p(np.maximum(values, 0)).sum(1), kind="stable").tolist()
    winners = {ranked[best] for best in values[ranked].argmax(0)}
    kept = [index for index in ranked if index in winners]
    queries = PROVER_QUERIES
    for index in (index for index in ranked if index not in winners):
        formula, surplus = formulas[index], values[kept] - values[index] * (1 - _ROUNDING)
        single = [formulas[k] for k, wins in zip(kept, (surplus >= 0).all(1)) if wins]
        if any(order.never_negative(rival - formula) for rival in single[:_MOST_RIVALS]):
            continue
        if any(
            order.never_negative(p * formulas[kept[a]] + q * formulas[kept[b]] - (p + q) * formula)
            for a, p, b, q in islice(_blends(surplus[:_MOST_BLENDED]), _MOST_RIVALS)
        ):
            continue
        if kept and queries:
            queries -= 1
            rivals = single[:1] or [formulas[k] for k in kept[:_MOST_RIVALS]]
            if sizes.proves(any_of(*(rival >= formula for rival in rivals))):
                continue
        kept.append(index)
    return kept


def _blends(surplus: Array) -> Iterator[tuple[int, int, int, int]]:
    """Two rows, each with a weight, whose weighted sum is negative in no trial."""
    first, second = np.triu_indices(len(surplus), 1)
    a, b = surplus[first], surplus[second]
    with np.errstate(all="ignore"):
        share = b / (b - a)  # of the first row, at which the sum is 0
    least = np.where(b < 0, np.where(a < 0, 2, share), 0).max(1, initial=0)
    most = np.where(a < 0, share, 1).min(1, initial=1)
    for pair in np.flatnonzero((least <= most) & (least > 0) & (most < 1)):
        middle = Fraction((least[pair] + most[pair]) / 2).limit_denominator(_FINEST_BLEND)
        yield first[pair], middle.numerator, second[pair], middle.denominator - middle.numerator


class _Order:
    """Proves a polynomial's sign from what is proven of its atoms, two at a time.

    The layers of a network are products of sizes that only shrink, such as `(h + 1) // 2` and
    `(h + 3) // 4`: hard for z3 as a whole, and easy factor by factor.
    """

    def __init__(self, sizes: Sizes, trials: Trials) -> None:
        self._sizes = sizes
        self._trials = trials
        self._atoms: dict[tuple[Atom, Atom], int] = {}
        self._monomials: dict[tuple[Monomial, Monomial], int] = {}
        self._least: dict[Atom, float] = {}

    def never_negative(self, size: Size) -> bool:
        """Pays for each negative term out of positive ones that are at least as large."""
        if not isinstance(size, Dim):
            return size >= 0
        terms = all_terms(size)
        if any(self._lowest(atom) < 0 for monomial in terms for atom in monomial):
            return False
        funds: dict[Monomial, Fraction | int] = {m: c for m, c in terms.items() if c > 0}
        debts = [(m, [f for f in funds if self._times(f, m)]) for m, c in terms.items() if c < 0]
        for monomial, payers in sorted(debts, key=lambda debt: len(debt[1])):
            owed: Fraction | int = -terms[monomial]
            for payer in sorted(payers, key=len):
                rate = self._times(payer, monomial)
                paid = min(owed, funds[payer] * rate)
                funds[payer] -= paid if rate == 1 else Fraction(paid, rate)
                owed -= paid
            if owed:
                return False
        return True

    def _times(self, large: Monomial, small: Monomial) -> int:
        """A proven `k` with `large >= k * small`, which may be 0."""
        if (large, small) not in self._monomials:
            self._monomials[large, small] = self._matched(large, small)
        return self._monomials[large, small]

    def _matched(self, large: Monomial, small: Monomial) -> int:
        if len(large) < len(small):
            return 0
        if not small:
            return math.prod(int(self._lowest(atom)) for atom in large)
        first, best = small[0], 0
        for at in [large.index(first)] if first in large else range(len(large)):
            if times := self._ratio(large[at], first):
                best = max(best, times * self._times(large[:at] + large[at + 1 :], small[1:]))
        return best

    def _ratio(self, large: Atom, small: Atom) -> int:
        if large is small:
            return 1
        if (large, small) not in self._atoms:
            tops, bottoms = self._trials.of(large.dim), self._trials.of(small.dim)
            seen = tops[bottoms > 0] // bottoms[bottoms > 0]
            guess = int(seen.min()) if seen.size else 1
            guesses = dict.fromkeys((guess, min(guess, 1)))
            proven = (k for k in guesses if k and self._sizes.proves(large.dim >= k * small.dim))
            self._atoms[large, small] = next(proven, 0)
        return self._atoms[large, small]

    def _lowest(self, atom: Atom) -> float:
        if atom not in self._least:
            self._least[atom] = self._sizes.bounds(atom.dim)[0]
        return self._least[atom]
