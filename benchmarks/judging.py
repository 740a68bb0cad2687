"""Hold any engine's dims against runs on onnxruntime."""

from __future__ import annotations

import ast
import math
import operator
from collections import Counter
from fractions import Fraction
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
import onnx

import shapeinfer
from benchmarks.engines import Shapes
from shapeinfer.analysis.samples import Sampler, stand_in
from shapeinfer.backend.sizes import Picker
from shapeinfer.errors import KernelError
from shapeinfer.formats.onnx.runtime import Session

_MEANINGS: dict[Any, Any] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: lambda a, b: Fraction(a) / b,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: lambda a, b: a ** min(b, 8),
    ast.USub: operator.neg,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.LtE: operator.le,
    ast.GtE: operator.ge,
    ast.And: lambda a, b: a and b,
    ast.Or: lambda a, b: a or b,
    "min": min,
    "max": max,
    "mod": operator.mod,
    "floor": math.floor,
    "ceiling": math.ceil,
}


class Run(NamedTuple):
    sizes: dict[str, int]
    shapes: dict[str, tuple[int, ...]]


def runs_of(model: onnx.ModelProto) -> list[Run]:
    """At the sizes that `validate` picks. A run that onnxruntime refuses is left out."""
    result = shapeinfer.infer_shapes(model)
    session = Session(result.graph, {}, stand_in)
    picker, sampler, runs = Picker(result, {}), Sampler(result.solution), []
    for sizes in picker.runs():
        for recipe in sampler.recipes(sizes.values):
            feeds = sampler.inputs(sizes.values, recipe, picker.steering_inputs(sizes, 1))
            try:
                tensors = session.run(feeds)
            except KernelError:
                continue
            named = {key: sizes.values[s] for s in picker.symbols for key in (s.name, s.label)}
            runs.append(
                Run(named, {n: t.shape for n, t in tensors.items() if isinstance(t, np.ndarray)})
            )
            break
    return runs


def tally(stated: Shapes, runs: list[Run]) -> Counter[str]:
    """Resolved: every dim is a number or a formula of the input dims, and right in every run."""
    counts: Counter[str] = Counter()
    for name in runs[0].shapes if runs else ():
        verdicts = {_verdict(stated.get(name), run.shapes[name], run.sizes) for run in runs}
        counts[next(v for v in ("wrong", "open", "resolved") if v in verdicts)] += 1
    return counts


def _verdict(dims: list[Any] | None, seen: tuple[int, ...], sizes: dict[str, int]) -> str:
    if dims is None:
        return "open"
    values = [_value(dim, sizes) for dim in dims]
    if len(values) != len(seen) or any(v is not None and v != n for v, n in zip(values, seen)):
        return "wrong"
    return "open" if None in values else "resolved"


def _value(dim: int | str | None, sizes: dict[str, int]) -> Any:
    if not isinstance(dim, str) or dim in sizes:
        return sizes.get(dim, dim)

    def read(node: ast.expr) -> Any:
        match node:
            case ast.Constant(number):
                return Fraction(number)
            case ast.Name(name):
                return sizes[name]
            case ast.UnaryOp(op, operand):
                return _MEANINGS[type(op)](read(operand))
            case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]):
                return _MEANINGS[type(op)](read(left), read(right))
            case ast.BoolOp(op, parts):
                return reduce(_MEANINGS[type(op)], map(read, parts))
            case ast.Call(ast.Name(name), parts):
                return _MEANINGS[name.lower()](*map(read, parts))
            case ast.IfExp(test, yes, no):
                return read(yes if read(test) else no)
        raise KeyError(node)

    try:
        return read(ast.parse(dim, mode="eval").body)
    except (KeyError, SyntaxError, ValueError, ZeroDivisionError, RecursionError):
        return None
