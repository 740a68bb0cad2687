"""A size that goes through one step again and again keeps a short formula, and a right one."""

import pytest

from shapeinfer.dims import SymbolTable, bounds, maximum, minimum, parse
from shapeinfer.dims.complements import with_complements_joined
from shapeinfer.knowledge.knowledge import Knowledge
from shapeinfer.knowledge.smt import Smt

STEPS = {
    "merge tokens": lambda n, least, most: n - least(4, n // 2),
    "keep the first token": lambda n, least, most: n - least(3, (n - 1) // 2),
    "join both halves": lambda n, least, most: (n + 1) // 2 - least(2, n // 2) + n // 2,
    "drop a share": lambda n, least, most: n - 7 * n // 20,
    "drop a half or more": lambda n, least, most: n - most(2, n // 2),
}


@pytest.mark.parametrize("name", STEPS)
def test_twelve_steps(name):
    step, table = STEPS[name], SymbolTable()
    known, size = Knowledge(table, Smt()), table.symbol("n", low=1).dim
    numbers = {n: n for n in (*range(1, 130), 10**6 + 1)}
    for _ in range(12):
        size = known.simplify(step(size, minimum, maximum))
        numbers = {n: step(now, min, max) for n, now in numbers.items()}
        assert {n: size.evaluate({"n": n}) for n in numbers} == numbers
    assert len(str(size)) < 300


@pytest.mark.parametrize(
    ("text", "joined"),
    [
        ("n // 2 + (n + 1) // 2", "n"),
        ("n - n // 2", "(n + 1) // 2"),
        ("n + n // 2", "n + n // 2"),
        ("7 * n // 20 + (13 * n + 19) // 20", "n"),
    ],
)
def test_a_share_and_the_rest_add_up(text, joined):
    n = SymbolTable().symbol("n").dim
    assert str(with_complements_joined(parse(text, lambda _: n))) == joined


def test_a_large_part_cancels_in_bounds():
    table = SymbolTable()
    large = maximum(*(table.symbol(f"n{i}").dim // 3 for i in range(12)))
    assert bounds(large - minimum(large // 3, 5))[0] >= 0


def test_a_remainder_by_a_size_is_not_negative():
    table = SymbolTable()
    a, b = (table.symbol(name, low=1).dim for name in "ab")
    assert (maximum(b, 4) % a >= 0) is True


@pytest.mark.parametrize(
    ("text", "short"),
    [
        ("n >= 5 and n >= 7", "n >= 7"),
        ("n >= 5 or n >= 7", "n >= 5"),
        ("n >= 8 and n <= 7", "False"),
        ("n >= 7 and n <= 7", "n >= 7 and n <= 7"),
        ("n >= 7 or n <= 7", "True"),
        ("n >= 9 or n <= 7", "n >= 9 or n <= 7"),
    ],
)
def test_bounds_on_one_formula_merge(text, short):
    n = SymbolTable().symbol("n").dim
    assert str(parse(text, lambda _: n)) == short
