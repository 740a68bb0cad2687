"""`shapeinfer validate`."""

from __future__ import annotations

import argparse
import json
import sys
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from shapeinfer.backend.validation import BACKENDS, Progress, Validation, validate_result
from shapeinfer.cli.arguments import infer
from shapeinfer.errors import OptionError
from shapeinfer.report.text import conflict_lines, shown
from shapeinfer.words import at_sizes, counted

_SHOWN = 5  # mismatches of one run; the JSON has them all


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--backend", choices=BACKENDS, default="numpy", help="what runs the model (default: numpy)"
    )
    parser.add_argument(
        "--feed",
        action="append",
        default=[],
        metavar="FILE.npz",
        help="real values for some or all inputs, by name",
    )
    parser.add_argument("--json", action="store_true", help="print the report as JSON")


def run(args: argparse.Namespace) -> int:
    result = infer(args)
    feeds = {name: array for path in args.feed for name, array in _read_feeds(path).items()}
    with _progress_bar() as progress:
        report = validate_result(result, args.backend, feeds, progress)
    if args.json:
        print(json.dumps(report.to_dict(), indent=2))
    elif report.conflicts:
        print(*conflict_lines(result.solution), "failed: the model cannot run", sep="\n")
    else:
        print(*shown(result.solution, _lines(report)), sep="\n")
    return 0 if report.ok else 1


def _read_feeds(path: str) -> dict[str, Any]:
    try:
        with open(path, "rb") as file:
            if zipfile.is_zipfile(file):
                file.seek(0)
                return dict(np.load(file, allow_pickle=False))
    except OSError as error:
        raise OptionError(f"cannot read {path}: {error.strerror or error}") from None
    except (ValueError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        raise OptionError(f"cannot read {path}: {error}") from None
    raise OptionError(f"{path} is no .npz file; write one with numpy.savez(path, name=array)")


@contextmanager
def _progress_bar() -> Iterator[Progress | None]:
    if not sys.stderr.isatty():
        yield None
        return
    import rich.console
    import rich.progress

    with rich.progress.Progress(console=rich.console.Console(stderr=True), transient=True) as bar:
        task = bar.add_task("running", total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


def _lines(report: Validation) -> Iterator[str]:
    for number, one in enumerate(report.runs, 1):
        sizes = at_sizes(one.sizes, "=") or "fixed sizes"
        verdict = "FAILED" if one.mismatches else "ok"
        checked = f"{one.checked} of {report.tensors} tensors checked"
        yield f"run {number} at {sizes}: {checked}, {verdict}"
        for mismatch in one.mismatches[:_SHOWN]:
            yield f"  {'refused: ' * (mismatch.kind == 'refused')}{mismatch.message}"
        if len(one.mismatches) > _SHOWN:
            yield f"  and {len(one.mismatches) - _SHOWN} more"
    for requirement, count in Counter(one.requirement for one in report.refusals).items():
        yield f"{counted(count, 'run')} outside {requirement}: refused, ok"
    yield from (f"note: {note}" for note in report.notes)
    failed = sum(bool(one.mismatches) for one in report.runs)
    if failed:
        yield f"failed: {failed} of {len(report.runs)} runs on {report.backend}"
    else:
        yield f"passed: the facts hold in every run on {report.backend}"
