"""CPU time of models that strain the solver: `python -m benchmarks.hard_cases LLAMA [MODEL...]`.

The first model is the yardstick, and the others are timed beside the generated cases.
"""

from __future__ import annotations

import argparse
import time
from pathlib import Path

import onnx

import shapeinfer
from benchmarks import graphs


def seconds(model: onnx.ModelProto, repeats: int = 3) -> float:
    times = []
    for _ in range(repeats):
        start = time.process_time()
        shapeinfer.infer_shapes(model).to_dict()
        times.append(time.process_time() - start)
    return min(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", type=Path)
    paths = parser.parse_args().models
    models = {path.stem: onnx.load(path, load_external_data=False) for path in paths} | {
        "one node": graphs.convolutions(1),
        "a broadcast chain of 200 symbols": graphs.broadcasts(200),
        "20 slices with run-time bounds": graphs.run_time_slices(20),
        "12 steps of n - min(4, n // 2)": graphs.token_merges(12),
    }
    times = {name: seconds(model) for name, model in models.items()}
    for name, spent in times.items():
        print(f"{name:36}{spent:8.4f} s{spent / times[paths[0].stem]:6.1f}x")


if __name__ == "__main__":
    main()
