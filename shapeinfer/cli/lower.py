"""`shapeinfer lower`."""

from __future__ import annotations

import argparse
from collections.abc import Iterator

from shapeinfer.api.result import Result
from shapeinfer.cli.arguments import infer
from shapeinfer.errors import LoweringError
from shapeinfer.report.text import conflict_lines
from shapeinfer.words import plain

_SHOWN = 20


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """It takes the options of the inference, and no others."""


def run(args: argparse.Namespace) -> int:
    result = infer(args)
    if result.conflicts:
        print(*conflict_lines(result.solution), "not lowered: the model cannot run", sep="\n")
        return 1
    try:
        typed = result.lower()
    except LoweringError as error:
        print(*map(plain, _obstacle_lines(result, error.obstacles)), sep="\n")
        return 1
    print(*map(plain, str(typed).split("\n")), sep="\n")
    return 0


def _obstacle_lines(result: Result, obstacles: list[str]) -> Iterator[str]:
    yield from (f"cannot lower {obstacle}" for obstacle in obstacles[:_SHOWN])
    if len(obstacles) > _SHOWN:
        yield f"... and {len(obstacles) - _SHOWN:,} more"
    for entry in result.unresolved[:_SHOWN]:
        yield f"unresolved: {entry.cause}"
        yield f"  {entry.hint}"
