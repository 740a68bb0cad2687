"""Small pieces of the texts that users read."""

from __future__ import annotations

import shlex
from collections.abc import Sequence


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def some(names: Sequence[str], most: int = 3) -> str:
    more = len(names) - most
    return ", ".join(names[:most]) + (f" and {more:,} more" if more > 0 else "")


def flag(option: str, value: str) -> str:
    """An option as it would be typed in a shell."""
    return f"--{option} {shlex.quote(value)}"


def plain(text: str) -> str:
    """The text with each control character spelled out, so that a terminal only prints it."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)
