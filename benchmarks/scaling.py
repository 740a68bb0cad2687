"""CPU time and memory as graphs grow: `python -m benchmarks.scaling`."""

from __future__ import annotations

import tempfile
import time
import tracemalloc
from pathlib import Path
from typing import Any

import onnx

import shapeinfer
from benchmarks import graphs

SMALL, LARGE = 10_000, 100_000


def seconds(model: Any, repeats: int = 3) -> float:
    times = []
    for _ in range(repeats):
        start = time.process_time()
        report = shapeinfer.infer_shapes(model).to_dict()
        times.append(time.process_time() - start)
        assert report["status"] == "resolved"
    return min(times)


def megabytes(model: Any) -> float:
    tracemalloc.start()
    shapeinfer.infer_shapes(model).to_dict()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 2**20


def with_external_weights(folder: Path) -> Path:
    g = graphs.Builder()
    weight = g.graph.initializer.add(
        name="w", data_type=onnx.TensorProto.FLOAT, dims=[2**14, 2**15]
    )
    weight.data_location = onnx.TensorProto.EXTERNAL
    weight.external_data.add(key="location", value="weights.bin")
    with (folder / "weights.bin").open("wb") as file:
        file.truncate(2**31)
    model = g.model(g("MatMul", g.input("x", ["batch", 2**14]), "w"))
    (folder / "model.onnx").write_bytes(model.SerializeToString())
    return folder / "model.onnx"


def main() -> None:
    seconds(graphs.unet())  # imports are not measured
    for build in (graphs.chain, graphs.wide, graphs.many_symbols):
        models = build(SMALL), build(LARGE)
        (a, b), (c, d) = map(seconds, models), map(megabytes, models)
        print(f"{build.__name__:16}{a:.2f} s to {b:.2f} s ({b / a:.1f}x), ", end="")
        print(f"{c:.0f} MB to {d:.0f} MB ({d / c:.1f}x)")
    for name, model in (
        ("50 convolutions", graphs.convolutions(50)),
        ("200 slices", graphs.slices(200)),
    ):
        formula = shapeinfer.infer_shapes(model)[model.graph.output[0].name].shape[-1]
        print(f"{name:16}{seconds(model):.3f} s, {formula}")
    with tempfile.TemporaryDirectory() as folder:
        large = {
            "2 GB of weights": with_external_weights(Path(folder)),
            "10^12 elements": graphs.huge_tensors(),
        }
        for name, model in large.items():
            print(f"{name:16}{seconds(model):.3f} s, {megabytes(model):.2f} MB")


if __name__ == "__main__":
    main()
