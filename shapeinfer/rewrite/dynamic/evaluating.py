"""Apply a step's rule, and complete its results with what holds for every op."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import replace

from shapeinfer.dims import Size, same, symbols_of
from shapeinfer.errors import KernelError
from shapeinfer.graph import Array, Fact, Node
from shapeinfer.graph.execute import run_node
from shapeinfer.graph.facts import pack
from shapeinfer.ops.casts import Cast
from shapeinfer.ops.elementwise import Elementwise
from shapeinfer.ops.random import Multinomial, Random, RandomLike
from shapeinfer.ops.sources import ShapeOf, SizeOf
from shapeinfer.rewrite.dynamic.layouts import Axes, Axis, Flow, knobs_of, quotient
from shapeinfer.rewrite.dynamic.site import Outcome, Site, Step, fixed_axes
from shapeinfer.solution.checking import Checker

FOLDED_DEPTH = 200  # nodes between a stored constant and a tensor that counts as one
FOLDED_ELEMENTS = 1 << 26
RANDOM_OPS = (Multinomial, Random, RandomLike)
_SOURCES_NAMED = 3


def lost(step: Step, inputs: list[Flow | None]) -> Outcome:
    return Outcome(inputs, [Flow(None, is_lost=True) for _ in step.writes])


def evaluated(site: Site) -> Outcome:
    step, flows = site.step, [flow for flow in site.inputs if flow]
    if any(flow.is_lost for flow in flows):
        return lost(step, site.inputs)
    is_sized = any(flow.is_sized for flow in flows)
    results = list(step.rule(site)) if site.is_reached or step.is_source else []
    results += [None] * (len(step.writes) - len(results))
    mixed_by = frozenset(site.mixed_by).union(*(flow.mixed_by for flow in flows))
    outputs = site.outcome.outputs
    for result, fact in zip(results, step.writes):
        if isinstance(result, Flow):
            outputs.append(result)
        else:
            axes = _completed(site, result, fact)
            outputs.append(Flow(axes, tally=site.tally, mixed_by=mixed_by | site.mixed_by))
            if fact and fact.dtype is not None and (fact.dtype.kind in "iu" or _casts(site)):
                _follow_indices(site, flows, outputs[-1])
    if not step.inner and not any(isinstance(result, Flow) for result in results):
        if is_sized or isinstance(site.op, ShapeOf | SizeOf):
            _follow_values(site, outputs)
        elif all(flow.load for flow in flows) and not any(flow.is_free for flow in outputs):
            _fold(site, flows, outputs)
    return site.outcome


def _casts(site: Site) -> bool:
    return isinstance(site.op, Cast) and site.op.dtype.kind == "f"


def _follow_indices(site: Site, flows: list[Flow], result: Flow) -> None:
    """Indices stay what they are as they are moved about and computed with."""
    if not isinstance(site.op, ShapeOf | SizeOf):
        sources = flows if isinstance(site.op, Elementwise) else flows[:1]
        result.among = site.among or next((f.among for f in sources if f.among), None)
        result.row_step = site.row_step or next((f.row_step for f in sources if f.row_step), None)


def _completed(site: Site, axes: Sequence[Axis] | None, fact: Fact | None) -> Axes | None:
    """Fixed axes get the formulas that the solver found, and freed ones are held against them."""
    olds = fixed_axes(site.space, site.scope, fact)
    if axes is None or fact is None:
        return olds
    if olds is None or len(olds) != len(axes):
        if any(axis.is_free for axis in axes):
            site.refuse("the shape of its result is unknown")
        return olds
    if len(rows := [axis for axis in axes if axis.has_batch]) > 1:
        site.mixes(rows, axes)
    return tuple(_held(site, axis, old) for axis, old in zip(axes, olds))


def _held(site: Site, axis: Axis, old: Axis) -> Axis:
    if not axis.is_free:
        return axis if same(axis.size, old.size) else old.depending_on(*axis.knobs)
    if axis.old != old.old:
        site.refuse(f"its result has the size {old.size}, which {axis.size} was not", [axis])
    free = [factor for factor in axis.factors if factor.is_free]
    if len(free) == 1 and free[0].is_batch and not isinstance(old.size, int):
        return replace(axis, size=quotient(old.size, free[0].old) * free[0].size)
    return axis


def _follow_values(site: Site, outputs: list[Flow]) -> None:
    if isinstance(site.op, ShapeOf | SizeOf):
        if not site.flow(0).is_free:
            return
        outputs[0].is_sized = True
    elif not all(flow.is_sized or flow.load or _is_known(site, p) for p, flow in _flows(site)):
        return
    facts: Sequence[Fact | None] = forward(site) or (None,) * len(outputs)
    for flow, fact in zip(outputs, facts):
        flow.is_sized = True
        flow.value = None if fact is None or flow.is_free else fact.value
        if flow.value is not None and not _mentions_freed(site, flow.value):
            flow.is_sized = False  # such as the channels, picked from a shape
            if not flow.value.dtype.hasobject:
                flow.load = flow.value.copy


def _flows(site: Site) -> list[tuple[int, Flow]]:
    return [(position, site.flow(position)) for position in site.present]


def _is_known(site: Site, position: int) -> bool:
    return site.fact(position).value is not None


def _mentions_freed(site: Site, value: Array) -> bool:
    """A float formula has no list of its symbols, and so counts."""
    plain = (e for e in value.ravel().tolist() if not isinstance(e, int | float))
    return any(
        not site.space.freed.keys().isdisjoint(symbols_of(e)) or not symbols_of(e) for e in plain
    )


def _fold(site: Site, flows: list[Flow], outputs: list[Flow]) -> None:
    depth = 1 + max((flow.depth for flow in flows), default=0)
    sizes = (math.prod(axis.old for axis in flow.axes or ()) for flow in outputs)
    if depth > FOLDED_DEPTH or isinstance(site.op, RANDOM_OPS) or sum(sizes) > FOLDED_ELEMENTS:
        return
    largest = sorted(flows, key=lambda flow: -math.prod(axis.old for axis in flow.axes or ()))
    sources = [name for flow in largest[:1] for name in flow.sources]
    results = functools.cache(functools.partial(_run, site.node, list(site.outcome.inputs)))
    for position, (name, flow) in enumerate(zip(site.node.outputs, outputs)):
        flow.load = functools.partial(_picked, results, position)
        flow.depth = depth
        own = [name] if site.step.shown is site.node else []
        flow.sources = tuple(dict.fromkeys([*sources[: _SOURCES_NAMED - 1], *own]))


def _picked(results: Callable[[], list[Array] | None], position: int) -> Array | None:
    values = results()
    return None if values is None else values[position]


def _run(node: Node, inputs: list[Flow | None]) -> list[Array] | None:
    values = [flow.load() if flow and flow.load else None for flow in inputs]
    if any(flow and value is None for flow, value in zip(inputs, values)):
        return None
    try:
        return run_node(node, values)
    except KernelError:
        return None


def forward(site: Site, values: dict[int, Sequence[Size]] | None = None) -> list[Fact] | None:
    """What the op's own rules make of the new operands; None if they pin a freed symbol."""
    facts = [
        _fact(site, p, (values or {}).get(p)) if f else None for p, f in enumerate(site.inputs)
    ]
    key = (site.op, site.scope, len(site.node.outputs), *map(_key, facts))
    try:
        hash(key)
    except TypeError:
        key = (site.node, *key[1:])
    memo = site.context.memo
    if key not in memo:
        checker = Checker(site.scope.checker.solver)
        results = checker.forward(site.node, facts)
        is_pinned = any(checker.solver.simplify(s.dim) is not s.dim for s in site.space.freed)
        memo[key] = None if is_pinned else results
    found: list[Fact] | None = memo[key]
    return found


def _fact(site: Site, position: int, elements: Sequence[Size] | None) -> Fact:
    old, flow = site.fact(position), site.flow(position)
    if elements is not None:
        shape = () if old.shape == () else (len(elements),)
        return Fact(old.dtype, shape, pack(elements, shape, old.dtype))
    if flow.axes is None or old.content or not (flow.is_free or flow.is_sized):
        return old
    return Fact(old.dtype, tuple(axis.size for axis in flow.axes), flow.value)


def _key(fact: Fact | None) -> object:
    if fact is None or fact.content:
        return fact
    value = fact.value
    elements = None if value is None else tuple(map(_identity, value.ravel().tolist()))
    return fact.dtype, fact.shape is None or tuple(map(_identity, fact.shape)), elements


def _identity(element: object) -> object:
    """`==` on formulas builds a condition, so they go by their serial numbers."""
    return ("formula", element.serial) if hasattr(element, "serial") else element


def results_like(site: Site, facts: Sequence[Fact]) -> list[Sequence[Axis] | None]:
    """Axes for shapes from `forward`: an operand's axis where the size is the same."""
    given = [axis for p in site.present for axis in site.flow(p).axes or () if axis.is_free]
    knobs = knobs_of(given)
    results: list[Sequence[Axis] | None] = []
    for fact, written in zip(facts, site.step.writes):
        if written is None or fact.shape is None:
            if written is not None and given:
                site.refuse("the shape of its result is unknown")
            results.append(None)
            continue
        axes = []
        for dim in fact.shape:
            twin = next((axis for axis in given if axis.size is dim), None)
            axes.append(twin or site.sized(1 if dim is None else dim).depending_on(*knobs))
        results.append(axes)
    return results
