"""What `specialize` and its peers leave of a model: `python -m benchmarks.specializing`.

With `--set`, also onnxruntime's time to load and to run each result at those sizes.
"""

from __future__ import annotations

import argparse
import contextlib
import io
import logging
import statistics
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any

import onnx
import onnxruntime

import shapeinfer
from benchmarks.compare import models
from shapeinfer.analysis.samples import Recipe, Sampler

_LOADS, _RUNS = 7, 200


def simplifiers(allow_empty: list[str]) -> dict[str, Callable[[onnx.ModelProto], onnx.ModelProto]]:
    import onnxsim
    import onnxslim

    return {
        "original": lambda model: model,
        "shapeinfer": lambda m: shapeinfer.infer_shapes(m, allow_empty=allow_empty).specialize(),
        "onnxslim": onnxslim.slim,
        "onnxsim": lambda model: onnxsim.simplify(model)[0],
    }


def count(graph: onnx.GraphProto, sources: dict[str, str] | None = None) -> Counter[str]:
    """The nodes other than Constants, and those of them that compute from sizes alone."""
    sources = (sources or {}) | {port.name: "data" for port in graph.input}
    sources |= {tensor.name: "" for tensor in graph.initializer}
    found: Counter[str] = Counter()
    for node in graph.node:
        read = {sources.get(name) for name in node.input}
        for body in (attribute.g for attribute in node.attribute if attribute.HasField("g")):
            found += count(body, sources)
            read.add("data")
        if node.op_type in ("Shape", "Size"):
            read = {"sizes"}
        source = next((kind for kind in ("data", "sizes") if kind in read), "")
        sources |= dict.fromkeys(filter(None, node.output), source)
        found.update(nodes=int(node.op_type != "Constant"), sizing=int(source == "sizes"))
    return found


def runtime_milliseconds(
    forms: dict[str, onnx.ModelProto], feeds: dict[str, Any]
) -> dict[str, list[float]]:
    """The median CPU time of a load and of a run, on one thread. The forms take turns."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    files = {name: model.SerializeToString() for name, model in forms.items()}
    sessions: dict[str, Any] = {}

    def load(name: str) -> None:
        sessions[name] = onnxruntime.InferenceSession(files[name], options)

    medians: dict[str, list[float]] = defaultdict(list)
    for step, rounds in ((load, _LOADS), (lambda name: sessions[name].run(None, feeds), _RUNS)):
        times = defaultdict(list)
        for name in [*forms] * rounds:
            start = time.process_time()
            step(name)
            times[name].append(time.process_time() - start)
        for name in forms:
            medians[name].append(1000 * statistics.median(times[name]))
    return medians


def feeds_at(model: onnx.ModelProto, settings: list[str]) -> dict[str, Any]:
    solution = shapeinfer.infer_shapes(model).solution
    pairs = (setting.rpartition("=") for setting in settings)
    sizes = {solution.symbol(name): int(size) for name, _, size in pairs}
    return Sampler(solution).inputs(sizes, Recipe(), {})


def with_output_ranks(model: onnx.ModelProto) -> onnx.ModelProto:
    """onnxsim refuses a model without them."""
    result = shapeinfer.infer_shapes(model)
    for port in model.graph.output:
        rank, tensor = result[port.name].rank, port.type.tensor_type
        if rank is not None and not tensor.HasField("shape"):
            tensor.shape.SetInParent()
            tensor.shape.dim.extend([onnx.TensorShapeProto.Dimension()] * rank)
    return model


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="*", type=Path, help="models or folders; else generated")
    parser.add_argument("--set", action="append", default=[], metavar="SYMBOL=INT")
    parser.add_argument("--allow-empty", action="append", default=[], metavar="SYMBOL")
    args = parser.parse_args()
    logging.disable(logging.WARNING)
    engines = simplifiers(args.allow_empty)
    totals: dict[str, Counter[str]] = {name: Counter() for name in engines}
    for title, model in models(args.paths):
        data, forms, seconds = with_output_ranks(model).SerializeToString(), {}, {}
        for name, simplify in engines.items():
            copy, start = onnx.ModelProto.FromString(data), time.process_time()
            try:
                with contextlib.redirect_stdout(io.StringIO()):
                    forms[name] = simplify(copy)
            except Exception as error:
                print(f"{title}: {name} failed: {type(error).__name__}")
            seconds[name] = time.process_time() - start
            totals[name] += count(forms.get(name, model).graph)
            totals[name]["ms"] += round(1000 * seconds[name])
        timings = runtime_milliseconds(forms, feeds_at(model, args.set)) if args.set else {}
        print(
            f"{title:28}{'nodes':>8}{'sizing':>8}{'seconds':>9}",
            "  load ms   run ms" * bool(timings),
        )
        for name, form in forms.items():
            counts = count(form.graph)
            cells = "".join(f"{each:9.2f}" for each in (seconds[name], *timings.get(name, ())))
            print(f"  {name:26}{counts['nodes']:8}{counts['sizing']:8}{cells}", flush=True)
    print("in all, where a model that fails counts as it was")
    for name, total in totals.items():
        print(f"  {name:26}{total['nodes']:8}{total['sizing']:8}{total['ms'] / 1000:9.2f}")


if __name__ == "__main__":
    main()
