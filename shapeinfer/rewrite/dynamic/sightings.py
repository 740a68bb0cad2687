"""The freed sizes that have turned up so far: what a baked number may stand for."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from shapeinfer.dims import Size
from shapeinfer.rewrite.dynamic.layouts import Axis


@dataclass
class _Sighting:
    axis: Axis
    step: int
    places: set[int] = field(default_factory=set)  # where it stood, counted from the last axis


class Sightings:
    def __init__(self) -> None:
        self._by_old: dict[int, dict[Size, _Sighting]] = {}
        self._fixed: dict[int, int] = {}  # the first step with an axis of each fixed size

    def note(self, step: int, axes: Sequence[Axis]) -> None:
        for place, axis in enumerate(axes, -len(axes)):
            if axis.is_free:
                self._sighting(step, axis).places.add(place)
                if len(axis.factors) > 1:
                    for factor in axis.factors:
                        if factor.is_free:
                            self._sighting(step, Axis.of([factor]))
            elif axis.old > 1:
                self._fixed.setdefault(axis.old, step)

    def _sighting(self, step: int, axis: Axis) -> _Sighting:
        known = self._by_old.setdefault(axis.old, {})
        if axis.size not in known:
            known[axis.size] = _Sighting(axis.settled(), step)
        return known[axis.size]

    def forget_from(self, step: int) -> None:
        for old, known in self._by_old.items():
            self._by_old[old] = {size: s for size, s in known.items() if s.step < step}
        self._fixed = {size: first for size, first in self._fixed.items() if first < step}

    def before(self, step: int, old: int) -> list[Axis]:
        return [s.axis for s in reversed(self._by_old.get(old, {}).values()) if s.step < step]

    def fixed_before(self, step: int) -> set[int]:
        return {size for size, first in self._fixed.items() if first < step}

    def stood_at(self, axis: Axis, place: int) -> bool:
        sighting = self._by_old.get(axis.old, {}).get(axis.size)
        return sighting is not None and place in sighting.places
