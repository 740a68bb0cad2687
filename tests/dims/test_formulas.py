import pytest
import sympy

from shapeinfer.dims import SymbolTable, parse
from shapeinfer.errors import FormulaError, UndecidedError


@pytest.mark.parametrize(
    ("text", "printed"),
    [
        ("((h - 1) // 2 + 1 - 1) // 2 + 1", "(h + 3) // 4"),
        ("(4 * n + 6) // 2", "2 * n + 3"),
        ("n - 4 * (n // 4)", "n % 4"),
        ("(a * b + a) // a", "b + 1"),
        ("min(n, n + 1, 5, 7)", "min(n, 5)"),
        ("max(n, 0)", "n"),
        ("n if n > 5 else 5", "max(n, 5)"),
        ("(n - 3) // 2 >= 1", "n >= 5"),
        ("not (a == 1 or b != 2)", "a != 1 and b == 2"),
    ],
)
def test_formulas_print_short(text, printed):
    assert str(parse(text)) == printed


def test_an_undecided_comparison_refuses_to_be_a_bool():
    n = SymbolTable().symbol("n").dim
    assert (n >= 0) is True
    with pytest.raises(UndecidedError, match="n >= 5"):
        bool(n >= 5)


def test_a_dim_evaluates_and_converts_to_sympy():
    dim = parse("min((h + 1) // 2, 7)")
    expression = dim.to_sympy()
    assert isinstance(expression, sympy.Expr)
    (h,) = expression.free_symbols
    assert [dim.evaluate({"h": 9}), expression.subs(h, 9), expression.subs(h, 99)] == [5, 5, 7]


@pytest.mark.parametrize(
    "text",
    [
        "",
        "a +",
        "a / 2",
        "1.5",
        "a // 0",
        "f(a)",
        "a.b",
        "__import__('os')",
        "2 ** 10 ** 9",
        "(" * 999,
    ],
)
def test_other_text_is_refused(text):
    with pytest.raises(FormulaError):
        parse(text)
