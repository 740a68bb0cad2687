"""`shapeinfer why`."""

from __future__ import annotations

import argparse

from shapeinfer.cli.arguments import infer
from shapeinfer.report.text import conflict_lines


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("tensor", metavar="TENSOR", help="the name of any tensor")


def run(args: argparse.Namespace) -> int:
    result = infer(args)
    print(result.why(args.tensor), *conflict_lines(result.solution), sep="\n")
    return int(bool(result.conflicts))
