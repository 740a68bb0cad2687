"""`shapeinfer dynamic`."""

from __future__ import annotations

import argparse
from collections.abc import Sequence

from shapeinfer.api.freeing import Freed, free
from shapeinfer.cli.arguments import options
from shapeinfer.errors import BakedSizeError, OptionError
from shapeinfer.rewrite.dynamic import Remark
from shapeinfer.rewrite.dynamic.plan import described
from shapeinfer.words import plain

_CHANGES_SHOWN = 12


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-o", dest="out", metavar="OUT", required=True, help="the model to write")
    parser.add_argument(
        "--no-check", action="store_true", help="do not compare the two models on real runs"
    )


def run(args: argparse.Namespace) -> int:
    if args.output or args.assume:
        raise OptionError("--output and --assume have no meaning here: give the dims with --input")
    try:
        freed = free(args.model, options(args), check=not args.no_check)
    except BakedSizeError as error:
        print(*map(plain, [*str(error).split("\n"), f"{args.out} is not written"]), sep="\n")
        return 1
    freed.save(args.out)
    print(*map(plain, [*_report(freed), f"wrote {args.out}"]), sep="\n")
    return 0


def _report(freed: Freed) -> list[str]:
    result = freed.result
    ports = [name for name in result.solution.inputs if name not in result.graph.defaults]
    accepted = [f"{name}: {result[name]}" for name in ports]
    accepted += (f"requires {requirement}" for requirement in freed.requires)
    others = f"other values of {', '.join(freed.unchecked)}: compare with the source model once"
    return [
        *_section(
            "Changes", _remarks(freed.changes, _CHANGES_SHOWN) or ["only the dims of inputs"]
        ),
        *_section("Doubts", _remarks(freed.doubts, len(freed.doubts))),
        *_section("Checked", freed.checks),
        *_section("Not checked", [others] if freed.unchecked else []),
        *_section("Accepts", accepted),
        *_section("Gives", [f"{name}: {result[name]}" for name in result.graph.outputs]),
    ]


def _remarks(remarks: Sequence[Remark], most: int) -> list[str]:
    more = [f"and {len(remarks) - most} more"] if len(remarks) > most else []
    return [*map(described, remarks[:most]), *more]


def _section(title: str, lines: Sequence[str]) -> list[str]:
    return [title, *(f"  {line}" for line in lines)] if lines else []
