"""One node as a rule sees it: the operands' layouts, the choices, and what to change."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NoReturn, Protocol, TypeVar

from shapeinfer.dims import Size, same
from shapeinfer.graph import Array, Fact, Node, Op, SequenceOf
from shapeinfer.ops.reductions import Reduce
from shapeinfer.rewrite.dynamic.choices import ClashError, Knob, Remark, Remedy
from shapeinfer.rewrite.dynamic.editing import Edit
from shapeinfer.rewrite.dynamic.layouts import Axes, Axis, Flow, Tally, knobs_of
from shapeinfer.rewrite.dynamic.sightings import Sightings
from shapeinfer.rewrite.dynamic.space import Space
from shapeinfer.solution import Scope

_Option = TypeVar("_Option")
TO_THE_END = 2**63 - 1
ROWS_MEET, RANGE_SHARED = "rows meet", "range shared"


@dataclass(eq=False)
class Step:
    """A node; or the way into or out of a subgraph, and then `node` is its holder."""

    index: int
    scope: Scope
    node: Node
    rule: Callable[[Site], Sequence[Sequence[Axis] | Flow | None]]
    reads: list[tuple[int, int] | None]  # each operand's step and position there
    writes: list[Fact | None]  # the results in the fixed model
    shown: Node  # the node of the file: `node`, or the one that it helps to spell
    inner: Sequence[Scope] = ()
    is_source: bool = False  # its rule runs even where nothing freed reaches it


@dataclass(eq=False)
class Outcome:
    inputs: list[Flow | None]
    outputs: list[Flow] = field(default_factory=list)
    edits: list[tuple[str, Edit]] = field(default_factory=list)
    doubts: list[tuple[Remark, Knob | None]] = field(default_factory=list)
    toss_ups: list[tuple[Remark, Knob]] = field(default_factory=list)
    confirmed: list[Knob] = field(default_factory=list)
    matched: list[Knob] = field(default_factory=list)  # those that a freed length has confirmed


class Context(Protocol):
    space: Space
    sightings: Sightings
    choices: dict[Knob, Any]
    conceded: set[tuple[int, str]]
    memo: dict[Any, Any]


class Site:
    def __init__(self, context: Context, step: Step, inputs: list[Flow | None]) -> None:
        self.context, self.step, self.inputs = context, step, inputs
        self.node, self.scope, self.space = step.node, step.scope, context.space
        self.op: Any = step.node.op
        self.outcome = Outcome(list(inputs))
        self.progress = 0
        self.tally: Tally | None = None
        self.among: Axis | None = None
        self.row_step: Axis | None = None
        self.mixed_by: set[str] = set()

    # Operands

    def has(self, position: int) -> bool:
        return position < len(self.inputs) and self.inputs[position] is not None

    def flow(self, position: int) -> Flow:
        flow = self.inputs[position]
        assert flow is not None
        return flow

    @property
    def present(self) -> list[int]:
        return [position for position, flow in enumerate(self.inputs) if flow is not None]

    @property
    def is_reached(self) -> bool:
        """Whether a freed size or an open choice has a part in an operand."""
        return any(
            flow.is_sized
            or any((flow.tally, flow.among, flow.row_step))
            or any(axis.is_free or axis.knobs for axis in flow.axes or ())
            for flow in self.inputs
            if flow
        )

    def axes(self, position: int = 0) -> Axes:
        if (axes := self.flow(position).axes) is None:
            self.refuse(f"the rank of {self.node.inputs[position]} is unknown")
        return axes

    def fact(self, position: int) -> Fact:
        return self.scope.exact(self.node.inputs[position])

    def old_axes(self, output: int = 0) -> list[Axis]:
        """A result as it is in the fixed model."""
        if (axes := fixed_axes(self.space, self.scope, self.step.writes[output])) is None:
            self.refuse("the rank of its result is unknown")
        return list(axes)

    def elements(self, position: int) -> list[Size] | None:
        """A small operand's elements: in the new model, or else in the fixed one."""
        value = self.flow(position).value
        value = self.fact(position).value if value is None else value
        return None if value is None else list(value.ravel().tolist())

    def is_as_read(self, position: int) -> bool:
        """Whether `elements` gives what the new model computes, if the operand is left alone."""
        flow = self.flow(position)
        return not flow.is_sized or flow.value is not None

    def integers(self, position: int) -> list[int]:
        elements = self.elements(position)
        if elements is None or not all(isinstance(element, int) for element in elements):
            self.refuse(f"only a run can tell {self.node.inputs[position]}")
        return [self.space.old(element) for element in elements]

    def constant(self, position: int) -> Array | None:
        """The operand, if no input has a part in it."""
        load = self.flow(position).load
        return load() if load else None

    def readers(self, name: str) -> list[Node]:
        key = ("readers", self.scope)
        if key not in self.context.memo:
            self.context.memo[key] = readers = dict[str, list[Node]]()
            for node in self.scope.nodes:
                for read in node.inputs:
                    readers.setdefault(read, []).append(node)
        found: list[Node] = self.context.memo[key].get(name, [])
        return found

    def seen(self, old: int) -> list[Axis]:
        """The freed sizes before this node that had this value, the latest first."""
        return self.context.sightings.before(self.step.index, old)

    def sized(self, size: Size) -> Axis:
        """The axis that a formula of freed symbols most likely measures."""
        plain = self.space.axis(size)
        known = self.seen(plain.old) if plain.is_free else []
        return next((axis for axis in known if axis.size is plain.size), plain)

    # Choices

    def choose(self, key: str, options: Sequence[tuple[_Option, Remedy]]) -> tuple[_Option, Knob]:
        """The first option, until the search picks another."""
        knob = Knob(self.step.index, key, tuple(remedy for _, remedy in options))
        return options[min(self.context.choices.get(knob, 0), len(options) - 1)][0], knob

    def is_revised(self, axis: Axis) -> bool:
        """Whether the search has turned down the natural option of a choice behind the axis."""
        return any(knob.options and self.context.choices.get(knob) for knob in axis.knobs)

    def size(self, key: str, default: Axis, admits: Callable[[Axis], bool] | None = None) -> Axis:
        """What a baked number stands for. The choice is the result's first knob."""
        knob = Knob(self.step.index, key, old=default.old, admits=admits)
        chosen: Axis = self.context.choices.get(knob, default)
        return chosen.settled().depending_on(knob)

    # Clashes

    def names(self, positions: Iterable[int] = ()) -> tuple[str, ...]:
        """These operands' constants, and the node."""
        flows = (self.inputs[p] for p in positions if p < len(self.inputs))
        sources = (name for flow in flows if flow for name in flow.sources)
        return (*dict.fromkeys(sources), self.step.shown.label)

    def refuse(
        self,
        why: str,
        axes: Sequence[Axis] = (),
        blame: Sequence[int] = (),
        remedies: Remedy = Remedy.ANY,
    ) -> NoReturn:
        axes = axes or [axis for flow in self.inputs if flow for axis in flow.axes or ()]
        fault = Remark(f"{self.step.shown.kind}: {why}", self.names(blame))
        raise ClashError(fault, knobs_of(axes), self.progress, remedies, axes, "", blame)

    def protest(self, key: str, why: str, axes: Sequence[Axis], blame: Sequence[int]) -> None:
        """A refusal after which the rule can go on, so that the other faults are found too."""
        if (self.step.index, key) not in self.context.conceded:
            fault = Remark(f"{self.step.shown.kind}: {why}", self.names(blame))
            raise ClashError(fault, knobs_of(axes), self.progress, Remedy.ANY, axes, key, blame)
        self.progress += 1

    def prefer(
        self, key: str, axes: Sequence[Axis], remedies: Remedy, wanted: Sequence[Axis] = ()
    ) -> None:
        """Returns once the search has found that no earlier choice avoids what comes next."""
        if (knobs := knobs_of(axes)) and (self.step.index, key) not in self.context.conceded:
            raise ClashError(None, knobs, self.progress, remedies, wanted or axes, key)

    def rigid(self, axes: Iterable[Axis], why: str, blame: Sequence[int] = ()) -> None:
        """These axes cannot change."""
        for axis in axes:
            if axis.is_free:
                self.refuse(why.format(size=axis.size, old=axis.old), [axis], blame)
            self.outcome.confirmed += axis.knobs
            self.progress += 1

    def mixes(self, mixed: Sequence[Axis], kept: Sequence[Axis] = ()) -> None:
        """Elements along the `mixed` axes meet. `kept` are the operand's other axes."""
        for axis in mixed:
            if not axis.has_batch:
                continue
            is_hidden = any(factor.is_batch and factor.old == 1 for factor in axis.factors)
            is_total = isinstance(self.op, Reduce) and all(other.is_one for other in kept)
            if is_hidden and not axis.is_batch and (self.is_revised(axis) or not is_total):
                self.refuse("it would mix the rows of the batch", [axis])
            self.prefer("mixing", [axis], Remedy.OWN_AXIS | Remedy.RESIZE)
            self.mixed_by.add(ROWS_MEET)
            self.doubt(
                f"{self.step.shown.kind} mixes the rows of the batch, as it did: "
                "a row's result depends on the other rows"
            )
        self.progress += 1

    def shares_range(self) -> None:
        if self.flow(0).has_batch:
            self.mixed_by.add(RANGE_SHARED)
            self.doubt(
                "dynamic quantisation takes one range for all rows of the batch, as it did: "
                "a row's result depends a little on the other rows"
            )

    # Results

    def doubt(self, message: str, blame: Iterable[int] = (), unless: Knob | None = None) -> None:
        """With `unless`, the doubt lapses if a later node bears that choice out."""
        self.outcome.doubts.append((Remark(message, self.names(blame)), unless))

    def toss_up(self, why: str) -> Knob:
        """A reading no likelier than another: a fault, unless a later node bears out the knob."""
        knob = Knob(self.step.index, "toss-up", (Remedy(0),))
        self.outcome.toss_ups.append((Remark(f"{self.step.shown.kind}: {why}", self.names()), knob))
        return knob

    def edit(self, what: str, edit: Edit) -> None:
        if self.step.shown is not self.node:
            self.refuse(f"it holds a size that cannot be rewritten ({what})")
        self.outcome.edits.append((f"{self.node.kind}: {what}", edit))

    def set_op(self, what: str, op: Op) -> None:
        self.edit(what, lambda editor: editor.become(op, *editor.inputs))

    def set_sizes(self, position: int, what: str, sizes: Sequence[Size]) -> None:
        """Give a small integer operand these elements, unless it has them."""
        now = self.elements(position) if self.has(position) and self.is_as_read(position) else None
        if now is None or len(now) != len(sizes) or not all(map(same, now, sizes)):
            self.edit(f"{what} {shown(sizes)}", lambda editor: editor.set_sizes(position, sizes))


def shown(sizes: Iterable[Size | Axis]) -> str:
    texts = (str(size.size if isinstance(size, Axis) else size) for size in sizes)
    return f"[{', '.join('end' if text == str(TO_THE_END) else text for text in texts)}]"


def fixed_axes(space: Space, scope: Scope, fact: Fact | None) -> Axes | None:
    if fact is not None and isinstance(fact.content, SequenceOf):
        fact = fact.content.element
    if fact is None or fact.shape is None:
        return None
    return tuple(
        space.fixed(scope.sizes.symbol("?").dim if dim is None else dim) for dim in fact.shape
    )
