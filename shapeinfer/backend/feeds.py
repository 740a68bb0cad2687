"""Check the values that a user gives for a graph's inputs."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from shapeinfer.errors import OptionError, UnknownNameError
from shapeinfer.graph import STRING, Array, Declared, DType, dtype_name

_WIDER_KINDS = {"b": "b", "i": "iufcV", "u": "iufcV", "f": "fcV", "c": "c", "O": "O"}


def checked_feeds(inputs: Mapping[str, Declared], feeds: Any) -> dict[str, Any]:
    """The feeds under the graph's own names, each of its input's type."""
    if not isinstance(feeds, Mapping):
        raise OptionError("feeds must be a mapping from input names to arrays")
    checked = {}
    for given, value in feeds.items():
        name = given if given in inputs else f"{given}:0"
        if name not in inputs:
            raise UnknownNameError("input", given, inputs)
        if name in checked:
            raise OptionError(f"input {name!r} is fed twice")
        checked[name] = _conformed(f"input {name!r}", inputs[name], value)
    return checked


def _conformed(what: str, declared: Declared, value: Any) -> Any:
    element = declared.element or Declared()
    if declared.container == "optional":
        return None if value is None else _conformed(what, element, value)
    if declared.container == "sequence":
        if not isinstance(value, list | tuple):
            raise OptionError(f"{what} is a sequence, so its feed must be a list")
        return [_conformed(f"an item of {what}", element, item) for item in value]
    if declared.container == "map":
        if not isinstance(value, Mapping):
            raise OptionError(f"{what} is a map, so its feed must be a dict")
        return dict(value)
    array = _array(what, value, declared.dtype)
    if declared.dtype is not None and array.dtype != declared.dtype:
        wanted, given = dtype_name(declared.dtype), dtype_name(array.dtype)
        raise OptionError(f"{what} is {wanted}, and its feed is {given}")
    dims = declared.shape
    if dims is not None and (
        len(dims) != array.ndim
        or any(isinstance(dim, int) and 0 <= dim != size for dim, size in zip(dims, array.shape))
    ):
        shown = ", ".join("?" if dim is None else str(dim) for dim in dims)
        raise OptionError(f"{what} has shape [{shown}], and its feed has {list(array.shape)}")
    return array


def _array(what: str, value: Any, dtype: DType | None) -> Array:
    """An array keeps its dtype. Python's numbers and lists take the input's, if they fit it."""
    try:
        array = np.asarray(value)
        if array.dtype.kind in "SUT":
            return (array.astype(str) if array.dtype.kind == "S" else array).astype(STRING)
        if array.dtype.hasobject and not all(isinstance(e, str | bytes) for e in array.flat):
            raise TypeError("it holds neither numbers nor strings")
        if dtype is None or hasattr(value, "dtype"):
            return array
        fits = not array.size or dtype.kind in _WIDER_KINDS.get(array.dtype.kind, "")
        return np.array(value, dtype) if fits else array
    except (TypeError, ValueError, OverflowError) as error:
        raise OptionError(f"the feed of {what} is no tensor of its type: {error}") from None
