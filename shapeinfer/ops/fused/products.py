"""Matrix products with transposes, scales or quantization fused in."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from shapeinfer.dims import Size
from shapeinfer.graph import FLOAT32, INT32, Array, Op, Operand
from shapeinfer.ops.linalg import matmul, matmul_cost, matmul_rank, matmul_shape
from shapeinfer.ops.quantized.linear import centered, per_channel, per_tensor, quantize
from shapeinfer.ops.quantized.products import integer_matmul
from shapeinfer.ops.recurrent import LSTM
from shapeinfer.ops.shared.numerics import added, as_float
from shapeinfer.ops.shared.operands import shaped, typed
from shapeinfer.ops.shared.relations import broadcasts_to
from shapeinfer.solver import Rules, Solver, Tensor

_T = TypeVar("_T")


@dataclass(frozen=True)
class OperandLayout:
    """How an operand is stored. `batch_inside`: its first axis comes before the batch axes."""

    transposed: bool = False
    batch_inside: bool = False

    def undone(self, axes: Sequence[_T]) -> list[_T]:
        order = [*axes[1:-1], axes[0], axes[-1]] if self.batch_inside else list(axes)
        return [*order[:-2], *order[-2:][::-1]] if self.transposed else order


@dataclass(frozen=True)
class ScaledMatMul(Op):
    left: OperandLayout = OperandLayout()
    right: OperandLayout = OperandLayout()
    alpha: float = 1.0

    def rules(self, s: Solver, a: Tensor, b: Tensor, y: Tensor) -> Rules:
        s.same_dtype(a, b, y)
        if self.left.batch_inside or self.right.batch_inside:
            s.rank_at_least(a, 3)
            s.equals(a.rank, b.rank, "operands with a moved batch have one rank")
        left, right = yield s.given(a.shape, b.shape, meanwhile=lambda: matmul_rank(s, a, b, y))
        s.equals(y.shape, matmul_shape(s, self.left.undone(left), self.right.undone(right)))

    def cost(self, a: Operand, b: Operand, y: Operand) -> Size:
        return y.size * self.left.undone(a.shape)[-1]

    def eval(self, a: Array, b: Array) -> Array:
        left = as_float(a).transpose(self.left.undone(range(a.ndim)))
        right = as_float(b).transpose(self.right.undone(range(b.ndim)))
        return np.asarray(left @ right * self.alpha, a.dtype)


@dataclass(frozen=True)
class MatMulIntegerToFloat(Op):
    def rules(
        self, s: Solver, a: Tensor, b: Tensor, a_scale: Tensor, b_scale: Tensor,
        a_zero: Tensor | None, b_zero: Tensor | None, bias: Tensor | None, y: Tensor,
    ) -> Rules:  # fmt: skip
        s.same_dtype(a_scale, b_scale, bias, y)
        s.same_dtype(a, a_zero)
        s.same_dtype(b, b_zero)
        yield from matmul(s, a, b, y)
        per_tensor(s, a_zero)
        if (yield s.given(b.rank)) >= 2:
            if bias is not None:
                s.equals(bias.size, b.shape[-1], "the bias has a number for each column")
            for parameter in filter(None, (a_scale, b_scale, b_zero)):
                if (yield s.given(parameter.rank)) == 1:
                    per_channel(s, b.shape[-1], parameter)

    def cost(self, a: Operand, *rest: Operand) -> Size:
        return matmul_cost(a, rest[-1])

    def eval(
        self, a: Array, b: Array, a_scale: Array, b_scale: Array, a_zero: Array | None,
        b_zero: Array | None, bias: Array | None,
    ) -> Array:  # fmt: skip
        y = integer_matmul(a, b, a_zero, b_zero)
        for scale in (a_scale, b_scale):
            y *= as_float(scale.reshape(()) if scale.size == 1 else scale)
        return np.asarray(added(y, None if bias is None else bias.ravel()), a_scale.dtype)


@dataclass(frozen=True)
class QuantizedGemm(Op):
    """The result is quantized where it has a zero point, and else float32."""

    left: OperandLayout = OperandLayout()
    right: OperandLayout = OperandLayout()
    alpha: float = 1.0

    def rules(
        self, s: Solver, a: Tensor, a_scale: Tensor, a_zero: Tensor, b: Tensor, b_scale: Tensor,
        b_zero: Tensor, c: Tensor | None, y_scale: Tensor | None, y_zero: Tensor | None, y: Tensor,
    ) -> Rules:  # fmt: skip
        s.same_dtype(a, a_zero)
        s.same_dtype(b, b_zero)
        s.equals(y.dtype, FLOAT32 if y_zero is None else y_zero.dtype)
        typed(s, INT32, c)
        dims = matmul_shape(s, self.left.undone(s.shape(a, 2)), self.right.undone(s.shape(b, 2)))
        s.equals(y.shape, dims)
        per_tensor(s, a_scale, a_zero, y_scale, y_zero)
        per_channel(s, dims[1], b_scale, b_zero)
        if c is not None:
            broadcasts_to(s, (yield s.given(c.shape)), dims, "the bias")

    def cost(self, a: Operand, *rest: Operand) -> Size:
        return rest[-1].size * self.left.undone(a.shape)[-1]

    def eval(
        self, a: Array, a_scale: Array, a_zero: Array, b: Array, b_scale: Array, b_zero: Array,
        c: Array | None, y_scale: Array | None, y_zero: Array | None,
    ) -> Array:  # fmt: skip
        a, b = a.T if self.left.transposed else a, b.T if self.right.transposed else b
        y = added(integer_matmul(a, b, a_zero, b_zero), c) * (self.alpha * a_scale * b_scale)
        if y_scale is None or y_zero is None:
            return np.asarray(y, FLOAT32)
        return quantize(y, y_scale, y_zero, y_zero.dtype)


@dataclass(frozen=True)
class QuantizedLSTM(Op):
    """Its weights are quantized and transposed. The kernel keeps the activations as floats."""

    layer: LSTM
    outputs = 3

    def rules(
        self, s: Solver, x: Tensor, w: Tensor, r: Tensor, bias: Tensor | None,
        lengths: Tensor | None, first: Tensor | None, first_cell: Tensor | None,
        peepholes: Tensor | None, w_scale: Tensor, w_zero: Tensor, r_scale: Tensor, r_zero: Tensor,
        y: Tensor, last: Tensor, last_cell: Tensor,
    ) -> Rules:  # fmt: skip
        typed(s, FLOAT32, x, peepholes, w_scale, r_scale)
        s.same_dtype(w, w_zero)
        s.same_dtype(r, r_zero)
        layer = self.layer
        hidden = s.shape(r, 3)[1] if layer.hidden is None else layer.hidden
        for weights, rows in ((w, s.shape(x, 3)[2]), (r, hidden)):
            shaped(s, [layer.passes, rows, 4 * hidden], "the weights must suit the layer", weights)
        shaped(s, [layer.passes, 3 * hidden], "three gates have peepholes", peepholes)
        layer.relate_sequences(s, hidden, x, bias, lengths, y, [first, first_cell, last, last_cell])
        for parameter in (w_scale, w_zero, r_scale, r_zero):
            dims = [layer.passes, 4 * hidden][: max((yield s.given(parameter.rank)), 1)]
            shaped(s, dims, "each pass, or each of its gates, has one scale and zero", parameter)

    def cost(self, x: Operand, w: Operand, r: Operand, *_: Operand) -> Size:
        return self.layer.cost(x, w, r)

    def eval(self, x: Array, w: Array, r: Array, *rest: Array) -> tuple[Array, ...]:
        *others, w_scale, w_zero, r_scale, r_zero = rest
        return self.layer.eval(x, _rows(w, w_scale, w_zero), _rows(r, r_scale, r_zero), *others)


def _rows(codes: Array, scale: Array, zero: Array) -> Array:
    scale, zero = (part.reshape(len(codes), -1, 1) for part in (scale, zero))
    return np.asarray(centered(codes.swapaxes(1, 2), zero) * scale, FLOAT32)
