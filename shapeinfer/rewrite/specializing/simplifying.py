"""One walk over a solved graph, which rewrites each node by its facts."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from shapeinfer.dims import Kind, Symbol, product, same, symbols_of
from shapeinfer.graph import INT64, Array, Fact, Node, Op
from shapeinfer.graph.facts import pack
from shapeinfer.ops.casts import Cast, CastLike
from shapeinfer.ops.padding import Pad
from shapeinfer.ops.reshaping import Expand, Reshape, Tile
from shapeinfer.ops.slicing import Concat
from shapeinfer.ops.sources import Identity, ShapeOf, SizeOf
from shapeinfer.rewrite.formulas import Formulas
from shapeinfer.rewrite.patch import Patch, Ref
from shapeinfer.rewrite.recipes import Recipe, price
from shapeinfer.rewrite.specializing.purity import RESHAPING, is_pure, only_moves
from shapeinfer.rewrite.specializing.reshapes import targets
from shapeinfer.rewrite.specializing.sizing import Sizing
from shapeinfer.solution import Scope, Solution


def simplify(solution: Solution, allows: Callable[[Op], bool]) -> tuple[Patch, dict[str, Fact]]:
    """The patch, and the facts of the tensors by the names that they have in it."""
    patch, main = Patch(solution.graph), solution.main
    for name, constant in solution.fixed.items():
        patch.store(name, constant)
    formulas = Formulas(patch, {}, main.sizes, allows=allows)
    guards = {label for risk in solution.risks if risk.kind != "branch" for label in risk.nodes}
    demanding = {label for requirement in solution.requires for label in requirement.nodes}
    walk = _Walk(main, patch, _Context(Sizing(formulas), guards, demanding))
    for name in solution.inputs:
        formulas.reveal(name, solution.tensors[name].shape or ())
        formulas.reveal(name, walk.fact(name).shape or ())
    walk.run()
    return patch, walk.context.facts


@dataclass
class _Context:
    """What a graph's nodes can build on. A branch that is inlined shares that of its node."""

    sizing: Sizing
    guards: set[str]  # the nodes at risk: the facts hold only because they stop the other runs
    demanding: set[str]  # the nodes that impose a requirement
    results: ChainMap[Any, Sequence[Ref]] = field(default_factory=ChainMap)
    facts: dict[str, Fact] = field(default_factory=dict)
    reshaped: dict[Ref, Ref] = field(default_factory=dict)  # the tensor before all its reshapes
    checked: set[Ref] = field(default_factory=set)  # the next reshape of each must check its sizes

    def inside(self, patch: Patch, scope: Scope) -> _Context:
        formulas = Formulas(patch, {}, scope.sizes, self.sizing.formulas)
        sizing = Sizing(formulas, self.sizing)
        return replace(self, sizing=sizing, results=self.results.new_child())


class _Walk:
    def __init__(self, scope: Scope, patch: Patch, context: _Context) -> None:
        self.scope = scope
        self.patch = patch
        self.context = context
        self.sizing = context.sizing
        self._guarded: set[str] = set()  # the results of guards

    def fact(self, name: str) -> Fact:
        """An input's dims too are simplified, unlike in the report."""
        scope = self.scope
        if name not in scope:
            return Fact()
        is_input = scope.parent is None and name in scope.graph.inputs
        return scope.exact(name).map_sizes(scope.named) if is_input else scope[name]

    def run(self) -> None:
        graph, patch = self.scope.graph, self.patch
        for name in (*graph.inputs, *graph.constants):
            if (ref := patch.ref(name)) in patch.inputs or ref in patch.constants:
                self._note(name)
            if ref in patch.constants:
                self._share_constant(name)
            elif ref in patch.inputs:
                self.sizing.hold(ref, self.fact(name))
        for node in self.scope.nodes:
            self._node(node)
        for ref in () if patch.is_inlined else patch.outputs:
            if (now := patch.current(ref)) != (made := self.sizing.make(now)):
                patch.redirect_output(ref, made)

    def _note(self, name: str) -> None:
        ref, fact = self.patch.ref(name), self.fact(name)
        self.context.facts[ref] = fact
        if fact.value is None:
            self.sizing.reveal(self.patch.current(ref), fact)

    def _node(self, node: Node) -> None:
        outputs = list(filter(None, node.outputs))
        facts = list(map(self.fact, outputs))
        if is_guard := self._is_guard(node):
            self._guarded.update(outputs)
        if all(map(_is_constant, facts)) and not is_guard:
            self.patch.remove(node)
            for name, fact in zip(outputs, facts):
                self.patch.store(name, fact.value)
                self._share_constant(name)
        elif node in self.patch.bodies:
            self._control_flow(node)
        elif is_guard:
            self.patch.replace(node, inputs=list(map(self._read, node.inputs)))
            self._share(self.patch.now(node))
        elif all(map(_has_value, facts)):
            self.sizing.defer(self.patch, node, facts)
        elif source := self._idle(node):
            self.patch.redirect(outputs[0], source)
        else:
            self._compute(node)
        for name in outputs:
            self._note(name)

    def _is_guard(self, node: Node) -> bool:
        """Whether it is at risk, or gives a value that only a later risk has narrowed."""
        can_fail = not isinstance(node.op, Identity | ShapeOf | SizeOf)
        if can_fail and self.scope.label(node) in self.context.guards:
            return True
        values = ((self.scope.as_given(y), self.fact(y).value) for y in node.outputs if y)
        return any(now is not None and _of_data(given) - _of_data(now) for given, now in values)

    def _share_constant(self, name: str) -> None:
        if key := _value_key(self.fact(name)):
            (first,) = self.context.results.setdefault(key, [self.patch.ref(name)])
            if name not in self.scope.graph.outputs:
                self.patch.redirect(name, first)

    def _control_flow(self, node: Node) -> None:
        patch = self.patch
        # A branch that only a later risk has ruled out must still be taken, and fail.
        if (taken := self.scope.taken(node)) and node.inputs[0] not in self._guarded:
            _Walk(taken, patch.inline(node, taken.graph), self.context).run()
            return
        patch.replace(
            node, inputs=list(map(self._read, node.inputs[: len(patch.now(node).inputs)]))
        )
        for inner in () if taken else self.scope.inner(node):
            body = patch.inside(node, inner.graph)
            _Walk(inner, body, self.context.inside(body, inner)).run()
        used = [name for name in node.outputs if name in self._used]
        may_go = all(_has_value(self.fact(name)) for name in used) and not self._is_guard(node)
        nodes = 1 + sum(len(body.nodes) for body in patch.bodies[node]) if may_go else 0
        for name in used:
            self.sizing.bypass(patch.ref(name), self.fact(name), nodes)

    @cached_property
    def _used(self) -> set[str]:
        graph = self.scope.graph
        return {*graph.outputs, *(name for node in graph.nodes for name in node.inputs)} - {""}

    def _read(self, name: str) -> Ref:
        ref = self.patch.current(name)
        if self.sizing.is_deferred(ref) and _is_constant(fact := self.fact(name)):
            return self.patch.constant(fact.value)  # a branch knows more than the graph around it
        return self.sizing.make(ref)

    def _idle(self, node: Node) -> Ref | None:
        """The tensor that the node's result is, if the facts prove that it does nothing."""
        op, patch = node.op, self.patch
        if isinstance(op, Identity):
            return patch.current(node.inputs[0])
        if len(node.outputs) != 1 or not (only_moves(op) or isinstance(op, Cast | CastLike)):
            return None
        y = self.fact(node.outputs[0])
        if isinstance(op, Concat):
            parts = self._filled_parts(node, op)
            return patch.current(parts[0]) if len(parts) == 1 else None
        x, source = self.fact(node.inputs[0]), patch.current(node.inputs[0])
        if isinstance(op, Cast | CastLike):
            is_same = x.dtype is not None and y.dtype is not None and x.dtype == y.dtype
            return source if is_same and x.dtype.kind in "iubfO" else None  # type: ignore[union-attr]
        first = self.context.reshaped.get(source) if isinstance(op, RESHAPING) else None
        if first and _same_shape(self.context.facts[first], y):
            return first
        if not _same_shape(x, y):
            return None
        if isinstance(op, Pad):
            return source if self._pads_nothing(node) else None
        is_idle = isinstance(op, (*RESHAPING, Expand, Tile)) or self.scope.primitives(node) == [[]]
        return source if is_idle else None

    def _pads_nothing(self, node: Node) -> bool:
        pads = self.fact(node.inputs[1]) if isinstance(node.op, Pad) else Fact()
        return pads.value is not None and _is_constant(pads) and not pads.value.any()

    def _filled_parts(self, node: Node, op: Concat) -> list[str]:
        shapes = ((name, self.fact(name).shape) for name in node.inputs)
        parts = [name for name, shape in shapes if not (shape and same(shape[op.axis], 0))]
        return parts or [node.inputs[0]]

    def _compute(self, node: Node) -> None:
        op, patch, names = node.op, self.patch, node.inputs
        if isinstance(op, Concat):
            names = self._filled_parts(node, op)
        if isinstance(op, CastLike) and (cast := _as_cast(op, self.fact(node.outputs[0]))):
            patch.replace(node, cast)
            names = names[:1]
        # Padding that only the requirements make 0 leaves their check to the next reshape.
        if (isinstance(op, RESHAPING) and self._checks_sizes(node)) or self._pads_nothing(node):
            self.context.checked.add(patch.ref(node.outputs[0]))
        inputs = self._reshape(node) if type(op) is Reshape else None
        patch.replace(node, inputs=inputs or list(map(self._read, names)))
        now = patch.now(node)
        if isinstance(op, RESHAPING):
            source = patch.current(now.inputs[0])
            if (first := self.context.reshaped.get(source, source)) in self.context.facts:
                self.context.reshaped[patch.ref(node.outputs[0])] = first
        self._share(now)

    def _checks_sizes(self, node: Node) -> bool:
        """Whether a reshape, or one just before it, fits only at the sizes that are required."""
        context, source = self.context, self.patch.current(node.inputs[0])
        if self.scope.label(node) in context.demanding or source in context.checked:
            return True
        shapes: list[Any] = [self.fact(x).shape for x in (node.inputs[0], node.outputs[0])]
        is_known = all(dims is not None and all(d is not None for d in dims) for dims in shapes)
        return is_known and bool(context.demanding) and not same(*map(product, shapes))

    def _share(self, now: Node) -> None:
        """The reader gives one op object to nodes whose attributes all agree."""
        if not is_pure(now.op):
            return
        patch, context = self.patch, self.context
        op = id(now.op) if now.origin and not isinstance(now.op, Reshape) else now.op
        literals = patch.shared.literals
        facts = (literals[x].fact if x in literals else context.facts.get(x) for x in now.inputs)
        inputs = (_value_key(fact) or ref for ref, fact in zip(now.inputs, facts))
        key = op, tuple(map(bool, now.outputs)), *inputs
        own = list(map(patch.ref, now.outputs))
        for ref, first in zip(own, context.results.setdefault(key, own)):
            if ref:
                patch.redirect(ref, first)

    def _reshape(self, node: Node) -> list[Ref] | None:
        """Inputs that give the same result by fewer nodes, or else by a constant target."""
        patch, context, sizing = self.patch, self.context, self.sizing
        source, target = map(patch.current, node.inputs)
        result, first = self.fact(node.outputs[0]).shape, context.reshaped.get(source)
        is_constant = _is_constant(self.fact(node.inputs[1]))
        starts = [(first, context.facts[first].shape)] if first else []
        starts += [] if is_constant else [(source, self.fact(node.inputs[0]).shape)]
        if result is None or not starts:
            return None

        def cost(start: Ref, plan: Recipe, is_constant: bool) -> tuple[int, bool]:
            return price(plan) + (first is not None and start != first), not is_constant

        # A -1 would take up the elements that are left over at a size which the original refuses.
        is_checked = patch.ref(node.outputs[0]) in context.checked
        best, least = None, cost(source, sizing.recipe(target), is_constant)
        for start, shape in starts:
            for dims in targets(shape or (), result, self.scope.sizes):
                if is_checked and any(same(dim, -1) for dim in dims):
                    continue
                value = pack(dims, (len(dims),), INT64)
                plan = sizing.plan(value, INT64)
                if plan and (found := cost(start, plan, not value.dtype.hasobject)) < least:
                    best, least = (start, plan), found
                if least == (0, False):
                    break
        if best is None:
            return None
        patch.replace(node, Reshape())
        return [sizing.make(best[0]), sizing.formulas.recipes.make(best[1])]


def _as_cast(op: CastLike, result: Fact) -> Cast | None:
    cast = None if result.dtype is None else Cast(result.dtype, op.saturate)
    return cast if cast and cast.round_mode == op.round_mode else None


def _of_data(value: Array | None) -> set[Symbol]:
    elements = value.flat if value is not None and value.dtype.hasobject else ()
    return {s for e in elements for s in symbols_of(e) if s.kind in (Kind.DATA, Kind.VALUE)}


def _has_value(fact: Fact) -> bool:
    return fact.value is not None and fact.dtype is not None


def _is_constant(fact: Fact) -> bool:
    return fact.value is not None and not fact.value.dtype.hasobject


def _value_key(fact: Fact | None) -> tuple[Any, ...] | None:
    if fact is None or fact.value is None or fact.value.dtype.hasobject:
        return None
    return fact.value.dtype, fact.value.shape, fact.value.tobytes()


def _same_shape(a: Fact, b: Fact) -> bool:
    if a.shape is None or b.shape is None or len(a.shape) != len(b.shape):
        return False
    return all(x is not None and same(x, y) for x, y in zip(a.shape, b.shape))
