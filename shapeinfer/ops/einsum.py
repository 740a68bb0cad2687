"""Sums of products in Einstein's notation."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from shapeinfer.dims import Size, maximum, product
from shapeinfer.errors import ModelError
from shapeinfer.graph import Array, Op, Operand, Shape
from shapeinfer.ops.shared.numerics import widened
from shapeinfer.ops.shared.relations import broadcast_dim, broadcast_shapes
from shapeinfer.solver import Rules, Solver, Tensor

_TERM = re.compile(r"[a-zA-Z]*(\.\.\.[a-zA-Z]*)?")
_REST = "..."


def _letters(term: str) -> str:
    return term.replace(_REST, "")


@dataclass(frozen=True)
class Einsum(Op):
    """As in numpy and onnxruntime, a size of 1 broadcasts between operands under any label."""

    equation: str

    @cached_property
    def _terms(self) -> tuple[list[str], str]:
        """The operands' labels and the result's."""
        left, arrow, result = self.equation.replace(" ", "").partition("->")
        operands, counts = left.split(","), Counter(filter(str.isalpha, left))
        if not arrow:
            once = sorted(letter for letter, count in counts.items() if count == 1)
            result = _REST * (_REST in left) + "".join(once)
        if not all(map(_TERM.fullmatch, (*operands, result))):
            raise ModelError("holds more than letters and one ellipsis a term")
        kept = _letters(result)
        if len(set(kept)) < len(kept) or not set(kept) <= set(counts):
            raise ModelError("has a result whose labels repeat, or are in no operand")
        return operands, result

    def rules(self, s: Solver, first: Tensor, others: list[Tensor], y: Tensor) -> Rules:
        inputs = [first, *others]
        s.same_dtype(*inputs, y)
        try:
            terms, result = self._terms
        except ModelError as error:
            s.reject("the equation {} {}", self.equation, str(error))
        if len(terms) != len(inputs):
            s.reject("the equation {} does not have {} operands", self.equation, len(inputs))
        spare: list[Size] = []
        for term, x in zip(terms, inputs):
            if _REST in term:
                s.rank_at_least(x, len(_letters(term)))
                spare.append(x.rank - len(_letters(term)))
            else:
                s.shape(x, len(term))
        extra = maximum(*spare) if spare and _REST in result else 0
        s.equals(y.rank, len(_letters(result)) + extra)
        sizes, rest = _sizes(s, terms, (yield s.given([x.shape for x in inputs])))
        before, has_rest, after = result.partition(_REST)
        middle = rest if has_rest else []
        s.equals(y.shape, [*map(sizes.get, before), *middle, *map(sizes.get, after)])

    def cost(self, first: Operand, others: list[Operand], y: Operand) -> Size:
        """Two operands at a time from the left, after summing over what only one of them has."""
        terms, result = self._terms
        left, *rights = (_axes(term, x.shape) for term, x in zip(terms, [first, *others]))
        count: Size = 0
        for position, right in enumerate(rights):
            later = set(_axes(result, y.shape)).union(*rights[position + 1 :])
            both = {
                label: maximum(left.get(label, 0), right.get(label, 0))
                for label in left | right
                if label in later or (label in left and label in right)
            }
            count += product(both.values())
            left = {label: size for label, size in both.items() if label in later}
        return count

    def eval(self, *arrays: Array) -> Any:
        y = np.einsum(self.equation.replace(" ", ""), *map(widened, arrays), optimize=True)
        return np.asarray(y).astype(arrays[0].dtype, copy=False)


def _axes(term: str, dims: Shape) -> dict[str | int, Size]:
    """The sizes by label. Those under the ellipsis go by their distance from its end."""
    before, _, after = term.partition(_REST)
    labels: list[str | int] = [*before, *range(len(before + after) - len(dims), 0), *after]
    return dict(zip(labels, dims))


def _sizes(s: Solver, terms: list[str], shapes: list[Shape]) -> tuple[dict[str, Size], list[Size]]:
    """Each label's size, and the dims that the ellipsis stands for."""
    sizes: dict[str, Size] = {}
    rests = []
    for term, dims in zip(terms, shapes):
        before, _, after = term.partition(_REST)
        end = len(dims) - len(after)
        rests.append(dims[len(before) : end])
        own: dict[str, Size] = {}
        for label, dim in zip(before + after, dims[: len(before)] + dims[end:]):
            s.equals(own.setdefault(label, dim), dim, "the sides of a diagonal must agree")
        for label, dim in own.items():
            sizes[label] = broadcast_dim(s, sizes.get(label, 1), s.simplify(dim))
    return sizes, broadcast_shapes(s, *rests)
