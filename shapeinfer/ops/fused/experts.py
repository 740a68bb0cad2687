"""Mixtures of experts."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from shapeinfer.dims import Size, any_of, product, total
from shapeinfer.errors import KernelError
from shapeinfer.graph import Array, Op, Operand
from shapeinfer.ops.activations import gelu_tanh, softmax
from shapeinfer.ops.fused.biased import SwiGLU
from shapeinfer.ops.quantized.blockwise import codes_of
from shapeinfer.ops.shared.numerics import added, as_float
from shapeinfer.ops.shared.operands import shaped
from shapeinfer.ops.shared.relations import divide_evenly
from shapeinfer.solver import Rules, Solver, Tensor

_Layer = tuple["Array | None", "Array | None"]  # every expert's weights and biases


@dataclass(frozen=True)
class Experts(Op):
    """The base of both forms. Each token goes through two layers of its `chosen` best experts."""

    chosen: int = 1
    normalizes: bool = False
    activation: Callable[[Array], Any] | SwiGLU = gelu_tanh
    fusion: int = 0  # the first layer makes gate and operand: 1 in turns, 2 in halves
    sparse_mixer: bool = False

    def relate(
        self, s: Solver, x: Tensor, router: Tensor, weights: Sequence[Tensor | None],
        biases: Sequence[Tensor | None], y: Tensor,
    ) -> Rules:  # fmt: skip
        s.like(y, x)
        s.same_dtype(x, router, *biases)
        tokens, experts = s.shape(router, 2)
        s.require(self.chosen <= experts, "{} of {} experts cannot be chosen", self.chosen, experts)
        shaped(s, [experts, None, None], "each expert has its weights", *weights)
        shaped(s, [experts, None], "each expert has its biases", *biases)
        dims = yield s.given(x.shape)
        if len(dims) not in (2, 3):
            s.reject("{} must have rank 2 or 3, and has rank {}", x, len(dims))
        shaped(s, [experts, dims[-1]], "the experts give the hidden size", biases[1])
        s.equals(tokens, product(dims[:-1]), "the router has a row for each token")

    def relate_widths(
        self, s: Solver, hidden: Size, counts: Sequence[Size], *by_row: Tensor | None
    ) -> None:
        """`counts` are one expert's weights in the first two layers. `by_row` go with the first."""
        width, inner = (divide_evenly(s, n, hidden, "an expert's weight count") for n in counts)
        reason = "the first layer gives {} numbers, and the second takes {}"
        s.require(any_of(width == inner, width == 2 * inner), reason, width, inner)
        for tensor in filter(None, by_row):
            s.equals(tensor.shape[1], width, "each row of the first layer has its own")

    def mixed(
        self, x: Array, router: Array, layers: list[_Layer], shares: Array | None = None
    ) -> Array:
        if self.sparse_mixer:
            raise KernelError("the kernel does not know the sparse mixer")
        best = np.argsort(-as_float(router), 1, kind="stable")[:, : self.chosen]
        shares = np.take_along_axis(
            softmax(as_float(router)) if shares is None else shares, best, 1
        )
        shares = shares / shares.sum(1, keepdims=True) if self.normalizes else shares
        tokens = as_float(x).reshape(len(router), x.shape[-1])
        y = np.zeros_like(tokens)
        for expert in np.unique(best):
            rows, slots = np.nonzero(best == expert)
            y[rows] += shares[rows, slots, None] * self._expert(tokens[rows], expert, layers)
        return y.reshape(x.shape).astype(x.dtype)

    def _expert(self, x: Array, expert: int, layers: list[_Layer]) -> Any:
        def through(layer: _Layer, rows: Array) -> Any:
            weights, biases = (None if part is None else part[expert] for part in layer)
            if weights is None:
                return None
            return added(rows @ as_float(weights).reshape(-1, rows.shape[1]).T, biases)

        gate, up = through(layers[0], x), through(layers[2], x)
        if self.fusion == 2:
            gate, up = np.split(gate, 2, 1)
        elif self.fusion or (up is None and isinstance(self.activation, SwiGLU)):
            gate, up = gate[:, ::2], gate[:, 1::2]
        if isinstance(self.activation, SwiGLU):
            return through(layers[1], self.activation.eval(gate, up))
        return through(layers[1], self.activation(gate) * (1 if up is None else up))


@dataclass(frozen=True)
class MixtureOfExperts(Experts):
    def rules(
        self, s: Solver, x: Tensor, router: Tensor, first: Tensor, first_bias: Tensor | None,
        second: Tensor, second_bias: Tensor | None, up: Tensor | None, up_bias: Tensor | None,
        y: Tensor,
    ) -> Rules:  # fmt: skip
        s.same_dtype(x, first, second, up)
        biases = first_bias, second_bias, up_bias
        yield from self.relate(s, x, router, (first, second, up), biases, y)
        hidden = x.shape[-1]  # older files have the two sizes of a matrix in the other order
        fits = any_of(first.shape[1] == hidden, first.shape[2] == hidden)
        s.require(fits, "{} must take the hidden size {}", first, hidden)
        counts = [product(s.shape(w, 3)[1:]) for w in (first, second)]
        self.relate_widths(s, hidden, counts, first_bias)

    def cost(
        self,
        x: Operand,
        router: Operand,
        first: Operand,
        first_bias: Operand | None,
        second: Operand,
        second_bias: Operand | None,
        up: Operand | None,
        *_: Operand,
    ) -> Size:
        each = total(product(w.shape[1:]) for w in (first, second, up) if w)
        return router.shape[0] * self.chosen * each

    def eval(self, x: Array, router: Array, *parts: Array | None) -> Array:
        return self.mixed(x, router, list(zip(parts[::2], parts[1::2])))


@dataclass(frozen=True)
class QuantizedMixtureOfExperts(Experts):
    """`parts` are three layers' weights, scales and biases, their zeros, and the mixing shares."""

    bits: tuple[int, ...] | None = (4, 4, 4)  # of each layer; None where weights are no integers

    def rules(self, s: Solver, x: Tensor, router: Tensor, parts: list[Tensor], y: Tensor) -> Rules:
        given = [*parts, *[None] * 9]
        yield from self.relate(s, x, router, given[0:9:3], given[2:9:3], y)
        if self.bits is not None and given[0] and given[3]:
            stored = zip(given[0:4:3], self.bits)
            counts = [product(s.shape(w, 3)[1:]) * 8 // bits for w, bits in stored if w]
            self.relate_widths(s, x.shape[-1], counts, *given[1:3])
            for part in filter(None, (*given[1:9:3], *given[9:12])):
                s.equals(part.shape[0], router.shape[1], "each expert has its scales and zeros")
            if given[4]:
                s.equals(given[4].shape[1], x.shape[-1], "each row of a layer has its scales")

    def cost(self, x: Operand, router: Operand, parts: list[Operand], y: Operand) -> Size | None:
        if self.bits is None:
            return None
        stored = zip(parts[0:9:3], self.bits)
        each = total(product(w.shape[1:]) * 8 // bits for w, bits in stored if w)
        return router.shape[0] * self.chosen * each

    def eval(self, x: Array, router: Array, *given: Array | None) -> Array:
        if self.bits is None:
            raise KernelError("the kernel knows only experts that are quantized to integers")
        parts = [*given, *[None] * 13]
        weights = map(_dequantized, parts[0:9:3], parts[1:9:3], parts[9:12], self.bits)
        return self.mixed(x, router, list(zip(weights, parts[2:9:3])), parts[12])


def _dequantized(
    packed: Array | None, scales: Array | None, zeros: Array | None, bits: int
) -> Array | None:
    if packed is None or scales is None:
        return None
    codes = codes_of(packed, bits).reshape(*scales.shape, -1)
    middle = 2 ** (bits - 1) if zeros is None else codes_of(zeros, bits)[..., : scales.shape[-1]]
    return np.asarray(
        (as_float(codes) - np.expand_dims(middle, -1)) * as_float(scales)[..., None], "f"
    )
