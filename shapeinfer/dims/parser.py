"""Read formulas and conditions. The text is parsed with `ast` and never evaluated."""

from __future__ import annotations

import ast
import keyword
import operator
import re
import unicodedata
import warnings
from collections.abc import Callable
from typing import Any

from shapeinfer import limits
from shapeinfer.dims import extrema, logic
from shapeinfer.dims.expr import Cond, Size, SymbolTable, Test
from shapeinfer.errors import FormulaError, LimitError

Lookup = Callable[[str], Size]
_ARITHMETIC: dict[type, Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
}
_COMPARISONS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
_FUNCTIONS = {"min": extrema.minimum, "max": extrema.maximum}


def identifier(label: str) -> str:
    """The nearest spelling of a label that reads back as one symbol."""
    text = unicodedata.normalize("NFKC", label)  # as Python does to identifiers
    name = "".join(c if f"_{c}".isidentifier() else "_" for c in text)
    if not name.isidentifier():
        name = f"_{name}"
    return f"{name}_" if keyword.iskeyword(name) or name in _FUNCTIONS else name


def parse(text: str, lookup: Lookup | None = None) -> Size | Cond:
    """A formula or a condition. Without `lookup`, each name is a new symbol of at least 0."""
    if lookup is None:
        table, symbols = SymbolTable(), dict[str, Size]()
        return parse(text, lambda name: symbols.setdefault(name, table.symbol(name).dim))
    shown = repr(text if len(text) <= 60 else text[:57] + "...")
    try:
        return _Reader(lookup).read(_syntax(text))
    except FormulaError as error:
        raise FormulaError(f"cannot read {shown}: {error}") from None
    except ZeroDivisionError:
        raise FormulaError(f"cannot read {shown}: it divides by zero") from None
    except (RecursionError, OverflowError, LimitError):
        raise FormulaError(f"cannot read {shown}: it is too large") from None


def parse_size(text: str, lookup: Lookup | None = None) -> Size:
    formula = parse(text, lookup)
    if isinstance(formula, bool | Cond):
        raise FormulaError(f"{text!r} is a condition, where a size is needed")
    return formula


def parse_test(text: str, lookup: Lookup | None = None) -> Test:
    formula = parse(text, lookup)
    if not isinstance(formula, bool | Cond):
        raise FormulaError(f"{text!r} is no condition: compare it, as in 'h % 32 == 0'")
    return formula


def _syntax(text: str) -> ast.expr:
    if not text.strip():
        raise FormulaError("it is empty")
    if len(text) > limits.FORMULA_TEXT:
        raise FormulaError(f"it is longer than {limits.FORMULA_TEXT} characters")
    if re.search(r"""["'#\\]""", text):
        raise FormulaError("quotes, '#' and '\\' have no place in a formula")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Python warns of `1if`
            return ast.parse(text.strip(), mode="eval").body
    except (SyntaxError, ValueError, MemoryError):
        hint = "; equality is '=='" if re.search(r"(?<![=<>!])=(?!=)", text) else ""
        hint += "; write 'and' and 'or'" * bool(re.search(r"&&|\|\||\b(AND|OR)\b", text))
        hint += "; write <=, >= and !=" * bool(re.search("[≤≥≠]|=[<>]", text))
        raise FormulaError(f"it is no Python expression{hint}") from None


class _Reader:
    def __init__(self, lookup: Lookup) -> None:
        self.lookup = lookup

    def read(self, node: ast.expr) -> Size | Cond:
        match node:
            case ast.Constant(int(value)) if value.bit_length() <= limits.INTEGER_BITS:
                return value
            case ast.Name(name):
                return self.lookup(name)
            case ast.BinOp():
                return self._chain(node)
            case ast.UnaryOp(ast.USub(), operand):
                return -self._size(operand)
            case ast.UnaryOp(ast.Not(), operand):
                return logic.negate(self._test(operand))
            case ast.Call(ast.Name(name), [_, *_] as args, []) if name in _FUNCTIONS:
                return _FUNCTIONS[name](*map(self._size, args))
            case ast.IfExp(test, yes, no):
                return logic.choose(self._test(test), self._size(yes), self._size(no))
            case ast.BoolOp(op, values):
                return logic.junction(isinstance(op, ast.And), [self._test(v) for v in values])
            case ast.Compare(left, ops, rights) if all(type(op) in _COMPARISONS for op in ops):
                sides = [self._size(side) for side in (left, *rights)]
                pairs = zip(ops, sides, sides[1:])
                return logic.all_of(*(_COMPARISONS[type(op)](a, b) for op, a, b in pairs))
            case ast.Compare(
                left,
                [ast.In() | ast.NotIn() as op],
                [ast.Tuple(items) | ast.List(items) | ast.Set(items)],
            ):
                size = self._size(left)
                is_one = logic.any_of(*(size == self._size(item) for item in items))
                return is_one if isinstance(op, ast.In) else logic.negate(is_one)
            case ast.Tuple():
                raise FormulaError("join conditions with 'and', and write numbers without commas")
        raise FormulaError(
            "only integers, symbols, + - * // %, min, max, if/else, comparisons, in, and, or and "
            "not may appear"
        )

    def _chain(self, node: ast.expr) -> Size:
        """Walk `a + b + ...` in a loop: a long sum is a deep tree."""
        steps = []
        while isinstance(node, ast.BinOp):
            if type(node.op) not in _ARITHMETIC:
                raise FormulaError("the operators are + - * // and %")
            steps.append((_ARITHMETIC[type(node.op)], node.right))
            node = node.left
        result = self._size(node)
        for apply, operand in reversed(steps):
            result = apply(result, self._size(operand))
            if isinstance(result, int) and result.bit_length() > limits.INTEGER_BITS:
                raise OverflowError
        return result

    def _size(self, node: ast.expr) -> Size:
        formula = self.read(node)
        if isinstance(formula, bool | Cond):
            raise FormulaError("a condition stands where a number is needed")
        return formula

    def _test(self, node: ast.expr) -> Test:
        formula = self.read(node)
        if not isinstance(formula, bool | Cond):
            raise FormulaError("a number stands where a condition is needed")
        return formula
