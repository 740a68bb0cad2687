"""The `shapeinfer` command."""

from __future__ import annotations

import contextlib
import gc
import os
import sys
from collections.abc import Sequence

from shapeinfer.errors import ShapeInferError

_BAD_INPUT = 2
_INTERRUPTED = 130  # as a shell reports SIGINT and SIGPIPE
_PIPE_CLOSED = 141


def command() -> int:
    """`main` for a process that ends with it, and so need not look for cycles to free."""
    gc.disable()
    status = main()
    gc.freeze()
    return status


def main(argv: Sequence[str] | None = None) -> int:
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(errors="backslashreplace")  # names in any script, on any terminal
    try:
        try:
            return _run(sys.argv[1:] if argv is None else argv)
        finally:
            print(end="", flush=True)
    except KeyboardInterrupt:
        return _INTERRUPTED
    except OSError as error:
        if error.filename is not None:  # the standard streams have no name
            raise
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or the exit flush fails
        if isinstance(error, BrokenPipeError):
            return _PIPE_CLOSED
        with contextlib.suppress(OSError):
            print(f"shapeinfer: cannot write the report: {error.strerror}", file=sys.stderr)
        return _BAD_INPUT


def _run(argv: Sequence[str]) -> int:
    # These take a second, in which Ctrl-C must end the command quietly too.
    from shapeinfer.cli import arguments
    from shapeinfer.words import plain

    try:
        subcommand, args = arguments.parse(argv)
        status: int = subcommand.run(args)
        return status
    except ShapeInferError as error:
        print(f"shapeinfer: {plain(str(error))}", file=sys.stderr)
        return _BAD_INPUT
