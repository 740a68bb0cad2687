"""shapeinfer and its peers, each as a function from a model to the dims that it states."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

import onnx

Shapes = dict[str, list[int | str | None] | None]


class Engine(NamedTuple):
    infer: Callable[[onnx.ModelProto], Any]  # the part that is timed
    shapes: Callable[[Any], Shapes]


def stored_shapes(model: onnx.ModelProto) -> Shapes:
    return {
        info.name: [
            dim.dim_value if dim.HasField("dim_value") else dim.dim_param or None
            for dim in info.type.tensor_type.shape.dim
        ]
        for info in (*model.graph.value_info, *model.graph.output)
        if info.type.tensor_type.HasField("shape")
    }


def engines() -> dict[str, Engine]:
    """A peer that gives up keeps what it has found, and is charged only the time until then."""
    import onnx_ir
    from onnx_shape_inference import infer_symbolic_shapes
    from onnxruntime.tools.symbolic_shape_infer import SymbolicShapeInference

    import shapeinfer

    def by_onnxruntime(model: onnx.ModelProto) -> onnx.ModelProto:
        engine = SymbolicShapeInference(2**31 - 1, True, False, 0)  # with auto_merge
        engine._preprocess(model)
        with suppress(Exception):
            while engine.run_:
                engine._infer_impl()
            engine._update_output_from_vi()
        return engine.out_mp_

    def by_onnx_shape_inference(model: onnx.ModelProto) -> Any:
        graph = onnx_ir.from_proto(model)
        with suppress(Exception):
            infer_symbolic_shapes(graph)
        return graph

    return {
        "onnx": Engine(
            lambda m: onnx.shape_inference.infer_shapes(m, data_prop=True), stored_shapes
        ),
        "onnxruntime": Engine(by_onnxruntime, stored_shapes),
        "onnx-shape-inference": Engine(
            by_onnx_shape_inference, lambda graph: stored_shapes(onnx_ir.to_proto(graph))
        ),
        "shapeinfer": Engine(
            lambda model: shapeinfer.infer_shapes(model).to_dict(),
            lambda report: {name: entry["shape"] for name, entry in report["tensors"].items()},
        ),
    }
