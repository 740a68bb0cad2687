"""Fix a real model's batch at 1, free it again, and hold it against the original at batch 3.

`python -m tests.freeing.round_trip FOLDER` counts the verdicts.
"""

import contextlib
import gzip
import json
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import onnx

import shapeinfer
from shapeinfer.analysis.samples import Recipe, Sampler, stand_in
from shapeinfer.errors import BakedSizeError
from shapeinfer.formats.onnx import protos
from shapeinfer.formats.onnx.arrays import tensor_of
from shapeinfer.formats.onnx.tensors import constant_of
from tests.fuzz.stepwise import session

ROWS = 3


class Trip:
    """`sizes` are those of a recorded run. `batch` is None if the model does not run at 3 rows."""

    def __init__(self, path):
        (truth,) = path.parent.glob(f"{path.stem}.truth.json*")
        truth = json.load((gzip.open if truth.suffix == ".gz" else open)(truth))
        self.inputs, self.model = truth["inputs"], _with_weights(path)
        self.options = {"inputs": self.inputs, "allow_empty": truth["allow_empty"]}
        self.result = shapeinfer.infer_shapes(self.model, **self.options)
        self.runs = [_sizes(self.inputs, run["tensors"]) for run in truth["runs"]]
        self.original, self.batch = session(self.model), None
        first = next(iter(self.inputs.values()))[0]
        largest_first = sorted(self.runs, key=lambda run: -min([*run.values()][1:], default=0))
        for self.sizes in largest_first if isinstance(first, str) else ():
            with contextlib.suppress(Exception):  # some fused ops take a batch only at some sizes
                self.feeds, self.expected = self.run_at(self.sizes | {first: ROWS})
                self.batch = first
                break

    def run_at(self, sizes):
        solution = self.result.solution
        point = {solution.symbol(label): size for label, size in sizes.items()}
        feeds = Sampler(solution).inputs(point, Recipe(varied=True), {})
        for name, value in feeds.items():
            if "mask" in name and value.ndim == 2 and value.shape[1] > len(value):
                value[:] = np.arange(value.shape[1])[::-1] >= np.arange(len(value))[:, None]
            elif name == "sr":
                value[...] = 16000
        return feeds, self.original.run(None, feeds)

    def freed(self, sizes, check):
        """The model specialized to `sizes`, with its batch freed again."""
        fixed = shapeinfer.infer_shapes(self.model, sizes=sizes, **self.options).specialize()
        ports = {port.name: port.type.tensor_type.shape.dim for port in fixed.graph.input}
        inputs = {
            name: [
                dim if now.dim_param or dim == self.batch else now.dim_value for dim, now in pairs
            ]
            for name, dims in self.inputs.items()
            if (pairs := list(zip(dims, ports[name])))
        }
        empty = [symbol for symbol in self.options["allow_empty"] if symbol not in sizes]
        return shapeinfer.make_dynamic(fixed, inputs, allow_empty=empty, check=check)

    def verdict(self, fixes_all, check=True):
        kept = {s: n for s, n in self.sizes.items() if fixes_all and s != self.batch}
        try:
            freed = self.freed(kept | {self.batch: 1}, check)
        except BakedSizeError as error:
            return f"refused: {error}"
        found = session(freed.model).run(None, self.feeds)
        return "matches" if is_close(found, self.expected) else "wrong"


def _with_weights(path):
    model = onnx.load(path, load_external_data=False)
    for tensor in protos.stored_tensors(model):
        if tensor.data_location == onnx.TensorProto.EXTERNAL:
            tensor.CopyFrom(tensor_of(stand_in(constant_of(tensor, None)), tensor.name))
    return model


def _sizes(inputs, tensors):
    pairs = (pair for name, dims in inputs.items() for pair in zip(dims, tensors[name][1]))
    return {dim: size for dim, size in pairs if isinstance(dim, str) and " " not in dim}


def is_close(found, expected):
    if isinstance(expected, dict):
        return is_close([*found.values()], [*expected.values()])
    if isinstance(expected, list):
        return len(found) == len(expected) and all(map(is_close, found, expected))
    found, expected = np.asarray(found), np.asarray(expected)
    if found.shape != expected.shape or expected.dtype.kind != "f":
        return np.array_equal(found, expected)
    scale = np.abs(expected[np.isfinite(expected)]).max(initial=0)
    return np.allclose(found, expected, rtol=1e-3, atol=1e-4 * scale, equal_nan=True)


def main(arguments):
    tallies = {"the batch fixed": Counter(), "all sizes fixed": Counter()}
    for given in map(Path, arguments):
        for path in sorted(given.glob("*.onnx")) if given.is_dir() else [given]:
            trip = Trip(path)
            for fixes_all, (title, tally) in enumerate(tallies.items()):
                verdict = trip.verdict(fixes_all) if trip.batch else "no batch"
                tally[verdict.partition(":")[0]] += 1
                print(f"{path.stem:28}{title:18}{verdict}", flush=True)
    for title, tally in tallies.items():
        print(f"{title}: {dict(tally)}")
    return int(any(tally["wrong"] for tally in tallies.values()))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
