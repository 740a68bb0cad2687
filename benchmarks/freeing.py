"""The time to free a batch of 1, beside `specialize`: `python -m benchmarks.freeing [MODEL ...]`.

Each model is first fixed at batch 1, the first dim of its first input. Without one, a ResNet-50.
"""

from __future__ import annotations

import argparse
import time
from collections.abc import Callable
from pathlib import Path

import onnx

import shapeinfer
from benchmarks import graphs
from benchmarks.compare import models

REPEATS = 5
MOST_TIMES = 5


def seconds(work: Callable[[], object]) -> float:
    times = []
    for _ in range(REPEATS):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def measure(title: str, model: onnx.ModelProto) -> float:
    result = shapeinfer.infer_shapes(model)
    inputs = {name: [*map(str, result[name].shape or ())] for name in result.solution.inputs}
    batch = next(iter(inputs.values()))[0]
    fixed = shapeinfer.infer_shapes(model, sizes={batch: 1}).specialize()
    special = seconds(lambda: shapeinfer.infer_shapes(fixed).specialize())
    freed = seconds(lambda: shapeinfer.make_dynamic(fixed, inputs, check=False))
    checked = seconds(lambda: shapeinfer.make_dynamic(fixed, inputs))
    print(
        f"{title}: specialize {special:.3f} s, dynamic {freed:.3f} s ({freed / special:.1f}x), "
        f"with the check {checked:.2f} s"
    )
    return freed / special


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="*", type=Path, help="models or folders")
    paths = parser.parse_args().paths
    found = models(paths) if paths else [("ResNet-50", graphs.resnet50())]
    return int(max(measure(title, model) for title, model in found) >= MOST_TIMES)


if __name__ == "__main__":
    raise SystemExit(main())
