"""Carry the freed sizes through the graph, and go back to an earlier choice where they clash."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from shapeinfer.dims import same
from shapeinfer.rewrite.dynamic.blaming import traced
from shapeinfer.rewrite.dynamic.choices import ClashError, Knob, Remark, Remedy
from shapeinfer.rewrite.dynamic.evaluating import evaluated, lost
from shapeinfer.rewrite.dynamic.layouts import Axis, Flow
from shapeinfer.rewrite.dynamic.sightings import Sightings
from shapeinfer.rewrite.dynamic.site import Outcome, Site, Step
from shapeinfer.rewrite.dynamic.space import Space

REPAIR_STEPS = 20_000  # nodes that are tried again to mend one clash
REPAIR_DEPTH = 2  # further choices that may change with the first
FAULTS = 12  # after which the search ends
_SIZES_TRIED = 6  # for one baked number


class Search:
    """`outcomes` has what each step decided, and `faults` what no choice could mend."""

    def __init__(self, space: Space, steps: list[Step]) -> None:
        self.space, self.steps = space, steps
        self.sightings = Sightings()
        self.choices: dict[Knob, Any] = {}
        self.conceded: set[tuple[int, str]] = set()
        self.memo: dict[Any, Any] = {}
        self.outcomes: list[Outcome] = []
        self.faults: list[Remark] = []
        self._budget = 0
        self._in_vain: set[tuple[Knob, Any]] = set()
        self._earliest = 0  # of the steps that changed since sizes were last noted
        while len(self.outcomes) < len(steps) and len(self.faults) < FAULTS:
            self._advance()

    def _advance(self) -> None:
        index = self._earliest = len(self.outcomes)
        self.outcomes.append(Outcome([]))
        while clash := self._evaluate(index):
            self._budget = REPAIR_STEPS // (1 + 10 * len(self.faults))
            if self._repair(index, clash, REPAIR_DEPTH if clash.fault else 0, frozenset()):
                continue
            if clash.fault:
                self.faults.append(traced(clash, index, self.steps, self.outcomes))
            if not clash.key:
                self.outcomes[index] = lost(self.steps[index], self._inputs(index))
                break
            self.conceded.add((index, clash.key))
        if self._earliest < index:
            self.sightings.forget_from(self._earliest)
        for step in range(self._earliest, index + 1):
            for flow in self.outcomes[step].outputs:
                self.sightings.note(step, flow.axes or ())

    def _inputs(self, index: int) -> list[Flow | None]:
        reads = self.steps[index].reads
        return [read and self.outcomes[read[0]].outputs[read[1]] for read in reads]

    def _evaluate(self, index: int) -> ClashError | None:
        try:
            self.outcomes[index] = evaluated(Site(self, self.steps[index], self._inputs(index)))
        except ClashError as clash:
            return clash.with_traceback(None)
        return None

    def _repair(self, index: int, clash: ClashError, depth: int, held: frozenset[Knob]) -> bool:
        """Change a choice so that all steps up to this one work, and this one gets further."""
        for levels in range(depth + 1):  # few changes before many
            for knob, value in self._alternatives(clash):
                mark = knob, _mark(value)
                if knob in held or self._budget <= 0 or (not clash.fault and mark in self._in_vain):
                    continue
                saved = self.outcomes.copy(), self.choices.copy(), self.conceded.copy()
                self.choices[knob] = value
                if self._replay(knob.step, index, clash, levels, held | {knob}):
                    self._earliest = min(self._earliest, knob.step)
                    return True
                self.outcomes, self.choices, self.conceded = saved
        return False

    def _replay(
        self, start: int, end: int, first: ClashError, depth: int, held: frozenset[Knob]
    ) -> bool:
        for index in range(start, end + 1):
            before = self.outcomes[index].inputs
            if start < index < end and all(a is b for a, b in zip(before, self._inputs(index))):
                continue
            self._budget -= 1
            while clash := self._evaluate(index):
                if index == end and clash.progress > first.progress:
                    return bool(first.fault or not clash.fault)
                if not first.fault:  # a matter of taste is not worth any other trouble
                    if index < end:
                        self._in_vain.update((k, _mark(self.choices[k])) for k in held)
                    return False
                if (depth or not clash.fault) and self._repair(
                    index, clash, max(depth - 1, 0), held
                ):
                    continue
                if clash.fault:
                    return False
                self.conceded.add((index, clash.key))
        return True

    def _alternatives(self, clash: ClashError) -> Iterator[tuple[Knob, Any]]:
        sized = [knob for knob in clash.knobs if not knob.options]
        wanted = [axis.settled() for axis in clash.wanted]
        wanted += [Axis.of([f]) for axis in wanted if axis.factors[1:] for f in axis.factors]
        if Remedy.WANTED in clash.remedies:
            for knob in sized:
                others = [a for a, b in zip(wanted, clash.wanted) if knob not in b.knobs]
                yield from self._sizes(knob, [*others, *wanted[len(clash.wanted) :]])
        for knob in clash.knobs:
            for option, remedy in enumerate(knob.options):
                if remedy & clash.remedies and option != self.choices.get(knob, 0):
                    yield knob, option
            if not knob.options and Remedy.RESIZE in clash.remedies:
                seen = self.sightings.before(len(self.steps), knob.old)[:_SIZES_TRIED]
                yield from self._sizes(knob, [Axis.fixed(knob.old), *seen])

    def _sizes(self, knob: Knob, axes: list[Axis]) -> Iterator[tuple[Knob, Axis]]:
        now = self.choices.get(knob)
        for axis in {axis.size: axis for axis in axes if axis.old == knob.old}.values():
            is_new = now is None or not same(now.size, axis.size)
            is_number = axis.is_free or isinstance(axis.size, int)
            if is_new and is_number and (knob.admits is None or knob.admits(axis)):
                yield knob, axis


def _mark(value: Any) -> Any:
    return value.size if isinstance(value, Axis) else value
