"""`SymbolicShapeInference`."""

from __future__ import annotations

import logging
from collections.abc import Iterator, Mapping
from itertools import count, filterfalse

from onnx import GraphProto, ModelProto

from shapeinfer.api import infer_shapes
from shapeinfer.api.result import Result
from shapeinfer.dims import is_on_inputs
from shapeinfer.errors import ShapeInferError
from shapeinfer.formats.onnx import protos
from shapeinfer.formats.onnx.folders import Folder
from shapeinfer.formats.onnx.reader import read_model
from shapeinfer.graph import Fact, Graph

logger = logging.getLogger(__package__)

INT_MAX = 2**31 - 1
_OLDEST_OPSET = 7


class IncompleteError(ShapeInferError):
    """The model cannot run, or nothing tells the shape of some node's output."""

    def __str__(self) -> str:
        return f"Incomplete symbolic shape inference: {self.args[0]}"


class SymbolicShapeInference:
    def __init__(
        self,
        int_max: int,
        auto_merge: bool,
        guess_output_rank: bool,
        verbose: int,
        prefix: str = "",
    ) -> None:
        self.int_max_ = int_max
        self.auto_merge_ = auto_merge
        self.guess_output_rank_ = guess_output_rank
        self.verbose_ = verbose
        self.prefix_ = prefix

    @staticmethod
    def infer_shapes(
        in_mp: ModelProto,
        int_max: int = INT_MAX,
        auto_merge: bool = False,
        guess_output_rank: bool = False,
        verbose: int = 0,
    ) -> ModelProto | None:
        """A copy of the model with each tensor's formula in `value_info`; None below opset 7.

        Args:
            int_max: if it is lowered, every input dim is assumed to be at most this.
            auto_merge: has no effect. Dims are merged where that is proven, and nowhere else.
            guess_output_rank: go on past an op that has no rule. Its outputs stay unknown.
            verbose: 1 logs what is unresolved, and 3 the whole report.

        Raises:
            IncompleteError: the model cannot run, or has an op without a rule.
            ModelError: it is malformed.
        """
        inference = SymbolicShapeInference(int_max, auto_merge, guess_output_rank, verbose)
        return inference.annotated(in_mp)

    def annotated(self, model: ModelProto, folder: Folder | None = None) -> ModelProto | None:
        standard = (o.version for o in model.opset_import if o.domain in ("", "onnx", "ai.onnx"))
        if next(standard, 0) < _OLDEST_OPSET:
            logger.warning("only models of opset %d or later are supported", _OLDEST_OPSET)
            return None
        result = self._solved(read_model(model, folder))
        if obstacle := next(self._obstacles(result), None):
            raise IncompleteError(obstacle)
        return with_all_dims_named(result.to_onnx())

    def _solved(
        self, graph: Graph, sizes: Mapping[str, int] | None = None, freeze: bool = False
    ) -> Result:
        """Of `sizes`, those count that the model has, and only if it accepts them."""
        result = infer_shapes(graph, freeze_initializers=freeze)
        symbols = result.solution.input_symbols
        labels = {symbol.label for symbol in symbols.values()}
        own = {label: size for label, size in (sizes or {}).items() if label in labels}
        assume = [f"{name} <= {self.int_max_}" for name in symbols if self.int_max_ < INT_MAX]
        if own or assume:
            narrowed = infer_shapes(graph, sizes=own, assume=assume, freeze_initializers=freeze)
            result = result if narrowed.conflicts else narrowed
        if self.verbose_ > 2:
            logger.debug("%s", result)
        for entry in result.unresolved if self.verbose_ > 0 else ():
            logger.warning("%s", entry)
        return result

    def _obstacles(self, result: Result) -> Iterator[str]:
        yield from map(str, result.conflicts)
        for scope in () if self.guess_output_rank_ else result.solution.main.walk():
            for node in scope.nodes:
                outputs = (scope[name] for name in node.outputs if name)
                if node.op.lacks_rules and not all(map(_is_determined, outputs)):
                    yield f"there is no rule for node {node}"


def _is_determined(fact: Fact) -> bool:
    """Whether a stored type has made up for a missing rule."""
    return fact.resolved and all(map(is_on_inputs, fact.shape or ()))


def with_all_dims_named(model: ModelProto) -> ModelProto:
    """onnxruntime's tools compare dims with `==`, and would take two unknown ones for equal."""
    graphs: list[GraphProto] = [model.graph, *protos.graphs_below(model.graph.node)]
    infos = [info for graph in graphs for info in (*graph.input, *graph.value_info, *graph.output)]
    dims = [dim for info in infos for dim in info.type.tensor_type.shape.dim]
    taken = {dim.dim_param for dim in dims}
    names = filterfalse(taken.__contains__, (f"unknown_{number}" for number in count()))
    for dim in dims:
        if dim.WhichOneof("value") is None:
            dim.dim_param = next(names)
    return model
