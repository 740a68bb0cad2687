"""Changes to a graph, noted aside and then applied at once."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, overload

from shapeinfer.graph import Constant, Declared, Graph, Node, Op
from shapeinfer.ops.bodies import bodies_of, own_inputs
from shapeinfer.rewrite.applying import applied
from shapeinfer.rewrite.names import Namer

if TYPE_CHECKING:
    from shapeinfer.solution import Scope


class Ref(str):
    """A tensor's name that means the same in every subgraph of a patch."""

    __slots__ = ()


_ABSENT = Ref("")


@dataclass
class Shared:
    """What the patches of a graph and of its subgraphs have in common."""

    names: Namer = field(default_factory=lambda: Namer([""]))
    homes: dict[str, Patch] = field(default_factory=dict)  # literals have none
    redirects: dict[str, Ref] = field(default_factory=dict)
    literals: dict[str, Constant] = field(default_factory=dict)  # each graph gets its own copy
    made: dict[tuple[Any, ...], Ref] = field(default_factory=dict)


class Patch:
    """The changes to one graph, which itself stays as it is. Subgraphs have patches of their own.

    Methods take the graph's own names and any `Ref` of this graph or of one around it. An input
    may also be None where absent, or an array or a `Constant`.
    """

    def __init__(self, graph: Graph, parent: Patch | None = None, captured: Sequence[Ref] = ()):
        self.graph = graph
        self.parent = parent
        self.shared: Shared = parent.shared if parent else Shared()
        self.is_inlined = False
        own = list(graph.inputs)[: len(graph.inputs) - len(captured)]
        self._refs = {"": _ABSENT, **dict(zip(list(graph.inputs)[len(own) :], captured))}
        self.inputs = {self._adopt(name): graph.inputs[name] for name in own}
        self.constants: dict[Ref, Constant] = {}
        for name, constant in graph.constants.items():
            if graph.is_unnamed(name):
                self._refs[name] = self._literal(constant)
            else:
                self.constants[self._adopt(name)] = constant
        for name in graph.computed():
            self._adopt(name)
        self.outputs = [self.ref(name) for name in graph.outputs]
        self.results: dict[Ref, Ref] = {}  # what stands behind an output, if not itself
        self.stored = {self.ref(n): t for n, t in graph.stored.items() if n in self._refs}
        self.added: list[Node] = []
        # Each of the graph's nodes: what it is now, or the subgraph that stands in its place.
        self.nodes: dict[Node, Node | Patch] = {}
        self.bodies: dict[Node, dict[Graph, Patch]] = {}
        for node in graph.sorted_nodes():
            inputs = list(map(self.ref, node.inputs))
            if counts := own_inputs(node.op):
                inputs, outer = inputs[: counts[0]], inputs[counts[0] :]
                self.bodies[node] = {b: Patch(b, self, outer) for b in bodies_of(node.op).values()}
            self.nodes[node] = replace(node, inputs=inputs, outputs=[*map(self.ref, node.outputs)])

    def inside(self, node: Node, body: Graph) -> Patch:
        """The patch of a branch or of a loop's body."""
        return self.bodies[node][body]

    def of(self, scope: Scope) -> Patch:
        """The patch of any scope of the graph's solution, but for the body of a function."""
        if scope.parent is None or scope.holder is None:
            return self.parent.of(scope) if self.parent else self
        return self.of(scope.parent).inside(scope.holder, scope.graph)

    def walk(self) -> Iterator[Patch]:
        yield self
        for bodies in self.bodies.values():
            for body in bodies.values():
                yield from body.walk()

    @property
    def host(self) -> Patch:
        """The patch of the graph that this one's nodes end up in."""
        return self.parent.host if self.parent and self.is_inlined else self

    @property
    def depth(self) -> int:
        return self.parent.depth + 1 if self.parent else 0

    def ref(self, given: Any) -> Ref:
        if isinstance(given, Ref):
            return given
        if isinstance(given, str):
            return self._refs[given]
        return _ABSENT if given is None else self.constant(given)

    def current(self, given: Any) -> Ref:
        """The tensor that its readers read now."""
        ref, redirects = self.ref(given), self.shared.redirects
        while ref in redirects:
            ref = redirects[ref]
        return ref

    def now(self, node: Node) -> Node:
        """A node of the graph with the changes so far, and `Ref`s for names."""
        now = self.nodes[node]
        assert isinstance(now, Node)
        return now

    def constant(self, value: Any) -> Ref:
        """A small constant without a name of its own."""
        if isinstance(value, Constant):
            return self._literal(value)
        constant = Constant.of(value)
        array = constant.load()
        assert array is not None
        key = array.dtype, array.shape, (*array.flat,) if array.dtype.hasobject else array.tobytes()
        if key not in self.shared.made:
            self.shared.made[key] = self._literal(constant)
        return self.shared.made[key]

    def store(self, name: str, value: Any) -> None:
        """Give a value to a constant, to an input or to the output of a removed node."""
        ref = self.ref(name)
        home = self.shared.homes[ref]
        home.inputs.pop(ref, None)
        home.constants[ref] = value if isinstance(value, Constant) else Constant.of(value)

    @overload
    def add(self, op: Op, inputs: Sequence[Any], outputs: str = "", name: str = "") -> Ref: ...
    @overload
    def add(
        self, op: Op, inputs: Sequence[Any], outputs: list[str] | int, name: str = ""
    ) -> list[Ref]: ...
    def add(
        self, op: Op, inputs: Sequence[Any], outputs: str | list[str] | int = "", name: str = ""
    ) -> Ref | list[Ref]:
        """Add a node. Its outputs are new tensors, or else those of a removed node."""
        wanted = [""] * outputs if isinstance(outputs, int) else outputs
        refs = [
            self._output(given or Ref(""), op.name.lower())
            for given in ([wanted] if isinstance(wanted, str) else wanted)
        ]
        self.added.append(Node(op, list(map(self.ref, inputs)), refs, name))
        return refs[0] if isinstance(outputs, str) else refs

    def once(self, op: Op, inputs: Sequence[Any]) -> Ref:
        """The result of a pure op, added once, to the outermost graph that has its inputs."""
        refs, shared = list(map(self.current, inputs)), self.shared
        if (key := (op, *refs)) not in shared.made:
            homes = (shared.homes[ref].host for ref in refs if ref in shared.homes)
            home = max(homes, key=lambda patch: patch.depth, default=self._root)
            shared.made[key] = home.add(op, refs)
        return shared.made[key]

    def replace(
        self, node: Node, op: Op | None = None, inputs: Sequence[Any] | None = None
    ) -> None:
        """Give a node another op, or other inputs. Those of a branch or loop lack the captures."""
        now = self.now(node)
        if op is not None and op != now.op:
            now.op, now.kind, now.signature, now.origin = op, "", None, None
        if inputs is not None:
            now.signature = now.signature if len(inputs) == len(now.inputs) else None
            now.inputs = list(map(self.ref, inputs))

    def remove(self, node: Node) -> None:
        """Those of its outputs that are still read must be stored, redirected or made anew."""
        del self.nodes[node]

    def redirect(self, old: str, new: Any) -> None:
        """Let whatever reads `old` read `new`. The model's outputs keep their names."""
        if (target := self.current(new)) != self.ref(old):
            self.shared.redirects[self.ref(old)] = target

    def redirect_output(self, old: str, new: Any) -> None:
        """The same for this graph's outputs alone: `new` may be computed from `old`."""
        self.results[self.ref(old)] = self.ref(new)

    def inline(self, node: Node, body: Graph) -> Patch:
        """Put one branch in the place of its node."""
        self.nodes[node] = inner = self.inside(node, body)
        inner.is_inlined = True
        for name, result in zip(node.outputs, inner.outputs):
            if name:
                self.redirect(name, result)
        return inner

    def declare(self, name: str, declared: Declared) -> None:
        """Set the type of an input, or the type that the file stores for any other tensor."""
        ref = self.ref(name)
        if ref in self.inputs:
            self.inputs[ref] = declared
        if ref not in self.inputs or ref in self.stored or ref in self.outputs:
            self.stored[ref] = declared

    def forget_sizes(self) -> None:
        """Keep only the dtypes and ranks of all stored types, in subgraphs too."""
        for patch in self.walk():
            patch.stored = {ref: _without_sizes(t) for ref, t in patch.stored.items()}
            if patch.parent:
                patch.inputs = {ref: _without_sizes(t) for ref, t in patch.inputs.items()}

    def apply(self) -> Graph:
        """A new graph, sorted and pruned, in which no two tensors share a name."""
        return applied(self._root)

    @property
    def _root(self) -> Patch:
        return self.parent._root if self.parent else self

    def _adopt(self, name: str) -> Ref:
        self._refs[name] = ref = self._new(name)
        return ref

    def _new(self, stem: str) -> Ref:
        ref = Ref(self.shared.names.fresh(stem))
        self.shared.homes[ref] = self
        return ref

    def _output(self, name: str, stem: str) -> Ref:
        is_known = name and (isinstance(name, Ref) or name in self._refs)
        return self.ref(name) if is_known else self._new(name or stem)

    def _literal(self, constant: Constant) -> Ref:
        ref = Ref(self.shared.names.fresh("(literal)"))
        self.shared.literals[ref] = constant
        return ref


def _without_sizes(declared: Declared) -> Declared:
    shape = declared.shape and (None,) * len(declared.shape)
    element = declared.element and _without_sizes(declared.element)
    return replace(declared, shape=shape, element=element)
