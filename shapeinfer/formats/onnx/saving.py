"""Put a ModelProto on disk, with its external weights beside it."""

from __future__ import annotations

import filecmp
import functools
import os
from collections.abc import Iterator
from itertools import count, filterfalse
from pathlib import Path

from onnx import ModelProto

from shapeinfer.errors import WriteError
from shapeinfer.formats.atomic import file_at, write_atomically, writing
from shapeinfer.formats.onnx import protos
from shapeinfer.formats.onnx.encoding import encoded
from shapeinfer.formats.onnx.folders import Folder, real
from shapeinfer.formats.onnx.tensors import location_of

_HEAD_BYTES = 256  # tell most files of one size apart


def save(model: ModelProto, folder: Folder | None, path: str | os.PathLike[str]) -> None:
    """`folder` is where the model's external data lies now. `model` is changed to suit `path`."""
    with writing(path := file_at(path)):
        copies = _relocate(model, folder, path) if folder else {}
    write_atomically(path, encoded(model, path), copies)


def absent_files(model: ModelProto, folder: Folder | None) -> list[str]:
    """The external files that `save` cannot carry along: missing, or outside the model's folder."""
    return [location for location, file in _files(model, folder).items() if file is None]


def without_links(model: ModelProto, folder: Folder) -> Path:
    """Point external tensors past all links, from the folder that is returned.

    A runtime that gets the model as bytes follows no link out of the folder that it is given.
    """
    files = {location: file for location, file in _files(model, folder).items() if file}
    root = Path(os.path.commonpath([folder.path, *files.values()]))
    _move(model, {location: file.relative_to(root).as_posix() for location, file in files.items()})
    return root


def _files(model: ModelProto, folder: Folder | None) -> dict[str, Path | None]:
    locations = dict.fromkeys(map(location_of, protos.external_tensors(model)))
    return {location: folder.find(location) if folder else None for location in locations}


def _move(model: ModelProto, locations: dict[str, str]) -> None:
    for tensor in protos.external_tensors(model):
        if (new := locations.get(location_of(tensor))) is not None:
            for entry in tensor.external_data:
                if entry.key == "location":
                    entry.value = new


def _relocate(model: ModelProto, folder: Folder, path: Path) -> dict[Path, Path]:
    """Point external tensors at files that `path` reaches, and list the copies to make."""
    files = _files(model, folder)
    present = {location: file for location, file in files.items() if file}
    if real(path) in present.values():
        raise WriteError(f"cannot write {path}: it holds the model's weights")
    placer = _Placer(path.name, _ways_in(path, folder, present), set(files) - set(present))
    _move(model, {location: placer.place(file, location) for location, file in present.items()})
    return placer.copies


def _ways_in(path: Path, source: Folder, files: dict[str, Path]) -> list[Folder]:
    """The folders from which the written model must load: through a link, there are several."""
    named = Folder.of(path)
    own = Folder.of(named.model)
    if named.model != source.model:
        return list(dict.fromkeys([own, named]))
    # A cache keeps its files under hashes, where the original does not load either.
    loads = all(own.find(location) == file for location, file in files.items())
    return list(dict.fromkeys([*[own] * loads, source, named]))


class _Placer:
    """Finds each file a location that holds the same bytes from every folder.

    No existing file is overwritten, since another model may read it.
    """

    def __init__(self, name: str, folders: list[Folder], reserved: set[str]) -> None:
        self.copies: dict[Path, Path] = {}
        self._folders = folders
        self._home = folders[0]
        names = (f"{name}{f'.{number}' if number else ''}.data" for number in count())
        self._new_names = filterfalse(reserved.__contains__, names)
        self._placed: dict[Path, str] = {}
        self._heads: dict[Path, bytes] = {}

    def place(self, file: Path, location: str) -> str:
        if file not in self._placed:
            found = next(c for c in self._candidates(file, location) if self._fits(file, c))
            places = (folder.path / found for folder in self._folders)
            self.copies |= {place: file for place in places if not os.path.lexists(place)}
            self._placed[file] = found
        return self._placed[file]

    def _candidates(self, file: Path, location: str) -> Iterator[str]:
        if self._home.find(location) == file:
            yield location
        if file.is_relative_to(self._home.path):
            yield file.relative_to(self._home.path).as_posix()
        for other in self._by_size.get(file.stat().st_size, ()):
            if os.access(other, os.R_OK) and self._head(other) == self._head(file):
                yield other.name
        yield from self._new_names

    def _fits(self, file: Path, location: str) -> bool:
        return all(
            self._holds(f, location, file) or self._is_free(f, location) for f in self._folders
        )

    def _holds(self, folder: Folder, location: str, file: Path) -> bool:
        found = folder.find(location)
        if found is None or found == folder.model:
            return False
        return found == file or filecmp.cmp(file, found, shallow=False)

    def _is_free(self, folder: Folder, location: str) -> bool:
        place = folder.path / location
        is_unused = not os.path.lexists(place) and place not in self.copies
        return is_unused and place != folder.model and real(place) == place

    @functools.cached_property
    def _by_size(self) -> dict[int, list[Path]]:
        """The files that are there already, such as the copy that an earlier output got."""
        found: dict[int, list[Path]] = {}
        for other in sorted(self._home.path.iterdir()):
            if not other.name.startswith(".") and not other.is_symlink() and other.is_file():
                found.setdefault(other.stat().st_size, []).append(other)
        return found

    def _head(self, file: Path) -> bytes:
        if file not in self._heads:
            with file.open("rb") as opened:
                self._heads[file] = opened.read(_HEAD_BYTES)
        return self._heads[file]
