"""Formulas as rows of data, which the page evaluates.

They are read from the printed text, so the page computes just what it shows. A row is an operator
and the places of its operands, which come before it. Numbers are strings: JSON's are floats.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator
from contextlib import suppress
from graphlib import TopologicalSorter

from shapeinfer.dims import Dim, Size
from shapeinfer.graph import Fact, MapOf, OptionalOf, SequenceOf, dtype_name
from shapeinfer.report.page.table import Table
from shapeinfer.solution import Solution

Piece = str | tuple[str, int]  # plain text, or a formula's text and its row
Phrase = tuple[Piece, ...]

_OPERATORS: dict[type, str] = {
    ast.Mult: "*",
    ast.FloorDiv: "//",
    ast.Mod: "%",
    ast.Pow: "**",
    ast.Eq: "==",
    ast.NotEq: "!=",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
    ast.And: "and",
    ast.Or: "or",
    ast.Not: "not",
    ast.USub: "-",
}
_FUNCTIONS = ("min", "max", "isqrt", "ilog2")
_MOST_ELEMENTS = 8  # of a value that stands beside its type


class Formulas:
    def __init__(self, solution: Solution) -> None:
        self.table = Table[tuple[str | int, ...]]()
        self._nicknamed = solution.nicknamed
        self._rows: dict[str, int] = {}
        meanings = dict(_meanings(solution))
        uses = {name: _names(text) for name, text in meanings.items()}
        for name in TopologicalSorter(uses).static_order():
            if name in meanings:
                self._rows[name] = self.table.add(("symbol", name, self.row(meanings[name])))

    def row(self, formula: object) -> int:
        text = str(formula)
        if text not in self._rows:
            self._rows[text] = self._read(_syntax(text))
        return self._rows[text]

    def piece(self, formula: object) -> Piece:
        if formula is None or isinstance(formula, int | float):
            return "?" if formula is None else str(formula)
        return self._nicknamed(str(formula)), self.row(formula)

    def phrase(self, fact: Fact) -> Phrase:
        """A fact as it prints, with each dim a piece of its own."""
        match fact.content:
            case SequenceOf(length, element):
                return "sequence of ", self.piece(length), " ", *self.phrase(element)
            case OptionalOf(element):
                return "optional ", *self.phrase(element)
            case MapOf(key, element):
                keys = "?" if key is None else dtype_name(key)
                return f"map from {keys} to ", *self.phrase(element)
        dtype = "?" if fact.dtype is None else dtype_name(fact.dtype)
        dims = ("[...]",) if fact.shape is None else self._list(fact.shape)
        return dtype, *dims, *self._value(fact)

    def _value(self, fact: Fact) -> Phrase:
        value = fact.value
        if value is None or value.ndim > 1 or not 0 < value.size <= _MOST_ELEMENTS:
            return ()
        elements = tuple(value.ravel().tolist())
        if not all(isinstance(element, int | Dim) for element in elements):
            return ()
        return " = ", *(self._list(elements) if value.ndim else [self.piece(elements[0])])

    def _list(self, sizes: tuple[Size | None, ...]) -> Phrase:
        pieces = [piece for size in sizes for piece in (", ", self.piece(size))]
        return "[", *pieces[1:], "]"

    def _read(self, node: ast.expr | None) -> int:
        match node:
            case ast.Constant(int(number)):
                return self.table.add(("number", str(int(number))))
            case ast.Name(name):
                return self._rows[name] if name in self._rows else self.table.add(("symbol", name))
            case ast.BinOp(op=ast.Add() | ast.Sub()):
                return self._apply("+", *_summands(node))
            case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]):
                return self._apply(_OPERATORS.get(type(op), "?"), left, right)
            case ast.BoolOp(junction, parts):
                return self._apply(_OPERATORS[type(junction)], *parts)
            case ast.UnaryOp(sign, operand):
                return self._apply(_OPERATORS.get(type(sign), "?"), operand)
            case ast.IfExp(test, yes, no):
                return self._apply("if", test, yes, no)
            case ast.Call(ast.Name(name), arguments, []) if name in _FUNCTIONS:
                return self._apply(name, *arguments)
        return self.table.add(("?",))

    def _apply(self, operator: str, *operands: ast.expr) -> int:
        return self.table.add((operator, *map(self._read, operands)))


def _meanings(solution: Solution) -> Iterator[tuple[str, str]]:
    """The symbols that others decide."""
    for name, entry in solution.symbols.items():
        if (meaning := entry.formula if entry.definition is None else entry.definition) is not None:
            yield name, str(meaning)
    inputs = set(solution.input_symbols.values())
    for symbol, size in solution.main.sizes.solved.items():
        if symbol in inputs and (isinstance(size, int) or inputs.issuperset(size.symbols)):
            yield symbol.name, str(size)


def _syntax(text: str) -> ast.expr | None:
    with suppress(SyntaxError, RecursionError, MemoryError):  # too long for Python's parser
        return ast.parse(text, mode="eval").body
    return None


def _names(text: str) -> list[str]:
    tree = _syntax(text)
    return [node.id for node in ast.walk(tree) if isinstance(node, ast.Name)] if tree else []


def _summands(node: ast.expr) -> list[ast.expr]:
    """In a loop, since a long sum is a deep tree."""
    summands: list[ast.expr] = []
    while isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add | ast.Sub):
        is_added = isinstance(node.op, ast.Add)
        summands.append(node.right if is_added else ast.UnaryOp(ast.USub(), node.right))
        node = node.left
    return [node, *reversed(summands)]
