"""The page's data refers to whatever repeats by its place in a list."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Generic, TypeVar

_Row = TypeVar("_Row", bound=Hashable)


class Table(Generic[_Row]):
    def __init__(self) -> None:
        self.rows: list[_Row] = []
        self._places: dict[_Row, int] = {}

    def add(self, row: _Row) -> int:
        if row not in self._places:
            self._places[row] = len(self.rows)
            self.rows.append(row)
        return self._places[row]
