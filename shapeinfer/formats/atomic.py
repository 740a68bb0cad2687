"""Write files so that a reader sees the old model or the new, and a failure leaves nothing."""

from __future__ import annotations

import contextlib
import os
import secrets
import shutil
import signal
import threading
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import BinaryIO

from shapeinfer.errors import WriteError

_OPEN_FILES = "/proc/self/fd"


def file_at(path: str | os.PathLike[str]) -> Path:
    """A `Path` drops a final slash, and would make a file of what is meant as a folder."""
    if not os.path.basename(path):
        raise WriteError(f"cannot write {os.fspath(path)!r}: the path lacks a file's name")
    return Path(path)


def write_atomically(
    path: Path, data: bytes, copies: Mapping[Path, Path] | None = None, makes_folder: bool = False
) -> None:
    """`copies` are the new files that the model needs, each with its source."""
    with _unwinding_on_signals(), contextlib.ExitStack() as undo:
        if makes_folder:
            _make_folders(path.parent, undo)
        with replacing(path) as file:
            file.write(data)
            for copy, source in (copies or {}).items():
                _make_folders(copy.parent, undo)
                undo.callback(_remove, copy)
                with replacing(copy) as duplicate, source.open("rb") as original:
                    shutil.copyfileobj(original, duplicate)
        undo.pop_all()


def _make_folders(folder: Path, undo: contextlib.ExitStack) -> None:
    for absent in reversed([f for f in (folder, *folder.parents) if not os.path.lexists(f)]):
        with writing(absent):
            absent.mkdir()
        undo.callback(_remove, absent)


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
            with _drafting(draft) as file:
                if target.exists():
                    os.chmod(draft if draft.exists() else file.fileno(), target.stat().st_mode)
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


@contextlib.contextmanager
def _drafting(draft: Path) -> Iterator[BinaryIO]:
    """On Linux the file gets its name only when it is whole, so even SIGKILL leaves no part."""
    nameless = None
    if hasattr(os, "O_TMPFILE") and os.path.isdir(_OPEN_FILES):
        with contextlib.suppress(OSError):  # not every file system has it
            nameless = os.open(draft.parent, os.O_TMPFILE | os.O_WRONLY, 0o666)
    with open(draft if nameless is None else nameless, "xb") as file:
        yield file
        if nameless is not None:
            # Python follows the link only if it is given some descriptor of a folder.
            os.link(f"{_OPEN_FILES}/{nameless}", draft, src_dir_fd=nameless)


def _remove(path: Path) -> None:
    with contextlib.suppress(OSError):
        path.rmdir() if path.is_dir() else path.unlink()


@contextlib.contextmanager
def _unwinding_on_signals() -> Iterator[None]:
    """A signal that would end the process at once lets the block clean up first."""
    received: list[int] = []

    def unwind(number: int, _: object) -> None:
        received.append(number)
        raise SystemExit(128 + number)

    may_handle = threading.current_thread() is threading.main_thread()
    fatal = [s for s in signal.Signals if may_handle and s.name in ("SIGTERM", "SIGHUP")]
    fatal = [number for number in fatal if signal.getsignal(number) is signal.SIG_DFL]
    try:
        for number in fatal:
            signal.signal(number, unwind)
        yield
    finally:
        for number in fatal:
            signal.signal(number, signal.SIG_DFL)
        if received:
            signal.raise_signal(received[0])
