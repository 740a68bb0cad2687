"""What z3 is too slow for, checked at every small size: three symbols, products under knowledge,
divisors that may be 0, symbols that start at 1 or have no bound, and huge constants."""

import itertools
import math
import os
import random

import pytest

from shapeinfer.dims import Dim, Kind, SymbolTable, parse
from shapeinfer.errors import FormulaError
from shapeinfer.knowledge.knowledge import Knowledge
from shapeinfer.knowledge.smt import Smt

NAMES = "abc"
NUMBERS = [*range(-3, 9), 2**31 - 1, 2**63 - 1]


def size(r, depth):
    if not depth or r.random() < 0.2:
        return r.choice(NAMES) if r.random() < 0.7 else f"({r.choice(NUMBERS)})"
    x, y = size(r, depth - 1), size(r, depth - 1)
    forms = [
        f"({x} {r.choice('+-*')} {y})",
        f"({x} {r.choice(['//', '%'])} {r.choice([2, 3, 4, -2, y, *NAMES])})",
        f"{r.choice(['min', 'max'])}({x}, {y})",
        f"({x} if {comparison(r, depth - 1)} else {y})",
    ]
    return r.choices(forms, weights=[3, 2, 1, 1])[0]


def comparison(r, depth):
    return f"({size(r, depth)} {r.choice(['==', '==', '!=', '<', '>='])} {size(r, depth // 2)})"


def python_values(formula, points):
    """By Python itself, with None where it divides by 0."""
    function = eval(f"lambda a, b, c: {formula}")
    for point in points:
        try:
            yield function(*point)
        except ZeroDivisionError:
            yield None


@pytest.mark.parametrize("seed", range(int(os.environ.get("SHAPEINFER_ROUNDS", "120")) // 3))
def test_knowledge_holds_at_every_size_that_meets_it(seed):
    r, table = random.Random(seed), SymbolTable()
    lows = r.choices([0, 1, 1, -math.inf], k=3)
    symbols = {
        name: table.symbol(name, Kind.VALUE if low < 0 else Kind.INPUT, low).dim
        for name, low in zip(NAMES, lows)
    }
    points = list(itertools.product(*([*range(int(max(low, -2)), 6), 2**39] for low in lows)))
    known = Knowledge(table, Smt())
    before = known.fork()

    def formulas(*texts):
        for text in texts:
            try:
                yield text, parse(text, symbols.__getitem__)
            except FormulaError:  # it divides by the number 0
                continue

    for text, test in formulas(comparison(r, 2), f"{comparison(r, 1)} or {comparison(r, 1)}"):
        if meeting := list(itertools.compress(points, python_values(text, points))):
            assert known.learn(test), text
            points = meeting
    for test in known.gained_over(before):
        assert all(python_values(test, points)), str(test)
    for text, formula in formulas(size(r, 3), size(r, 2), comparison(r, 2)):
        low, high = known.bounds(formula) if isinstance(formula, Dim) else (-math.inf, math.inf)
        shown = known.present(formula)
        for truth, ours in zip(python_values(text, points), python_values(shown, points)):
            assert truth is None or (truth == ours and low <= truth <= high), (text, str(shown))
