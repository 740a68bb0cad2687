"""`shapeinfer MODEL`."""

from __future__ import annotations

import argparse
import json
import sys
from typing import TYPE_CHECKING

from shapeinfer.api import Result, infer
from shapeinfer.cli import arguments
from shapeinfer.errors import OptionError, ShapeInferError
from shapeinfer.formats.writing import absent_weights
from shapeinfer.options import Options
from shapeinfer.report.text import Line, acceptance_lines, report_lines
from shapeinfer.words import plain, some

if TYPE_CHECKING:
    from shapeinfer.solution.accepting import Acceptance


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--all", action="store_true", help="list every tensor and every entry")
    parser.add_argument("--json", action="store_true", help="print the report as JSON")
    parser.add_argument(
        "--strict",
        action="store_true",
        help="also exit 1 on anything unresolved, stale or unloadable",
    )
    parser.add_argument(
        "--accepts",
        action="append",
        metavar="CONDITION",
        help="exit 1 unless every size that meets the condition meets the requirements",
    )
    parser.add_argument("-o", dest="out", metavar="OUT", help="write the model with the formulas")


def run(args: argparse.Namespace) -> int:
    options = arguments.options(args)
    if len(args.model) == 1:
        return _report(infer(args.model[0], options), args)
    if args.out is not None:
        raise OptionError("-o takes one model, and there are several")
    return max([_one_of_several(path, options, args) for path in args.model])


def _one_of_several(path: str, options: Options, args: argparse.Namespace) -> int:
    """A model that cannot be read does not keep the others from being checked."""
    try:
        result = infer(path, options)
        if not args.json:
            _show([Line(f"== {plain(path)}", "bold")])
        return _report(result, args, path)
    except ShapeInferError as error:
        text = str(error) if path in str(error) else f"{path}: {error}"
        print(f"shapeinfer: {plain(text)}", file=sys.stderr)
        return 2


def _report(result: Result, args: argparse.Namespace, path: str | None = None) -> int:
    """With a `path`, the JSON takes one line, and names its model."""
    verdict = result.accepts(*args.accepts) if args.accepts else None
    refusal = _refusal(result, verdict) if args.out is not None else ""
    news = [f"{args.out} is not written: {refusal}"] if refusal else _write(result, args.out)
    if args.json:
        data = result.to_dict()
        if verdict is not None:
            data |= {"accepted": verdict.accepted, "counterexample": verdict.counterexample}
            news += [str(verdict)] * (not verdict and verdict.counterexample is None)
        print(json.dumps({"model": path, **data}) if path else json.dumps(data, indent=1))
    else:
        _show(report_lines(result.solution, args.all))
        if verdict is not None:
            _show(acceptance_lines(result.solution, verdict, args.all))
    for line in news:
        print(plain(line), file=sys.stderr if args.json else sys.stdout)
    flaws = result.unresolved or result.stale or result.graph.defects
    is_refused = refusal or (verdict is not None and not verdict)
    return int(bool(result.conflicts or is_refused or (args.strict and flaws)))


def _refusal(result: Result, verdict: Acceptance | None) -> str:
    if result.conflicts:
        return "the model cannot run"
    if fixed := [f"{name} at {size}" for name, size in result.solution.collapsed.items()]:
        return result.solution.nicknamed(f"the model fixes {some(fixed)}")
    return "" if verdict is None or verdict else "the sizes are not accepted"


def _write(result: Result, path: str | None) -> list[str]:
    if path is None:
        return []
    result.save(path)
    absent, given = absent_weights(result.graph), list(result.solution.options.values)
    return [
        f"wrote {path}",
        *[f"no longer inputs: {some(given)}"] * bool(given),
        *[f"weights not found in the model's folder: {some(absent)}"] * bool(absent),
    ]


def _show(lines: list[Line]) -> None:
    if not sys.stdout.isatty():
        print("\n".join(line.text for line in lines))
        return
    from rich.console import Console
    from rich.text import Text

    Console(soft_wrap=True).print(Text("\n").join(Text(*line) for line in lines))
