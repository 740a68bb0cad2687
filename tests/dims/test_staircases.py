"""Padding arithmetic on one symbol, shortened to one division or a number."""

import math

import pytest

from shapeinfer.dims import SymbolTable, parse
from shapeinfer.dims.periodic import Domain


def staircase_of(text, condition):
    """The short form, and the sizes up to 600 that meet the condition."""
    symbols = {"n": SymbolTable().symbol("n", low=1).dim}
    domain = Domain(1, math.inf).where(parse(condition, symbols.__getitem__))
    sizes = [n for n in range(1, 601) if eval(condition, {"n": n})]
    return domain.staircase(parse(text, symbols.__getitem__)), sizes


@pytest.mark.parametrize(
    ("text", "condition"),
    [
        ("(n + n % 2 - 2) // 2 + 1", "n >= 2"),
        ("(n + (4 - n % 4) % 4) // 4", "n >= 3"),
        ("n - n // 2", "n <= 500"),
        ("n // 8 - (n + 4) // 8 + 1", "n % 8 == 0"),
        ("(n + 30) // 32 + n // 64", "n >= 2 and n <= 33"),
    ],
)
def test_a_staircase_equals_its_formula(text, condition):
    short, sizes = staircase_of(text, condition)
    assert short is not None
    assert str(short).count("//") <= 1
    assert [eval(str(short), {"n": n}) for n in sizes] == [eval(text, {"n": n}) for n in sizes]


@pytest.mark.parametrize(
    "text",
    [
        "n // 2 + n // 3",
        "min(n, 512)",
        "n // 2 + max(n - 500, 0) // 2",
        "n // 2 + (1 if n == 300 else 0)",
    ],
)
def test_uneven_steps_are_no_staircase(text):
    assert staircase_of(text, "n >= 2")[0] is None
