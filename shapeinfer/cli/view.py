"""`shapeinfer view`."""

from __future__ import annotations

import argparse
from pathlib import Path

from shapeinfer.cli.arguments import infer
from shapeinfer.errors import WriteError
from shapeinfer.formats.atomic import file_at, write_atomically, writing
from shapeinfer.report.page import page_html
from shapeinfer.report.text import conflict_lines, status_line
from shapeinfer.words import plain

_PAGE_BEGINS = b"<!doctype html"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-o", dest="out", metavar="OUT.html", required=True, help="the page to write"
    )


def run(args: argparse.Namespace) -> int:
    model, out = Path(args.model), file_at(args.out)
    _spare_other_files(model, out)
    solution = infer(args).solution
    write_atomically(out, page_html(solution, model.absolute().name).encode())
    print(*conflict_lines(solution), plain(f"wrote {args.out}: {status_line(solution)}"), sep="\n")
    return int(bool(solution.conflicts))


def _spare_other_files(model: Path, out: Path) -> None:
    """A slip after `-o` must not cost the model, or a file of its weights."""
    with writing(out) as target:
        if not target.is_file():
            return
        if model.exists() and target.samefile(model):
            raise WriteError(f"cannot write {out}: it is the model")
        with target.open("rb") as file:
            start = file.read(len(_PAGE_BEGINS))
        if target.suffix.lower() not in (".html", ".htm") and start not in (b"", _PAGE_BEGINS):
            raise WriteError(f"cannot write {out}: it would replace a file that is no HTML page")
