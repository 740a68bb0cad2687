"""New names for tensors and nodes."""

from __future__ import annotations

from collections.abc import Iterable


class Namer:
    """Gives names that differ from the `taken` ones and from each other."""

    def __init__(self, taken: Iterable[str] = (), separator: str = "_") -> None:
        self._last_suffix = dict.fromkeys(taken, 0)
        self._separator = separator

    def fresh(self, stem: str) -> str:
        """The stem itself, where it is free."""
        name, suffixes = str(stem), self._last_suffix
        while name in suffixes:
            suffixes[stem] += 1
            name = f"{stem}{self._separator}{suffixes[stem]}"
        suffixes[name] = 0
        return name
