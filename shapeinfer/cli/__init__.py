"""The `shapeinfer` command."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence

from shapeinfer.cli import arguments
from shapeinfer.errors import ShapeInferError
from shapeinfer.report.text import plain

_BAD_INPUT = 2
_INTERRUPTED = 130  # as a shell reports SIGINT and SIGPIPE
_PIPE_CLOSED = 141


def main(argv: Sequence[str] | None = None) -> int:
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(errors="backslashreplace")  # names in any script, on any terminal
    try:
        command, args = arguments.parse(sys.argv[1:] if argv is None else argv)
        status: int = command.run(arguments.infer(args), args)
        sys.stdout.flush()
        return status
    except ShapeInferError as error:
        print(f"shapeinfer: {plain(str(error))}", file=sys.stderr)
        return _BAD_INPUT
    except KeyboardInterrupt:
        return _INTERRUPTED
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or the exit flush fails
        return _PIPE_CLOSED
