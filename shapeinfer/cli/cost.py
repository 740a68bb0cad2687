"""`shapeinfer cost`."""

from __future__ import annotations

import argparse
import json
import re
import sys
from fractions import Fraction

from shapeinfer.cli.arguments import infer
from shapeinfer.errors import OptionError
from shapeinfer.report.cost import cost_lines
from shapeinfer.report.text import conflict_lines

_NUMBER = r"(?:\d{1,30}(?:\.\d{0,30})?|\.\d{1,30})(?:e\+?\d\d?)?"
_MEMORY = re.compile(rf"({_NUMBER})\s*(?:([kmgtp])(i?))?(b|bytes?)?")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--memory", metavar="SIZE", help="find the largest size that fits in 512MB, 1.5GiB or 2g"
    )
    parser.add_argument("--all", action="store_true", help="list every layer and every entry")
    parser.add_argument("--json", action="store_true", help="print the cost as JSON")


def run(args: argparse.Namespace) -> int:
    memory = None if args.memory is None else parse_memory(args.memory)
    result = infer(args)
    if result.conflicts:
        lines = conflict_lines(result.solution)
        print(*lines, sep="\n", file=sys.stderr if args.json else sys.stdout)
        return 1
    cost = result.cost()
    fit = None if memory is None else cost.fit(memory)
    if args.json:
        print(json.dumps(cost.to_dict() | (fit.to_dict() if fit else {}), indent=1))
    else:
        print(*cost_lines(cost, fit, args.all), sep="\n")
    return int(fit is not None and not fit.rows)


def parse_memory(text: str) -> int:
    """`MB` counts in thousands. `MiB` counts in 1,024s, and so does `m`, as for Docker and Java."""
    match = _MEMORY.fullmatch(text.strip().lower().replace("_", ""))
    if match is None:
        hint = "; write it with a point, and without commas" * ("," in text)
        raise OptionError(f"--memory takes a size such as 512MB, 1.5GiB or 2g, not {text!r}{hint}")
    number, prefix, binary, suffix = match.groups()
    base = 1000 if suffix and not binary else 1024
    return int(Fraction(number) * base ** (" kmgtp".index(prefix) if prefix else 0))
