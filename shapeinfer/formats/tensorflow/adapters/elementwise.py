"""Arithmetic, comparisons, casts and activations."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from shapeinfer.formats.tensorflow.spelling import Spelling
from shapeinfer.formats.tensorflow.table import adapts, adapts_plainly
from shapeinfer.graph import BOOL, FLOAT32, INT32, STRING, UINT8, Array
from shapeinfer.ops import activations, arithmetic, logical
from shapeinfer.ops.activations import Softmax
from shapeinfer.ops.arithmetic import BiasAdd
from shapeinfer.ops.casts import Cast, Reinterpret
from shapeinfer.ops.elementwise import Combine, Map
from shapeinfer.ops.logical import LenientComparison, SelectRows
from shapeinfer.ops.powers import Log

_COMPLEX64 = np.dtype(np.complex64)


def _unless_zero(kernel: Callable[[Array, Array], Any], operand: int) -> Callable[..., Any]:
    """The kernel, but 0 wherever one operand is."""
    return lambda *pair: np.where(pair[operand] == 0, 0, kernel(*pair))


def _one_by_one(function: Callable[[float], float]) -> Callable[[Array], Any]:
    return np.vectorize(function, [np.float64])


_MAPS: dict[str, Callable[[Array], Any] | None] = {
    "Acos": np.arccos,
    "Acosh": np.arccosh,
    "Asin": np.arcsin,
    "Asinh": np.arcsinh,
    "Atan": np.arctan,
    "Atanh": np.arctanh,
    "BesselI0": np.i0,
    "BesselI0e": lambda x: np.i0(x) * np.exp(-np.abs(x)),
    "Conj": np.conj,
    "Cos": np.cos,
    "Cosh": np.cosh,
    "Elu": activations.elu,
    "Erf": activations.erf,
    "Erfc": lambda x: 1 - activations.erf(x),
    "Exp": np.exp,
    "Expm1": np.expm1,
    "Invert": np.invert,
    "Lgamma": _one_by_one(lambda x: math.lgamma(x) if x > 0 or x % 1 else math.inf),
    "Log1p": np.log1p,
    "Relu6": lambda x: np.clip(x, 0, 6),
    "Rsqrt": lambda x: 1 / np.sqrt(x),
    "Selu": activations.selu,
    "Sigmoid": activations.sigmoid,
    "Sin": np.sin,
    "Sinh": np.sinh,
    "Softplus": activations.softplus,
    "Softsign": activations.softsign,
    "Tan": np.tan,
    "Tanh": np.tanh,
    **dict.fromkeys(("BesselI1", "BesselI1e", "Digamma", "Erfinv", "Ndtri")),
}
_COMBINATIONS: dict[str, Callable[[Array, Array], Any] | None] = {
    "Atan2": np.arctan2,
    "BitwiseAnd": np.bitwise_and,
    "BitwiseOr": np.bitwise_or,
    "BitwiseXor": np.bitwise_xor,
    "DivNoNan": _unless_zero(np.divide, 1),
    "LeftShift": np.left_shift,
    "MulNoNan": _unless_zero(np.multiply, 1),
    "NextAfter": np.nextafter,
    "RightShift": np.right_shift,
    "SquaredDifference": lambda a, b: (a - b) * np.conj(a - b),
    "Xdivy": _unless_zero(np.divide, 0),
    "Xlog1py": _unless_zero(lambda a, b: a * np.log1p(b), 0),
    "Xlogy": _unless_zero(lambda a, b: a * np.log(b), 0),
    **dict.fromkeys(("Igamma", "Igammac", "Polygamma", "Zeta")),
}
_TO_REAL: dict[str, Callable[[Array], Any]] = {
    "Angle": np.angle,
    "ComplexAbs": np.abs,
    "Imag": np.imag,
    "Real": np.real,
}
_RELATIONS = {"Greater": ">", "GreaterEqual": ">=", "Less": "<", "LessEqual": "<="}

adapts_plainly({name: Map(name, kernel) for name, kernel in _MAPS.items()})
adapts_plainly({name: Combine(name, kernel) for name, kernel in _COMBINATIONS.items()})
adapts_plainly({name: logical.Comparison(relation) for name, relation in _RELATIONS.items()})
adapts_plainly(
    {
        "Abs": arithmetic.Abs(),
        "Add": arithmetic.Add(),
        "AddV2": arithmetic.Add(),
        "BiasAddV1": BiasAdd(),
        "Ceil": arithmetic.Ceil(),
        "Div": arithmetic.Div(),
        "Floor": arithmetic.Floor(),
        "FloorDiv": arithmetic.FloorDiv(),
        "FloorMod": arithmetic.Mod(),
        "Inv": arithmetic.Reciprocal(),
        "IsFinite": Map("IsFinite", np.isfinite, BOOL),
        "IsInf": Map("IsInf", np.isinf, BOOL),
        "IsNan": Map("IsNan", np.isnan, BOOL),
        "LogSoftmax": Softmax(kernel=activations.log_softmax),
        "Maximum": arithmetic.Max(),
        "Minimum": arithmetic.Min(),
        "Mod": arithmetic.Mod(truncates=True),
        "Mul": arithmetic.Mul(),
        "Neg": arithmetic.Neg(),
        "PopulationCount": Map(
            "PopulationCount", lambda x: np.bitwise_count(x.view(f"u{x.itemsize}")), UINT8
        ),
        "Pow": arithmetic.Pow(),
        "RealDiv": arithmetic.Div(),
        "Reciprocal": arithmetic.Reciprocal(),
        "Relu": arithmetic.Relu(),
        "Rint": arithmetic.Round(),
        "Round": arithmetic.Round(),
        "Sign": arithmetic.Sign(),
        "Softmax": Softmax(),
        "Sqrt": arithmetic.Sqrt(),
        "Sub": arithmetic.Sub(),
        "TruncateMod": arithmetic.Mod(truncates=True),
    }
)
adapts_plainly(
    {"LogicalAnd": logical.And(), "LogicalNot": logical.Not(), "LogicalOr": logical.Or()}, None
)
adapts_plainly({"Select": SelectRows(), "SelectV2": logical.Where()}, (1, "T"))
adapts_plainly({"AddN": arithmetic.Sum(), "Log": Log()})


@adapts("Equal", "NotEqual")
def _equal(node: Spelling, a: str, b: str) -> str:
    op = logical.Comparison if node.flag("incompatible_shape_error", True) else LenientComparison
    return node.add(op("==" if node.op_type == "Equal" else "!="), a, b)


@adapts("ApproximateEqual")
def _approximate_equal(node: Spelling, a: str, b: str) -> str:
    tolerance = node.attr("tolerance", 1e-5)
    return node.add(Combine(node.op_type, lambda a, b: np.abs(a - b) < tolerance, BOOL), a, b)


@adapts("Square")
def _square(node: Spelling, x: str) -> str:
    return node.add(arithmetic.Mul(), x, x)


@adapts("TruncateDiv")
def _truncate_div(node: Spelling, a: str, b: str) -> str:
    quotient = node.add(arithmetic.Div(), a, b)
    return quotient if node.dtype("T").kind in "iu" else node.add(Map("Trunc", np.trunc), quotient)


@adapts("LeakyRelu")
def _leaky_relu(node: Spelling, x: str) -> str:
    kernel = partial(activations.leaky_relu, alpha=node.attr("alpha", 0.2))
    return node.add(Map(node.op_type, kernel), x)


@adapts("ClipByValue")
def _clip(node: Spelling, x: str, low: str, high: str) -> str:
    return node.add(arithmetic.Max(), node.add(arithmetic.Min(), x, high), low)


@adapts("BiasAdd")
def _bias_add(node: Spelling, x: str, bias: str) -> str:
    return node.add(BiasAdd(1 if node.attr("data_format", "") == "NCHW" else -1), x, bias)


@adapts("Cast", typed=(0, "SrcT"))
def _cast(node: Spelling, x: str) -> str:
    source, target = node.attr("SrcT", None), node.dtype("DstT")
    if source is not None and source.kind == "c" and target.kind not in "bc":
        return node.add(Map("Real", np.real, target), x)
    return node.add(Cast(target), x)


@adapts("Bitcast")
def _bitcast(node: Spelling, x: str) -> str:
    return node.add(Reinterpret(node.dtype("type")), x)


@adapts(*_TO_REAL)
def _to_real(node: Spelling, x: str) -> str:
    return node.add(Map(node.op_type, _TO_REAL[node.op_type], node.dtype("Tout", FLOAT32)), x)


@adapts("Complex")
def _complex(node: Spelling, real: str, imaginary: str) -> str:
    op = Combine(node.op_type, lambda a, b: a + 1j * b, node.dtype("Tout", _COMPLEX64))
    return node.add(op, real, imaginary)


@adapts("Bucketize")
def _bucketize(node: Spelling, x: str) -> str:
    kernel = partial(np.searchsorted, node.attr("boundaries"), side="right")
    return node.add(Map(node.op_type, kernel, INT32), x)


@adapts("AsString")
def _as_string(node: Spelling, x: str) -> str:
    return node.add(Map(node.op_type, dtype=STRING), x)
