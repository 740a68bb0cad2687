"""Matrix products and convolutions of linearly quantized tensors."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from shapeinfer.dims import Size
from shapeinfer.graph import FLOAT32, INT32, Array, Op, Operand
from shapeinfer.ops.convolution import convolution, convolution_cost, convolve
from shapeinfer.ops.linalg import matmul, matmul_cost
from shapeinfer.ops.quantized.linear import centered, per_channel, per_tensor, quantize, spread
from shapeinfer.ops.shared.windows import Window
from shapeinfer.solver import Rules, Solver, Tensor


def _by_row(parameter: Array, a: Array) -> Array:
    return spread(parameter, a.shape, -2)


def integer_matmul(a: Array, b: Array, a_zero: Array | None, b_zero: Array | None) -> Array:
    """As float64. A vector of zero points has one for each row of `a`, or column of `b`."""
    rows = centered(a, None if a_zero is None else _by_row(a_zero, a))
    return np.asarray(rows @ centered(b, b_zero))


@dataclass(frozen=True)
class MatMulInteger(Op):
    def rules(
        self,
        s: Solver,
        a: Tensor,
        b: Tensor,
        a_zero: Tensor | None,
        b_zero: Tensor | None,
        y: Tensor,
    ) -> Rules:
        s.same_dtype(a, a_zero)
        s.same_dtype(b, b_zero)
        s.equals(y.dtype, INT32)
        yield from matmul(s, a, b, y)

    def cost(self, a: Operand, *rest: Operand) -> Size:
        return matmul_cost(a, rest[-1])

    def eval(
        self, a: Array, b: Array, a_zero: Array | None = None, b_zero: Array | None = None
    ) -> Array:
        return integer_matmul(a, b, a_zero, b_zero).astype(np.int64).astype(INT32)


@dataclass(frozen=True)
class QLinearMatMul(Op):
    def rules(
        self,
        s: Solver,
        a: Tensor,
        a_scale: Tensor,
        a_zero: Tensor,
        b: Tensor,
        b_scale: Tensor,
        b_zero: Tensor,
        y_scale: Tensor,
        y_zero: Tensor,
        y: Tensor,
    ) -> Rules:
        for tensor, zero_point in ((a, a_zero), (b, b_zero), (y, y_zero)):
            s.same_dtype(tensor, zero_point)
        yield from matmul(s, a, b, y)

    def cost(self, a: Operand, *rest: Operand) -> Size:
        return matmul_cost(a, rest[-1])

    def eval(self, *inputs: Array) -> Array:
        a, a_scale, a_zero, b, b_scale, b_zero, y_scale, y_zero = inputs
        scale = _by_row(a_scale, a).astype(FLOAT32) * spread(b_scale, b.shape, -1).astype(FLOAT32)
        return _requantized(integer_matmul(a, b, a_zero, b_zero), scale, y_scale, y_zero)


def _requantized(sums: Array, scale: Array, y_scale: Array, y_zero: Array) -> Array:
    y_scale, y_zero = (spread(p, sums.shape, -1) for p in (y_scale, y_zero))
    return quantize(sums * (scale / y_scale.astype(FLOAT32)), np.ones(()), y_zero, y_zero.dtype)


@dataclass(frozen=True)
class ConvInteger(Op):
    window: Window
    group: int = 1

    def rules(
        self,
        s: Solver,
        x: Tensor,
        w: Tensor,
        x_zero: Tensor | None,
        w_zero: Tensor | None,
        y: Tensor,
    ) -> Rules:
        s.same_dtype(x, x_zero)
        s.same_dtype(w, w_zero)
        s.equals(y.dtype, INT32)
        per_tensor(s, x_zero)
        yield from convolution(s, x, w, None, y, self.window, self.group)
        per_channel(s, w.shape[0], w_zero)

    def cost(self, x: Operand, w: Operand, *rest: Operand) -> Size:
        return convolution_cost(w, rest[-1])

    def eval(
        self, x: Array, w: Array, x_zero: Array | None = None, w_zero: Array | None = None
    ) -> Array:
        filters = centered(w, None if w_zero is None else spread(w_zero, w.shape, 0))
        sums = convolve(centered(x, x_zero), filters, None, self.window, self.group)
        return sums.astype(np.int64).astype(INT32)


@dataclass(frozen=True)
class QLinearConv(Op):
    window: Window
    group: int = 1

    def rules(
        self,
        s: Solver,
        x: Tensor,
        x_scale: Tensor,
        x_zero: Tensor,
        w: Tensor,
        w_scale: Tensor,
        w_zero: Tensor,
        y_scale: Tensor,
        y_zero: Tensor,
        bias: Tensor | None,
        y: Tensor,
    ) -> Rules:
        for tensor, zero_point in ((x, x_zero), (w, w_zero), (y, y_zero)):
            s.same_dtype(tensor, zero_point)
        per_tensor(s, x_scale, x_zero, y_scale, y_zero)
        yield from convolution(s, x, w, bias, y, self.window, self.group)
        per_channel(s, w.shape[0], w_scale, w_zero)

    def cost(
        self, x: Operand, x_scale: Operand, x_zero: Operand, w: Operand, *rest: Operand
    ) -> Size:
        return convolution_cost(w, rest[-1])

    def eval(self, *inputs: Array) -> Array:
        x, x_scale, x_zero, w, w_scale, w_zero, y_scale, y_zero, bias = inputs
        filters = centered(w, spread(w_zero, w.shape, 0))
        sums = convolve(centered(x, x_zero), filters, bias, self.window, self.group)
        return _requantized(sums, x_scale * spread(w_scale, sums.shape, 1), y_scale, y_zero)


@dataclass(frozen=True)
class MatMulInteger16(Op):
    def rules(self, s: Solver, a: Tensor, b: Tensor, y: Tensor) -> Rules:
        yield from matmul(s, a, b, y)
        s.equals(y.dtype, _sum_dtype(*(yield s.given(a.dtype, b.dtype))))

    def cost(self, a: Operand, *rest: Operand) -> Size:
        return matmul_cost(a, rest[-1])

    def eval(self, a: Array, b: Array) -> Array:
        sums = a.astype(np.int64) @ b.astype(np.int64)
        return np.asarray(sums).astype(_sum_dtype(a.dtype, b.dtype))


def _sum_dtype(*operands: np.dtype[np.generic]) -> str:
    return "uint32" if all(dtype.kind == "u" for dtype in operands) else "int32"
