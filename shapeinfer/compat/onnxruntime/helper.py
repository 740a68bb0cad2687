"""The shapes that onnxruntime's transformer optimiser asks for between its fusions."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping

from onnx import GraphProto, ModelProto, ValueInfoProto
from onnx.helper import make_tensor_value_info

from shapeinfer.compat.onnxruntime.inference import (
    INT_MAX,
    SymbolicShapeInference,
    with_all_dims_named,
)
from shapeinfer.errors import ShapeInferError
from shapeinfer.formats.onnx import protos
from shapeinfer.formats.onnx.reader import read_model

Shape = list[int | str]


class SymbolicShapeInferenceHelper(SymbolicShapeInference):
    def __init__(
        self,
        model: ModelProto,
        verbose: int = 0,
        int_max: int = INT_MAX,
        auto_merge: bool = True,
        guess_output_rank: bool = False,
    ) -> None:
        super().__init__(int_max, auto_merge, guess_output_rank, verbose)
        self.model_ = model
        self.all_shapes_inferred_ = False
        self.is_inferred_ = False
        self.dynamic_axis_mapping_: dict[str, int] = {}
        self.known_vi_: dict[str, ValueInfoProto] = {}

    def infer(self, dynamic_axis_mapping: Mapping[str, int], max_runs: int = 200) -> bool:
        """Infer at these sizes, by label, and say whether it went through. One run is enough."""
        assert dynamic_axis_mapping is not None
        if not self.is_inferred_ or self.dynamic_axis_mapping_ != dynamic_axis_mapping:
            self.is_inferred_ = self.all_shapes_inferred_ = False
            self.dynamic_axis_mapping_ = dict(dynamic_axis_mapping)
            graph = read_model(_without_dead_nodes(self.model_))
            # The optimiser takes every initializer for a constant.
            result = self._solved(graph, dynamic_axis_mapping, freeze=True)
            self.known_vi_ = _types_by_name(with_all_dims_named(result.to_onnx()).graph)
            self.all_shapes_inferred_ = next(self._obstacles(result), None) is None
            self.is_inferred_ = True
        return self.all_shapes_inferred_

    def get_edge_shape(self, edge: str) -> Shape | None:
        """Numbers and formulas; None where the tensor or its rank is unknown."""
        assert self.all_shapes_inferred_
        shape = _shape(self.known_vi_[edge]) if edge in self.known_vi_ else None
        sizes = self.dynamic_axis_mapping_
        return shape and [sizes.get(dim, dim) if isinstance(dim, str) else dim for dim in shape]

    def compare_shape(self, edge: str, edge_other: str) -> bool:
        """Whether the two shapes are proven to be equal."""
        shape, other = self.get_edge_shape(edge), self.get_edge_shape(edge_other)
        if shape is None or other is None:
            raise ShapeInferError(
                f"the shape of {edge if shape is None else edge_other} is unknown"
            )
        return shape == other


def _without_dead_nodes(model: ModelProto) -> ModelProto:
    """A fusion leaves nodes behind whose inputs it has removed, until the optimiser prunes them."""
    copy = protos.copied(model)
    _drop_unfed(copy.graph, set())
    return copy


def _drop_unfed(graph: GraphProto, outer: set[str]) -> None:
    while True:
        defined = {"", *outer, *protos.defined_names(graph)}
        unfed = [i for i, node in enumerate(graph.node) if not defined.issuperset(node.input)]
        if not unfed:
            break
        for position in reversed(unfed):
            del graph.node[position]
    for node in graph.node:
        for inner in protos.subgraphs(node):
            _drop_unfed(inner, defined)


def _types_by_name(top: GraphProto) -> dict[str, ValueInfoProto]:
    """Those of all graphs, copied so that they keep no weights alive."""
    found: dict[str, dict[int, ValueInfoProto]] = defaultdict(dict)
    for number, graph in enumerate([top, *protos.graphs_below(top.node)]):
        stored = [make_tensor_value_info(t.name, t.data_type, t.dims) for t in graph.initializer]
        for info in (*graph.value_info, *graph.output, *graph.input, *stored):
            found[info.name][number] = ValueInfoProto(name=info.name, type=info.type)
    return {name: _joined(infos) for name, infos in found.items()}


def _joined(infos: dict[int, ValueInfoProto]) -> ValueInfoProto:
    """The branches of a merged decoder use the same names. A dim that differs gets a label that
    lists it by graph, so that equal labels are equal sizes in each."""
    first, *others = infos.values()
    if all(other.type == first.type for other in others):
        return first
    shapes = [shape for shape in map(_shape, infos.values()) if shape is not None]
    dtypes = {info.type.tensor_type.elem_type for info in infos.values()}
    joined = None
    if len(shapes) == len(infos) and len(set(map(len, shapes))) == 1:
        by_graph = [dict(zip(infos, dims)) for dims in zip(*shapes)]
        joined = [
            dims.popitem()[1] if len({*dims.values()}) == 1 else str(dims) for dims in by_graph
        ]
    return make_tensor_value_info(first.name, dtypes.pop() if len(dtypes) == 1 else 0, joined)


def _shape(info: ValueInfoProto) -> Shape | None:
    tensor = info.type.tensor_type
    if not tensor.HasField("shape"):
        return None
    return [dim.dim_param or dim.dim_value for dim in tensor.shape.dim]
