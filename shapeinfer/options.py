"""The options of one inference, checked."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any

import numpy as np

from shapeinfer.dims import Dim
from shapeinfer.errors import OptionError
from shapeinfer.graph import Array, Label
from shapeinfer.limits import LARGEST_DIM, RANK

Dims = tuple[Label, ...]
_ANONYMOUS = ("", "?", "None")


@dataclass(frozen=True)
class Options:
    inputs: Mapping[str, Dims] = field(default_factory=dict)
    outputs: Mapping[str, Dims] = field(default_factory=dict)
    sizes: Mapping[str, int] = field(default_factory=dict)
    assume: tuple[str, ...] = ()
    allow_empty: tuple[str, ...] = ()
    freeze_initializers: bool = False
    values: Mapping[str, Array] = field(default_factory=dict)
    signature: str | None = None

    @staticmethod
    def checked(
        inputs: Any,
        outputs: Any,
        sizes: Any,
        assume: Any,
        allow_empty: Any,
        freeze: Any,
        values: Any = None,
        signature: Any = None,
    ) -> Options:
        if not isinstance(signature, str | None):
            raise OptionError("signature must be a name")
        return Options(
            {name: _dims(name, dims) for name, dims in _mapping("inputs", inputs)},
            {name: _dims(name, dims) for name, dims in _mapping("outputs", outputs)},
            {name: _size(name, size) for name, size in _mapping("sizes", sizes)},
            _texts("assume", assume),
            _texts("allow_empty", allow_empty),
            bool(freeze),
            {name: _value(name, value) for name, value in _mapping("values", values)},
            signature,
        )


def clean_label(label: Label) -> Label:
    """A number, a name or formula, or None for each way of writing "anonymous"."""
    if isinstance(label, str):
        label = label.strip()
        if not re.fullmatch(r"-?[0-9]{1,19}", label):
            return None if label in _ANONYMOUS else label
        label = int(label)
    return None if label is None or label < 0 else label


def parse_dims(text: str) -> Dims:
    """Dims as people type them: `1,3,224,224`, `1x3x224x224` or `[batch, 3, ?, -1]`."""
    body = text.strip()
    if body[:1] + body[-1:] in ("[]", "()", "{}"):
        body = body[1:-1] if _is_balanced(body[1:-1]) else body
    if not _is_balanced(body):
        raise OptionError(f"the brackets in the dims {text!r} do not match")
    parts, depth = [""], 0
    for character in body.strip().removesuffix(","):
        depth += (character in "([") - (character in ")]")
        if character == "," and not depth:
            parts.append("")
        else:
            parts[-1] += character
    if len(parts) == 1:
        parts = _split_single(parts[0].strip())
    if not all(part.strip() for part in parts):
        raise OptionError(f"a dim is missing in {text!r}; write ? for an unknown one")
    for part in parts:
        if re.fullmatch(r"[-+*:;.\d\s]+|\s*\d+([xX]\d+)+\s*", part) and not re.fullmatch(
            r"\s*-?[0-9]{1,19}\s*", part
        ):
            raise OptionError(f"{part.strip()!r} in {text!r} is no whole number")
    return tuple(clean_label(part.strip().strip("'\"")) for part in parts)


def _is_balanced(text: str) -> bool:
    depth = 0
    for character in text:
        depth += (character in "([") - (character in ")]")
        if depth < 0:
            return False
    return depth == 0


def _split_single(text: str) -> list[str]:
    """Split at each `x`, if one stands beside a number or a `?`. `max_len` stays whole."""
    words = text.split()
    are_plain = all(re.fullmatch(r"-?\w+|\?", word) and word.lower() != "x" for word in words)
    if words[1:] and are_plain and any(re.fullmatch(r"-?\d+|\?", word) for word in words):
        return words
    beside = r"(?:^|[xX\s])(?:-?\d+|\?)\s*[xX]|[xX]\s*(?:-\d|\?)|\s[xX]\s|×"  # noqa: RUF001
    if not re.search(beside, text):
        return [text] if text else []
    between = r"×|\s[xX]\s|(?<=[\d?])\s*[xX]|[xX]\s*(?=[-\d?])|(?<=[A-Z])x(?=[A-Z])"  # noqa: RUF001
    parts = re.split(between, text)
    if unclear := [part for part in parts if re.search(r"[^\W_]x[^\W_]", part)]:
        raise OptionError(f"{unclear[0]!r} in {text!r} may be one dim or two; use commas")
    return parts


def _mapping(option: str, given: Any) -> Iterable[tuple[str, Any]]:
    if given is None:
        return ()
    if not isinstance(given, Mapping) or not all(isinstance(name, str) for name in given):
        raise OptionError(f"{option} must be a mapping from names")
    return given.items()


def _dims(name: str, given: Any) -> Dims:
    if isinstance(given, str):
        given = parse_dims(given)
    if isinstance(given, np.ndarray):
        given = given.tolist()
    if not isinstance(given, Iterable) or isinstance(given, bytes | Set | Mapping):
        raise OptionError(f"the dims of {name!r} must be a list")
    dims: list[Label] = []
    for dim in given:
        if isinstance(dim, Integral) and not isinstance(dim, bool) and int(dim) <= LARGEST_DIM:
            dims.append(int(dim))
        elif dim is None or isinstance(dim, str | Dim):
            dims.append(dim if dim is None else str(dim))
        else:
            raise OptionError(f"the dim {dim!r} of {name!r} is no size, name or None")
    if len(dims) > RANK:
        raise OptionError(f"{name!r} has more than {RANK} dims")
    return tuple(map(clean_label, dims))


def _size(name: str, size: Any) -> int:
    if (
        isinstance(size, bool)
        or not isinstance(size, Integral)
        or not 0 <= int(size) <= LARGEST_DIM
    ):
        raise OptionError(f"the size of {name!r} must be a whole number from 0, and is {size!r}")
    return int(size)


def _value(name: str, given: Any) -> Array:
    """Numbers or bools, also as they are typed: `true`, `16000`, `[1, 2]` or `1, 2`."""
    try:
        if isinstance(given, str):
            given = ast.literal_eval(given.strip().title())
        value = np.array(given)
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        value = np.array(None)
    if value.dtype.kind in "OSUc":
        forms = "true, false, a number or a list of them"
        raise OptionError(f"the value of {name!r} must be {forms}, and is {given!r}")
    return value


def _texts(option: str, given: Any) -> tuple[str, ...]:
    if given is None or isinstance(given, str):
        return (given,) if given else ()
    texts = tuple(given) if isinstance(given, Iterable) else (given,)
    if not all(isinstance(text, str) for text in texts):
        raise OptionError(f"{option} must be a list of strings")
    return texts
