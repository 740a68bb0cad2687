"""The time that `cost` takes, and its peak beside the memory that onnxruntime takes.

python -m benchmarks.cost time [MODEL ...]
python -m benchmarks.cost memory MODEL SYMBOL=INT ...     (Linux)
"""

from __future__ import annotations

import argparse
import math
import re
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import onnx

import shapeinfer
from benchmarks import graphs

REPEATS = 7
SETTINGS = {  # whether onnxruntime optimises the graph, and whether it keeps an arena
    "plain": (False, False),
    "default": (True, True),
}


def show_time(name: str, model: onnx.ModelProto) -> None:
    inferring, costing = [], []
    for _ in range(REPEATS):
        start = time.process_time()
        result = shapeinfer.infer_shapes(model)
        middle = time.process_time()
        result.cost().to_dict()
        inferring.append(middle - start)
        costing.append(time.process_time() - middle)
    a, b = min(inferring), min(costing)
    print(f"{name}: inference {a:.3f} s, cost {b:.3f} s more ({b / a:.2f}x)")


def with_zero_weights(path: str) -> onnx.ModelProto:
    """External weights may be absent, and their values do not matter here."""
    model = onnx.load(path, load_external_data=False)
    for tensor in model.graph.initializer:
        if tensor.data_location == onnx.TensorProto.EXTERNAL:
            width = onnx.helper.tensor_dtype_to_np_dtype(tensor.data_type).itemsize
            tensor.ClearField("external_data")
            tensor.ClearField("data_location")
            tensor.raw_data = bytes(width * math.prod(tensor.dims))
    return model


def resident(field: str) -> int:
    (kibibytes,) = re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())
    return 1024 * int(kibibytes)


def memory_of_a_run(model: bytes, inputs: dict[str, tuple[list[int], str]], setting: str) -> int:
    """How far the resident memory rises above that of the loaded session, inputs included."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    optimises, options.enable_cpu_mem_arena = SETTINGS[setting]
    if not optimises:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(model, options)
    Path("/proc/self/clear_refs").write_text("5")  # resets the high-water mark
    before = resident("VmRSS")
    session.run(None, {name: np.ones(*kind) for name, kind in inputs.items()})
    return resident("VmHWM") - before


def show_memory(path: str, sizes: dict[str, int]) -> None:
    model = with_zero_weights(path)
    result = shapeinfer.infer_shapes(model, sizes=sizes)
    facts = result.to_dict()["tensors"]
    fed = [name for name in result.graph.inputs if name not in result.graph.defaults]
    inputs = {name: (facts[name]["shape"], facts[name]["dtype"]) for name in fed}
    predicted = result.cost().to_dict()["peak_bytes"]
    print(f"predicted {predicted / 2**20:.0f} MiB")
    for setting in SETTINGS:
        with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
            taken = fresh.submit(
                memory_of_a_run, model.SerializeToString(), inputs, setting
            ).result()
        print(f"onnxruntime, {setting}: {taken / 2**20:.0f} MiB ({taken / predicted:.2f}x)")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("time").add_argument("models", nargs="*")
    memory = commands.add_parser("memory")
    memory.add_argument("model")
    memory.add_argument("sizes", nargs="*", metavar="SYMBOL=INT")
    args = parser.parse_args()
    if args.command == "memory":
        pairs = (size.split("=") for size in args.sizes)
        show_memory(args.model, {symbol: int(size) for symbol, size in pairs})
        return
    for path in args.models:
        show_time(Path(path).stem, onnx.load(path, load_external_data=False))
    if not args.models:
        show_time("a generated decoder of 32 layers", graphs.decoder(32))


if __name__ == "__main__":
    main()
