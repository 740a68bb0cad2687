"""Symbols by input and axis, where the file's own name for them says nothing."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace

from shapeinfer.dims import bare_symbol
from shapeinfer.dims.parser import identifier
from shapeinfer.errors import OptionError
from shapeinfer.graph import Graph, Label
from shapeinfer.options import Options, clean_label
from shapeinfer.solver.inference import Inference

# A serial number behind a stock word: `unk__749`, `p2o.DynamicDimension.0`, `s77`.
_SERIAL = re.compile(r"(?:.*__|.*\.|[su]|unk(?:nown)?_?)\d+")


def axis_name(tensor: str, axis: int) -> str:
    return identifier(f"{tensor.removesuffix(':0')}_dim{axis}")


def symbol_nicknames(inference: Inference) -> dict[str, str]:
    """What the screen calls a symbol, by its identifier, where that differs."""
    graph = inference.graph
    labels = labels_by_axis(graph, inference.options)
    # A conflict names the file's own dims, also where the options replace them.
    found = _declared_nicknames(graph)
    for name, fact in inference.input_facts.items():
        for axis, dim in enumerate(fact.shape or ()):
            symbol, shown = bare_symbol(dim), axis_name(graph.nicknames.get(name, name), axis)
            if symbol is None or labels.get(shown) != symbol.label:
                continue
            is_serial = _SERIAL.fullmatch(symbol.label) and not inference.is_given(name)
            if is_serial or symbol.name == axis_name(name, axis):
                found.setdefault(symbol.name, shown)
    return found


def _declared_nicknames(graph: Graph) -> dict[str, str]:
    return {
        label: axis_name(graph.nicknames[name], axis)
        for name, axis, label in _open_dims(graph, Options())
        if name in graph.nicknames and label == axis_name(name, axis)
    }


@contextmanager
def errors_in_nicknames(graph: Graph) -> Iterator[None]:
    """An error about an option names inputs and their dims as the screen does."""
    try:
        yield
    except OptionError as error:
        error.args = (renamer(graph.nicknames | _declared_nicknames(graph))(str(error)),)
        raise


def labels_by_axis(graph: Graph, options: Options) -> dict[str, str]:
    """The label that each `INPUT_dimN` stands for, unless that is a symbol's own name."""
    dims = list(_open_dims(graph, options))
    taken = {identifier(label) for _, _, label in dims}
    found: dict[str, str] = {}
    for name, axis, label in dims:
        if (shown := axis_name(graph.nicknames.get(name, name), axis)) not in taken:
            found.setdefault(shown, label)
    return found


def _open_dims(graph: Graph, options: Options) -> Iterator[tuple[str, int, str]]:
    given = {graph.input_named(name): dims for name, dims in options.inputs.items()}
    for name, declared in graph.inputs.items():
        shape: tuple[Label, ...] = given.get(name, declared.shape or ())
        for axis, label in enumerate(shape):
            if not isinstance(label := clean_label(label), int):
                yield name, axis, label or axis_name(name, axis)


def by_label(graph: Graph, options: Options) -> Options:
    """The options, with each symbol that they name by input and axis under its label."""
    if not (options.sizes or options.assume or options.allow_empty):
        return options
    labels = labels_by_axis(graph, options)
    sizes = {labels.get(name, name): size for name, size in options.sizes.items()}
    if any(sizes[labels.get(name, name)] != size for name, size in options.sizes.items()):
        raise OptionError("a symbol is given two sizes, one by its label and one by its axis")
    return replace(
        options,
        sizes=sizes,
        assume=tuple(map(renamer(labels), options.assume)),
        allow_empty=tuple(labels.get(name, name) for name in options.allow_empty),
    )


def renamer(names: Mapping[str, str]) -> Callable[[str], str]:
    """Replaces each of these names where it stands by itself, and each `prefix/` of a name."""
    if not names:
        return str
    longest_first = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
    pattern = re.compile(rf"(?<![\w.])(?<!\w/)(?:{longest_first})(?:(?<=/)|(?!\w|/\w|:\d))")
    return lambda text: pattern.sub(lambda found: names[found[0]], text)
