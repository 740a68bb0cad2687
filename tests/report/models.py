"""Small models that several tests of the report share."""

import numpy as np
from onnxruntime.capi.onnxruntime_pybind11_state import Fail, InvalidArgument, RuntimeException

import shapeinfer
from tests.oracle import model, run_all

PYRAMID = """g (float[1, 1, h] x) => (y) <float[3] twice = {1, 1, 2}> {
    fine = MaxPool <kernel_shape = [1], strides = [16]> (x)
    coarse = MaxPool <kernel_shape = [1], strides = [2]> (fine)
    up = Resize (coarse, "", twice)
    [join] y = Concat <axis = 1> (up, fine) }"""
DECODER = """g (bool use_cache, float[past] cache, float[1] x) => (y) {
    [pick] y = If (use_cache) <
        then_branch = cached () => (placed) {
            table = Constant <value = float[4] {0, 1, 2, 3}> ()
            at = Shape (cache)
            [position] row = Gather (table, at)
            placed = Add (x, row) },
        else_branch = first () => (negated) { negated = Neg (x) }> }"""
SQUARE = """g (float[1, 1, h, w] x) => (y) <int64[1] flat = {-1}> {
    [patches] p = MaxPool <kernel_shape = [4, 4], strides = [4, 4]> (x)
    tokens = Reshape (p, flat) count = Shape (tokens) f = Cast <to = 1> (count)
    root = Sqrt (f) side = Cast <to = 7> (root) grid = Concat <axis = 0> (side, side)
    [square] y = Reshape (tokens, grid) }"""


def infer(text, **options):
    return shapeinfer.infer_shapes(model(text), **options)


def runs(text, **feeds):
    """Whether onnxruntime runs the model. A tuple stands for ones of that shape."""
    arrays = {
        name: np.ones(given, np.float32) if isinstance(given, tuple) else np.array(given)
        for name, given in feeds.items()
    }
    try:
        run_all(model(text), arrays)
    except (Fail, InvalidArgument, RuntimeException):
        return False
    return True
