"""`shapeinfer MODEL`."""

from __future__ import annotations

import argparse
import json
import sys

from shapeinfer.formats.files import absent_weights
from shapeinfer.report.result import Result
from shapeinfer.report.text import Line, plain, report_lines
from shapeinfer.report.wording import some


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--all", action="store_true", help="list every tensor and every entry")
    parser.add_argument("--json", action="store_true", help="print the report as JSON")
    parser.add_argument(
        "--strict", action="store_true", help="also exit 1 if anything is unresolved or stale"
    )
    parser.add_argument("-o", dest="out", metavar="OUT", help="write the model with the formulas")


def run(result: Result, args: argparse.Namespace) -> int:
    news = _write(result, args.out) if args.out is not None else []
    if args.json:
        print(json.dumps(result.to_dict(), indent=1))
    else:
        _show(report_lines(result, args.all))
    for line in news:
        print(plain(line), file=sys.stderr if args.json else sys.stdout)
    return int(bool(result.conflicts or (args.strict and (result.unresolved or result.stale))))


def _write(result: Result, path: str) -> list[str]:
    if result.conflicts:
        return [f"{path} is not written: the model cannot run"]
    result.save(path)
    absent = absent_weights(result.graph)
    return [f"wrote {path}"] + [f"weights not found in the model's folder: {some(absent)}"] * bool(
        absent
    )


def _show(lines: list[Line]) -> None:
    if not sys.stdout.isatty():
        print("\n".join(line.text for line in lines))
        return
    from rich.console import Console
    from rich.text import Text

    Console(soft_wrap=True).print(Text("\n").join(Text(*line) for line in lines))
