"""Compute the nodes that read only constants, and store the results that are worth their bytes."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from shapeinfer.errors import KernelError
from shapeinfer.graph import Array, Constant, Fact, Graph, Node, Op
from shapeinfer.graph.execute import run_node
from shapeinfer.graph.facts import is_followed
from shapeinfer.ops.bodies import graphs_in, own_inputs
from shapeinfer.ops.casts import Cast
from shapeinfer.ops.images.resizing import Resize
from shapeinfer.ops.sources import Const, Range
from shapeinfer.rewrite.patch import Patch
from shapeinfer.rewrite.specializing import purity

FREE_BYTES = 8 * 2**10  # a result may always add this much to the file
SPARE_BYTES = 128 * 2**10  # larger ones together may add this much,
SPARE_SHARE = 1 / 8  # and this share of the weights
MOST_ELEMENTS = 2**25  # of a result, also one on the way to a smaller one


def bytes_of(tensor: Constant | Array) -> int:
    return math.prod(tensor.shape) * tensor.dtype.itemsize


@dataclass
class _Value:
    array: Array
    saving: float  # the bytes of the constants that go, once this is stored


def folded(
    graph: Graph, facts: Mapping[str, Fact], pinned: Container[Constant]
) -> tuple[Graph, bool]:
    """The graph, which is a patched one, and whether inference may now know more of it.

    `facts` gives the sizes of results before they are computed. `pinned` weights stay unread.
    """
    graphs = list(graphs_in(graph))
    nodes = [node for each in graphs for node in each.nodes]
    stored = {"", *(name for each in graphs for name in each.constants)}
    stored.update(node.outputs[0] for node in nodes if isinstance(node.op, Const))
    if not any(stored.issuperset(node.inputs) and purity.is_pure(node.op) for node in nodes):
        return graph, False
    folding = _Folding(graph, facts, pinned)
    return folding.run().apply(), folding.tells_more


class _Folding:
    def __init__(self, graph: Graph, facts: Mapping[str, Fact], pinned: Container[Constant]):
        self.patch = Patch(graph)
        self.tells_more = False
        self._facts = facts
        self._nodes = {
            part.now(node): (part, node) for part in self.patch.walk() for node in part.nodes
        }
        stored: dict[str, Constant] = {**self.patch.shared.literals}
        for part in self.patch.walk():
            stored.update(part.constants.items())
        stored |= {n.outputs[0]: n.op.constant for n in self._nodes if isinstance(n.op, Const)}
        self._spare = SPARE_BYTES + SPARE_SHARE * sum(map(bytes_of, stored.values()))
        self._stored = {name: c for name, c in stored.items() if c not in pinned}
        self._producers = {name: node for node in self._nodes for name in node.outputs if name}
        self._readers: dict[str, list[Node]] = defaultdict(list)
        for node in self._nodes:
            for name in filter(None, node.inputs):
                self._readers[name].append(node)
        self._outputs = {name for each in graphs_in(graph) for name in each.outputs}
        self._touchy = self._before_jumps()
        self._values: dict[str, _Value] = {}
        self._computed: dict[Node, None] = {}

    def run(self) -> Patch:
        candidates = self._candidates()
        for node in candidates:
            self._compute(node, candidates)
        needed = set(self._outputs)
        needed.update(x for node in self._nodes if node not in self._computed for x in node.inputs)
        # Smaller results get the spare bytes first. What stays needs its own inputs.
        decided: set[Node] = set()
        while wave := [n for n in self._computed if n not in decided and needed & {*n.outputs}]:
            for node in sorted(wave, key=self._growth):
                decided.add(node)
                if not self._store(node):
                    needed.update(node.inputs)
        return self.patch

    def _candidates(self) -> dict[Node, None]:
        known, found = {"", *self._stored}, dict[Node, None]()
        for node in self._nodes:
            if known.issuperset(node.inputs) and self._may_compute(node):
                found[node] = None
                known.update(node.outputs)
        return found

    def _may_compute(self, node: Node) -> bool:
        if not purity.is_pure(node.op):
            return False
        for name in filter(None, node.outputs):
            fact = self._facts.get(name)
            if fact is None or fact.dtype is None or fact.shape is None or fact.dtype.hasobject:
                return False
            dims = [dim for dim in fact.shape if isinstance(dim, int)]
            is_sized = len(dims) == len(fact.shape) or isinstance(node.op, purity.SELECTING)
            if not is_sized or math.prod(dims) > MOST_ELEMENTS:
                return False
            is_checked_later = isinstance(node.op, Range)
            if name in self._touchy and not (
                purity.is_exact(node.op, fact.dtype) or is_checked_later
            ):
                return False
        return True

    def _before_jumps(self) -> set[str]:
        """The floats whose last bit can decide an index or a mask: the runtime must round them."""
        pending = [x for node in self._nodes if purity.jumps(node.op) for x in node.inputs]
        for node in self._nodes:
            if own_inputs(node.op):  # what a body does with them is not followed
                pending += node.inputs
        pending += (name for part in self.patch.walk() if part.parent for name in part.outputs)
        touchy: set[str] = set()
        while pending:
            name = pending.pop()
            if name not in touchy and not purity.is_integral(self._facts.get(name, Fact()).dtype):
                touchy.add(name)
                if (maker := self._producers.get(name)) and purity.keeps_ties(maker.op):
                    pending += maker.inputs
        return touchy

    def _compute(self, node: Node, candidates: Container[Node]) -> None:
        inputs = [self._value(name) for name in node.inputs]
        if any(name and value is None for name, value in zip(node.inputs, inputs)):
            return
        arrays = [value.array if value else None for value in inputs]
        if not _is_undisputed(node.op, arrays):
            return
        try:
            results = {n: np.asarray(y) for n, y in zip(node.outputs, run_node(node, arrays)) if n}
        except KernelError:
            return
        if self._must_be_exact(node) and node.op.is_disputed(*node.op.arity.padded(arrays)):
            return
        if not all(_fits(y, self._facts[name]) for name, y in results.items()):
            return
        saving = 0.0
        for name, value in zip(node.inputs, inputs):
            readers = self._readers[name]
            if value and name not in self._outputs and all(r in candidates for r in readers):
                saving += value.saving / len(readers)
        self._values |= {n: _Value(y, saving / len(results)) for n, y in results.items()}
        self._computed[node] = None

    def _must_be_exact(self, node: Node) -> bool:
        """The errors of a Range add up over its length."""
        outputs = filter(None, node.outputs)
        return isinstance(node.op, Range) or any(
            name in self._touchy or purity.is_integral(self._facts[name].dtype) for name in outputs
        )

    def _value(self, name: str) -> _Value | None:
        """None where absent, and where the bytes are."""
        array = self._stored[name].load() if name in self._stored else None
        return self._values.get(name) if array is None else _Value(array, bytes_of(array))

    def _growth(self, node: Node) -> float:
        values = (self._values[name] for name in node.outputs if name)
        return sum(bytes_of(value.array) - value.saving for value in values)

    def _store(self, node: Node) -> bool:
        if (growth := self._growth(node)) > FREE_BYTES:
            if growth > self._spare:
                return False
            self._spare -= growth
        part, original = self._nodes[node]
        part.remove(original)
        for name in filter(None, node.outputs):
            part.store(name, array := self._values[name].array)
            is_sized = self._facts[name].shape is not None and not isinstance(
                node.op, purity.SELECTING
            )
            self.tells_more |= not is_sized or is_followed(array.dtype, array.shape)
        return True


def _fits(array: Array, fact: Fact) -> bool:
    dims = zip(fact.shape or (), array.shape)
    agree = all(dim == size for dim, size in dims if isinstance(dim, int))
    return agree and (array.dtype, array.ndim) == (fact.dtype, fact.rank)


def _is_undisputed(op: Op, inputs: Sequence[Array | None]) -> bool:
    """False where the spec leaves the result open, or runtimes are known to differ."""
    arrays = [x for x in inputs if x is not None]
    if purity.only_moves(op):
        return True
    if any(x.dtype.hasobject or not x.size for x in arrays if not isinstance(op, Resize)):
        return False
    floats = [x for x in arrays if not purity.is_integral(x.dtype)]
    if any((x != x).any() for x in floats):
        return False
    if isinstance(op, Cast) and floats and op.dtype.kind != "b" and op.dtype.kind != "f":
        if op.dtype.kind not in "iu":
            return op.dtype.itemsize > 1
        limits = np.iinfo(op.dtype)
        return bool(limits.min <= float(floats[0].min()) and float(floats[0].max()) < limits.max)
    if isinstance(op, Resize):
        way = op.sampling
        is_smooth = way.mode != "nearest" and not (way.antialias or way.crops or op.aspect)
        return is_smooth and arrays[0].dtype.kind == "f"
    return True
