"""The exceptions that shapeinfer raises."""

from __future__ import annotations

import difflib
from collections.abc import Iterable


class ShapeInferError(Exception):
    """Base of every error that shapeinfer raises on purpose."""


class ModelError(ShapeInferError):
    """The file is unreadable, or the graph is malformed."""


class OptionError(ShapeInferError):
    """An option or argument makes no sense for this model."""


class FormulaError(ShapeInferError):
    """The text is no formula."""


class LimitError(ShapeInferError):
    """One of the limits in `shapeinfer.limits` was passed."""


class UndecidedError(ShapeInferError):
    """`bool()` was taken of a comparison that is true at some sizes and false at others."""


class KernelError(ShapeInferError):
    """A node has no numpy kernel, or its kernel refused the inputs."""


class WriteError(ShapeInferError):
    """The output could not be written; the old file is whole."""


class LoweringError(ShapeInferError):
    """The graph has no typed form. `obstacles` says, a line each, what stands in the way."""

    def __init__(self, obstacles: list[str]) -> None:
        super().__init__(obstacles)
        self.obstacles = obstacles

    def __str__(self) -> str:
        more = f"; and {len(self.obstacles) - 3} more" if len(self.obstacles) > 3 else ""
        return f"cannot lower {'; '.join(self.obstacles[:3])}{more}"


class BakedSizeError(ShapeInferError):
    """A size cannot be freed. `blame` names the constants and nodes that hold it."""

    def __init__(self, message: str, blame: Iterable[str] = ()) -> None:
        self.blame = list(blame)
        super().__init__(message, self.blame)

    def __str__(self) -> str:
        return str(self.args[0])


class UnknownNameError(OptionError, KeyError):
    """No tensor, input or symbol has this name."""

    def __init__(self, what: str, name: object, known: Iterable[str]) -> None:
        super().__init__(f"no {what} named {name!r}{_suggestion(str(name), list(known))}")

    def __str__(self) -> str:
        return str(self.args[0])


def _suggestion(name: str, known: list[str]) -> str:
    close = difflib.get_close_matches(name, known, n=3)
    close = close or [other for other in known if name and name.lower() in other.lower()][:3]
    if close:
        return f"; did you mean {' or '.join(map(repr, close))}?"
    return f"; there are: {', '.join(map(repr, known))}" if 0 < len(known) <= 8 else ""
