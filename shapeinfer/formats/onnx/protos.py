"""Walk and rearrange ONNX protos."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping

from onnx import FunctionProto, GraphProto, ModelProto, NodeProto, TensorProto

from shapeinfer.graph import Graph, Node, Op


def copied(model: ModelProto) -> ModelProto:
    copy = ModelProto()
    copy.CopyFrom(model)
    return copy


def subgraphs(node: NodeProto) -> Iterator[GraphProto]:
    for attribute in node.attribute:
        if attribute.HasField("g"):
            yield attribute.g
        yield from attribute.graphs


def graphs_below(nodes: Iterable[NodeProto]) -> Iterator[GraphProto]:
    """The nodes' subgraphs, at any depth."""
    for node in nodes:
        for graph in subgraphs(node):
            yield graph
            yield from graphs_below(graph.node)


def bodies(model: ModelProto) -> Iterator[GraphProto | FunctionProto]:
    """Everything in the model that has nodes."""
    roots: list[GraphProto | FunctionProto] = [model.graph, *model.functions]
    for root in roots:
        yield root
        yield from graphs_below(root.node)


def attribute_tensors(model: ModelProto) -> Iterator[TensorProto]:
    attributes = [a for body in bodies(model) for node in body.node for a in node.attribute]
    for attribute in (*attributes, *(a for f in model.functions for a in f.attribute_proto)):
        if attribute.HasField("t"):
            yield attribute.t
        yield from attribute.tensors
        lone = [attribute.sparse_tensor] if attribute.HasField("sparse_tensor") else []
        for sparse in (*lone, *attribute.sparse_tensors):
            yield from (sparse.values, sparse.indices)


def stored_tensors(model: ModelProto) -> Iterator[TensorProto]:
    for body in bodies(model):
        if isinstance(body, GraphProto):
            yield from body.initializer
            for sparse in body.sparse_initializer:
                yield from (sparse.values, sparse.indices)
    yield from attribute_tensors(model)


def external_tensors(model: ModelProto) -> list[TensorProto]:
    return [t for t in stored_tensors(model) if t.data_location == TensorProto.EXTERNAL]


def initializer_names(graph: GraphProto) -> list[str]:
    return [t.name for t in (*graph.initializer, *(s.values for s in graph.sparse_initializer))]


def defined_names(graph: GraphProto) -> list[str]:
    computed = (name for node in graph.node for name in node.output if name)
    return list(
        dict.fromkeys([*(i.name for i in graph.input), *initializer_names(graph), *computed])
    )


def reads(node: NodeProto) -> list[str]:
    """Its inputs, and what its subgraphs take from outside."""
    names = list(node.input)
    for graph in subgraphs(node):
        own = set(defined_names(graph))
        inner = (name for each in graph.node for name in reads(each))
        names += (name for name in (*inner, *(o.name for o in graph.output)) if name not in own)
    return [name for name in names if name]


def rename(graph: GraphProto, new: Mapping[str, str]) -> None:
    """Rename tensors in a graph, and in those of its subgraphs that do not shadow them."""
    for entry in (*graph.input, *graph.output, *graph.value_info):
        entry.name = new.get(entry.name, entry.name)
    for tensor in (*graph.initializer, *(sparse.values for sparse in graph.sparse_initializer)):
        tensor.name = new.get(tensor.name, tensor.name)
    for node in graph.node:
        node.input[:] = [new.get(name, name) for name in node.input]
        node.output[:] = [new.get(name, name) for name in node.output]
        for inner in subgraphs(node):
            own = set(defined_names(inner))
            rename(inner, {old: name for old, name in new.items() if old not in own})


def sort_nodes(body: GraphProto | FunctionProto) -> None:
    """Put each node after those it reads from, and otherwise keep the order."""
    protos, op = list(body.node), Op()
    computed = {name for proto in protos for name in proto.output}
    nodes = [
        Node(op, [name for name in reads(p) if name in computed], p.output, p.name, p.op_type)
        for p in protos
    ]
    places = {node: place for place, node in enumerate(Graph(nodes=nodes).sorted_nodes())}
    place_of = {id(proto): places[node] for proto, node in zip(protos, nodes)}
    body.node.sort(key=lambda proto: place_of[id(proto)])
