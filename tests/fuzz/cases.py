"""A random valid graph for each seed, with the input sizes at which it runs."""

import random
from typing import NamedTuple

import numpy as np
import onnx

from tests.fuzz import control, steps, windows
from tests.fuzz.builder import FLOAT, Builder
from tests.fuzz.stepwise import model_of, port

_STEPS = [*steps.STEPS, *windows.STEPS, *control.STEPS]
_OPSETS = (11, 13, 15, 17, 18, 19, 21, 23, 25)
_SYMBOLS = "abc"
_SIZES = (1, 2, 2, 3, 3, 4, 5, 6, 7, 8, 10, 11, 12, 13, 30)
_LANES = 8


class Case(NamedTuple):
    """Symbols that are 0 in some run may be empty. Inference sees no shape for `blind` inputs."""

    model: onnx.ModelProto
    runs: list[dict[str, int]]
    blind: tuple[str, ...] = ()

    def __str__(self):
        return f"{onnx.printer.to_text(self.model)}\nat {self.runs}, blind {self.blind}"


def feeds_at(inputs, sizes):
    """Small whole numbers, so that sums are exact and there are zeros and repeats."""
    feeds = {}
    for seed, info in enumerate(inputs):
        shape = [sizes.get(d.dim_param, d.dim_value) for d in info.type.tensor_type.shape.dim]
        feeds[info.name] = np.random.default_rng(seed).integers(-2, 3, shape).astype(FLOAT)
    return feeds


def generate(seed):
    rng = random.Random(seed)
    inputs = [
        port(name, FLOAT, rng.choices([*_SYMBOLS * 3, 1, 2, 3, 4], k=rng.choice((1, 2, 2, 3, 3))))
        for name in "xyz"[: rng.choice((1, 1, 2, 2, 3))]
    ]
    used = {d.dim_param for info in inputs for d in info.type.tensor_type.shape.dim}
    runs = _runs(rng, [symbol for symbol in _SYMBOLS if symbol in used])
    lanes = {key: feeds_at(inputs, sizes) for key, sizes in enumerate(runs)}
    b = Builder(rng, rng.choice(_OPSETS), lanes, [info.name for info in inputs])
    wanted = len(b.pool) + rng.randint(2, 7)
    while len(b.pool) < wanted:
        b.attempt(rng.choice(_STEPS))
    model = model_of(b.graph(inputs, b.pool[-1:]), b.opset)
    blind = tuple(info.name for info in inputs if rng.random() < 0.1)
    return Case(model, [runs[key] for key in b.lanes], blind)


def _runs(rng, symbols):
    """All ones, all equal, and random sizes, with 0 for the symbols that may be empty."""
    empty = [symbol for symbol in symbols if rng.random() < 0.25]
    runs = [dict.fromkeys(symbols, size) for size in (rng.choice(_SIZES[1:]), 1)]
    for _ in range(_LANES - len(runs)):
        sizes = {s: 0 if s in empty and rng.random() < 0.3 else rng.choice(_SIZES) for s in symbols}
        runs += [sizes] * (sizes not in runs)
    return runs
