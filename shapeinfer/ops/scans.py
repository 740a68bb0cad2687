"""Loops over the slices of tensors, or over the members of sequences."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from shapeinfer.graph import Array, Fact, Graph, Op, SequenceOf
from shapeinfer.graph.execute import execute
from shapeinfer.solver import Rules, Solver, Tensor
from shapeinfer.solver.induction import Induction
from shapeinfer.solver.scopes import Body, current_fact, once_more_when_known


@dataclass(frozen=True)
class Scan(Op):
    """Takes (*states, *scanned, *others) and gives (*states, *stacked); the body takes slices.

    There is one entry of `input_axes` and `backward_inputs` for each scanned tensor, and one of
    `output_axes` and `backward_outputs` for each stacked one.
    """

    body: Graph
    states: int
    input_axes: tuple[int, ...]
    output_axes: tuple[int, ...]
    backward_inputs: tuple[bool, ...]
    backward_outputs: tuple[bool, ...]

    @property
    def scanned(self) -> slice:
        return slice(self.states, self.states + len(self.input_axes))

    def rules(self, s: Solver, args: list[Tensor], outputs: list[Tensor]) -> Rules:
        yield s.given([x.shape for x in args[self.scanned]])

        def solve() -> None:
            facts = [current_fact(x) for x in args[: self.scanned.stop]]
            for y, fact in zip(outputs, self.infer(s, facts, args[self.scanned.stop :])):
                s.equals(y, fact)

        yield from once_more_when_known(s, args, solve)

    def infer(self, s: Solver, facts: list[Fact], others: list[Tensor]) -> list[Fact]:
        lengths, slices = [], []
        for fact, axis in zip(facts[self.scanned], self.input_axes):
            dims = list(fact.shape or ())
            lengths.append(dims.pop(s.axis(axis, len(dims))))
            slices.append(Fact(fact.dtype, tuple(dims)))
            s.equals(lengths[-1], lengths[0], "the scanned tensors must be equally long")
        length: Any = lengths[0]
        loop = Induction(s, facts[: self.states])
        results = loop.solve(
            self.body, loop.index < length, lambda now: [*now, *slices, *others], slice(self.states)
        )
        loop.export(length)
        found = [loop.final(i, result, length) for i, result in enumerate(results[: self.states])]
        for result, axis in zip(results[self.states :], self.output_axes):
            if (stacked := loop.per_iteration(result)) is not None:
                stacked.insert(s.axis(axis, len(stacked) + 1), length)
            found.append(Fact(result.dtype, stacked if stacked is None else tuple(stacked)))
        return found

    def eval(self, *args: Any) -> tuple[Any, ...]:
        state, steps = list(args[: self.states]), []
        scanned = [
            np.moveaxis(x, axis, 0)[:: -1 if backward else 1]
            for x, axis, backward in zip(args[self.scanned], self.input_axes, self.backward_inputs)
        ]
        for slices in zip(*scanned, strict=True):
            inputs = [*state, *map(np.asarray, slices), *args[self.scanned.stop :]]
            results = execute(self.body, inputs)
            state = results[: self.states]
            steps.append(results[self.states :])
        stacked = [
            np.stack(parts[:: -1 if backward else 1], axis)
            for parts, axis, backward in zip(zip(*steps), self.output_axes, self.backward_outputs)
        ]
        return (*state, *stacked)


@dataclass(frozen=True)
class BatchedScan(Op):
    """A scan for each entry of a leading batch axis. Stacked results are padded past `lengths`."""

    scan: Scan

    def rules(
        self, s: Solver, lengths: Tensor | None, args: list[Tensor], outputs: list[Tensor]
    ) -> Rules:
        batched = args[: self.scan.scanned.stop]
        facts = yield s.given(batched)
        for x in batched:
            s.rank_at_least(x, 1)
            s.equals(x.shape[0], batched[0].shape[0], "the batch sizes must agree")
        entries = [Fact(fact.dtype, fact.shape[1:]) for fact in facts]
        for y, fact in zip(outputs, self.scan.infer(s, entries, args[len(batched) :])):
            shape = None if fact.shape is None else (batched[0].shape[0], *fact.shape)
            s.equals(y, Fact(fact.dtype, shape))

    def eval(self, lengths: Array | None, *args: Any) -> tuple[Any, ...]:
        scan, rows = self.scan, []
        batch, longest = args[scan.states].shape[:2]
        for entry in range(batch):
            length = longest if lengths is None else lengths[entry]
            states = [np.asarray(x[entry]) for x in args[: scan.states]]
            scanned = [x[entry, :length] for x in args[scan.scanned]]
            results = scan.eval(*states, *scanned, *args[scan.scanned.stop :])
            padded = [
                np.pad(y, [(0, longest - length)] + [(0, 0)] * (y.ndim - 1))
                for y in results[scan.states :]
            ]
            rows.append([*results[: scan.states], *padded])
        return tuple(map(np.stack, zip(*rows)))


@dataclass(frozen=True)
class SequenceMap(Op):
    """Of the first `mapped` inputs, the body gets one member of each sequence at a time."""

    body: Graph
    mapped: int

    def rules(self, s: Solver, args: list[Tensor], outputs: list[Tensor]) -> Rules:
        first, *_ = yield s.given(args[: self.mapped])
        if not isinstance(first.content, SequenceOf):
            s.reject("{} must be a sequence", args[0])
        length: Any = first.content.length
        body = Body(s, length >= 1)
        inputs: list[Tensor | Fact] = list(args)
        for position, x in enumerate(args[: self.mapped]):
            if isinstance(sequence := x.fact.content, SequenceOf):
                s.equals(sequence.length, length, "the sequences must be equally long")
                element = sequence.element
                dims = [body.solver.data_dim() if d is None else d for d in element.shape or ()]
                inputs[position] = Fact(element.dtype, element.shape and tuple(dims))
        results = body.solve(self.body, inputs, len(outputs))
        body.solved.trips = length
        body.export(length >= 1)
        for y, result in zip(outputs, results):
            element = Fact(result.dtype, result.shape)
            element = element.map_sizes(lambda dim: None if body.is_local(dim) else dim)
            s.equals(y.content, SequenceOf(length, element))

    def eval(self, *args: Any) -> tuple[Any, ...]:
        mapped, others = args[: self.mapped], args[self.mapped :]
        rows = [
            execute(self.body, [*(x[i] if isinstance(x, list) else x for x in mapped), *others])
            for i in range(len(args[0]))
        ]
        return tuple([row[i] for row in rows] for i in range(len(self.body.outputs)))
