"""Deal the factors of a tensor out to the axes of a new shape, in order."""

from __future__ import annotations

import itertools
import math
import operator
from collections.abc import Sequence
from dataclasses import dataclass, replace

from shapeinfer.dims import Size, ceil_div, product, same
from shapeinfer.ops.reshaping import Expand, Tile
from shapeinfer.rewrite.dynamic.choices import Knob, Remedy, recent
from shapeinfer.rewrite.dynamic.layouts import Axis, Factor, quotient, without_seams
from shapeinfer.rewrite.dynamic.site import Site

_COMBINATIONS = 256
_UNEVEN = "the number of its elements is not known to stay the same"
_Places = list[tuple[int, int]]  # the new axes that get a piece, and the old size of each piece


@dataclass(eq=False)
class _Run:
    """A factor that covers the cumulative sizes from `start` to `end`."""

    factor: Factor
    start: int
    knobs: tuple[Knob, ...]

    @property
    def end(self) -> int:
        return self.start * self.factor.old

    def fused(self, after: _Run) -> _Run:
        a, b = self.factor, after.factor
        both = Factor(
            a.old * b.old, a.size * b.size, a.is_free or b.is_free, a.is_batch or b.is_batch
        )
        return _Run(both, self.start, recent((*self.knobs, *after.knobs)))


class Dealer:
    """Deals all factors but the hidden ones. `stated` is the node's target, where it has one."""

    def __init__(self, site: Site, olds: Sequence[Axis], stated: Sequence[Size] | None) -> None:
        self.site, self.olds = site, olds
        self.stated: Sequence[Size] = stated or [0] * len(olds)
        self.ends = list(itertools.accumulate((axis.old for axis in olds), operator.mul))
        self.knobs: list[list[Knob]] = [[] for _ in olds]
        self.pieces: list[list[Factor]] = [[] for _ in olds]

    def deal(self, source: Sequence[Axis]) -> list[Axis]:
        runs = self._runs(source)
        if self._is_one_window(runs):
            self.site.refuse("it makes a single window, which hides how several would be ordered")
        for run in runs:
            places = self._places(run)
            factors = [run.factor] if len(places) == 1 else self._split(run, places)
            self.site.progress += 1
            for (axis, _), factor in zip(places, factors):
                self.pieces[axis].append(factor)
                self.knobs[axis] += run.knobs
        return [self._axis(index) for index in range(len(self.olds))]

    def _runs(self, source: Sequence[Axis]) -> list[_Run]:
        runs: list[_Run] = []
        for axis in source:
            for factor in axis.factors:
                if factor.old != 1:
                    runs.append(_Run(factor, runs[-1].end if runs else 1, axis.knobs))
                    if runs[1:] and not factor.is_free and not runs[-2].factor.is_free:
                        runs[-2:] = [runs[-2].fused(runs[-1])]
        if (runs[-1].end if runs else 1) != (self.ends[-1] if self.ends else 1):
            self.site.refuse(_UNEVEN)
        # Where a new axis ends at no divisor of a factor, its neighbour must be read with it.
        while bad := [k for k, run in enumerate(runs) if not self._is_aligned(run)]:
            run = runs[bad[0]]
            first = bad[0] - any(end % run.start for end in self._cuts(run))
            runs[first : first + 2] = [runs[first].fused(runs[first + 1])]
        return runs

    def _cuts(self, run: _Run) -> list[int]:
        return [end for end in self.ends if run.start < end < run.end]

    def _is_aligned(self, run: _Run) -> bool:
        return not any(end % run.start or run.end % end for end in self._cuts(run))

    def _places(self, run: _Run) -> _Places:
        bounds = zip([1, *self.ends], self.ends)
        spans = ((min(end, run.end), max(start, run.start)) for start, end in bounds)
        return [(axis, top // bottom) for axis, (top, bottom) in enumerate(spans) if top > bottom]

    def _is_one_window(self, runs: list[_Run]) -> bool:
        """`[h, w]` as `[1, h, 1, w]` is a grid of windows that had only one."""
        axes = []
        for run in runs:
            if run.factor.is_free and not run.factor.is_batch and len(self._places(run)) == 1:
                axis, old = self._places(run)[0]
                if axis > 1 and self.olds[axis - 1].is_one and self.olds[axis].old == old:
                    axes.append(axis)
        if len(axes) < 2 or axes != list(range(axes[0], axes[-1] + 1, 2)):
            return False
        readers = self.site.readers(self.site.node.outputs[0])
        is_repeated = any(isinstance(node.op, Expand | Tile) for node in readers)
        return not is_repeated and not any(a.is_one for a in self.olds[axes[-1] + 1 :][:1])

    def _split(self, run: _Run, places: _Places) -> list[Factor]:
        factor, site, olds = run.factor, self.site, [old for _, old in places]
        if not factor.is_free:
            return [Factor(old, old) for old in olds]
        whole = Axis.of([factor], run.knobs)
        if factor.is_batch:
            site.refuse("it would split the rows of the batch", [whole])
        if factor.is_padded and factor.parts[-1].old < olds[-1]:
            filled = ceil_div(factor.size - factor.parts[-1].size, olds[-1]) * olds[-1]
            site.prefer(f"pad {run.start}", [whole], Remedy.WANTED, [site.space.axis(filled)])
        if 0 < factor.trimmed < olds[-1]:
            left = (factor.size + factor.trimmed) // olds[-1] * olds[-1]
            site.prefer(f"trim {run.start}", [whole], Remedy.WANTED, [site.space.axis(left)])
        if exact := self._as_stated(factor, places) or self._as_seen(factor, olds):
            return exact
        rest = [k for k, (axis, _) in enumerate(places) if same(self.stated[axis], -1)]
        ways = [rest[0], 0] if rest and rest[0] else [0, len(places) - 1]
        if self._mirrors_a_split(olds) and not rest:
            ways.reverse()
        free, knob = site.choose("split", [(way, Remedy.RESIZE) for way in ways])
        width = factor.old // olds[free]
        pieces = [Factor(old, old) for old in olds]
        pieces[free] = Factor(olds[free], quotient(factor.size, width), is_free=True)
        sizes = [piece.size for piece in pieces]
        site.doubt(f"{factor.size} was split into {olds}, which is read as {sizes}", [1])
        run.knobs = recent((knob, *run.knobs))
        return pieces

    def _mirrors_a_split(self, olds: list[int]) -> bool:
        """After `[n, window]`, the same axis as `[window, n]` is a grid of that size."""
        if len(olds) != 2 or min(olds) <= 2:  # `[n, 2]` merges patches
            return False
        splits = self.site.context.memo.setdefault("splits", {})
        splits.setdefault(tuple(olds), self.site.step.index)
        return bool(splits.get((olds[1], olds[0]), math.inf) < splits[tuple(olds)])

    def _as_stated(self, factor: Factor, places: _Places) -> list[Factor] | None:
        """The pieces, where the graph computes some of them from freed sizes."""
        space, stated = self.site.space, [self.stated[axis] for axis, _ in places]
        if not any(map(space.is_free, stated)):
            return None
        sizes: list[Size] = [
            size if space.is_free(size) and self.olds[axis].old == old else old
            for size, (axis, old) in zip(stated, places)
        ]
        for at in (k for k, size in enumerate(stated) if same(size, -1)):
            sizes[at] = quotient(factor.size, product(sizes[:at] + sizes[at + 1 :]))
        if not space.agree(product(sizes), factor.size):
            return None
        return [Factor(old, size, space.is_free(size)) for size, (_, old) in zip(sizes, places)]

    def _as_seen(self, factor: Factor, olds: list[int]) -> list[Factor] | None:
        """Known sizes whose product is the factor, such as the `h` and `w` of `h*w` tokens."""
        site = self.site
        known = [[a for a in site.seen(old)[::-1] if not a.has_batch] for old in olds]
        options = [[*axes, Axis.fixed(old)] for axes, old in zip(known, olds)]
        for axes in itertools.islice(itertools.product(*options), _COMBINATIONS):
            free = [axis for axis in axes if axis.is_free]
            is_telling = len(free) > 1 or any(a.size is b.size for a in free for b in site.axes())
            if is_telling and same(product(axis.size for axis in axes), factor.size):
                if len({axis.old for axis in free}) < len({axis.size for axis in free}):
                    sizes = [axis.size for axis in axes]
                    site.doubt(f"{factor.size} is split into {sizes}, whose order the file hides")
                return [Factor(axis.old, axis.size, axis.is_free) for axis in axes]
        return None

    def _axis(self, index: int) -> Axis:
        """The solver's formula for the old axis tells what its fixed factors are."""
        pieces, old = without_seams(self.pieces[index]), self.olds[index]
        free = [piece for piece in pieces if piece.is_free]
        if not free:
            return old.depending_on(*self.knobs[index])
        if len(pieces) == len(free) + 1 and not isinstance(old.size, int):
            left = quotient(old.size, product(self.site.space.was(piece.size) for piece in free))
            pieces = [piece if piece.is_free else replace(piece, size=left) for piece in pieces]
        return Axis.of(pieces, self.knobs[index])
