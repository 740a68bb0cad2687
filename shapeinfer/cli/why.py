"""`shapeinfer why`."""

from __future__ import annotations

import argparse

from shapeinfer.report.result import Result
from shapeinfer.report.text import conflict_lines


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("tensor", metavar="TENSOR", help="the name of any tensor")


def run(result: Result, args: argparse.Namespace) -> int:
    print(result.why(args.tensor), *conflict_lines(result), sep="\n")
    return int(bool(result.conflicts))
