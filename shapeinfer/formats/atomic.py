"""Write a file so that a reader sees the old content or the new, never a part."""

from __future__ import annotations

import contextlib
import os
import secrets
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from shapeinfer.errors import WriteError


def write_atomically(path: Path, data: bytes) -> None:
    with replacing(path) as file:
        file.write(data)


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path`, with its permissions, if the block ends well.

    A symbolic link stays one: the file that it points at is replaced.
    """
    with writing(path) as target:
        if target.exists() and not target.is_file():
            raise WriteError(f"cannot write {path}: it is not a regular file")
        if target.exists() and not os.access(target, os.W_OK):
            raise WriteError(f"cannot write {path}: it is read-only")
        draft = target.with_name(f".shapeinfer-{secrets.token_hex(8)}.tmp")
        try:
            with draft.open("xb") as file:
                if target.exists():
                    shutil.copymode(target, draft)
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)


@contextlib.contextmanager
def writing(path: Path) -> Iterator[Path]:
    """Gives the path without links, and turns the system's errors into `WriteError`."""
    if "\0" in str(path):
        raise WriteError("a path cannot hold a NUL character")
    try:
        yield Path(os.path.realpath(path))
    except OSError as error:
        raise WriteError(f"cannot write {path}: {error.strerror or error}") from error
