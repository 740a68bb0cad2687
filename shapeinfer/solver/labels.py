"""From the labels of input dims to symbols and formulas."""

from __future__ import annotations

import functools
import re
from collections.abc import Collection, Iterable

from shapeinfer.dims import Dim, Kind, Size, Symbol, SymbolTable, Test, parse_size, parse_test
from shapeinfer.dims.expr import lone_atom
from shapeinfer.dims.parser import identifier
from shapeinfer.errors import FormulaError, UnknownNameError


class InputSymbols:
    """The symbols that users can name: by the file's label, or by the identifier printed for it."""

    def __init__(
        self, table: SymbolTable, labels: Iterable[str], may_be_empty: Collection[str]
    ) -> None:
        self.table = table
        self.by_label: dict[str, Symbol] = {}
        self.by_name: dict[str, Symbol] = {}
        self._may_be_empty = may_be_empty
        labels = list(dict.fromkeys(labels))
        self._plain = {label for label in labels if identifier(label) == label}
        self._reserved = set(self._plain)

    def is_formula(self, label: str) -> bool:
        """`k*name + c` is one, and so is any formula whose names are all dims of their own."""
        if label in self._plain or (formula := _trial(label)) is None:
            return False
        names, is_linear = formula
        return is_linear or self._plain.issuperset(names)

    def size(self, label: str) -> Size:
        if self.is_formula(label):
            return parse_size(label, lambda name: self._labelled(name, name in self._plain).dim)
        return self._labelled(label, is_dim=True).dim

    def anonymous(self, tensor: str, what: str, low: int = 1) -> Symbol:
        name = self.dim_name(tensor, what)
        return self._new(name, name, low)

    def dim_name(self, tensor: str, what: str) -> str:
        return self.fresh_name(f"{tensor.removesuffix(':0')}_{what}")

    def fresh_name(self, label: str) -> str:
        name = stem = identifier(label)
        attempt = 1
        while name in self._reserved:
            name = f"{stem}_{(attempt := attempt + 1)}"
        self._reserved.add(name)
        return name

    def is_taken(self, name: str) -> bool:
        return name in self._reserved

    def adopt(self, symbol: Symbol, tensor: str, what: str) -> None:
        """Make an input symbol of a variable that turned out to be a free dim of an input."""
        symbol.kind = Kind.INPUT
        symbol.name = symbol.label = self.dim_name(tensor, what)
        self.by_label[symbol.label] = self.by_name[symbol.name] = symbol

    def find(self, text: str) -> Symbol:
        symbol = self.by_label.get(text) or self.by_name.get(text)
        if symbol is None:
            raise UnknownNameError("symbol", text, self.by_label)
        return symbol

    def condition(self, text: str) -> Test:
        """A condition on the symbols, which may go by their labels."""
        odd = sorted((label for label in self.by_label if label not in self.by_name), key=len)
        if odd:
            pattern = rf"(?<![\w.])(?:{'|'.join(map(re.escape, reversed(odd)))})(?![\w.])"
            text = re.sub(pattern, lambda found: self.by_label[found[0]].name, text)
        return parse_test(text, lambda name: self.find(name).dim)

    def _labelled(self, label: str, is_dim: bool) -> Symbol:
        if label in self.by_label:
            return self.by_label[label]
        name = label if label in self._plain else self.fresh_name(label)
        return self._new(name, label, int(is_dim))

    def _new(self, name: str, label: str, low: int) -> Symbol:
        empty = name in self._may_be_empty or label in self._may_be_empty
        symbol = self.table.symbol(name, Kind.INPUT, 0 if empty else low)
        symbol.label = label
        self.by_label[label] = self.by_name[name] = symbol
        return symbol


@functools.lru_cache(maxsize=1024)
def _trial(label: str) -> tuple[tuple[str, ...], bool] | None:
    """The names in a label that parses, and whether it is `k*name + c` with `k > 0`."""
    if not re.search(r"[-+*/%(]", label):
        return None
    table, names = SymbolTable(), dict[str, Size]()
    try:
        size = parse_size(label, lambda name: names.setdefault(name, table.symbol(name).dim))
    except FormulaError:
        return None
    if not isinstance(size, Dim) or (size.atom and isinstance(size.atom, Symbol)):
        return None
    atom, factor = lone_atom(size)
    return tuple(names), len(names) == 1 and isinstance(atom, Symbol) and factor > 0
