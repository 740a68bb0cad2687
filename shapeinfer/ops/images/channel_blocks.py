"""Images whose channels are laid out in blocks of the processor's size."""

from __future__ import annotations

from dataclasses import dataclass

from shapeinfer.dims import choose
from shapeinfer.graph import Op
from shapeinfer.solver import Rules, Solver, Tensor

_WIDEST_BLOCK = 16


@dataclass(frozen=True)
class BlockChannels(Op):
    """Pads the channels to whole blocks. Their size is the processor's, so there is no kernel."""

    def rules(self, s: Solver, x: Tensor, y: Tensor) -> Rules:
        s.same_dtype(x, y)
        s.equals(y.rank, x.rank)
        s.rank_at_least(x, 2)
        batch, channels, *sizes = yield s.given(x.shape)
        padded = choose(channels % _WIDEST_BLOCK == 0, channels, s.unknown())
        s.equals(y.shape, [batch, padded, *sizes])


@dataclass(frozen=True)
class UnblockChannels(Op):
    """Drops the channels that only fill a block."""

    channels: int

    def rules(self, s: Solver, x: Tensor, y: Tensor) -> Rules:
        s.same_dtype(x, y)
        s.equals(y.rank, x.rank)
        s.rank_at_least(x, 2)
        batch, _, *sizes = yield s.given(x.shape)
        s.equals(y.shape, [batch, self.channels, *sizes])


@dataclass(frozen=True)
class UpsampleBlocked(Op):
    factors: tuple[int, ...]

    def rules(self, s: Solver, x: Tensor, y: Tensor) -> None:
        s.same_dtype(x, y)
        dims = s.shape(x, len(self.factors))
        s.equals(y.shape, [size * factor for size, factor in zip(dims, self.factors)])
