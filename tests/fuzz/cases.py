"""A random valid graph for each seed, with the input sizes at which it runs."""

import random
from typing import NamedTuple

import numpy as np
import onnx

from tests.fuzz import control, indices, steps, windows
from tests.fuzz.builder import FLOAT, Builder
from tests.fuzz.stepwise import model_of, port

_STEPS = [*steps.STEPS, *windows.STEPS, *control.STEPS, *indices.STEPS]
_OPSETS = (11, 13, 15, 17, 18, 19, 21, 23, 25)
_SYMBOLS = "abc"
_SIZES = (1, 2, 2, 3, 3, 4, 5, 6, 7, 8, 10, 11, 12, 13, 30)
_LANES = 8


class Case(NamedTuple):
    """Symbols that are 0 in some run may be empty. Inference sees no shape for `blind` inputs."""

    model: onnx.ModelProto
    runs: list[dict[str, int]]
    blind: tuple[str, ...] = ()
    failed: tuple[dict[str, int], ...] = ()  # sizes at which some node has not run

    def __str__(self):
        sizes = f"at {self.runs}, blind {self.blind}, failed {self.failed}"
        return f"{onnx.printer.to_text(self.model)}\n{sizes}"


def feeds_at(inputs, sizes, variant=0):
    """Small whole numbers, so that sums are exact and there are zeros and repeats.

    Variant 1 has no positive number and the other flag, and variant 2 only positive ones.
    """
    feeds = {}
    for seed, info in enumerate(inputs):
        shape = [sizes.get(d.dim_param, d.dim_value) for d in info.type.tensor_type.shape.dim]
        dtype = onnx.helper.tensor_dtype_to_np_dtype(info.type.tensor_type.elem_type)
        numbers = np.random.default_rng(seed).integers(*((-2, 3), (-2, 1), (1, 9))[variant], shape)
        flag = np.full(shape, (sum(sizes.values()) + variant) % 2)
        feeds[info.name] = np.asarray(flag if dtype.kind == "b" else numbers).astype(dtype)
    return feeds


def generate(seed):
    rng = random.Random(seed)
    inputs = [
        port(name, FLOAT, rng.choices([*_SYMBOLS * 3, 1, 2, 3, 4], k=rng.choice((1, 2, 2, 3, 3))))
        for name in "xyz"[: rng.choice((1, 1, 2, 2, 3))]
    ]
    floats = [info.name for info in inputs]
    inputs += [port("ids", np.dtype(np.int64), [rng.choice(_SYMBOLS)])] * (rng.random() < 0.1)
    inputs += [port("flag", np.dtype(bool), [])] * (rng.random() < 0.15)
    used = {d.dim_param for info in inputs for d in info.type.tensor_type.shape.dim}
    runs = _runs(rng, [symbol for symbol in _SYMBOLS if symbol in used])
    lanes = {key: feeds_at(inputs, sizes) for key, sizes in enumerate(runs)}
    b = Builder(rng, rng.choice(_OPSETS), lanes, floats)
    wanted = len(b.pool) + rng.randint(2, 7)
    while len(b.pool) < wanted:
        b.attempt(rng.choice(_STEPS))
    model = model_of(b.graph(inputs, b.pool[-1:]), b.opset)
    blind = tuple(name for name in floats if rng.random() < 0.1)
    failed = tuple(sizes for key, sizes in enumerate(runs) if key not in b.lanes)
    return Case(model, [runs[key] for key in b.lanes], blind, failed)


def _runs(rng, symbols):
    """All ones, all equal, and random sizes, with 0 for the symbols that may be empty."""
    empty = [symbol for symbol in symbols if rng.random() < 0.25]
    runs = [dict.fromkeys(symbols, size) for size in (rng.choice(_SIZES[1:]), 1)]
    for _ in range(_LANES - len(runs)):
        sizes = {s: 0 if s in empty and rng.random() < 0.3 else rng.choice(_SIZES) for s in symbols}
        runs += [sizes] * (sizes not in runs)
    return runs
