"""Small pieces of the texts that users read."""

from __future__ import annotations

import shlex
from collections.abc import Iterable, Mapping, Sequence
from typing import Any


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def some(names: Sequence[str], most: int = 3) -> str:
    more = len(names) - most
    return ", ".join(names[:most]) + (f" and {more:,} more" if more > 0 else "")


def at_sizes(sizes: Mapping[Any, object], equals: str = " = ") -> str:
    return ", ".join(f"{symbol}{equals}{size}" for symbol, size in sizes.items())


def left_out(count: int) -> list[str]:
    """The line that ends a list which is cut short, if it is."""
    return [f"... {count:,} more (--all lists them)"] * bool(count)


def typed_dims(dims: Iterable[object], comma: str = ",") -> str:
    """As they would be typed after `--input`."""
    return comma.join("?" if dim is None else str(dim) for dim in dims)


def flag(option: str, value: str) -> str:
    """An option as it would be typed in a shell."""
    return f"--{option} {shlex.quote(value)}"


def plain(text: str) -> str:
    """The text with each control character spelled out, so that a terminal only prints it."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)
