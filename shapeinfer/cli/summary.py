"""`shapeinfer MODEL`."""

from __future__ import annotations

import argparse
import json
import sys

from shapeinfer.report.result import Result
from shapeinfer.report.text import Line, plain, report_lines


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--all", action="store_true", help="list every tensor and every entry")
    parser.add_argument("--json", action="store_true", help="print the report as JSON")
    parser.add_argument(
        "--strict", action="store_true", help="also exit 1 if anything is unresolved or stale"
    )
    parser.add_argument("-o", dest="out", metavar="OUT", help="write the model with the formulas")


def run(result: Result, args: argparse.Namespace) -> int:
    writes = args.out is not None and not result.conflicts
    if writes:
        result.save(args.out)
    if args.json:
        print(json.dumps(result.to_dict(), indent=1))
    else:
        _show(report_lines(result, args.all) + [Line(f"wrote {plain(args.out or '')}")] * writes)
    if args.out is not None and not writes:
        print(
            f"shapeinfer: {plain(args.out)} is not written: the model cannot run", file=sys.stderr
        )
    return int(bool(result.conflicts or (args.strict and (result.unresolved or result.stale))))


def _show(lines: list[Line]) -> None:
    if not sys.stdout.isatty():
        print("\n".join(line.text for line in lines))
        return
    from rich.console import Console
    from rich.text import Text

    Console(soft_wrap=True).print(Text("\n").join(Text(*line) for line in lines))
