"""Where a model's external data may lie."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Folder:
    """The folder from which a model is opened. Both paths are absolute, and have no links."""

    path: Path
    model: Path  # in another folder, if the model is opened through a link

    @staticmethod
    def of(model: str | os.PathLike[str]) -> Folder:
        return Folder(real(Path(model).parent), real(Path(model)))

    def find(self, location: str) -> Path | None:
        """The file at a location, unless it is absent or out of reach.

        As in onnxruntime, links may lead anywhere below this folder or that of the real model.
        """
        if not location or "\0" in location or os.path.isabs(location):
            return None
        file = real(self.path / location)
        in_reach = file.is_relative_to(self.path) or file.is_relative_to(self.model.parent)
        return file if in_reach and os.path.isfile(file) else None


def real(path: Path) -> Path:
    return Path(os.path.realpath(path))
