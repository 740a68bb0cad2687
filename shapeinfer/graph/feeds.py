"""Check the values that a user gives for a graph's inputs, and run the graph on them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from shapeinfer.errors import OptionError, UnknownNameError
from shapeinfer.graph.dtypes import STRING, Array, DType, dtype_name
from shapeinfer.graph.execute import Observer, execute, stored_value
from shapeinfer.graph.model import Declared, Graph
from shapeinfer.words import some, typed_dims

_WIDER_KINDS = {"b": "b", "i": "iufcV", "u": "iufcV", "f": "fcV", "c": "c", "O": "O"}


class Outputs(dict[str, Any]):
    """A graph's outputs by name. As in TensorFlow, `node` means `node:0`."""

    def __init__(self, named: Iterable[tuple[str, Any]], graph: Graph | None = None) -> None:
        """The nicknames of `graph` count too."""
        super().__init__(named)
        self._graph = graph or Graph()

    def __missing__(self, name: str) -> Any:
        meant = self._graph.meant(name, self)
        if meant not in self:
            raise KeyError(name)
        return self[meant]


def needed_inputs(graph: Graph) -> list[str]:
    """Frozen graphs keep inputs that nothing reads, and those need no value."""
    read = {*graph.outputs, *(name for node in graph.nodes for name in node.inputs)}
    return [name for name in graph.inputs if name in read]


def run_graph(graph: Graph, feeds: Mapping[str, Any], observe: Observer | None = None) -> list[Any]:
    """The outputs for feeds that are already checked."""
    unfed = [name for name in needed_inputs(graph) if name not in feeds]
    defaults = {n: stored_value(n, graph.defaults[n]) for n in unfed if n in graph.defaults}
    missing = [n for n in unfed if n not in defaults and graph.inputs[n].container != "optional"]
    if missing:
        raise OptionError(f"no feed for input {some(list(map(repr, missing)), 5)}")
    return execute(graph, [feeds.get(name, defaults.get(name)) for name in graph.inputs], observe)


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


def fitted(name: str, declared: Declared, value: Array) -> Array:
    """A value that a user typed, in its input's type. One number fills a tensor of one element."""
    what = f"the value of input {name!r}"
    if declared.container or declared.dtype == STRING:
        raise OptionError(f"{what} cannot be given: only tensors of numbers and bools take one")
    dtype = value.dtype if declared.dtype is None else declared.dtype
    with np.errstate(all="ignore"):
        typed = value.astype(dtype)
    if "float" not in dtype.name and not np.array_equal(typed, value):
        raise OptionError(f"{what} does not fit its dtype {dtype_name(dtype)}")
    if typed.size == 1 and declared.shape is not None:
        typed = typed.reshape([1] * len(declared.shape))
    if wanted := _other_shape(declared, typed):
        raise OptionError(f"{what} must have the shape {wanted}, and has {list(value.shape)}")
    return typed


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
        # Exporters declare the values with all sorts of shapes, and mean scalars.
        scalar = Declared(element.dtype, None, element.container, element.element)
        return {key: _conformed(f"a value of {what}", scalar, v) for key, v in value.items()}
    array = _array(what, value, declared.dtype)
    if declared.dtype is not None and array.dtype != declared.dtype:
        wanted, given = dtype_name(declared.dtype), dtype_name(array.dtype)
        raise OptionError(f"{what} is {wanted}, and its feed is {given}")
    if wanted := _other_shape(declared, array):
        raise OptionError(f"{what} has shape {wanted}, and its feed has {list(array.shape)}")
    return array


def _other_shape(declared: Declared, array: Array) -> str:
    """The declared shape, if the array does not have it."""
    if (dims := declared.shape) is None:
        return ""
    differ = (isinstance(dim, int) and 0 <= dim != size for dim, size in zip(dims, array.shape))
    return f"[{typed_dims(dims, ', ')}]" if len(dims) != array.ndim or any(differ) else ""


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
        typed = array.astype(dtype) if fits else array
        if typed.dtype.kind in "iu" and not np.array_equal(typed, array):
            raise OverflowError(f"{dtype_name(dtype)} cannot hold its numbers")
        return typed
    except (TypeError, ValueError, OverflowError) as error:
        raise OptionError(f"the feed of {what} is no tensor of its type: {error}") from None
