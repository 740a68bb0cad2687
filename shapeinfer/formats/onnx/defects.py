"""What has a clear meaning, and still keeps onnxruntime from loading a file."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import TypeVar

from onnx import AttributeProto, ModelProto

from shapeinfer.formats.onnx import schemas
from shapeinfer.formats.onnx.node import OnnxNode
from shapeinfer.graph import Graph
from shapeinfer.words import some

_T = TypeVar("_T")
_TAKE_ANY_ATTRIBUTE = ("LayerNormalization",)


class Names:
    """The tensors that a graph has defined so far, while it is being read."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._names: set[str] = set()
        self._nodes = 0

    def among(self, names: Iterable[str]) -> list[str]:
        graph = self._graph
        if not self._names:
            self._names.update(graph.inputs, graph.constants)
        self._names.update(name for node in graph.nodes[self._nodes :] for name in node.outputs)
        self._nodes = len(graph.nodes)
        return [name for name in names if name in self._names]


class Defects:
    """Those of one model: each kind once, with the names that it concerns."""

    def __init__(self) -> None:
        self._found: dict[str, dict[str, None]] = {}

    def add(self, kind: str, names: Iterable[str]) -> None:
        """`{}` in `kind` stands for the names."""
        for name in names:
            self._found.setdefault(kind, {})[name] = None

    def messages(self) -> list[str]:
        return [
            f"runtimes refuse the file: {kind.format(some(list(names)))}"
            for kind, names in self._found.items()
        ]

    def check_model(self, model: ModelProto) -> None:
        absent = ["ir_version"] * (not model.ir_version)
        absent += ["opset_import"] * (not model.opset_import and model.ir_version >= 3)
        self.add("the model has no {}", absent)
        functions = [(f.domain, f.name, f.overload) for f in model.functions]
        self.add("the function {} is defined twice", (f[1] for f in _repeated(functions)))
        untyped = (port.name for port in model.graph.input if not port.type.WhichOneof("value"))
        self.add("the input {} has no type", map(repr, untyped))

    def check_graph(self, graph: Graph) -> None:
        # onnxruntime makes initializers of Constants, and so never sees their names.
        names = [node.name for node in graph.nodes if node.name and node.kind != "Constant"]
        self.add("several nodes are named {}", map(repr, _repeated(names)))

    def check_subgraph(self, graph: Graph, holder: str, outer: Sequence[Names]) -> None:
        """Before the graph takes the outer tensors as inputs."""
        computed = list(graph.computed())
        shadowed = (name for names in outer for name in names.among(computed))
        self.add("a subgraph defines {} again, after an outer graph", map(repr, shadowed))
        own = {*graph.inputs, *graph.constants, *computed}
        passed = (name for name in graph.outputs if name not in own)
        self.add("a subgraph returns the outer tensor {} without an Identity", map(repr, passed))
        if not graph.name:
            self.add("a subgraph of {} has no name", [holder])
        later = set(computed)
        for node in graph.nodes:
            early = (name for name in node.inputs if name in later)
            self.add("a subgraph reads {} before the node that computes it", map(repr, early))
            later.difference_update(node.outputs)

    def check_node(self, node: OnnxNode, attributes: Sequence[AttributeProto]) -> None:
        """A node of an opset that the onnx package knows."""
        op, schema = node.op_type, node.schema
        if schema is None:
            return
        if schema.deprecated:
            self.add("ONNX has withdrawn {}", [f"{op} from opset {schema.since_version} on"])
        if len(attributes) > len(node.attributes):
            twice = _repeated([attribute.name for attribute in attributes])
            self.add("an attribute is given twice: {}", (f"{a!r} of {op}" for a in twice))
        known = schemas.attributes_of(schema)
        if op not in _TAKE_ANY_ATTRIBUTE:
            extra = (a for a in node.attributes if a not in known and not str(a).startswith("__"))
            self.add("ONNX has no attribute {}", (f"{a!r} of {op}" for a in extra))

    def check_unknown(self, node: OnnxNode, domain: str) -> None:
        """A node that has neither a schema nor a rule."""
        if first := schemas.first_opset(domain, node.op_type):
            self.add(
                "it uses {}; import a later opset, unless that is a plugin's op",
                [f"{node.op_type} in opset {node.opset}, which came with opset {first}"],
            )


def _repeated(items: Sequence[_T]) -> list[_T]:
    if len(set(items)) == len(items):
        return []
    return [item for item, count in Counter(items).items() if count > 1]
